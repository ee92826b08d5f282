"""From the moves of a body's parts to a layer for each bone that has to be told.

A plain bone gets a change on top of its own pose. One that constraints place might not follow its
parent, so it gets its whole pose.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import KinematicConstraint, Object, PoseBone
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.guard.acting import Acting
from ....solvers.quaternions import blend, compose, decompose
from ...common.metadata import Role, role_of
from ...rigs.anatomy import Anatomy
from ..sampling.take import Take

_OPEN = 0.8
"""How far the fingers straighten for a block."""
_STILL = 1e-5


class BoneLayer(NamedTuple):
    holder: Object | PoseBone
    matrices: Array
    away: Array
    settings: dict[str, Any]
    """Of a Copy Transforms constraint."""


class Handle(NamedTuple):
    """The target or the pole of an IK constraint. Blender solves IK last, so it has to go along."""

    owner: Object
    bone: str
    leader: str


def handles_of(anatomy: Anatomy) -> list[Handle]:
    return [
        Handle(owner, bone, leader)
        for chain, solver in _ik_chains(anatomy)
        for owner, bone, leader in (
            (solver.target, solver.subtarget, chain[0]),
            (solver.pole_target, solver.pole_subtarget, chain[-1]),
        )
        if owner and not owner.library
    ]


def bone_layers(anatomy: Anatomy, take: Take, acting: Acting, scale: float) -> list[BoneLayer]:
    """`scale` is that of the figure, in the rig's space."""
    rig = anatomy.rig
    bones = rig.pose.bones
    world = take.poses[rig]
    to_rig = np.linalg.pinv(world)
    ones = np.ones((len(world), 3))
    moves = {
        joint: compose(move.origin * scale, move.turn, ones)
        for part, move in zip(anatomy.parts, acting.moves, strict=True)
        for joint in part
    }
    leaders = _leaders(anatomy)
    moves |= {name: moves[leader] for name, leader in leaders.items()}
    layers = []
    for owner, name, leader in handles_of(anatomy):
        holder = owner.pose.bones.get(name) if owner.pose else None
        own = take.bones[owner][:, owner.pose.bones.find(name)] if holder else take.poses[owner]
        wanted = moves[leader] @ to_rig @ own
        away = _differs(moves[leader])
        if owner == rig and holder:
            moves[name] = moves[leader]
            layers.append(BoneLayer(holder, wanted, away, {"owner_space": "POSE"}))
        else:
            layers.append(BoneLayer(holder or owner, world @ wanted, away, {}))

    def posed(bone: PoseBone | None, moved: bool) -> Array:
        own = to_rig @ take.bones[rig][:, bones.find(bone.name)] if bone else to_rig @ world
        return moves[bone.name] @ own if moved and bone and bone.name in moves else own

    solved = {name for chain, _ in _ik_chains(anatomy) for name in chain}
    openings = {
        finger: opening
        for limb, opening in zip(anatomy.limbs, acting.openings, strict=True)
        for finger in limb.fingers
    }
    skipped = _followers(anatomy, leaders) | {layer.holder.name for layer in layers}
    for bone in (bones[name] for name in {**moves, **openings} if name not in skipped):
        before = np.linalg.pinv(posed(bone.parent, False)) @ posed(bone, False)
        if bone.name in openings:
            after = _straightened(bone, before, openings[bone.name])
        else:
            after = np.linalg.pinv(posed(bone.parent, True)) @ posed(bone, True)
        change = np.linalg.pinv(before) @ after
        away = _differs(change)
        is_placed = any(role_of(getattr(c, "target", None)) != Role.LAYER for c in bone.constraints)
        if is_placed or bone.name in solved or not bone.bone.use_inherit_rotation:
            parent = bone.parent.name if bone.parent else ""
            settings = {"owner_space": "CUSTOM", "space_object": rig, "space_subtarget": parent}
            away |= _differs(moves.get(bone.name, change))
            layers.append(BoneLayer(bone, after, away, settings))
        else:
            layers.append(BoneLayer(bone, change, away, {"mix_mode": "AFTER_FULL"}))
    return [layer for layer in layers if layer.away.any()]


def _leaders(anatomy: Anatomy) -> dict[str, str]:
    """The mechanisms that fingers, a face or props hang from, each with the joint that it is at."""
    skeleton = anatomy.skeleton
    bones = anatomy.rig.pose.bones
    joints = {joint for part in anatomy.parts for joint in part}
    carried = {name for joint in joints for name in skeleton.branch(joint)}
    holders = [bones[name].parent for name in sorted(carried)]
    holders += [bones.get(child.parent_bone) for child in anatomy.rig.children]
    leaders = {}
    for holder in filter(None, holders):
        line = [bone.name for bone in (holder, *holder.parent_recursive)]
        if name := next((name for name in line if skeleton.twin(name) in joints), None):
            leaders[name] = skeleton.twin(name)
    # A layer is relative to its bone's parent, so those between two layers must be known too.
    for name in [*leaders, *sorted(joints)]:
        leader = None
        for bone in reversed(bones[name].parent_recursive):
            twin = skeleton.twin(bone.name)
            if leader or bone.name in leaders or bone.name in joints:
                leader = leaders.setdefault(bone.name, twin if twin in joints else leader)
    return leaders


def _followers(anatomy: Anatomy, leaders: Mapping[str, str]) -> set[str]:
    """The joints that their own mechanisms bring along, with the rig's twists and stretches."""
    part_of = {joint: part for part in anatomy.parts for joint in part}
    return {
        joint
        for name, leader in leaders.items()
        if name not in part_of
        for joint in set(part_of[leader]) & set(anatomy.skeleton.driven_by(name))
    }


def _ik_chains(anatomy: Anatomy) -> Iterator[tuple[list[str], KinematicConstraint]]:
    """Each from its tip, as far as a guard moves it, with its constraint."""
    joints = [joint for part in anatomy.parts for joint in part]
    for bone in (anatomy.rig.pose.bones[joint] for joint in joints):
        for solver in (c for c in bone.constraints if isinstance(c, KinematicConstraint)):
            line = [bone, *bone.parent_recursive][not solver.use_tail :]
            chain = [own.name for own in line[: solver.chain_count or None] if own.name in joints]
            yield chain or [bone.name], solver


def _straightened(bone: PoseBone, poses: Array, shares: Array) -> Array:
    """Poses on its parent, turned toward its rest."""
    parent = bone.bone.parent
    rest = parent.matrix_local.inverted_safe() @ bone.bone.matrix_local if parent else Matrix()
    locations, turns, scales = decompose(poses)
    straight = blend(turns, np.array([rest.to_quaternion()]), shares * _OPEN)
    return np.where(shares[:, None, None] > 0, compose(locations, straight, scales), poses)


def _differs(changes: Array) -> Array:
    sizes = np.abs(changes - np.eye(4))
    return (sizes * (1, 1, 1, 0.01)).max(axis=(1, 2)) > _STILL
