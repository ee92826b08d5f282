"""How one declaration becomes an operator, a panel's settings and a command of the command line."""

from collections.abc import Callable, Container, Generator
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property
from inspect import signature
from typing import Any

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

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Choice
from ..scene.common.lookup import find_by_name
from ..scene.common.metadata import require_known_format
from ..scene.common.options import Arguments, Option, options_in
from ..scene.common.timeline import Job
from ..scene.common.values import Outcome
from ..scene.versioning.fights import upgrade_fight

Function = Callable[..., Any]
Options = dict[str, Option]

_PROPERTIES: dict[type, Function] = {
    bool: BoolProperty,
    int: IntProperty,
    float: FloatProperty,
    str: StringProperty,
    tuple: FloatVectorProperty,
}


def panel_settings(group: str = "") -> Any:
    """What the sidebar stores in the scene, or one group of it."""
    return bpy.context.scene.path_resolve(f"shield_cast.{group}" if group else "shield_cast")


def require_editable_scene() -> None:
    if not bpy.context.scene.is_editable:
        raise ShieldCastError(n_("This scene is linked from another file"))


def _is_group(kind: object) -> bool:
    return is_dataclass(kind)


def call(function: Function, values: Arguments) -> Any:
    """With those of `values` that it names. A dataclass among its arguments is made of them too."""
    arguments = {}
    for name, parameter in signature(function).parameters.items():
        if name in values:
            arguments[name] = values[name]
        elif _is_group(parameter.annotation):
            arguments[name] = call(parameter.annotation, values)
    return function(**arguments)


def options_of(*functions: Function, picked: Container[str] = ()) -> Options:
    """All that `call` would give them."""
    found = {}
    for function in functions:
        found |= options_in(function)
        for name, parameter in signature(function).parameters.items():
            if _is_group(parameter.annotation) and name not in picked:
                found |= options_of(parameter.annotation, picked=picked)
    return found


@dataclass
class Command:
    name: str
    label: str
    tooltip: str
    function: Function
    """It returns an Outcome, or a Job that does. Its options are the command's."""
    picks: dict[str, Function] = field(default_factory=dict)
    """What finds each of its other arguments, in this order. Their options count too."""
    panel: str | None = None
    """The group of the sidebar's settings that gives what the caller leaves out."""
    usual: Function | None = None
    """Gives what the scene suggests in place of the panel's settings."""
    then: Callable[[Any], Outcome] | None = None
    """Makes the outcome to report from what the function returned."""
    found: Callable[[Any], Arguments] | None = None
    """The options that the outcome settles, for the redo panel to show."""
    poll: Function = require_editable_scene
    """The button is disabled while this refuses."""
    hidden: Container[str] = ()
    """The options that the redo panel leaves out."""
    cli: str | None = ""
    """Its name on the command line, if that is not its own. With None it is not offered there."""
    writes: str = ""
    """The kind of file, if the function takes a `filepath`. That is then `--output`."""

    @cached_property
    def options(self) -> Options:
        return options_of(*self.picks.values(), self.function, picked=self.picks)

    def completed(self, given: Arguments) -> dict[str, Any]:
        """A value for each option, with data in place of names."""
        panel = None
        if self.panel is not None:
            require_known_format(bpy.context.scene, panel_settings().format)
            panel = panel_settings(self.panel)
        implied = [part.rules.implies for name, part in self.options.items() if given.get(name)]
        given = {**dict(filter(None, implied)), **given}
        values = {name: _value(name, part, given, panel) for name, part in self.options.items()}
        usual = call(self.usual, values) if self.usual else {}
        return values | {name: value for name, value in usual.items() if name not in given}

    def picked(self, values: Arguments, **ready: object) -> dict[str, Any]:
        """With the function's other arguments, of which the caller may have some `ready`."""
        values = {**values, **ready}
        for name, pick in self.picks.items():
            if name not in ready:
                values[name] = call(pick, values)
        return values

    def running(self, values: Arguments, **ready: object) -> Job[Outcome]:
        upgrade_fight()
        outcome = call(self.function, self.picked(values, **ready))
        if isinstance(outcome, Generator):
            outcome = yield from outcome
        if self.then:
            outcome = self.then(outcome)
        if outcome.iterations or outcome.error:
            panel_settings().last_iterations = outcome.iterations
            panel_settings().last_error = outcome.error
        return outcome


def _value(name: str, part: Option, given: Arguments, panel: object) -> Any:
    other, wanted = part.rules.needs or ("", None)
    is_idle = given.get(other, getattr(panel, other, None)) != wanted
    usual = (
        getattr(panel, name, part.default) if part.rules.in_panel and not is_idle else part.default
    )
    if "type" not in part.settings:
        return given.get(name, usual)
    # A deleted object lives on for as long as the panel points at it.
    if usual and not part.settings["poll"](panel, usual):
        usual = None
    # A linked and a local block can share a name, and the panel knows which was chosen.
    if name not in given or (usual and usual.name == given[name]):
        return usual
    return _named(given[name], part) if given[name] and not is_idle else None


def _named(name: str, part: Option) -> ID:
    objects = bpy.data.objects if part.rules.in_panel else bpy.context.scene.objects
    is_only_an_object = name in objects and name not in bpy.data.collections
    if part.settings["type"] is Object or (part.rules.or_object and is_only_an_object):
        return find_by_name(objects, name, n_("object"))
    return find_by_name(bpy.data.collections, name, n_("collection"))


def as_property(part: Option, **settings: Any) -> object:
    """Data is given by its name."""
    settings |= part.settings
    default = part.shown
    if settings.pop("type", None):
        settings.pop("poll", None)
        default = ""
    if isinstance(default, Choice):
        return EnumProperty(items=default.items(), default=default.value, **settings)
    return _PROPERTIES[type(default)](default=default, **settings)
