"""Sets up view layers for compositing: the effect alone, and the plate that it goes over."""

from collections import defaultdict
from collections.abc import Iterator

import bpy
from bpy.types import Collection, LayerCollection, Object, Scene, ViewLayer

from ....errors import ShieldCastError, n_
from ...common.data import set_if_changed
from ...common.formats import Entries
from ...common.lookup import rpt_
from ...common.metadata import METADATA_KEY, Role, get_role, is_artists, pack_list, write_metadata
from ...common.options import option, with_options
from ...common.ownership import find_changes, read_values, read_written, store_written, write_values
from ...common.values import Outcome
from ...common.visibility import has_surface
from ..impacts.found import Found
from .atmosphere import (
    clear_the_air,
    find_unseen,
    put_back,
    restore_the_air,
    set_apart,
    warn_about_haze,
)
from .base import ObjectPool, Output
from .stand_ins import add_stand_in, remove_stand_ins

_EFFECT = "Shield Cast Effect"
_PLATE = "Shield Cast Plate"
_LIGHT_GROUP = "Shield_Cast"
_GROUPED = "has_light_group"
"""The entry that marks an object as having been put in our light group. That is done only once."""
_UNTICKED: Entries = dict.fromkeys(("exclude", "holdout", "indirect_only"), False)
_STRAND_TYPES = {"CURVES", "POINTCLOUD"}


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
            # What was written on a layer that the artist has deleted says nothing of this one.
            store_written(_ensure_stray_collection(purpose), {})
    scene.render.film_transparent = True
    _sort_into_layers()
    summary = rpt_("The effect has a view layer of its own, and the film is transparent")
    return Outcome((), summary, tuple(warn_about_haze()))


def remove_effect_layer() -> Outcome:
    """Take those view layers and the light group out, and give the film its setting back."""
    scene = bpy.context.scene
    our_layers = find_effect_layers()
    if not our_layers:
        return Outcome((), rpt_("The scene has no effect layer"))
    # A scene must be left with a view layer.
    _require_artists_layer()
    for collection in _find_stray_collections():
        _keep_only(collection, set())
        bpy.data.collections.remove(collection)
    put_back()
    # If the artist has made the film opaque again, it stays so.
    if not all(layer[METADATA_KEY]["was_transparent"] for layer in our_layers.values()):
        scene.render.film_transparent = False
    for layer in our_layers.values():
        scene.view_layers.remove(layer)
    for copy in scene.view_layers:
        copy.pop(METADATA_KEY, None)
    restore_the_air(filter(find_effect_layers, bpy.data.scenes))
    for obj in _list_our_objects():
        obj[METADATA_KEY].pop(_GROUPED, None)
        if obj.lightgroup == _LIGHT_GROUP:
            obj.lightgroup = ""
    for layer in scene.view_layers:
        if _LIGHT_GROUP in layer.lightgroups:
            # Blender 4.2 has no other way to remove one.
            layer.active_lightgroup_index = layer.lightgroups.find(_LIGHT_GROUP)
            with bpy.context.temp_override(view_layer=layer):
                bpy.ops.scene.view_layer_remove_lightgroup()
    return Outcome((), rpt_("Removed the effect layer"))


def find_effect_layers(scene: Scene | None = None) -> dict[str, ViewLayer]:
    """Return our view layers by their purpose, whatever the artist has renamed them to.

    A later one of the same purpose is the artist's copy.
    """
    our_layers = {}
    for layer in (scene or bpy.context.scene).view_layers:
        if METADATA_KEY in layer:
            our_layers.setdefault(layer[METADATA_KEY]["purpose"], layer)
    return our_layers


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
    artists_root = _require_artists_layer().layer_collection
    stray_collections = {purpose: _ensure_stray_collection(purpose) for purpose in our_layers}
    unseen = set()
    if _EFFECT in our_layers:
        unseen = find_unseen(scene.objects)
        strays = stray_collections[_EFFECT]
        _keep_only(strays, set(strays.objects) - unseen)
        set_apart(unseen)
        clear_the_air(our_layers[_EFFECT])
    for purpose, layer in our_layers.items():
        collection = stray_collections[purpose]
        written = read_written(collection)
        sorter = _Sorter(purpose == _EFFECT, unseen if purpose == _EFFECT else set())
        sorter.find_artists_ticks(layer.layer_collection, written.get("ticks"))
        strays = set(sorter.set_aside(layer.layer_collection, artists_root))
        foggy = strays & unseen if purpose == _EFFECT else set()
        _keep_only(collection, strays - foggy)
        stand_ins = filter(None, map(add_stand_in, foggy))
        for obj in [*(strays - foggy).difference(collection.objects), *stand_ins]:
            collection.objects.link(obj)
        for other_layer in scene.view_layers:
            if other_layer.name not in written.get("layers", ()):
                _set_up_layer(other_layer, collection, purpose)
        store_written(
            collection, {"ticks": pack_list(sorter.written), "layers": scene.view_layers.keys()}
        )
    for obj in _list_our_objects():
        if _GROUPED not in obj[METADATA_KEY]:
            obj[METADATA_KEY][_GROUPED] = True
            obj.lightgroup = obj.lightgroup or _LIGHT_GROUP


class _Sorter:
    """Ticks the collections on one of our view layers, around the ticks that the artist changed."""

    def __init__(self, is_effect: bool, unseen: set[Object]) -> None:
        self._is_effect = is_effect
        self._unseen = unseen
        self._artists_ticks: dict[LayerCollection, Entries] = {}
        self._ticks_before: dict[LayerCollection, Entries] = {}
        self.written: list[Entries] = []
        """Each collection with the ticks that we last gave it."""

    def find_artists_ticks(self, root: LayerCollection, stored: Entries | None) -> None:
        """Compare all ticks with those `stored`, at once, as excluding changes the children too."""
        # A collection may be in the scene twice.
        by_collection = defaultdict(list)
        for entry in (stored or {}).values():
            by_collection[entry["collection"]].append(entry["ticks"])

        def compare(parent: LayerCollection, parents_ticks: Entries) -> None:
            for child in parent.children:
                current = read_values(child, _UNTICKED)
                if by_collection[child.collection]:
                    written = by_collection[child.collection].pop(0)
                elif stored is None:
                    written = current
                else:
                    # A new collection starts with its parent's ticks.
                    written = {name: current[name] and parents_ticks[name] for name in current}
                self._ticks_before[child] = written
                self._artists_ticks[child] = find_changes(written, current)
                compare(child, written)

        compare(root, _UNTICKED)

    def set_aside(self, ours: LayerCollection, model: LayerCollection) -> Iterator[Object]:
        """Make holdouts of the artist's collections, or on the plate hide ours from the camera.

        `ours` is a collection as our view layer has it, and `model` as the artist's layer has it.
        Yield the strays: the objects that this misses, as they share a collection with others.
        """
        collection = ours.collection
        if _is_stray_collection(collection):
            return
        sides = {is_artists(obj) for obj in collection.all_objects}
        # The scene's own collection is embedded, and cannot be set aside.
        is_root = collection.is_embedded_data
        is_all_aside = sides == {self._is_effect} and not is_root
        has_unseen = not is_root and not self._unseen.isdisjoint(collection.objects)
        is_indirect = is_all_aside and not self._is_effect
        # EEVEE has no Indirect Only. The lamps that are excluded with the rest come back as strays.
        is_out = has_unseen or (is_indirect and bpy.context.scene.render.engine != "CYCLES")
        wanted = {
            "exclude": model.exclude or is_out,
            "indirect_only": model.indirect_only or is_indirect,
            "holdout": model.holdout or (is_all_aside and not (model.indirect_only or is_indirect)),
        }
        artists = self._artists_ticks.get(ours, {})
        if not is_root:
            write_values(ours, wanted | artists)
            before = {name: self._ticks_before[ours][name] for name in artists}
            self.written.append({"collection": collection, "ticks": wanted | before})

        is_hidden = any(
            artists.get(name, getattr(model, name)) for name in ("exclude", "indirect_only")
        )
        strays = []
        if not is_hidden:
            strays += self._list_strays(collection, is_all_aside, has_unseen and ours.exclude)
        for child, child_model in zip(ours.children, model.children, strict=True):
            strays += self.set_aside(child, child_model)
        if not collection.hide_render:
            yield from strays

    def _list_strays(
        self, collection: Collection, is_all_aside: bool, is_out: bool
    ) -> list[Object]:
        """Return the strays of a collection. One that `is_out` for its fog has only strays.

        The fog is then among them, as what is solid in it needs a stand-in.
        """
        objects = [obj for obj in collection.objects if is_artists(obj) == self._is_effect]
        if is_out:
            return objects
        objects = [obj for obj in objects if obj not in self._unseen]
        if is_all_aside:
            return [obj for obj in objects if obj.type == "LIGHT"]
        return [obj for obj in objects if has_surface(obj) or obj.type in _STRAND_TYPES]


def _set_up_layer(layer: ViewLayer, strays: Collection, purpose: str) -> None:
    """Tick a collection of strays on a view layer that is new to it, and add our light group."""
    is_its_own = METADATA_KEY in layer and layer[METADATA_KEY]["purpose"] == purpose
    for child in layer.layer_collection.children:
        if child.collection == strays:
            set_if_changed(child, "exclude", not is_its_own)
            set_if_changed(child, "holdout", purpose == _EFFECT)
            set_if_changed(child, "indirect_only", purpose == _PLATE)
    if _LIGHT_GROUP not in layer.lightgroups:
        layer.lightgroups.add(name=_LIGHT_GROUP)


def _require_artists_layer() -> ViewLayer:
    """Return the first view layer that is not ours."""
    for layer in bpy.context.scene.view_layers:
        if METADATA_KEY not in layer:
            return layer
    raise ShieldCastError(n_("The scene has only Shield Cast's view layers: add one of your own"))


def _is_stray_collection(collection: Collection) -> bool:
    return bool(get_role(collection)) and collection[METADATA_KEY].get("holds") == _LIGHT_GROUP


def _find_stray_collections() -> list[Collection]:
    return list(filter(_is_stray_collection, bpy.context.scene.collection.children_recursive))


def _ensure_stray_collection(purpose: str) -> Collection:
    """Return the collection for the strays of the view layer that has this purpose."""
    for collection in _find_stray_collections():
        if collection[METADATA_KEY].get("purpose") == purpose:
            return collection
        # Those of earlier releases had no purpose.
        if "purpose" not in collection[METADATA_KEY]:
            _keep_only(collection, set())
            bpy.data.collections.remove(collection)
    collection = bpy.data.collections.new(purpose)
    write_metadata(collection, Role.COLLECTION, holds=_LIGHT_GROUP, purpose=purpose)
    bpy.context.scene.collection.children.link(collection)
    return collection


def _keep_only(strays: Collection, objects: set[Object]) -> None:
    """Take all other objects out of a collection of strays. The artist's stay in the scene."""
    remove_stand_ins(strays)
    for obj in set(strays.objects) - objects:
        if len(obj.users_collection) == 1:
            bpy.context.scene.collection.objects.link(obj)
        strays.objects.unlink(obj)


def _list_our_objects() -> list[Object]:
    ours = [obj for obj in bpy.context.scene.objects if get_role(obj) not in {None, Role.STAND_IN}]
    return [obj for obj in ours if obj.is_editable]


class EffectLayers(Output):
    """Keeps the view layers right as effects come and go, if the scene has them."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Sort the objects into the layers again."""
        _sort_into_layers()
