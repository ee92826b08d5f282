"""Values, and how they are stored."""
