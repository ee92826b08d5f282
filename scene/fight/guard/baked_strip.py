"""The NLA strips that hold a guard's baked keys.

The keys are offsets, which Combine lays over the animation, so they stay few on motion capture too.
No strip can lie above a rig's active action. That action is therefore set to Combine as well, and
stays the active one, with all its keys. A base strip below then holds what Combine would lose: the
pose of bones that have no keys, and a clean slate where the action used to replace other strips.
"""

from contextlib import ExitStack
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Action, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.polish.tracks import align_rows
from ...common.animation import UnkeyedValues, get_playing_strips
from ...common.clock import refresh_frame
from ...common.compat import (
    ActionPart,
    add_grouped_curve,
    ensure_object_part,
    get_action_curves,
    get_played_curves,
    has_users,
    play_part,
)
from ...common.data import discard, set_temporarily
from ...common.guard_constraints import read_baked_switches, set_switches
from ...common.helpers import get_purpose
from ...common.metadata import METADATA_KEY, Role, read_metadata, update_metadata, write_metadata

_KEYS = "BAKED_GUARD"
_BASE = "BAKED_GUARD_BASE"
NEUTRAL_VALUES = {
    "location": (0.0, 0.0, 0.0),
    "rotation_euler": (0.0, 0.0, 0.0),
    "rotation_quaternion": (1.0, 0.0, 0.0, 0.0),
    "rotation_axis_angle": (0.0, 0.0, 1.0, 0.0),
    "scale": (1.0, 1.0, 1.0),
}
"""The values of each transform property that change nothing under Combine."""

CurveKey = tuple[str, int]
"""The data path and the index of an F-curve."""


class _Placed(NamedTuple):
    track: Any
    strip: Any


def has_baked_guard(rig: Object) -> bool:
    """Return whether an object has a strip of baked guard keys."""
    return bool(_find_strip(rig, _KEYS))


def read_baked_shares(rig: Object, frames: range) -> Array:
    """Return the share of the guard's motion that the rig's strip has, on each of some frames."""
    placed = _find_strip(rig, _KEYS)
    if not placed:
        return np.zeros(len(frames))
    metadata = placed.strip.action[METADATA_KEY]
    return align_rows(np.array(metadata["shares"], float), metadata["first"], frames, 0)


def require_layerable(rig: Object) -> None:
    """Refuse a rig whose NLA would not play a new track."""
    animation = rig.animation_data
    if not animation:
        return
    if animation.use_tweak_mode:
        raise ShieldCastError(
            n_('"{}" is in NLA tweak mode: press Tab in the NLA editor'), rig.name
        )
    is_solo = any(track.is_solo for track in animation.nla_tracks)
    if is_solo or not animation.use_nla:
        raise ShieldCastError(
            n_('"{}" does not play all its NLA tracks: switch them on, with none solo'), rig.name
        )
    placed = _find_strip(rig, _KEYS)
    if placed and (placed.track.mute or placed.strip.mute):
        raise ShieldCastError(n_('The track "{}" is muted: switch it on first'), placed.track.name)


def draft_baked_action(rig: Object, undo: ExitStack) -> ActionPart:
    """Return an action to write baked keys to: a copy of the rig's, or a new one."""
    placed = _find_strip(rig, _KEYS)
    action = placed.strip.action.copy() if placed else _add_action(rig, "Guard", _KEYS)
    undo.callback(discard, [action])
    return ensure_object_part(action, rig.name)


def play_baked_action(
    rig: Object, part: ActionPart, frames: range, shares: Array, undo: ExitStack
) -> None:
    """Put a drafted action on the rig's NLA, in place of the last. `undo` takes that back."""
    undo.callback(UnkeyedValues().restore)
    undo.callback(_refresh_pose, rig)
    if not rig.animation_data:
        undo.callback(rig.animation_data_clear)
    animation: Any = rig.animation_data_create()
    update_metadata(part.action, first=frames.start, shares=shares.tolist())
    base_values = _gather_base_values(rig, part)
    undo.callback(set_switches, rig, read_baked_switches(get_played_curves(part)))
    undo.callback(_write_values, rig, _gather_still_values(rig, part))
    if animation.action_blend_type == "REPLACE":
        update_metadata(part.action, replacing=animation.action.name if animation.action else "")
        set_temporarily(undo, animation, "action_blend_type", "COMBINE")
    if not animation.nla_tracks:
        # With no track, Blender has paid no heed to this.
        set_temporarily(undo, animation, "action_extrapolation", "HOLD")

    if base_values:
        base = _find_strip(rig, _BASE)
        action = base.strip.action.copy() if base else _add_action(rig, "Guard Base", _BASE)
        undo.callback(discard, [action])
        base_part = ensure_object_part(action, rig.name)
        for (path, index), value in base_values.items():
            add_grouped_curve(base_part, path, index, "Base").keyframe_points.insert(1, value)
        _place_strip(rig, base_part, "REPLACE", undo)
    _place_strip(rig, part, "COMBINE", undo)
    _refresh_pose(rig)


def remove_baked_strips(rig: Object, undo: ExitStack) -> None:
    """Take the baked keys off a rig, and leave its NLA as it was before. `undo` puts them back."""
    placed = _find_strip(rig, _KEYS)
    if not placed:
        return
    animation: Any = rig.animation_data
    replacing = read_metadata(placed.strip.action).get("replacing")
    is_same_action = replacing == (animation.action.name if animation.action else "")
    base = _find_strip(rig, _BASE)
    still = _read_base_values(rig)
    undo.callback(UnkeyedValues().restore)
    undo.callback(_refresh_pose, rig)
    reset_baked_channels(rig)
    _remove_strip(rig, placed, undo)

    # What was keyed meanwhile is relative to the strips below, and goes on needing them.
    keyed = _list_curve_keys(get_action_curves(rig)) if is_same_action or not replacing else set()
    if all(still[key] == _read_neutral_value(rig, key) for key in keyed.intersection(still)):
        if base:
            _remove_strip(rig, base, undo)
        if replacing is not None and (is_same_action or not get_playing_strips(rig)):
            set_temporarily(undo, animation, "action_blend_type", "REPLACE")
    _refresh_pose(rig)


def reset_baked_channels(rig: Object) -> None:
    """Give what only the baked keys animate the value that it had before them."""
    placed = _find_strip(rig, _KEYS)
    if placed:
        curves = get_played_curves(placed.strip)
        set_switches(rig, read_baked_switches(curves))
        keys = _list_curve_keys(curves)
        neutral = {key: _read_neutral_value(rig, key) for key in keys}
        _write_values(rig, neutral | _read_base_values(rig))


def discard_replaced_actions(rig: Object) -> None:
    """Delete the baked actions that nothing plays any more, and give their names to the new."""
    ours = [action for action in bpy.data.actions if get_purpose(action) in {_KEYS, _BASE}]
    discard(action for action in ours if not has_users(action) and not action.library)
    for purpose, name in ((_KEYS, "Guard"), (_BASE, "Guard Base")):
        placed = _find_strip(rig, purpose)
        if placed and placed.strip.action.name.startswith(f"{rig.name} {name}."):
            placed.strip.action.name = f"{rig.name} {name}"
    animation = rig.animation_data
    if animation and not (animation.action or animation.nla_tracks or animation.drivers):
        rig.animation_data_clear()


def _refresh_pose(rig: Object) -> None:
    """Have the rig play its animation again, which a change to its NLA alone does not do."""
    unkeyed = UnkeyedValues(but=[rig])
    refresh_frame()
    unkeyed.restore()


def _find_strip(rig: Object, purpose: str) -> _Placed | None:
    for track in rig.animation_data.nla_tracks[:] if rig.animation_data else ():
        for strip in track.strips[:]:
            if get_purpose(strip.action) == purpose:
                return _Placed(track, strip)
    return None


def _add_action(rig: Object, name: str, purpose: str) -> Action:
    action = bpy.data.actions.new(f"{rig.name} {name}")
    write_metadata(action, Role.LAYER, purpose=purpose)
    return action


def _place_strip(rig: Object, part: ActionPart, blend_type: str, undo: ExitStack) -> None:
    """Have a strip play an action on the frames of its keys, in place of one of its purpose."""
    purpose = get_purpose(part.action) or ""
    placed = _find_strip(rig, purpose)
    keys = _find_strip(rig, _KEYS)
    tracks = rig.animation_data.nla_tracks
    if placed:
        below = placed.track
    elif keys:
        # A base goes under the keys, which are laid anew above it in a moment.
        below = keys.track
    else:
        below = None
    track = tracks.new(prev=below)
    name = placed.track.name if placed else "Guard" if purpose == _KEYS else "Guard Base"
    if placed:
        _remove_strip(rig, placed, undo)
    undo.callback(tracks.remove, track)
    track.name = name
    _add_strip(track, part, blend_type)


def _add_strip(track: Any, part: ActionPart, blend_type: str) -> None:
    strip = track.strips.new(track.name, int(part.action.frame_range[0]), part.action)
    play_part(strip, part)
    strip.blend_type = blend_type
    strip.extrapolation = "HOLD"


def _remove_strip(rig: Object, placed: _Placed, undo: ExitStack) -> None:
    """Remove a strip, and its track unless the artist has put more on it."""
    tracks = rig.animation_data.nla_tracks
    track, strip = placed
    part = ensure_object_part(strip.action, rig.name)
    name, blend_type = track.name, strip.blend_type

    def restore() -> None:
        restored = tracks.new()
        restored.name = name
        _add_strip(restored, part, blend_type)

    track.strips.remove(strip)
    if not track.strips:
        tracks.remove(track)
    undo.callback(restore)


def _list_curve_keys(curves: Any) -> set[CurveKey]:
    return {(curve.data_path, curve.array_index) for curve in curves if not curve.mute}


def _list_strip_keys(rig: Object) -> set[CurveKey]:
    """Return what the rig's strips animate, ours included."""
    keys = set()
    for strip in get_playing_strips(rig):
        keys |= _list_curve_keys(get_played_curves(strip))
    return keys


def _gather_still_values(rig: Object, part: ActionPart) -> dict[CurveKey, float]:
    """Return the values of the transforms that an action is to animate, and nothing does yet."""
    keys = _list_curve_keys(get_played_curves(part))
    keys -= _list_strip_keys(rig) | _list_curve_keys(get_action_curves(rig))
    values = {}
    for path, index in keys:
        if path.rpartition(".")[2] in NEUTRAL_VALUES:
            value: Any = rig.path_resolve(path)
            values[path, index] = value[index]
    return values


def _gather_base_values(rig: Object, part: ActionPart) -> dict[CurveKey, float]:
    """Return what the base strip has to hold, and does not yet."""
    values = _gather_still_values(rig, part)
    values = {key: value for key, value in values.items() if value != _read_neutral_value(rig, key)}
    if rig.animation_data.action_blend_type == "REPLACE":
        hidden = _list_curve_keys(get_action_curves(rig)) & _list_strip_keys(rig)
        values |= {key: _read_neutral_value(rig, key) for key in hidden}
    return {key: values[key] for key in sorted(values.keys() - _read_base_values(rig).keys())}


def _read_base_values(rig: Object) -> dict[CurveKey, float]:
    base = _find_strip(rig, _BASE)
    curves = get_played_curves(base.strip) if base else ()
    return {(curve.data_path, curve.array_index): curve.evaluate(1) for curve in curves}


def _read_neutral_value(rig: Object, key: CurveKey) -> float:
    """Return a property's default, which is where the NLA starts from."""
    path, index = key
    holder_path, _, name = path.rpartition(".")
    if name in NEUTRAL_VALUES:
        return NEUTRAL_VALUES[name][index]
    try:
        if path.endswith('"]'):
            holder_path, _, name = path[:-2].rpartition('["')
        holder: Any = rig.path_resolve(holder_path) if holder_path else rig
        if path.endswith('"]'):
            default = holder.id_properties_ui(bpy.utils.unescape_identifier(name)).as_dict()[
                "default"
            ]
        else:
            prop = holder.bl_rna.properties[name]
            default = prop.default_array[:] if getattr(prop, "is_array", False) else prop.default
        return float(default[index] if isinstance(default, list | tuple) else default)
    except (ValueError, KeyError, TypeError):
        # A curve may name a bone or a property that is gone.
        return 0.0


def _write_values(rig: Object, values: dict[CurveKey, float]) -> None:
    """Set those of some values that are transforms of bones."""
    for (path, index), value in values.items():
        holder_path, _, name = path.rpartition(".")
        try:
            holder: Any = rig.path_resolve(holder_path)
        except ValueError:
            continue
        if name in NEUTRAL_VALUES:
            getattr(holder, name)[index] = value
