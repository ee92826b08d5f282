"""Turns declared options into Blender properties, and the properties' values into arguments.

An option is declared once, as the default of an argument of the function that uses it (see
scene/common/options.py). Operators, the sidebar's settings and the command line all read it there.
"""

from collections.abc import Callable, Container
from dataclasses import is_dataclass
from inspect import signature
from typing import Any, TypeVar

import bpy
from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    StringProperty,
)
from bpy.types import ID, Object

from ..errors import n_
from ..scene.common.choices import Choice
from ..scene.common.lookup import find_by_name
from ..scene.common.options import Arguments, Option, get_options

Options = dict[str, Option]
_T = TypeVar("_T")

_PROPERTY_FOR_TYPE: dict[type, Callable[..., Any]] = {
    bool: BoolProperty,
    int: IntProperty,
    float: FloatProperty,
    str: StringProperty,
    tuple: FloatVectorProperty,
}


def gather_options(*functions: Callable[..., Any], skip: Container[str] = ()) -> Options:
    """Return the options that these functions or dataclasses declare, in order.

    An argument whose type is a dataclass, such as `look: Look`, adds that class's options, unless
    `skip` names the argument.
    """
    options = {}
    for function in functions:
        options |= get_options(function)
        for name, parameter in signature(function).parameters.items():
            group: Any = parameter.annotation
            if is_dataclass(parameter.annotation) and name not in skip:
                options |= gather_options(group, skip=skip)
    return options


def call_with_options(function: Callable[..., _T], values: Arguments, /, **overrides: Any) -> _T:
    """Call `function` with those of `values` and `overrides` that it has arguments for.

    An argument whose type is a dataclass is built from the same values, if it is not among them.
    """
    values = {**values, **overrides}
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        group: Any = parameter.annotation
        if name in values:
            arguments[name] = values[name]
        elif is_dataclass(parameter.annotation):
            arguments[name] = call_with_options(group, values)
    return function(**arguments)


def is_data_block_option(option: Option) -> bool:
    """Return whether the option's value is an object or a collection."""
    return "type" in option.settings


def is_switched_on(option: Option, settings: object, passed: Arguments) -> bool:
    """Return whether the option counts now: `frame_start` does only while `use_range` is ticked.

    The switch is read from the `passed` arguments, or else from `settings`.
    """
    if not option.rules.needs:
        return True
    switch, wanted = option.rules.needs
    return passed.get(switch, getattr(settings, switch, None)) == wanted


def build_property(option: Option, flags: set[str]) -> object:
    """Return the Blender property for an option, with `flags` such as "HIDDEN".

    An operator cannot point at a data-block, so that becomes a string which holds its name.
    """
    keywords = {"options": flags} | option.settings
    default = option.shown
    if is_data_block_option(option):
        del keywords["type"]
        keywords.pop("poll", None)
        default = ""
    if isinstance(default, Choice):
        return EnumProperty(items=default.items(), default=default.value, **keywords)  # pyright: ignore[reportArgumentType]
    return _PROPERTY_FOR_TYPE[type(default)](default=default, **keywords)


def read_option_values(options: Options, passed: Arguments, settings: object) -> dict[str, Any]:
    """Return a value for each option: the one passed, or else the sidebar's, or else the default.

    `settings` is a group of the sidebar's settings, or None. Names become their data-blocks.
    """
    implied = {}
    for name, option in options.items():
        if passed.get(name) and option.rules.implies:
            other_name, other_value = option.rules.implies
            implied[other_name] = other_value
    passed = {**implied, **passed}
    return {name: _read_value(name, option, passed, settings) for name, option in options.items()}


def _read_value(name: str, option: Option, passed: Arguments, settings: object) -> Any:
    is_on = is_switched_on(option, settings, passed)
    fallback = option.default
    if option.rules.in_panel and is_on:
        fallback = getattr(settings, name, option.default)
    if not is_data_block_option(option):
        return passed.get(name, fallback)

    # A deleted object lives on for as long as the sidebar points at it.
    if fallback and not option.settings["poll"](settings, fallback):
        fallback = None
    if name not in passed:
        return fallback
    # A linked and a local data-block can share a name, and the sidebar knows which was chosen.
    if fallback and fallback.name == passed[name]:
        return fallback
    if passed[name] and is_on:
        return _find_data_block(passed[name], option)
    return None


def _find_data_block(name: str, option: Option) -> ID:
    objects = bpy.data.objects if option.rules.in_panel else bpy.context.scene.objects
    is_only_an_object = name in objects and name not in bpy.data.collections
    if option.settings["type"] is Object or (option.rules.or_object and is_only_an_object):
        return find_by_name(objects, name, n_("object"))
    return find_by_name(bpy.data.collections, name, n_("collection"))
