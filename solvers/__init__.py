"""Geometry on NumPy arrays. Nothing in this package imports Blender."""
