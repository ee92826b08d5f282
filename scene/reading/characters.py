"""What belongs to a character: its rig and its meshes."""

from collections.abc import Iterator, Sequence

import bpy
from bpy.types import Collection, Object

from ..blender.lookup import Objects, as_objects
from ..model.stamps import Role, is_beam, is_field, role_of, whole_of
from .visibility import layer_objects, left_out_of_view, may_be_seen

SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META"})


def ancestors(obj: Object) -> Iterator[Object]:
    while obj.parent:
        obj = obj.parent
        yield obj


def holders(obj: Object) -> list[Object]:
    """What moves `obj`, nearest first: the rigs that deform it, then its parents."""
    rigs = [m.object for m in obj.modifiers if isinstance(m, bpy.types.ArmatureModifier)]
    return [*filter(None, rigs), *ancestors(obj)]


def character_of(obj: Object) -> Object:
    """The armature that `obj` is, or hangs from, or is deformed by; failing that, `obj`."""
    return next((o for o in [obj, *holders(obj)] if o.type == "ARMATURE"), obj)


def has_surface(obj: Object) -> bool:
    return obj.type in SURFACE_TYPES or obj.instance_type != "NONE" or bool(obj.modifiers)


def unless_ours(objects: Sequence[Object]) -> list[Object]:
    """A selection or a collection names volumes and results only if it holds nothing else."""
    return [obj for obj in objects if not role_of(obj)] or list(objects)


def bodies(given: Objects) -> list[Object]:
    """The objects, with each armature or parent empty replaced by the meshes that it carries.

    A collection stands for what is visible in it.
    """
    objects = as_objects(given)
    if isinstance(given, Collection):
        objects = unless_ours([obj for obj in objects if may_be_seen(obj)])
    found = dict.fromkeys(filter(has_surface, objects))
    if carriers := {obj for obj in objects if not has_surface(obj)}:
        shapes = {b.custom_shape for rig in carriers if rig.pose for b in rig.pose.bones}
        carried = [
            obj
            for obj in bpy.context.scene.objects
            if has_surface(obj) and not carriers.isdisjoint(holders(obj))
            if obj not in shapes and not role_of(obj)
        ]
        # Hidden parts are spare outfits and proxies, unless there is nothing else.
        found |= dict.fromkeys([obj for obj in carried if may_be_seen(obj)] or carried)
    return list(found)


def meshes_of(objects: list[Object]) -> list[Object]:
    """Their meshes, with those of their children."""
    children = [child for obj in objects for child in obj.children_recursive if has_surface(child)]
    children = [child for child in children if may_be_seen(child) and not role_of(child)]
    return list(dict.fromkeys([*bodies(objects), *children]))


def scenery() -> list[Object]:
    """All of the artist's surfaces that are in view, now or at some other time."""
    unseen = {obj for obj in left_out_of_view() if not obj.hide_viewport}
    objects = [obj for obj in layer_objects() if obj not in unseen]
    return [obj for obj in objects if not role_of(obj) and has_surface(obj) and may_be_seen(obj)]


def is_barrier(obj: Object) -> bool:
    """A shield, a part of one, or a force field: what Shields Block adds to the targets."""
    is_shield = role_of(whole_of(obj)) == Role.RESULT and has_surface(obj) and not is_beam(obj)
    return is_shield or is_field(obj)


def barriers() -> list[Object]:
    """Those that are visible, now or at some other time."""
    return [obj for obj in layer_objects() if is_barrier(obj) and may_be_seen(obj)]
