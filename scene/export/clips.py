"""Which clips to export, and playing each of them."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Action, Object

from ...errors import ShieldCastError, n_
from ..blender.compat import ActionPart, curves_of, is_slot_for, part_played_by, parts_of, play_part
from ..blender.lookup import as_list, by_name
from ..blender.temporary import set_until
from ..blender.unkeyed import UnkeyedValues
from ..model.stamps import role_of
from ..motion.layers import layers_suspended
from ..reading.ranges import animatable_parts, frame_range

SCENE, ALL = "SCENE", "ALL"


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
