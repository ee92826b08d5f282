"""Solving results together on every frame, as a bake and an export both do."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.orientation import quaternions, without_flips
from ..blender.animation import animated_paths, playing_curves
from ..blender.arrays import read
from ..core.changes import checksum_of
from ..core.choices import OnMiss
from ..core.stamps import role_of
from ..core.timeline import animatable_parts, with_all_that_moves
from ..core.values import Pin, Poses, Source
from ..rigs.sources import RayReader
from .motion import Recipe
from .pins import pin_poses
from .target import FrameByFrame, Target, Track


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
        self._track = track
        self._reader = reader
        self._reaches = reaches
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


class Solver:
    """Call `sample` on each frame. Then it has every result's poses, and the channels for them."""

    def __init__(self, recipes: Mapping[Object, Recipe], smoothing: float) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self._recipes = recipes
        self._groups = grouped(recipes)
        self._tracks = [group.track(smoothing, depsgraph) for group in self._groups]
        # Offset, roll and width may be keyed, and then the poses must follow them.
        self._keyed = {result: [] for result in recipes if _may_be_keyed(result)}

    def sample(self, depsgraph: Depsgraph) -> None:
        for track in self._tracks:
            track.sample(depsgraph)
        for result, samples in self._keyed.items():
            samples.append(_fields(result.evaluated_get(depsgraph)))

    def poses(self) -> dict[Object, Poses]:
        solved: dict[Object, Poses] = {}
        for group, track in zip(self._groups, self._tracks, strict=True):
            solved.update(zip(group.recipes, track.poses(), strict=True))
        return solved

    def channels(self, result: Object, poses: Poses, on_miss: str) -> dict[str, Array]:
        fields = np.array(self._keyed.get(result) or [_fields(result)])
        return _channels(self._recipes[result], poses, fields, on_miss)


def is_stale(recipe: Recipe) -> bool:
    """Whether what it follows was edited since it was baked."""
    made_for = getattr(recipe.motion, "made_for", "")
    if made_for.startswith("keys "):
        return made_for != _format_2_checksum(recipe)
    return bool(made_for) and made_for != checksum_of(recipe.members())


def _format_2_checksum(recipe: Recipe) -> str:
    total = 0
    for obj in with_all_that_moves(recipe.members()):
        for block in () if role_of(obj) else animatable_parts(obj):
            for curve in playing_curves(block):
                total ^= zlib.crc32(read(curve.keyframe_points, "co", 2).tobytes())
    return f"keys {total:08x}"


def _may_be_keyed(result: Object) -> bool:
    return not animated_paths(result).isdisjoint({'["offset"]', '["roll"]', "scale"})


def _fields(result: Object) -> tuple[float, float, float]:
    return result.get("offset", 0.0), result.get("roll", 0.0), result.scale.x


def _channels(recipe: Recipe, poses: Poses, fields: Array, on_miss: str) -> dict[str, Array]:
    offset, roll, width = fields.T
    held = poses.held()
    if not recipe.motion.pin:
        held = replace(held, rotation=without_flips(held.rotation, held.up))
    held = held.adjusted(offset, roll)
    channels = {
        "location": held.location,
        "rotation_quaternion": quaternions(held.rotation),
    }
    # The delta scale hides and flattens, which leaves the scale to the artist.
    scale = np.ones_like(held.location)
    if recipe.bend:
        scale[:, 2] = held.depth(recipe.bend, width)
    if recipe.reach:
        scale[:, 2] = held.length
    if on_miss == OnMiss.HIDE:
        scale[~poses.hit] = 0
    if recipe.reach or (scale != 1).any():
        channels["delta_scale"] = scale
    return channels
