"""A volume's floor: the height that keeps its shields out of the ground."""

import math

from bpy.types import Object

from ..blender.drivers import drive_field, drivers_of, remove_drivers, value_of, world_channel
from ..blender.fields import add_field

FLOOR, CLEARANCE = "floor", "clearance"
LOWEST = "_lowest"
"""The least height of a shield's centre, in the world."""


def set_floor(volume: Object, height: float, clearance: float, base: Object | None) -> None:
    """With a `base`, the floor rises and falls with that object's origin."""
    inputs = {
        "level": value_of(volume, f'["{FLOOR}"]'),
        "gap": value_of(volume, f'["{CLEARANCE}"]'),
    }
    if base:
        inputs["base"] = world_channel(base, "LOC_Z")
        height -= base.matrix_world.translation.z
    add_field(
        volume, FLOOR, height, "The height of the floor, which shields stay above", "DISTANCE"
    )
    add_field(volume, CLEARANCE, clearance, "From the floor up to a shield's centre", "DISTANCE")
    remove_drivers(volume, {c.data_path for c in drivers_of(volume) if LOWEST in c.data_path})
    drive_field(volume, LOWEST, "+".join(inputs), inputs)


def lowest_on(posed: Object) -> float:
    """For an evaluated volume; -inf if it has no floor."""
    return posed.get(LOWEST, -math.inf)
