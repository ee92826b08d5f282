"""A volume's floor: where a dome ends, and what keeps shields out of the ground."""

import math

from bpy.types import Object

from ..blender.drivers import drive_field, drivers_of, remove_drivers, value_of, world_channel
from ..blender.fields import add_field

FLOOR, CLEARANCE, DOME = "floor", "clearance", "dome"
GROUND = "_ground"
"""The floor's height in the world."""


def set_floor(volume: Object, height: float, base: Object | None) -> None:
    """With a `base`, the floor rises and falls with that object's origin."""
    inputs = {"level": value_of(volume, f'["{FLOOR}"]')}
    if base:
        inputs["base"] = world_channel(base, "LOC_Z")
        height -= base.matrix_world.translation.z
    add_field(volume, FLOOR, height, "The height of the floor", "DISTANCE")
    remove_drivers(volume, {c.data_path for c in drivers_of(volume) if GROUND in c.data_path})
    drive_field(volume, GROUND, "+".join(inputs), inputs)


def set_clearance(volume: Object, clearance: float) -> None:
    """From then on, shields on the volume stay above its floor."""
    add_field(volume, CLEARANCE, clearance, "From the floor up to a shield's centre", "DISTANCE")


def lowest_on(posed: Object) -> float:
    """The least height of a shield's centre on an evaluated volume, in the world."""
    return posed.get(GROUND, 0.0) + posed.get(CLEARANCE, -math.inf)


def dome_floor(posed: Object) -> float:
    """Where an evaluated force field ends; -inf if it is whole."""
    return posed.get(GROUND, 0.0) if posed.get(DOME) else -math.inf
