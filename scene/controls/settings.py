"""What the sidebar stores in each scene, as `scene.shield_cast`."""

import dataclasses
import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import Field, dataclass, fields
from typing import Any, TypeVar

import bpy
from bpy.app.handlers import persistent
from bpy.props import FloatProperty, IntProperty, PointerProperty
from bpy.types import ID, Context, Object, PropertyGroup

from ...errors import ShieldCastError, n_
from ..blender.lookup import by_name
from ..core.choices import Choice
from ..core.options import FrameOptions, Rules, option
from ..core.stamps import require_known_format, role_of
from ..core.timeline import seen_at
from ..guard.recipe import GuardOptions
from ..impacts.recipe import FilmOptions
from ..impacts.records import impact_list, records_of
from ..older.stamps import FORMAT
from ..shields.edit import edit
from ..shields.objects import width_of
from ..volley.recipe import VolleyOptions
from .declaring import with_options
from .options import (
    BakeOptions,
    FitOptions,
    HandOptions,
    ImpactOptions,
    LookOptions,
    MeshOptions,
    ShotNames,
    SourceOptions,
    TargetOptions,
    ViewOptions,
    VolumeOptions,
)
from .selection import result_in_hand, selected_results


def _jump_to_impact(settings: Any, context: Context) -> None:
    listed_impacts = impact_list(context.scene, settings.name)
    if listed_impacts and 0 <= settings.shown < listed_impacts.count:
        # The first whole frame on which it can be seen.
        *_, frame = listed_impacts.entry(settings.shown)
        context.scene.frame_set(math.ceil(seen_at(frame)))


@dataclass(frozen=True)
class _Range:
    use_range: bool = option(False, "Custom Range", "Use these frames, not the whole animation")


@dataclass(frozen=True)
class _ImpactList:
    shown: int = option(-1, "Impact", "Click to jump to it", update=_jump_to_impact)
    end_ricochets: bool = option(
        False, "End Ricochets", "Limit the bounces of each shot, and its life"
    )


def _selected_size(_: PropertyGroup) -> float:
    result = result_in_hand(bpy.context)
    with suppress(ShieldCastError):
        return width_of(result) if result else 0.0
    return 0.0


def _resize_selected(_: PropertyGroup, size: float) -> None:
    # A setter has no way to report. The panel greys the field out when this would be refused.
    with suppress(ShieldCastError):
        edit(selected_results(bpy.context), size=size)


@with_options(BakeOptions, _Range)
class ShieldCastBakeSettings(PropertyGroup):
    pass


@with_options(ImpactOptions, FilmOptions, TargetOptions, LookOptions, _Range, _ImpactList)
class ShieldCastImpactSettings(PropertyGroup):
    pass


@dataclass(frozen=True)
class _Speed:
    use_speed: bool = option(
        False, "Custom Speed", "Use this speed, not one that suits the character"
    )


@with_options(VolleyOptions, FrameOptions, _Range, _Speed)
class ShieldCastVolleySettings(PropertyGroup):
    pass


@with_options(GuardOptions, ShotNames)
class ShieldCastGuardSettings(PropertyGroup):
    pass


@with_options(
    HandOptions,
    SourceOptions,
    VolumeOptions,
    TargetOptions,
    MeshOptions,
    LookOptions,
    FitOptions,
    ViewOptions,
)
class ShieldCastSettings(PropertyGroup):
    # Blender stores only values that were set, so this default stands for files of format 1.
    format: IntProperty(default=1, options={"HIDDEN"})
    last_iterations: IntProperty(default=-1, options={"HIDDEN"})
    last_error: FloatProperty(options={"HIDDEN"})
    selected_size: FloatProperty(
        name="Size",
        description="The width of the selected results",
        subtype="DISTANCE",
        min=1e-4,
        step=1,
        precision=3,
        options=set(),
        get=_selected_size,
        set=_resize_selected,
    )
    bake: PointerProperty(type=ShieldCastBakeSettings)
    volley: PointerProperty(type=ShieldCastVolleySettings)
    guard: PointerProperty(type=ShieldCastGuardSettings)
    impacts: PointerProperty(type=ShieldCastImpactSettings)


def settings_of(context: Context) -> Any:
    return _settings_in(context.scene)


def _settings_in(scene: Any) -> Any:
    return scene.shield_cast


@persistent
def _write_format(*_: object) -> None:
    """Settings are brought up to date on loading, so the number is all that changes."""
    for scene in bpy.data.scenes:
        if scene.is_editable and _settings_in(scene).format < FORMAT:
            _settings_in(scene).format = FORMAT


@persistent
def _keep_older_looks(*_: object) -> None:
    """Sparks and lights are on in a new scene, and off in one that an earlier release worked on."""
    for scene in bpy.data.scenes:
        settings = _settings_in(scene)
        if (
            scene.is_editable
            and settings.format < 3
            and (records_of(scene) or any(map(role_of, scene.objects)))
        ):
            settings.impacts.sparks = 0
            settings.impacts.lights = False


_CLASSES = (
    ShieldCastBakeSettings,
    ShieldCastImpactSettings,
    ShieldCastVolleySettings,
    ShieldCastGuardSettings,
    ShieldCastSettings,
)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)


def register() -> None:
    _register_classes()
    setattr(bpy.types.Scene, "shield_cast", PointerProperty(type=ShieldCastSettings))  # noqa: B010
    bpy.app.handlers.save_pre.append(_write_format)
    bpy.app.handlers.load_post.append(_keep_older_looks)


def unregister() -> None:
    bpy.app.handlers.load_post.remove(_keep_older_looks)
    bpy.app.handlers.save_pre.remove(_write_format)
    delattr(bpy.types.Scene, "shield_cast")
    _unregister_classes()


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
