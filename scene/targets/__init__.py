"""What rays and shots can meet: a module for each kind, listed in kinds.py."""
