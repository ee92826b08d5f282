"""Bisection, and the solids that it works on."""
