"""Skeletons, hands, and the rays that they give."""
