"""The artist's own shots: objects, particles, and points from Geometry Nodes.

Each kind has a module, which reads its shots and puts those that are blocked on new paths. base.py
has the interface that they share, and gather.py finds the shots that some objects stand for.
"""
