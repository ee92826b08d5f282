"""A live shield's drivers: what they read, and how their answer gets to the world.

There are no helper objects, so duplicating, appending and linking have nothing to lose. The
drivers work in the space of the unit volume, and two constraints carry the answer to the world.
Every division and root is guarded: one error would switch a driver off for good. Playback pays
for each driver, so each does as much as Blender's limit on an expression's length allows.
"""

from collections.abc import Mapping

import numpy as np
from bpy.types import Object

from ...solvers.vectors import unit
from ..common.animation import constrain, drive, drive_field, fields_of, value_of, world_channel
from ..common.choices import AXES, Aim
from ..common.values import Source
from ..rigs.sources import sighting_of
from .volumes.traits import CLEARANCE, GROUND

SCRATCH_PREFIX = "_live_"

Expressions = tuple[str, str, str]
"""A vector, as an expression for each part."""


class LiveDrivers:
    """Expressions can use `offset` and `roll`, the radius `r`, the half height `h`, and steps."""

    def __init__(self, shield: Object, source: Source, volume: Object) -> None:
        self.shield = shield
        self.source = source
        self.volume = volume
        self.inputs = fields_of(shield, "offset", "roll") | {
            "r": world_channel(volume, "SCALE_X"),
            "h": world_channel(volume, "SCALE_Z"),
        }
        for column, axis in enumerate("XYZ"):
            self.inputs[f"c{column}"] = world_channel(volume, f"LOC_{axis}")
            for row in range(3):
                self.inputs[f"{axis}{row}"] = value_of(volume, f"matrix_world[{column}][{row}]")
        self._sighting = sighting_of(source.object, source.bone, source.aim, source.steady)
        self.origin = self._origin()
        self.direction, self.direction_squared = self._direction()
        """In the world, at any length; None for Radial aim."""

    def step(self, name: str, expression: str) -> None:
        """An intermediate value, which later expressions use by `name`."""
        self.inputs[name] = drive_field(self.shield, SCRATCH_PREFIX + name, expression, self.inputs)

    def start_along(self, axis: str) -> str:
        """Where the ray starts, along one axis of the unit volume."""
        x, y, z = self.origin
        from_centre = f"({x}-c0)", f"({y}-c1)", f"({z}-c2)"
        return f"{along(axis, from_centre)}/max({squared(axis)},1e-30)"

    def finish(self, channels: Mapping[tuple[str, int], str]) -> None:
        """Drive each (path, index) of the shield, as the unit volume sees it."""
        self.shield.rotation_euler = (0, 0, 0)
        for (path, index), expression in channels.items():
            drive(self.shield, path, index, expression, self.inputs)
        drive(self.shield, "rotation_euler", 2, "roll", self.inputs)
        # A parent would shear the shield. This mix does not, and the inverse scale keeps its size.
        constrain(self.shield, "COPY_TRANSFORMS", self.volume, mix_mode="BEFORE")
        constrain(self.shield, "COPY_SCALE", self.volume, power=-1, use_offset=True)

    def lowest(self) -> str | None:
        """The least height of a shield in the unit volume; None if the volume has no floor."""
        if CLEARANCE not in self.volume:
            return None
        self.inputs |= fields_of(self.volume, GROUND, CLEARANCE)
        return "(ground+clearance-c2)/max(abs(h),1e-15)"

    def depth(self, bend: float) -> str:
        """The Z scale that keeps a curved shield on the surface."""
        # Reading the shield's own scale would be a dependency cycle, so its width is as of now.
        return f"{abs(self.shield.scale.x) / bend:.8g}/max(abs(r),1e-15)"

    def _origin(self) -> Expressions:
        if self.source.object is None:
            x, y, z = self.source.origin
            return f"{x:.9g}", f"{y:.9g}", f"{z:.9g}"
        self._read_position("p", self._sighting.bone)
        if self._sighting.aim == Aim.RADIAL and self._sighting.elbow:
            self._read_position("e", self._sighting.elbow)
            return "(p0+e0)/2", "(p1+e1)/2", "p2"
        return "p0", "p1", "p2"

    def _direction(self) -> tuple[Expressions | None, str]:
        """The direction, and its squared length."""
        aim, _, elbow = self._sighting
        if aim == Aim.RADIAL:
            return None, "0"
        if self.source.object is None:
            # Rounded first: the slope of a ray along the axis needs these very numbers' length.
            x, y, z = unit(np.array(self.source.direction)).round(7).tolist()
            return (f"{x:.7f}", f"{y:.7f}", f"{z:.7f}"), f"{x * x + y * y + z * z:.17f}"
        if aim == Aim.LIMB:
            self._read_position("e", elbow)
            limb = "(p0-e0)", "(p1-e1)", "(p2-e2)"
            return limb, "(pow(p0-e0,2)+pow(p1-e1,2)+pow(p2-e2,2))"
        return self._axis(self.source.object, aim), "size*size"

    def _axis(self, obj: Object, aim: str) -> Expressions:
        # Two Euler angles give the axis that is turned about first, even under shear or mirroring.
        # Blender 4 would not follow a renamed bone in the data path of its matrix.
        column, sign = AXES[aim]
        order = ("XYZ", "YZX", "ZXY")[column]
        first, second, third = order
        bone = self.source.bone
        self.inputs["size"] = world_channel(obj, f"SCALE_{first}", bone)
        self.inputs["a"] = world_channel(obj, f"ROT_{second}", bone, order)
        self.inputs["b"] = world_channel(obj, f"ROT_{third}", bone, order)
        size = "size" if sign > 0 else "-size"
        parts = {
            first: f"{size}*cos(a)*cos(b)",
            second: f"{size}*cos(a)*sin(b)",
            third: f"{size}*-sin(a)",
        }
        return parts["X"], parts["Y"], parts["Z"]

    def _read_position(self, letter: str, bone: str) -> None:
        assert self.source.object
        for index, axis in enumerate("XYZ"):
            self.inputs[f"{letter}{index}"] = world_channel(self.source.object, f"LOC_{axis}", bone)


def along(axis: str, vector: Expressions) -> str:
    """One of the volume's axes, at its length in the world, times a world vector."""
    x, y, z = vector
    return f"({axis}0*{x}+{axis}1*{y}+{axis}2*{z})"


def squared(axis: str) -> str:
    return along(axis, (f"{axis}0", f"{axis}1", f"{axis}2"))
