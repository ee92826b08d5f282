"""Read the scene's posed meshes into arrays, cast rays at them, and drop objects onto them."""
