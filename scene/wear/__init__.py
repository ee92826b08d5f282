"""Shields that wear down, break and come back."""
