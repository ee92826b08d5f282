"""How one typed field becomes a panel's setting, an operator's argument and a flag."""

from collections.abc import Callable
from dataclasses import Field, fields
from typing import Any, TypeVar

from bpy.props import (
    BoolProperty,
    EnumProperty,
    FloatProperty,
    FloatVectorProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Operator

from ..core.choices import Choice

_Class = TypeVar("_Class", bound=type)

_PROPERTIES: dict[type, Callable[..., Any]] = {
    bool: BoolProperty,
    int: IntProperty,
    float: FloatProperty,
    str: StringProperty,
    tuple: FloatVectorProperty,
}


def with_options(*groups: type, remembered: bool = False) -> Callable[[_Class], _Class]:
    """Gives an operator or a PropertyGroup a property for each field of `groups`.

    An argument that is left out comes from the panel. With no panel, it can be `remembered` from
    the operator's last run.
    """

    def decorate(cls: _Class) -> _Class:
        by_name = issubclass(cls, Operator)
        parts = [part for group in groups for part in fields(group)]
        declared = {part.name: _property(part, by_name, remembered) for part in parts}
        cls.__annotations__ = declared | cls.__annotations__
        return cls

    return decorate


def _property(part: Field[Any], by_name: bool, remembered: bool) -> object:
    settings = dict(part.metadata["property"])
    default = settings.pop("default")
    if "type" in settings and not by_name:
        return PointerProperty(**settings)
    if "type" in settings:
        del settings["type"], settings["poll"]
        default = ""
    settings["options"] = set() if remembered else {"SKIP_SAVE"}
    if isinstance(default, Choice):
        return EnumProperty(items=default.items(), default=default.value, **settings)
    return _PROPERTIES[type(default)](default=default, **settings)
