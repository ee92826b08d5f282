"""What a volley is dealt on: the shields, the chest, the guns and the set, as time goes on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property

import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import UP, facing
from ...solvers.planning.arms import easiest
from ...solvers.planning.figures import BACK
from ...solvers.sweeps.impacts import Moves
from ...solvers.vectors import length, unit
from ...solvers.volumes.solids import by_column
from ..blender.lookup import require_finite
from ..core.stamps import is_field
from ..core.timeline import Job, Updates
from ..core.values import Source
from ..core.visibility import bodies, character_of, meshes_of, scenery
from ..impacts.obstacles import Obstacle, all_impacts
from ..impacts.targets import TargetReader
from ..rigs.anatomy import anatomy_of
from ..rigs.skeleton import Build
from ..rigs.sources import RayReader
from ..shields.recipes import barriers_of
from ..shots.take import Take
from .recipe import VolleyRecipe

_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot is dealt to a shield's front."""
_SAMPLES = 48
"""The most frames on which the set is read."""


class Stage:
    """Its arrays have a row for each frame of the take."""

    build: Build

    def __init__(self, recipe: VolleyRecipe, frames: range) -> None:
        self.recipe = recipe
        self.frames = frames
        self.barriers = barriers_of(recipe.character)
        self.are_fields = np.array([is_field(obj) for obj in self.barriers], bool)
        self.take = Take(frames, [recipe.character, *self.barriers], recipe.guns)
        self.chests = np.empty((len(frames), 2, 3))
        self.stride = math.ceil(len(frames) / _SAMPLES)
        self._sets: list[Iterable[Obstacle]] = []

    def reading(self) -> Job[None]:
        """Nothing is taken from the current frame, so the playhead makes no difference."""
        recipe = self.recipe
        apart = {*meshes_of([recipe.character]), *turrets_of(recipe.guns, recipe.character)}

        def visit(row: int, depsgraph: Depsgraph) -> None:
            if not row:
                self.build = Build(recipe.character)
                _require_outside(recipe, self.build, depsgraph)
            self.chests[row] = self.build.chest(depsgraph)
            if not row % self.stride:
                muzzles = np.reshape([own[row] for own in self.take.muzzles.values()], (-1, 3))
                obstacles = reader.read(depsgraph).values()
                self._sets.append([o for o in obstacles if not self._is_turret(o, muzzles, row)])

        with ExitStack() as undo:
            reader = TargetReader([obj for obj in scenery() if obj not in apart], Updates(undo))
            yield from self.take.reading(visit)
        require_finite(recipe.character, self.chests)

    @cached_property
    def poses(self) -> Array:
        """(frames, barriers, 4, 4)"""
        return self._side_by_side([self.take.poses[obj] for obj in self.barriers], 4, 4)

    @cached_property
    def are_up(self) -> Array:
        return self._side_by_side([self.take.are_up[obj] for obj in self.barriers]).astype(bool)

    def muzzles(self, guns: Iterable[Source]) -> Array:
        """(frames, guns, 3)"""
        return self._side_by_side([self.take.muzzles_of(gun) for gun in guns], 3)

    def clearances(self, starts: Array, ends: Array, rows: slice = slice(None)) -> Array:
        """The share of each line that comes before any scenery. The first axis is of `rows`."""
        starts, ends = np.broadcast_arrays(starts, ends)
        samples = (np.arange(len(self.frames))[rows] // self.stride).repeat(starts[0].size // 3)
        moves = Moves.whole(starts.reshape(-1, 3), ends.reshape(-1, 3), 0)
        # What stands still is the same obstacle on each frame, and is asked only once.
        present = defaultdict(list)
        for sample, obstacles in enumerate(self._sets):
            for obstacle in obstacles:
                present[obstacle].append(sample)
        together = defaultdict(list)
        for part, (obstacle, own) in enumerate(present.items()):
            together[tuple(own)].append((part, obstacle, obstacle))
        shares = np.ones(len(samples))
        for own, pairs in together.items():
            lines = np.flatnonzero(np.isin(samples, own))
            hits = all_impacts(pairs, moves.pick(lines))
            np.minimum.at(shares, lines[hits["move"]], hits["fraction"])
        return shares.reshape(starts.shape[:-1])

    def shield_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, barriers) for guns at `muzzles`, on some of the frames."""
        poses = self.poses[rows]
        fields = self.are_fields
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
        return chances * self._are_clear(centres, muzzles[:, :, None], rows)

    def body_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, 2) for each arm: best ahead and to its side, and not at close quarters."""
        chests = self.chests[rows, 1:]
        to_guns = muzzles - chests
        ease = (unit(to_guns.T).T @ self._easiest[rows]).clip(0) ** 2
        room = (length(to_guns.T).T / self.build.stature - 0.6).clip(0, 1)
        is_clear = self._are_clear(chests, muzzles, rows)
        return (ease * room[..., None]).clip(0.01) * is_clear[..., None]

    @cached_property
    def _easiest(self) -> Array:
        """(frames, 3, 2) the ways that the arms point. With none, it faces as its shields do."""
        character = self.recipe.character
        ahead = self.poses[:, ~self.are_fields, :3, 2].sum(axis=1)
        axes = facing(np.tile(UP, (len(ahead), 1)), 1e-3 * BACK - ahead)
        if anatomy := anatomy_of(character):
            axes = anatomy.chest_axes(self.take.bones[character])
        ways = axes @ np.concatenate([easiest(1), easiest(-1)]).T
        return ways / np.linalg.norm(ways, axis=1, keepdims=True).clip(1e-30)

    def _holds(self, field: int, rows: slice, points: Array) -> Array:
        inverses = np.linalg.pinv(self.poses[rows, field])
        local = np.einsum("fij,fnj->fni", inverses[:, :3, :3], points) + inverses[:, None, :3, 3]
        solid = by_column(self.take.solids[self.barriers[field]][rows].repeat(points.shape[1]))
        return solid.holds(local.reshape(-1, 3).T / 1.001).reshape(points.shape[:2])

    def _are_clear(self, starts: Array, ends: Array, rows: slice) -> Array:
        """A curved flight may go over or around what is on the line, as its try will show."""
        is_curved = bool(self.recipe.arc or self.recipe.swerve)
        return (self.clearances(starts, ends, rows) == 1) | is_curved

    def _is_turret(self, obstacle: Obstacle, muzzles: Array, row: int) -> bool:
        return bool(obstacle.holds(muzzles).any() and not obstacle.holds(self.chests[row]).any())

    def _side_by_side(self, tracks: list[Array], *shape: int) -> Array:
        return np.reshape(tracks, (len(tracks), len(self.frames), *shape)).swapaxes(0, 1)


def turrets_of(guns: Sequence[Source], character: Object) -> list[Object]:
    """The meshes that the guns are, or carry. Their shots pass through these."""
    objects = [gun.object for gun in guns if gun.object]
    own = {*meshes_of(objects), *bodies(map(character_of, objects))}
    return [obj for obj in scenery() if obj in own and character_of(obj) != character]


def _require_outside(recipe: VolleyRecipe, build: Build, depsgraph: Depsgraph) -> None:
    muzzles = RayReader(recipe.guns, depsgraph).read(depsgraph)[:, 0]
    in_body = length((muzzles - build.chest(depsgraph).mean(axis=0)).T) < 0.06 * build.stature
    for obstacle in TargetReader(build.body if recipe.guns else []).read(depsgraph).values():
        in_body |= obstacle.holds(muzzles)
    for gun, is_inside in zip(recipe.guns, in_body, strict=True):
        if is_inside or (gun.bone and gun.object == recipe.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                recipe.character.name,
            )
