"""Builds the Geometry Nodes that read live rays from a helper, and work out a pose for each.

The nodes restate `MeshTarget.solve` and `stand_on_solid`, so a change to one needs the other.
Nothing is computed in Python here: each `Value` is a socket, and arithmetic on it adds nodes.

`build_source_rays` comes first. One of the `build_poses_*` functions then gives the points that
`SlotTree.finish_with_poses` takes. Positions and directions are in world space unless named local.
"""

from bpy.types import Object

from ...solvers.orientation import PARALLEL
from ...solvers.volumes.shield import CAP_CENTRE, LEAST_DROP, NO_HEADING
from ..common.animation import make_custom_property_inputs
from ..common.nodes import VECTOR, Operand, Value
from .cast_nodes import SkipList, cast_rays, join_targets
from .mesh_target import MeshTarget
from .slots import VERTICES_PER_SLOT, SlotTree, find_working_size
from .target import Enclosure, Target
from .volumes.traits import CLEARANCE, GROUND

# The values of a slot's "mode" attribute, which says where its ray's direction comes from.
TO_SECOND = 0
"""The ray runs from the slot's first vertex toward its second."""
FROM_SECOND = 1
"""The ray runs the other way, as from an elbow through the wrist."""
OUTWARD = 2
"""The ray runs away from the centre of a volume, or from its axis."""
ALONG_NORMAL = 3
"""The ray runs along the normal of the vertex that it starts at."""
TO_POINT = 4
"""The ray runs toward the slot's second vertex, even if it starts at a vertex of a mesh."""

_NUDGE = 2e-5
"""How far a ray steps past a face that it ignores, as a share of the helper's working size."""


def build_source_rays(
    tree: SlotTree, source_meshes: list[Object], radial_from: Target | None
) -> tuple[Value, Value]:
    """Return fields for each slot's start and unit direction, before any turn within a fan.

    `source_meshes` are those whose vertices cast rays. Radial rays aim out of `radial_from`.
    """
    start = tree.sample(tree.mesh, tree.position, tree.index * VERTICES_PER_SLOT)
    second = tree.sample(tree.mesh, tree.position, tree.index * VERTICES_PER_SLOT + 1)
    mode = tree.read_row("mode")
    direction = (second - start) * (1 - 2 * _is_equal(mode, FROM_SECOND))

    for index, obj in enumerate(source_meshes):
        info = tree.object_info(obj)
        matrix = info["Transform"]
        vertex = tree.read_row("vertex", "INT")
        local_point = tree.sample(info["Geometry"], tree.position, vertex)
        local_normal = tree.sample(info["Geometry"], tree.step("InputNormal"), vertex)
        is_on_this_mesh = _is_equal(tree.read_row("surface"), index)
        start = tree.switch(is_on_this_mesh, start, local_point.transform_point(matrix))
        follows_normal = is_on_this_mesh * _is_equal(mode, ALONG_NORMAL)
        normal = local_normal.transform_direction(matrix.inverse().transposed())
        direction = tree.switch(follows_normal, direction, normal)
    direction = tree.switch(_is_equal(mode, TO_POINT), direction, second - start)

    if radial_from and radial_from.list_members():
        info = tree.object_info(radial_from.list_members()[0])
        outward = start - info["Location"]
        if not radial_from.DOMED:
            axis = tree.vector(0, 0, 1).transform_direction(info["Transform"]).unit()
            outward = outward - axis * outward.dot(axis)
        direction = tree.switch(_is_equal(mode, OUTWARD), direction, outward)
    return start, direction.unit()


def build_poses_at_sources(tree: SlotTree, start: Value, direction: Value) -> Value:
    """Return poses that stand at the start of each ray, with Z along it."""
    return _store_poses(tree, tree.points, start, direction, (1.0, 1.0, 1.0))


def build_poses_on_volume(
    tree: SlotTree, start: Value, direction: Value, enclosure: Enclosure
) -> Value:
    """Return poses where each ray leaves the volume that it starts in."""
    aim = direction * (abs(tree.read_row("mode") - OUTWARD) > 0.5)
    point, normal, x_axis = _stand_on_volume(tree, enclosure, start, aim)
    # A beam's Z axis points back at its source, and its Z scale is its length.
    is_beam = tree.read_row("reach") > 0
    to_source = start - point
    normal = tree.switch(is_beam, normal, to_source.unit())
    scale = tree.vector(1, 1, tree.mix(is_beam, 1, to_source.length()))
    x_axis = tree.switch(is_beam, x_axis, _build_level_x_axis(tree, normal))
    return tree.place(tree.store_all(tree.points, scale=scale, across=x_axis, normal=normal), point)


def build_poses_on_meshes(
    tree: SlotTree,
    start: Value,
    direction: Value,
    mesh_target: MeshTarget,
    targets: list[Object],
    skip_lists: list[SkipList],
) -> Value:
    """Return poses where each ray first meets `targets`, by the options of `mesh_target`."""
    # A fan opens in the plane that holds its middle ray and is as level as it can be.
    fan_axis = direction.cross(_build_level_x_axis(tree, direction))
    direction = _turn_within_fan(tree, direction, fan_axis)
    nudge = _NUDGE * find_working_size(targets)
    # A ray from a vertex starts just clear of that vertex's faces.
    is_from_vertex = tree.read_row("vertex") > -0.5
    rays = tree.place(tree.points, start + direction * (is_from_vertex * nudge))
    rays = tree.store_all(
        rays, way=direction, start=start, pending=direction.length(), bit=tree.read_row("bit")
    )
    target_mesh = join_targets(tree, mesh_target, targets, skip_lists)
    rays = cast_rays(tree, rays, target_mesh, mesh_target, nudge)

    is_hit = tree.attribute("hit")
    start = tree.attribute("start", VECTOR)
    direction = tree.attribute("way", VECTOR)
    reach = tree.read_row("reach")
    is_beam = reach > 0
    held_point = tree.read_row("held_point", VECTOR)
    point_on_miss = tree.switch(is_beam, held_point, start + direction * reach)
    point = tree.switch(is_hit, point_on_miss, tree.position)
    held_normal = tree.read_row("held_normal", VECTOR)
    normal = tree.switch(is_hit, held_normal, tree.attribute("normal", VECTOR))
    # A miss gives a scale of 0. A result that holds its place has no constraint to read that.
    scale = tree.switch(is_beam, is_hit, tree.vector(1, 1, (point - start).length()))
    z_axis = tree.switch(is_beam, normal, direction * -1)
    return _store_poses(tree, rays, point, z_axis, scale)


def _is_equal(value: Value, whole_number: int) -> Value:
    return abs(value - whole_number) < 0.5


def _turn_within_fan(tree: SlotTree, direction: Value, axis: Value) -> Value:
    """Return `direction` rotated about `axis`, by each slot's angle within its fan."""
    inputs = {"Vector": direction, "Axis": axis, "Angle": tree.read_row("turn")}
    return tree.node("ShaderNodeVectorRotate", inputs).first


def _build_level_x_axis(tree: SlotTree, normal: Value) -> Value:
    """Return the level X axis that goes with `normal` as Z, as solvers/orientation.py picks it."""
    level = tree.vector(0, 0, 1).cross(normal)
    return tree.switch(level.length() > PARALLEL, (1.0, 0.0, 0.0), level.unit())


def _store_poses(
    tree: SlotTree, points: Value, location: Value, normal: Value, scale: Operand
) -> Value:
    """Return `points` moved to `location`, with the attributes of a pose whose X axis is level."""
    x_axis = _build_level_x_axis(tree, normal)
    points = tree.store_all(points, scale=scale, across=x_axis, normal=normal)
    return tree.place(points, location)


def _stand_on_volume(
    tree: SlotTree, enclosure: Enclosure, source: Value, aim: Value
) -> tuple[Value, Value, Value]:
    """Return each shield's location, normal and X axis. A zero `aim` means outward."""
    volume = enclosure.volume
    assert volume
    inside = enclosure.build_inside_nodes(tree)
    info = tree.object_info(volume)
    to_world = info["Transform"]
    to_local = to_world.inverse()
    up = tree.vector(0, 0, 1).transform_direction(to_world).unit()
    front = tree.vector(0, -1, 0).transform_direction(to_world).unit()

    # A source that is outside is brought just inside. The centre may be a plain tuple, and adding
    # it to a zero vector makes it a socket.
    local_offset = source.transform_point(to_local) - inside.centre
    local_radius, _ = inside.find_exit(local_offset * 0 + inside.centre, local_offset.unit())
    share_of_radius = local_offset.length() / local_radius
    local_start = local_offset * (inside.share / share_of_radius.max(inside.share)) + inside.centre

    outward = tree.switch(
        share_of_radius > NO_HEADING, front, local_offset.transform_direction(to_world)
    )
    direction = tree.switch(aim.length() > 0.5, outward, aim)
    local_direction = _turn_within_fan(tree, direction, up).transform_direction(to_local).unit()

    distance, local_normal = inside.find_exit(local_start, local_direction)
    point = (local_start + local_direction * distance).transform_point(to_world)
    normal = local_normal.transform_direction(to_local.transposed()).unit()
    normal_up = normal.dot(up)
    normal_level = normal - up * normal_up
    heading = tree.switch(normal_level.length() > CAP_CENTRE, front, normal_level.unit())

    if CLEARANCE in volume:
        # A shield that the floor lifts goes on facing away from the hand, until it stands upright.
        floor = tree.add_driven_value(
            "ground+clearance", make_custom_property_inputs(volume, GROUND, CLEARANCE)
        )
        lowest = floor - info["Location"].xyz()[2]
        lift = (lowest - (point - info["Location"]).dot(up)).max(0)
        least_drop = abs(info["Scale"]).xyz()[0] * LEAST_DROP
        uprightness = (lift / (source - point).dot(up).max(least_drop)).min(1)
        level_part = heading * normal_level.length()
        normal = (level_part + up * (normal_up - normal_up.min(0) * uprightness)).unit()
        point = point + up * lift
    return point, normal, up.cross(heading)
