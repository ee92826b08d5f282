"""Solving results on every frame, as a bake and an export both do."""

import zlib
from collections.abc import Mapping
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.orientation import quaternions, without_flips
from ..blender.arrays import read
from ..blender.keys import animated_paths, playing_curves
from ..model.choices import OnMiss
from ..model.poses import Poses
from ..model.stamps import role_of
from ..reading.changes import checksum_of
from ..reading.ranges import animatable_parts, with_all_that_moves
from .base import Recipe
from .groups import grouped


class Solver:
    """Call `sample` on each frame. Then it has every result's poses, and the channels for them."""

    def __init__(self, recipes: Mapping[Object, Recipe], smoothing: float) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self._recipes, self._groups = recipes, grouped(recipes)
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
