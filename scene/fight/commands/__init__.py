"""What the artist can ask of a fight. Each command changes its settings and has it solved."""
