"""What flies: a module for each kind, listed in gathering.py."""
