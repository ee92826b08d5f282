"""Whole jobs, as the API offers them."""
