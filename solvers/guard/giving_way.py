"""Keep each shield out of the way of the shots that another one meets.

In a burst, a shield may still be on its way back from a block as the next shot comes in. It then
moves aside or back for a few frames, whichever is less. All is in the world.
"""

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import rotate_vectors
from .figures import Rigid
from .parries import Defender, Incoming, Parries
from .rows import normalize_rows, row_dots, row_lengths
from .timelines import Timeline
from .timing import ease_around, sample_at

SHIELD_DEPTH = 0.2
"""How far a shield bulges, in widths."""

_MARGIN = 0.03
"""In metres for a person."""
_EASE_SECONDS = 0.17


def measure_rims(normals: Array, ways: Array, width: float) -> Array:
    """Return (N,) how far shields with these normals reach from their middles along unit `ways`."""
    facings = np.abs(row_dots(ways, normals)).clip(0, 1)
    return width * (np.sqrt(1 - facings**2) / 2 + SHIELD_DEPTH * facings)


def give_way(
    defender: Defender,
    shots: list[Incoming],
    parries: Parries,
    shield_index: int,
    timeline: Timeline,
    poses: Rigid,
) -> Rigid:
    """Return the (F,) `poses` of one shield, moved off the lines of the other shields' shots."""
    shield = defender.shields[shield_index]
    backed = {gesture.shot for gesture in parries.gestures if gesture.shield == shield_index}
    blocks = [
        parry
        for parry in parries.met.values()
        if parry.shield != shield_index and parry.shot not in backed
    ]
    if not blocks:
        return poses
    times = np.array([block.time for block in blocks])
    directions = np.array([block.direction for block in blocks])
    margins = np.array([shots[block.shot].size for block in blocks]) + _MARGIN * defender.metre
    offsets = sample_at(poses.origin, times) - np.array([block.point for block in blocks])
    normals = rotate_vectors(poses.sample(times).turn, UP)

    depths = row_dots(offsets, directions)
    asides = offsets - directions * depths[:, None]
    ways = normalize_rows(asides)
    to_go_aside = measure_rims(normals, ways, shield.width) + margins - row_lengths(asides)
    to_go_back = measure_rims(normals, directions, shield.width) + margins - depths
    to_go_back -= SHIELD_DEPTH * shield.width / 2

    shifts = np.zeros_like(poses.origin)
    frames = _EASE_SECONDS * defender.second
    for row in np.flatnonzero((to_go_aside > 0) & (to_go_back > 0)):
        # Back is toward its own hand, so there is less room for that.
        goes_back = 2 * to_go_back[row] < to_go_aside[row]
        shift = directions[row] * to_go_back[row] if goes_back else ways[row] * to_go_aside[row]
        shifts += np.outer(ease_around(len(shifts), times[row], frames, frames), shift)
    shifts[timeline.is_at_stop] = 0
    return Rigid(poses.turn, poses.origin + shifts)
