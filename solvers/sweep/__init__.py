"""The first contact of things that move."""
