"""Volumes as arrays: convex solids, where rays cross them, and how shields stand on them."""
