"""Plumbing around bpy that knows nothing of shields."""
