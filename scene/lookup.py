"""Finding things by name, and refusing the ones that cannot be used."""

import difflib
from collections.abc import Iterable
from typing import Any

import bpy
from bpy.types import Collection, Depsgraph, Object

from ..solvers.checks import ShieldCastError

Objects = Object | Collection | Iterable[Object]


def by_name(items: Any, name: str, kind: str) -> Any:
    """`items[name]`, or an error that offers the nearest names."""
    if (found := items.get(name)) is not None:
        return found
    names = {known.casefold(): known for known in items.keys()}  # noqa: SIM118 - not a dict
    nearest = difflib.get_close_matches(name.casefold(), names, cutoff=0.3)
    offer = ", ".join(f'"{names[key]}"' for key in nearest)
    raise ShieldCastError(
        f'There is no {kind} named "{name}": '
        + (f"the nearest names are {offer}" if offer else "choose one that exists")
    )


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
        raise ShieldCastError("A collection was deleted: choose one that exists") from None
    return list(dict.fromkeys(map(original_of, objects)))


def original_of(obj: Object) -> Object:
    """A caller's object, checked. An evaluated copy cannot be stored or changed."""
    if not isinstance(obj, Object):
        raise ShieldCastError(f"Expected a Blender object, not {obj!r}")
    try:
        return obj.original or obj
    except ReferenceError:
        raise ShieldCastError("An object was deleted: choose one that exists") from None


def evaluated(obj: Object, depsgraph: Depsgraph) -> Object:
    """`obj` in its current pose. One that Blender has not evaluated would give its rest pose."""
    obj = original_of(obj)
    posed = obj.evaluated_get(depsgraph)
    if posed.is_evaluated and obj.visible_get():
        return posed
    # A deleted object lives on for as long as a result refers to it.
    if bpy.context.scene not in obj.users_scene:
        raise ShieldCastError(
            f'"{obj.name}" was deleted or is in another scene: choose an object in this one'
        )
    holders = obj.users_collection
    if obj.hide_viewport or not posed.is_evaluated or all(c.hide_viewport for c in holders):
        raise ShieldCastError(
            f'"{obj.name}" is disabled in viewports or excluded from the view layer, '
            "so it has no pose: enable it in the Outliner"
        )
    return posed


def require_editable(obj: Object) -> None:
    if obj.library or obj.override_library:
        raise ShieldCastError(
            f'"{obj.name}" is linked from another file: change it there, or make it local'
        )
