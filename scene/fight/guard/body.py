"""Turn a guard's plan into its motion: an offset for each control, and a path for each shield.

Every offset goes on top of the animator's own pose, so what they key on a control always shows.
A move takes a bone from its animated pose to its guarded one, in the rig's space. Matrices are
(F, 4, 4), one for each frame.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

import numpy as np
from bpy.types import PoseBone
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.guard.acting import Acting
from ....solvers.guard.bone_changes import (
    mark_changed_frames,
    move_to_matrices,
)
from ....solvers.guard.keys import mark_slid_frames
from ....solvers.matrices import invert_matrices
from ....solvers.polish.offsets import (
    apply_offsets,
    is_rigid,
    keep_translation,
    measure_offsets,
    measure_twist,
    straighten_finger,
)
from ....solvers.polish.tracks import Track, tile_identity, trace_tracks
from ....solvers.vectors import find_runs, widen_flags
from ...common.arrays import read_property
from ...common.jobs import Job
from ..record import Arrays
from ..sampling.posing import RIGS, Posers
from ..sampling.samples import Samples
from .constraints import pin_bones, remove_guard_helpers
from .controls import Control, Controls, Handling
from .motion import Channel, Motion, Purpose
from .plan import GuardPlan

_PURPOSES = {Handling.SETTLE: Purpose.SETTLE, Handling.LET_GO: Purpose.LET_GO}
_IK_ERROR = 2e-4
"""An offset that stays under this is only what Blender's IK and 32-bit poses leave over."""


def build_shield_motion(plan: GuardPlan, body: "BodyMotion | None") -> Motion:
    """Return the tracks of the shields. One that a hand holds also gets its pose in that hand."""
    motion = {}
    for shield, animated, guarded in plan.slides:
        poses = move_to_matrices(guarded, 1)
        is_away = mark_slid_frames(animated, guarded)
        motion[Channel(Purpose.SLIDE, shield=shield)] = Track(poses, is_away)
        for purpose, own in ((Purpose.UNGUARDED, animated.pose), (Purpose.VOLUME, animated.volume)):
            motion[Channel(purpose, shield=shield)] = Track(move_to_matrices(own, 1), is_away)
        if body and animated.arm is not None:
            hand = body.controls.anatomy.limbs[animated.arm].parts[-1][0]
            grips = invert_matrices(body.rig_poses @ body.pose_guarded(hand)) @ poses
            motion[Channel(Purpose.GRIP, hand, shield)] = Track(grips, is_away)
    return motion


class BodyMotion:
    """Works out the offsets that make a rig's controls do some acting."""

    def __init__(self, controls: Controls, samples: Samples, acting: Acting, scale: float) -> None:
        """`samples` has the animated poses. `scale` is a person's metre in the rig's space."""
        anatomy = controls.anatomy
        self.controls = controls
        self._rig = anatomy.rig
        self._frames = samples.frames
        self.rig_poses = samples.poses[self._rig]
        to_rig = invert_matrices(self.rig_poses)
        bones = self._rig.pose.bones
        in_world = samples.bones[self._rig]
        self._identity = tile_identity(len(self._frames))
        # No name stands for the rig itself, in place of a missing parent.
        self._pose = cache(
            lambda name: to_rig @ in_world[:, bones.find(name)] if name else self._identity
        )
        self._invert_pose = cache(lambda name: invert_matrices(self._pose(name)))

        self.moves: dict[str, Array] = {}
        self._is_moved = np.zeros(len(self._frames), bool)
        for joints, move in zip(anatomy.parts, acting.moves, strict=True):
            matrices = move_to_matrices(move, scale)
            self.moves |= dict.fromkeys(joints, matrices)
            self._is_moved |= mark_changed_frames(matrices)
        self._openings: dict[str, Array] = {}
        self._holds_on: dict[str, Array] = {}
        arms = zip(anatomy.limbs, acting.openings, acting.engagements, strict=True)
        for limb, opening, engagement in arms:
            self._openings |= dict.fromkeys(limb.fingers, opening)
            joints = [joint for part in limb.parts for joint in part]
            if not controls.anchored.isdisjoint(joints):
                self._holds_on |= dict.fromkeys(joints, self._mark_idle_frames(engagement))

        self._leaders = {name: controls.find_leader(name) for name in controls.body}
        self._readings: dict[tuple[str, str], Array] = {}
        """What Blender says of a bone with the guard on, by its name and the property's."""
        self._played: dict[str, Array] = {}
        """The moves that some controls make in fact, where those differ from their joints'."""

    def pose_guarded(self, joint: str) -> Array:
        """Return a joint's poses in the rig's space, with the guard on."""
        return self._played.get(joint, self.moves[joint]) @ self._pose(joint)

    def measure_job(self, posers: Posers, earlier: Arrays) -> Job[Arrays]:
        """Ask Blender what the rig's own constraints make of the guarded pose, if that matters.

        It returns arrays for the record. Those of an `earlier` solve spare the unchanged frames.
        """
        keys = [(self._get_parent(name), "matrix") for name in self._list_measured()]
        for name, control in (self.controls.body | self.controls.fingers).items():
            if control.handling in _PURPOSES:
                keys.append((name, "matrix_basis"))
        if not keys:
            return {}
        pins = {}
        for name, control in self.controls.body.items():
            pins[name] = Track(self.moves[control.joint] @ self._pose(name), self._is_moved)
        is_wanted = widen_flags(self._is_moved)
        trace = np.where(is_wanted, trace_tracks(len(is_wanted), pins.values()), np.nan)
        readings = np.array([self._pose(name) for name, _ in keys])
        identity = repr((keys, self._frames))
        if earlier.get("measured", "") == identity:
            is_known = np.abs(trace - earlier["trace"]) < 1e-6
            readings[:, is_known] = earlier["readings"][:, is_known]
            is_wanted &= ~is_known
        if is_wanted.any():
            yield from self._read_job(posers, pins, keys, np.flatnonzero(is_wanted), readings)
        self._readings = dict(zip(keys, readings, strict=True))
        return {"measured": np.array(identity), "trace": trace, "readings": readings}

    def build_motion(self) -> Motion:
        """Return the tracks of the controls that have anything to do. `measure_job` comes first."""
        motion = {}
        for name, control in self.controls.body.items():
            motion |= self._build_tracks(name, control, self._offset_control(name, control))
        for name, control in self.controls.fingers.items():
            motion |= self._build_tracks(name, control, self._offset_finger(name, control.joint))
        return {channel: track for channel, track in motion.items() if track.away.any()}

    def _mark_idle_frames(self, engagement: Array) -> Array:
        """Flag the frames of those stretches of the guard's motion in which an arm has no part."""
        is_idle = np.ones(len(engagement), bool)
        for start, stop in find_runs(self._is_moved):
            is_idle[start:stop] = not engagement[start:stop].any()
        return is_idle

    def _get_parent(self, name: str) -> str:
        parent = self._rig.pose.bones[name].parent
        return parent.name if parent else ""

    def _list_measured(self) -> list[str]:
        return [name for name, leader in self._leaders.items() if leader is None]

    def _read_job(
        self,
        posers: Posers,
        pins: Mapping[str, Track],
        keys: list[tuple[str, str]],
        rows: Array,
        readings: Array,
    ) -> Job[None]:
        """Fill some `rows` of the (keys, F, 4, 4) `readings`, with the controls pinned."""
        indices = [self._rig.pose.bones.find(name) for name, _ in keys]
        properties = np.array([name for _, name in keys])
        with ExitStack() as undo:
            posers.restore_frame()
            helpers = pin_bones(self._rig, np.array(self._frames), pins)
            undo.callback(remove_guard_helpers, helpers)
            undo.callback(posers.restore_frame)
            poser = posers.choose(RIGS, [])
            for done, row in enumerate(rows.tolist()):
                bones = self._rig.evaluated_get(poser.go_to(self._frames[row])).pose.bones
                for name in set(properties.tolist()):
                    matrices = read_bone_matrices(bones, name)[indices]
                    readings[properties == name, row] = matrices[properties == name]
                yield done / len(rows)

    def _offset_control(self, name: str, control: Control) -> Array:
        """Return the offsets that take a control to its guarded pose, once its parent is there."""
        bone = self._rig.pose.bones[name]
        rest = np.array(read_rest_matrix(bone))
        to_rest = np.linalg.inv(rest)
        parent = self._get_parent(name)
        parent_poses = self._find_parent_move(name) @ self._pose(parent)
        before = to_rest @ self._invert_pose(parent) @ self._pose(name)
        after = (
            to_rest @ invert_matrices(parent_poses) @ self.moves[control.joint] @ self._pose(name)
        )

        offsets = invert_matrices(before) @ after
        if control.handling == Handling.TWIST:
            offsets = measure_twist(before, after)
        elif is_rigid(offsets):
            offsets[:, :3, 3] = after[:, :3, 3] - before[:, :3, 3]
        else:
            # An unevenly scaled bone cannot turn as one piece. Its children make up for that.
            offsets = measure_offsets(before, after)
            played = parent_poses @ rest @ apply_offsets(before, offsets)
            self._played[name] = played @ self._invert_pose(name)
        if not bone.bone.use_local_location:
            offsets[:, :3, 3] = offsets[:, :3, 3] @ rest[:3, :3].T
        if self._leaders[name] is not None:
            return offsets
        if self.controls.is_on_ik_chain(name):
            offsets[:, :3, 3] = 0
        is_needed = self._is_moved & (np.abs(offsets - self._identity).max() > _IK_ERROR)
        return np.where(is_needed[:, None, None], offsets, self._identity)

    def _find_parent_move(self, name: str) -> Array:
        """Return the move that a control would get from its parent alone."""
        parent = self._get_parent(name)
        leader = self._leaders[name]
        if leader is None:
            move = self._readings[parent, "matrix"] @ self._invert_pose(parent)
        elif leader:
            move = self._played.get(leader, self.moves[self.controls.body[leader].joint])
        else:
            move = self._identity
        if self._rig.pose.bones[name].bone.use_inherit_rotation:
            return move
        return keep_translation(move, self._pose(name)[:, :3, 3])

    def _offset_finger(self, name: str, joint: str) -> Array:
        """Return the offsets of a finger's control that straighten its joint."""
        bones = self._rig.pose.bones
        parent = self.controls.anatomy.skeleton.parent[joint] or ""
        rest = bones[parent].bone.matrix_local.inverted_safe() @ bones[joint].bone.matrix_local
        on_parent = self._invert_pose(parent) @ self._pose(joint)
        offsets = straighten_finger(
            on_parent, np.array(rest.to_quaternion()), self._openings[joint]
        )
        if name == joint:
            return offsets
        # The control lies along the joint, but may have another roll.
        to_joint = bones[name].bone.matrix_local.inverted_safe() @ bones[joint].bone.matrix_local
        roll = np.array(to_joint.to_quaternion().to_matrix().to_4x4())
        return roll @ offsets @ roll.T

    def _build_tracks(self, name: str, control: Control, offsets: Array) -> Motion:
        """Return a control's tracks: its offsets, after what settles it if it needs that."""
        is_settled = self._is_moved
        holds_on = self._holds_on.get(control.joint)
        if holds_on is not None:
            offsets = np.where(holds_on[:, None, None], self._identity, offsets)
            is_settled = is_settled & ~holds_on
        motion = {}
        if control.handling in _PURPOSES:
            settling = Track(self._settle(name), is_settled)
            motion[Channel(_PURPOSES[control.handling], name)] = settling
        motion[Channel(Purpose.OFFSET, name)] = Track(offsets, mark_changed_frames(offsets))
        return motion

    def _settle(self, name: str) -> Array:
        """Return the offsets from a bone's own pose to the one that its constraints give it."""
        bone = self._rig.pose.bones[name].bone
        parent_rest = bone.parent.matrix_local if bone.parent else Matrix()
        parents = self._pose(self._get_parent(name))
        rows = np.flatnonzero(widen_flags(self._is_moved))
        visual = self._identity.copy()
        for row in rows:
            visual[row] = bone.convert_local_to_pose(
                Matrix(self._pose(name)[row]),
                bone.matrix_local,
                parent_matrix=Matrix(parents[row]),
                parent_matrix_local=parent_rest,
                invert=True,
            )
        own = self._identity.copy()
        own[rows] = self._readings[name, "matrix_basis"][rows]
        return measure_offsets(own, visual, with_scale=True)


def read_bone_matrices(bones: object, name: str) -> Array:
    """Return the (bones, 4, 4) values of a matrix property of some pose bones."""
    # Blender lists a matrix column by column.
    return read_property(bones, name, 16).reshape(-1, 4, 4).swapaxes(1, 2)


def read_rest_matrix(bone: PoseBone) -> Matrix:
    """Return a bone's matrix at rest, in the space of its parent."""
    parent = bone.bone.parent
    rest = bone.bone.matrix_local
    return parent.matrix_local.inverted_safe() @ rest if parent else rest
