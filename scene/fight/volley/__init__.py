"""Volleys: lists of shots that are aimed backwards from where they land."""
