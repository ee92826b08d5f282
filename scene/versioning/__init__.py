"""Bring what earlier releases stored up to date: fights, shot lists, checksums and settings."""
