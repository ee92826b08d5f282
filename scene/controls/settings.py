"""What the sidebar stores in each scene, as `scene.shield_cast`."""

import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.props import FloatProperty, IntProperty, PointerProperty
from bpy.types import Context, PropertyGroup

from ...errors import ShieldCastError
from ..actions.editing import edit
from ..model.migrations import FORMAT
from ..model.options import FrameOptions, option
from ..model.stamps import role_of
from ..reading.timeline import seen_at
from ..results.sizes import width_of
from ..shots.guards.recipe import GuardOptions
from ..shots.recipe import FilmOptions
from ..shots.records import impact_list, records_of
from ..shots.volleys.recipe import VolleyOptions
from .declaring import with_options
from .options import (
    BakeOptions,
    FitOptions,
    HandOptions,
    LookOptions,
    MeshOptions,
    SourceOptions,
    TargetOptions,
    ViewOptions,
    VolumeOptions,
)
from .selection import result_in_hand, selected_results
from .shot_options import ImpactOptions, ShotNames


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
            settings.impacts.sparks, settings.impacts.lights = 0, False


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
