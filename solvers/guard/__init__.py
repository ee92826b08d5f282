"""Choosing what happens when: the shots of a volley, and the blocks of a guard."""
