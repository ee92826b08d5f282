"""Keeps what cannot be a holdout off the effect layer: fog, the world's haze and Grease Pencil."""

from collections.abc import Iterable
from functools import cache
from typing import Any

import bpy
from bpy.types import Collection, DriverVariable, Object, Scene, ViewLayer

from ...common.animation import drive
from ...common.compat import CAN_SWITCH_OFF_HAZE
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, get_role, is_artists, write_metadata
from ...common.visibility import drop_fog

_SET_APART = "UNSEEN"
"""What a collection holds that we added, so that its objects can be excluded."""
_UNSEEN_TYPES = {"VOLUME", "GPENCIL", "GREASEPENCIL"}
_IS_CLEAR = "shield_cast_clear_air"
"""A custom property of the effect layer, which a driver in the world's shader reads."""


def find_unseen(objects: Iterable[Object]) -> set[Object]:
    """Return the artist's objects that a render shows even as holdouts, wholly or in part."""
    artists_objects = list(filter(is_artists, objects))
    unseen = set(artists_objects).difference(drop_fog(artists_objects))

    @cache
    def has_unseen(collection: Collection) -> bool:
        return bool(find_unseen(collection.all_objects))

    for obj in artists_objects:
        instanced = get_instanced_collection(obj)
        if obj.type in _UNSEEN_TYPES or (instanced and has_unseen(instanced)):
            unseen.add(obj)
    return unseen


def get_instanced_collection(obj: Object) -> Collection | None:
    """Return the collection that an object is an instance of, if it is one."""
    return obj.instance_collection if obj.instance_type == "COLLECTION" else None


def set_apart(unseen: set[Object]) -> None:
    """Move those `unseen` objects whose collection cannot be excluded into a child of it.

    That is the scene's own collection, and one that has parts of the effect too.
    """
    root = bpy.context.scene.collection
    for collection in (root, *root.children_recursive) if unseen else ():
        objects = unseen.intersection(collection.objects)
        is_needed = collection == root or not all(map(is_artists, collection.objects))
        if not (objects and is_needed) or collection.library or collection.override_library:
            continue
        apart = next(filter(_is_set_apart, collection.children), None)
        if not apart:
            apart = bpy.data.collections.new("Fog and Drawings")
            write_metadata(apart, Role.COLLECTION, holds=_SET_APART)
            collection.children.link(apart)
        for obj in objects:
            if obj.name not in apart.objects:
                apart.objects.link(obj)
            collection.objects.unlink(obj)


def put_back() -> None:
    """Move what `set_apart` moved back to the parent collections."""
    root = bpy.context.scene.collection
    for collection in (root, *root.children_recursive):
        for apart in filter(_is_set_apart, collection.children[:]):
            for obj in set(apart.objects).difference(collection.objects):
                collection.objects.link(obj)
            for child in set(apart.children).difference(collection.children):
                collection.children.link(child)
            collection.children.unlink(apart)
    for apart in filter(_is_set_apart, bpy.data.collections[:]):
        if not apart.library and not any(
            apart in each.collection.children_recursive for each in bpy.data.scenes
        ):
            bpy.data.collections.remove(apart)


def clear_the_air(layer: ViewLayer) -> None:
    """Have the world's volume, if it has one, switch itself off on this view layer alone."""
    world = bpy.context.scene.world
    tree: Any = world.node_tree if world else None
    layer[_IS_CLEAR] = 1.0
    if not tree or any(METADATA_KEY in node for node in tree.nodes):
        return
    for output in [node for node in tree.nodes if node.type == "OUTPUT_WORLD"]:
        volume = output.inputs["Volume"]
        if not volume.is_linked:
            continue
        if not tree.is_editable:
            layer.use_sky = layer.use_volumes = False
            return
        switch = tree.nodes.new("ShaderNodeMixShader")
        switch[METADATA_KEY] = True
        switch.label = "Not on the Effect Layer"
        switch.location = output.location.x, output.location.y - 160
        # With an Attribute node in its place, EEVEE would still make the film opaque.
        path = switch.inputs[0].path_from_id("default_value")
        drive(tree, path, -1, "is_clear", {"is_clear": _read_is_clear})
        tree.links.new(volume.links[0].from_socket, switch.inputs[1])
        tree.links.new(switch.outputs[0], volume)


def warn_about_haze() -> list[str]:
    """Return a warning if EEVEE will keep the film opaque for the world's volume."""
    scene = bpy.context.scene
    tree: Any = scene.world.node_tree if scene.world else None
    output = tree.get_output_node("EEVEE") if tree else None
    if not output or not output.inputs["Volume"].is_linked or "EEVEE" not in scene.render.engine:
        return []
    if tree.is_editable and CAN_SWITCH_OFF_HAZE:
        return []
    return [
        rpt_("EEVEE keeps the effect layer opaque for the world's volume: use a box of fog instead")
    ]


def restore_the_air(scenes_with_layers: Iterable[Scene]) -> None:
    """Take those switches out of every world, but for the worlds of these scenes."""
    for world in set(bpy.data.worlds).difference(scene.world for scene in scenes_with_layers):
        tree: Any = world.node_tree
        if not tree or world.library:
            continue
        for node in [node for node in tree.nodes if METADATA_KEY in node]:
            node.inputs[0].driver_remove("default_value")
            for incoming in node.inputs[1].links:
                for outgoing in node.outputs[0].links:
                    tree.links.new(incoming.from_socket, outgoing.to_socket)
            tree.nodes.remove(node)


def _read_is_clear(variable: DriverVariable) -> None:
    """Have a driver's variable read 1 on the effect layer, and 0 on any other view layer."""
    variable.type = "CONTEXT_PROP"
    target = variable.targets[0]
    target.context_property = "ACTIVE_VIEW_LAYER"
    target.data_path = f'["{_IS_CLEAR}"]'
    target.use_fallback_value = True


def _is_set_apart(collection: Collection) -> bool:
    return bool(get_role(collection)) and collection[METADATA_KEY].get("holds") == _SET_APART
