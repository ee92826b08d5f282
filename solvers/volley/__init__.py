"""Generate the shots of a volley, and aim them.

A volley is planned backwards: first when and where each shot lands, and then when it leaves.

`samples` holds the characters, their barriers and the camera on each frame. `scores` rates every
landing that a gun could make, and `guns` uses those scores to place guns. `candidates` draws a few
landings for each shot, and after a sweep `selection` keeps the best of each. `aiming` turns a list
of shots into flights.

A barrier is a shield or a force field. A mark is what a shot is aimed at: a barrier, or one arm's
side of a body. A row is the index of a sampled frame. In shapes, F is the number of frames, G of
guns, C of characters, B of barriers and M of marks. Points are rows of x, y, z in the world.
"""
