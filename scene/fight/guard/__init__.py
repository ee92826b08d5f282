"""Guards: find the shots that would reach a character, and move its shields to meet them.

`character` and `threats` read what solvers/guard needs, and `plan` calls it. `bones` and
`constraints` turn its motion into guard constraints. `settings` stores what the artist chose.
"""
