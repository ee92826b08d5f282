"""The bones of the arm that belongs to a shield."""

from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Object, PoseBone

from ....solvers.checks import Array
from ....solvers.planning.arms import Arm
from ....solvers.quaternions import of_matrices
from ...blender.arrays import as_array
from ...blender.lookup import armature_of
from ...model.choices import Aim
from ...model.values import Source
from ...reading.rays import sighting_of
from ...reading.skeleton import Skeleton


class ArmBones(NamedTuple):
    rig: Object
    names: list[str]
    """The upper arm, the forearm and the hand."""
    trunk: str

    @property
    def bones(self) -> list[PoseBone]:
        return [self.rig.pose.bones[name] for name in self.names]

    def read(self, depsgraph: Depsgraph) -> Array:
        """(4, 4, 4) the three bones and the trunk, in the world."""
        posed = self.rig.evaluated_get(depsgraph)
        names = [*self.names, self.trunk]
        return as_array(posed.matrix_world @ posed.pose.bones[name].matrix for name in names)

    def over_time(self, matrices: Array) -> Arm:
        """From a reading for each frame."""
        turns = np.stack([of_matrices(matrices[:, bone, :3, :3]) for bone in range(3)], axis=1)
        bones = armature_of(self.rig).bones
        shoulder, trunk = bones[self.names[0]].head_local, bones[self.trunk]
        # Out to the side is away from the line of the spine.
        spine = trunk.head_local - trunk.parent.head_local if trunk.parent else trunk.vector
        side = shoulder - trunk.head_local
        side = trunk.matrix_local.to_3x3().inverted_safe() @ (side - side.project(spine))
        outward = matrices[:, 3, :3, :3] @ np.array(side, float)
        return Arm(matrices[:, :3, :3, 3], turns, outward)


def arm_behind(source: Source) -> ArmBones | None:
    """None unless the source is a hand, with a forearm and an upper arm that can be turned."""
    rig = source.object
    if not rig or not source.bone:
        return None
    skeleton = Skeleton(rig)
    names = [sighting_of(rig, source.bone, Aim.RADIAL).bone]
    for _ in range(2):
        names.insert(0, names[0] and sighting_of(rig, names[0], Aim.AUTO).elbow)
    trunk = skeleton.chest()
    if not names[0] or not trunk or names[0] in [trunk, *skeleton.ancestors(trunk)]:
        return None
    # Rigify's deforming bones follow these, in IK and in FK.
    leaders = [name.replace("DEF-", "ORG-", 1) for name in names]
    arm = ArmBones(rig, leaders if all(n in rig.pose.bones for n in leaders) else names, trunk)
    # Blender solves IK after all other constraints.
    is_solved = any(
        c.type == "IK" and c.enabled and c.influence for bone in arm.bones for c in bone.constraints
    )
    return None if is_solved else arm
