"""Score every landing that a volley could make.

Scores are (F, G, M): how well a shot from that gun would land on that mark on that frame, from 0
for not at all to 1. `muzzles` are (F, G, 3). With `is_curved`, the shots arc or swerve.
"""

import math

import numpy as np

from ..checks import Array
from ..vectors import length, unit
from ..volumes.solids import combine_solids
from .camera import score_visibility
from .samples import ARMS, Barriers, VolleySamples
from .scenery import measure_clearances

_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot is sent at a shield's front."""
_CLOSE_QUARTERS = 0.6
"""In statures: an arm has no room to meet a shot from a gun that is nearer than this."""
_WIDEST_TURN = math.cos(math.radians(75))
"""Either arm can meet a shot from this near straight ahead, as the chest turns to it."""
_ACROSS_THE_CHEST = 0.09
"""The least score of such a shot."""
_FROM_BEHIND = 0.03
"""The share of its score that any other shot keeps."""
_GUARD_TILT = math.radians(20)
"""How far from its gun a guard's shield may face, to make a shot glance off."""
_FRIEND_CLEARANCE = 0.4
"""In statures: how far from another character's chest a shot passes."""


def score_barriers(samples: VolleySamples, muzzles: Array, is_curved: bool) -> Array:
    """Return the (F, G, B) scores of shots at the barriers, which are best met face on."""
    barriers = samples.barriers
    poses = barriers.poses[:, None]
    centres = poses[..., :3, 3]
    to_guns = unit((muzzles[:, :, None] - centres).T).T
    shield_normals = unit(poses[..., :3, 2].T).T
    # A force field faces every gun.
    normals = np.where(barriers.are_fields[:, None], to_guns, shield_normals)

    facings = (to_guns * normals).sum(axis=-1)
    scores = np.where(facings > _LEAST_FACING, facings, 0) * barriers.are_up[:, None]
    scores *= _are_exposed(barriers, muzzles)
    if not is_curved:
        scores *= _are_lines_clear(samples, centres, barriers.owners, muzzles)

    field_radii = np.linalg.norm(poses[..., :3, :2], axis=3).mean(axis=3) * barriers.are_fields
    hit_points = centres + to_guns * field_radii[..., None]
    visibility = score_visibility(samples.camera, hit_points, normals, to_guns)
    return _favour_visible(scores, visibility, barriers.owners)


def score_bodies(samples: VolleySamples, muzzles: Array, is_curved: bool) -> Array:
    """Return the (F, G, C * ARMS) scores of shots at the bodies.

    Each arm meets a shot best ahead and to its own side, and not at close quarters.
    """
    characters = np.arange(len(samples.statures))
    chests = samples.chest_tops[:, None]
    lines = muzzles[:, :, None] - chests
    to_guns = unit(lines.T).T

    ease = np.einsum("fgci,fcia->fgca", to_guns, samples.arm_directions).clip(0) ** 2
    ahead = unit(samples.arm_directions.sum(axis=3).T).T
    facings = np.einsum("fgci,fci->fgc", to_guns, ahead)[..., None]
    ease = np.where(
        facings > _WIDEST_TURN, np.maximum(ease, _ACROSS_THE_CHEST), ease * _FROM_BEHIND
    )
    room = (length(lines.T).T / samples.statures - _CLOSE_QUARTERS).clip(0, 1)
    scores = (ease * room[..., None]).clip(1e-4)
    if not is_curved:
        scores *= _are_lines_clear(samples, chests, characters, muzzles)[..., None]

    visibility = score_visibility(samples.camera, chests, to_guns, to_guns, _GUARD_TILT)
    visibility = visibility.repeat(ARMS, axis=2)
    return _favour_visible(scores.reshape(visibility.shape), visibility, characters.repeat(ARMS))


def _favour_visible(scores: Array, visibility: Array, owners: Array) -> Array:
    """Return the scores, with only the hits that the camera sees on each character that it sees.

    Each character's best score becomes 1, so that all get their turn. `owners` is (M,).
    """
    for character in np.unique(owners):
        are_its_marks = owners == character
        all_scores = scores[..., are_its_marks]
        visible_scores = all_scores * visibility[..., are_its_marks]
        usable_frames = all_scores.any(axis=(1, 2)).sum()
        visible_frames = visible_scores.any(axis=(1, 2)).sum()
        # A glimpse is not worth crowding all of its shots into.
        kept = visible_scores if visible_frames > usable_frames / 5 else all_scores
        scores[..., are_its_marks] = kept / (kept.max() or 1)
    return scores


def _are_exposed(barriers: Barriers, muzzles: Array) -> Array:
    """Return (F, G, B) False for a shield inside a force field, and a field around the gun."""
    are_exposed = np.ones((*muzzles.shape[:2], len(barriers.owners)), bool)
    centres = barriers.poses[:, :, :3, 3]
    for field in np.flatnonzero(barriers.are_fields).tolist():
        inverses = np.linalg.pinv(barriers.poses[:, field])
        solids = barriers.solids[:, field]
        are_exposed[..., field] &= ~_are_inside(solids, inverses, muzzles)
        are_covered = _are_inside(solids, inverses, centres) & barriers.are_up[:, field, None]
        are_exposed &= ~(are_covered & ~barriers.are_fields)[:, None]
    return are_exposed


def _are_inside(solids: Array, inverses: Array, points: Array) -> Array:
    """Return whether (F, N, 3) points are in a field, given its solids and inverse matrices."""
    local = np.einsum("fij,fnj->fni", inverses[:, :3, :3], points) + inverses[:, None, :3, 3]
    solid = combine_solids(solids.repeat(points.shape[1]))
    # What stands on the surface counts as inside.
    return solid.holds(local.reshape(-1, 3).T / 1.001).reshape(points.shape[:2])


def _are_lines_clear(samples: VolleySamples, marks: Array, owners: Array, muzzles: Array) -> Array:
    """Return (F, G, M) whether neither scenery nor another character is in the line of fire.

    `marks` are (F, 1, M, 3) points. This is no test for a curved flight, which may go over or
    around what is on the line, as the sweep of its candidate will show.
    """
    are_clear = measure_clearances(samples.scenery, samples.frames, marks, muzzles[:, :, None]) == 1
    lines = muzzles[:, :, None] - marks
    squared_lengths = (lines**2).sum(axis=-1).clip(1e-30)
    for friend, stature in enumerate(samples.statures):
        to_friend = samples.chest_tops[:, None, None, friend] - marks
        along = (to_friend * lines).sum(axis=-1) / squared_lengths
        gaps = length((to_friend - lines * along.clip(0, 1)[..., None]).T).T
        is_behind_mark = along < 0.02
        are_clear &= (gaps > _FRIEND_CLEARANCE * stature) | is_behind_mark | (owners == friend)
    return are_clear
