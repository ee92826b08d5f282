"""What a volley is planned on: the shields, the chest and the guns on each frame, and the set."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length, unit
from ...blender.arrays import as_array, matrix_now
from ...blender.lookup import require_finite
from ...model.stamps import STRENGTH, is_field
from ...motion.owners import barriers_of
from ...reading.builds import Build
from ...reading.characters import bodies, character_of, scenery
from ...reading.hits import raycast
from ...reading.rays import RayReader
from ...reading.timeline import Job, walk
from ...reading.visibility import Visibility
from ...targets.kinds import solid_of
from ..search.targets import TargetReader
from .recipe import AddedShot, VolleyRecipe

_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot still lands on a shield's front."""
_UP = 0.9
"""The Strength from which a shield is worth aiming at."""


@dataclass(frozen=True)
class Stage:
    build: Build
    frames: range
    barriers: list[Object]
    poses: Array
    """(frames, barriers, 4, 4)"""
    are_up: Array
    chests: Array
    """(frames, 2, 3)"""
    muzzles: Array
    """(frames, guns, 3)"""
    added_poses: list[Array]
    """Of each added shot's target, on its frame."""
    scenery: list[Object]
    ignored: list[Object]
    """The guns' own meshes."""

    @property
    def are_fields(self) -> Array:
        return np.array([is_field(obj) for obj in self.barriers], bool)

    def clearances(self, starts: Array, ends: Array) -> Array:
        """The share of each line that comes before any scenery, as that stands now."""
        starts, ends = np.broadcast_arrays(starts, ends)
        steps = (ends - starts).reshape(-1, 3)
        steps[~steps.any(axis=1), 2] = 1e-9
        hits = raycast(starts.reshape(-1, 3), steps, objects=self.scenery, backfaces=True)
        return np.minimum(hits.distance / length(steps.T), 1).reshape(starts.shape[:-1])

    def shield_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, barriers) for guns at `muzzles`, on some of the frames."""
        poses, fields = self.poses[rows], self.are_fields
        centres = poses[:, None, :, :3, 3]
        to_gun = unit((muzzles[:, :, None] - centres).T).T
        chances = (to_gun * unit(poses[:, None, :, :3, 2].T).T).sum(axis=-1)
        chances[..., fields] = 1
        chances = np.where(chances > _LEAST_FACING, chances, 0) * self.are_up[rows, None]
        for place in np.flatnonzero(fields).tolist():
            is_up = self.are_up[rows, place, None]
            chances[..., place] *= ~self._holds(place, rows, muzzles)
            covered = self._holds(place, rows, poses[:, :, :3, 3]) & is_up & ~fields
            chances *= ~covered[:, None]
        return chances * (self.clearances(centres, muzzles[:, :, None]) == 1)

    def body_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, 1)"""
        return (self.clearances(self.chests[rows, 1:], muzzles) == 1)[..., None] * 1.0

    def _holds(self, field: int, rows: slice, points: Array) -> Array:
        inverses = np.linalg.pinv(self.poses[rows, field])
        local = np.einsum("fij,fnj->fni", inverses[:, :3, :3], points) + inverses[:, None, :3, 3]
        solid = solid_of(self.barriers[field])
        return solid.holds(local.reshape(-1, 3).T / 1.001).reshape(points.shape[:2])


def reading_stage(recipe: VolleyRecipe, frames: range, added: Sequence[AddedShot]) -> Job[Stage]:
    depsgraph, build = bpy.context.evaluated_depsgraph_get(), Build(recipe.character)
    own, reader = barriers_of(recipe.character), RayReader(recipe.guns, depsgraph)
    visibility, samples, added_poses = Visibility(own), [], {}
    others = [obj for obj in scenery() if obj not in build.body]
    ignored = _meshes_of_guns(recipe, build, others, reader.read(depsgraph)[:, 0])

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        for number, shot in enumerate(added):
            if shot.frame == frame:
                added_poses[number] = matrix_now(shot.target, depsgraph)
        if frame in frames:
            poses = as_array(obj.evaluated_get(depsgraph).matrix_world for obj in own)
            strong = np.array([obj.get(STRENGTH, 1) >= _UP for obj in own], bool)
            are_up = visibility.flags() & strong & (np.linalg.det(poses) != 0)
            samples.append((poses, are_up, build.chest(depsgraph), reader.read(depsgraph)[:, 0]))

    yield from walk(sorted({*frames, *(shot.frame for shot in added)}), visit)
    poses, are_up, chests, muzzles = map(np.array, zip(*samples, strict=True))
    require_finite(recipe.character, chests)
    in_order = [added_poses[number] for number in range(len(added))]
    standing = [obj for obj in others if obj not in ignored]
    return Stage(build, frames, own, poses, are_up, chests, muzzles, in_order, standing, ignored)


def _meshes_of_guns(
    recipe: VolleyRecipe, build: Build, others: list[Object], muzzles: Array
) -> list[Object]:
    """The guns, what they carry, and the turrets around them. A gun in the body is refused."""
    if not recipe.guns:
        return []
    depsgraph, reader = bpy.context.evaluated_depsgraph_get(), TargetReader([*build.body, *others])
    chest, meshes = build.chest(depsgraph), set()
    in_body = length((muzzles - chest.mean(axis=0)).T) < 0.06 * build.stature
    for part, obstacle in reader.read(depsgraph).items():
        owner, inside = reader.parts.owners[part], obstacle.holds(muzzles)
        if owner in build.body:
            in_body |= inside
        elif inside.any() and not obstacle.holds(chest).any():
            meshes.add(owner)
    for gun, is_inside in zip(recipe.guns, in_body, strict=True):
        if is_inside or (gun.bone and gun.object == recipe.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                recipe.character.name,
            )
        if gun.object:
            meshes |= {
                gun.object,
                *gun.object.children_recursive,
                *bodies([character_of(gun.object)]),
            }
    return [obj for obj in others if obj in meshes]
