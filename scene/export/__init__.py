"""Export: the scene is sampled, and plain stand-ins replay the samples for Blender's exporters."""
