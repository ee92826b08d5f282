"""Finding things by name, naming them in messages, and refusing those that cannot be used."""

import difflib
from collections.abc import Iterable
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import ID, Armature, Collection, Depsgraph, NodeTree, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from .animation import find_animated_paths
from .rendered import is_going_by_render, is_in_render_layers

_T = TypeVar("_T")

Objects = Object | Collection | Iterable[Object]
"""The ways in which a caller may pass objects."""

_NOUNS = {
    "bake": (n_("{:,} bake"), n_("{:,} bakes")),
    "block": (n_("{:,} block"), n_("{:,} blocks")),
    "clip": (n_("{:,} clip"), n_("{:,} clips")),
    "time": (n_("{:,} time"), n_("{:,} times")),
    "impact": (n_("{:,} impact"), n_("{:,} impacts")),
    "object": (n_("{:,} object"), n_("{:,} objects")),
    "ray": (n_("{:,} ray"), n_("{:,} rays")),
    "shot": (n_("{:,} shot"), n_("{:,} shots")),
    "gun": (n_("{:,} gun"), n_("{:,} guns")),
    "shield": (n_("{:,} shield"), n_("{:,} shields")),
    "beam": (n_("{:,} beam"), n_("{:,} beams")),
    "empty": (n_("{:,} empty"), n_("{:,} empties")),
}
"""The singular and the plural of each noun that `format_count` takes."""


# Writing messages.


def translate_error(error: ShieldCastError) -> str:
    """Return the error's message in the artist's language."""
    template = rpt_(error.template)
    return template.format(*error.values) if error.values else template


def format_count(number: int, noun: str) -> str:
    """Return a translated phrase such as "1 shot" or "2,000 shots"."""
    singular, plural = _NOUNS[noun]
    return rpt_(singular if number == 1 else plural).format(number)


def format_names(names: list[str], most: int = 5) -> str:
    """Return the names in quotes for a message, with those after the first `most` only counted."""
    shown = ", ".join(f'"{name}"' for name in names[:most])
    if len(names) <= most:
        return shown
    return rpt_("{} and {:,} more").format(shown, len(names) - most)


def format_length(length: float) -> str:
    """Return a length as text, in the scene's units."""
    units = bpy.context.scene.unit_settings
    if units.system == "NONE":
        return f"{length:.3g}"
    return bpy.utils.units.to_string(
        units.system, "LENGTH", length * units.scale_length, precision=3
    )


def format_spans(spans: Iterable[tuple[int, int]]) -> str:
    """Return ranges of frames, each a first and a last one, as text such as "1-5, 9"."""
    return ", ".join(f"{first}-{last}" if first < last else str(first) for first, last in spans)


def warn_about(template: str, objects: Iterable[ID]) -> list[str]:
    """Return one warning with the objects' names in `template`, or none if there are no objects."""
    names = [obj.name for obj in objects]
    return [template.format(format_names(names))] if names else []


# Finding and checking what a caller passed.


def find_by_name(items: Any, name: str, noun: str) -> Any:
    """Return `items[name]`, or raise an error that offers the nearest names."""
    item = items.get(name)
    if item is not None:
        return item
    names = {known.casefold(): known for known in items.keys()}  # noqa: SIM118 - not a dict
    matches = difflib.get_close_matches(name.casefold(), names, cutoff=0.3)
    nearest = [names[match] for match in matches]
    if not nearest:
        raise ShieldCastError(
            n_('There is no {} named "{}": choose one that exists'), rpt_(noun), name
        )
    raise ShieldCastError(
        n_('There is no {} named "{}": the nearest names are {}'),
        rpt_(noun),
        name,
        format_names(nearest),
    )


def deduplicate(items: Iterable[_T]) -> list[_T]:
    """Return each item once, in their order."""
    return list(dict.fromkeys(items))


def as_list(value: Any) -> list[Any]:
    """Return an iterable's items as a list, or a string or any other thing as a list of one."""
    # By its type: a deleted object raises at any question put to it, isinstance included.
    value_type = type(value)
    if issubclass(value_type, Iterable) and not issubclass(value_type, str):
        return list(value)
    return [value]


def as_objects(objects: Objects) -> list[Object]:
    """Return one object, several, or all of a collection's as a checked list with no repeats."""
    try:
        items = as_list(objects.all_objects if type(objects) is Collection else objects)
    except ReferenceError:
        raise ShieldCastError(n_("A collection was deleted: choose one that exists")) from None
    return deduplicate(get_original(item) for item in items)


def get_original(obj: Object) -> Object:
    """Check that a caller passed an object that exists, and return its original.

    An evaluated copy cannot be stored or changed.
    """
    if not isinstance(obj, Object):
        raise ShieldCastError(n_("Expected a Blender object, not {!r}"), obj)
    try:
        return obj.original or obj
    except ReferenceError:
        raise ShieldCastError(n_("An object was deleted: choose one that exists")) from None


def get_evaluated(obj: Object, depsgraph: Depsgraph) -> Object:
    """Return the object in its current pose.

    One that Blender has not evaluated is refused, as it would give its rest pose.
    """
    obj = get_original(obj)
    evaluated = obj.evaluated_get(depsgraph)
    if evaluated.is_evaluated and obj.visible_get():
        return evaluated
    # A deleted object lives on for as long as a result refers to it.
    if bpy.context.scene not in obj.users_scene:
        raise ShieldCastError(
            n_('"{}" was deleted or is in another scene: choose an object in this one'), obj.name
        )
    is_in_disabled_only = all(collection.hide_viewport for collection in obj.users_collection)
    if obj.hide_viewport or not evaluated.is_evaluated or is_in_disabled_only:
        raise ShieldCastError(
            n_(
                '"{}" is disabled in viewports or excluded from the view layer, so it has no '
                "pose: enable it in the Outliner"
            ),
            obj.name,
        )
    return evaluated


def require_posable(obj: Object, depsgraph: Depsgraph) -> None:
    """Refuse what `get_evaluated` would, unless keys hide the object for a while.

    This is for a pass over many frames. A fight enables what it needs, so it may be disabled.
    """
    if is_going_by_render() and is_in_render_layers(obj):
        return
    is_hidden_by_keys = obj.hide_viewport and "hide_viewport" in find_animated_paths(obj)
    if not (is_hidden_by_keys and obj.users_scene):
        get_evaluated(obj, depsgraph)


def is_linked(block: ID) -> bool:
    """Return whether the data-block is from another file, with an override or without."""
    return bool(block.library or block.override_library)


def require_editable(obj: Object) -> None:
    """Refuse an object that is linked, or whose library override is locked."""
    if obj.library:
        raise ShieldCastError(
            n_('"{}" is linked from another file: change it there, or make it local'), obj.name
        )
    if obj.override_library and obj.override_library.is_system_override:
        raise ShieldCastError(
            n_(
                '"{}" is linked from another file, and its override is locked: '
                "make it editable in the Outliner"
            ),
            obj.name,
        )


def require_local(obj: Object) -> None:
    """Refuse a linked object and any override, which would lose the change on loading."""
    require_editable(obj)
    if obj.override_library:
        raise ShieldCastError(
            n_(
                '"{}" is a library override, which cannot keep this change: '
                "make it in the library, or make the object local"
            ),
            obj.name,
        )


def require_finite(obj: Object, numbers: Array) -> None:
    """Refuse the object if `numbers`, an array of any shape, has a NaN or an infinity."""
    if not np.isfinite(numbers).all():
        raise ShieldCastError(
            n_('"{}" has NaN or infinite numbers in its mesh or its transform: repair them'),
            obj.name,
        )


# Reading an object's data and the scene's units.


def get_armature(rig: Object) -> Armature:
    """Return the data of an armature object."""
    assert isinstance(rig.data, Armature)
    return rig.data


def get_mesh(obj: Object) -> bpy.types.Mesh:
    """Return the data of a mesh object."""
    assert isinstance(obj.data, bpy.types.Mesh)
    return obj.data


def get_node_groups(obj: Object) -> list[NodeTree]:
    """Return the node groups of the object's Geometry Nodes modifiers."""
    groups = [getattr(modifier, "node_group", None) for modifier in obj.modifiers[:]]
    return [group for group in groups if group]


def get_frame_rate() -> float:
    """Return the scene's frame rate."""
    render = bpy.context.scene.render
    return render.fps / render.fps_base


def get_metres_per_unit() -> float:
    """Return how many metres one of the scene's units stands for."""
    return bpy.context.scene.unit_settings.scale_length
