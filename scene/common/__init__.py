"""What the rest of scene/ shares.

It holds the options and values of commands, metadata and file formats, jobs, frame ranges and the
clock, visibility and checksums, and access to Blender's animation, nodes and data-blocks. What
differs between versions of Blender is in compat.py.
"""
