"""A result's source, stored so that renaming does not lose it."""

from dataclasses import replace

from bpy.types import Object

from ..blender.arrays import triple
from ..blender.lookup import armature_of
from ..model.migrations import Entries
from ..model.packing import unpacked
from ..model.stamps import stamp_of, whole_of
from ..model.values import Source
from .characters import barriers
from .skeleton import Skeleton


def source_notes(source: Source) -> Entries:
    """Entries for its recipe: to notice a deleted object, and to find a renamed bone."""
    notes: Entries = {"had_object": source.object is not None}
    if source.object and source.bone:
        bones = armature_of(source.object).bones
        notes["bone_rest"] = _rest_of(source.object, source.bone)
        notes["bone_place"] = [bones.find(source.bone), len(bones)]
    return notes


def stored_source(recipe: Entries) -> Source:
    source = unpacked(Source, recipe["source"])
    if source.object and source.bone:
        return replace(source, bone=_bone_now(source.object, source.bone, recipe))
    return source


def shields_that_block() -> list[Object]:
    """For rays. A result whose own ray shields block is left out, or it would block itself."""
    return [obj for obj in barriers() if not _recipe_of(obj).get("target", {}).get("shields")]


def is_held_by(shield: Object, source: Source) -> bool:
    """Whether it is the shield of the very hand, or object, that `source` is."""
    if not source.object or not (recipe := _recipe_of(shield)):
        return False
    own = stored_source(recipe)
    if own.object != source.object or not (own.bone and source.bone):
        return (own.object, own.bone) == (source.object, source.bone)
    skeleton = Skeleton(source.object)
    return own.bone in skeleton.head and skeleton.stands_for(own.bone) == skeleton.stands_for(
        source.bone
    )


def _recipe_of(obj: Object) -> Entries:
    return stamp_of(whole_of(obj)).get("recipe", {})


def _rest_of(rig: Object, name: str) -> list[float]:
    bone = armature_of(rig).bones.get(name)
    return [*triple(bone.head_local), *triple(bone.tail_local)] if bone else []


def _bone_now(rig: Object, name: str, entries: Entries) -> str:
    """Blender does not rename a bone inside a custom property, and another may take its name.

    So a bone is known by where it rests, and among bones that rest alike by its place in the list.
    """
    bones, rest = armature_of(rig).bones, entries["bone_rest"]
    place, count = entries.get("bone_place", (-1, -1))
    likely = [bones[place].name, name] if count == len(bones) and place >= 0 else [name]
    for candidate in likely:
        if _rest_of(rig, candidate) == rest:
            return candidate
    twins = [bone.name for bone in bones if _rest_of(rig, bone.name) == rest]
    return twins[0] if len(twins) == 1 else name
