"""An option is a declared argument, from which its setting, its property and its flag are made.

It is written as a default: of a dataclass's field, or of a function that is `with_options`.
"""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass
from inspect import get_annotations, getmro, signature
from typing import Any, NamedTuple, TypeVar

from bpy.types import Collection, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import as_point, require_number, require_whole
from .choices import LARGEST_NUMBER, LAST_FRAME, Choice
from .data import add_choice
from .lookup import original_of

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Block = TypeVar("_Block", Object, Collection)
_SHOWN = ("description", "subtype", "min", "max", "soft_max", "step", "precision")

Arguments = Mapping[str, Any]


class Rules(NamedTuple):
    """How an option bears on the others. Each pair is another option's name, and a value."""

    implies: tuple[str, object] | None = None
    """Naming a thing is enough to choose it."""
    needs: tuple[str, object] | None = None
    """Otherwise the panel's setting is idle."""
    shown: Callable[..., object] | None = None
    """Whether it is drawn. It takes the options that it names."""
    unit: str = ""
    """Drawn after the value, where Blender has no unit for a custom property."""
    in_panel: bool = True
    or_object: bool = False
    """Its name may be an object's as well as a collection's."""


class Option(NamedTuple):
    default: Any
    shown: Any
    """The default of Blender's property, which cannot be None. Its type picks the property's."""
    settings: dict[str, Any]
    rules: Rules

    @property
    def is_name(self) -> bool:
        """Whether it is a script's way to say what the artist says by selecting."""
        return not self.rules.in_panel and not isinstance(self.shown, Choice)


def option(
    default: _T, name: str, description: str, rules: Rules | None = None, **settings: Any
) -> _T:
    """`settings` go to Blender's property."""
    shown = settings.pop("shown", default)
    settings |= {"name": name, "description": description}
    declared = Option(default, shown, settings, rules or Rules())
    return field(default=default, metadata={"option": declared})


def optional(
    shown: _T, name: str, description: str, switch: str = "", **settings: Any
) -> _T | None:
    """None, unless a caller gives it or the panel's `switch` is on."""
    if switch:
        settings["rules"] = settings.get("rules", Rules())._replace(needs=(switch, True))
    return option(None, name, description, shown=shown, **settings)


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


def named(name: str, description: str, implies: tuple[str, object] | None = None) -> Object | None:
    """An object of the scene that a script names, where the artist would select it."""
    return option(None, name, description, Rules(implies, in_panel=False), type=Object)


def with_options(function: _Function) -> _Function:
    """Takes the declarations out of a function's defaults, and leaves their plain values."""
    parameters = signature(function).parameters.values()
    vars(function)["options"] = declared_in({part.name: part.default for part in parameters})
    keywords = function.__kwdefaults__ or {}
    function.__kwdefaults__ = {name: _plain(default) for name, default in keywords.items()}
    function.__defaults__ = tuple(map(_plain, function.__defaults__ or ()))
    return function


def _plain(default: object) -> object:
    return default.default if isinstance(default, Field) else default


def declared_in(defaults: Arguments) -> dict[str, Option]:
    return {
        name: default.metadata["option"]
        for name, default in defaults.items()
        if isinstance(default, Field) and default.metadata
    }


def options_in(source: Any) -> dict[str, Option]:
    """Those that a function or a dataclass declares. A class's own come before its bases'."""
    if not is_dataclass(source):
        return vars(source).get("options", {})
    found = declared_in({part.name: part for part in fields(source)})
    names = [name for kind in getmro(source) for name in get_annotations(kind)]  # pyright: ignore[reportArgumentType]
    return {name: found[name] for name in names if name in found}


def values_of(options: object, group: Any) -> dict[str, Any]:
    """Those of `options` that the dataclass `group` declares."""
    return {name: getattr(options, name) for name in options_in(group)}


def check_options(options: Any, group: Any) -> None:
    """Refuses by name what the options of `group` do not allow, and makes their values plain."""
    for name, declared in options_in(group).items():
        value = getattr(options, name)
        if value is not None or declared.default is not None:
            vars(options)[name] = _checked(name, value, declared.shown, declared.settings)


def _checked(name: str, value: Any, shown: Any, settings: Arguments) -> Any:
    if isinstance(shown, Choice):
        return shown.named(value, name)
    if "type" in settings:
        return original_of(value)
    if isinstance(shown, bool):
        return bool(value)
    if isinstance(shown, str):
        if not isinstance(value, str):
            raise ShieldCastError(n_("{} must be text, not {!r}"), name, value)
        return value
    if isinstance(shown, tuple):
        return tuple(_number(name, part, settings) for part in as_point(name, value))
    number = _number(name, value, settings)
    if isinstance(shown, int):
        require_whole(name, number, at_least=-LAST_FRAME)
    return type(shown)(number)


def _number(name: str, value: float, settings: Arguments) -> float:
    least = settings.get("min", -LARGEST_NUMBER)
    require_number(name, value, at_least=least, at_most=settings.get("max", LARGEST_NUMBER))
    return float(value)


def store_options(obj: Object, options: object, group: Any) -> None:
    for name, (_, _, settings, _) in options_in(group).items():
        value = getattr(options, name)
        if isinstance(value, Choice):
            add_choice(obj, name, value.number, settings["description"], value.items())
            continue
        obj[name] = value
        shown = {key: settings[key] for key in _SHOWN if key in settings}
        if "type" in settings:
            shown["id_type"] = "OBJECT"
        obj.id_properties_ui(name).update(**shown)


def stored_options(obj: Object, group: Any) -> dict[str, Any]:
    return {name: stored_value(obj, name, part.default) for name, part in options_in(group).items()}


def stored_value(obj: Object, name: str, default: object) -> Any:
    value = obj.get(name, default)
    choices = type(default) if isinstance(default, Choice) else ()
    return next((choice for choice in choices if choice.number == value), value)


IN_FRAMES = Rules(unit=n_("frames"))
FRAME_START = optional(1, "Start", "The first frame", "use_range")
FRAME_END = optional(250, "End", "The last frame", "use_range")


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    frame_start: int | None = FRAME_START
    frame_end: int | None = FRAME_END
