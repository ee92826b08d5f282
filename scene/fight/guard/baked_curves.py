"""Turn a change of a bone's pose into values that Combine lays over it, and key those thinly."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from bpy.types import PoseBone
from mathutils import Euler, Quaternion

from ....solvers.checks import Array
from ....solvers.orientation import make_continuous
from ....solvers.polish.thinning import STEPS, Segment, fit_segments, subdivide
from ....solvers.quaternions import decompose, invert, multiply, normalize
from ....solvers.vectors import find_runs, widen_flags
from ...common.arrays import read_property
from ...common.compat import ActionPart, add_grouped_curve, get_action_curves, get_played_curves
from .baked_base import NEUTRAL_VALUES

_ROTATIONS = {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}


class Stretch(NamedTuple):
    """The F frames that a bake has values for."""

    frames: Array
    is_changed: Array
    """(F,) whether the keys have to change there."""
    is_shared: Array
    """(F,) whether constraints have a share of the motion there."""
    is_struck: Array
    """(F,) whether a shot lands between there and the next frame."""


def get_rotation_name(bone: PoseBone) -> str:
    """Return the name of the property that a bone is rotated by."""
    return _ROTATIONS.get(bone.rotation_mode, "rotation_euler")


def evaluate_curves(curves: Any, bone: PoseBone, name: str, frames: Array) -> Array:
    """Return the (F, C) values of a bone's property in some F-curves; neutral where it has none."""
    values = np.tile(NEUTRAL_VALUES[name], (len(frames), 1))
    for index in range(values.shape[1]):
        curve = curves.find(bone.path_from_id(name), index=index) if curves else None
        if curve and not curve.mute:
            values[:, index] = [curve.evaluate(frame) for frame in frames.tolist()]
    return values


def combine_change(
    bone: PoseBone, part: ActionPart, frames: Array, angles: Array, offsets: Array
) -> dict[str, Array]:
    """Return subdivided values for an action that adds (F, 4, 4) offsets to what it does now.

    `angles` are the (F, C) values of the bone's rotation property, as they play on the `frames`.
    """
    times = subdivide(frames.astype(float))
    rotation = get_rotation_name(bone)
    curves = get_played_curves(part)
    values = {
        name: evaluate_curves(curves, bone, name, times) for name in ("location", rotation, "scale")
    }
    shifts, turns, stretches = decompose(offsets)
    shifts, stretches = subdivide(shifts), subdivide(stretches)
    turns = normalize(subdivide(make_continuous(turns)))
    if not bone.bone.use_connect:
        values["location"] += shifts
    values["scale"] *= stretches
    if rotation == "rotation_quaternion":
        # The active action's rotation comes after the strip's, and the change has to come last.
        above = normalize(evaluate_curves(get_action_curves(bone.id_data), bone, rotation, times))
        turns = multiply(multiply(above, turns * np.copysign(1, turns[:, :1])), invert(above))
        values[rotation] = make_continuous(multiply(normalize(values[rotation]), turns))
    else:
        values[rotation] += measure_added_angles(bone.rotation_mode, subdivide(angles), turns)
    return values


def key_thinly(
    part: ActionPart,
    bone: PoseBone,
    name: str,
    stretch: Stretch,
    values: Array,
    tolerance: float,
) -> None:
    """Replace the keys of a bone's property around the changed frames with few new ones.

    The curves stay within `tolerance` of the subdivided `values`.
    """
    frames, is_changed, is_shared, is_struck = stretch
    # What is fitted a second time, or may be later, must not stray twice as far.
    tolerances = tolerance * np.where(is_changed & ~is_shared, 1, 0.2)
    path = bone.path_from_id(name)
    all_curves = get_played_curves(part)
    curves = [all_curves.find(path, index=index) for index in range(values.shape[1])]
    if not any(curves) and np.abs(values - NEUTRAL_VALUES[name]).max() < tolerance / 2:
        return
    curves = [
        curve or add_grouped_curve(part, path, index, bone.name)
        for index, curve in enumerate(curves)
    ]
    keyed = np.concatenate([read_property(c.keyframe_points, "co", 2)[:, 0] for c in curves])
    keyed_rows = np.round(keyed - frames[0]).astype(int).clip(0, len(frames) - 1)
    for start, stop in find_runs(widen_flags(is_changed)):
        # A new key would bend the curve up to the next old one, so that stretch is fitted too.
        before = keyed_rows[keyed_rows <= start]
        after = keyed_rows[keyed_rows >= stop - 1]
        ends = [before.max() if len(before) else start, start, stop - 1]
        ends.append(after.min() if len(after) else stop - 1)
        for first, last in pairwise(ends):
            if last > first:
                rows = slice(first, last + 1)
                samples = values[first * STEPS : last * STEPS + 1]
                segments = fit_segments(samples, tolerances[rows], is_struck[rows])
                _replace_keys(curves, frames[rows], samples[::STEPS], segments)
        keyed_rows = np.append(keyed_rows, [start, stop - 1])
    for curve in curves:
        curve.update()


def key_switch(part: ActionPart, path: str, group: str, frames: Array, values: Array) -> None:
    """Replace the keys of a property that is on or off with stepped ones."""
    curve = get_played_curves(part).find(path) or add_grouped_curve(part, path, 0, group)
    curve.keyframe_points.clear()
    for frame, value in zip(frames.tolist(), values.tolist(), strict=True):
        curve.keyframe_points.insert(frame, value).interpolation = "CONSTANT"


def _replace_keys(curves: list[Any], frames: Array, values: Array, segments: list[Segment]) -> None:
    """Give the curves the segments that were fitted to (N, C) values on N frames."""
    rows = [0, *(segment.stop for segment in segments)]
    for index, curve in enumerate(curves):
        keys = _set_keys(curve, frames[rows].tolist(), values[rows, index].tolist())
        for (left, right), (start, stop, handles) in zip(pairwise(keys), segments, strict=True):
            third = (stop - start) / 3
            left.interpolation = "BEZIER"
            left.handle_right = frames[start] + third, handles[0, index]
            right.handle_left = frames[stop] - third, handles[1, index]


def _set_keys(curve: Any, frames: list[int], values: list[float]) -> list[Any]:
    """Give a curve just these keys from the first frame to the last, and return them.

    Their handles are free. A key that was there keeps its own, and a new one's are level.
    """
    points = curve.keyframe_points
    for point in reversed(points[:]):
        if frames[0] < point.co.x < frames[-1]:
            points.remove(point, fast=True)
    kept = {point.co.x for point in points}
    # Inserting a key would move the handles of its neighbours.
    for frame, value in zip(frames, values, strict=True):
        if frame not in kept:
            points.add(1)
            point = points[-1]
            point.co = frame, value
            point.handle_left = frame - 1 / 3, value
            point.handle_right = frame + 1 / 3, value
    points.sort()
    keys = [point for point in points if frames[0] <= point.co.x <= frames[-1]]
    for key, value in zip(keys, values, strict=True):
        key.handle_left_type = key.handle_right_type = "FREE"
        key.co.y = value
    return keys


def measure_added_angles(mode: str, angles: Array, turns: Array) -> Array:
    """Return what to add to (F, C) Euler or axis angles, to rotate on by (F, 4) quaternions."""
    added = np.zeros_like(angles)
    for row in np.flatnonzero(np.abs(turns[:, 1:]).max(axis=1) > 1e-7):
        if mode == "AXIS_ANGLE":
            turned = Quaternion(angles[row, 1:].tolist(), angles[row, 0]) @ Quaternion(turns[row])
            added[row] = (turned.angle, *turned.axis) - angles[row]
        else:
            order: Any = mode
            turned = Euler(angles[row], order).to_quaternion() @ Quaternion(turns[row])
            nearest = Euler(angles[row] + added[max(row - 1, 0)], order)
            added[row] = np.array(turned.to_euler(order, nearest)) - angles[row]
    return added
