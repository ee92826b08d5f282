"""Copies an object's animation into bytes, and plays such a snapshot in place of what it has now.

A snapshot adds no data-block to the file, and taking one changes no frame.
"""

import io
import json
import math
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ...solvers.checks import Array
from ..common.animation import UnkeyedValues
from ..common.arrays import read_property
from ..common.clock import refresh_frame
from ..common.compat import (
    ActionPart,
    add_grouped_curve,
    ensure_object_part,
    get_played_curves,
    get_played_part,
    play_part,
)
from ..common.data import discard, set_temporarily
from ..common.formats import Entries
from ..common.ownership import read_values, write_values

_POSE = (
    *("rotation_mode", "location", "scale"),
    *("rotation_euler", "rotation_quaternion", "rotation_axis_angle"),
)
_MIXING = ("use_nla", "action_influence", "action_blend_type", "action_extrapolation")
_ACTION = ("use_frame_range", "frame_start", "frame_end", "use_cyclic")
# Blender limits each of these by those before it, so the action's range is set from both ends.
_STRIP = (
    *("action_frame_end", "action_frame_start", "repeat", "scale", "frame_start", "frame_end"),
    *("blend_type", "extrapolation", "blend_in", "blend_out", "use_reverse", "mute"),
    *("use_animated_influence", "use_animated_time", "use_animated_time_cyclic", "influence"),
)
_KEY_WIDTHS = {
    "co": 2,
    "handle_left": 2,
    "handle_right": 2,
    "back": 1,
    "amplitude": 1,
    "period": 1,
}
_KEY_CHOICES = ("interpolation", "easing")


def take_snapshot(rig: Object) -> bytes:
    """Return a rig's pose, its action and its NLA, with all their keys."""
    keys: list[Array] = []
    described: Entries = {
        "object": read_values(rig, _POSE),
        "bones": {bone.name: read_values(bone, _POSE) for bone in rig.pose.bones},
        "mixing": {},
        "action": None,
        "tracks": [],
    }
    animation: Any = rig.animation_data
    if animation:
        with ExitStack() as undo:
            set_temporarily(undo, animation, "use_tweak_mode", False)
            described["mixing"] = read_values(animation, _MIXING)
            described["action"] = _describe_action(animation, keys)
            for track in animation.nla_tracks:
                if track.is_solo or not track.mute:
                    strips = _describe_strips(track.strips, keys)
                    described["tracks"].append({"is_solo": track.is_solo, "strips": strips})
    stored = io.BytesIO()
    all_keys = np.concatenate(keys) if keys else np.empty(0)
    np.savez(stored, described=np.array(json.dumps(described).encode()), keys=all_keys)
    return stored.getvalue()


def play_snapshot(rig: Object, snapshot: bytes, undo: ExitStack) -> None:
    """Have a rig move as it did in a snapshot, until `undo` gives it its own animation back."""
    with np.load(io.BytesIO(snapshot)) as stored:
        described, keys = json.loads(stored["described"].item()), stored["keys"]
    unkeyed = UnkeyedValues()
    undo.callback(unkeyed.restore)
    undo.callback(refresh_frame)
    bones = rig.pose.bones
    poses = [(bones[name], pose) for name, pose in described["bones"].items() if name in bones]
    for holder, pose in [(rig, described["object"]), *poses]:
        undo.callback(write_values, holder, read_values(holder, _POSE))
        write_values(holder, pose)

    animation = _silence_animation(rig, undo)
    for name, value in described["mixing"].items():
        set_temporarily(undo, animation, name, value)
    for track in described["tracks"]:
        _build_track(animation, track, keys, undo)
    if described["action"]:
        part = _build_action(described["action"], keys, undo)
        undo.callback(setattr, animation, "action", None)
        play_part(animation, part)
    refresh_frame()


def _describe_strips(strips: Iterable[Any], keys: list[Array]) -> list[Entries]:
    """Return the strips that play an action, with those in meta strips, and add to the `keys`."""
    described = []
    for strip in strips:
        if strip.action:
            described.append(
                {
                    "values": read_values(strip, _STRIP),
                    "action": _describe_action(strip, keys),
                    "curves": [_describe_curve(curve, keys) for curve in strip.fcurves],
                }
            )
        elif not strip.mute:
            described += _describe_strips(strip.strips, keys)
    return described


def _describe_action(player: Any, keys: list[Array]) -> Entries | None:
    if not player.action:
        return None
    curves = [
        curve for curve in get_played_curves(player) if not (curve.group and curve.group.mute)
    ]
    return {
        "values": read_values(player.action, _ACTION),
        "curves": [_describe_curve(curve, keys) for curve in curves],
    }


def _describe_curve(curve: FCurve, keys: list[Array]) -> Entries:
    """Return an F-curve's settings, and add its (N, columns) keys to the `keys`."""
    points = curve.keyframe_points
    columns = [read_property(points, name, width) for name, width in _KEY_WIDTHS.items()]
    columns += [read_property(points, name, 1, np.int32) for name in _KEY_CHOICES]
    first = sum(map(len, keys))
    keys.append(np.concatenate(columns, axis=1, dtype=np.float32))
    return {
        "channel": [curve.data_path, curve.array_index],
        "rows": [first, first + len(points)],
        "values": read_values(curve, ("mute", "extrapolation")),
        "modifiers": [[modifier.type, read_values(modifier)] for modifier in curve.modifiers],
    }


def _silence_animation(rig: Object, undo: ExitStack) -> Any:
    """Take the rig's action off and mute its tracks, and return its animation data."""
    if not rig.animation_data:
        undo.callback(rig.animation_data_clear)
    animation: Any = rig.animation_data_create()
    set_temporarily(undo, animation, "use_tweak_mode", False)
    tracks = animation.nla_tracks
    if tracks.active:
        undo.callback(setattr, tracks, "active", tracks.active)
    for track in tracks:
        set_temporarily(undo, track, "is_solo", False)
        set_temporarily(undo, track, "mute", True)
    undo.callback(play_part, animation, get_played_part(animation))
    animation.action = None
    return animation


def _build_track(animation: Any, described: Entries, keys: Array, undo: ExitStack) -> None:
    parts = [_build_action(strip["action"], keys, undo) for strip in described["strips"]]
    track = animation.nla_tracks.new(prev=next(reversed(animation.nla_tracks[:]), None))
    undo.callback(animation.nla_tracks.remove, track)
    set_temporarily(undo, track, "is_solo", described["is_solo"])
    for part, each in zip(parts, described["strips"], strict=True):
        values = each["values"]
        strip = track.strips.new("Snapshot", math.ceil(values["frame_start"]), part.action)
        play_part(strip, part)
        strip.action_frame_start = min(strip.action_frame_start, values["action_frame_start"])
        write_values(strip, values)
        for curve in each["curves"]:
            built = strip.fcurves.find(curve["channel"][0])
            if built:
                _fill_curve(built, curve, keys)


def _build_action(described: Entries, keys: Array, undo: ExitStack) -> ActionPart:
    action = bpy.data.actions.new(".Snapshot")
    undo.callback(discard, [action])
    part = ensure_object_part(action, "Snapshot")
    for curve in described["curves"]:
        path, index = curve["channel"]
        _fill_curve(add_grouped_curve(part, path, index, "Snapshot"), curve, keys)
    write_values(action, described["values"])
    return part


def _fill_curve(curve: Any, described: Entries, keys: Array) -> None:
    rows = keys[slice(*described["rows"])]
    points = curve.keyframe_points
    points.clear()
    points.add(len(rows))
    # With free handles, Blender leaves them where they are put.
    for name in ("handle_left_type", "handle_right_type"):
        points.foreach_set(name, np.zeros(len(rows), np.int32))
    *numbers, choices = np.split(rows, np.cumsum(list(_KEY_WIDTHS.values())), axis=1)
    for name, values in zip(_KEY_WIDTHS, numbers, strict=True):
        points.foreach_set(name, values.ravel())
    for name, values in zip(_KEY_CHOICES, choices.T, strict=True):
        points.foreach_set(name, values.astype(np.int32))
    write_values(curve, described["values"])
    for kind, values in described["modifiers"]:
        write_values(curve.modifiers.new(kind), values)
