"""Declaring a command's options once, for its sidebar setting, its operator property and its flag.

An option is written as a default: of a dataclass's field, or of an argument of a function that is
decorated `with_options`. Below, a `group` is a dataclass that declares options, and `options` is
an instance of it.
"""

from collections.abc import Callable, Mapping
from dataclasses import Field, dataclass, field, fields, is_dataclass
from inspect import get_annotations, getmro, signature
from typing import Any, NamedTuple, TypeVar

from bpy.types import Collection, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import as_point, require_number, require_whole
from .choices import LARGEST_NUMBER, LAST_FRAME, Choice
from .data import add_enum_property
from .lookup import get_original

_T = TypeVar("_T")
_Function = TypeVar("_Function", bound=Callable[..., Any])
_Block = TypeVar("_Block", Object, Collection)
_UI_SETTINGS = ("description", "subtype", "min", "max", "soft_max", "step", "precision")
"""The settings of a property that a custom property's UI data can hold too."""

Arguments = Mapping[str, Any]
"""Values, by the names of their options."""


class Rules(NamedTuple):
    """Says how an option bears on the others. Each pair is another option's name, and a value."""

    implies: tuple[str, object] | None = None
    """Giving this option sets the other one, so that naming a thing is enough to choose it."""
    needs: tuple[str, object] | None = None
    """The panel's setting is ignored unless the other option has this value."""
    shown: Callable[..., object] | None = None
    """Returns whether the option is drawn. It is passed the options that its arguments name."""
    unit: str = ""
    """This is drawn after the value, where Blender has no unit for a custom property."""
    in_panel: bool = True
    """The sidebar keeps a setting for the option."""
    or_object: bool = False
    """A script may give the name of an object, as well as that of a collection."""


class Option(NamedTuple):
    """Holds all that was declared about one option."""

    default: Any
    """The value that the function gets if the option is not given."""
    shown: Any
    """The default of Blender's property, which cannot be None. Its type picks the property's."""
    settings: dict[str, Any]
    """The keyword arguments for Blender's property."""
    rules: Rules

    @property
    def is_name(self) -> bool:
        """Return whether it is a script's way to say what the artist says by selecting."""
        return not self.rules.in_panel and not isinstance(self.shown, Choice)


# Declaring options.


def option(
    default: _T, name: str, description: str, rules: Rules | None = None, **settings: Any
) -> _T:
    """Declare an option with the label `name`. `settings` go to Blender's property.

    The setting `shown` gives that property a default of its own.
    """
    shown = settings.pop("shown", default)
    settings |= {"name": name, "description": description}
    declaration = Option(default, shown, settings, rules or Rules())
    return field(default=default, metadata={"option": declaration})


def optional(
    shown: _T, name: str, description: str, switch: str = "", **settings: Any
) -> _T | None:
    """Declare an option that is None, unless a caller gives it or the panel's `switch` is on.

    `shown` is the value that the panel starts with.
    """
    if switch:
        rules = settings.get("rules", Rules())
        settings["rules"] = rules._replace(needs=(switch, True))
    return option(None, name, description, shown=shown, **settings)


def distance_option(name: str, description: str, default: float = 0.0, **settings: Any) -> float:
    """Declare an option that is a length, in the scene's units."""
    settings = {"precision": 3, "step": 1} | settings
    return option(default, name, description, subtype="DISTANCE", **settings)


def pointer_option(
    kind: type[_Block],
    name: str,
    description: str,
    poll: Callable[[_Block], bool],
    rules: Rules | None = None,
) -> _Block | None:
    """Declare an option that is an object or a collection, of those that `poll` accepts.

    The panel points at the data-block, so renaming does no harm. Operators and flags name it.
    """
    return option(None, name, description, rules, type=kind, poll=lambda _, block: poll(block))


def object_name_option(
    name: str, description: str, implies: tuple[str, object] | None = None
) -> Object | None:
    """Declare an option for an object that a script names, where the artist would select it."""
    return option(None, name, description, Rules(implies, in_panel=False), type=Object)


def with_options(function: _Function) -> _Function:
    """Move the declarations out of a function's defaults, and leave their plain values there.

    `get_options` finds them afterwards.
    """
    parameters = signature(function).parameters
    defaults = {name: parameter.default for name, parameter in parameters.items()}
    vars(function)["options"] = find_declarations(defaults)
    keywords = function.__kwdefaults__ or {}
    positionals = function.__defaults__ or ()
    function.__kwdefaults__ = {name: _unwrap(default) for name, default in keywords.items()}
    function.__defaults__ = tuple(_unwrap(default) for default in positionals)
    return function


def _unwrap(default: object) -> object:
    """Return the plain value of a default that may be a declaration."""
    return default.default if isinstance(default, Field) else default


# Finding and checking them.


def find_declarations(defaults: Arguments) -> dict[str, Option]:
    """Return the options that these defaults declare, by name. Plain defaults are left out."""
    return {
        name: default.metadata["option"]
        for name, default in defaults.items()
        if isinstance(default, Field) and default.metadata
    }


def get_options(source: Any) -> dict[str, Option]:
    """Return the options that a function or a dataclass declares, by name.

    A class's own come before those of its bases.
    """
    if not is_dataclass(source):
        return vars(source).get("options", {})
    declarations = find_declarations({member.name: member for member in fields(source)})
    ordered = {}
    for base in getmro(source):  # pyright: ignore[reportArgumentType]
        for name in get_annotations(base):
            if name in declarations:
                ordered[name] = declarations[name]
    return ordered


def get_option_values(options: object, group: Any) -> dict[str, Any]:
    """Return the value that `options` has for each option of the dataclass `group`."""
    return {name: getattr(options, name) for name in get_options(group)}


def check_options(options: Any, group: Any) -> None:
    """Refuse by name any value that `group` does not allow, and make the others plain, in place."""
    for name, declaration in get_options(group).items():
        value = getattr(options, name)
        is_left_out = value is None and declaration.default is None
        if not is_left_out:
            # The dataclass is frozen, so setattr would fail.
            vars(options)[name] = _check_value(name, value, declaration)


def _check_value(name: str, value: Any, declaration: Option) -> Any:
    """Return `value` in the type that the option has, or refuse it."""
    example = declaration.shown
    settings = declaration.settings
    if isinstance(example, Choice):
        return example.named(value, name)
    if "type" in settings:
        return get_original(value)
    if isinstance(example, bool):
        return bool(value)
    if isinstance(example, str):
        if not isinstance(value, str):
            raise ShieldCastError(n_("{} must be text, not {!r}"), name, value)
        return value
    if isinstance(example, tuple):
        components = as_point(name, value)
        return tuple(_check_number(name, component, settings) for component in components)
    number = _check_number(name, value, settings)
    if isinstance(example, int):
        require_whole(name, number, at_least=-LAST_FRAME)
    return type(example)(number)


def _check_number(name: str, value: float, settings: Arguments) -> float:
    """Return `value` as a float, or refuse it if it is outside the property's min and max."""
    lowest = settings.get("min", -LARGEST_NUMBER)
    highest = settings.get("max", LARGEST_NUMBER)
    require_number(name, value, at_least=lowest, at_most=highest)
    return float(value)


# Keeping them on an object.


def store_options(obj: Object, options: object, group: Any) -> None:
    """Write each option of `group` to a custom property, with its tooltip and its limits."""
    for name, declaration in get_options(group).items():
        value = getattr(options, name)
        settings = declaration.settings
        if isinstance(value, Choice):
            add_enum_property(obj, name, value.number, settings["description"], value.items())
            continue
        obj[name] = value
        ui_settings = {key: settings[key] for key in _UI_SETTINGS if key in settings}
        if "type" in settings:
            ui_settings["id_type"] = "OBJECT"
        obj.id_properties_ui(name).update(**ui_settings)


def read_stored_options(obj: Object, group: Any) -> dict[str, Any]:
    """Return the values that `store_options` wrote, with the default for any that is missing."""
    return {
        name: read_stored_value(obj, name, declaration.default)
        for name, declaration in get_options(group).items()
    }


def read_stored_value(obj: Object, name: str, default: object) -> Any:
    """Return a custom property, or `default`. If that is a `Choice`, a number becomes a member."""
    value = obj.get(name, default)
    if isinstance(default, Choice):
        for choice in type(default):
            if choice.number == value:
                return choice
    return value


# Options that several commands share.

IN_FRAMES = Rules(unit=n_("frames"))
FRAME_START = optional(1, "Start", "The first frame", "use_range")
FRAME_END = optional(250, "End", "The last frame", "use_range")


@dataclass(frozen=True, kw_only=True)
class FrameOptions:
    """Declares a range of frames. An end that is None is left to the command."""

    frame_start: int | None = FRAME_START
    frame_end: int | None = FRAME_END
