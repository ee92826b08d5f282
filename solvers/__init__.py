"""Geometry and planning on NumPy arrays. Nothing in this package imports Blender.

`rays` and `volumes` find where rays hit. `volley`, `guard` and `sweep` work out a fight. `look` and
`export` build what is drawn and written. The modules beside them hold the arithmetic they share.
"""
