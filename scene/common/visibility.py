"""What is there to be hit: the meshes of characters, the scenery and the shields in view."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...solvers.checks import Array
from .animation import find_animated_paths
from .lookup import Objects, as_objects, deduplicate
from .metadata import STRENGTH, Role, find_whole, get_role, is_artists, is_beam, is_field

HIDING = ("hide_viewport", "hide_render")


def list_layer_objects() -> list[Object]:
    """Until its next update, a view layer lists None for an object that was deleted."""
    return list(filter(None, bpy.context.view_layer.objects))


def may_be_seen(obj: Object) -> bool:
    """Visible now, or hidden only by its keys and so visible at some other time."""
    if obj.visible_get():
        return True
    if not obj.hide_viewport or "hide_viewport" not in find_animated_paths(obj):
        return False
    return obj.name in bpy.context.view_layer.objects and not obj.hide_get()


def list_keyed_hiding(obj: Object) -> list[str]:
    """Which of HIDING keys or drivers change."""
    return sorted(find_animated_paths(obj).intersection(HIDING))


def gather_out_of_view() -> set[Object]:
    """What the 3D viewport in hand does not show, as in Local View."""
    space = bpy.context.space_data
    if not isinstance(space, bpy.types.SpaceView3D):
        return set()
    return {obj for obj in list_layer_objects() if not obj.visible_get(viewport=space)}


class Visibility:
    """Which of some objects are there on the current frame. It is cheap to ask on every frame.

    An object that is never rendered may be a collider. One that keys hide is meant to be gone.
    """

    def __init__(self, objects: Iterable[Object]) -> None:
        self.objects = list(objects)
        self._keyed: list[tuple[int, Object, str]] = []
        self._fields = [(index, obj) for index, obj in enumerate(self.objects) if is_field(obj)]
        for index, obj in enumerate(self.objects):
            for holder in {obj, find_whole(obj)}:
                self._keyed += [(index, holder, path) for path in list_keyed_hiding(holder)]

    @property
    def can_change(self) -> bool:
        """Whether any of them may be missing on some frame."""
        return bool(self._keyed or self._fields)

    def flags(self, depsgraph: Depsgraph | None = None) -> Array:
        """Return whether each is there. Give the `depsgraph` unless it is the context's."""
        shown = np.ones(len(self.objects), bool)
        for index, obj, path in self._keyed:
            if getattr(obj, path):
                shown[index] = False
        for index, volume in self._fields:
            posed = volume.evaluated_get(depsgraph) if depsgraph else volume
            shown[index] &= posed.get(STRENGTH, 1) > 0
        return shown

    def shown(self) -> list[Object]:
        """Return those that are there."""
        return list(compress(self.objects, self.flags()))


SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META"})


def list_parents(obj: Object) -> Iterator[Object]:
    while obj.parent:
        obj = obj.parent
        yield obj


def list_movers(obj: Object) -> list[Object]:
    """What moves `obj`, nearest first: the rigs that deform it, then its parents."""
    rigs = [m.object for m in obj.modifiers if isinstance(m, bpy.types.ArmatureModifier)]
    return [*filter(None, rigs), *list_parents(obj)]


def find_character(obj: Object) -> Object:
    """The armature that `obj` is, or hangs from, or is deformed by; failing that, `obj`."""
    return next((o for o in [obj, *list_movers(obj)] if o.type == "ARMATURE"), obj)


def has_surface(obj: Object) -> bool:
    return obj.type in SURFACE_TYPES or obj.instance_type != "NONE" or bool(obj.modifiers)


def is_fog(obj: Object) -> bool:
    """Whether its materials only fill it. Rays and shots pass, unless it is named as a target."""
    # Nodes that set a material leave an empty slot before it.
    materials = [slot.material for slot in obj.material_slots if slot.material]
    return bool(materials) and all(map(is_only_volume, materials))


def is_only_volume(material: Any) -> bool:
    tree = material.node_tree
    output = tree and (tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE"))
    if not (output and output.inputs["Volume"].is_linked):
        return False
    return all(link.from_node.type == "BSDF_TRANSPARENT" for link in output.inputs["Surface"].links)


def drop_fog(objects: Iterable[Object]) -> list[Object]:
    # Nodes can set materials. This evaluates nothing, as a depsgraph handler may be asking.
    depsgraph = bpy.context.view_layer.depsgraph or bpy.context.evaluated_depsgraph_get()
    return [o for o in objects if not is_fog(o.evaluated_get(depsgraph) if o.modifiers else o)]


def prefer_artists(objects: Sequence[Object]) -> list[Object]:
    """A selection or a collection names volumes and results only if it holds nothing else."""
    return [obj for obj in objects if not get_role(obj)] or list(objects)


def gather_meshes(given: Objects) -> list[Object]:
    """The objects, with each armature or parent empty replaced by the meshes that it carries.

    A collection stands for what is visible in it.
    """
    objects = as_objects(given)
    if isinstance(given, Collection):
        objects = prefer_artists(drop_fog(filter(may_be_seen, objects)))
    found = dict.fromkeys(filter(has_surface, objects))
    if carriers := {obj for obj in objects if not has_surface(obj)}:
        shapes = {b.custom_shape for rig in carriers if rig.pose for b in rig.pose.bones}
        carried = [
            obj
            for obj in bpy.context.scene.objects
            if has_surface(obj) and not carriers.isdisjoint(list_movers(obj))
            if obj not in shapes and not get_role(obj)
        ]
        # Hidden parts are spare outfits and proxies, unless there is nothing else.
        found |= dict.fromkeys(drop_fog(filter(may_be_seen, carried)) or carried)
    return list(found)


def make_storable(objects: Objects) -> tuple[Object, ...] | Collection:
    """A collection stays one, so what joins it later counts. A scene's own cannot be stored."""
    members = as_objects(objects)
    if not isinstance(objects, Collection):
        return tuple(members)
    if objects.is_embedded_data:
        return tuple(drop_fog(obj for obj in members if may_be_seen(obj) and is_artists(obj)))
    return objects


def gather_family_meshes(objects: list[Object]) -> list[Object]:
    """Their meshes, with those of their children."""
    children = [child for obj in objects for child in obj.children_recursive if has_surface(child)]
    children = [child for child in children if may_be_seen(child) and not get_role(child)]
    return deduplicate([*gather_meshes(objects), *drop_fog(children)])


def gather_scenery() -> list[Object]:
    """All of the artist's surfaces that are in view, now or at some other time."""
    unseen = {obj for obj in gather_out_of_view() if not obj.hide_viewport}
    objects = [obj for obj in list_layer_objects() if obj not in unseen]
    return drop_fog(o for o in objects if not get_role(o) and has_surface(o) and may_be_seen(o))


def is_barrier(obj: Object) -> bool:
    """A shield, a part of one, or a force field: what Shields Block adds to the targets."""
    is_shield = get_role(find_whole(obj)) == Role.RESULT and has_surface(obj) and not is_beam(obj)
    return is_shield or is_field(obj)


def gather_barriers() -> list[Object]:
    """Those that are visible, now or at some other time."""
    return [obj for obj in list_layer_objects() if is_barrier(obj) and may_be_seen(obj)]


def is_a_body(obj: Object) -> bool:
    """An armature, or a mesh that one deforms. A prop in its hand is a source like any other."""
    return bool(obj.pose) or any(modifier.type == "ARMATURE" for modifier in obj.modifiers)
