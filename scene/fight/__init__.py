"""The scene's one fight, and the one place that knows the order in which it is solved."""
