"""Plan how a character parries the shots that come at it, and animate it doing so.

`performance.perform` runs two steps. `planning.plan_parries` decides which shield meets which shot,
where and when. `acting.animate_guard` turns those parries into the motion of shields and body.
`bone_changes`, `keys` and solvers/polish turn that motion into what Blender's constraints need.

Times count frames from the first sampled one, and may be fractions. In shapes, F is the number of
frames. Vectors are rows of x, y, z, and rotations are quaternions of w, x, y, z. There are three
spaces:

- The world, in Blender's units.
- Figure space: the rig's own space, scaled so that the character is a person of 1.8 m.
- Chest space: figure space as the chest sees it. X is to its left, Y to its back and Z up.
"""
