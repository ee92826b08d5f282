"""The NLA strips that hold a guard's baked keys.

The keys are offsets, which Combine lays over the animation, so they stay few on motion capture too.
No strip can lie above a rig's active action. That action is therefore set to Combine as well, and
stays the active one, with all its keys. The strip of `baked_base` makes up for the difference.
"""

from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.polish.tracks import align_rows
from ...common.animation import UnkeyedValues, get_playing_curves
from ...common.clock import refresh_frame
from ...common.compat import (
    ActionPart,
    ensure_object_part,
    get_played_curves,
    has_users,
    play_part,
)
from ...common.data import discard, set_temporarily
from ...common.guard_constraints import read_baked_switches, set_switches
from ...common.helpers import get_purpose
from ...common.metadata import METADATA_KEY, Role, read_metadata, update_metadata, write_metadata
from .baked_base import (
    BASE,
    KEYS,
    NEUTRAL_VALUES,
    CurveKey,
    Placed,
    add_base_curves,
    find_relative_keys,
    find_strip,
    fit_base,
    gather_base_values,
    list_curve_keys,
    list_strips_above,
    read_base_values,
    read_neutral_value,
)


def has_baked_guard(rig: Object) -> bool:
    """Return whether an object has a strip of baked guard keys."""
    return bool(find_strip(rig, KEYS))


def read_baked_shares(rig: Object, frames: range) -> Array:
    """Return the share of the guard's motion that the rig's strip has, on each of some frames."""
    placed = find_strip(rig, KEYS)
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
    placed = find_strip(rig, KEYS)
    if placed and (placed.track.mute or placed.strip.mute):
        raise ShieldCastError(n_('The track "{}" is muted: switch it on first'), placed.track.name)


def draft_baked_action(rig: Object, undo: ExitStack) -> ActionPart:
    """Return an action to write baked keys to: a copy of the rig's, or a new one."""
    placed = find_strip(rig, KEYS)
    action = placed.strip.action.copy() if placed else _add_action(rig, "Guard", KEYS)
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
    still = _gather_still_values(rig, part)
    base_values = gather_base_values(rig, still)
    undo.callback(set_switches, rig, read_baked_switches(get_played_curves(part)))
    undo.callback(_write_values, rig, still)
    if animation.action_blend_type == "REPLACE":
        update_metadata(part.action, replacing=True)
        set_temporarily(undo, animation, "action_blend_type", "COMBINE")
    if not animation.nla_tracks:
        # With no track, Blender has paid no heed to this.
        set_temporarily(undo, animation, "action_extrapolation", "HOLD")

    if base_values:
        base = find_strip(rig, BASE)
        action = base.strip.action.copy() if base else _add_action(rig, "Guard Base", BASE)
        undo.callback(discard, [action])
        base_part = ensure_object_part(action, rig.name)
        add_base_curves(rig, base_part, base_values)
        _place_strip(rig, base_part, "REPLACE", undo)
    _place_strip(rig, part, "COMBINE", undo)
    _refresh_pose(rig)


def remove_baked_strips(rig: Object, undo: ExitStack) -> None:
    """Take the baked keys off a rig, and leave its NLA as it was before. `undo` puts them back."""
    placed = find_strip(rig, KEYS)
    if not placed:
        return
    animation: Any = rig.animation_data
    fit_base(rig)
    base = find_strip(rig, BASE)
    players = [
        *(each for each in list_strips_above(rig) if each.blend_type == "COMBINE"),
        animation,
    ]
    keys = [list_curve_keys(get_played_curves(player)) for player in players]
    # The first of them stands for the action that replaced. Any later one is a layer.
    may_replace = "replacing" in read_metadata(placed.strip.action)
    may_replace &= not find_relative_keys(rig, keys[0])
    relying = set().union(*keys[1:]) - keys[0] if may_replace else set().union(*keys)
    needs_base = base and not relying.isdisjoint(list_curve_keys(get_played_curves(base.strip)))
    undo.callback(UnkeyedValues().restore)
    undo.callback(_refresh_pose, rig)
    reset_baked_channels(rig)
    _remove_strip(rig, placed, undo)
    if base and not needs_base:
        _remove_strip(rig, base, undo)
    if may_replace and players[0] != animation:
        set_temporarily(undo, players[0], "blend_type", "REPLACE")
    if may_replace and (players[0] == animation or not animation.action):
        set_temporarily(undo, animation, "action_blend_type", "REPLACE")
    _refresh_pose(rig)


def reset_baked_channels(rig: Object) -> None:
    """Give what only the baked keys animate the value that it had before them."""
    placed = find_strip(rig, KEYS)
    if placed:
        curves = get_played_curves(placed.strip)
        set_switches(rig, read_baked_switches(curves))
        keys = list_curve_keys(curves)
        neutral = {key: read_neutral_value(rig, key) for key in keys}
        _write_values(rig, neutral | read_base_values(rig))


def discard_replaced_actions(rig: Object) -> None:
    """Delete the baked actions that nothing plays any more, and give their names to the new."""
    ours = [action for action in bpy.data.actions if get_purpose(action) in {KEYS, BASE}]
    discard(action for action in ours if not has_users(action) and not action.library)
    for purpose, name in ((KEYS, "Guard"), (BASE, "Guard Base")):
        placed = find_strip(rig, purpose)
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


def _add_action(rig: Object, name: str, purpose: str) -> Action:
    action = bpy.data.actions.new(f"{rig.name} {name}")
    write_metadata(action, Role.LAYER, purpose=purpose)
    return action


def _place_strip(rig: Object, part: ActionPart, blend_type: str, undo: ExitStack) -> None:
    """Have a strip play an action on the frames of its keys, in place of one of its purpose."""
    purpose = get_purpose(part.action) or ""
    placed = find_strip(rig, purpose)
    keys = find_strip(rig, KEYS)
    tracks = rig.animation_data.nla_tracks
    if placed:
        below = placed.track
    elif keys:
        # A base goes under the keys, which are laid anew above it in a moment.
        below = keys.track
    else:
        below = None
    track = tracks.new(prev=below)
    name = placed.track.name if placed else "Guard" if purpose == KEYS else "Guard Base"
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


def _remove_strip(rig: Object, placed: Placed, undo: ExitStack) -> None:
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


def _gather_still_values(rig: Object, part: ActionPart) -> dict[CurveKey, float]:
    """Return the values of the transforms that an action is to animate, and nothing does yet."""
    keys = list_curve_keys(get_played_curves(part))
    keys -= list_curve_keys(get_playing_curves(rig))
    values = {}
    for path, index in keys:
        if path.rpartition(".")[2] in NEUTRAL_VALUES:
            value: Any = rig.path_resolve(path)
            values[path, index] = value[index]
    return values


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
