"""The nodes of live rays. They restate `MeshTarget.solve` and `stand_on_solid`.

`starting`, `leaving` and `hitting` each give the poses of a helper's slots.
"""

import bpy
from bpy.types import Object

from ...solvers.orientation import PARALLEL
from ...solvers.volumes.shield import CAP_CENTRE, LEAST_DROP, NO_HEADING
from ..common.animation import fields_of, value_of
from ..common.choices import LARGEST_NUMBER
from ..common.compat import NODES_READ_CORNER_NORMALS
from ..common.metadata import is_field
from ..common.nodes import VECTOR, Built, Operand, Value
from ..common.visibility import is_only_volume, keyed_hiding, without_fog
from ..raycast.meshes import is_one_mesh
from .mesh_target import MeshTarget
from .slots import VERTICES, SlotTree, size_beside
from .target import Enclosure, Target
from .volumes.traits import CLEARANCE, DOME, GROUND

TO_SECOND, FROM_SECOND, OUTWARD, ALONG_NORMAL = range(4)
"""How a ray's direction comes from its two vertices, its volume or its surface."""
_ROUNDS = 8
"""Of each of three nested loops, so a ray passes up to 512 back faces and own faces."""

_STEP = 2e-5
"""Past a face that does not count, as a share of the helper's size."""


Votes = tuple[tuple[str, int], ...]
"""Vertex groups, with 1 for a source's own and -1 for others. With none, every face is its own."""
Filter = tuple[tuple[Object, Votes], ...]
"""What a source's ray passes through."""


def starting(tree: SlotTree, start: Value, way: Value) -> Value:
    """At the start of each ray, and facing along it."""
    return _posed(tree, tree.points, start, way, (1.0, 1.0, 1.0))


def leaving(tree: SlotTree, start: Value, way: Value, enclosure: Enclosure) -> Value:
    """Where each ray leaves the volume that it starts in."""
    aim = way * (abs(tree.wish("mode") - OUTWARD) > 0.5)
    point, normal, across = _standing(tree, enclosure, start, aim)
    is_beam = tree.wish("reach") > 0
    beam = start - point
    normal = tree.switch(is_beam, normal, beam.unit())
    scale = tree.vector(1, 1, tree.mix(is_beam, 1, beam.length()))
    across = tree.switch(is_beam, across, _across(tree, normal))
    return tree.place(tree.stored(tree.points, scale=scale, across=across, normal=normal), point)


def hitting(
    tree: SlotTree,
    start: Value,
    way: Value,
    scope: MeshTarget,
    members: list[Object],
    filters: list[Filter],
) -> Value:
    """Where each ray first meets `members`."""
    # A fan opens in the plane that holds its middle ray and is as level as it can be.
    way = _fanned(tree, way, way.cross(_across(tree, way)))
    step = _STEP * size_beside(members)
    # A ray from a vertex starts just clear of that vertex's faces.
    rays = tree.place(tree.points, start + way * ((tree.wish("vertex") > -0.5) * step))
    rays = tree.stored(rays, way=way, start=start, pending=way.length(), bit=tree.wish("bit"))
    rays = _cast(tree, rays, _target(tree, scope, members, filters), scope, step)

    hit = tree.attribute("hit")
    start = tree.attribute("start", VECTOR)
    way = tree.attribute("way", VECTOR)
    reach = tree.wish("reach")
    is_beam = reach > 0
    missed = tree.switch(is_beam, tree.wish("held_point", VECTOR), start + way * reach)
    point = tree.switch(hit, missed, tree.position)
    normal = tree.switch(hit, tree.wish("held_normal", VECTOR), tree.attribute("normal", VECTOR))
    scale = tree.switch(is_beam, hit, tree.vector(1, 1, (point - start).length()))
    return _posed(tree, rays, point, tree.switch(is_beam, normal, way * -1), scale)


def source_rays(
    tree: SlotTree, surfaces: list[Object], radial: Target | None
) -> tuple[Value, Value]:
    """Each slot's start and unit direction, in the world. Radial aims out of `radial`."""
    start = tree.sample(tree.mesh, tree.position, tree.index * VERTICES)
    second = tree.sample(tree.mesh, tree.position, tree.index * VERTICES + 1)
    mode = tree.wish("mode")
    way = (second - start) * (1 - 2 * (abs(mode - FROM_SECOND) < 0.5))
    for number, obj in enumerate(surfaces):
        info = tree.object_info(obj)
        matrix = info["Transform"]
        vertex = tree.wish("vertex", "INT")
        point = tree.sample(info["Geometry"], tree.position, vertex)
        normal = tree.sample(info["Geometry"], tree.step("InputNormal"), vertex)
        is_here = abs(tree.wish("surface") - number) < 0.5
        start = tree.switch(is_here, start, point.moved(matrix))
        follows_normal = is_here * (mode > ALONG_NORMAL - 0.5)
        way = tree.switch(follows_normal, way, normal.turned(matrix.inverse().transposed()))
    for volume in radial.members()[:1] if radial else ():
        info = tree.object_info(volume)
        outward = start - info["Location"]
        if not radial.DOMED:
            axis = tree.vector(0, 0, 1).turned(info["Transform"]).unit()
            outward = outward - axis * outward.dot(axis)
        way = tree.switch(abs(mode - OUTWARD) < 0.5, way, outward)
    return start, way.unit()


def _fanned(tree: SlotTree, way: Value, axis: Value) -> Value:
    inputs = {"Vector": way, "Axis": axis, "Angle": tree.wish("turn")}
    return tree.node("ShaderNodeVectorRotate", inputs).first


def _across(tree: SlotTree, normal: Value) -> Value:
    """The X axis that `facing` gives."""
    level = tree.vector(0, 0, 1).cross(normal)
    return tree.switch(level.length() > PARALLEL, (1.0, 0.0, 0.0), level.unit())


def _posed(tree: SlotTree, rays: Value, point: Value, normal: Value, scale: Operand) -> Value:
    rays = tree.stored(rays, scale=scale, across=_across(tree, normal), normal=normal)
    return tree.place(rays, point)


def _standing(
    tree: SlotTree, enclosure: Enclosure, source: Value, aim: Value
) -> tuple[Value, Value, Value]:
    """Each shield's place, normal and X axis. A zero `aim` is outward."""
    volume = enclosure.volume
    assert volume
    inside = enclosure.inside_nodes(tree)
    info = tree.object_info(volume)
    to_world = info["Transform"]
    to_own = to_world.inverse()
    up = tree.vector(0, 0, 1).turned(to_world).unit()
    front = tree.vector(0, -1, 0).turned(to_world).unit()

    offset = source.moved(to_own) - inside.centre
    reach, _ = inside.leaving(offset * 0 + inside.centre, offset.unit())
    from_centre = offset.length() / reach
    start = offset * (inside.share / from_centre.max(inside.share)) + inside.centre
    outward = tree.switch(from_centre > NO_HEADING, front, offset.turned(to_world))
    aimed = tree.switch(aim.length() > 0.5, outward, aim)
    way = _fanned(tree, aimed, up).turned(to_own).unit()

    distance, own_normal = inside.leaving(start, way)
    point = (start + way * distance).moved(to_world)
    normal = own_normal.turned(to_own.transposed()).unit()
    upward = normal.dot(up)
    level = normal - up * upward
    around = tree.switch(level.length() > CAP_CENTRE, front, level.unit())

    if CLEARANCE in volume:
        floor = tree.driven("ground+clearance", fields_of(volume, GROUND, CLEARANCE))
        lowest = floor - info["Location"].xyz()[2]
        lift = (lowest - (point - info["Location"]).dot(up)).max(0)
        least = abs(info["Scale"]).xyz()[0] * LEAST_DROP
        upright = (lift / (source - point).dot(up).max(least)).min(1)
        normal = (around * level.length() + up * (upward - upward.min(0) * upright)).unit()
        point = point + up * lift
    return point, normal, up.cross(around)


def _target(
    tree: SlotTree, scope: MeshTarget, members: list[Object], filters: list[Filter]
) -> Value:
    """One mesh in the world. Each face knows its winding times its sides, its floor and owners."""
    two_sided = set(scope.blockers())
    parts = []
    for obj in members:
        geometry = tree.object_info(obj, "RELATIVE")["Geometry"]
        mirrored = _is_mirror(tree.object_info(obj)["Scale"])
        if not is_one_mesh(obj):
            flipped = _is_mirror(tree.step("InputInstanceScale"))
            geometry = tree.store(geometry, "mirrored", flipped, domain="INSTANCE")
            geometry = tree.step("RealizeInstances", [geometry])
            for fog in filter(is_only_volume, bpy.data.materials if without_fog([obj]) else ()):
                geometry = tree.delete(geometry, tree.step("MaterialSelection", [fog]), "FACE")
            # An instance's scale has the object's in it already.
            own = tree.node("GeometryNodeInputNamedAttribute", {"Name": "mirrored"})
            mirrored = tree.mix(own["Exists"], mirrored, own.first)
        owners = sum(
            _is_own(tree, skips[obj]) * 2.0**bit
            for bit, skips in enumerate(map(dict, filters))
            if obj in skips
        )
        sides = 2 if obj in two_sided else 1
        facts = tree.vector((1 - 2 * mirrored) * sides, _floor_of(tree, obj), owners)
        geometry = tree.store(geometry, "shield_facts", facts, domain="FACE")
        if paths := keyed_hiding(obj):
            hidden = tree.driven(" or ".join(paths), {path: value_of(obj, path) for path in paths})
            geometry = tree.switch(1 - hidden, None, geometry)
        parts.append(geometry)
    return tree.join(parts)


def _is_mirror(scale: Value) -> Value:
    x, y, z = scale.xyz()
    return x * y * z < 0


def _is_own(tree: SlotTree, votes: Votes) -> Operand:
    return sum(tree.attribute(group) * vote for group, vote in votes) > 0 if votes else 1


def _floor_of(tree: SlotTree, obj: Object) -> Operand:
    if not is_field(obj):
        return -LARGEST_NUMBER
    expression = f"ground if dome else {-LARGEST_NUMBER:g}"
    return tree.driven(expression, fields_of(obj, GROUND, DOME))


def _cast(tree: SlotTree, rays: Value, target: Value, scope: MeshTarget, step: float) -> Value:
    """Each ray goes on from every face that does not count, until it hits one that does."""
    way = tree.attribute("way", VECTOR)
    pending = tree.attribute("pending")

    def raycast(start: Value, attribute: Value, length: Operand) -> Built:
        inputs = {
            "Target Geometry": target,
            "Attribute": attribute,
            "Source Position": start,
            "Ray Direction": way,
            "Ray Length": length,
        }
        return tree.node("GeometryNodeRaycast", inputs, data_type=VECTOR)

    def cast_once(rays: Value) -> Value:
        found = raycast(tree.position, tree.attribute("shield_facts", VECTOR), pending * 1e12)
        sides, floor, owners = found["Attribute"].xyz()
        winding = tree.math("SIGN", sides)
        normal = found["Hit Normal"] * winding
        faces_us = (normal.dot(way) < 0).max(abs(sides) > 1.5).max(float(scope.backfaces))
        is_own = tree.math("MODULO", ((owners + 0.5) / tree.attribute("bit")).floor(), 2)
        met = found["Is Hit"] * (pending > 0.5)
        hit = met * faces_us * (1 - is_own) * (found["Hit Position"].xyz()[2] > floor)
        # Capturing casts once. Each field that is stored by itself would cast again.
        capture = tree.node("GeometryNodeCaptureAttribute", {"Geometry": rays})
        values = {
            "Place": found["Hit Position"] + way * ((1 - hit) * step),
            "Facing": normal,
            "State": tree.vector(met, hit, winding),
        }
        for name in values:
            capture.node.capture_items.new("VECTOR", name)
        met, hit, _ = capture.feed(values)["State"].xyz()
        onward = tree.step(
            "SetPosition",
            {"Geometry": capture["Geometry"], "Selection": met, "Position": capture["Place"]},
        )
        return tree.stored(
            onward,
            normal=tree.switch(hit, tree.attribute("normal", VECTOR), capture["Facing"]),
            hit=tree.attribute("hit").max(hit),
            pending=met - hit,
        )

    def while_pending(rays: Value, depth: int) -> Value:
        """Nodes cannot leave a loop early, but they can skip a whole inner one."""

        def one_round(rays: Value, _: Value) -> Value:
            inputs = {"Geometry": rays, "Attribute": pending}
            waiting = tree.node("GeometryNodeAttributeStatistic", inputs)["Max"]
            onward = while_pending(rays, depth - 1) if depth else cast_once(rays)
            return tree.switch(waiting > 0.5, rays, onward)

        return tree.repeat(_ROUNDS, rays, one_round)

    rays = while_pending(rays, 2)
    if not scope.smooth:
        return rays
    found = raycast(tree.position - way * step, _shading_normal(tree), 1e12)
    flat = tree.attribute("normal", VECTOR)
    side = tree.math("SIGN", found["Hit Normal"].dot(flat))
    return tree.stored(rays, normal=found["Attribute"].unit() * side)


def _shading_normal(tree: SlotTree) -> Value:
    normal = tree.step("InputNormal")
    if NODES_READ_CORNER_NORMALS:
        return normal
    on_vertices = tree.step("FieldOnDomain", [normal], data_type=VECTOR, domain="POINT")
    is_smooth = tree.step(
        "FieldOnDomain", [tree.step("InputShadeSmooth")], data_type="BOOLEAN", domain="FACE"
    )
    return tree.switch(is_smooth, normal, on_vertices)
