"""Rays against triangles, and the trees that narrow the search."""
