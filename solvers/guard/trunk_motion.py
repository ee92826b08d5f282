"""Animate the spine and the neck: the head looks at a shot, the chest follows, and hits rock both.

Everything is in figure space, with a row for each of F frames. A move is a transform that takes a
part from where the artist has it to where the guard wants it.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import rotate_vectors
from .figures import LEFT, Figure, Rigid, aim_face, bend_chain, make_identity
from .parries import Defender, Parries
from .recoil import Hits, rock_chest_and_head
from .rows import row_lengths
from .timing import blend_toward_events

# The seconds before and after a parry in which each part moves. The head leads the chest.
_LOOK_WINDOW = (0.85, 0.9)
_BEND_WINDOW = (0.5, 0.7)


class TrunkMotion(NamedTuple):
    """What a guard does to the spine and the neck."""

    joint_moves: list[Rigid]
    """The move of each joint of the spine, and then of the neck, from the lowest up."""
    chest: Rigid
    """The pose of the chest after those moves."""
    skull_centres: Array
    """(F, 3) the middle of the skull after them."""


def animate_trunk(defender: Defender, figure: Figure, parries: Parries, hits: Hits) -> TrunkMotion:
    """Return the motion of the spine and the neck. The hips never move."""
    rock, nod = rock_chest_and_head(defender, figure, hits)

    spine_bend = rotate_vectors(figure.chest.turn, _blend_spine_bends(defender, parries) + rock)
    spine_moves = bend_chain(make_identity(defender.frame_count), figure.spine, spine_bend)
    chest_move = spine_moves[-1]
    chest = chest_move @ figure.chest

    look_directions, look_factors = _blend_look_directions(defender, figure, parries)
    look = aim_face(chest, chest_move @ figure.head, look_directions, look_factors)
    neck_moves = bend_chain(chest_move, figure.neck, look + rotate_vectors(chest.turn, nod))
    skull_centres = neck_moves[-1].transform(figure.head.origin)
    # Each chain starts with the move of what it hangs from, which is none of its joints.
    return TrunkMotion([*spine_moves[1:], *neck_moves[1:]], chest, skull_centres)


def _blend_spine_bends(defender: Defender, parries: Parries) -> Array:
    """Return the (F, 3) rotation vectors, in chest space, that bend the spine for each stop."""
    first_parries = []
    for shield_stops in parries.stops:
        first_parries += [stop[0] for stop in shield_stops]
    times = np.array([parry.time for parry in first_parries])
    stance_bends = np.reshape([parry.bend for parry in first_parries], (-1, 3))
    bends, factors = blend_toward_events(
        defender.frame_count, times, stance_bends, _BEND_WINDOW, defender.second
    )
    return bends * factors[:, None]


def _blend_look_directions(
    defender: Defender, figure: Figure, parries: Parries
) -> tuple[Array, Array]:
    """Return the (F, 3) directions from which the parried shots come, and how fully to look."""
    met = parries.met.values()
    times = np.array([parry.time for parry in met])
    flight_directions = np.reshape([parry.direction for parry in met], (-1, 3))
    toward_shots = defender.sample_space(times).directions_from_world(-flight_directions)

    # At what is behind it, it looks over the shoulder that the spine twists toward.
    chest = figure.chest.sample(times)
    behind = np.maximum(chest.vectors_to_local(toward_shots)[:, 1], 0)
    twist_sides = np.sign([parry.bend[2] for parry in met])
    toward_shots += rotate_vectors(chest.turn, np.outer(behind * twist_sides, LEFT))

    directions, factors = blend_toward_events(
        defender.frame_count, times, toward_shots, _LOOK_WINDOW, defender.second
    )
    # Shots from opposite sides cancel out, and then it looks at neither.
    return directions, factors * np.minimum(2 * row_lengths(directions), 1)
