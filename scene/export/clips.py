"""Which clips to export, and where everything is on each of their frames."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.quaternions import composed
from ...solvers.vectors import last_true, length
from ..blender.animation import UnkeyedValues
from ..blender.arrays import as_array, read, triple
from ..blender.compat import ActionPart, curves_of, is_slot_for, part_played_by, parts_of, play_part
from ..blender.data import set_until
from ..blender.lookup import as_list, by_name, mesh_of, require_finite
from ..core.stamps import STRENGTH, Role, is_beam, objects_with, role_of, whole_of
from ..core.timeline import Job, animatable_parts, frame_range, walk
from ..core.visibility import Visibility
from ..effects.base import colour_now
from ..guard.layers import layers_suspended
from ..look.shaping import has_look
from ..shields.motion import Recipe
from ..shields.recipes import read_recipe
from ..shields.solving import Solver, is_stale
from ..wear.state import Wear, is_worn

SCENE = "SCENE"
ALL = "ALL"


@dataclass(frozen=True)
class Clip:
    name: str
    frames: range
    parts: dict[Any, ActionPart] = field(default_factory=dict)
    """What each object or shape key plays. For the scene's clip, all play what they do now."""


def action_clips(wanted: str | Iterable[str], objects: list[Object]) -> list[Clip]:
    fitting = actions_for([obj for obj in objects if obj.pose])
    if not fitting:
        raise ShieldCastError(
            n_("No action animates an exported armature: export the scene's clip instead")
        )
    if wanted == ALL:
        actions = list(fitting.values())
    else:
        actions = [
            by_name(fitting, str(name), n_("action of this character")) for name in as_list(wanted)
        ]
    if not actions:
        raise ShieldCastError(n_("No clip is chosen: name at least one action"))
    return [_clip(action, objects) for action in dict.fromkeys(actions)]


def actions_for(rigs: list[Object]) -> dict[str, Action]:
    return {a.name: a for a in bpy.data.actions if any(_part_for(a, rig) for rig in rigs)}


def _part_for(action: Action, rig: Object) -> ActionPart | None:
    """The part that poses most of this rig's bones, if it is made for this rig at all."""
    scored = []
    for part in parts_of(action):
        paths = (re.match(r'pose\.bones\["(.*?)"\]', curve.data_path) for curve in curves_of(part))
        bones = {bpy.utils.unescape_identifier(found[1]) for found in paths if found}
        known = len(bones.intersection(rig.pose.bones.keys()))
        if known > len(bones) / 2:
            scored.append((is_slot_for(part, rig), known, part))
    return max(scored, key=lambda entry: entry[:2])[2] if scored else None


def _clip(action: Action, objects: list[Object]) -> Clip:
    parts: dict[Any, ActionPart] = {
        obj: part for obj in objects if obj.pose and (part := _part_for(action, obj))
    }
    # Importers keep the rest of a clip in other slots, or in NLA tracks of the same name.
    tracks = {
        track.name
        for rig in parts
        for track in (rig.animation_data.nla_tracks if rig.animation_data else ())
        if any(strip.action == action for strip in track.strips)
    }
    for block in (block for obj in objects if not role_of(obj) for block in animatable_parts(obj)):
        own = [part for part in parts_of(action) if is_slot_for(part, block)]
        for track in getattr(block, "animation_data").nla_tracks:  # noqa: B009
            if track.name in tracks:
                own += [part_played_by(strip) for strip in track.strips if strip.action]
        if own and block not in parts:
            parts[block] = own[0]
    for block in parts:
        if block.library or (block.animation_data and block.animation_data.use_tweak_mode):
            raise ShieldCastError(
                n_(
                    '"{}" is linked or in NLA tweak mode, so it cannot play other actions: '
                    "override it, or press Tab in the NLA editor"
                ),
                block.name,
            )
    start, end = action.frame_range[:]
    first = math.floor(start + 1e-3)
    last = max(math.ceil(end - 1e-3), first + 1)
    return Clip(action.name, frame_range((), first, last), parts)


@contextmanager
def playing(clip: Clip) -> Iterator[None]:
    """Afterwards, every value that the clip animated is as it was."""
    touched = [(block, c.data_path) for block, part in clip.parts.items() for c in curves_of(part)]
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues(touched).restore)
        # Changing an action makes Blender apply it at the next update.
        undo.callback(bpy.context.view_layer.update)
        if clip.parts:
            # A guard is planned for the scene's clip alone.
            undo.enter_context(layers_suspended())
        for block, part in clip.parts.items():
            if not block.animation_data:
                block.animation_data_create()
                undo.callback(block.animation_data_clear)
            animation = block.animation_data
            undo.callback(play_part, animation, part_played_by(animation))
            set_until(undo, animation, "use_nla", False)
            set_until(undo, animation, "action_influence", 1.0)
            play_part(animation, part)
        yield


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
    worlds = []
    sizes = []
    scales = []
    poses: dict[Object, list[Array]] = {obj: [] for obj in objects if obj.pose}
    shapes: dict[Object, list[Array]] = {obj: [] for obj in objects if shape_keys_of(obj)}
    recipes = _baked_for_another_clip(objects, clip)
    visibility = Visibility(objects)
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
