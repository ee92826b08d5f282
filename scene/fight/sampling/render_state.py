"""Making the viewport's depsgraph hold what a render's would, for as long as a fight is sampled.

Python can evaluate only the viewport's. So whatever renders but is disabled there is enabled for a
while, and modifiers get their render settings. Most scenes need no change at all.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import bpy
from bpy.types import Collection, FCurve, LayerCollection, Modifier, Node, NodeTree, Object

from ...common.animation import find_animated_paths, get_drivers, get_playing_curves
from ...common.arrays import read_property
from ...common.data import set_if_changed, set_temporarily
from ...common.lookup import get_metres_per_unit, get_node_groups, rpt_, warn_about
from ...common.metadata import get_role
from ...common.rendered import go_by_render, is_in_render_layers, walk_layer_collections
from ...common.visibility import has_surface
from ...raycast.meshes import is_one_mesh

_RENDER_SETTINGS = {
    "SCREW": ("steps", "render_steps"),
    "OCEAN": ("viewport_resolution", "resolution"),
}
"""By the type of a modifier, its setting for the viewport and the same one for renders."""
_SUBDIVIDING = {"SUBSURF", "MULTIRES"}
_FINE_FACE = 0.1
"""A face that is no wider than this, in metres, moves by only millimetres as it is subdivided."""
_MOST_FACES = 100_000
"""No mesh is subdivided beyond this for the sake of its render levels."""
_MOST_SUBDIVIDED = 50
"""Only so many meshes get their render levels, as every note would have to wait for them."""

Path = tuple[LayerCollection, ...]


@contextmanager
def show_as_rendered(gather_needed: Callable[[], Iterable[Object]]) -> Iterator[None]:
    """Give the objects that `gather_needed` returns the shapes and the poses that they render with.

    It is called only if something is hidden. All is as it was after the `with`.
    """
    with go_by_render(), ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        gather_needed = cache(gather_needed)
        _enable_objects(gather_needed, undo)
        _match_instanced_collections(undo)
        modified = [obj for obj in bpy.data.objects if obj.modifiers and not get_role(obj)]
        for modifier, name, value in _list_modifier_changes(modified):
            set_temporarily(undo, modifier, name, value)
        _show_all_particles(modified, gather_needed, undo)
        for node in _list_viewport_nodes(modified, gather_needed):
            # A muted node gives False, as this one does in a render.
            undo.callback(_set_node_mute, node.id_data, node.name, False)
            _set_node_mute(node.id_data, node.name, True)
        bpy.context.view_layer.update()
        _set_levels(_choose_levels(modified)[:_MOST_SUBDIVIDED], modified, undo)
        bpy.context.view_layer.update()
        yield


def is_shown_as_rendered(objects: list[Object]) -> bool:
    """Return whether `show_as_rendered` would leave these objects as the viewport has them."""
    if any(not obj.visible_get() or _find_viewport_curves(obj) for obj in objects):
        return False
    modified = [obj for obj in bpy.data.objects if obj.modifiers and not get_role(obj)]
    if any(_list_modifier_changes(modified)) or _choose_levels(objects):
        return False
    return not (_list_instanced_differences() or _list_viewport_nodes(modified, lambda: objects))


def warn_about_render_shapes(objects: Iterable[Object], struck: Iterable[Object]) -> list[str]:
    """Return a warning that names the objects whose shape in a render could not be had.

    Call it within `show_as_rendered`. Too little Subdivision matters only on what was `struck`.
    """
    unlike = {obj for obj in objects if obj.modifiers and _has_unknown_render_shape(obj)}
    for obj in struck:
        if any(_find_wanted_levels(obj, each) > _get_shown_levels(each) for each in obj.modifiers):
            unlike.add(obj)
    text = rpt_(
        "Shots meet {} as the viewport shows it, and it renders in another shape: "
        "give its modifiers the same settings for both"
    )
    return warn_about(text, sorted(unlike, key=lambda obj: obj.name))


# Objects and collections.


def _enable_objects(gather_needed: Callable[[], Iterable[Object]], undo: ExitStack) -> None:
    """Enable each needed object that the viewport gives no pose, or whose instances it hides."""
    paths = list(walk_layer_collections(bpy.context.view_layer.layer_collection))
    enabled = set()
    for path in paths:
        if not path[-1].exclude and not any(each.collection.hide_viewport for each in path):
            enabled.update(path[-1].collection.objects)
    hidden = [obj for obj in bpy.context.scene.objects if obj not in enabled or _is_hidden(obj)]
    hidden = list(filter(is_in_render_layers, hidden))
    needed = set(gather_needed()).intersection(hidden) if hidden else set()
    for obj in needed:
        for curve in _find_viewport_curves(obj):
            undo.callback(_unmute, obj, curve)
            curve.mute = True
        set_temporarily(undo, obj, "hide_viewport", False)
    # An object in several collections needs only the one that is nearest to being shown.
    unreached = set(needed)
    for path in sorted(paths, key=_count_closed_switches):
        members = unreached.intersection(path[-1].collection.objects) if unreached else ()
        if members:
            unreached.difference_update(members)
            _open_path(path, undo)
    if needed:
        bpy.context.view_layer.update()
    for obj in needed:
        if obj.hide_get():
            undo.callback(_hide, obj)
            obj.hide_set(False)


def _is_hidden(obj: Object) -> bool:
    """Return whether the object's own switches take its pose or its instances away, ever."""
    if obj.hide_viewport or (obj.animation_data and _find_viewport_curves(obj)):
        return True
    # The eye takes away only instances.
    return not obj.visible_get() and has_surface(obj) and not is_one_mesh(obj)


def _find_viewport_curves(obj: Object) -> list[FCurve]:
    """Return the keys and the driver that disable the object in viewports."""
    curves = [*get_playing_curves(obj), *get_drivers(obj)] if obj.animation_data else []
    return [curve for curve in curves if curve.data_path == "hide_viewport" and not curve.mute]


def _unmute(obj: Object, muted: FCurve) -> None:
    # It is looked up again, as using a curve that was removed meanwhile would crash.
    with suppress(ReferenceError):
        for curve in [*get_playing_curves(obj), *get_drivers(obj)]:
            if curve == muted:
                curve.mute = False


def _hide(obj: Object) -> None:
    with suppress(ReferenceError):
        obj.hide_set(True)


def _count_closed_switches(path: Path) -> int:
    return sum(each.exclude + each.hide_viewport + each.collection.hide_viewport for each in path)


def _open_path(path: Path, undo: ExitStack) -> None:
    """Show the last of these nested layer collections, until `undo` closes."""
    # Including a collection includes those in it, but it needs none of those around it.
    set_temporarily(undo, path[-1], "exclude", False)
    for each in path[1:]:
        set_temporarily(undo, each, "hide_viewport", False)
        set_temporarily(undo, each.collection, "hide_viewport", False)


def _match_instanced_collections(undo: ExitStack) -> None:
    """Have collection instances show the members that they render, such as no Boolean cutter."""
    for member in _list_instanced_differences():
        if isinstance(member, Object) and member.select_get():
            undo.callback(member.select_set, True)
        undo.callback(set_if_changed, member, "hide_viewport", member.hide_viewport)
        member.hide_viewport = member.hide_render


def _list_instanced_differences() -> list[Object | Collection]:
    """Return the members of instanced collections that are in only the viewport or the render."""
    instanced = {obj.instance_collection for obj in bpy.data.objects if obj.instance_type != "NONE"}
    members: set[Any] = set()
    for collection in filter(None, instanced):
        members.update(collection.all_objects, collection.children_recursive)
    different = [each for each in members if each.hide_viewport != each.hide_render]
    return [each for each in different if not get_role(each) and not _has_keyed_hiding(each)]


def _has_keyed_hiding(member: Object | Collection) -> bool:
    if not isinstance(member, Object):
        return False
    return any(path.startswith("hide_") for path in find_animated_paths(member))


# Modifiers.


def _list_modifier_changes(objects: list[Object]) -> Iterator[tuple[Modifier, str, object]]:
    """Yield each modifier that differs in a render, with the viewport's setting and its value."""
    for obj in objects:
        for modifier in obj.modifiers[:]:
            if modifier.show_viewport != modifier.show_render and _can_switch(obj, modifier):
                yield modifier, "show_viewport", modifier.show_render
            if modifier.type in _RENDER_SETTINGS:
                name, render_name = _RENDER_SETTINGS[modifier.type]
                if getattr(modifier, name) != getattr(modifier, render_name):
                    yield modifier, name, getattr(modifier, render_name)


def _show_all_particles(
    objects: list[Object], gather_needed: Callable[[], Iterable[Object]], undo: ExitStack
) -> None:
    """Have the needed emitters show all of their particles. Hair may be far too much for that."""
    for obj in objects:
        for system in obj.particle_systems[:]:
            settings = system.settings
            is_thinned = settings.type == "EMITTER" and settings.display_percentage < 100
            if is_thinned and obj in gather_needed():
                set_temporarily(undo, settings, "display_percentage", 100)


def _can_switch(obj: Object, modifier: Any) -> bool:
    """Return whether the modifier may be switched in the viewport as it is in renders."""
    if get_role(getattr(modifier, "node_group", None)):
        return False
    if any(_list_keyed_switches(obj, modifier)):
        return False
    # Particles that only the viewport shows may be named as shots.
    is_emitting = modifier.type == "PARTICLE_SYSTEM" and (
        modifier.particle_system.settings.type == "EMITTER"
    )
    return modifier.show_render or not is_emitting


def _list_keyed_switches(obj: Object, modifier: Modifier) -> list[bool]:
    """Return whether keys or drivers switch the modifier in the viewport, and in renders."""
    paths = find_animated_paths(obj)
    return [modifier.path_from_id(name) in paths for name in ("show_viewport", "show_render")]


def _has_unknown_render_shape(obj: Object) -> bool:
    """Return whether one of the artist's modifiers renders in a way that no setting can show."""
    for modifier in obj.modifiers[:]:
        group = getattr(modifier, "node_group", None)
        if get_role(group):
            continue
        if obj.animation_data and sum(_list_keyed_switches(obj, modifier)) == 1:
            return True
        system = getattr(modifier, "particle_system", None)
        if system and modifier.show_render and _shows_fewer_instances(system.settings):
            return True
    return False


def _shows_fewer_instances(settings: Any) -> bool:
    """Return whether particles with these settings render objects that the viewport leaves out."""
    if settings.render_type not in {"OBJECT", "COLLECTION"}:
        return False
    return settings.display_percentage < 100 or settings.display_method != "RENDER"


def _list_viewport_nodes(
    objects: list[Object], gather_needed: Callable[[], Iterable[Object]]
) -> set[Node]:
    """Return the Is Viewport nodes that shape those of the objects that are needed."""

    @cache
    def find_in(tree: NodeTree | None) -> set[Node]:
        nodes = set()
        for node in tree.nodes if tree and not get_role(tree) else ():
            if node.bl_idname == "GeometryNodeIsViewport" and not node.mute:
                nodes.add(node)
            elif node.type == "GROUP":
                nodes |= find_in(getattr(node, "node_tree", None))
        return nodes

    nodes_by_object = defaultdict(set)
    for obj in objects:
        for tree in get_node_groups(obj):
            # Hair stops no shot, and all of it may be far too much.
            if obj.type != "CURVES" and find_in(tree):
                nodes_by_object[obj] |= find_in(tree)
    needed = nodes_by_object.keys() & set(gather_needed()) if nodes_by_object else ()
    return {node for obj in needed for node in nodes_by_object[obj]}


def _set_node_mute(tree: Any, name: str, is_muted: bool) -> None:
    # It is looked up again, as using a node that was removed meanwhile would crash.
    with suppress(ReferenceError, KeyError):
        tree.nodes[name].mute = is_muted
        # Blender 5 does not see that muting an input node changes the output.
        tree.update_tag()


# Subdivision. Each level costs four times the last, so a fine mesh keeps the viewport's.


def _choose_levels(objects: list[Object]) -> list[tuple[Modifier, int]]:
    """Return the modifiers that need other levels, with those. The largest objects come first."""
    chosen = []
    for obj in objects:
        for modifier in obj.modifiers[:]:
            if modifier.type not in _SUBDIVIDING or not modifier.show_render:
                continue
            shown = _get_viewport_levels(modifier)
            if shown == _get_render_levels(modifier):
                continue
            levels = _find_wanted_levels(obj, modifier)
            if levels != shown:
                chosen.append((-_measure_face_width(obj), obj.name, modifier, levels))
    return [(modifier, levels) for *_, modifier, levels in sorted(chosen, key=lambda row: row[:2])]


def _set_levels(chosen: list[tuple[Modifier, int]], objects: list[Object], undo: ExitStack) -> None:
    """Give these modifiers their levels. Those of the other `objects` keep what they show."""
    render = bpy.context.scene.render
    levels_by_modifier = dict(chosen)
    most = max(levels_by_modifier.values(), default=0)
    if render.use_simplify and most > render.simplify_subdivision:
        # Simplify has to give way, and the meshes that it spared must not become heavy for that.
        for obj in objects:
            for modifier in obj.modifiers[:]:
                if modifier.type in _SUBDIVIDING:
                    levels_by_modifier.setdefault(modifier, _get_viewport_levels(modifier))
        set_temporarily(undo, render, "simplify_subdivision", most)
    for modifier, levels in levels_by_modifier.items():
        set_temporarily(undo, modifier, "levels", levels)


def _get_viewport_levels(modifier: Any) -> int:
    """Return the levels of a subdividing modifier in the viewport, under Simplify."""
    render = bpy.context.scene.render
    most = render.simplify_subdivision if render.use_simplify else modifier.levels
    return min(modifier.levels, most)


def _get_render_levels(modifier: Any) -> int:
    """Return the levels of a subdividing modifier in renders, under Simplify."""
    render = bpy.context.scene.render
    most = render.simplify_subdivision_render if render.use_simplify else modifier.render_levels
    return min(modifier.render_levels, most)


def _get_shown_levels(modifier: Modifier) -> int:
    """Return the levels of Subdivision that any modifier adds in the viewport."""
    is_subdividing = modifier.type in _SUBDIVIDING and modifier.show_viewport
    return _get_viewport_levels(modifier) if is_subdividing else 0


def _find_wanted_levels(obj: Object, modifier: Any) -> int:
    """Return the modifier's render levels, or as many of them as change the shape visibly."""
    if modifier.type not in _SUBDIVIDING or not modifier.show_render:
        return 0
    rendered = _get_render_levels(modifier)
    levels = min(_get_viewport_levels(modifier), rendered)
    width = _measure_face_width(obj)
    face_count = len(getattr(obj.data, "polygons", ()))
    while levels < rendered and width / 2**levels > _FINE_FACE:
        if face_count * 4 ** (levels + 1) > _MOST_FACES:
            break
        levels += 1
    return levels


def _measure_face_width(obj: Object) -> float:
    """Return how wide the faces of a mesh are before its modifiers, on average and in metres."""
    polygons: Any = getattr(obj.data, "polygons", None)
    if not polygons:
        return 0.0
    width = math.sqrt(read_property(polygons, "area").mean())
    return width * obj.matrix_world.median_scale * get_metres_per_unit()
