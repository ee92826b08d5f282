"""All reading and writing of Blender data, in the rooms of docs/architecture.md."""
