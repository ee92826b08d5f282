"""What the sidebar stores in each scene, as `scene.shield_cast`.

Blender leaves defaults out of a .blend file, so a default cannot change without a new format.
"""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import bpy
from bpy.props import IntProperty, PointerProperty
from bpy.types import Context, PropertyGroup

from ..errors import ShieldCastError
from ..scene.common.choices import Previewed, Surface
from ..scene.common.options import Option, distance_option, find_declarations, option
from ..scene.common.timeline import to_timeline_frame
from ..scene.fight.guard.settings import GuardOptions
from ..scene.fight.impacts.records import find_fight_object, read_impacts
from ..scene.fight.impacts.settings import Search
from ..scene.fight.outputs.cues import set_sounds
from ..scene.fight.volley.settings import VolleySettings
from ..scene.shields.add_shields import add_shields_job
from ..scene.shields.bake import bake_job
from ..scene.shields.edit import edit
from ..scene.shields.objects import measure_result_width
from ..scene.shields.place import place_on_meshes, place_shield
from ..scene.shields.volumes.commands import add_cylinder
from ..scene.versioning.settings import keep_older_defaults, write_format
from .active_shot import activate_row, find_active_row
from .guard import find_shots_to_guard
from .impacts import require_chosen_shots
from .limits import declare_selected_limit
from .options import build_property, gather_options, is_data_block_option
from .selection import (
    find_active_result,
    find_active_volley,
    find_chosen_targets,
    find_selected_results,
)
from .shot_rows import ShotRows
from .sources import SourceOptions
from .volleys import SIDEBAR_DEFAULTS

_USE_RANGE = option(False, "Custom Range", "Use these frames, not the whole animation")


def _add_option_properties(
    *functions: Callable[..., Any], **defaults: object
) -> Callable[[Any], Any]:
    """Return a decorator that gives a PropertyGroup a property for each option of the functions.

    Options that the class itself declares become properties too. `defaults` replace those that the
    functions declare.
    """

    def add_properties(group: Any) -> Any:
        own_options = find_declarations(vars(group))
        for name in own_options:
            # The declaration would hide the property of the same name.
            delattr(group, name)
        options = gather_options(*functions) | own_options
        for name, default in defaults.items():
            options[name] = options[name]._replace(shown=default)
        group.declared_options = {
            name: declared for name, declared in options.items() if declared.rules.in_panel
        }
        # The class's own properties come first.
        annotations = dict.fromkeys(own_options) | inspect.get_annotations(group)
        for name, declared in group.declared_options.items():
            annotations[name] = _build_setting(declared)
        group.__annotations__ = annotations
        return group

    return add_properties


def _build_setting(declared: Option) -> object:
    if is_data_block_option(declared):
        return PointerProperty(**declared.settings)
    return build_property(declared, flags=set())


@_add_option_properties(bake_job)
class ShieldCastBakeSettings(PropertyGroup):
    """Holds the settings of Bake & Export."""

    use_range = _USE_RANGE


@_add_option_properties(set_sounds)
class ShieldCastSoundSettings(PropertyGroup):
    """Holds the sounds that Set Sounds uses."""


@_add_option_properties(GuardOptions, find_shots_to_guard)
class ShieldCastGuardSettings(PropertyGroup):
    """Holds the settings of the next guard. A guard that exists stores its own."""


@_add_option_properties(VolleySettings, **SIDEBAR_DEFAULTS)
class ShieldCastVolleySettings(PropertyGroup):
    """Holds the settings of the next volley. A volley that exists stores its own."""

    use_range = _USE_RANGE
    shot = option(
        -1,
        "Shot",
        "Click to go to its frame",
        get=lambda _: find_active_row(find_active_volley()),
        set=lambda _, row: activate_row(row),
    )
    use_count = option(False, "Custom Count", "Use this count, not one that suits the clip")
    use_lifetime = option(False, "Custom Lifetime", "Use these frames, not 3/8 second")
    use_speed = option(False, "Custom Speed", "Use this speed, not one that suits the character")


def _jump_to_impact(settings: Any, context: Context) -> None:
    fight = find_fight_object()
    row = settings.shown
    if not fight or row < 0:
        return
    for impact in read_impacts(fight, slice(row, row + 1)):
        # Go to the first whole frame on which it can be seen.
        context.scene.frame_set(math.ceil(to_timeline_frame(impact.frame)))


@_add_option_properties(Search, require_chosen_shots, find_chosen_targets)
class ShieldCastImpactSettings(PropertyGroup):
    """Holds the settings of Find Impacts, and the active row of the list of impacts."""

    use_range = _USE_RANGE
    end_ricochets = option(False, "End Ricochets", "Limit the bounces of each shot, and its life")
    shown = option(-1, "Impact", "Click to jump to it", update=_jump_to_impact)


def _get_selected_size(_: PropertyGroup) -> float:
    result = find_active_result()
    if result:
        with suppress(ShieldCastError):
            return measure_result_width(result)
    return 0.0


def _set_selected_size(_: PropertyGroup, size: float) -> None:
    # A setter has no way to report. The panel greys the field out when this would be refused.
    with suppress(ShieldCastError):
        edit(find_selected_results(), size=size)


@_add_option_properties(
    place_shield, place_on_meshes, SourceOptions, find_chosen_targets, add_cylinder, add_shields_job
)
class ShieldCastSettings(PropertyGroup):
    """Holds the settings for placing shields and volumes, and a group for each other feature."""

    surface = option(Surface.AUTO, "Surface", "What the Place tool places on")
    preview = option(Previewed.SHIELD, "Preview", "Which button the overlay previews")
    show_steps = option(False, "Show Steps", "Draw each halving of the solver in the overlay")
    shot_row = option(
        -1,
        "Shot",
        "Click to go to its frame",
        get=lambda _: ShotRows().find_active_index(),
        set=lambda _, index: ShotRows().activate(index),
    )
    selected_size = distance_option(
        "Size",
        "The width of what is selected",
        min=1e-4,
        get=_get_selected_size,
        set=_set_selected_size,
    )
    selected_tolerance = declare_selected_limit("tolerance")
    selected_max_iterations = declare_selected_limit("max_iterations")

    # Blender stores only values that were set, so this default stands for files of format 1.
    format: IntProperty(default=1, options={"HIDDEN"})

    bake: PointerProperty(type=ShieldCastBakeSettings)
    sounds: PointerProperty(type=ShieldCastSoundSettings)
    guard: PointerProperty(type=ShieldCastGuardSettings)
    volley: PointerProperty(type=ShieldCastVolleySettings)
    impacts: PointerProperty(type=ShieldCastImpactSettings)


_CLASSES = (
    ShieldCastBakeSettings,
    ShieldCastSoundSettings,
    ShieldCastGuardSettings,
    ShieldCastVolleySettings,
    ShieldCastImpactSettings,
    ShieldCastSettings,
)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)


def register() -> None:
    """Add `Scene.shield_cast`, and the handlers that keep older files' settings as they were."""
    _register_classes()
    setattr(bpy.types.Scene, "shield_cast", PointerProperty(type=ShieldCastSettings))  # noqa: B010
    bpy.app.handlers.save_pre.append(write_format)
    bpy.app.handlers.load_post.append(keep_older_defaults)


def unregister() -> None:
    """Remove all that `register` added."""
    bpy.app.handlers.load_post.remove(keep_older_defaults)
    bpy.app.handlers.save_pre.remove(write_format)
    delattr(bpy.types.Scene, "shield_cast")
    _unregister_classes()
