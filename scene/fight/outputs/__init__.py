"""What the impacts leave in the scene: a module for each output."""
