"""Where everything is on each frame of the clips."""

from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError
from ...solvers.checks import Array
from ...solvers.quaternions import composed
from ...solvers.vectors import last_true, length
from ..blender.arrays import as_array, read, triple
from ..blender.lookup import mesh_of, require_finite
from ..model.stamps import STRENGTH, Role, is_beam, objects_with, role_of, whole_of
from ..motion.base import Recipe
from ..motion.recipes import read_recipe
from ..motion.solving import Solver, is_stale
from ..reading.timeline import Job, walk
from ..reading.visibility import Visibility
from ..results.shaping import has_look
from ..results.wear import Wear, is_worn
from ..shots.effects import colour_now
from .clips import Clip, playing

_TINY = 1e-4
"""The scale of what is hidden. Some engines refuse a zero."""


@dataclass
class Samples:
    """A row for each frame, clip after clip."""

    worlds: dict[Object, Array]
    """(F, 4, 4), with Strength and visibility as scale."""
    poses: dict[Object, Array]
    """(F, bones, 4, 4) in the armature's space."""
    shapes: dict[Object, Array]
    """(F, shape keys)"""
    looks: dict[Object, Array]
    """(F, 5) of each shield and force field: its colour, Strength and charge."""


def sampling(objects: list[Object], clips: list[Clip]) -> Job[Samples]:
    parts = []
    for clip in clips:
        with playing(clip):
            parts.append((yield from _sampling_one(objects, clip)))
    joined = [
        {obj: np.concatenate([vars(part)[name][obj] for part in parts]) for obj in kind}
        for name, kind in vars(parts[0]).items()
    ]
    return Samples(*joined)


def _sampling_one(objects: list[Object], clip: Clip) -> Job[Samples]:
    worlds, sizes, scales = [], [], []
    poses: dict[Object, list[Array]] = {obj: [] for obj in objects if obj.pose}
    shapes: dict[Object, list[Array]] = {obj: [] for obj in objects if shape_keys_of(obj)}
    recipes, visibility = _baked_for_another_clip(objects, clip), Visibility(objects)
    solvers = {
        result: Solver({result: recipe}, vars(recipe.motion)["smoothing"])
        for result, recipe in recipes.items()
    }

    # Wear belongs to the scene's clip.
    worn = {obj: Wear.on(obj) for obj in objects if is_worn(obj) and not clip.parts}
    looks: dict[Object, list[Array]] = {obj: [] for obj in filter(has_look, objects)}

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        worlds.append(as_array(obj.evaluated_get(depsgraph).matrix_world for obj in objects))
        sizes.append(visibility.flags()[:, None] * [_size_by_strength(obj) for obj in objects])
        for obj, rows in looks.items():
            charge = worn[obj].charge_at(frame) if obj in worn else 1
            rows.append(np.array([*colour_now(obj), obj.get(STRENGTH, 1), charge]))
        for obj, wear in worn.items():
            sizes[-1][objects.index(obj)] *= 1 - (1 - wear.formed_at(frame)) ** 2
        scales.append({result: triple(result.scale) for result in solvers})
        for rig, rows in poses.items():
            columns = read(rig.evaluated_get(depsgraph).pose.bones, "matrix", 16)
            rows.append(columns.reshape(-1, 4, 4).transpose(0, 2, 1))
        for obj, rows in shapes.items():
            rows.append(read(shape_keys_of(obj), "value"))
        for solver in solvers.values():
            solver.sample(depsgraph)

    yield from walk(clip.frames, visit)

    tracks = dict(zip(objects, np.stack(worlds, axis=1), strict=True))
    for result, solver in solvers.items():
        if (solved := solver.poses()[result]).hit.any():
            channels = solver.channels(result, solved, vars(recipes[result].motion)["on_miss"])
            scale = np.array([row[result] for row in scales]) * channels.get("delta_scale", 1)
            anew = composed(channels["location"], channels["rotation_quaternion"], scale)
            for part in (obj for obj in objects if obj != result and whole_of(obj) == result):
                tracks[part] = anew @ np.linalg.pinv(tracks[result]) @ tracks[part]
            tracks[result] = anew
    for obj, size in zip(objects, np.stack(sizes, axis=1), strict=True):
        require_finite(obj, tracks[obj])
        tracks[obj] = _never_zero(tracks[obj], size)
    return Samples(tracks, _stacked(poses), _stacked(shapes), _stacked(looks))


def _stacked(rows: dict[Object, list[Array]]) -> dict[Object, Array]:
    return {obj: np.array(own, float) for obj, own in rows.items()}


def shape_keys_of(obj: Object) -> Any:
    keys = mesh_of(obj).shape_keys if obj.type == "MESH" else None
    return keys.key_blocks if keys else ()


def _baked_for_another_clip(objects: list[Object], clip: Clip) -> dict[Object, Recipe]:
    found = {}
    for result in objects_with(Role.RESULT, objects):
        # One whose source is gone has only its keys.
        with suppress(ShieldCastError):
            recipe = read_recipe(result)
            if recipe.is_baked and (clip.parts or is_stale(recipe)):
                found[result] = recipe
    return found


def _size_by_strength(obj: Object) -> Array:
    """Along each axis. A beam only thins."""
    strength = min(max(obj.get(STRENGTH, 1.0), 0), 1) if role_of(obj) else 1
    return np.array([strength, strength, 1] if is_beam(obj) else [1 - (1 - strength) ** 2] * 3)


def _never_zero(worlds: Array, sizes: Array) -> Array:
    """A frame with no size takes the turn of one that has some, so nothing spins as it appears."""
    sized = length(worlds[:, :3, :3].transpose(1, 0, 2)).min(axis=1) > 0
    axes = worlds[last_true(sized), :3, :3] if sized.any() else np.eye(3)
    worlds[:, :3, :3] = axes * np.maximum(sizes * sized[:, None], _TINY)[:, None]
    return worlds
