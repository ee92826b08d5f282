"""Volleys: lists of shots that are aimed backwards from where they land.

This folder stores a volley's settings and its list, reads the scene for solvers/volley to generate
and aim the shots, and adds the guns, the keys and the bolts that show them.
"""
