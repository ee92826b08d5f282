"""Volumes: the convex solids around characters that shields stand on, and that force fields draw.

`base.py` has what all kinds share, and `kinds.py` lists the kinds. `fit.py` and `reach.py` measure
what a volume has to hold. `commands.py` and `fields.py` are what the buttons call.
"""
