"""Options as a command gets them: the caller's arguments, completed from the panel."""

import dataclasses
from collections.abc import Mapping
from dataclasses import Field, fields
from typing import Any, TypeVar

import bpy
from bpy.types import ID, Object, PropertyGroup

from ...errors import n_
from ..blender.lookup import by_name
from ..model.choices import Choice
from ..model.options import Rules
from ..model.stamps import require_known_format
from .settings import settings_of

_T = TypeVar("_T")

Arguments = Mapping[str, Any]


def chosen(kind: type[_T], given: Arguments, panel: PropertyGroup | None) -> _T:
    """What `given` leaves out comes from `panel`, and failing that from the field's default."""
    assert dataclasses.is_dataclass(kind)
    if panel:
        require_known_format(bpy.context.scene, settings_of(bpy.context).format)
    implied = [_rules(part).implies for part in fields(kind) if given.get(part.name)]
    given = dict(filter(None, implied)) | dict(given)
    return kind(**{part.name: _value(part, given, panel) for part in fields(kind)})


def as_arguments(options: object) -> dict[str, Any]:
    """As an operator takes them: names in place of data, and frames only if they were chosen."""
    values = {name: value for name, value in vars(options).items() if value is not None}
    return {name: value.name if isinstance(value, ID) else value for name, value in values.items()}


def _rules(part: Field[Any]) -> Rules:
    return part.metadata["rules"]


def _value(part: Field[Any], given: Arguments, panel: PropertyGroup | None) -> Any:
    from_panel = _from_panel(part, given, panel)
    value = given.get(part.name, from_panel)
    if isinstance(part.default, Choice):
        return part.default.named(value, part.name)
    if "type" not in part.metadata["property"] or not isinstance(value, str):
        return value
    needs = _rules(part).needs
    if not value or (needs and given.get(needs[0]) != needs[1]):
        return None
    # A linked and a local block can share a name, and the panel knows which was chosen.
    return from_panel if from_panel and from_panel.name == value else _named(part, value)


def _from_panel(part: Field[Any], given: Arguments, panel: PropertyGroup | None) -> Any:
    if condition := _rules(part).in_panel_if:
        other, wanted = condition
        if given.get(other, getattr(panel, other, None)) != wanted:
            return _rules(part).off
    value = getattr(panel, part.name, part.default)
    # A deleted object lives on for as long as the panel points at it.
    poll = part.metadata["property"].get("poll")
    return None if poll and value and not poll(panel, value) else value


def _named(part: Field[Any], name: str) -> ID:
    is_only_an_object = name in bpy.data.objects and name not in bpy.data.collections
    if part.metadata["property"]["type"] is Object or (
        _rules(part).or_object and is_only_an_object
    ):
        return by_name(bpy.data.objects, name, n_("object"))
    return by_name(bpy.data.collections, name, n_("collection"))
