"""What a volley is generated from: its characters and all around them, on each frame."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..guard.arms import get_easiest_direction
from ..guard.figures import BACK
from ..orientation import UP, orient_to_normals
from ..quaternions import rotate_vectors, rotation_between
from ..vectors import unit
from .camera import Camera
from .scenery import Scenery

ARMS = 2
"""A body has a mark for each arm, so the marks of character C are 2 C and 2 C + 1."""
SIDES = (1, -1)
"""The side of each of those arms: the left, and then the right."""
ZONES = 4
CHEST, HEAD, FLANK, THIGH = range(ZONES)
"""The parts of a body that shots go for."""
_UPSIDE_DOWN = -0.6
"""A chest whose unit up axis is lower than this stands on its head."""


class Barriers(NamedTuple):
    """The shields and force fields of all the characters."""

    poses: Array
    """(F, B, 4, 4) their world matrices. A shield faces along its Z axis."""
    are_up: Array
    """(F, B) whether each is there, and strong enough to block."""
    solids: Array
    """(F, B) the `Solid` of a force field, and None for a shield."""
    are_fields: Array
    """(B,)"""
    owners: Array
    """(B,) the index of each one's character."""
    spots: Sequence[Array]
    """For each shield, (N, 3) points in its own space to aim at. A force field has none."""


class VolleySamples(NamedTuple):
    """A volley's characters and all around them, with a row for each of `frames`."""

    frames: range
    chests: Array
    """(F, C, 2, 3) the bottom and the top of each character's chest."""
    zones: Array
    """(F, C, ZONES, ARMS, 3) a point inside each part of each body, on each arm's side."""
    arm_directions: Array
    """(F, C, 3, ARMS) the unit direction in which each arm points with the least strain."""
    statures: Array
    """(C,) the characters' heights."""
    barriers: Barriers
    camera: Camera
    scenery: Scenery

    @property
    def chest_tops(self) -> Array:
        """Return the (F, C, 3) points by which a line of fire at a body is judged."""
        return self.chests[:, :, 1]

    def thin_out(self, step: int) -> "VolleySamples":
        """Return the samples of one frame in every `step`."""
        barriers = self.barriers._replace(
            poses=self.barriers.poses[::step],
            are_up=self.barriers.are_up[::step],
            solids=self.barriers.solids[::step],
        )
        return self._replace(
            frames=self.frames[::step],
            chests=self.chests[::step],
            zones=self.zones[::step],
            arm_directions=self.arm_directions[::step],
            barriers=barriers,
            camera=Camera(self.camera.projections[::step], self.camera.locations[::step]),
        )


def find_arm_directions(chest_axes: Sequence[Array | None], barriers: Barriers) -> Array:
    """Return the (F, C, 3, ARMS) unit directions in which the arms point with the least strain.

    `chest_axes` has (F, 3, 3) matrices from chest space to the world for each character, or None
    for one that has no arms. That one is taken to face as its shields do.
    """
    in_chest_space = np.concatenate([get_easiest_direction(side) for side in SIDES]).T
    directions = []
    for character, axes in enumerate(chest_axes):
        if axes is None:
            axes = _guess_chest_axes(barriers, character)
        in_world = axes @ in_chest_space
        in_world /= np.linalg.norm(in_world, axis=1, keepdims=True).clip(1e-30)
        levelling = _level_chest(axes[:, :, 2])
        directions.append(
            np.dstack([rotate_vectors(levelling, arm) for arm in in_world.transpose(2, 0, 1)])
        )
    return np.stack(directions, axis=1)


def _level_chest(ups: Array) -> Array:
    """Return the (F, 4) rotations that stand a chest upright, or on its head if it nearly is.

    Guns are about level with a body. One that is bent over faces the floor, and yet it meets a
    shot best from where it would face if it straightened up.
    """
    ups = unit(ups.T).T
    return rotation_between(ups, np.where(ups[:, 2:] < _UPSIDE_DOWN, -UP, UP))


def _guess_chest_axes(barriers: Barriers, character: int) -> Array:
    """Return (F, 3, 3) upright axes that face as a character's shields do, or else along -Y."""
    are_its_shields = (barriers.owners == character) & ~barriers.are_fields
    ahead = barriers.poses[..., :3, 2][:, are_its_shields].sum(axis=1)
    return orient_to_normals(np.tile(UP, (len(ahead), 1)), 1e-3 * BACK - ahead)
