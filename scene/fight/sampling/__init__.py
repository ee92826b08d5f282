"""Read the scene over time into arrays, for the solvers.

`posing` evaluates some objects at any time. The `sampler` copies their `meshes` and `cages` for the
sweep, and `hashing` sums up their poses. `samples` holds the rigs, shields and guns for planning.
"""
