"""Find what is there to be hit: the meshes of characters, the scenery and the shields in view.

Within `go_by_render`, visible means that a render shows it. Elsewhere the viewport must.
A set can have thousands of plain props, so each loop over the scene does its cheapest test first.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Depsgraph, Object

from ...solvers.checks import Array
from .animation import find_animated_paths
from .lookup import Objects, as_objects, deduplicate
from .metadata import (
    METADATA_KEY,
    STRENGTH,
    Role,
    find_whole,
    get_role,
    is_artists,
    is_beam,
    is_field,
    is_strapped,
)
from .rendered import is_going_by_render, is_in_render_layers, is_rendered, walk_layer_collections

HIDING_PATHS = ("hide_viewport", "hide_render")
"""The properties with which keys or drivers can hide an object."""
SURFACE_TYPES = frozenset({"MESH", "CURVE", "SURFACE", "FONT", "META"})


# What is visible.


def list_layer_objects() -> list[Object]:
    """Return the objects that may be visible: the view layer's, or for a render the scene's."""
    if is_going_by_render():
        return bpy.context.scene.objects[:]
    # Until its next update, a view layer lists None for an object that was deleted.
    return list(filter(None, bpy.context.view_layer.objects))


def may_be_seen(obj: Object) -> bool:
    """Return whether the object is visible now, or is hidden only by its keys or drivers."""
    if is_going_by_render():
        return is_rendered(obj) and (obj.visible_camera or not is_artists(obj))
    if obj.visible_get():
        return True
    if not obj.hide_viewport or "hide_viewport" not in find_animated_paths(obj):
        return False
    return obj.name in bpy.context.view_layer.objects and not obj.hide_get()


def _is_in_the_way(obj: Object) -> bool:
    """Return whether the object is visible, or for a fight is a collider of Blender's physics."""
    if may_be_seen(obj):
        return True
    if not (is_going_by_render() and is_in_render_layers(obj)):
        return False
    return bool(obj.rigid_body) or any(modifier.type == "COLLISION" for modifier in obj.modifiers)


def list_keyed_hiding(obj: Object) -> list[str]:
    """Return those of the object's hiding properties that keys or drivers change."""
    return sorted(find_animated_paths(obj).intersection(HIDING_PATHS))


def gather_out_of_view() -> set[Object]:
    """Return the objects that Local View or a collection's eye hides, which still have a pose."""
    if is_going_by_render():
        return set()
    space = bpy.context.space_data
    if isinstance(space, bpy.types.SpaceView3D):
        return {obj for obj in list_layer_objects() if not obj.visible_get(viewport=space)}
    members = set()
    for *_, last in walk_layer_collections(bpy.context.view_layer.layer_collection):
        if last.hide_viewport and not last.exclude:
            members.update(last.collection.all_objects)
    return {obj for obj in members if not obj.visible_get()}


class Visibility:
    """Tells which of some objects are there on the current frame, cheaply enough for every frame.

    One that is always hidden was asked for by name. One that keys hide is meant to be gone.
    """

    def __init__(self, objects: Iterable[Object]) -> None:
        self.objects = list(objects)
        self._fields: list[tuple[int, Object]] = []
        self._keyed_hiding: list[tuple[int, Object, str]] = []
        for index, obj in enumerate(self.objects):
            if is_field(obj):
                self._fields.append((index, obj))
            for holder in {obj, find_whole(obj)}:
                for path in list_keyed_hiding(holder):
                    self._keyed_hiding.append((index, holder, path))

    @property
    def can_change(self) -> bool:
        """Whether any of the objects may be missing on some frame."""
        return bool(self._keyed_hiding or self._fields)

    def read_flags(self, depsgraph: Depsgraph | None = None) -> Array:
        """Return (N,) whether each object is there in `depsgraph`, by default the context's."""
        is_shown = np.ones(len(self.objects), bool)
        for index, holder, path in self._keyed_hiding:
            if getattr(holder, path):
                is_shown[index] = False
        for index, volume in self._fields:
            posed = volume.evaluated_get(depsgraph) if depsgraph else volume
            is_shown[index] &= posed.get(STRENGTH, 1) > 0
        return is_shown

    def list_shown(self) -> list[Object]:
        """Return the objects that are there."""
        return list(compress(self.objects, self.read_flags()))


# What moves an object.


def list_parents(obj: Object) -> Iterator[Object]:
    """Yield the object's parent, that one's parent, and so on."""
    while obj.parent:
        obj = obj.parent
        yield obj


def list_movers(obj: Object) -> list[Object]:
    """Return what moves the object, nearest first: the rigs that deform it, then its parents."""
    rigs = [
        modifier.object
        for modifier in obj.modifiers[:]
        if isinstance(modifier, bpy.types.ArmatureModifier) and modifier.object
    ]
    return [*rigs, *list_parents(obj)]


def find_character(obj: Object) -> Object:
    """Return the armature that the object is, hangs from or is deformed by, or else the object."""
    for candidate in [obj, *list_movers(obj)]:
        if candidate.type == "ARMATURE":
            return candidate
    return obj


def is_a_body(obj: Object) -> bool:
    """Return whether the object is an armature, or a mesh that one deforms.

    A prop in its hand is not, and so is a source like any other.
    """
    return bool(obj.pose) or any(modifier.type == "ARMATURE" for modifier in obj.modifiers)


# What can be hit.


def has_surface(obj: Object) -> bool:
    """Return whether the object may have faces: its own, its instances' or its modifiers'."""
    return obj.type in SURFACE_TYPES or obj.instance_type != "NONE" or bool(obj.modifiers)


def is_fog(obj: Object) -> bool:
    """Return whether the object's materials only fill its volume.

    Rays and shots pass through fog, unless it is named as a target.
    """
    slots = obj.material_slots
    if not slots:
        return False
    # Nodes that set a material leave an empty slot before it.
    materials = [slot.material for slot in slots[:] if slot.material]
    return bool(materials) and all(map(is_only_volume, materials))


def is_only_volume(material: Any) -> bool:
    """Return whether the material has a volume shader, and no surface but a transparent one."""
    tree = material.node_tree
    if not tree:
        return False
    output = tree.get_output_node("CYCLES") or tree.get_output_node("EEVEE")
    if not output or not output.inputs["Volume"].is_linked:
        return False
    return all(link.from_node.type == "BSDF_TRANSPARENT" for link in output.inputs["Surface"].links)


def drop_fog(objects: Iterable[Object]) -> list[Object]:
    """Return the objects that are not fog."""
    # This evaluates nothing if it can help it, as a depsgraph handler may be asking.
    depsgraph = bpy.context.view_layer.depsgraph or bpy.context.evaluated_depsgraph_get()
    solid_objects = []
    for obj in objects:
        # Nodes can set materials.
        with_materials = obj.evaluated_get(depsgraph) if obj.modifiers else obj
        if not is_fog(with_materials):
            solid_objects.append(obj)
    return solid_objects


def is_barrier(obj: Object) -> bool:
    """Return whether the object is a shield, a part of one, or a force field.

    Those are what Shields Block adds to the targets.
    """
    if not get_role(obj):
        return bool(obj.parent) and is_strapped(find_whole(obj)) and has_surface(obj)
    if is_field(obj):
        return True
    return get_role(find_whole(obj)) == Role.RESULT and has_surface(obj) and not is_beam(obj)


# Gathering targets.


def prefer_artists(objects: Sequence[Object]) -> list[Object]:
    """Return the artist's own objects among these, or all of them if there is none.

    So a selection or a collection names volumes and results only if it holds nothing else.
    """
    artists_objects = [obj for obj in objects if not get_role(obj)]
    return artists_objects or list(objects)


def gather_meshes(targets: Objects) -> list[Object]:
    """Return the objects, with each armature or parent empty replaced by the meshes it carries.

    A collection stands for what is visible in it. A fight takes one that never renders whole.
    """
    objects = as_objects(targets)
    if isinstance(targets, Collection):
        shown = list(filter(_is_in_the_way, objects))
        if is_going_by_render() and not shown:
            shown = list(filter(is_in_render_layers, objects))
        objects = prefer_artists(drop_fog(shown))
    meshes = []
    carriers = set()
    for obj in objects:
        if has_surface(obj):
            meshes.append(obj)
        else:
            carriers.add(obj)
    if carriers:
        meshes += _gather_carried_meshes(carriers)
    return deduplicate(meshes)


def _gather_carried_meshes(carriers: set[Object]) -> list[Object]:
    """Return the artist's surfaces that these objects deform or are parents of."""
    bone_shapes = _gather_bone_shapes(carriers)
    carried = []
    for obj in bpy.context.scene.objects:
        if not obj.parent and not obj.modifiers:
            continue
        if not has_surface(obj) or carriers.isdisjoint(list_movers(obj)):
            continue
        if obj not in bone_shapes and not get_role(obj):
            carried.append(obj)
    # Hidden parts are spare outfits and proxies, unless there is nothing else.
    return drop_fog(filter(may_be_seen, carried)) or carried


def _gather_bone_shapes(objects: Iterable[Object]) -> set[Object | None]:
    """Return the custom shapes of the bones of the armatures among the objects."""
    return {bone.custom_shape for obj in objects if obj.pose for bone in obj.pose.bones}


def gather_family_meshes(objects: list[Object]) -> list[Object]:
    """Return the meshes of the objects, with those of all their descendants."""
    meshes = gather_meshes(objects)
    children = [obj for obj in _list_descendants(objects) if has_surface(obj) and is_artists(obj)]
    # What never renders as a whole, such as the model for a shot, keeps all its parts.
    if is_going_by_render() and not any(map(may_be_seen, [*meshes, *children])):
        bone_shapes = _gather_bone_shapes(objects)
        children = [child for child in children if child not in bone_shapes]
    else:
        children = list(filter(may_be_seen, children))
    return deduplicate([*meshes, *drop_fog(children)])


def _list_descendants(objects: list[Object]) -> list[Object]:
    """Return the `children_recursive` of each object in turn.

    That property goes through the whole file for each object. This does so once.
    """
    if not objects:
        return []
    children_by_parent: dict[Object, list[Object]] = {}
    for obj in bpy.data.objects:
        parent = obj.parent
        if parent:
            children_by_parent.setdefault(parent, []).append(obj)
    descendants = []

    def add_descendants(parent: Object) -> None:
        for child in children_by_parent.get(parent, ()):
            descendants.append(child)
            add_descendants(child)

    for obj in objects:
        add_descendants(obj)
    return descendants


def gather_scenery() -> list[Object]:
    """Return all of the artist's surfaces that are in view, now or at some other time."""
    out_of_view = {obj for obj in gather_out_of_view() if not obj.hide_viewport}
    surfaces = []
    for obj in list_layer_objects():
        if obj in out_of_view or (METADATA_KEY in obj and get_role(obj)):
            continue
        if has_surface(obj) and _is_in_the_way(obj):
            surfaces.append(obj)
    return drop_fog(surfaces)


def gather_barriers() -> list[Object]:
    """Return the shields and force fields that are visible, now or at some other time."""
    marked = [obj for obj in list_layer_objects() if METADATA_KEY in obj]
    ours = [obj for obj in marked if get_role(obj) and is_barrier(obj) and may_be_seen(obj)]
    props = list(filter(is_strapped, marked))
    return [*ours, *filter(may_be_seen, gather_family_meshes(props))]


def make_storable(objects: Objects) -> tuple[Object, ...] | Collection:
    """Return the objects in a form that metadata can hold.

    A collection stays one, so that what joins it later counts. A scene's own collection cannot be
    stored, and gives the artist's visible objects instead.
    """
    members = as_objects(objects)
    if not isinstance(objects, Collection):
        return tuple(members)
    if objects.is_embedded_data:
        return tuple(drop_fog(obj for obj in members if may_be_seen(obj) and is_artists(obj)))
    return objects
