"""Move a share of a guard's motion from its constraints into keys on the controls, or back."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.polish.offsets import apply_offsets, invert_offsets
from ....solvers.polish.thinning import subdivide
from ....solvers.polish.tracks import tile_identity, weaken_offsets
from ....solvers.vectors import widen_flags
from ...common.arrays import read_property
from ...common.compat import ActionPart
from ...common.guard_constraints import (
    INFLUENCE,
    is_mute_path,
    list_guard_constraints,
    suspend_guard_constraints,
)
from ...common.jobs import Job, scale_progress_job
from ...common.lookup import format_length
from ...rigs.anatomy import Anatomy
from ..sampling.posing import RIGS, Posers
from .baked_base import NEUTRAL_VALUES
from .baked_curves import Stretch, combine_change, get_rotation_name, key_switch, key_thinly
from .baked_polish import read_rotations, store_rotations
from .baked_strip import draft_baked_action, play_baked_action, read_baked_shares
from .body import read_bone_matrices
from .constraints import build_settling_keys
from .controls import Controls
from .memory import Memory
from .motion import Purpose

# In metres for a person.
_MOST_ERROR = 0.0022
"""How far the keys may leave a joint or a shield from where the constraints had it."""
_TOLERANCES = (0.0009, 0.0006, 0.0003, 0.0001)
"""How far one control may be off, in each try. The errors of a chain of them add up."""
_SHIELD_REACH = 0.4
_LEAST_LEVER = 0.1

_ANGLES_PER_UNIT = {"rotation_quaternion": 2}
_Poses = dict[str, Array]
"""(F, bones, ...) values of the pose bones' properties by name, and (F,) of the Influence."""


class Baker:
    """Changes how much of a guard's motion is baked, so that the character moves as it did."""

    def __init__(self, guard: Object, anatomy: Anatomy, memory: Memory, shares: Array) -> None:
        """`shares` has the one that is to be baked on each of the memory's frames."""
        self._guard = guard
        self._anatomy = anatomy
        self._rig = anatomy.rig
        self._memory = memory
        self._frames = np.array(memory.frames)
        self._before = read_baked_shares(self._rig, memory.frames)
        self._after = shares
        self._is_changed = np.abs(shares - self._before) > 1e-9
        self._controls = Controls(anatomy)
        self._metre = anatomy.skeleton.size / 2

    def run_job(self, rollback: ExitStack) -> Job[None]:
        """Write the keys, as few as keep the pose. `rollback` gets the way to take them back."""
        seen = yield from scale_progress_job(self._read_job(self._is_changed), 0, 0.4)
        changes = self._gather_changes(seen[INFLUENCE])
        is_checked = self._is_changed & (self._after == 1)
        error, worst = 0.0, ""
        for tolerance in _TOLERANCES:
            with ExitStack() as undo:
                self._write_keys(changes, seen, tolerance * self._metre, undo)
                with suspend_guard_constraints():
                    baked = yield from scale_progress_job(self._read_job(is_checked), 1, 1)
                error, worst = self._measure_error(
                    seen["matrix"][is_checked], baked["matrix"][is_checked], is_checked
                )
                if error <= _MOST_ERROR * self._metre:
                    rollback.push(undo.pop_all())
                    return
        raise ShieldCastError(
            n_(
                'Keys would leave the bone "{}" {} off, as something overrides them: '
                "look for a driver on it, or an action with less than full influence"
            ),
            worst,
            format_length(error * self._rig.matrix_world.median_scale),
        )

    def _read_job(self, is_wanted: Array) -> Job[_Poses]:
        """Return the rig's poses on the flagged frames. The other rows are neutral."""
        count = len(self._frames), len(self._rig.pose.bones)
        poses = {name: np.tile(values, (*count, 1)) for name, values in NEUTRAL_VALUES.items()}
        poses["matrix"] = np.tile(np.eye(4), (*count, 1, 1))
        poses[INFLUENCE] = np.ones(count[0])
        rows = np.flatnonzero(is_wanted).tolist()
        with ExitStack() as undo:
            posers = Posers(undo)
            poser = posers.choose(RIGS, [self._rig, self._guard])
            for done, row in enumerate(rows):
                depsgraph = poser.go_to(self._memory.frames[row])
                bones = self._rig.evaluated_get(depsgraph).pose.bones
                poses["matrix"][row] = read_bone_matrices(bones, "matrix")
                for name, values in NEUTRAL_VALUES.items():
                    poses[name][row] = read_property(bones, name, len(values))
                poses[INFLUENCE][row] = self._guard.evaluated_get(depsgraph).get(INFLUENCE, 1)
                yield done / len(rows)
        return poses

    def _gather_changes(self, influences: Array) -> dict[str, Array]:
        """Return for each control the (F, 4, 4) offsets that its keys have to add."""
        gains = (self._after - self._before) * influences.clip(0, 1)
        is_new = (self._before == 0) & (self._after > 0)
        changes: dict[str, Array] = defaultdict(lambda: tile_identity(len(gains)))
        for channel, track in self._memory.motion.items():
            if not channel.is_of_bone or self._is_muted(channel.bone):
                continue
            if channel.purpose == Purpose.OFFSET:
                offsets = weaken_offsets(track.matrices, np.abs(gains))
                offsets[gains < 0] = invert_offsets(offsets[gains < 0])
                changes[channel.bone] = apply_offsets(changes[channel.bone], offsets)
            else:
                is_settled = is_new & widen_flags(track.away)
                settling = weaken_offsets(track.matrices, 1.0 * is_settled)
                changes[channel.bone] = apply_offsets(settling, changes[channel.bone])
        return changes

    def _is_muted(self, name: str) -> bool:
        constraints = list_guard_constraints(self._rig.pose.bones[name])
        return any(not constraint.enabled for constraint in constraints)

    def _write_keys(
        self, changes: dict[str, Array], seen: _Poses, tolerance: float, undo: ExitStack
    ) -> None:
        part = draft_baked_action(self._rig, undo)
        bones = self._rig.pose.bones
        times = [
            block.hit_frame if block.shield else block.frame
            for block in self._memory.blocks.values()
        ]
        is_struck = np.isin(self._frames, np.floor(times))
        stretch = Stretch(self._frames, self._is_changed, self._after < 1, is_struck)
        is_cleared = (subdivide(1.0 * self._is_changed) > 0) & (subdivide(self._after) == 0)
        under = read_rotations(self._rig, self._memory.frames)
        for name, offsets in changes.items():
            bone = bones[name]
            angles = seen[get_rotation_name(bone)][:, bones.find(name)]
            under[name] = np.where(self._before[:, None] > 0, under.get(name, angles), angles)
            lever = self._measure_lever(name)
            for prop, values in combine_change(bone, part, self._frames, angles, offsets).items():
                values[is_cleared] = NEUTRAL_VALUES[prop]
                per_unit = 1 if prop == "location" else lever * _ANGLES_PER_UNIT.get(prop, 1)
                key_thinly(part, bone, prop, stretch, values, tolerance / per_unit)
        self._key_letting_go(part)
        store_rotations(part.action, self._memory.frames, under)
        play_baked_action(self._rig, part, self._memory.frames, self._after, undo)

    def _key_letting_go(self, part: ActionPart) -> None:
        """Key the artist's constraints off for as long as the baked bones let go of them."""
        for channel, track in self._memory.motion.items():
            if channel.purpose == Purpose.LET_GO and not self._is_muted(channel.bone):
                frames, away = build_settling_keys(self._frames, track.away & (self._after > 0))
                for path, own in self._controls.wiring.choose_switches(channel.bone).items():
                    values = away if is_mute_path(path) else own * (1 - away)
                    key_switch(part, path, channel.bone, frames, values)

    def _measure_lever(self, name: str) -> float:
        """Return how far from a control the things are that it turns, in the rig's space."""
        control = self._controls.body.get(name)
        if not control:
            return _LEAST_LEVER * self._metre
        skeleton = self._anatomy.skeleton
        branch = skeleton.branch(control.joint)
        reaches = {joint: skeleton.measure_distance(control.joint, joint) for joint in branch}
        for limb in self._anatomy.limbs:
            hand = limb.parts[-1][0]
            if hand in reaches:
                reaches[hand] += _SHIELD_REACH * self._metre
        return max(*reaches.values(), 2 * _LEAST_LEVER * self._metre)

    def _measure_error(self, seen: Array, baked: Array, rows: Array) -> tuple[float, str]:
        """Return the farthest that two (N, bones, 4, 4) poses have a joint or a shield apart."""
        bones: Any = self._rig.pose.bones
        differences = (baked - seen)[:, :, :3]
        errors = {}
        # Each joint's head, and a point on the skin along each of its axes.
        points = np.vstack([np.eye(3, 4) * _LEAST_LEVER * self._metre, np.ones(4)])
        for joint in self._anatomy.skeleton.joints:
            shifts = differences[:, bones.find(joint)] @ points
            errors[joint] = np.linalg.norm(shifts, axis=1).max(initial=0)
        for channel, track in self._memory.motion.items():
            if channel.purpose == Purpose.GRIP:
                shifts = differences[:, bones.find(channel.bone)] @ track.matrices[rows, :, 3:]
                of_shield = np.linalg.norm(shifts[track.away[rows]], axis=1).max(initial=0)
                errors[channel.bone] = max(errors.get(channel.bone, 0), of_shield)
        worst = max(errors, key=errors.__getitem__)
        return float(errors[worst]), worst
