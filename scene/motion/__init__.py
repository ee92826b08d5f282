"""How a result moves: a module for each kind, listed in recipes.py."""
