"""Decide which bones need a guard constraint, and what each constraint has to copy.

A plain bone gets a change on top of its own pose. One that the rig's own constraints place might
not follow its parent, so it gets its whole pose. A joint is a bone that deforms the skin, and a
mechanism is one that does not. Matrices are (F, 4, 4), one for each frame.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import KinematicConstraint, Object, PoseBone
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
from ....solvers.matrices import invert_matrices
from ...common.metadata import Role, get_role
from ...rigs.anatomy import Anatomy
from ..sampling.samples import Samples


class BoneConstraint(NamedTuple):
    """A Copy Transforms constraint that a guard is to add, with the motion of its target."""

    holder: Object | PoseBone
    """What gets the constraint."""
    matrices: Array
    """What it copies, in the space that `settings` imply."""
    away: Array
    """(F,) whether it is needed on each frame."""
    settings: dict[str, Any]
    """The properties to set on the constraint."""


class Handle(NamedTuple):
    """The target or the pole of an IK constraint. Blender solves IK last, so it has to go along."""

    owner: Object
    bone: str
    """The bone of `owner` that is the handle. Empty if the object itself is."""
    leader: str
    """The joint that it goes along with."""


class _IKChain(NamedTuple):
    constraint: KinematicConstraint
    joints: list[str]
    """From its tip up, as far as a guard moves it."""


def find_ik_handles(anatomy: Anatomy) -> list[Handle]:
    """Return the IK targets and poles that a guard has to move, less any that are linked."""
    handles = []
    for constraint, joints in _find_ik_chains(anatomy):
        if constraint.target:
            handles.append(Handle(constraint.target, constraint.subtarget, joints[0]))
        if constraint.pole_target:
            handles.append(Handle(constraint.pole_target, constraint.pole_subtarget, joints[-1]))
    return [handle for handle in handles if not handle.owner.library]


def plan_bone_constraints(
    anatomy: Anatomy, samples: Samples, acting: Acting, scale: float
) -> list[BoneConstraint]:
    """Return the constraints that make the rig do the `acting`. This changes nothing.

    `samples` has the animated poses. `scale` is a person's metre, as a length in the rig's space.
    """
    rig = anatomy.rig
    bones = rig.pose.bones
    rig_to_world = samples.poses[rig]
    world_to_rig = invert_matrices(rig_to_world)

    # A move takes a bone from its animated pose to its guarded one, in the rig's space.
    moves = {}
    for joints, move in zip(anatomy.parts, acting.moves, strict=True):
        moves |= dict.fromkeys(joints, move_to_matrices(move, scale))
    leaders = _find_leaders(anatomy)
    moves |= {name: moves[leader] for name, leader in leaders.items()}

    constraints = []
    for handle in find_ik_handles(anatomy):
        move = moves[handle.leader]
        constraints.append(_plan_handle(handle, move, rig, world_to_rig, samples))
        if handle.owner == rig and handle.bone in bones:
            moves[handle.bone] = move

    # The track with no name is that of the rig itself, which stands in for a missing parent.
    tracks = {"": BoneTrack(world_to_rig @ rig_to_world, None)}

    def read_track(name: str) -> BoneTrack:
        if name not in tracks:
            animated = world_to_rig @ samples.bones[rig][:, bones.find(name)]
            tracks[name] = BoneTrack(animated, moves.get(name))
        return tracks[name]

    openings = {}
    for limb, opening in zip(anatomy.limbs, acting.openings, strict=True):
        openings |= dict.fromkeys(limb.fingers, opening)
    in_ik_chains = set()
    for chain in _find_ik_chains(anatomy):
        in_ik_chains.update(chain.joints)
    skipped = _find_followers(anatomy, leaders)
    skipped.update(constraint.holder.name for constraint in constraints)

    for name in moves | openings:
        if name in skipped:
            continue
        bone = bones[name]
        parent_name = bone.parent.name if bone.parent else ""
        track = read_track(name)
        parent_track = read_track(parent_name)
        if name in openings:
            rest_rotation = _read_rest_rotation(bone)
            change = straighten_finger(track, parent_track, rest_rotation, openings[name])
        else:
            change = measure_change(track, parent_track)

        is_away = mark_changed_frames(change.offset)
        if name in in_ik_chains or _may_leave_parent(bone):
            if name in moves:
                is_away |= mark_changed_frames(moves[name])
            space = {"owner_space": "CUSTOM", "space_object": rig, "space_subtarget": parent_name}
            constraints.append(BoneConstraint(bone, change.on_parent, is_away, space))
        else:
            constraints.append(
                BoneConstraint(bone, change.offset, is_away, {"mix_mode": "AFTER_FULL"})
            )
    return [constraint for constraint in constraints if constraint.away.any()]


def _plan_handle(
    handle: Handle, move: Array, rig: Object, world_to_rig: Array, samples: Samples
) -> BoneConstraint:
    """Return the constraint that gives an IK handle the same `move` as its leader."""
    owner = handle.owner
    bone = owner.pose.bones.get(handle.bone) if owner.pose else None
    if bone:
        animated = samples.bones[owner][:, owner.pose.bones.find(handle.bone)]
    else:
        animated = samples.poses[owner]
    guarded = move @ world_to_rig @ animated
    is_away = mark_changed_frames(move)
    if owner == rig and bone:
        return BoneConstraint(bone, guarded, is_away, {"owner_space": "POSE"})
    return BoneConstraint(bone or owner, samples.poses[rig] @ guarded, is_away, {})


def _may_leave_parent(bone: PoseBone) -> bool:
    """Return whether the bone is hinged, or has a constraint that is not a guard's."""
    if not bone.bone.use_inherit_rotation:
        return True
    targets = [getattr(constraint, "target", None) for constraint in bone.constraints]
    return any(get_role(target) != Role.LAYER for target in targets)


def _read_rest_rotation(bone: PoseBone) -> Array:
    """Return the bone's rotation at rest, in the space of its parent, as a (4,) quaternion."""
    parent = bone.bone.parent
    rest = parent.matrix_local.inverted_safe() @ bone.bone.matrix_local if parent else Matrix()
    return np.array(rest.to_quaternion())


def _list_moved_joints(anatomy: Anatomy) -> list[str]:
    joints = []
    for part in anatomy.parts:
        joints += part
    return joints


def _find_leaders(anatomy: Anatomy) -> dict[str, str]:
    """Return the bones that have to move as some joint does, each with the name of that joint.

    On a rig such as Rigify's, the fingers, the face and props hang from mechanisms. A mechanism's
    leader is the joint that lies in the same place.
    """
    skeleton = anatomy.skeleton
    bones = anatomy.rig.pose.bones
    joints = set(_list_moved_joints(anatomy))
    carried = set()
    for joint in joints:
        carried.update(skeleton.branch(joint))
    parents = [bones[name].parent for name in sorted(carried)]
    parents += [bones.get(child.parent_bone) for child in anatomy.rig.children]

    leaders = {}
    for bone in parents:
        while bone and skeleton.twin(bone.name) not in joints:
            bone = bone.parent
        if bone:
            leaders[bone.name] = skeleton.twin(bone.name)

    # A constraint is relative to its bone's parent, so the bones between two must be known too.
    for name in [*leaders, *sorted(joints)]:
        leader = None
        for ancestor in reversed(bones[name].parent_recursive):
            if leader or ancestor.name in leaders or ancestor.name in joints:
                twin = skeleton.twin(ancestor.name)
                leader = leaders.setdefault(ancestor.name, twin if twin in joints else leader)
    return leaders


def _find_followers(anatomy: Anatomy, leaders: Mapping[str, str]) -> set[str]:
    """Return the joints that need no constraint, as a mechanism that has one drives them.

    Left alone, they keep the rig's own twists and stretches.
    """
    part_by_joint = {}
    for part in anatomy.parts:
        part_by_joint |= dict.fromkeys(part, part)
    followers = set()
    for name, leader in leaders.items():
        if name not in part_by_joint:
            followers |= set(part_by_joint[leader]) & set(anatomy.skeleton.find_driven_bones(name))
    return followers


def _find_ik_chains(anatomy: Anatomy) -> Iterator[_IKChain]:
    """Yield the IK constraints on the joints that a guard moves."""
    joints = _list_moved_joints(anatomy)
    for joint in joints:
        bone = anatomy.rig.pose.bones[joint]
        for constraint in bone.constraints:
            if not isinstance(constraint, KinematicConstraint):
                continue
            chain = [bone] if constraint.use_tail else []
            chain += bone.parent_recursive
            # A count of 0 means all the way to the root.
            chain = chain[: constraint.chain_count or None]
            moved = [link.name for link in chain if link.name in joints]
            yield _IKChain(constraint, moved or [joint])
