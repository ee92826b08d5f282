"""What the sidebar stores in each scene, as `scene.shield_cast`.

Blender leaves defaults out of a .blend file, so a default cannot change without a new format.
"""

import math
from contextlib import suppress
from typing import Any

import bpy
from bpy.props import FloatProperty, IntProperty, PointerProperty
from bpy.types import Context, PropertyGroup

from ..errors import ShieldCastError
from ..scene.common.choices import Previewed, Surface
from ..scene.common.metadata import Role
from ..scene.common.options import Option, declared_in, distance, option
from ..scene.common.timeline import seen_at
from ..scene.fight.guard.settings import GuardOptions
from ..scene.fight.impacts.records import fight_object, stored_impacts
from ..scene.fight.impacts.settings import Search
from ..scene.fight.outputs.cues import set_sounds
from ..scene.fight.volley.settings import VolleySettings
from ..scene.shields.bake import bake_job
from ..scene.shields.edit import add_shields_job, edit
from ..scene.shields.objects import width_of
from ..scene.shields.place import place_on_meshes, place_shield
from ..scene.shields.volumes.commands import add_cylinder
from ..scene.versioning.settings import keep_older_defaults, write_format
from .active_shot import choose_row, chosen_row
from .options import Function, as_property, options_of
from .selection import (
    Sources,
    chosen_targets,
    result_in_hand,
    selected_results,
    shots_to_find,
    shots_to_guard,
    stored_in_hand,
)

_USE_RANGE = option(False, "Custom Range", "Use these frames, not the whole animation")


def _group(name: str, *sources: Function, **own: Any) -> type[PropertyGroup]:
    """A setting for each option of `sources`, and its `own`: options, or further groups."""
    options = options_of(*sources) | declared_in(own)
    options = {key: part for key, part in options.items() if part.rules.in_panel}
    properties = {key: _setting(part) for key, part in options.items()}
    return type(name, (PropertyGroup,), {"declared": options, "__annotations__": own | properties})


def _setting(part: Option) -> object:
    if "type" in part.settings:
        return PointerProperty(**part.settings)
    return as_property(part, options=set())


def _jump_to_impact(settings: Any, context: Context) -> None:
    if (fight := fight_object()) and settings.shown >= 0:
        for hit in stored_impacts(fight, slice(settings.shown, settings.shown + 1)):
            # The first whole frame on which it can be seen.
            context.scene.frame_set(math.ceil(seen_at(hit.frame)))


def _selected_size(_: PropertyGroup) -> float:
    result = result_in_hand()
    with suppress(ShieldCastError):
        return width_of(result) if result else 0.0
    return 0.0


def _resize_selected(_: PropertyGroup, size: float) -> None:
    # A setter has no way to report. The panel greys the field out when this would be refused.
    with suppress(ShieldCastError):
        edit(selected_results(), size=size)


_GROUPS = {
    "bake": _group("ShieldCastBakeSettings", bake_job, use_range=_USE_RANGE),
    "sounds": _group("ShieldCastSoundSettings", set_sounds),
    "guard": _group("ShieldCastGuardSettings", GuardOptions, shots_to_guard),
    "volley": _group(
        "ShieldCastVolleySettings",
        VolleySettings,
        use_range=_USE_RANGE,
        shot=option(
            -1,
            "Shot",
            "Click to go to its frame",
            get=lambda _: chosen_row(stored_in_hand(Role.VOLLEY)),
            set=lambda _, row: choose_row(row),
        ),
        use_lifetime=option(False, "Custom Lifetime", "Use these frames, not 3/8 second"),
        use_speed=option(False, "Custom Speed", "Use this speed, not one that suits the character"),
    ),
    "impacts": _group(
        "ShieldCastImpactSettings",
        Search,
        shots_to_find,
        chosen_targets,
        use_range=_USE_RANGE,
        end_ricochets=option(
            False, "End Ricochets", "Limit the bounces of each shot, and its life"
        ),
        shown=option(-1, "Impact", "Click to jump to it", update=_jump_to_impact),
    ),
}
_SETTINGS = _group(
    "ShieldCastSettings",
    place_shield,
    place_on_meshes,
    Sources,
    chosen_targets,
    add_cylinder,
    add_shields_job,
    surface=option(Surface.AUTO, "Surface", "What the Place tool puts results on"),
    preview=option(Previewed.SHIELD, "Preview", "Which outcome the overlay shows"),
    show_steps=option(False, "Show Steps", "Draw each halving of the solver in the overlay"),
    selected_size=distance(
        "Size",
        "The width of the selected results",
        min=1e-4,
        get=_selected_size,
        set=_resize_selected,
    ),
    # Blender stores only values that were set, so this default stands for files of format 1.
    format=IntProperty(default=1, options={"HIDDEN"}),
    last_iterations=IntProperty(default=-1, options={"HIDDEN"}),
    last_error=FloatProperty(options={"HIDDEN"}),
    **{name: PointerProperty(type=group) for name, group in _GROUPS.items()},
)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(
    [*_GROUPS.values(), _SETTINGS]
)


def register() -> None:
    _register_classes()
    setattr(bpy.types.Scene, "shield_cast", PointerProperty(type=_SETTINGS))  # noqa: B010
    bpy.app.handlers.save_pre.append(write_format)
    bpy.app.handlers.load_post.append(keep_older_defaults)


def unregister() -> None:
    bpy.app.handlers.load_post.remove(keep_older_defaults)
    bpy.app.handlers.save_pre.remove(write_format)
    delattr(bpy.types.Scene, "shield_cast")
    _unregister_classes()
