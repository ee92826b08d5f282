"""Ripples."""

RIPPLES = "RIPPLES"
