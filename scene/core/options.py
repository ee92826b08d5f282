"""An option is a typed field, from which its setting, its argument and its flag are made."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar, cast

from bpy.types import Collection, Object

from ...solvers.checks import require_number, require_whole
from ..blender.data import add_choice
from ..blender.lookup import original_of
from .choices import LARGEST_NUMBER, Choice

_SHOWN = ("description", "subtype", "min", "max", "soft_max", "step", "precision")
_CHECKED = {"min": "at_least", "max": "at_most"}


def check_options(options: Any, group: Any) -> None:
    """Refuses by name what the fields of `group` do not allow, and makes numbers plain."""
    for part in fields(group):
        if getattr(options, part.name) is None and part.default is None:
            continue
        settings = part.metadata["property"]
        value = getattr(options, part.name)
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
        settings = part.metadata["property"]
        value = getattr(options, part.name)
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


_T = TypeVar("_T")
_Block = TypeVar("_Block", Object, Collection)


@dataclass(frozen=True)
class Rules:
    """How an option bears on the others. Each pair is another option's name, and a value."""

    implies: tuple[str, object] | None = None
    """Naming a thing is enough to choose it."""
    needs: tuple[str, object] | None = None
    """Otherwise the name that it was given is idle, and need not exist."""
    in_panel_if: tuple[str, object] | None = None
    """Otherwise the panel's setting is for something else, and the option is `off`."""
    off: object = None
    or_object: bool = False
    """Its name may be an object's as well as a collection's."""


def option(
    default: _T, name: str, description: str, rules: Rules | None = None, **settings: object
) -> _T:
    """The type of `default` picks the kind of property, and `settings` go to it."""
    settings = {"default": default, "name": name, "description": description} | settings
    return field(default=default, metadata={"property": settings, "rules": rules or Rules()})


def optional(shown: _T, name: str, description: str, switch: str, **settings: Any) -> _T | None:
    """None, unless a caller gives it or the panel's `switch` is on."""
    declared = cast(
        Field[_T], option(shown, name, description, Rules(in_panel_if=(switch, True)), **settings)
    )
    return field(default=None, metadata=declared.metadata)


def distance(name: str, description: str, default: float = 0.0, **settings: Any) -> float:
    settings = {"precision": 3, "step": 1} | settings
    return option(default, name, description, subtype="DISTANCE", **settings)


def reference(
    kind: type[_Block],
    name: str,
    description: str,
    poll: Callable[[_Block], bool],
    rules: Rules | None = None,
) -> _Block | None:
    """The panel points at the data, so renaming does no harm. Operators and flags name it."""
    return option(None, name, description, rules, type=kind, poll=lambda _, block: poll(block))


def values_of(options: object, group: Any) -> dict[str, Any]:
    """Those of `options` that the dataclass `group` declares."""
    return {part.name: getattr(options, part.name) for part in fields(group)}


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    frame_start: int | None = optional(1, "Start", "The first frame", "use_range")
    frame_end: int | None = optional(250, "End", "The last frame", "use_range")
