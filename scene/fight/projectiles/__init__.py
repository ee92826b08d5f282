"""The kinds of shot that an artist can make, with a module for each. gather.py collects them."""
