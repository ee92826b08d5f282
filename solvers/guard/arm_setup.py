"""Set an arm up for fitting: with what it carries, among the pieces of the body."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from .arm_fitting import Fitting, Obstacles, gather_burden, measure_depths
from .arm_goals import HeldFace
from .figures import Arm, Rigid
from .joint_angles import FOREARM, HAND, build_chain
from .pieces import NO_ARM, NORMALS, Loads, Piece

_PADDING = 0.015
"""Skin between two joints bulges this far out of their hulls, and a knee or a chin is small enough
to poke as far in between the points of a load."""


class Hindrance(NamedTuple):
    """An obstacle that is no piece of the body, as the artist has it and as the guard does."""

    animated: Array
    guarded: Array
    """(N, 4, 4) its poses."""
    animated_hull: Array
    guarded_hull: Array
    """(D,) or (N, D)"""
    weight: float


def hold_face(loads: Loads, shield: int, fitting: Fitting, poses: Sequence[Array]) -> HeldFace:
    """Return a prop's face on its arm. `poses` has the (N, 4, 4) poses of all the pieces."""
    face = loads.faces[shield]
    link = loads.pieces[face.piece].link
    return HeldFace(face, link, fitting.chain.list_shares()[link], poses[face.piece])


def build_fitting(
    loads: Loads,
    arm_index: int,
    arm: Arm,
    animated: Sequence[Array],
    guarded: Sequence[Array],
    strictness: Array,
    others: Sequence[Hindrance] = (),
) -> Fitting:
    """Return an arm among the pieces of the body. Everything is in chest space, on N rows.

    `animated` and `guarded` have the (N, 4, 4) poses of all the pieces, and `arm` is as in the
    second. A load may be as deep in the body as the artist has it, until the (N,) `strictness` is
    1.
    """
    on_arm = [
        i for i, piece in enumerate(loads.pieces) if piece.arm == arm_index and len(piece.points)
    ]
    solid = [i for i, piece in enumerate(loads.pieces) if _is_in_the_way(piece, arm_index)]
    pieces = [loads.pieces[index] for index in on_arm]
    links = [loads.pieces[i].link if loads.pieces[i].arm == arm_index else NO_ARM for i in solid]
    links += [NO_ARM] * len(others)
    hulls = [loads.pieces[i].hull + _PADDING * (loads.pieces[i].arm == NO_ARM) for i in solid]
    weights = np.array([1] * len(solid) + [other.weight for other in others])
    shape = len(strictness), len(NORMALS)

    def gather_obstacles(poses: Sequence[Array], more: list[tuple[Array, Array]]) -> Obstacles:
        all_poses = [*(poses[index] for index in solid), *(pose for pose, _ in more)]
        all_hulls = [np.broadcast_to(hull, shape) for hull in (*hulls, *(hull for _, hull in more))]
        stacked = np.stack(all_hulls, axis=1, dtype=np.float32)
        return Obstacles(np.stack(all_poses, axis=1), stacked, np.array(links), weights)

    before = gather_burden(pieces, [animated[index] for index in on_arm])
    obstacles = gather_obstacles(
        animated, [(other.animated, other.animated_hull) for other in others]
    )
    allowed = measure_depths(before, obstacles)
    # Only a load in the body is a fault even where the artist has it so.
    fades = np.outer(before.are_loads, obstacles.are_solid)
    allowed *= 1 - strictness[:, None, None] * fades

    # What is strapped to a forearm turns best if all of the twist is the forearm's.
    on_forearm = [piece for piece in pieces if piece.is_load and piece.link == FOREARM]
    chain = build_chain(arm, on_forearm[0].twist_share if on_forearm else 0.5)
    burden = gather_burden(pieces, [guarded[index] for index in on_arm])
    obstacles = gather_obstacles(guarded, [(other.guarded, other.guarded_hull) for other in others])
    return Fitting(chain, burden, obstacles, allowed)


def _is_in_the_way(piece: Piece, arm_index: int) -> bool:
    """Return whether an arm keeps out of a piece. The other forearm makes way by itself."""
    if piece.is_load:
        return False
    return piece.arm == NO_ARM or piece.link < (HAND if piece.arm == arm_index else FOREARM)


def move_arm(arm: Arm, moves: Sequence[Rigid]) -> Arm:
    """Return an arm after the moves of its collar bone, upper arm, forearm and hand."""
    _, upper_arm, forearm, hand = moves
    return arm._replace(
        shoulder=upper_arm.transform(arm.shoulder),
        elbow=upper_arm.transform(arm.elbow),
        wrist=forearm.transform(arm.wrist),
        elbow_tip=upper_arm.transform(arm.elbow_tip) - upper_arm.origin,
        hand=(hand @ Rigid(arm.hand, arm.wrist)).turn,
    )
