"""Writes the drivers of a live shield whose place on its volume has a formula.

This module supplies what every such formula reads, and takes its answer to the world. The formulas
themselves are in volumes/cylinder.py and volumes/sphere.py.

There are no helper objects, so duplicating, appending and linking have nothing to lose. The
drivers work in the space of the unit volume, and two constraints carry the answer to the world.
Every division and root is guarded: one error would switch a driver off for good. Playback pays
for each driver, so each does as much as Blender's limit on an expression's length allows. That
limit is also why the variables have such short names.
"""

from collections.abc import Mapping

import numpy as np
from bpy.types import Object

from ...solvers.vectors import unit
from ..common.animation import (
    constrain,
    drive,
    drive_custom_property,
    make_custom_property_inputs,
    make_property_input,
    make_transform_input,
)
from ..common.choices import AXES, Aim
from ..common.values import Source
from ..rigs.sources import resolve_source_aim
from .volumes.traits import CLEARANCE, GROUND

SCRATCH_PREFIX = "_live_"
"""Starts the name of each custom property that holds an intermediate value."""

Expressions = tuple[str, str, str]
"""A vector, as a driver expression for each component."""


class LiveDrivers:
    """Builds one shield's drivers. `inputs` holds the variables that an expression may use:

    - `offset` and `roll`: the shield's own properties.
    - `r` and `h`: the volume's radius and half height in the world.
    - `c0`, `c1` and `c2`: the volume's centre in the world.
    - `X0` to `Z2`: the components of the volume's three axes, at their lengths in the world.
    - Each name that was given to `step`, and those that `origin` and `direction` use.
    """

    def __init__(self, shield: Object, source: Source, volume: Object) -> None:
        self.shield = shield
        self.source = source
        self.volume = volume
        self.inputs = make_custom_property_inputs(shield, "offset", "roll") | {
            "r": make_transform_input(volume, "SCALE_X"),
            "h": make_transform_input(volume, "SCALE_Z"),
        }
        for column, axis in enumerate("XYZ"):
            self.inputs[f"c{column}"] = make_transform_input(volume, f"LOC_{axis}")
            for row in range(3):
                self.inputs[f"{axis}{row}"] = make_property_input(
                    volume, f"matrix_world[{column}][{row}]"
                )
        self._sighting = resolve_source_aim(source.object, source.bone, source.aim, source.steady)
        self.origin = self._express_origin()
        """Where the ray starts, in the world."""
        self.direction, self.direction_squared = self._express_direction()
        """The direction in the world, at any length or None for Radial aim; its length squared."""

    def step(self, name: str, expression: str) -> None:
        """Add a driven custom property, which later expressions can use as the variable `name`."""
        self.inputs[name] = drive_custom_property(
            self.shield, SCRATCH_PREFIX + name, expression, self.inputs
        )

    def express_start_along(self, axis: str) -> str:
        """Return an expression for the ray's start along the unit volume's X, Y or Z."""
        x, y, z = self.origin
        from_centre = f"({x}-c0)", f"({y}-c1)", f"({z}-c2)"
        return f"{express_dot_with_axis(axis, from_centre)}/max({express_axis_squared(axis)},1e-30)"

    def finish(self, channels: Mapping[tuple[str, int], str]) -> None:
        """Drive each (data path, index) in unit volume space, and constrain it to the volume."""
        self.shield.rotation_euler = (0, 0, 0)
        for (path, index), expression in channels.items():
            drive(self.shield, path, index, expression, self.inputs)
        drive(self.shield, "rotation_euler", 2, "roll", self.inputs)
        # A parent would shear the shield. This mix does not, and the inverse scale keeps its size.
        constrain(self.shield, "COPY_TRANSFORMS", self.volume, mix_mode="BEFORE")
        constrain(self.shield, "COPY_SCALE", self.volume, power=-1, use_offset=True)

    def lowest(self) -> str | None:
        """Return an expression for a shield's least Z in the unit volume, or None with no floor."""
        if CLEARANCE not in self.volume:
            return None
        self.inputs |= make_custom_property_inputs(self.volume, GROUND, CLEARANCE)
        return "(ground+clearance-c2)/max(abs(h),1e-15)"

    def depth(self, bend: float) -> str:
        """Return an expression for the Z scale that keeps a curved shield on the surface."""
        # Reading the shield's own scale would be a dependency cycle, so its width is as of now.
        return f"{abs(self.shield.scale.x) / bend:.8g}/max(abs(r),1e-15)"

    def _express_origin(self) -> Expressions:
        """Return the ray's start. The `p` variables read the source, and `e` its elbow."""
        if self.source.object is None:
            x, y, z = self.source.origin
            return f"{x:.9g}", f"{y:.9g}", f"{z:.9g}"
        self._add_position_inputs("p", self._sighting.bone)
        if self._sighting.aim == Aim.RADIAL and self._sighting.elbow:
            # A steady ray starts over the middle of the forearm, at the height of the wrist.
            self._add_position_inputs("e", self._sighting.elbow)
            return "(p0+e0)/2", "(p1+e1)/2", "p2"
        return "p0", "p1", "p2"

    def _express_direction(self) -> tuple[Expressions | None, str]:
        """Return the ray's direction, and its squared length."""
        aim, _, elbow = self._sighting
        if aim == Aim.RADIAL:
            return None, "0"
        if self.source.object is None:
            # Rounded first: the slope of a ray along the axis needs these very numbers' length.
            x, y, z = unit(np.array(self.source.direction)).round(7).tolist()
            return (f"{x:.7f}", f"{y:.7f}", f"{z:.7f}"), f"{x * x + y * y + z * z:.17f}"
        if aim == Aim.LIMB:
            self._add_position_inputs("e", elbow)
            limb = "(p0-e0)", "(p1-e1)", "(p2-e2)"
            return limb, "(pow(p0-e0,2)+pow(p1-e1,2)+pow(p2-e2,2))"
        return self._express_source_axis(self.source.object, aim), "size*size"

    def _express_source_axis(self, obj: Object, aim: str) -> Expressions:
        """Return the axis of the source that `aim` names, in the world and at its own length."""
        # Two Euler angles give the axis that is turned about first, even under shear or mirroring.
        # Blender 4 would not follow a renamed bone in the data path of its matrix.
        column, sign = AXES[aim]
        order = ("XYZ", "YZX", "ZXY")[column]
        first, second, third = order
        bone = self.source.bone
        self.inputs["size"] = make_transform_input(obj, f"SCALE_{first}", bone)
        self.inputs["a"] = make_transform_input(obj, f"ROT_{second}", bone, order)
        self.inputs["b"] = make_transform_input(obj, f"ROT_{third}", bone, order)
        size = "size" if sign > 0 else "-size"
        components = {
            first: f"{size}*cos(a)*cos(b)",
            second: f"{size}*cos(a)*sin(b)",
            third: f"{size}*-sin(a)",
        }
        return components["X"], components["Y"], components["Z"]

    def _add_position_inputs(self, letter: str, bone: str) -> None:
        """Add three variables for the world location of the source's object, or of its bone."""
        assert self.source.object
        for index, axis in enumerate("XYZ"):
            self.inputs[f"{letter}{index}"] = make_transform_input(
                self.source.object, f"LOC_{axis}", bone
            )


def express_dot_with_axis(axis: str, vector: Expressions) -> str:
    """Return an expression for the dot product of the volume's X, Y or Z with a world vector."""
    x, y, z = vector
    return f"({axis}0*{x}+{axis}1*{y}+{axis}2*{z})"


def express_axis_squared(axis: str) -> str:
    """Return an expression for the squared length of the volume's X, Y or Z in the world."""
    return express_dot_with_axis(axis, (f"{axis}0", f"{axis}1", f"{axis}2"))
