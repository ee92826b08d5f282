"""How shields, force fields and beams are drawn: their materials, meshes and node trees."""
