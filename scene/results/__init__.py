"""The objects that Shield Cast makes, and their look."""
