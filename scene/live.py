"""Live shields: the rules of solvers/shield.py in closed form, as drivers on the shield itself.

There are no helper objects, so duplicating, appending and linking have nothing to lose. The
drivers work in the space of the unit cylinder, and two constraints carry the answer to the world.
Every division and root is guarded: one error would switch a driver off for good. Playback pays
for each driver, so each does as much as Blender's limit on an expression's length allows.
"""

import math

import numpy as np
from bpy.types import Object

from ..solvers.checks import ShieldCastError
from ..solvers.shield import CAP_CENTRE, FRONT, INSIDE, NO_HEADING
from ..solvers.vectors import unit
from .drivers import Input, constrain, drive, value_of, world_channel
from .poses import FLATTENED
from .recipes import CylinderTarget, Source
from .sources import axis_of, resolve_aim

SCRATCH_PREFIX = "_live_"

# Blender 4.5 and later read and write back every driven value as an update starts. A driver
# whose path ends in "] does not wait for that, and loses its value about once in 10,000 frames.
# A closing dot names the same property, and the driver waits.
_WAIT = "."


def check_source(source: Source) -> None:
    if source.vertex >= 0:
        raise ShieldCastError(
            "Drivers cannot read a vertex, so a vertex group cannot be live: place it, then Bake"
        )


def add_live_rig(shield: Object, source: Source, target: CylinderTarget, bend: float) -> None:
    cylinder = target.cylinder
    inputs: dict[str, Input] = {
        "offset": value_of(shield, '["offset"]'),
        "roll": value_of(shield, '["roll"]'),
        "r": world_channel(cylinder, "SCALE_X"),
        "h": world_channel(cylinder, "SCALE_Z"),
    }

    def step(name: str, expression: str) -> None:
        """An intermediate value, which later expressions use by `name`."""
        path = f'["{SCRATCH_PREFIX}{name}"]'
        shield[SCRATCH_PREFIX + name] = 0.0
        drive(shield, path + _WAIT, -1, expression, inputs)
        inputs[name] = value_of(shield, path)

    origin, direction, squared = _world_ray(source, inputs)
    for i, axis in enumerate("XYZ"):
        inputs[f"c{i}"] = world_channel(cylinder, f"LOC_{axis}")
        for j in range(3):
            inputs[f"{axis}{j}"] = value_of(cylinder, f"matrix_world[{i}][{j}]")

    from_centre = [f"({origin[j]}-c{j})" for j in range(3)]
    x, y, z = (f"{_dot(axis, from_centre)}/max({_squared(axis)},1e-30)" for axis in "XYZ")
    step("x", x)
    step("y", y)

    slope, heading = "0", f"atan2(y,x) if x*x+y*y>{NO_HEADING**2:g} else {FRONT:.8f}"
    if direction:
        u, v, w = (_dot(axis, direction) for axis in "XYZ")
        sine = f"{w}/max(sqrt({_squared('Z')}*{squared}),1e-30)"
        slope = f"tan(asin(clamp({sine},-1,1)))*abs(r)/max(sqrt{_squared('Z')},1e-15)"
        heading = f"atan2({v},{u}) if {squared} and abs(slope)<{1 / NO_HEADING:g} else {heading}"
    step("slope", slope)
    step("heading", f"({heading})+{source.turn % math.tau:.7f}")

    # Seen from above, the ray runs `aside` of the axis. It starts `ahead` of the point nearest
    # the axis, once brought inside, and is at the height `rise` when it gets to the `wall`.
    shrink = f"{INSIDE}/max(sqrt(x*x+y*y),{INSIDE})"
    step("aside", f"(x*sin(heading)-y*cos(heading))*{shrink}")
    ahead = f"(x*cos(heading)+y*sin(heading))*{shrink}"
    wall = "sqrt(max(1-aside*aside,0))"
    step("rise", f"clamp({z},-{INSIDE},{INSIDE})+slope*({wall}-{ahead})")

    cap, end = "0", wall
    if target.caps == "FLAT":
        cap = "((rise>1)-(rise<-1))"
        end = f"({wall}-((rise-clamp(rise,-1,1))/slope if slope else 0))"
    lift = f"(1 if {cap} else 1+offset/max(abs(r),1e-15))"
    off_centre = f"pow({end},2)+aside*aside>{CAP_CENTRE**2:g}"
    around = f"heading-atan2(aside,{end}) if {off_centre} else {FRONT:.8f}"
    channels = {
        ("location", 0): f"({end}*cos(heading)+aside*sin(heading))*{lift}",
        ("location", 1): f"({end}*sin(heading)-aside*cos(heading))*{lift}",
        ("location", 2): f"clamp(rise,-1,1)+{cap}*offset/max(abs(h),1e-15)",
        ("delta_rotation_euler", 0): f"(1-{cap})*pi/2",
        ("delta_rotation_euler", 2): f"({around})+pi/2",
        ("rotation_euler", 2): "roll",
    }
    if bend:
        # Reading the shield's own scale would be a dependency cycle, so its width is as of now.
        fit = abs(shield.scale.x) / bend
        channels["delta_scale", 2] = f"{FLATTENED} if {cap} else {fit:.8g}/max(abs(r),1e-15)"
    shield.rotation_euler = (0, 0, 0)
    for (path, index), expression in channels.items():
        drive(shield, path, index, expression, inputs)

    # A parent would shear the shield. This mix does not, and the inverse scale keeps its size.
    constrain(shield, "COPY_TRANSFORMS", cylinder, mix_mode="BEFORE")
    constrain(shield, "COPY_SCALE", cylinder, power=-1, use_offset=True)


def _dot(axis: str, vector: list[str]) -> str:
    """One of the cylinder's axes, at its length in the world, times a world vector."""
    return f"({'+'.join(f'{axis}{j}*{vector[j]}' for j in range(3))})"


def _squared(axis: str) -> str:
    return _dot(axis, [f"{axis}{j}" for j in range(3)])


def _world_ray(source: Source, inputs: dict[str, Input]) -> tuple[list[str], list[str], str]:
    """Expressions for the origin, the direction and its squared length. Adds what they read."""
    obj, (aim, elbow) = source.object, resolve_aim(source)
    if obj is None:
        # Rounded first: the slope of a ray along the axis needs the length of these very numbers.
        way = unit(np.array(source.direction, float)).round(7).tolist()
        direction = [f"{n:.7f}" for n in way if aim != "RADIAL"]
        return [f"{n:.9g}" for n in source.origin], direction, f"{sum(n * n for n in way):.17f}"
    for j, axis in enumerate("XYZ"):
        inputs[f"p{j}"] = world_channel(obj, f"LOC_{axis}", source.bone)
        inputs[f"e{j}"] = world_channel(obj, f"LOC_{axis}", elbow)
    origin = ["p0", "p1", "p2"]
    if aim in {"LIMB", "RADIAL"}:
        limb = [f"(p{j}-e{j})" for j in range(3) if aim == "LIMB"]
        return origin, limb, f"({'+'.join(f'pow({part},2)' for part in limb)})"

    # Two Euler angles give the axis that is turned about first, even under shear or mirroring.
    # Blender 4 would not follow a renamed bone in the data path of its matrix.
    first, sign = axis_of(aim)
    order = "XYZXY"[first : first + 3]
    inputs["size"] = world_channel(obj, f"SCALE_{order[0]}", source.bone)
    for name, axis in zip("ab", order[1:], strict=True):
        inputs[name] = world_channel(obj, f"ROT_{axis}", source.bone, order)
    parts = dict(zip(order, ("cos(a)*cos(b)", "cos(a)*sin(b)", "-sin(a)"), strict=True))
    return origin, [f"{'-' * (sign < 0)}size*{parts[axis]}" for axis in "XYZ"], "size*size"
