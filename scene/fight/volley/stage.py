"""What a volley is dealt on: the shields, the chest, the guns and the set, as time goes on."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from functools import cached_property

import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.sweep.impacts import Moves
from ....solvers.vectors import length
from ...common.lookup import require_finite
from ...common.metadata import is_artists, is_field
from ...common.timeline import Job, Updates
from ...common.values import Source
from ...common.visibility import (
    character_of,
    gather_barriers,
    gather_meshes,
    gather_scenery,
    meshes_of,
)
from ...rigs.skeleton import Build
from ...rigs.sources import RayReader
from ...shields.settings import barriers_of, character_behind
from ..impacts.obstacles import Obstacle, all_impacts
from ..impacts.targets import TargetReader
from ..sampling.take import Take
from .camera import View
from .settings import VolleySettings

_SAMPLES = 48
"""The most frames on which the set is read."""


class Stage:
    """Its arrays have a row for each frame of the take."""

    def __init__(self, recipe: VolleySettings, frames: range) -> None:
        self.recipe = recipe
        self.frames = frames
        self.characters = recipe.characters
        owners = {obj: n for n, own in enumerate(self.characters) for obj in barriers_of(own)}
        self.barriers = list(owners)
        self.owners = np.array(list(owners.values()), int)
        """The place of each barrier's character."""
        self.are_fields = np.array([is_field(obj) for obj in self.barriers], bool)
        self.take = Take(frames, [*self.characters, *self.barriers], recipe.guns)
        self.chests = np.empty((len(frames), len(self.characters), 2, 3))
        self.view = View(len(frames))
        self.stride = math.ceil(len(frames) / _SAMPLES)
        self.builds: list[Build] = []
        self._sets: list[Iterable[Obstacle]] = []

    def reading(self) -> Job[None]:
        """Nothing is taken from the current frame, so the playhead makes no difference."""
        recipe = self.recipe
        apart = {*meshes_of(self.characters), *turrets_of(recipe.guns, self.characters)}

        def visit(row: int, depsgraph: Depsgraph) -> None:
            if not row:
                self.builds = list(map(Build, self.characters))
                for build in self.builds:
                    _require_outside(recipe, build, depsgraph)
            self.chests[row] = [build.chest(depsgraph) for build in self.builds]
            self.view.read(row, depsgraph)
            if not row % self.stride:
                muzzles = np.reshape([own[row] for own in self.take.muzzles.values()], (-1, 3))
                obstacles = reader.read(depsgraph).values()
                self._sets.append([o for o in obstacles if not self._is_turret(o, muzzles, row)])

        with ExitStack() as undo:
            reader = TargetReader(
                [obj for obj in gather_scenery() if obj not in apart], Updates(undo)
            )
            yield from self.take.reading(visit)
        for member, character in enumerate(self.characters):
            require_finite(character, self.chests[:, member])

    @cached_property
    def statures(self) -> Array:
        return np.array([build.stature for build in self.builds])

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

    def _is_turret(self, obstacle: Obstacle, muzzles: Array, row: int) -> bool:
        chests = self.chests[row].reshape(-1, 3)
        return bool(obstacle.holds(muzzles).any() and not obstacle.holds(chests).any())

    def _side_by_side(self, tracks: list[Array], *shape: int) -> Array:
        return np.reshape(tracks, (len(tracks), len(self.frames), *shape)).swapaxes(0, 1)


def turrets_of(guns: Sequence[Source], characters: Sequence[Object]) -> list[Object]:
    """What the guns are, carry or stand behind. Their shots leave through these."""
    objects = [gun.object for gun in guns if gun.object and is_artists(gun.object)]
    own = {*meshes_of(objects), *gather_meshes(map(character_of, objects))}
    shooters = set(map(character_behind, objects)).difference(characters)
    return [
        *(obj for obj in gather_scenery() if obj in own and character_of(obj) not in characters),
        *(obj for obj in gather_barriers() if character_behind(obj) in shooters),
    ]


def _require_outside(recipe: VolleySettings, build: Build, depsgraph: Depsgraph) -> None:
    muzzles = RayReader(recipe.guns, depsgraph).read(depsgraph)[:, 0]
    in_body = length((muzzles - build.chest(depsgraph).mean(axis=0)).T) < 0.06 * build.stature
    for obstacle in TargetReader(build.body if recipe.guns else []).read(depsgraph).values():
        in_body |= obstacle.holds(muzzles)
    for gun, is_inside in zip(recipe.guns, in_body, strict=True):
        if is_inside or (gun.bone and gun.object == build.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                build.character.name,
            )
