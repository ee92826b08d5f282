"""What an arm keeps out of besides the body: the floor, the shields, and the room that they need.

Arrays have a row for each of F frames. Lengths are in metres for a person.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..checks import Array
from ..matrices import invert_matrices
from ..orientation import orient_to_normals
from ..outlines import make_circle
from .arm_setup import Hindrance
from .figures import Figure, Rigid
from .joint_angles import to_matrices
from .parries import Defender
from .pieces import NORMALS, build_box, build_hull
from .rows import row_dots
from .timelines import Timeline
from .timing import ease_around

_SHADOW = 0.9
"""Nothing else may be within this far in front of a shield that blocks."""
_DUE_SECONDS = 0.1
"""That holds from this long before each of its hits until as long after."""

# How much each is a fault, where a weapon in the head is 1.
_ENERGY_WEIGHT = 0.4
_PROP_WEIGHT = 0.6
_FLOOR_WEIGHT = 0.5
_ROOM_WEIGHT = 0.12

_ANKLE_HEIGHT = 0.09
_GROUND = build_box((-9, -9, -9), (9, 9, 0))
_ROOM = build_box((-9, -9, -9), (0, 9, 9))
_ROOM_WALL = (-1.2, 0.16)
"""Where the wall of that room starts, and how far it comes past the middle of the chest."""
_ROOM_IN_A_BLOCK = 0.75
"""It comes this share of the way while the hand that holds a weapon blocks."""
_NOTHING = np.full(len(NORMALS), -0.1)
"""A hull that holds no point."""


def gather_hindrances(
    defender: Defender,
    arm_index: int,
    timelines: Sequence[Timeline],
    chest: Rigid,
    shields: Mapping[int, Rigid],
    piece_poses: tuple[Sequence[Array], Sequence[Array]],
) -> list[Hindrance]:
    """Return what hinders one arm, in chest space. `chest` is the pose of the guarded one.

    `shields` has the poses in the world of those whose motion is known, by their indices.
    `piece_poses` has the (F, 4, 4) poses of all the pieces, as animated and as guarded.
    """
    figure, loads = defender.figure, defender.loads
    assert figure and loads
    hindrances = []
    if figure.legs:
        floor = _place_floor(defender, figure)
        before, after = [to_matrices(each.invert()) @ floor for each in (figure.chest, chest)]
        hindrances.append(Hindrance(before, after, _GROUND, _GROUND, _FLOOR_WEIGHT))

    own = defender.find_held_shield(arm_index)
    holding = timelines[own].schedule.engagement
    holds_an_item = loads.is_loaded(arm_index) and own not in loads.faces
    room = holding * _ROOM_IN_A_BLOCK * holds_an_item
    from_world = invert_matrices(defender.space @ to_matrices(chest))
    for index, pose in shields.items():
        # Between two shots a weapon may cross the line of fire, and pass through light.
        is_due = np.zeros(defender.frame_count)
        lead = _DUE_SECONDS * defender.second
        for time in timelines[index].times:
            is_due = np.maximum(is_due, ease_around(defender.frame_count, time, lead, lead))
        shadow = np.outer(is_due, NORMALS[:, 2].clip(0) * _SHADOW)
        if index in loads.faces:
            piece = loads.faces[index].piece
            before, after = [poses[piece] for poses in piece_poses]
            hull = loads.pieces[piece].hull
            hindrances.append(Hindrance(before, after, hull, hull + shadow, _PROP_WEIGHT))
            room += timelines[index].schedule.engagement * (1 - holding)
        else:
            disc = build_hull(
                make_circle(16) * 0.4 * defender.shields[index].width / defender.metre
            )
            hull = np.outer(is_due, disc - _NOTHING) + _NOTHING + shadow
            matrices = from_world @ to_matrices(pose)
            matrices[:, :3, :3] *= defender.metre
            hindrances.append(Hindrance(matrices, matrices, _NOTHING, hull, _ENERGY_WEIGHT))
    if room.any():
        hindrances.append(_make_room(figure.arms[arm_index].side, room))
    return hindrances


def _place_floor(defender: Defender, figure: Figure) -> Array:
    """Return the (F, 4, 4) poses in figure space of the level on which the lower foot stands."""
    up = -defender.sample_balance(np.arange(defender.frame_count)).down
    heights = np.min([row_dots(leg.ankle, up) for leg in figure.legs], axis=0)
    # In a run, both feet are off the floor for a moment.
    reach = round(0.4 * defender.second)
    heights = sliding_window_view(np.pad(heights, reach, "edge"), 2 * reach + 1).min(axis=1)
    heights -= row_dots(figure.hips.origin, up)
    poses = np.tile(np.eye(4), (len(up), 1, 1))
    poses[:, :3, :3] = orient_to_normals(up)
    poses[:, :3, 3] = figure.hips.origin + up * (heights - _ANKLE_HEIGHT)[:, None]
    return poses


def _make_room(side: int, factors: Array) -> Hindrance:
    """Return the space in front of the chest that an arm leaves to the prop on the other.

    As the (F,) `factors` rise, its wall comes across to that arm's `side`. So a sword is drawn out
    and held ready, and does not end up between the shield and the face.
    """
    poses = np.tile(np.eye(4), (len(factors), 1, 1))
    poses[:, 0, 0] = side
    poses[:, 0, 3] = side * np.interp(factors, (0, 1), _ROOM_WALL)
    return Hindrance(poses, poses, _NOTHING, _ROOM, _ROOM_WEIGHT)
