"""Materials, meshes and nodes: how things are drawn."""
