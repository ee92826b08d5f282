"""What an arm is fitted to: a prop's face across a shot's line, or a wrist at a point.

Everything is in chest space, in metres for a person, with a row for each of N poses. A weight says
how many radians of strain a metre or a radian of error is worth.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from .arm_fitting import Goal, measure_direction_rates, measure_point_rates
from .joint_angles import ArmPose
from .pieces import PropFace
from .rows import row_dots, row_lengths

SAFE_REACH = 0.62
"""A shot is taken within this share of the way from the middle of a prop to its rim."""
_COVER_WEIGHT = 30.0
_AHEAD = 0.04
"""A prop is at least this far ahead of where the shot would strike the body."""
_UPRIGHT_WEIGHT = 2.0
_SPOT_WEIGHT = 32.0
_SPOT_GIVE = 0.5


class Blocks(NamedTuple):
    """How a prop is to stand. The first four are (N, 3), and the rest are (N,)."""

    centres: Array
    normals: Array
    """Where it would like its middle, and which way it would like to face."""
    ends: Array
    directions: Array
    """Where the shot's line strikes the body, and its unit direction."""
    centre_weights: Array
    normal_weights: Array
    covers: Array
    """Whether it has to be across that line."""

    def take(self, rows: Array) -> "Blocks":
        """Return the blocks of these rows."""
        return Blocks(*(each[rows] for each in self))


class HeldFace(NamedTuple):
    """A prop's face on an arm."""

    face: PropFace
    link: int
    shares: Array
    """(7,) how much of each angle turns it."""
    poses: Array
    """(N, 4, 4) where the arm's `Chain` has it."""

    def take(self, rows: Array) -> "HeldFace":
        """Return the face of these rows."""
        return self._replace(poses=self.poses[rows])

    def place(self, pose: ArmPose) -> Array:
        """Return its (N, 4, 4) poses, with the arm in that `pose`."""
        return pose.moves[:, self.link] @ self.poses


def cross_faces(
    face: PropFace, poses: Array, points: Array, directions: Array
) -> tuple[Array, Array]:
    """Return where lines cross a face at (N, 4, 4) `poses`: (N, 3) points, and (N,) how far out.

    A line that is nearly along the face, or comes from its back, gets a point near its middle.
    """
    centres, normals = poses[:, :3, 3], poses[:, :3, 2]
    nearest = points + directions * row_dots(centres - points, directions)[:, None]
    facing = np.maximum(-row_dots(normals, directions), 0.4)
    crossings = nearest + directions * (row_dots(nearest - centres, normals) / facing)[:, None]
    spots = np.einsum("nij,ni->nj", poses[:, :3, :2], crossings - centres)
    return crossings, face.measure_reaches(spots)


def make_block_goal(held: HeldFace, blocks: Blocks) -> Goal:
    """Return the goal of an arm that brings a prop to some `blocks`."""
    directions = blocks.directions
    along = directions[:, :, None] * directions[:, None]
    across = np.eye(3) - along
    # How near to the body it stands matters less than how it covers it.
    centre_weights = (across + 0.35 * along) * blocks.centre_weights[:, None, None]
    outline = held.face.outline
    upright = _UPRIGHT_WEIGHT * min(outline.max() / outline.min() - 1, 0.5) * blocks.covers

    def measure_errors(pose: ArmPose) -> tuple[Array, Array]:
        poses = held.place(pose)
        _, ups, normals, centres = poses[:, :3].transpose(2, 0, 1)
        crossings, reaches = cross_faces(held.face, poses, blocks.ends, directions)
        # The point of the face's safe part that is nearest to the line.
        spots = centres + (crossings - centres) / np.maximum(reaches / SAFE_REACH, 1)[:, None]
        past = spots - blocks.ends + directions * _AHEAD
        is_out = (reaches > SAFE_REACH)[:, None, None]
        is_late = (row_dots(past, directions) > 0)[:, None, None]
        cover_weights = (across * is_out + along * is_late) * blocks.covers[:, None, None]

        terms = [
            (centre_weights, centres - blocks.centres, measure_point_rates(pose, centres)),
            (_COVER_WEIGHT * cover_weights, past, measure_point_rates(pose, spots)),
            (
                np.eye(3) * blocks.normal_weights[:, None, None],
                normals - blocks.normals,
                measure_direction_rates(pose, normals),
            ),
            (across * upright[:, None, None], ups - UP, measure_direction_rates(pose, ups)),
        ]
        errors = [np.einsum("nij,nj->ni", weights, error) for weights, error, _ in terms]
        rates = [weights @ rate for weights, _, rate in terms]
        return np.concatenate(errors, axis=1), np.concatenate(rates, axis=1) * held.shares

    return measure_errors


def add_spot_goal(goal: Goal, held: HeldFace, blocks: Blocks, spots: Array) -> Goal:
    """Return a goal that also wants each shot's line through one of (N, 2) `spots` on the face.

    A spot of (0, 0) asks for nothing.
    """
    across = np.eye(3) - blocks.directions[:, :, None] * blocks.directions[:, None]
    weights = across * np.where(spots.any(axis=1), _SPOT_WEIGHT, 0)[:, None, None]

    def measure_errors(pose: ArmPose) -> tuple[Array, Array]:
        errors, rates = goal(pose)
        poses = held.place(pose)
        points = poses[:, :3, 3] + np.einsum("nij,nj->ni", poses[:, :3, :2], spots)
        offsets = np.einsum("nij,nj->ni", across, points - blocks.ends)
        # An arm gives up a spot that it cannot reach, rather than straining for it.
        eased = weights / (1 + row_lengths(offsets) / _SPOT_GIVE)[:, None, None]
        spot_errors = np.einsum("nij,nj->ni", eased, offsets)
        spot_rates = eased @ measure_point_rates(pose, points) * held.shares
        return np.hstack([errors, spot_errors]), np.concatenate([rates, spot_rates], axis=1)

    return measure_errors


def make_wrist_goal(targets: Array, weights: Array) -> Goal:
    """Return the goal of an arm that keeps its wrist at (N, 3) `targets`, by (N,) `weights`."""

    def measure_errors(pose: ArmPose) -> tuple[Array, Array]:
        wrists = pose.pivots[:, -1]
        errors = (wrists - targets) * weights[:, None]
        return errors, measure_point_rates(pose, wrists) * weights[:, None, None]

    return measure_errors
