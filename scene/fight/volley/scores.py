"""How well a shot would land, from 0 to 1: (frames, guns, marks), on some rows of the stage."""

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.guard.arms import get_easiest_direction
from ....solvers.guard.figures import BACK
from ....solvers.orientation import UP, orient_to_normals
from ....solvers.vectors import length, unit
from ....solvers.volumes.solids import combine_solids
from ...rigs.anatomy import find_anatomy
from .stage import Stage

ARMS = 2
"""A body has a mark for each."""
_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot is dealt to a shield's front."""
_BERTH = 0.4
"""In statures: how far from a friend's chest a shot passes."""


def shield_chances(stage: Stage, muzzles: Array, rows: slice = slice(None)) -> Array:
    """The marks are the stage's barriers."""
    poses = stage.poses[rows]
    fields = stage.are_fields
    centres = poses[:, None, :, :3, 3]
    to_guns = unit((muzzles[:, :, None] - centres).T).T
    normals = np.where(fields[:, None], to_guns, unit(poses[:, None, :, :3, 2].T).T)
    chances = (to_guns * normals).sum(axis=-1)
    chances = np.where(chances > _LEAST_FACING, chances, 0) * stage.are_up[rows, None]
    for place in np.flatnonzero(fields).tolist():
        is_up = stage.are_up[rows, place, None]
        chances[..., place] *= ~_holds(stage, place, rows, muzzles)
        covered = _holds(stage, place, rows, poses[:, :, :3, 3]) & is_up & ~fields
        chances *= ~covered[:, None]
    chances *= _are_clear(stage, centres, muzzles, stage.owners, rows)
    radii = np.linalg.norm(poses[:, None, :, :3, :2], axis=3).mean(axis=3) * fields
    liking = stage.view.liking(centres + to_guns * radii[..., None], normals, to_guns, rows)
    return _staged(chances, liking, stage.owners)


def body_chances(stage: Stage, muzzles: Array, rows: slice = slice(None)) -> Array:
    """Each arm meets a shot best ahead and to its side, and not at close quarters."""
    members = np.arange(len(stage.characters))
    chests = stage.chests[rows, None, :, 1]
    ways = muzzles[:, :, None] - chests
    to_guns = unit(ways.T).T
    arms = np.stack([_easiest(stage, obj)[rows] for obj in stage.characters], axis=1)
    ease = np.einsum("fgmi,fmia->fgma", to_guns, arms).clip(0) ** 2
    room = (length(ways.T).T / stage.statures - 0.6).clip(0, 1)
    is_clear = _are_clear(stage, chests, muzzles, members, rows)
    chances = (ease * room[..., None]).clip(0.01) * is_clear[..., None]
    liking = stage.view.liking(chests, to_guns, to_guns, rows).repeat(ARMS, axis=2)
    return _staged(chances.reshape(liking.shape), liking, members.repeat(ARMS))


def _staged(chances: Array, liking: Array, owners: Array) -> Array:
    """Each character gets its turn, and where the camera sees it, only the hits that it sees."""
    for member in np.unique(owners):
        own = chances[..., owners == member]
        seen = own * liking[..., owners == member]
        # A glimpse is not worth crowding all of its shots into.
        if seen.any(axis=(1, 2)).sum() > own.any(axis=(1, 2)).sum() / 5:
            own = seen
        chances[..., owners == member] = own / (own.max() or 1)
    return chances


def _easiest(stage: Stage, character: Object) -> Array:
    """(frames, 3, ARMS) the ways that the arms point. With none, it faces as its shields do."""
    is_own = stage.owners == stage.characters.index(character)
    ahead = stage.poses[..., :3, 2][:, is_own & ~stage.are_fields].sum(axis=1)
    axes = orient_to_normals(np.tile(UP, (len(ahead), 1)), 1e-3 * BACK - ahead)
    if anatomy := find_anatomy(character):
        axes = anatomy.compute_chest_axes(stage.take.bones[character])
    ways = axes @ np.concatenate([get_easiest_direction(1), get_easiest_direction(-1)]).T
    return ways / np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-30)


def _holds(stage: Stage, field: int, rows: slice, points: Array) -> Array:
    inverses = np.linalg.pinv(stage.poses[rows, field])
    local = np.einsum("fij,fnj->fni", inverses[:, :3, :3], points) + inverses[:, None, :3, 3]
    solid = combine_solids(stage.take.solids[stage.barriers[field]][rows].repeat(points.shape[1]))
    return solid.holds(local.reshape(-1, 3).T / 1.001).reshape(points.shape[:2])


def _are_clear(stage: Stage, marks: Array, muzzles: Array, owners: Array, rows: slice) -> Array:
    """A curved flight may go over or around what is on the line, as its try will show."""
    lines = muzzles[:, :, None] - marks
    if stage.recipe.arc or stage.recipe.swerve:
        return np.ones(lines.shape[:-1], bool)
    are_clear = stage.clearances(marks, muzzles[:, :, None], rows) == 1
    for friend, stature in enumerate(stage.statures):
        to_friend = stage.chests[rows, None, None, friend, 1] - marks
        along = (to_friend * lines).sum(axis=-1) / (lines**2).sum(axis=-1).clip(1e-30)
        gaps = length((to_friend - lines * along.clip(0, 1)[..., None]).T).T
        are_clear &= (gaps > _BERTH * stature) | (along < 0.02) | (owners == friend)
    return are_clear
