"""What a search leaves in the scene: a module for each, listed in table.py."""
