"""The strip under a guard's baked keys, which lets the artist's action play as it would alone.

That action is set to Combine, so it adds to whatever lies below. The base has a curve with the pose
of each baked bone that has no keys, and a neutral one for each channel of the artist's own strips.
Only those play that the active action needs, so the base is fitted again when that is swapped.

A key that is set while the bake is on is relative to what lies below, and goes on needing that.
"""

import json
from typing import Any, NamedTuple

import bpy
from bpy.types import Object

from ...common.animation import get_playing_strips
from ...common.compat import (
    ActionPart,
    add_grouped_curve,
    get_action_curves,
    get_played_curves,
    has_users,
    play_part,
    split_action,
)
from ...common.data import set_if_changed
from ...common.helpers import get_purpose
from ...common.metadata import is_artists, pack_list, read_metadata, update_metadata

KEYS = "BAKED_GUARD"
BASE = "BAKED_GUARD_BASE"
"""These two are the purposes of the actions."""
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


class Placed(NamedTuple):
    """An NLA strip, with its track."""

    track: Any
    strip: Any


def find_strip(rig: Object, purpose: str) -> Placed | None:
    """Return the rig's strip whose action has this purpose."""
    for track in rig.animation_data.nla_tracks[:] if rig.animation_data else ():
        for strip in track.strips[:]:
            if get_purpose(strip.action) == purpose:
                return Placed(track, strip)
    return None


def fit_base(rig: Object) -> None:
    """Have the base suit the rig's active action, if that is another than it was."""
    animation = rig.animation_data
    if not animation or animation.action_blend_type != "COMBINE" or animation.use_tweak_mode:
        return
    base = find_strip(rig, BASE)
    if not base or base.strip.action.library:
        return
    metadata = read_metadata(base.strip.action)
    fitted = metadata.get("fitted")
    # Over an action that was pushed down, the next one is a layer.
    is_pushed_down = fitted and fitted in [strip.action for strip in list_strips_above(rig)]
    if animation.action == fitted or is_pushed_down:
        return
    if has_users(base.strip.action, beyond=1):
        # A linked duplicate of the rig needs it as it is.
        play_part(base.strip, split_action(base.strip.action.copy())[0])
    curves = get_action_curves(rig)
    keys = list_curve_keys(curves)
    stored = metadata.get("relative", {}).values()
    relative = {each["action"]: _unpack_keys(each["keys"]) for each in stored if each["action"]}
    if fitted:
        relative[fitted] = find_relative_keys(rig, _list_action_keys(fitted))
        if keys == _list_action_keys(fitted):
            # It may well be a copy.
            relative.setdefault(animation.action, relative[fitted])
    elif all(len(curve.keyframe_points) == 1 for curve in curves):
        # Setting a key has just made this action.
        relative.setdefault(animation.action, keys)
    _switch_curves(rig, get_played_curves(base.strip), keys - relative.get(animation.action, set()))
    entries = [
        {"action": action, "keys": json.dumps(sorted(keys))}
        for action, keys in relative.items()
        if action and keys
    ]
    update_metadata(base.strip.action, fitted=animation.action, relative=pack_list(entries))


def gather_base_values(rig: Object, still: dict[CurveKey, float]) -> dict[CurveKey, float]:
    """Return what the base has to hold, and does not yet. `still` has values that have no keys."""
    values = {key: value for key, value in still.items() if value != read_neutral_value(rig, key)}
    if rig.animation_data.action_blend_type == "REPLACE":
        values |= {key: read_neutral_value(rig, key) for key in _list_artists_strip_keys(rig)}
    return {key: values[key] for key in sorted(values.keys() - read_base_values(rig).keys())}


def add_base_curves(rig: Object, part: ActionPart, values: dict[CurveKey, float]) -> None:
    """Add a curve for each of some values to a base's action, to suit the rig's active action."""
    curves = []
    for (path, index), value in values.items():
        curves.append(add_grouped_curve(part, path, index, "Base"))
        curves[-1].keyframe_points.insert(1, value)
    _switch_curves(rig, curves, list_curve_keys(get_action_curves(rig)))
    if not find_strip(rig, BASE):
        update_metadata(part.action, fitted=rig.animation_data.action)


def read_base_values(rig: Object) -> dict[CurveKey, float]:
    """Return the value of each of the base's curves, whether it plays or not."""
    base = find_strip(rig, BASE)
    curves = get_played_curves(base.strip) if base else ()
    return {(curve.data_path, curve.array_index): curve.evaluate(1) for curve in curves}


def find_relative_keys(rig: Object, keys: set[CurveKey]) -> set[CurveKey]:
    """Return those of some channels that have a pose from the base, or from the strips under it."""
    base = find_strip(rig, BASE)
    playing = list_curve_keys(get_played_curves(base.strip)) if base else set()
    values = read_base_values(rig)
    posed = {key for key in playing if values[key] != read_neutral_value(rig, key)}
    return keys & (posed | (_list_artists_strip_keys(rig) - playing))


def list_strips_above(rig: Object) -> list[Any]:
    """Return the artist's strips that play over ours, as an action that was pushed down does."""
    strips = get_playing_strips(rig)
    ours = [index for index, strip in enumerate(strips) if get_purpose(strip.action)]
    return strips[ours[-1] + 1 :] if ours else []


def list_curve_keys(curves: Any) -> set[CurveKey]:
    """Return the channels of those F-curves that are not muted."""
    return {(curve.data_path, curve.array_index) for curve in curves if not curve.mute}


def read_neutral_value(rig: Object, key: CurveKey) -> float:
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


def _switch_curves(rig: Object, curves: Any, replaced: set[CurveKey]) -> None:
    """Leave a clean slate on the `replaced` channels, and on the others the pose that there is."""
    for curve in curves:
        key = curve.data_path, curve.array_index
        is_neutral = curve.evaluate(1) == read_neutral_value(rig, key)
        set_if_changed(curve, "mute", is_neutral != (key in replaced))
    for action in {curve.id_data for curve in curves}:
        action.update_tag()


def _list_artists_strip_keys(rig: Object) -> set[CurveKey]:
    """Return what the artist's strips animate, up to the first of ours."""
    keys = set()
    for strip in get_playing_strips(rig):
        if strip.action and not is_artists(strip.action):
            break
        keys |= list_curve_keys(get_played_curves(strip))
    return keys


def _list_action_keys(action: Any) -> set[CurveKey]:
    return {
        key for part in split_action(action) for key in list_curve_keys(get_played_curves(part))
    }


def _unpack_keys(text: str) -> set[CurveKey]:
    return {(path, index) for path, index in json.loads(text)}
