"""What a volume has besides its shape: its floor, its owner, and its swell for a far hand."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from bpy.types import Object

from ...common.animation import Input, drive_field, fields_of, remove_field, value_of, world_channel
from ...common.data import add_field
from ...common.metadata import is_field, read_metadata
from ...common.visibility import character_of

FLOOR = "floor"
CLEARANCE = "clearance"
DOME = "dome"
CELL_SIZE = "cell_size"
"""A share of the usual size. A field's mesh holds the one that it was made for."""
GROUND = "_ground"
"""The floor's height in the world."""
CELL_SIZES = (0.3, 2.0)
SWELL = "swell"
_NEEDED = "_needed"


def set_floor(volume: Object, height: float, base: Object | None) -> None:
    """With a `base`, the floor rises and falls with that object's origin."""
    inputs = {"level": value_of(volume, f'["{FLOOR}"]')}
    if base:
        inputs["base"] = world_channel(base, "LOC_Z")
        height -= base.matrix_world.translation.z
    add_field(volume, FLOOR, height, "The height of the floor", "DISTANCE")
    drive_field(volume, GROUND, "+".join(inputs), inputs)


def set_clearance(volume: Object, clearance: float) -> None:
    """From then on, shields on the volume stay above its floor."""
    add_field(volume, CLEARANCE, clearance, "From the floor up to a shield's centre", "DISTANCE")


def follows_hands(volume: Object) -> bool:
    """Whether it was fitted to a reach, and not around a body."""
    return CLEARANCE in volume


def lowest_on(posed: Object) -> float:
    """The least height of a shield's centre on an evaluated volume, in the world."""
    return posed.get(GROUND, 0.0) + posed.get(CLEARANCE, -math.inf)


def dome_floor(posed: Object) -> float:
    """Where an evaluated force field ends; -inf if it is whole."""
    return posed.get(GROUND, 0.0) if is_field(posed) and posed.get(DOME) else -math.inf


def leaders_of(volume: Object) -> list[Object]:
    """What the volume follows."""
    targets = [getattr(constraint, "target", None) for constraint in volume.constraints]
    return [target for target in targets if target]


def owner_of(volume: Object) -> Object | None:
    """What it follows, or was fitted to. None for one that stands free."""
    fitted_to = read_metadata(volume).get("owner")
    return next(iter(leaders_of(volume)), fitted_to)


def is_anothers(volume: Object, obj: Object | None) -> bool:
    """Whether `obj` is on one rigged character, and the volume belongs to something else."""
    character = obj and character_of(obj)
    owner = owner_of(volume)
    return bool(character and character.pose and owner and character_of(owner) != character)


class Stretch(NamedTuple):
    """How far from a volume's middle the fingers get."""

    rig: Object
    middle: Sequence[str]
    wrists: Sequence[str]
    axes: str
    """Those of the world along which it counts."""
    fingers: float
    most: float
    """Beyond the radius."""


def swollen_radius(volume: Object, stretch: Stretch | None) -> tuple[str, dict[str, Input]]:
    """A driver's expression and its inputs. Earlier swelling is taken off."""
    for name in (SWELL, *(name for name in list(volume.keys()) if name.startswith(_NEEDED))):
        remove_field(volume, name)
    inputs = fields_of(volume, "radius", SWELL)
    if not stretch:
        return "radius", inputs
    description = "How far it grows for a hand at full stretch"
    add_field(volume, SWELL, stretch.most, description, "DISTANCE", least=0.0)
    needed = "0"
    for number, wrist in enumerate(stretch.wrists):
        bones = [wrist, *stretch.middle[:4]]
        squares = []
        for axis in stretch.axes:
            places = {
                f"{axis}{place}": world_channel(stretch.rig, f"LOC_{axis}", bone)
                for place, bone in enumerate(bones)
            }
            inputs |= places
            hand, *middle = places
            squares.append(f"pow({hand}-({'+'.join(middle)})/{len(middle)},2)")
        expression = f"max({needed},sqrt({'+'.join(squares)})+{stretch.fingers:.6g})"
        inputs["needed"] = drive_field(volume, f"{_NEEDED}{number}", expression, inputs)
        needed = "needed"
    return f"clamp(needed,radius,radius+{SWELL})", inputs
