"""Keeps what the animator keyed over a baked block as they saw it, when the bake is cleared.

Baked keys turn a control before the animator's keys do, and a constraint turns it after them. The
two agree only on the rotations that were there at the bake, so those are kept with the baked keys.
Where they have changed since, the guard's offsets become those that the keys now amount to.
"""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object
from mathutils import Euler, Quaternion

from ....solvers.checks import Array
from ....solvers.polish.tracks import Track, align_rows, weaken_offsets
from ....solvers.quaternions import compose, decompose, invert, multiply, normalize
from ...common.arrays import read_property
from ...common.data import set_temporarily
from ...common.jobs import Job
from ...common.metadata import read_metadata, update_metadata
from ..sampling.posing import RIGS, Posers
from .baked_base import KEYS, NEUTRAL_VALUES, find_strip
from .baked_curves import get_rotation_name, measure_added_angles
from .baked_strip import read_baked_shares
from .memory import Memory, store_memory
from .motion import Purpose

Rotations = dict[str, Array]
"""The (F, C) values of the rotation property of some bones, without the baked keys."""

_ENTRY = "rotations"
_SAME = 1e-4


def follow_polish_job(
    guard: Object, rig: Object, memory: Memory, rollback: ExitStack
) -> Job[Memory]:
    """Store and return a memory whose baked offsets suit the animator's keys as they are now."""
    placed = find_strip(rig, KEYS)
    before = read_rotations(rig, memory.frames)
    if not placed or not before:
        return memory
    shares = read_baked_shares(rig, memory.frames)
    now = {name: values.copy() for name, values in before.items()}
    with ExitStack() as undo:
        set_temporarily(undo, placed.strip, "mute", True)
        yield from _read_job(rig, memory.frames, shares > 0, now)

    motion = dict(memory.motion)
    for channel, track in memory.motion.items():
        name = channel.bone
        if not channel.is_of_bone or name not in before:
            continue
        is_changed = np.abs(now[name] - before[name]).max(axis=1) > _SAME
        baked = shares if channel.purpose == Purpose.OFFSET else 1.0 * (shares > 0)
        matrices = track.matrices.copy()
        if is_changed.any():
            rows = (each[is_changed] for each in (matrices, baked, before[name], now[name]))
            matrices[is_changed] = _carry_offsets(rig.pose.bones[name].rotation_mode, *rows)
        motion[channel] = Track(matrices, track.away)

    followed = replace(memory, motion=motion)
    rollback.callback(store_memory, guard, rig, memory)
    rollback.callback(store_rotations, placed.strip.action, memory.frames, before)
    store_memory(guard, rig, followed)
    store_rotations(placed.strip.action, memory.frames, now)
    return followed


def store_rotations(action: Any, frames: range, rotations: Rotations) -> None:
    """Keep with a baked action the rotations that its keys were made for."""
    bones = {name: values.ravel().tolist() for name, values in rotations.items()}
    update_metadata(
        action, **{_ENTRY: {"first": frames.start, "count": len(frames), "bones": bones}}
    )


def read_rotations(rig: Object, frames: range) -> Rotations:
    """Return the rotations that the rig's baked keys were made for, on some frames."""
    placed = find_strip(rig, KEYS)
    stored = read_metadata(placed.strip.action).get(_ENTRY) if placed else None
    rotations = {}
    for name, values in stored["bones"].items() if stored else ():
        bone = rig.pose.bones.get(name)
        neutral = NEUTRAL_VALUES[get_rotation_name(bone)] if bone else ()
        if stored and len(values) == stored["count"] * len(neutral):
            rows = np.reshape(values, (-1, len(neutral)))
            rotations[name] = align_rows(rows, stored["first"], frames, np.array(neutral))
    return rotations


def _read_job(rig: Object, frames: range, is_wanted: Array, rotations: Rotations) -> Job[None]:
    """Fill the flagged rows of some rotations with what the rig plays."""
    bones = rig.pose.bones
    properties = {name: get_rotation_name(bones[name]) for name in rotations}
    rows = np.flatnonzero(is_wanted).tolist()
    with ExitStack() as undo:
        poser = Posers(undo).choose(RIGS, [rig])
        for done, row in enumerate(rows):
            posed = rig.evaluated_get(poser.go_to(frames[row])).pose.bones
            values = {
                prop: read_property(posed, prop, len(NEUTRAL_VALUES[prop]))
                for prop in set(properties.values())
            }
            for name, prop in properties.items():
                rotations[name][row] = values[prop][bones.find(name)]
            yield done / len(rows)


def _carry_offsets(mode: str, offsets: Array, shares: Array, before: Array, now: Array) -> Array:
    """Return (N, 4, 4) offsets that do what they do with the (N,) `shares` of them in keys.

    Those keys were made for the (N, C) rotations `before`, and play with those of `now`.
    """
    shifts, _, scales = decompose(offsets)
    _, baked, _ = decompose(weaken_offsets(offsets, shares))
    _, live, _ = decompose(weaken_offsets(offsets, 1 - shares))
    if mode == "QUATERNION":
        polish = multiply(invert(normalize(before)), normalize(now))
        baked = multiply(multiply(invert(polish), baked), polish)
    else:
        seen = now + measure_added_angles(mode, before, baked)
        baked = multiply(invert(_to_quaternions(mode, now)), _to_quaternions(mode, seen))
    return compose(shifts, multiply(baked, live), scales)


def _to_quaternions(mode: Any, angles: Array) -> Array:
    """Return the (N, 4) quaternions of (N, C) Euler or axis angles."""
    if mode == "AXIS_ANGLE":
        return np.array([Quaternion(row[1:], row[0]) for row in angles.tolist()])
    return np.array([Euler(row, mode).to_quaternion() for row in angles.tolist()])
