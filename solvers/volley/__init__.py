"""Generating and aiming the shots of a volley."""
