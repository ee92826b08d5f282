"""What belongs to a character: its meshes, its hips, the bones of one limb."""

from collections.abc import Iterator, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Bone, Collection, Object

from .lookup import Objects, as_objects
from .records import role_of

SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META"})


def ancestors(obj: Object) -> Iterator[Object]:
    while obj.parent:
        yield (obj := obj.parent)


def holders(obj: Object) -> list[Object]:
    """What moves `obj`, nearest first: the rigs that deform it, then its parents."""
    rigs = [getattr(m, "object", None) for m in obj.modifiers if m.type == "ARMATURE"]
    return [*filter(None, rigs), *ancestors(obj)]


def character_of(obj: Object) -> Object:
    """The armature that `obj` is, or hangs from, or is deformed by; failing that, `obj`."""
    return next((o for o in [obj, *holders(obj)] if o.type == "ARMATURE"), obj)


def has_surface(obj: Object) -> bool:
    return obj.type in SURFACE_TYPES or obj.instance_type != "NONE" or bool(obj.modifiers)


def unless_ours(objects: Sequence[Object]) -> list[Object]:
    """A selection or a collection names cylinders and results only if it holds nothing else."""
    return [obj for obj in objects if not role_of(obj)] or list(objects)


def bodies(given: Objects) -> list[Object]:
    """The objects, with each armature or parent empty replaced by the meshes that it carries.

    A collection stands for what is visible in it.
    """
    objects = as_objects(given)
    if isinstance(given, Collection):
        objects = unless_ours([obj for obj in objects if obj.visible_get()])
    found: dict[Any, None] = dict.fromkeys(filter(has_surface, objects))
    if carriers := {obj for obj in objects if not has_surface(obj)}:
        shapes = {b.custom_shape for rig in carriers if rig.pose for b in rig.pose.bones}
        carried = [
            obj
            for obj in bpy.context.scene.objects
            if has_surface(obj) and not carriers.isdisjoint(holders(obj))
            if obj not in shapes and not role_of(obj)
        ]
        # Hidden parts are spare outfits and proxies, unless there is nothing else.
        found |= dict.fromkeys([obj for obj in carried if obj.visible_get()] or carried)
    return list(found)


def hips_of(rig: Any) -> Bone | None:
    """Up the trunk from the root, the first deforming bone that is well off the floor."""
    bones = [bone for bone in rig.data.bones if bone.use_deform] or list(rig.data.bones)
    if not bones:
        return None
    height = {bone: (rig.matrix_world @ bone.head_local).z for bone in bones}
    knee = np.interp(0.25, [0, 1], [min(height.values()), max(height.values())])
    carried = dict.fromkeys(rig.data.bones, 0)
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


def limb_of(rig: Any, name: str) -> set[str]:
    """The bones of the arm, leg or tail that bone `name` is in.

    The limb ends where a large branch leaves it: fingers are small, the other arm is not.
    """
    bones = rig.data.bones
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
