"""Guards: find the shots that would reach a character, and move its shields to meet them.

`character` and `threats` read what solvers/guard needs, and `plan` calls it. `settings` stores what
the artist chose. `playing` takes a guard through the rest of a solve:

- `wiring` and `controls` find the bones to move, and `body` gives each a track of `motion`.
- `held` keeps the blocks that were polished or baked as they are, from the guard's `memory`.
- `constraints` plays the motion. `baking` turns it into `baked_curves` on a `baked_strip`,
  over a `baked_base`.
"""
