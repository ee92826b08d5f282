"""What flies: a module for each kind, listed in gather.py."""
