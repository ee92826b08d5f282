"""Find where moving shots first touch moving targets, and what becomes of them.

`sweep.py` drives it. Times count frames, lengths are in scene units, and all is in world space.
`ground` and `landing` stand apart: they find how far a dropped shape falls.
"""
