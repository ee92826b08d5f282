"""Sets up view layers for compositing: the effect alone, and the plate that it goes over."""

from collections.abc import Iterator

import bpy
from bpy.types import LayerCollection, Object, ViewLayer

from ....errors import ShieldCastError, n_
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, get_role, is_artists, write_metadata
from ...common.options import option, with_options
from ...common.values import Outcome
from ...common.visibility import has_surface
from ..impacts.found import Found
from .base import ObjectPool, Output

_EFFECT = "Shield Cast Effect"
_PLATE = "Shield Cast Plate"
_LIGHT_GROUP = "Shield_Cast"


@with_options
def add_effect_layer(
    *,
    plate: bool = option(False, "Plate", "Add a second view layer, with all but the effect"),
) -> Outcome:
    """Add a view layer with the effect alone, over transparent film. All else is a holdout there.

    With `plate`, a second one has all but the effect, for the first to go over.
    """
    scene = bpy.context.scene
    our_layers = find_effect_layers()
    was_transparent = [layer[METADATA_KEY]["was_transparent"] for layer in our_layers.values()]
    metadata = {"was_transparent": all(was_transparent) and scene.render.film_transparent}
    purposes = [_EFFECT, _PLATE] if plate else [_EFFECT]
    for purpose in purposes:
        if purpose not in our_layers:
            layer = scene.view_layers.new(purpose)
            layer[METADATA_KEY] = metadata | {"purpose": purpose}
            layer.use_pass_environment = purpose == _PLATE
    scene.render.film_transparent = True
    _sort_into_layers()
    return Outcome((), rpt_("The effect has a view layer of its own, and the film is transparent"))


def remove_effect_layer() -> Outcome:
    """Take those view layers and the light group out, and give the film its setting back."""
    scene = bpy.context.scene
    our_layers = find_effect_layers()
    if not our_layers:
        return Outcome((), rpt_("The scene has no effect layer"))
    # A scene must be left with a view layer.
    _require_artists_layer()
    _remove_stray_collections()
    for layer in our_layers.values():
        scene.render.film_transparent = bool(layer[METADATA_KEY]["was_transparent"])
        scene.view_layers.remove(layer)
    _move_light_group(_LIGHT_GROUP, "")
    for layer in scene.view_layers:
        if _LIGHT_GROUP in layer.lightgroups:
            # Blender 4.2 has no other way to remove one.
            layer.active_lightgroup_index = layer.lightgroups.find(_LIGHT_GROUP)
            with bpy.context.temp_override(view_layer=layer):
                bpy.ops.scene.view_layer_remove_lightgroup()
    return Outcome((), rpt_("Removed the effect layer"))


def find_effect_layers() -> dict[str, ViewLayer]:
    """Return our view layers by their purpose, whatever the artist has renamed them to."""
    layers = bpy.context.scene.view_layers
    return {layer[METADATA_KEY]["purpose"]: layer for layer in layers if METADATA_KEY in layer}


def require_effect_in_view() -> None:
    """Refuse to work on the plate: a solve sees what the view layer does, so no shields there."""
    if bpy.context.view_layer == find_effect_layers().get(_PLATE):
        raise ShieldCastError(n_("The plate has no fight: switch to another view layer"))


def _sort_into_layers() -> None:
    """Give each object that is in the scene now its part in our view layers.

    Blender makes holdouts by collection. A stray is an object whose collection cannot be treated
    as a whole, so each of our layers gets one more collection, for its strays.
    """
    scene = bpy.context.scene
    our_layers = find_effect_layers()
    if not our_layers:
        return
    _remove_stray_collections()
    artists_root = _require_artists_layer().layer_collection
    for purpose, layer in our_layers.items():
        strays = set(_set_aside(layer.layer_collection, artists_root, purpose == _EFFECT))
        collection = bpy.data.collections.new(purpose)
        write_metadata(collection, Role.COLLECTION, holds=_LIGHT_GROUP)
        for obj in strays:
            collection.objects.link(obj)
        scene.collection.children.link(collection)
        for other_layer in scene.view_layers:
            added = other_layer.layer_collection.children[-1]
            added.exclude = other_layer != layer
            added.holdout = purpose == _EFFECT
            added.indirect_only = purpose == _PLATE
    _move_light_group("", _LIGHT_GROUP)
    for layer in scene.view_layers:
        if _LIGHT_GROUP not in layer.lightgroups:
            layer.lightgroups.add(name=_LIGHT_GROUP)


def _set_aside(ours: LayerCollection, model: LayerCollection, is_effect: bool) -> Iterator[Object]:
    """Make holdouts of the artist's collections, or on the plate hide ours from the camera.

    `ours` is a collection as our view layer has it, and `model` as the artist's layer has it.
    Yield the strays: the objects that this misses, as they share a collection with the other side.
    """
    collection = ours.collection
    if collection.hide_render:
        return
    sides = {is_artists(obj) for obj in collection.all_objects}
    # The scene's own collection is embedded, and cannot be set aside.
    is_all_aside = sides == {is_effect} and not collection.is_embedded_data
    is_unseen = is_all_aside and not is_effect
    # EEVEE has no Indirect Only. The lamps that are excluded with the rest come back as strays.
    ours.exclude = model.exclude or (is_unseen and bpy.context.scene.render.engine != "CYCLES")
    ours.indirect_only = model.indirect_only or is_unseen
    ours.holdout = model.holdout or (is_all_aside and not ours.indirect_only)

    if not model.exclude and not model.indirect_only:
        for obj in collection.objects:
            if is_artists(obj) != is_effect:
                continue
            is_stray = obj.type == "LIGHT" if is_all_aside else has_surface(obj)
            if is_stray:
                yield obj
    for child, child_model in zip(ours.children, model.children, strict=True):
        yield from _set_aside(child, child_model, is_effect)


def _require_artists_layer() -> ViewLayer:
    """Return the first view layer that is not ours."""
    for layer in bpy.context.scene.view_layers:
        if METADATA_KEY not in layer:
            return layer
    raise ShieldCastError(n_("The scene has only Shield Cast's view layers: add one of your own"))


def _remove_stray_collections() -> None:
    """Remove the collections of strays. What the artist put into one stays in the scene."""
    root = bpy.context.scene.collection
    for collection in root.children[:]:
        if get_role(collection) and collection[METADATA_KEY].get("holds") == _LIGHT_GROUP:
            for obj in collection.objects:
                if len(obj.users_collection) == 1:
                    root.objects.link(obj)
            bpy.data.collections.remove(collection)


def _move_light_group(old: str, new: str) -> None:
    """Move our objects from one light group to another. Those in a third stay there."""
    for obj in bpy.context.scene.objects:
        if get_role(obj) and obj.is_editable and obj.lightgroup == old:
            obj.lightgroup = new


class EffectLayers(Output):
    """Keeps the view layers right as effects come and go, if the scene has them."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Sort the objects into the layers again."""
        _sort_into_layers()
