"""Rays against posed meshes."""
