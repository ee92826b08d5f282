"""The nodes of live rays. They restate `MeshTarget.solve` and `stand_on_solid`."""

from collections.abc import Callable
from typing import NamedTuple

from bpy.types import NodeTree, Object

from ...solvers.orientation import PARALLEL
from ...solvers.volumes.shield import CAP_CENTRE, LEAST_DROP, NO_HEADING
from ..blender.animation import value_of
from ..blender.compat import NODES_READ_CORNER_NORMALS
from ..blender.nodes import Built, GeometryTree, Operand, Value
from ..core.choices import LARGEST_NUMBER
from ..core.stamps import is_field
from ..core.visibility import keyed_hiding
from ..raycast.meshes import is_one_mesh
from ..volumes.traits import CLEARANCE, DOME, GROUND
from .slots import VERTICES, fill_slots, slot_group
from .target import Enclosure


def standing(
    tree: GeometryTree, enclosure: Enclosure, source: Value, aim: Value, turn: Value
) -> tuple[Value, Value, Value]:
    """For rays in the world: each shield's place, normal and X axis. A zero `aim` is outward."""
    volume = enclosure.volume
    inside = enclosure.inside_nodes(tree)
    assert volume
    info = tree.object_info(volume)
    to_world = info["Transform"]
    to_own = tree.function("InvertMatrix", info["Transform"]).first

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


TO_SECOND, FROM_SECOND, OUTWARD, ALONG_NORMAL = range(4)
"""How a ray's direction comes from its two vertices, its volume or its surface."""
MOST_LAYERS = 24
"""A ray that has passed through this many back faces and own faces has missed."""

_VECTOR = "FLOAT_VECTOR"
_STEP = 2e-5
"""Past a face that does not count, as a share of the helper's size."""


class Skipped(NamedTuple):
    """An object that a ray passes through; with `own`, where those groups outweigh `others`."""

    object: Object
    own: tuple[str, ...] = ()
    others: tuple[str, ...] = ()


Filter = tuple[Skipped, ...]


class Cast(NamedTuple):
    members: list[Object]
    two_sided: set[Object]
    filters: list[Filter]
    backfaces: bool
    smooth: bool
    radial: tuple[Object, bool] | None
    """The volume that Radial aims out of, and whether from its centre."""


def ray_group(count: int, surfaces: list[Object], cast: Cast | None, size: float) -> NodeTree:
    tree, mesh = slot_group("Shield Cast Rays")

    def wish(name: str, kind: str = "FLOAT") -> Value:
        return tree.look_up(mesh, name, tree.index, kind)

    start, way = _rays(tree, mesh, wish, surfaces, cast and cast.radial)
    if not cast:
        rays = tree.step("Points", {"Count": count, "Position": start})
        return fill_slots(tree, mesh, _posed(tree, rays, tree.position, way, (1.0, 1.0, 1.0)), size)
    # A fan opens in the plane that holds its middle ray and is as level as it can be.
    upright = way.cross(_across(tree, way))
    way = tree.node(
        "ShaderNodeVectorRotate", {"Vector": way, "Axis": upright, "Angle": wish("turn")}
    ).first
    # A ray from a vertex starts just clear of that vertex's faces.
    first = start + way * ((wish("vertex") > -0.5) * _STEP * size)
    rays = tree.store(tree.step("Points", {"Count": count, "Position": first}), "way", way, _VECTOR)
    rays = tree.store(tree.store(rays, "start", start, _VECTOR), "pending", way.length())
    rays = tree.store(rays, "bit", wish("bit"))
    rays = _cast(tree, rays, _target(tree, cast), cast, size)

    hit = tree.attribute("hit")
    reach = wish("reach")
    start = tree.attribute("start", _VECTOR)
    way = tree.attribute("way", _VECTOR)
    is_beam = reach > 0
    missed = tree.switch(is_beam, wish("held_point", _VECTOR), start + way * reach)
    point = tree.switch(hit, missed, tree.position)
    normal = tree.switch(hit, wish("held_normal", _VECTOR), tree.attribute("normal", _VECTOR))
    scale = tree.switch(
        is_beam, tree.vector(hit, hit, hit), tree.vector(1, 1, (point - start).length())
    )
    return fill_slots(
        tree, mesh, _posed(tree, rays, point, tree.switch(is_beam, normal, way * -1), scale), size
    )


def enclosed_ray_group(count: int, surfaces: list[Object], enclosure: Enclosure) -> NodeTree:
    """For rays that start in a volume, and end where they leave it."""
    tree, mesh = slot_group("Shield Cast Rays")

    def wish(name: str, kind: str = "FLOAT") -> Value:
        return tree.look_up(mesh, name, tree.index, kind)

    start, way = _rays(tree, mesh, wish, surfaces, None)
    aim = way * (abs(wish("mode") - OUTWARD) > 0.5)
    point, normal, across = standing(tree, enclosure, start, aim, wish("turn"))
    is_beam = wish("reach") > 0
    beam = start - point
    rays = tree.store(
        tree.step("Points", {"Count": count}),
        "scale",
        tree.vector(1, 1, tree.mix(is_beam, 1, beam.length())),
        _VECTOR,
    )
    normal = tree.switch(is_beam, normal, beam.unit())
    rays = tree.store(rays, "across", tree.switch(is_beam, across, _across(tree, normal)), _VECTOR)
    return fill_slots(
        tree, mesh, tree.place(tree.store(rays, "normal", normal, _VECTOR), point), 1.0
    )


def _rays(
    tree: GeometryTree,
    mesh: Value,
    wish: Callable[..., Value],
    surfaces: list[Object],
    radial: tuple[Object, bool] | None,
) -> tuple[Value, Value]:
    start, second = (
        tree.sample(mesh, tree.position, tree.index * VERTICES + n, _VECTOR) for n in (0, 1)
    )
    mode = wish("mode")
    way = (second - start) * (1 - 2 * (abs(mode - FROM_SECOND) < 0.5))
    for number, obj in enumerate(surfaces):
        info = tree.object_info(obj)
        vertex = wish("vertex", "INT")
        point, normal = (
            tree.sample(info["Geometry"], value, vertex, _VECTOR)
            for value in (tree.position, tree.step("InputNormal"))
        )
        for_normals = tree.function(
            "TransposeMatrix", tree.function("InvertMatrix", info["Transform"]).first
        ).first
        is_here = abs(wish("surface") - number) < 0.5
        start = tree.switch(
            is_here, start, tree.function("TransformPoint", point, info["Transform"]).first
        )
        way = tree.switch(
            is_here * (mode > ALONG_NORMAL - 0.5),
            way,
            tree.function("TransformDirection", normal, for_normals).first,
        )
    if radial:
        info = tree.object_info(radial[0])
        outward = start - info["Location"]
        if not radial[1]:
            axis = tree.function(
                "TransformDirection", (0.0, 0.0, 1.0), info["Transform"]
            ).first.unit()
            outward = outward - axis * outward.dot(axis)
        way = tree.switch(abs(mode - OUTWARD) < 0.5, way, outward)
    return start, way.unit()


def _target(tree: GeometryTree, cast: Cast) -> Value:
    """One mesh in the world. Each face knows its winding times its sides, its floor and owners."""
    parts = []
    for obj in cast.members:
        geometry = tree.object_info(obj, "RELATIVE")["Geometry"]
        mirrored = _is_mirror(tree.object_info(obj)["Scale"])
        if not is_one_mesh(obj):
            geometry = tree.store(
                geometry, "mirrored", _is_mirror(tree.step("InputInstanceScale")), domain="INSTANCE"
            )
            realized = tree.step("RealizeInstances", [geometry])
            # An instance's scale has the object's in it already.
            has_own = tree.node("GeometryNodeInputNamedAttribute", {"Name": "mirrored"})["Exists"]
            geometry = realized
            mirrored = tree.mix(has_own, mirrored, tree.attribute("mirrored"))
        owners: Operand = 0.0
        for number, skips in enumerate(cast.filters):
            for skipped in (skipped for skipped in skips if skipped.object == obj):
                owners = _is_own(tree, skipped) * 2.0**number + owners
        sides = 2.0 if obj in cast.two_sided else 1.0
        facts = tree.vector((1 - 2 * mirrored) * sides, _floor_of(tree, obj), owners)
        geometry = tree.store(geometry, "shield_facts", facts, _VECTOR, "FACE")
        parts.append(_while_shown(tree, obj, geometry))
    return tree.join(parts) if parts else tree.step("Points", {"Count": 0})


def _is_mirror(scale: Value) -> Value:
    x, y, z = scale.xyz()
    return x * y * z < 0


def _is_own(tree: GeometryTree, skipped: Skipped) -> Value:
    balance = tree.math("ADD", float(not skipped.own), 0)
    for name in skipped.own:
        balance = balance + tree.attribute(name)
    for name in skipped.others:
        balance = balance - tree.attribute(name)
    return balance > 0


def _while_shown(tree: GeometryTree, obj: Object, geometry: Value) -> Value:
    paths = keyed_hiding(obj)
    if not paths:
        return geometry
    hidden = tree.driven(" or ".join(paths), {name: value_of(obj, name) for name in paths})
    return tree.switch(1 - hidden, None, geometry)


def _floor_of(tree: GeometryTree, obj: Object) -> Operand:
    if not is_field(obj):
        return -LARGEST_NUMBER
    inputs = {"ground": value_of(obj, f'["{GROUND}"]'), "dome": value_of(obj, f'["{DOME}"]')}
    return tree.driven(f"ground if dome else {-LARGEST_NUMBER:g}", inputs)


def _cast(tree: GeometryTree, rays: Value, target: Value, cast: Cast, size: float) -> Value:
    """Each ray goes on from every face that does not count, until it hits one that does."""
    way = tree.attribute("way", _VECTOR)
    pending = tree.attribute("pending")

    def raycast(start: Value, attribute: Value, length: Operand) -> Built:
        inputs = {
            "Target Geometry": target,
            "Attribute": attribute,
            "Source Position": start,
            "Ray Direction": way,
            "Ray Length": length,
        }
        return tree.node("GeometryNodeRaycast", inputs, data_type=_VECTOR)

    def cast_once(rays: Value, _: Value) -> Value:
        found = raycast(tree.position, tree.attribute("shield_facts", _VECTOR), pending * 1e12)
        sides, floor, owners = found["Attribute"].xyz()
        winding = tree.math("SIGN", sides)
        normal = found["Hit Normal"] * winding
        faces_us = (normal.dot(way) < 0).max(abs(sides) > 1.5).max(float(cast.backfaces))
        is_own = tree.math("MODULO", ((owners + 0.5) / tree.attribute("bit")).floor(), 2)
        met = found["Is Hit"] * (pending > 0.5)
        hit = met * faces_us * (1 - is_own) * (found["Hit Position"].xyz()[2] > floor)
        # Capturing casts once. Each field that is stored by itself would cast again.
        capture = tree.node("GeometryNodeCaptureAttribute", {"Geometry": rays})
        values = {
            "Place": found["Hit Position"] + way * ((1 - hit) * _STEP * size),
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
        onward = tree.store(
            onward,
            "normal",
            tree.switch(hit, tree.attribute("normal", _VECTOR), capture["Facing"]),
            _VECTOR,
        )
        onward = tree.store(
            tree.store(onward, "hit", tree.attribute("hit").max(hit)), "pending", met - hit
        )
        waiting = tree.node(
            "GeometryNodeAttributeStatistic", {"Geometry": rays, "Attribute": pending}
        )["Max"]
        return tree.switch(waiting > 0.5, rays, onward)

    rays = tree.repeat(MOST_LAYERS, rays, cast_once)
    if not cast.smooth:
        return rays
    found = raycast(tree.position - way * (_STEP * size), _shading_normal(tree), 1e12)
    flat = tree.attribute("normal", _VECTOR)
    return tree.store(
        rays,
        "normal",
        found["Attribute"].unit() * tree.math("SIGN", found["Hit Normal"].dot(flat)),
        _VECTOR,
    )


def _shading_normal(tree: GeometryTree) -> Value:
    normal = tree.step("InputNormal")
    if NODES_READ_CORNER_NORMALS:
        return normal
    on_vertices = tree.step("FieldOnDomain", [normal], data_type=_VECTOR, domain="POINT")
    is_smooth = tree.step(
        "FieldOnDomain", [tree.step("InputShadeSmooth")], data_type="BOOLEAN", domain="FACE"
    )
    return tree.switch(is_smooth, normal, on_vertices)


def _across(tree: GeometryTree, normal: Value) -> Value:
    """The X axis that `facing` gives."""
    level = tree.math("CROSS_PRODUCT", (0.0, 0.0, 1.0), normal)
    return tree.switch(level.length() > PARALLEL, (1.0, 0.0, 0.0), level.unit())


def _posed(tree: GeometryTree, rays: Value, point: Value, normal: Value, scale: Operand) -> Value:
    rays = tree.store(
        tree.store(rays, "scale", scale, _VECTOR), "across", _across(tree, normal), _VECTOR
    )
    return tree.place(tree.store(rays, "normal", normal, _VECTOR), point)
