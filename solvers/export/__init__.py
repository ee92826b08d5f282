"""The arithmetic of an export: plain pictures and meshes, and the keys that move them."""
