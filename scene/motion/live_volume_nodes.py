"""Live shields on any volume, as nodes. They state the rules of `stand_on_solid`."""

from ...solvers.volumes.shield import CAP_CENTRE, LEAST_DROP, NO_HEADING
from ..blender.drivers import value_of
from ..blender.geometry_nodes import GeometryTree
from ..blender.nodes import Operand, Value
from ..targets.base import Enclosure
from ..targets.floors import CLEARANCE, GROUND


def standing(
    tree: GeometryTree, enclosure: Enclosure, source: Value, aim: Value, turn: Value
) -> tuple[Value, Value, Value]:
    """For rays in the world: each shield's place, normal and X axis. A zero `aim` is outward."""
    volume, inside = enclosure.volume, enclosure.inside_nodes(tree)
    assert volume
    info = tree.object_info(volume)
    to_world, to_own = info["Transform"], tree.function("InvertMatrix", info["Transform"]).first

    def way_by(matrix: Value, way: Operand) -> Value:
        return tree.function("TransformDirection", way, matrix).first

    up, front = (way_by(to_world, axis).unit() for axis in ((0.0, 0.0, 1.0), (0.0, -1.0, 0.0)))
    offset = tree.function("TransformPoint", source, to_own).first - inside.centre
    reach, _ = inside.leaving(offset * 0 + inside.centre, offset.unit())
    from_centre = offset.length() / reach
    start = offset * (inside.share / from_centre.max(inside.share)) + inside.centre
    outward = tree.switch(from_centre > NO_HEADING, front, way_by(to_world, offset))
    aimed = tree.switch(aim.length() > 0.5, outward, aim)
    inputs = {"Vector": aimed, "Axis": up, "Angle": turn}
    way = way_by(to_own, tree.node("ShaderNodeVectorRotate", inputs).first).unit()
    distance, own_normal = inside.leaving(start, way)
    point = tree.function("TransformPoint", start + way * distance, to_world).first
    normal = way_by(tree.function("TransposeMatrix", to_own).first, own_normal).unit()
    upward = normal.dot(up)
    level = normal - up * upward
    around = tree.switch(level.length() > CAP_CENTRE, front, level.unit())

    if CLEARANCE in volume:
        fields = {
            "ground": value_of(volume, f'["{GROUND}"]'),
            "gap": value_of(volume, f'["{CLEARANCE}"]'),
        }
        lowest = tree.driven("ground+gap", fields) - info["Location"].xyz()[2]
        lift = (lowest - (point - info["Location"]).dot(up)).max(0)
        least = abs(info["Scale"]).xyz()[0] * LEAST_DROP
        upright = (lift / (source - point).dot(up).max(least)).min(1)
        normal = (around * level.length() + up * (upward - upward.min(0) * upright)).unit()
        point = point + up * lift
    return point, normal, up.cross(around)
