"""Make sense of any armature: find its spine, limbs and hands, and read rays from its bones."""
