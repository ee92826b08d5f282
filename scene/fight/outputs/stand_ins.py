"""Stand-ins for collection instances that have both fog and solid objects.

A view layer takes an instance whole or not at all. So the effect layer leaves such an instance out,
and has an instance of only its solid parts as the holdout.
"""

from collections.abc import Iterator

import bpy
from bpy.types import Collection, Object

from ...common.animation import constrain, drive, make_property_input
from ...common.data import lock_in_place
from ...common.metadata import Role, get_role, write_metadata
from .atmosphere import find_unseen, get_instanced_collection

_SOLID_PARTS = "SOLID_PARTS"
"""What the collection of a stand-in holds."""


def add_stand_in(instancer: Object) -> Object | None:
    """Return a new object that shows the solid parts of an unseen instancer, if it has any.

    The object is in no collection yet.
    """
    original = get_instanced_collection(instancer)
    if not original:
        return None
    parts = set(_list_rendered_members(original))
    unseen = find_unseen(parts)
    solids = [*(parts - unseen), *filter(None, map(add_stand_in, unseen))]
    if not solids:
        return None
    name = f"{instancer.name} Solids"
    collection = bpy.data.collections.new(name)
    write_metadata(collection, Role.COLLECTION, holds=_SOLID_PARTS)
    collection.instance_offset = original.instance_offset
    for obj in solids:
        collection.objects.link(obj)

    stand_in = bpy.data.objects.new(name, None)
    write_metadata(stand_in, Role.STAND_IN)
    lock_in_place(stand_in)
    stand_in.instance_type = "COLLECTION"
    stand_in.instance_collection = collection
    stand_in.visible_camera = instancer.visible_camera
    constrain(stand_in, "COPY_TRANSFORMS", instancer)
    is_hidden = make_property_input(instancer, "hide_render")
    drive(stand_in, "hide_render", -1, "hidden", {"hidden": is_hidden})
    return stand_in


def remove_stand_ins(collection: Collection) -> None:
    """Delete the stand-ins that are in a collection, with all that was made for them."""
    for obj in collection.objects[:]:
        if get_role(obj) != Role.STAND_IN:
            continue
        solids = obj.instance_collection
        bpy.data.objects.remove(obj)
        if solids and get_role(solids):
            remove_stand_ins(solids)
            bpy.data.collections.remove(solids)


def _list_rendered_members(collection: Collection) -> Iterator[Object]:
    yield from collection.objects
    for child in collection.children:
        if not child.hide_render:
            yield from _list_rendered_members(child)
