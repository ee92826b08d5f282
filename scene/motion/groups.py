"""Results that are solved together: those on one target, and those that are pinned."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ..model.poses import Poses
from ..model.values import Pin, Source
from ..reading.rays import RayReader
from ..targets.base import FrameByFrame, Target, Track
from .base import Recipe
from .pins import pin_poses


@dataclass(frozen=True)
class Group:
    target: Target | None
    """None for the pinned, which follow their spots and cast no rays."""
    recipes: dict[Object, Recipe]

    def poses_now(self, depsgraph: Depsgraph) -> Poses:
        if self.target:
            return self.target.solve_now(self._sources, depsgraph).poses.as_beams(self._reaches)
        return pin_poses(self._pins, depsgraph)

    def track(self, smoothing: float, depsgraph: Depsgraph) -> Track:
        if self.target:
            reader = RayReader(self._sources, depsgraph)
            return _RayTrack(self.target.track(reader, smoothing), reader, self._reaches)
        return FrameByFrame(partial(pin_poses, self._pins))

    @property
    def _sources(self) -> list[Source]:
        return [recipe.source for recipe in self.recipes.values()]

    @property
    def _reaches(self) -> Array:
        return np.array([recipe.reach for recipe in self.recipes.values()])

    @property
    def _pins(self) -> list[Pin]:
        return [recipe.motion.pin for recipe in self.recipes.values() if recipe.motion.pin]


class _RayTrack(Track):
    """A beam never misses, and any ray does on the frames where keys hide its source."""

    def __init__(self, track: Track, reader: RayReader, reaches: Array) -> None:
        self._track, self._reader, self._reaches = track, reader, reaches
        self._posed: list[list[bool]] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        self._track.sample(depsgraph)
        self._posed.append(self._reader.are_posed())

    def poses(self) -> Iterable[Poses]:
        for plain, posed, reach in zip(
            self._track.poses(), np.transpose(self._posed), self._reaches, strict=True
        ):
            poses = plain.as_beams(reach)
            yield replace(poses, hit=poses.hit & posed)


def grouped(recipes: Mapping[Object, Recipe]) -> list[Group]:
    groups: dict[Target | None, dict[Object, Recipe]] = defaultdict(dict)
    for result, recipe in recipes.items():
        groups[None if recipe.motion.pin else recipe.target][result] = recipe
    return [Group(target, members) for target, members in groups.items()]
