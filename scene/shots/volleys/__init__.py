"""Volleys: shots that are planned backwards from where they land."""
