"""Storing a result's recipe in its stamp, and reading it back."""

from contextlib import suppress
from dataclasses import replace

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.arrays import triple
from ..blender.lookup import Objects, armature_of, as_objects, require_editable
from ..model.migrations import Entries
from ..model.packing import kind_named, packed, unpacked
from ..model.stamps import Role, objects_with, restamp, role_of, stamp_of
from ..model.values import Source
from ..reading.ranges import animated_range
from ..targets.kinds import restore_target
from .baked import Keyed
from .base import Motion, Recipe
from .live import Live
from .pinned import Pinned
from .still import Still

MOTIONS: tuple[type[Motion], ...] = (Still, Live, Pinned, Keyed)


def write_recipe(result: Object, recipe: Recipe) -> None:
    source, entries = recipe.source, packed(recipe)
    if source.object and source.bone:
        bones = armature_of(source.object).bones
        entries["bone_rest"] = _rest_of(source.object, source.bone)
        entries["bone_place"] = [bones.find(source.bone), len(bones)]
    entries["had_object"] = source.object is not None
    restamp(result, recipe=entries)


def read_recipe(result: Object, *, partial: bool = False) -> Recipe:
    """With `partial`, an object that was deleted reads as None and is no cause to refuse."""
    if role_of(result) != Role.RESULT:
        raise ShieldCastError(n_('"{}" is not a Shield Cast result: select a shield'), result.name)
    entries = stamp_of(result)["recipe"]
    source = unpacked(Source, entries["source"])
    if source.object and source.bone:
        source = replace(source, bone=_bone_now(source.object, source.bone, entries))
    target, motion = restore_target(entries["target"]), _restore_motion(entries["motion"])
    lost_source = entries["had_object"] and source.object is None
    lost_skin = motion.pin and motion.pin.object is None
    if (lost_source or lost_skin or not target.is_whole()) and not partial:
        raise ShieldCastError(
            n_('The source or the target of "{}" was deleted: remove it and place it again'),
            result.name,
        )
    return Recipe(source, target, motion, entries["bend"], bool(entries.get("borrowed")))


def is_baked(result: Object) -> bool:
    """For buttons: a result that cannot be read counts, so that a click can say why."""
    try:
        return read_recipe(result, partial=True).is_baked
    except ShieldCastError:
        return True


def recipes_on(volume: Object) -> dict[Object, Recipe]:
    """Those of the scene's results that stand on `volume`, and can still be solved."""
    found = {}
    for result in objects_with(Role.RESULT):
        with suppress(ShieldCastError):
            recipe = read_recipe(result)
            if volume in recipe.target.members():
                found[result] = recipe
    return found


def editable_recipes(results: Objects) -> dict[Object, Recipe]:
    results = as_objects(results)
    if not results:
        raise ShieldCastError(n_("No results are selected: select a shield or a marker"))
    for result in results:
        require_editable(result)
        if result.animation_data and result.animation_data.use_tweak_mode:
            raise ShieldCastError(
                n_('"{}" is in NLA tweak mode: press Tab in the NLA editor'), result.name
            )
    return {result: read_recipe(result) for result in results}


def _restore_motion(entries: Entries) -> Motion:
    return kind_named(entries, MOTIONS).restored(entries, _restore_motion)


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


def is_still_on_moving(recipe: Recipe) -> bool:
    """Whether it stays put while what it was cast from is animated."""
    source = recipe.source.object
    return bool(not recipe.motion.status() and source and animated_range([source]))
