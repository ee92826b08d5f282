"""Converting what earlier releases stored, as a file opens and before each command."""
