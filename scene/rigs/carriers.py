"""Find the bone that carries a rigid thing: as its parent, by a constraint, or by its weights."""

from bpy.types import ArmatureModifier, Constraint, Object

from ..common.lookup import get_mesh
from ..common.visibility import find_character, list_parents

_CARRYING = {"CHILD_OF", "COPY_TRANSFORMS", "ARMATURE"}
_VERTICES_LOOKED_AT = 200


def find_carrier(obj: Object, rig: Object) -> str:
    """Return the name of the one bone of `rig` that moves all of the object, or "" if none does."""
    if find_armature_modifiers(obj, rig):
        return _find_only_weighted_bone(obj, rig)
    for holder in [obj, *list_parents(obj)]:
        for constraint in reversed(holder.constraints):
            bone = find_followed_bone(constraint, rig)
            if bone:
                return bone
        if holder.parent == rig:
            is_on_bone = holder.parent_type == "BONE" and holder.parent_bone in rig.pose.bones
            return holder.parent_bone if is_on_bone else ""
    return ""


def find_wielder(obj: Object) -> Object:
    """Return the rig that the object is, or that carries it in any way, or else the object."""
    for holder in [obj, *list_parents(obj)]:
        if holder.pose:
            break
        for constraint in reversed(holder.constraints):
            for entry in getattr(constraint, "targets", [constraint]):
                rig = getattr(entry, "target", None)
                if rig and rig.pose and find_followed_bone(constraint, rig):
                    return rig
    return find_character(obj)


def find_followed_bone(constraint: Constraint, rig: Object) -> str:
    """Return the name of the bone of `rig` that a constraint fixes its owner to, or ""."""
    if constraint.type not in _CARRYING or not constraint.enabled or constraint.influence < 1:
        return ""
    # An Armature constraint has a list of targets, and the others are their own.
    entries = list(getattr(constraint, "targets", [constraint]))
    if len(entries) != 1 or getattr(entries[0], "target", None) != rig:
        return ""
    bone = getattr(entries[0], "subtarget", "")
    return bone if bone in rig.pose.bones else ""


def find_armature_modifiers(obj: Object, rig: Object) -> list[ArmatureModifier]:
    """Return the modifiers by which `rig` deforms the object."""
    return [
        modifier
        for modifier in obj.modifiers
        if isinstance(modifier, ArmatureModifier) and modifier.object == rig
    ]


def _find_only_weighted_bone(obj: Object, rig: Object) -> str:
    if obj.type != "MESH":
        return ""
    vertices = get_mesh(obj).vertices
    names = obj.vertex_groups.keys()
    bones = set()
    for index in range(0, len(vertices), len(vertices) // _VERTICES_LOOKED_AT + 1):
        weighted = [names[entry.group] for entry in vertices[index].groups if entry.weight > 1e-3]
        bones.update([name for name in weighted if name in rig.pose.bones] or [""])
        if len(bones) > 1:
            return ""
    return bones.pop() if bones else ""
