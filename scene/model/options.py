"""An option is a typed field, from which its setting, its argument and its flag are made."""

from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from typing import Any, TypeVar, cast

from bpy.types import Collection, Object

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
