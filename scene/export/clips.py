"""Which clips to export, and where everything is on each of their frames."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Action, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.quaternions import compose
from ...solvers.vectors import last_true
from ..common.animation import UnkeyedValues
from ..common.arrays import read_property, read_world_matrix, triple
from ..common.choices import Clips
from ..common.compat import ActionPart, curves_of, is_slot_for, part_played_by, parts_of, play_part
from ..common.data import set_until
from ..common.guard_constraints import suspend_guard_constraints
from ..common.helpers import helpers_of
from ..common.lookup import as_list, find_by_name, frames_per_second, mesh_of, require_finite
from ..common.metadata import STRENGTH, Role, is_artists, is_beam, objects_with, role_of
from ..common.timeline import Job, animatable_parts, frame_range, seen_at, walk_frames
from ..common.visibility import Visibility
from ..fight.outputs.tables import colour_now
from ..raycast.meshes import read_positions
from ..shields.bake import Solver, is_stale
from ..shields.look.shaping import has_look
from ..shields.look.wear import BLOW, Wear
from ..shields.motion import ResultSettings
from ..shields.settings import read_settings
from ..shields.volumes.hull import is_following


@dataclass(frozen=True)
class Clip:
    name: str
    frames: range
    parts: dict[Any, ActionPart] = field(default_factory=dict)
    """What each object or shape key plays. For the scene's clip, all play what they do now."""


class Span(NamedTuple):
    """Where a clip lies among the samples, and the seconds of its frames in the file."""

    clip: Clip
    rows: slice
    times: Array


def spans_of(clips: list[Clip], first_frame: int) -> list[Span]:
    spans = []
    start = 0
    for clip in clips:
        count = len(clip.frames)
        times = (first_frame + np.arange(count)) * seen_at(1) / frames_per_second()
        spans.append(Span(clip, slice(start, start + count), times))
        start += count
    return spans


def action_clips(wanted: str | Iterable[str], objects: list[Object]) -> list[Clip]:
    """A clip for ALL the actions that pose these objects, or for those that are named."""
    fitting = actions_for([obj for obj in objects if obj.pose])
    if not fitting:
        raise ShieldCastError(
            n_("No action animates an exported armature: export the scene's clip instead")
        )
    names = fitting if wanted == Clips.ALL else as_list(wanted)
    actions = [find_by_name(fitting, str(name), n_("action of this character")) for name in names]
    if not actions:
        raise ShieldCastError(n_("No clip is chosen: name at least one action"))
    return [_clip(action, objects) for action in dict.fromkeys(actions)]


def actions_for(rigs: list[Object]) -> dict[str, Action]:
    return {a.name: a for a in bpy.data.actions if any(_part_for(a, rig) for rig in rigs)}


def _part_for(action: Action, rig: Object) -> ActionPart | None:
    """The part that poses most of this rig's bones, if it is made for this rig at all."""
    scores = {}
    for part in parts_of(action):
        paths = (re.match(r'pose\.bones\["(.*?)"\]', curve.data_path) for curve in curves_of(part))
        bones = {bpy.utils.unescape_identifier(found[1]) for found in paths if found}
        known = len(bones.intersection(rig.pose.bones.keys()))
        if known > len(bones) / 2:
            scores[part] = (is_slot_for(part, rig), known)
    return max(scores, key=scores.__getitem__, default=None)


def _clip(action: Action, objects: list[Object]) -> Clip:
    parts: dict[Any, ActionPart] = {
        obj: part for obj in objects if obj.pose and (part := _part_for(action, obj))
    }
    # Importers keep the rest of a clip in other slots, or in NLA tracks of the same name.
    tracks = {
        track.name
        for rig in parts
        if rig.animation_data
        for track in rig.animation_data.nla_tracks
        if any(strip.action == action for strip in track.strips)
    }
    blocks: list[Any] = [
        part for obj in filter(is_artists, objects) for part in animatable_parts(obj)
    ]
    for block in blocks:
        own = [part for part in parts_of(action) if is_slot_for(part, block)]
        for track in block.animation_data.nla_tracks:
            if track.name in tracks:
                own += [part_played_by(strip) for strip in track.strips if strip.action]
        if own:
            parts.setdefault(block, own[0])
    for block in parts:
        if block.library or (block.animation_data and block.animation_data.use_tweak_mode):
            raise ShieldCastError(
                n_(
                    '"{}" is linked or in NLA tweak mode, so it cannot play other actions: '
                    "override it, or press Tab in the NLA editor"
                ),
                block.name,
            )
    first = math.floor(action.frame_range[0] + 1e-3)
    last = max(math.ceil(action.frame_range[1] - 1e-3), first + 1)
    return Clip(action.name, frame_range((), first, last), parts)


@contextmanager
def _playing(clip: Clip) -> Iterator[None]:
    """Afterwards, every value that the clip animated is as it was."""
    touched = [(block, c.data_path) for block, part in clip.parts.items() for c in curves_of(part)]
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues(touched).restore)
        # Changing an action makes Blender apply it at the next update.
        undo.callback(bpy.context.view_layer.update)
        if clip.parts:
            # A guard is planned for the scene's clip alone.
            undo.enter_context(suspend_guard_constraints())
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


TINY = 1e-4
"""The scale of what is hidden. Some engines refuse a zero."""
_LINGERING = 0.1
"""Seconds for which a broken shield stays, so that its last hit has a node to lie on. Godot 3
resamples at 15 keys a second."""


class Samples(NamedTuple):
    """A row for each frame, clip after clip."""

    worlds: dict[Object, Array]
    """(F, 4, 4), with Strength and visibility as scale."""
    poses: dict[Object, Array]
    """(F, bones, 4, 4) in the armature's space."""
    shapes: dict[Object, Array]
    """(F, shape keys)"""
    looks: dict[Object, Array]
    """(F, 5) of each shield and force field: its colour, Strength and charge."""
    skins: dict[Object, Array]
    """(F, vertices, 3) of each hull that fits every frame."""


def sampling(objects: list[Object], clips: list[Clip]) -> Job[Samples]:
    """Plays each clip, and notes what the objects do."""
    samples = Samples({}, {}, {}, {}, {})
    for clip in clips:
        with _playing(clip):
            sampled = yield from _sampling_one(objects, clip)
        for joined, own in zip(samples, sampled, strict=True):
            for obj, rows in own.items():
                joined[obj] = np.array([*joined.get(obj, ()), *rows], float)
    return samples


def _sampling_one(objects: list[Object], clip: Clip) -> Job[tuple[dict[Object, Any], ...]]:
    """The parts of `Samples`, for the clip that is playing."""
    worlds, sizes, scales, poses, shapes, looks, skins = (
        defaultdict[Object, Any](list) for _ in range(7)
    )
    visibility = Visibility(objects)
    motions = {}
    solvers = {}
    for result, recipe in _baked_for_another_clip(objects, clip):
        motions[result] = recipe.motion
        solvers[result] = Solver({result: recipe}, motions[result].smoothing)
    # Wear belongs to the scene's clip.
    wears = {obj: Wear(np.empty(0, BLOW)) if clip.parts else Wear.on(obj) for obj in objects}

    lingering = _LINGERING * frames_per_second()

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        for obj, is_shown in zip(objects, visibility.flags(), strict=True):
            wear = wears[obj]
            formed = max(wear.formed_at(frame), wear.formed_at(frame - lingering))
            worlds[obj].append(read_world_matrix(obj, depsgraph))
            sizes[obj].append(_size_by_strength(obj) * _grown(formed) * is_shown)
            if obj.pose:
                columns = read_property(obj.evaluated_get(depsgraph).pose.bones, "matrix", 16)
                poses[obj].append(columns.reshape(-1, 4, 4).transpose(0, 2, 1))
            if keys := shape_keys_of(obj):
                shapes[obj].append(read_property(keys, "value"))
            if has_look(obj):
                looks[obj].append([*colour_now(obj), obj.get(STRENGTH, 1), wear.charge_at(frame)])
            if is_following(obj):
                skins[obj].append(read_positions(helpers_of(obj)[0].evaluated_get(depsgraph).data))
        for result, solver in solvers.items():
            solver.sample(depsgraph)
            scales[result].append(triple(result.scale))

    yield from walk_frames(clip.frames, visit)

    for result, solver in solvers.items():
        if (solved := solver.poses()[result]).hit.any():
            channels = solver.channels(result, solved, motions[result].on_miss)
            scale = np.multiply(scales[result], channels.get("delta_scale", 1))
            anew = compose(channels["location"], channels["rotation_quaternion"], scale)
            for part in worlds.keys() & result.children_recursive:
                worlds[part] = anew @ np.linalg.pinv(worlds[result]) @ worlds[part]
            worlds[result] = anew
    for obj in objects:
        require_finite(obj, worlds[obj])
        worlds[obj] = _never_zero(np.array(worlds[obj]), np.array(sizes[obj]))
    return worlds, poses, shapes, looks, skins


def shape_keys_of(obj: Object) -> Any:
    keys = mesh_of(obj).shape_keys if obj.type == "MESH" else None
    return keys.key_blocks if keys else ()


def _baked_for_another_clip(
    objects: list[Object], clip: Clip
) -> Iterator[tuple[Object, ResultSettings]]:
    """Their keys do not suit this clip, so they are solved again."""
    for result in objects_with(Role.RESULT, objects):
        # One whose source is gone has only its keys.
        with suppress(ShieldCastError):
            recipe = read_settings(result)
            if recipe.is_baked and (clip.parts or is_stale(recipe)):
                yield result, recipe


def _size_by_strength(obj: Object) -> Array:
    """Along each axis. A beam only thins."""
    strength = min(max(obj.get(STRENGTH, 1.0), 0), 1) if role_of(obj) else 1
    return np.array([strength, strength, 1] if is_beam(obj) else [_grown(strength)] * 3)


def _grown(share: float) -> float:
    """Quickly at first, as a shield does when it appears."""
    return 1 - (1 - share) ** 2


def _never_zero(worlds: Array, sizes: Array) -> Array:
    """Scales each frame's axes by `sizes`.

    A frame with no size takes the turn of one that has some, so nothing spins as it appears.
    """
    sized = np.linalg.norm(worlds[:, :3, :3], axis=1).all(axis=1)
    axes = worlds[last_true(sized), :3, :3] if sized.any() else np.eye(3)
    worlds[:, :3, :3] = axes * np.maximum(sizes * sized[:, None], TINY)[:, None]
    return worlds
