"""What the impacts leave in the scene, from ripples and sparks to lights, markers and sounds.

Each output has a module. base.py has their interface, and writing.py lists and writes them.
"""
