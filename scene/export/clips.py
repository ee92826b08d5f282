"""The clips of an export: finding a character's actions, and playing one for a while."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Action, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..common.animation import UnkeyedValues
from ..common.choices import Clips
from ..common.compat import (
    ActionPart,
    get_played_curves,
    get_played_part,
    is_slot_for,
    play_part,
    split_action,
)
from ..common.data import set_temporarily
from ..common.guard_constraints import suspend_guard_constraints
from ..common.lookup import as_list, deduplicate, find_by_name, get_frame_rate
from ..common.metadata import is_artists
from ..common.timeline import find_frame_range, gather_animated_blocks, to_timeline_frame
from ..fight.guard.baked_strip import reset_baked_channels

_BONE_PATH = re.compile(r'pose\.bones\["(.*?)"\]')


@dataclass(frozen=True)
class Clip:
    """Describes one animation of the file: the scene's own, or one action."""

    name: str
    frames: range
    parts: dict[Any, ActionPart] = field(default_factory=dict)
    """What each data-block is to play. It is empty for the scene's clip, which changes nothing."""

    @property
    def is_action(self) -> bool:
        """Return whether this is an action. The fight belongs to the scene's clip alone."""
        return bool(self.parts)


class ClipSpan(NamedTuple):
    """Says where a clip lies among the samples, and when its frames are in the file."""

    clip: Clip
    rows: slice
    times: Array
    """(F,) in seconds."""


def lay_out_clips(clips: list[Clip], first_frame: int) -> list[ClipSpan]:
    """Return a span for each clip. In the file, each of them starts on `first_frame`."""
    spans = []
    first_row = 0
    for clip in clips:
        count = len(clip.frames)
        times = (first_frame + np.arange(count)) * to_timeline_frame(1) / get_frame_rate()
        spans.append(ClipSpan(clip, slice(first_row, first_row + count), times))
        first_row += count
    return spans


def gather_action_clips(wanted: str | Iterable[str], objects: list[Object]) -> list[Clip]:
    """Return a clip for each action named in `wanted`, or for ALL that pose these objects."""
    fitting = find_fitting_actions([obj for obj in objects if obj.pose])
    if not fitting:
        raise ShieldCastError(
            n_("No action animates an exported armature: export the scene's clip instead")
        )
    names = fitting if wanted == Clips.ALL else as_list(wanted)
    actions = [find_by_name(fitting, str(name), n_("action of this character")) for name in names]
    if not actions:
        raise ShieldCastError(n_("No clip is chosen: name at least one action"))
    return [_build_clip(action, objects) for action in deduplicate(actions)]


def find_fitting_actions(rigs: list[Object]) -> dict[str, Action]:
    """Return the file's actions that were made for any of these armatures, by name."""
    actions = {}
    for action in bpy.data.actions:
        # A guard's baked keys are offsets for the scene's clip, and no clip themselves.
        if is_artists(action) and any(_find_part_for_rig(action, rig) for rig in rigs):
            actions[action.name] = action
    return actions


def _find_part_for_rig(action: Action, rig: Object) -> ActionPart | None:
    """Return the part that suits the rig best: one named after it, or else with most of its bones.

    A part was made for another rig, unless this one has over half of the bones that it poses.
    """
    scores = {}
    for part in split_action(action):
        posed_bones = _find_posed_bones(part)
        shared_count = len(posed_bones.intersection(rig.pose.bones.keys()))
        if shared_count > len(posed_bones) / 2:
            scores[part] = (is_slot_for(part, rig), shared_count)
    return max(scores, key=lambda part: scores[part], default=None)


def _find_posed_bones(part: ActionPart) -> set[str]:
    """Return the names of the bones that the part has F-curves for."""
    names = set()
    for curve in get_played_curves(part):
        match = _BONE_PATH.match(curve.data_path)
        if match:
            names.add(bpy.utils.unescape_identifier(match[1]))
    return names


def _build_clip(action: Action, objects: list[Object]) -> Clip:
    """Return the clip in which these objects play `action`, over its whole range."""
    parts = _assign_parts(action, objects)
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
    return Clip(action.name, find_frame_range((), first, last), parts)


def _assign_parts(action: Action, objects: list[Object]) -> dict[Any, ActionPart]:
    """Return what each rig, and each other data-block of the objects, plays along with `action`."""
    parts: dict[Any, ActionPart] = {}
    track_names = set()
    for rig in objects:
        part = _find_part_for_rig(action, rig) if rig.pose else None
        if part:
            parts[rig] = part
            track_names |= _find_track_names(action, rig)
    # Importers keep the rest of a clip in other slots, or in NLA tracks of the same name.
    for obj in filter(is_artists, objects):
        for block in gather_animated_blocks(obj):
            part = _find_companion_part(action, block, track_names)
            if part:
                parts.setdefault(block, part)
    return parts


def _find_track_names(action: Action, rig: Object) -> set[str]:
    """Return the names of the rig's NLA tracks that play `action`."""
    names = set()
    tracks = rig.animation_data.nla_tracks if rig.animation_data else ()
    for track in tracks:
        if any(strip.action == action for strip in track.strips):
            names.add(track.name)
    return names


def _find_companion_part(action: Action, block: Any, track_names: set[str]) -> ActionPart | None:
    """Return the data-block's slot of `action`, or else what it plays on one of these tracks."""
    for part in split_action(action):
        if is_slot_for(part, block):
            return part
    for track in block.animation_data.nla_tracks:
        if track.name not in track_names:
            continue
        for strip in track.strips:
            if strip.action:
                return get_played_part(strip)
    return None


@contextmanager
def play_clip(clip: Clip) -> Iterator[None]:
    """Assign the clip's actions for a while. Afterwards, all that it animated is as it was."""
    animated = []
    for block, part in clip.parts.items():
        animated += [(block, curve.data_path) for curve in get_played_curves(part)]
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues(animated).restore)
        # Changing an action makes Blender apply it at the next update.
        undo.callback(bpy.context.view_layer.update)
        if clip.is_action:
            # A guard is planned for the scene's clip alone.
            undo.enter_context(suspend_guard_constraints())
            for block in clip.parts:
                reset_baked_channels(block)
        for block, part in clip.parts.items():
            if not block.animation_data:
                block.animation_data_create()
                undo.callback(block.animation_data_clear)
            animation = block.animation_data
            undo.callback(play_part, animation, get_played_part(animation))
            set_temporarily(undo, animation, "use_nla", False)
            set_temporarily(undo, animation, "action_influence", 1.0)
            play_part(animation, part)
        yield
