"""View layers for compositing: the effect alone, and the plate that it goes over."""

from collections.abc import Iterator

import bpy
from bpy.types import LayerCollection, Object, ViewLayer

from ....errors import ShieldCastError, n_
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, is_artists, role_of, write_metadata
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
    """A view layer with the effect alone, over transparent film. All else is a holdout there.

    With `plate`, a second one has all but the effect, for the first to go over.
    """
    scene = bpy.context.scene
    ours = effect_layers()
    was_transparent = [layer[METADATA_KEY]["was_transparent"] for layer in ours.values()]
    notes = {"was_transparent": all(was_transparent) and scene.render.film_transparent}
    for purpose in [_EFFECT, _PLATE] if plate else [_EFFECT]:
        if purpose not in ours:
            layer = scene.view_layers.new(purpose)
            layer[METADATA_KEY] = notes | {"purpose": purpose}
            layer.use_pass_environment = purpose == _PLATE
    scene.render.film_transparent = True
    _sort_into_layers()
    return Outcome((), rpt_("The effect has a view layer of its own, and the film is transparent"))


def remove_effect_layer() -> Outcome:
    """Take those view layers and the light group out, and give the film its setting back."""
    scene = bpy.context.scene
    if not (ours := effect_layers()):
        return Outcome((), rpt_("The scene has no effect layer"))
    _artists_layer()
    _remove_strays()
    for layer in ours.values():
        scene.render.film_transparent = bool(layer[METADATA_KEY]["was_transparent"])
        scene.view_layers.remove(layer)
    _move_light(_LIGHT_GROUP, "")
    for layer in scene.view_layers:
        if _LIGHT_GROUP in layer.lightgroups:
            # Blender 4.2 has no other way to remove one.
            layer.active_lightgroup_index = layer.lightgroups.find(_LIGHT_GROUP)
            with bpy.context.temp_override(view_layer=layer):
                bpy.ops.scene.view_layer_remove_lightgroup()
    return Outcome((), rpt_("Removed the effect layer"))


def effect_layers() -> dict[str, ViewLayer]:
    """By their purpose, whatever the artist has renamed them to."""
    layers = bpy.context.scene.view_layers
    return {layer[METADATA_KEY]["purpose"]: layer for layer in layers if METADATA_KEY in layer}


def require_effect_in_view() -> None:
    """A solve sees what the view layer does, and on the plate would find no shields."""
    if bpy.context.view_layer == effect_layers().get(_PLATE):
        raise ShieldCastError(n_("The plate has no fight: switch to another view layer"))


def _sort_into_layers() -> None:
    """Gives each object that is in the scene now its part in them."""
    scene = bpy.context.scene
    if not (ours := effect_layers()):
        return
    _remove_strays()
    model = _artists_layer().layer_collection
    for purpose, layer in ours.items():
        strays = set(_set_aside(layer.layer_collection, model, purpose == _EFFECT))
        collection = bpy.data.collections.new(purpose)
        write_metadata(collection, Role.COLLECTION, holds=_LIGHT_GROUP)
        for obj in strays:
            collection.objects.link(obj)
        scene.collection.children.link(collection)
        for other in scene.view_layers:
            added = other.layer_collection.children[-1]
            added.exclude = other != layer
            added.holdout = purpose == _EFFECT
            added.indirect_only = purpose == _PLATE
    _move_light("", _LIGHT_GROUP)
    for layer in scene.view_layers:
        if _LIGHT_GROUP not in layer.lightgroups:
            layer.lightgroups.add(name=_LIGHT_GROUP)


def _set_aside(own: LayerCollection, model: LayerCollection, is_effect: bool) -> Iterator[Object]:
    """Makes holdouts of the artist's collections, or on the plate hides ours from the camera.

    Gives the objects that this misses: those that share a collection with the other side.
    """
    collection = own.collection
    if collection.hide_render:
        return
    sides = {is_artists(obj) for obj in collection.all_objects}
    is_whole = sides == {is_effect} and not collection.is_embedded_data
    is_unseen = is_whole and not is_effect
    # EEVEE has no Indirect Only. The lamps that are excluded with the rest come back as strays.
    own.exclude = model.exclude or (is_unseen and bpy.context.scene.render.engine != "CYCLES")
    own.indirect_only = model.indirect_only or is_unseen
    own.holdout = model.holdout or (is_whole and not own.indirect_only)
    for obj in () if model.exclude or model.indirect_only else collection.objects:
        if is_artists(obj) == is_effect and (obj.type == "LIGHT" if is_whole else has_surface(obj)):
            yield obj
    for child, its_model in zip(own.children, model.children, strict=True):
        yield from _set_aside(child, its_model, is_effect)


def _artists_layer() -> ViewLayer:
    for layer in bpy.context.scene.view_layers:
        if METADATA_KEY not in layer:
            return layer
    raise ShieldCastError(n_("The scene has only Shield Cast's view layers: add one of your own"))


def _remove_strays() -> None:
    """Their collections only. What the artist put into one stays in the scene."""
    top = bpy.context.scene.collection
    for collection in top.children[:]:
        if role_of(collection) and collection[METADATA_KEY].get("holds") == _LIGHT_GROUP:
            for obj in collection.objects:
                if len(obj.users_collection) == 1:
                    top.objects.link(obj)
            bpy.data.collections.remove(collection)


def _move_light(old: str, new: str) -> None:
    """From one light group to another. What the artist put into a third stays there."""
    for obj in bpy.context.scene.objects:
        if role_of(obj) and obj.is_editable and obj.lightgroup == old:
            obj.lightgroup = new


class EffectLayers(Output):
    def write(self, found: Found, stock: ObjectPool) -> None:
        _sort_into_layers()
