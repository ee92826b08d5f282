"""Results: placing them, and how they move."""
