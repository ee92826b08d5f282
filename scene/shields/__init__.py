"""Results, which are the objects that stand where a ray hits: placing them, and how they move.

A result is a shield, an empty, a beam or a copy of the artist's object. Its `ResultSettings` name
a source (where the ray starts), a target (what it can hit) and a motion (still, live, pinned or
baked). The commands are in place.py, edit.py, switching.py and bake.py.
"""
