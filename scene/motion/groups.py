"""Results that are solved together: those on one target, and those that are pinned."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from bpy.types import Depsgraph, Object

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
            return self.target.solve_now(self._sources, depsgraph).poses
        return pin_poses(self._pins, depsgraph)

    def track(self, smoothing: float, depsgraph: Depsgraph) -> Track:
        if self.target:
            return self.target.track(RayReader(self._sources, depsgraph), smoothing)
        return FrameByFrame(partial(pin_poses, self._pins))

    @property
    def _sources(self) -> list[Source]:
        return [recipe.source for recipe in self.recipes.values()]

    @property
    def _pins(self) -> list[Pin]:
        return [recipe.motion.pin for recipe in self.recipes.values() if recipe.motion.pin]


def grouped(recipes: Mapping[Object, Recipe]) -> list[Group]:
    groups: dict[Target | None, dict[Object, Recipe]] = defaultdict(dict)
    for result, recipe in recipes.items():
        groups[None if recipe.motion.pin else recipe.target][result] = recipe
    return [Group(target, members) for target, members in groups.items()]
