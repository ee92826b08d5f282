"""Options as a command gets them: the caller's arguments, completed from the panel."""

import dataclasses
from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, TypeVar

import bpy
from bpy.types import ID, Collection, Object, PropertyGroup

from ...errors import n_
from ..blender.lookup import by_name
from ..model.choices import Choice, SourceType, Spawn, Targets, VolumeToUse
from ..model.stamps import is_volume, require_known_format
from .options import RaycastOptions
from .settings import settings_of

_T = TypeVar("_T")

Arguments = Mapping[str, Any]


def chosen(kind: type[_T], given: Arguments, panel: PropertyGroup | None) -> _T:
    """What `given` leaves out comes from `panel`, and failing that from the field's default."""
    assert dataclasses.is_dataclass(kind)
    if panel:
        require_known_format(bpy.context.scene, settings_of(bpy.context).format)
    given = _implied(given) | dict(given)
    values = {}
    for part in fields(kind):
        from_panel = _from_panel(part, panel)
        value = given.get(part.name, from_panel)
        if "type" in part.metadata and isinstance(value, str):
            value = _named(part, value, from_panel) if _is_used(part.name, given) else None
        elif isinstance(part.default, Choice):
            value = part.default.named(value, part.name)
        values[part.name] = value
    # The panel's Shields Block, beside Raycast, is for beams.
    if kind is RaycastOptions and "shields" not in given and values["spawn"] != Spawn.BEAM:
        values["shields"] = False
    return kind(**values)


def as_arguments(options: object) -> dict[str, Any]:
    """As an operator takes them: names in place of data, and frames only if they were chosen."""
    values = {name: value for name, value in vars(options).items() if value is not None}
    return {name: value.name if isinstance(value, ID) else value for name, value in values.items()}


def _implied(given: Arguments) -> dict[str, Any]:
    """Naming a thing is enough to choose it."""
    implied: dict[str, Any] = {}
    if given.get("source") or given.get("bone"):
        implied["source_type"] = SourceType.SELECTION
    if given.get("vertex_group"):
        implied["source_type"] = SourceType.VERTEX_GROUP
    if given.get("collection"):
        implied["targets"] = Targets.COLLECTION
    if given.get("target"):
        implied["targets"] = Targets.ACTIVE
    if given.get("projectiles"):
        implied["projectile"] = ""
    if given.get("projectile"):
        implied["projectiles"] = ""
    if given.get("template"):
        implied["spawn"] = Spawn.OBJECT
    return implied


def _is_used(name: str, given: Arguments) -> bool:
    """A name that another argument makes idle need not exist."""
    if name == "template":
        return given.get("spawn") == Spawn.OBJECT
    return name != "collection" or given.get("targets") == Targets.COLLECTION


def _from_panel(part: Field[Any], panel: PropertyGroup | None) -> Any:
    if part.name in {"frame_start", "frame_end"} and not getattr(panel, "use_range", False):
        return None
    value = getattr(panel, part.name, part.default)
    # The panel's Volume is that of Add Shields.
    if isinstance(part.default, VolumeToUse):
        return part.default
    # A deleted volume lives on for as long as the panel points at it.
    if isinstance(value, Object) and is_volume(value) and not value.users_scene:
        return None
    return value


def _named(part: Field[Any], name: str, from_panel: ID | None) -> ID | None:
    # A linked and a local block can share a name, and the panel knows which was chosen.
    if from_panel and from_panel.name == name:
        return from_panel
    if not name:
        return None
    if part.name == "projectiles" and name not in bpy.data.collections and name in bpy.data.objects:
        return bpy.data.objects[name]
    if part.metadata["type"] is Collection:
        return by_name(bpy.data.collections, name, n_("collection"))
    return by_name(bpy.data.objects, name, n_("object"))
