"""Score every landing that a volley could make.

Scores are (F, G, M): how well a shot from that gun would land on that mark on that frame, from 0
for not at all to 1. `muzzles` are (F, G, 3). With `is_curved`, the shots arc or swerve.
"""

import math
from collections.abc import Sequence

import numpy as np

from ..checks import Array
from ..vectors import length, unit
from ..volumes.solids import combine_solids
from .camera import score_visibility
from .samples import ARMS, Barriers, VolleySamples
from .scenery import measure_clearances

SECOND_CHOICE = 0.05
"""The best score of a hit that the camera sees only from the back of its shield."""

_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot is sent at a shield's front."""
_CLOSE_QUARTERS = 0.6
"""In statures: an arm has no room to meet a shot from a gun that is nearer than this."""
_ACROSS_THE_CHEST = 0.09
"""The least score of an arm. Either can meet any shot, as the body turns to it."""
_WIDEST_TURN = math.cos(math.radians(75))
_FROM_BEHIND = 0.03
"""The share of its score that a shot keeps if it is farther than that from straight ahead."""
_BEHIND = math.cos(math.radians(125))
_GLIMPSE = 0.2
"""What the camera sees on only this share of the frames is not worth crowding the shots into."""
_SHOWS_THROUGH = math.radians(75)
"""A hit shows through a shield that is turned up to this much too far from the camera. Beyond
that, the body hides it."""
_GUARD_TILT = math.radians(20)
"""How far from its gun a guard's shield may face, to make a shot glance off."""
_HIDDEN_BY_A_GUARD = 0.4
"""The share of its score that a hit keeps if a guard would turn it away from the camera."""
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
    from_the_back = score_visibility(samples.camera, hit_points, normals, to_guns, -_SHOWS_THROUGH)
    # If the volley is guarded later, its guns stay, and each shield then turns to face its gun.
    when_guarded = score_visibility(samples.camera, hit_points, to_guns, to_guns, _GUARD_TILT)
    is_hidden = (when_guarded == 0) & when_guarded.any() & ~barriers.are_fields
    weights = np.where(is_hidden, _HIDDEN_BY_A_GUARD, 1)
    favoured = _favour_visible(scores * weights, [visibility], barriers.owners)
    # A shield that no guard turns may never face the camera. It is not to hang unused for that.
    are_unused = _count_frames(favoured) <= _GLIMPSE * _count_frames(scores)
    last_resorts = (
        SECOND_CHOICE * scores * (from_the_back > 0) * (are_unused & ~barriers.are_fields)
    )
    return np.maximum(favoured, last_resorts)


def score_bodies(samples: VolleySamples, muzzles: Array, is_curved: bool) -> Array:
    """Return the (F, G, C * ARMS) scores of shots at the bodies.

    Each arm meets a shot best ahead and to its own side, and not at close quarters.
    """
    characters = np.arange(len(samples.statures))
    chests = samples.chest_tops[:, None]
    lines = muzzles[:, :, None] - chests
    to_guns = unit(lines.T).T

    ease = np.einsum("fgci,fcia->fgca", to_guns, samples.arm_directions).clip(0) ** 2
    facings = _measure_facings(samples, to_guns)[..., None]
    ease = np.maximum(ease, _ACROSS_THE_CHEST) * np.where(facings > _WIDEST_TURN, 1, _FROM_BEHIND)
    room = (length(lines.T).T / samples.statures - _CLOSE_QUARTERS).clip(0, 1)
    scores = (ease * room[..., None]).clip(1e-4)
    if not is_curved:
        scores *= _are_lines_clear(samples, chests, characters, muzzles)[..., None]

    visibilities = [
        score_visibility(samples.camera, chests, to_guns, to_guns, tilt).repeat(ARMS, axis=2)
        for tilt in (_GUARD_TILT, 0)
    ]
    scores = scores.reshape(visibilities[0].shape)
    return _favour_visible(scores, visibilities, characters.repeat(ARMS))


def mark_shots_from_behind(samples: VolleySamples, muzzles: Array) -> Array:
    """Return (F, G, C * ARMS) whether each arm would turn its own way round to meet a shot."""
    to_guns = unit((muzzles[:, :, None] - samples.chest_tops[:, None]).T).T
    return (_measure_facings(samples, to_guns) < _BEHIND).repeat(ARMS, axis=2)


def _measure_facings(samples: VolleySamples, to_guns: Array) -> Array:
    """Return the (F, G, C) cosines between straight ahead and the unit (F, G, C, 3) `to_guns`."""
    ahead = unit(samples.arm_directions.sum(axis=3).T).T
    return np.einsum("fgci,fci->fgc", to_guns, ahead)


def _count_frames(scores: Array) -> Array:
    """Return (M,) on how many frames each mark can be struck."""
    return scores.any(axis=1).sum(axis=0)


def _favour_visible(scores: Array, visibilities: Sequence[Array], owners: Array) -> Array:
    """Return the scores, with only the hits that the camera sees on each character that it sees.

    Of the `visibilities`, the first that sees enough of a character counts. Each character's best
    score becomes 1, so that all get their turn. `owners` is (M,).
    """
    scores = scores.copy()
    for character in np.unique(owners):
        are_its_marks = owners == character
        all_scores = scores[..., are_its_marks]
        glimpse = _GLIMPSE * all_scores.any(axis=(1, 2)).sum()
        visible = (all_scores * visibility[..., are_its_marks] for visibility in visibilities)
        kept = next((each for each in visible if each.any(axis=(1, 2)).sum() > glimpse), all_scores)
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
