"""All reading and writing of Blender data. The arithmetic is in solvers/.

Each folder imports only from those before it: `common`, `raycast`, `rigs`, `shields`, `fight`,
`versioning`, `export`.
"""
