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
from .animation import animated_paths

_T = TypeVar("_T")
_NOUNS = {
    "bake": (n_("{:,} bake"), n_("{:,} bakes")),
    "clip": (n_("{:,} clip"), n_("{:,} clips")),
    "time": (n_("{:,} time"), n_("{:,} times")),
    "impact": (n_("{:,} impact"), n_("{:,} impacts")),
    "object": (n_("{:,} object"), n_("{:,} objects")),
    "ray": (n_("{:,} ray"), n_("{:,} rays")),
    "shot": (n_("{:,} shot"), n_("{:,} shots")),
    "gun": (n_("{:,} gun"), n_("{:,} guns")),
    "shield": (n_("{:,} shield"), n_("{:,} shields")),
    "result": (n_("{:,} result"), n_("{:,} results")),
}


def translate_error(error: ShieldCastError) -> str:
    """The error's message in the artist's language."""
    template = rpt_(error.template)
    return template.format(*error.values) if error.values else template


def format_count(number: int, noun: str) -> str:
    one, many = _NOUNS[noun]
    return rpt_(one if number == 1 else many).format(number)


def format_names(names: list[str], most: int = 5) -> str:
    """Names for a message, with a long list cut short."""
    shown = ", ".join(f'"{name}"' for name in names[:most])
    if len(names) <= most:
        return shown
    return rpt_("{} and {:,} more").format(shown, len(names) - most)


def format_length(length: float) -> str:
    """A length in the scene's units."""
    units = bpy.context.scene.unit_settings
    if units.system == "NONE":
        return f"{length:.3g}"
    return bpy.utils.units.to_string(
        units.system, "LENGTH", length * units.scale_length, precision=3
    )


def format_spans(spans: Iterable[tuple[int, int]]) -> str:
    return ", ".join(f"{first}-{last}" if first < last else str(first) for first, last in spans)


def warn_about(template: str, objects: Iterable[ID]) -> list[str]:
    names = [obj.name for obj in objects]
    return [template.format(format_names(names))] if names else []


Objects = Object | Collection | Iterable[Object]


def find_by_name(items: Any, name: str, noun: str) -> Any:
    """`items[name]`, or an error that offers the nearest names."""
    if (found := items.get(name)) is not None:
        return found
    names = {known.casefold(): known for known in items.keys()}  # noqa: SIM118 - not a dict
    nearest = [names[key] for key in difflib.get_close_matches(name.casefold(), names, cutoff=0.3)]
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
    """Each once, in their order."""
    return list(dict.fromkeys(items))


def as_list(given: Any) -> list[Any]:
    """One thing, or many."""
    # By its type: a deleted object raises at any question put to it, isinstance included.
    many = issubclass(type(given), Iterable) and not issubclass(type(given), str)
    return list(given) if many else [given]


def as_objects(given: Objects) -> list[Object]:
    """One object, several, or all of a collection's; each once."""
    try:
        objects = as_list(given.all_objects if type(given) is Collection else given)
    except ReferenceError:
        raise ShieldCastError(n_("A collection was deleted: choose one that exists")) from None
    return deduplicate(map(original_of, objects))


def original_of(obj: Object) -> Object:
    """A caller's object, checked. An evaluated copy cannot be stored or changed."""
    if not isinstance(obj, Object):
        raise ShieldCastError(n_("Expected a Blender object, not {!r}"), obj)
    try:
        return obj.original or obj
    except ReferenceError:
        raise ShieldCastError(n_("An object was deleted: choose one that exists")) from None


def get_evaluated(obj: Object, depsgraph: Depsgraph) -> Object:
    """`obj` in its current pose. One that Blender has not evaluated would give its rest pose."""
    obj = original_of(obj)
    posed = obj.evaluated_get(depsgraph)
    if posed.is_evaluated and obj.visible_get():
        return posed
    # A deleted object lives on for as long as a result refers to it.
    if bpy.context.scene not in obj.users_scene:
        raise ShieldCastError(
            n_('"{}" was deleted or is in another scene: choose an object in this one'), obj.name
        )
    holders = obj.users_collection
    if obj.hide_viewport or not posed.is_evaluated or all(c.hide_viewport for c in holders):
        raise ShieldCastError(
            n_(
                '"{}" is disabled in viewports or excluded from the view layer, so it has no '
                "pose: enable it in the Outliner"
            ),
            obj.name,
        )
    return posed


def require_posable(obj: Object, depsgraph: Depsgraph) -> None:
    """`evaluated` for a pass over time, where keys may hide the object for a while."""
    if not (obj.hide_viewport and "hide_viewport" in animated_paths(obj) and obj.users_scene):
        get_evaluated(obj, depsgraph)


def is_linked(block: ID) -> bool:
    """From another file, with an override or without."""
    return bool(block.library or block.override_library)


def require_editable(obj: Object) -> None:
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
    """For changes that an override would lose when the file is opened again."""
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
    if not np.isfinite(numbers).all():
        raise ShieldCastError(
            n_('"{}" has NaN or infinite numbers in its mesh or its transform: repair them'),
            obj.name,
        )


def armature_of(rig: Object) -> Armature:
    assert isinstance(rig.data, Armature)
    return rig.data


def mesh_of(obj: Object) -> bpy.types.Mesh:
    assert isinstance(obj.data, bpy.types.Mesh)
    return obj.data


def node_groups_of(obj: Object) -> list[NodeTree]:
    """Those of its Geometry Nodes modifiers."""
    groups = (getattr(modifier, "node_group", None) for modifier in obj.modifiers)
    return [group for group in groups if group]


def frames_per_second() -> float:
    render = bpy.context.scene.render
    return render.fps / render.fps_base


def metres_per_unit() -> float:
    return bpy.context.scene.unit_settings.scale_length
