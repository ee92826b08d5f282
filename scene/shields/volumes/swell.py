"""Add the drivers that let a volume's radius swell while a hand is at full stretch."""

from collections.abc import Sequence
from typing import NamedTuple

from bpy.types import Object

from ....errors import n_
from ...common.animation import (
    DriverInput,
    drive_custom_property,
    make_custom_property_inputs,
    make_transform_input,
    remove_custom_property,
)
from ...common.data import add_float_property
from .traits import SWELL

_NEEDED_PREFIX = "_needed"
"""With a wrist's index, this names the radius that it and the wrists before it need."""


class Swell(NamedTuple):
    """Says how a volume grows to keep the fingers inside. Lengths are in the world's units."""

    rig: Object
    anchors: Sequence[str]
    """The volume's centre is the middle of these bones."""
    wrists: Sequence[str]
    axes: str
    """The world's axes along which a distance counts: "XY" or "XYZ"."""
    finger_room: float
    """The room that the fingers need beyond the wrist."""
    limit: float
    """The most that the radius grows by."""


def set_swell(volume: Object, swell: Swell | None) -> tuple[str, dict[str, DriverInput]]:
    """Replace a volume's swell, and return a driver's expression and inputs for its radius."""
    needed_names = [name for name in list(volume.keys()) if name.startswith(_NEEDED_PREFIX)]
    for name in (SWELL, *needed_names):
        remove_custom_property(volume, name)
    inputs = make_custom_property_inputs(volume, "radius", SWELL)
    if not swell:
        return "radius", inputs
    description = n_("How far it grows for a hand at full stretch")
    add_float_property(volume, SWELL, swell.limit, description, "DISTANCE", least=0.0)
    needed_so_far = "0"
    for index, wrist in enumerate(swell.wrists):
        distance, positions = _build_distance_expression(swell, wrist)
        inputs |= positions
        expression = f"max({needed_so_far},{distance}+{swell.finger_room:.6g})"
        inputs["needed"] = drive_custom_property(
            volume, f"{_NEEDED_PREFIX}{index}", expression, inputs
        )
        needed_so_far = "needed"
    return f"clamp(needed,radius,radius+{SWELL})", inputs


def _build_distance_expression(swell: Swell, wrist: str) -> tuple[str, dict[str, DriverInput]]:
    """Return an expression for a wrist's distance from the volume's centre, and its inputs."""
    bones = [wrist, *swell.anchors[:4]]
    inputs = {}
    squares = []
    for axis in swell.axes:
        names = [f"{axis}{index}" for index in range(len(bones))]
        for name, bone in zip(names, bones, strict=True):
            inputs[name] = make_transform_input(swell.rig, f"LOC_{axis}", bone)
        hand, *anchors = names
        centre = f"({'+'.join(anchors)})/{len(anchors)}"
        squares.append(f"pow({hand}-{centre},2)")
    return f"sqrt({'+'.join(squares)})", inputs
