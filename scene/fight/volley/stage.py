"""What a volley is dealt on: the shields, the chest, the guns and the set, as time goes on."""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.lines import cast_lines
from ....solvers.sweep.obstacles import Obstacle
from ....solvers.vectors import length
from ...common.jobs import Job
from ...common.lookup import require_finite
from ...common.metadata import is_artists, is_field
from ...common.values import Source
from ...common.visibility import (
    find_character,
    gather_barriers,
    gather_family_meshes,
    gather_meshes,
    gather_scenery,
)
from ...rigs.skeleton import Build
from ...rigs.sources import RayReader
from ...shields.characters import find_owning_character, gather_character_barriers
from ..sampling.sampler import Sampler
from ..sampling.samples import Samples
from .camera import View
from .settings import VolleySettings

_SAMPLES = 48
"""The most frames on which the set is read."""


class Stage:
    """Its arrays have a row for each frame of the take."""

    def __init__(self, recipe: VolleySettings, frames: range, sampler: Sampler) -> None:
        self._sampler = sampler
        self.recipe = recipe
        self.frames = frames
        self.characters = recipe.characters
        owners = {
            obj: n
            for n, own in enumerate(self.characters)
            for obj in gather_character_barriers(own)
        }
        self.barriers = list(owners)
        self.owners = np.array(list(owners.values()), int)
        """The place of each barrier's character."""
        self.are_fields = np.array([is_field(obj) for obj in self.barriers], bool)
        self.take = Samples(frames, [*self.characters, *self.barriers], recipe.guns)
        self.chests = np.empty((len(frames), len(self.characters), 2, 3))
        self.view = View(frames)
        self.stride = math.ceil(len(frames) / _SAMPLES)
        self.builds: list[Build] = []
        apart = {*gather_family_meshes(self.characters), *turrets_of(recipe.guns, self.characters)}
        self._set = sampler.number_objects(obj for obj in gather_scenery() if obj not in apart)

    def reading(self) -> Job[None]:
        """Nothing is taken from the current frame, so the playhead makes no difference."""
        posers = self._sampler.posers
        for _ in posers.real.run_up_job(self.frames[0]):
            yield 0.0
        depsgraph = posers.real.go_to(self.frames[0])
        self.builds = list(map(Build, self.characters))
        for build in self.builds:
            _require_outside(self.recipe, build, depsgraph)
        posers.rest()

        def read_row(row: int, depsgraph: Depsgraph) -> None:
            self.chests[row] = [build.chest(depsgraph) for build in self.builds]
            self.view.read(row, depsgraph)

        yield from self.take.read_job(posers, filter(None, set(self.view.cameras)), read_row)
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
        sampled = np.arange(len(self.frames))[rows] // self.stride * self.stride
        times = self.frames[0] + sampled.repeat(starts[0].size // 3)
        lines = Moves.whole(starts.reshape(-1, 3), ends.reshape(-1, 3), 0)
        shares = cast_lines(self._sampler, self._set, lines, times, self._are_turrets)
        self._sampler.posers.rest()
        return np.minimum(shares, 1).reshape(starts.shape[:-1])

    def _are_turrets(self, obstacle: Obstacle, times: Array) -> Array:
        """Return whether, at each of these frames, the obstacle holds a gun and no character."""
        rows, picks = np.unique(times - self.frames[0], return_inverse=True)
        flags = np.zeros(len(rows), bool)
        for number, row in enumerate(rows.tolist() if self.take.muzzles else ()):
            muzzles = np.array([track[row] for track in self.take.muzzles.values()])
            chests = self.chests[row].reshape(-1, 3)
            flags[number] = obstacle.holds(muzzles).any() and not obstacle.holds(chests).any()
        return flags[picks]

    def _side_by_side(self, tracks: list[Array], *shape: int) -> Array:
        return np.reshape(tracks, (len(tracks), len(self.frames), *shape)).swapaxes(0, 1)


def turrets_of(guns: Sequence[Source], characters: Sequence[Object]) -> list[Object]:
    """What the guns are, carry or stand behind. Their shots leave through these."""
    objects = [gun.object for gun in guns if gun.object and is_artists(gun.object)]
    if not objects:
        return []
    own = {*gather_family_meshes(objects), *gather_meshes(map(find_character, objects))}
    shooters = set(map(find_owning_character, objects)).difference(characters)
    return [
        *(obj for obj in gather_scenery() if obj in own and find_character(obj) not in characters),
        *(obj for obj in gather_barriers() if find_owning_character(obj) in shooters),
    ]


def _require_outside(recipe: VolleySettings, build: Build, depsgraph: Depsgraph) -> None:
    muzzles = RayReader(recipe.guns, depsgraph).read(depsgraph)[:, 0]
    in_body = length((muzzles - build.chest(depsgraph).mean(axis=0)).T) < 0.06 * build.stature
    body = Sampler.frozen(build.body if recipe.guns else [])
    for target in range(len(body.objects)):
        parts = body.parts_at(target, 0)
        for obstacle in filter(None, map(parts.get, range(parts.count))):
            in_body |= obstacle.holds(muzzles)
    for gun, is_inside in zip(recipe.guns, in_body, strict=True):
        if is_inside or (gun.bone and gun.object == build.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                build.character.name,
            )
