"""A guard's recipe, and the object that stores it."""

from dataclasses import dataclass

import bpy
from bpy.types import Collection, Object

from ...solvers.checks import require_number
from ..blender.data import add_share, lock_in_place
from ..blender.lookup import Objects, original_of
from ..core.options import (
    FrameOptions,
    check_options,
    distance,
    option,
    store_options,
    stored_options,
    values_of,
)
from ..core.stamps import (
    STAMP,
    Role,
    objects_with,
    packed,
    restamp,
    restored_objects,
    stamp,
    stamp_of,
    storable,
)
from ..core.values import convert
from ..shields.objects import put_in_scene
from ..shields.recipes import character_behind, stored_character
from .layers import INFLUENCE

TOP_SPEED = 12.0


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """The guard's object keeps these as custom properties."""

    top_speed: float = option(
        TOP_SPEED, "Top Speed", "No shield moves faster, in metres a second", min=0, step=100
    )
    arms: bool = option(False, "Arms", "Each arm reaches toward its shield for a block")
    radius: float = distance("Shot Radius", "Also block what would pass this near the body", min=0)


@dataclass(frozen=True)
class GuardRecipe(GuardOptions, FrameOptions):
    """Move a character's shields to meet the `shots` that would reach its body.

    `shots` are what `find_impacts` takes. No shield passes `top_speed`, in metres a second. With
    `arms`, each arm reaches toward its shield. It replaces the character's earlier guard, and runs
    the stored searches of these shots again.
    """

    character: Object
    shots: Objects

    def __post_init__(self) -> None:
        require_number("top_speed", self.top_speed, above=0)
        check_options(self, GuardOptions)
        convert(self, character=original_of, shots=storable)
        convert(self, character=character_behind)


def guard_of(character: Object) -> Object | None:
    guards = objects_with(Role.GUARD)
    return next((guard for guard in guards if guard[STAMP].get("character") == character), None)


def store_guard(recipe: GuardRecipe) -> Object:
    """An earlier guard keeps its object, and so the keys on its slider."""
    if not (guard := guard_of(recipe.character)):
        guard = bpy.data.objects.new("Guard", None)
        stamp(guard, Role.GUARD)
        lock_in_place(guard)
        guard.empty_display_size = 0
        add_share(guard, INFLUENCE, 1, "Fades the guard in and out")
        put_in_scene([guard], Role.RESULT)
    store_options(guard, recipe, GuardOptions)
    entries = packed(recipe)
    frames = packed(FrameOptions(**values_of(recipe, FrameOptions)))
    restamp(guard, character=recipe.character, shots=entries["shots"], options=frames)
    return guard


def guard_recipe(guard: Object) -> GuardRecipe:
    entries = stamp_of(guard)
    options = stored_options(guard, GuardOptions) | entries["options"]
    return GuardRecipe(stored_character(guard), guarded_shots(guard), **options)


def guarded_shots(guard: Object) -> Objects:
    shots = restored_objects(stamp_of(guard).get("shots"))
    return shots if isinstance(shots, Collection) else [obj for obj in shots if obj.users_scene]
