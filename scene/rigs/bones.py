"""Answer questions about one bone: where its limb comes from, and what it is called now."""

import re
from typing import Any

from bpy.types import Bone, Object

from ..common.arrays import as_triple
from ..common.formats import Entries
from ..common.lookup import get_armature
from .names import is_twist_name


def is_in_visible_collection(bone: Any) -> bool:
    """Return whether a bone is in a visible bone collection, or in none at all."""
    if not bone.collections:
        return True
    return any(collection.is_visible_effectively for collection in bone.collections)


def find_elbow(bone: Any, *, is_edit_bone: bool) -> str:
    """Return the name of the parent whose head is the joint before a bone's own, or ""."""
    head = "head" if is_edit_bone else "head_local"
    parents = bone.parent_recursive
    if not bone.use_deform:
        # A control's parents are no limb.
        parents = parents[:1]
    for parent in parents:
        # A twist or palm bone may start where its parent does.
        is_apart = (getattr(parent, head) - getattr(bone, head)).length > 1e-3 * bone.length
        if is_apart and not _is_later_segment(parent, bone) and not is_twist_name(parent.name):
            return parent.name
    return ""


def _is_later_segment(parent: Bone, bone: Bone) -> bool:
    """Return whether `parent` is a second or later segment of a bone that `bone` is no part of.

    Rigify splits a forearm into DEF-forearm.L and DEF-forearm.L.001, and the elbow is the first.
    """
    stem = re.sub(r"\.\d{3}$", "", parent.name)
    is_split = stem != parent.name and stem.startswith("DEF-") and not bone.name.startswith(stem)
    return bool(is_split and parent.parent and parent.parent.name.startswith(stem))


# Blender does not rename a bone inside a custom property, and another bone may take its name. So a
# stored bone is known by where it rests, and among bones that rest alike by its index.


def build_bone_hints(rig: Object, name: str) -> Entries:
    """Return the entries to store, from which `find_stored_bone` knows a bone again."""
    bones = get_armature(rig).bones
    return {"bone_rest": _read_rest_ends(rig, name), "bone_place": [bones.find(name), len(bones)]}


def find_stored_bone(rig: Object, stored_name: str, hints: Entries) -> str:
    """Return the present name of a stored bone, or `stored_name` if that cannot be told."""
    bones = get_armature(rig).bones
    rest_ends = hints["bone_rest"]
    index, bone_count = hints.get("bone_place", (-1, -1))
    candidates = [stored_name]
    if bone_count == len(bones) and index >= 0:
        candidates.insert(0, bones[index].name)
    for candidate in candidates:
        if _read_rest_ends(rig, candidate) == rest_ends:
            return candidate
    matches = [bone.name for bone in bones if _read_rest_ends(rig, bone.name) == rest_ends]
    return matches[0] if len(matches) == 1 else stored_name


def _read_rest_ends(rig: Object, name: str) -> list[float]:
    """Return a bone's head and tail at rest as six numbers, or none if there is no such bone."""
    bone = get_armature(rig).bones.get(name)
    return [*as_triple(bone.head_local), *as_triple(bone.tail_local)] if bone else []
