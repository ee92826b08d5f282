"""A guard's settings, and the object that stores them."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

from bpy.types import Collection, Object

from ....errors import n_
from ....solvers.checks import require_number
from ...common.data import add_factor_property
from ...common.lookup import Objects, as_objects, get_metres_per_unit, get_original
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
"""The default for a person's shields, in metres a second."""


class Met(NamedTuple):
    """Holds how a guard met one shot. The next plan prefers to do the same."""

    shield: Object
    shift: tuple[float, ...] = ()
    """Six numbers if it has had to share another shot's parry: see `Incoming.shift`."""
    is_noted: bool = False
    """A note on the shot sets this for its own solve, so that the shot gives way to the others."""
    is_bound: bool = False
    """It goes to no other shield: in a note on another shot, and then while its own is broken."""
    lets_go: bool = False
    """Whether the hand had to leave a hold for it."""


MetBy = dict[tuple[Object, int], Met]
"""How each shot was met, by its object and index."""


@dataclass(frozen=True, kw_only=True)
class GuardOptions:
    """Declares the options that a guard's object keeps as custom properties."""

    top_speed: float = option(
        TOP_SPEED,
        "Top Speed",
        "No shield moves faster, in metres a second",
        Rules(unit="m/s"),
        min=0,
        step=100,
    )
    arms: bool = option(True, "Arms", "The arms, the spine and the head take part in each block")
    legs: bool = option(
        True,
        "Legs",
        "The hips and the knees take part too, while the feet stay planted",
    )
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
    `arms`, the body holds them, and with `legs` it sinks and turns over its feet. `recoil`
    scales the push of each hit. It replaces the character's earlier guard.
    """

    character: Object
    shots: Objects
    is_lively: bool = field(default=True, kw_only=True)
    """False keeps the plainer motion of a guard from before format 6."""

    def __post_init__(self) -> None:
        require_number("top_speed", self.top_speed, above=0)
        check_options(self, GuardOptions)
        convert_fields(self, character=get_original, shots=make_storable)
        convert_fields(self, character=find_owning_character)

    @property
    def blocks(self) -> bool:
        """Whether it has shots to block. A guard with none only raises the arm that fires."""
        return isinstance(self.shots, Collection) or bool(as_objects(self.shots))


def find_guard(character: Object) -> Object | None:
    """Return the object of the character's guard, if it has one."""
    for guard in find_objects(Role.GUARD):
        if guard[METADATA_KEY].get("character") == character:
            return guard
    return None


def add_guard_object(character: Object) -> Object:
    """Add the object that will keep a guard's settings, with its Influence slider."""
    guard = add_holder(f"Guard {character.name}", Role.GUARD)
    add_factor_property(guard, INFLUENCE, 1, n_("Fades the guard in and out"))
    return guard


def build_default_guard(character: Object, shots: Objects) -> GuardSettings:
    """Return the default settings, with a higher top speed for what is taller than a person."""
    height_in_metres = Build(character).stature * get_metres_per_unit()
    top_speed = TOP_SPEED * max(height_in_metres / PERSON_HEIGHT, 1)
    return GuardSettings(character, shots, top_speed=top_speed)


def store_guard(guard: Object, settings: GuardSettings, met: MetBy) -> None:
    """Write the settings, and which shield met each shot, to the guard's object."""
    store_options(guard, settings, GuardOptions)
    indices_by_pair = defaultdict(list)
    shifts_by_pair = defaultdict(dict)
    for (shot, index), (shield, shift, *_) in met.items():
        indices_by_pair[shot, shield].append(index)
        if shift:
            shifts_by_pair[shot, shield][str(index)] = shift
    met_entries = []
    for (shot, shield), indices in indices_by_pair.items():
        shifts = shifts_by_pair[shot, shield]
        entry = {"shot": shot, "shield": shield, "indices": indices, "shifts": shifts}
        flagged = {
            "bound": [index for index in indices if met[shot, index].is_bound],
            "letting_go": [index for index in indices if met[shot, index].lets_go],
        }
        met_entries.append(entry | {name: each for name, each in flagged.items() if each})
    frames = FrameOptions(**get_option_values(settings, FrameOptions))
    update_metadata(
        guard,
        character=settings.character,
        shots=pack(settings)["shots"],
        options=pack(frames),
        met=pack_list(met_entries),
        is_lively=settings.is_lively,
    )


def read_guard_settings(guard: Object) -> GuardSettings:
    """Return the settings that a guard's object keeps. It refuses if the character was deleted."""
    metadata = read_metadata(guard)
    options = read_stored_options(guard, GuardOptions) | metadata["options"]
    # A guard from before format 6 has neither, and keeps its motion.
    options |= {"is_lively": bool(metadata.get("is_lively")), "legs": guard.get("legs", False)}
    return GuardSettings(read_stored_character(guard), read_guarded_shots(guard), **options)


def read_guarded_shots(guard: Object) -> Objects:
    """Return the collection that a guard blocks, or those of its objects that were not deleted."""
    shots = unpack_objects(read_metadata(guard).get("shots"))
    if isinstance(shots, Collection):
        return shots
    return [obj for obj in shots if obj.users_scene]


def read_met_shields(guard: Object) -> MetBy:
    """Return how each shot was met when the guard was last planned."""
    met = {}
    for entry in read_metadata(guard).get("met", {}).values():
        for index in entry["indices"]:
            shift = entry.get("shifts", {}).get(str(index), ())
            is_bound = index in entry.get("bound", ())
            lets_go = index in entry.get("letting_go", ())
            met[entry["shot"], index] = Met(
                entry["shield"], tuple(shift), is_bound=is_bound, lets_go=lets_go
            )
    return met
