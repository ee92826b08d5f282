"""The parts of a skeleton: its hips, and the bones of one limb."""

import numpy as np
from bpy.types import Bone, Object

from ..blender.lookup import armature_of


def hips_of(rig: Object) -> Bone | None:
    """Up the trunk from the root, the first deforming bone that is well off the floor."""
    bones = [bone for bone in armature_of(rig).bones if bone.use_deform] or list(
        armature_of(rig).bones
    )
    if not bones:
        return None
    height = {bone: (rig.matrix_world @ bone.head_local).z for bone in bones}
    knee = np.interp(0.25, [0, 1], [min(height.values()), max(height.values())])
    carried = dict.fromkeys(armature_of(rig).bones, 0)
    for bone in bones:
        for carrier in [bone, *bone.parent_recursive]:
            carried[carrier] += 1
    root = bone = max((b for b in carried if not b.parent), key=carried.__getitem__)
    while height.get(bone, -np.inf) < knee:
        if not bone.children:
            return root
        bone = max(bone.children, key=carried.__getitem__)
    # A chain of one or two bones has no hips apart from its root.
    return bone if bone.children else root


def limb_of(rig: Object, name: str) -> set[str]:
    """The bones of the arm, leg or tail that bone `name` is in.

    The limb ends where a large branch leaves it: fingers are small, the other arm is not.
    """
    bones = armature_of(rig).bones
    if name not in bones:
        return set()
    heads = np.array([bone.head_local for bone in bones])
    small = 0.15 * np.linalg.norm(np.ptp(heads, axis=0))

    def is_large(branch: Bone) -> bool:
        reaches = (b.head_local - branch.head_local for b in branch.children_recursive)
        return any(reach.length > small for reach in reaches)

    seeds = [bones[name]]
    if not seeds[0].use_deform:
        # A control bone has no skin; the deforming bones that it sits on do.
        head = rig.pose.bones[name].head
        near = (b.bone for b in rig.pose.bones if (b.head - head).length < small / 20)
        seeds += [bone for bone in near if bone.use_deform]
    limb = set()
    for top in seeds:
        while top.parent and top.parent.parent:
            if any(is_large(other) for other in top.parent.children if other != top):
                break
            top = top.parent
        limb |= {bone.name for bone in [top, *top.children_recursive]}
    return limb
