"""Live shields: the rules of solvers/shield.py in closed form, as drivers on the shield itself.

There are no helper objects, so duplicating, appending and linking have nothing to lose. The
drivers work in the space of the unit cylinder, and two constraints carry the answer to the world.
Every division and root is guarded: one error would switch a driver off for good.
"""

from bpy.types import Object

from ..solvers.checks import ShieldCastError
from ..solvers.shield import CAP_CENTRE, FRONT, INSIDE, NO_HEADING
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

    origin, direction = _world_ray(source, inputs)
    for i, axis in enumerate("XYZ"):
        inputs[f"c{i}"] = world_channel(cylinder, f"LOC_{axis}")
        for j in range(3):
            inputs[f"{axis}{j}"] = value_of(cylinder, f"matrix_world[{i}][{j}]")

    def along(axis: str, vector: list[str]) -> str:
        """A world vector's part along one of the unit cylinder's axes."""
        size = "+".join(f"{axis}{j}*{axis}{j}" for j in range(3))
        return f"({'+'.join(f'{axis}{j}*{vector[j]}' for j in range(3))})/max({size},1e-30)"

    for name, axis in zip("xyz", "XYZ", strict=True):
        step(name, along(axis, [f"({origin[j]}-c{j})" for j in range(3)]))

    outward = f"atan2(y,x) if x*x+y*y>{NO_HEADING**2:g} else {FRONT:.8f}"
    if direction:
        for name, axis in zip("uvw", "XYZ", strict=True):
            step(name, along(axis, direction))
        outward = f"atan2(v,u) if u*u+v*v>{NO_HEADING**2:g}*w*w else {outward}"
    step("heading", f"({outward})+{source.turn:.8f}")
    step("slope", "w/max(sqrt(u*u+v*v),abs(w)*1e-9,1e-30)" if direction else "0")

    # The start, brought inside; then how far the wall is, measured level.
    shrink = f"{INSIDE}/max(sqrt(x*x+y*y),{INSIDE})"
    height = f"clamp(z,-{INSIDE},{INSIDE})"
    ahead = f"(x*cos(heading)+y*sin(heading))*{shrink}"
    aside = f"(x*sin(heading)-y*cos(heading))*{shrink}"
    step("wall", f"sqrt(max(1-pow({aside},2),0))-{ahead}")
    at_wall = f"{height}+slope*wall"
    step(
        "cap", f"1 if {at_wall}>1 else -1 if {at_wall}<-1 else 0" if target.caps == "FLAT" else "0"
    )

    run = f"((cap-{height})/slope if cap and slope else wall)"
    step("hit_x", f"x*{shrink}+cos(heading)*{run}")
    step("hit_y", f"y*{shrink}+sin(heading)*{run}")
    lift = "(1 if cap else 1+offset/max(abs(r),1e-15))"
    around = f"atan2(hit_y,hit_x) if hit_x*hit_x+hit_y*hit_y>{CAP_CENTRE**2:g} else {FRONT:.8f}"
    channels = {
        ("location", 0): f"hit_x*{lift}",
        ("location", 1): f"hit_y*{lift}",
        ("location", 2): f"cap*(1+offset/max(abs(h),1e-15)) if cap else clamp({at_wall},-1,1)",
        ("delta_rotation_euler", 0): "(1-cap)*pi/2",
        ("delta_rotation_euler", 2): f"({around})+pi/2",
        ("rotation_euler", 2): "roll",
    }
    if bend:
        # Reading the shield's own scale would be a dependency cycle, so its width is as of now.
        fit = abs(shield.scale.x) / bend
        channels["delta_scale", 2] = f"{FLATTENED} if cap else {fit:.8g}/max(abs(r),1e-15)"
    shield.rotation_euler = (0, 0, 0)
    for (path, index), expression in channels.items():
        drive(shield, path, index, expression, inputs)

    # A parent would shear the shield. This mix does not, and the inverse scale keeps its size.
    constrain(shield, "COPY_TRANSFORMS", cylinder, mix_mode="BEFORE")
    constrain(shield, "COPY_SCALE", cylinder, power=-1, use_offset=True)


def _world_ray(source: Source, inputs: dict[str, Input]) -> tuple[list[str], list[str]]:
    """Expressions for the origin and the direction, adding to `inputs` what they read."""
    obj, (aim, elbow) = source.object, resolve_aim(source)
    if obj is None:
        origin, direction = ([f"({n:.9g})" for n in v] for v in (source.origin, source.direction))
        return origin, [] if aim == "RADIAL" else direction
    for j, axis in enumerate("XYZ"):
        inputs[f"p{j}"] = world_channel(obj, f"LOC_{axis}", source.bone)
        inputs[f"e{j}"] = world_channel(obj, f"LOC_{axis}", elbow)
    origin = ["p0", "p1", "p2"]
    if aim in {"LIMB", "RADIAL"}:
        return origin, [f"(p{j}-e{j})" for j in range(3) if aim == "LIMB"]

    # Two Euler angles give the axis that is turned about first, even under shear or mirroring.
    # Blender 4 would not follow a renamed bone in the data path of its matrix.
    first, sign = axis_of(aim)
    order = "XYZXY"[first : first + 3]
    inputs["size"] = world_channel(obj, f"SCALE_{order[0]}", source.bone)
    for name, axis in zip("ab", order[1:], strict=True):
        inputs[name] = world_channel(obj, f"ROT_{axis}", source.bone, order)
    parts = dict(zip(order, ("cos(a)*cos(b)", "cos(a)*sin(b)", "-sin(a)"), strict=True))
    return origin, [f"({sign}*size*{parts[axis]})" for axis in "XYZ"]
