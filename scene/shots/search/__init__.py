"""The search for impacts. It only reads the scene."""
