"""A guard's recipe, and the object that stores it."""

from collections import defaultdict
from dataclasses import dataclass

from bpy.types import Collection, Object

from ....solvers.checks import require_number
from ...common.data import add_factor_property
from ...common.lookup import Objects, get_metres_per_unit, get_original
from ...common.metadata import (
    METADATA_KEY,
    Role,
    find_objects,
    pack,
    pack_list,
    read_metadata,
    unpack_objects,
    update_metadata,
)
from ...common.options import (
    FrameOptions,
    Rules,
    check_options,
    distance_option,
    get_option_values,
    option,
    read_stored_options,
    store_options,
)
from ...common.values import convert_fields
from ...common.visibility import make_storable
from ...rigs.skeleton import PERSON_HEIGHT, Build
from ...shields.characters import find_owning_character, read_stored_character
from ..impacts.records import add_holder
from .constraints import INFLUENCE

TOP_SPEED = 12.0
MetBy = dict[tuple[Object, int], Object]
"""The shield that each shot went to, by the shot's object and index. It keeps that if it can."""


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """The guard's object keeps these as custom properties."""

    top_speed: float = option(
        TOP_SPEED,
        "Top Speed",
        "No shield moves faster, in metres a second",
        Rules(unit="m/s"),
        min=0,
        step=100,
    )
    arms: bool = option(True, "Arms", "The arms, the spine and the head take part in each block")
    recoil: float = option(
        1.0, "Recoil", "How hard a hit pushes the shield, the arm and the chest", min=0, soft_max=3
    )
    radius: float = distance_option(
        "Shot Radius", "Also block what would pass this near the body", min=0
    )


@dataclass(frozen=True)
class GuardSettings(GuardOptions, FrameOptions):
    """Move a character's shields to meet the `shots` that would reach its body.

    `shots` are what `find_impacts` takes. No shield passes `top_speed`, in metres a second. With
    `arms`, the body holds them. `recoil` scales the push of each hit. It replaces the character's
    earlier guard.
    """

    character: Object
    shots: Objects

    def __post_init__(self) -> None:
        require_number("top_speed", self.top_speed, above=0)
        check_options(self, GuardOptions)
        convert_fields(self, character=get_original, shots=make_storable)
        convert_fields(self, character=find_owning_character)


def guard_of(character: Object) -> Object | None:
    guards = find_objects(Role.GUARD)
    return next(
        (guard for guard in guards if guard[METADATA_KEY].get("character") == character), None
    )


def read_guard_settings(guard: Object) -> GuardSettings:
    entries = read_metadata(guard)
    options = read_stored_options(guard, GuardOptions) | entries["options"]
    return GuardSettings(read_stored_character(guard), guarded_shots(guard), **options)


def guarded_shots(guard: Object) -> Objects:
    shots = unpack_objects(read_metadata(guard).get("shots"))
    return shots if isinstance(shots, Collection) else [obj for obj in shots if obj.users_scene]


def add_guard_object(character: Object) -> Object:
    guard = add_holder(f"Guard {character.name}", Role.GUARD)
    add_factor_property(guard, INFLUENCE, 1, "Fades the guard in and out")
    return guard


def usual_guard(character: Object, shots: Objects) -> GuardSettings:
    """It suits the character's size."""
    metres = Build(character).stature * get_metres_per_unit()
    top_speed = TOP_SPEED * max(metres / PERSON_HEIGHT, 1)
    return GuardSettings(character, shots, top_speed=top_speed)


def store_guard(guard: Object, recipe: GuardSettings, met: MetBy) -> None:
    store_options(guard, recipe, GuardOptions)
    indices = defaultdict(list)
    for (shot, index), shield in met.items():
        indices[shot, shield].append(index)
    update_metadata(
        guard,
        character=recipe.character,
        shots=pack(recipe)["shots"],
        options=pack(FrameOptions(**get_option_values(recipe, FrameOptions))),
        met=pack_list(
            {"shot": shot, "shield": shield, "indices": own}
            for (shot, shield), own in indices.items()
        ),
    )


def met_by(guard: Object) -> MetBy:
    stored = read_metadata(guard).get("met", {}).values()
    return {(own["shot"], index): own["shield"] for own in stored for index in own["indices"]}
