"""Turn a guard's plan into its motion: an offset for each control, and a path for each shield.

Every offset goes on top of the animator's own pose, so what they key on a control always shows.
A move takes a bone from its animated pose to its guarded one, in the rig's space. Matrices are
(F, 4, 4), one for each frame.
"""

from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache

import numpy as np
from bpy.types import Object, PoseBone
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.guard.acting import Acting
from ....solvers.guard.bone_changes import (
    BoneTrack,
    mark_changed_frames,
    measure_change,
    move_to_matrices,
    straighten_finger,
)
from ....solvers.guard.keys import mark_slid_frames
from ....solvers.matrices import invert_matrices
from ....solvers.polish.offsets import keep_rotation, keep_translation, measure_twist
from ....solvers.polish.tracks import Track, tile_identity, trace_tracks
from ....solvers.quaternions import compose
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
        poses = compose(guarded.origin, guarded.turn, np.ones_like(guarded.origin))
        is_away = mark_slid_frames(animated, guarded)
        motion[Channel(Purpose.SLIDE, shield=shield)] = Track(poses, is_away)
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

        self.moves: dict[str, Array] = {}
        self._is_moved = np.zeros(len(self._frames), bool)
        for joints, move in zip(anatomy.parts, acting.moves, strict=True):
            matrices = move_to_matrices(move, scale)
            self.moves |= dict.fromkeys(joints, matrices)
            self._is_moved |= mark_changed_frames(matrices)
        self._openings: dict[str, Array] = {}
        self._holds_on: dict[str, Array] = {}
        for limb, opening in zip(anatomy.limbs, acting.openings, strict=True):
            self._openings |= dict.fromkeys(limb.fingers, opening)
            joints = [joint for part in limb.parts for joint in part]
            if not controls.anchored.isdisjoint(joints):
                self._holds_on |= dict.fromkeys(joints, self._mark_idle_frames(opening))

        self._parent_joints = {name: controls.find_parent_joint(name) for name in controls.body}
        self._readings: dict[tuple[str, str], Array] = {}
        """What Blender says of a bone with the guard on, by its name and the property's."""
        self._track = cache(lambda name, joint: BoneTrack(self._pose(name), self.moves.get(joint)))

    def pose_guarded(self, joint: str) -> Array:
        """Return a joint's poses in the rig's space, with the guard on."""
        return self._track(joint, joint).guarded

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
            pins[name] = Track(self._track(name, control.joint).guarded, self._is_moved)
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

    def _mark_idle_frames(self, opening: Array) -> Array:
        """Flag the frames of those stretches of the guard's motion in which an arm has no part."""
        is_idle = np.ones(len(opening), bool)
        for start, stop in find_runs(self._is_moved):
            is_idle[start:stop] = not opening[start:stop].any()
        return is_idle

    def _get_parent(self, name: str) -> str:
        parent = self._rig.pose.bones[name].parent
        return parent.name if parent else ""

    def _list_measured(self) -> list[str]:
        return [name for name, joint in self._parent_joints.items() if joint is None]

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
        track = self._track(name, control.joint)
        parent = self._get_parent(name)
        parent_joint = self._parent_joints[name]
        if parent_joint is None:
            move = self._readings[parent, "matrix"] @ invert_matrices(self._pose(parent))
            parent_track = BoneTrack(self._pose(parent), move)
        else:
            move = self.moves.get(parent_joint, self._identity)
            parent_track = self._track(parent, parent_joint)
        if not bone.bone.use_inherit_rotation:
            shift = keep_translation(move, track.animated[:, :3, 3])
            parent_track = BoneTrack(self._pose(parent), shift)

        change = measure_change(track, parent_track)
        if control.handling == Handling.TWIST:
            to_rest = np.array(read_rest_matrix(bone).inverted_safe())
            animated = parent_track.animated_inverse @ track.animated
            offsets = measure_twist(to_rest @ animated, to_rest @ change.on_parent)
        elif parent_joint is not None:
            return change.offset
        elif self.controls.is_on_ik_chain(name):
            offsets = keep_rotation(change.offset)
        else:
            offsets = change.offset
        is_needed = self._is_moved & (np.abs(offsets - self._identity).max() > _IK_ERROR)
        return np.where(is_needed[:, None, None], offsets, self._identity)

    def _offset_finger(self, name: str, joint: str) -> Array:
        """Return the offsets of a finger's control that straighten its joint."""
        bones = self._rig.pose.bones
        parent = self.controls.anatomy.skeleton.parent[joint] or ""
        rest = bones[parent].bone.matrix_local.inverted_safe() @ bones[joint].bone.matrix_local
        track = self._track(joint, "")
        offsets = straighten_finger(
            track, self._track(parent, ""), np.array(rest.to_quaternion()), self._openings[joint]
        ).offset
        if name == joint:
            return offsets
        to_control = invert_matrices(self._pose(name)) @ track.animated
        return keep_rotation(to_control @ offsets @ invert_matrices(to_control))

    def _build_tracks(self, name: str, control: Control, offsets: Array) -> Motion:
        """Return a control's tracks: its offsets, after what settles it if it needs that."""
        is_active = ~self._holds_on.get(control.joint, np.False_)
        if control.joint in self._holds_on:
            offsets = np.where(is_active[:, None, None], offsets, self._identity)
        motion = {}
        if control.handling in _PURPOSES:
            settling = Track(self._settle(name), self._is_moved & is_active)
            motion[Channel(_PURPOSES[control.handling], name)] = settling
        motion[Channel(Purpose.OFFSET, name)] = Track(offsets, mark_changed_frames(offsets))
        return motion

    def _settle(self, name: str) -> Array:
        """Return the offsets from a bone's own pose to the one that its constraints give it."""
        bone = self._rig.pose.bones[name].bone
        parent_rest = bone.parent.matrix_local if bone.parent else Matrix()
        parents = self._pose(self._get_parent(name))
        bases = self._readings[name, "matrix_basis"]
        unconstrained = self._pose(name).copy()
        for row in np.flatnonzero(widen_flags(self._is_moved)):
            unconstrained[row] = bone.convert_local_to_pose(
                Matrix(bases[row]),
                bone.matrix_local,
                parent_matrix=Matrix(parents[row]),
                parent_matrix_local=parent_rest,
            )
        return invert_matrices(unconstrained) @ self._pose(name)


def read_bone_matrices(bones: object, name: str) -> Array:
    """Return the (bones, 4, 4) values of a matrix property of some pose bones."""
    # Blender lists a matrix column by column.
    return read_property(bones, name, 16).reshape(-1, 4, 4).swapaxes(1, 2)


def read_rest_matrix(bone: PoseBone) -> Matrix:
    """Return a bone's matrix at rest, in the space of its parent."""
    parent = bone.bone.parent
    rest = bone.bone.matrix_local
    return parent.matrix_local.inverted_safe() @ rest if parent else rest
