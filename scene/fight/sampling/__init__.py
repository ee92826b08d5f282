"""Reading the scene over time into arrays, for the solvers."""
