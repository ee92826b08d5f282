"""The solids around characters, and force fields."""
