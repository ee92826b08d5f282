"""Options that are kept on an object, as custom properties that the artist edits."""

from dataclasses import fields
from typing import Any

from bpy.types import Object

from ...solvers.checks import require_number, require_whole
from ..blender.fields import add_choice
from ..blender.lookup import original_of
from .choices import Choice
from .limits import LARGEST_NUMBER

_SHOWN = ("description", "subtype", "min", "max", "soft_max", "step", "precision")
_CHECKED = {"min": "at_least", "max": "at_most"}


def check_options(options: Any, group: Any) -> None:
    """Refuses by name what the fields of `group` do not allow, and makes numbers plain."""
    for part in fields(group):
        if getattr(options, part.name) is None and part.default is None:
            continue
        settings, value = part.metadata["property"], getattr(options, part.name)
        default = settings["default"]
        if isinstance(default, Choice):
            value = default.named(value, part.name)
        elif "type" in settings:
            value = original_of(value)
        elif isinstance(default, bool):
            value = bool(value)
        else:
            limits = {check: settings[key] for key, check in _CHECKED.items() if key in settings}
            require_number(part.name, value, **{"at_most": LARGEST_NUMBER} | limits)
            if isinstance(default, int):
                require_whole(part.name, value, at_least=settings["min"])
            value = type(default)(value)
        vars(options)[part.name] = value


def store_options(obj: Object, options: object, group: Any) -> None:
    for part in fields(group):
        settings, value = part.metadata["property"], getattr(options, part.name)
        if isinstance(value, Choice):
            add_choice(obj, part.name, value.number, settings["description"], value.items())
            continue
        obj[part.name] = value
        shown = {key: settings[key] for key in _SHOWN if key in settings}
        if "type" in settings:
            shown["id_type"] = "OBJECT"
        obj.id_properties_ui(part.name).update(**shown)


def stored_options(obj: Object, group: Any) -> dict[str, Any]:
    values = {part.name: obj.get(part.name, part.default) for part in fields(group)}
    for part in fields(group):
        if isinstance(part.default, Choice):
            by_number = {choice.number: choice for choice in type(part.default)}
            values[part.name] = by_number.get(values[part.name], values[part.name])
    return values
