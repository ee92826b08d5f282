"""Builds the Geometry Nodes that cast live rays at meshes, through the faces that do not count.

The Raycast node stops at the first face. But a ray must pass through back faces, through its own
limb or shield, and through the part of a dome that is under the ground. So each face is marked
with what decides that, and a ray is cast again from every face that does not count.
"""

import bpy
from bpy.types import Object

from ..common.animation import make_custom_property_inputs, make_property_input
from ..common.choices import LARGEST_NUMBER
from ..common.compat import NODES_READ_CORNER_NORMALS
from ..common.metadata import is_field
from ..common.nodes import VECTOR, BuiltNode, GeometryTree, Operand, Value
from ..common.visibility import drop_fog, is_only_volume, list_keyed_hiding
from ..raycast.meshes import is_one_mesh
from .mesh_target import MeshTarget
from .volumes.traits import DOME, GROUND

_ROUNDS_PER_LOOP = 8
"""There are three nested loops, so a ray passes up to 512 faces that do not count."""
_ENDLESS = 1e12

GroupVotes = tuple[tuple[str, int], ...]
"""Names of vertex groups, each with 1 if it is in the source's limb and with -1 if it is not.

A face is skipped if its weights, times these votes, add up to more than 0. With no groups at all,
every face is skipped.
"""
SkipList = tuple[tuple[Object, GroupVotes], ...]
"""The objects that a source's ray passes through, each with the votes that say where."""


def join_targets(
    tree: GeometryTree, mesh_target: MeshTarget, targets: list[Object], skip_lists: list[SkipList]
) -> Value:
    """Return `targets` as one mesh in world space, with the face attribute "shield_facts".

    The three components of that vector are:

    - X: how many sides of the face can be hit, 1 or 2. It is negative on a mirrored object.
    - Y: the height below which a hit does not count.
    - Z: a mask, in which bit N is set if `skip_lists[N]` skips the face.
    """
    two_sided = set(mesh_target.gather_blocking_shields())
    votes_by_bit = [dict(skip_list) for skip_list in skip_lists]
    parts = []
    for obj in targets:
        geometry, is_mirrored = _read_real_mesh(tree, obj)
        skip_mask = 0
        for bit, votes in enumerate(votes_by_bit):
            if obj in votes:
                skip_mask = skip_mask + _is_face_skipped(tree, votes[obj]) * 2.0**bit
        sides = 2 if obj in two_sided else 1
        facts = tree.vector((1 - 2 * is_mirrored) * sides, _read_floor(tree, obj), skip_mask)
        geometry = tree.store(geometry, "shield_facts", facts, domain="FACE")

        hiding_paths = list_keyed_hiding(obj)
        if hiding_paths:
            inputs = {path: make_property_input(obj, path) for path in hiding_paths}
            is_hidden = tree.add_driven_value(" or ".join(hiding_paths), inputs)
            geometry = tree.switch(1 - is_hidden, None, geometry)
        parts.append(geometry)
    return tree.join(parts)


def _read_real_mesh(tree: GeometryTree, obj: Object) -> tuple[Value, Value]:
    """Return an object's faces, instances included and fog left out, and which are mirrored."""
    geometry = tree.object_info(obj, "RELATIVE")["Geometry"]
    is_mirrored = _is_mirroring(tree.object_info(obj)["Scale"])
    if is_one_mesh(obj):
        return geometry, is_mirrored

    is_instance_mirrored = _is_mirroring(tree.step("InputInstanceScale"))
    geometry = tree.store(geometry, "mirrored", is_instance_mirrored, domain="INSTANCE")
    geometry = tree.step("RealizeInstances", [geometry])
    # An object that is all fog is a target only because the artist named it, so it keeps its faces.
    if drop_fog([obj]):
        for fog in filter(is_only_volume, bpy.data.materials):
            geometry = tree.delete(geometry, tree.step("MaterialSelection", [fog]), "FACE")
    # An instance's scale has the object's in it already.
    stored = tree.node("GeometryNodeInputNamedAttribute", {"Name": "mirrored"})
    return geometry, tree.mix(stored["Exists"], is_mirrored, stored.first)


def _is_mirroring(scale: Value) -> Value:
    x, y, z = scale.xyz()
    return x * y * z < 0


def _is_face_skipped(tree: GeometryTree, votes: GroupVotes) -> Operand:
    if not votes:
        return 1
    return sum(tree.attribute(group) * vote for group, vote in votes) > 0


def _read_floor(tree: GeometryTree, obj: Object) -> Operand:
    """Return the height of the ground for a force field that is a dome, and else far below."""
    if not is_field(obj):
        return -LARGEST_NUMBER
    expression = f"ground if dome else {-LARGEST_NUMBER:g}"
    return tree.add_driven_value(expression, make_custom_property_inputs(obj, GROUND, DOME))


def cast_rays(
    tree: GeometryTree, rays: Value, target_mesh: Value, options: MeshTarget, nudge: float
) -> Value:
    """Return `rays` moved to the first face of `target_mesh` that counts for each.

    `rays` are points with three attributes: "way" is the unit direction, "bit" is the ray's bit in
    the faces' skip masks, and "pending" is 1 until the ray has ended. They come back with "hit",
    which is 0 or 1, and "normal". A ray goes on from `nudge` past each face that does not count.
    """
    direction = tree.attribute("way", VECTOR)
    pending = tree.attribute("pending")

    def add_raycast(start: Value, attribute: Value, length: Operand) -> BuiltNode:
        inputs = {
            "Target Geometry": target_mesh,
            "Attribute": attribute,
            "Source Position": start,
            "Ray Direction": direction,
            "Ray Length": length,
        }
        return tree.node("GeometryNodeRaycast", inputs, data_type=VECTOR)

    def cast_once(rays: Value) -> Value:
        start = tree.position
        raycast = add_raycast(start, tree.attribute("shield_facts", VECTOR), pending * _ENDLESS)
        sides, floor, skip_mask = raycast["Attribute"].xyz()
        winding = tree.math("SIGN", sides)
        normal = raycast["Hit Normal"] * winding
        # On values of 0 and 1, `max` is "or" and a product is "and".
        is_front = normal.dot(direction) < 0
        is_solid_side = is_front.max(abs(sides) > 1.5).max(float(options.backfaces))
        is_skipped = tree.math("MODULO", ((skip_mask + 0.5) / tree.attribute("bit")).floor(), 2)
        met_face = raycast["Is Hit"] * (pending > 0.5)
        is_hit = met_face * is_solid_side * (1 - is_skipped)
        is_hit = is_hit * (raycast["Hit Position"].xyz()[2] > floor)

        # Capturing casts once. Each field that is stored by itself would cast again.
        capture = tree.node("GeometryNodeCaptureAttribute", {"Geometry": rays})
        fields = {
            "Place": raycast["Hit Position"] + direction * ((1 - is_hit) * nudge),
            "Facing": normal,
            "State": tree.vector(met_face, is_hit, winding),
        }
        for name in fields:
            capture.node.capture_items.new("VECTOR", name)
        met_face, is_hit, _ = capture.feed(fields)["State"].xyz()
        moved_rays = tree.step(
            "SetPosition",
            {"Geometry": capture["Geometry"], "Selection": met_face, "Position": capture["Place"]},
        )
        return tree.store_all(
            moved_rays,
            normal=tree.switch(is_hit, tree.attribute("normal", VECTOR), capture["Facing"]),
            hit=tree.attribute("hit").max(is_hit),
            pending=met_face - is_hit,
        )

    def cast_while_pending(rays: Value, inner_loops: int) -> Value:
        """Add nested loops. Nodes cannot leave a loop early, but can skip a whole inner one."""

        def add_round(rays: Value, _: Value) -> Value:
            inputs = {"Geometry": rays, "Attribute": pending}
            any_pending = tree.node("GeometryNodeAttributeStatistic", inputs)["Max"]
            advanced = cast_while_pending(rays, inner_loops - 1) if inner_loops else cast_once(rays)
            return tree.switch(any_pending > 0.5, rays, advanced)

        return tree.repeat(_ROUNDS_PER_LOOP, rays, add_round)

    rays = cast_while_pending(rays, inner_loops=2)
    if not options.smooth:
        return rays
    # One more cast, from just before the hit, reads the shading normal there.
    raycast = add_raycast(tree.position - direction * nudge, _read_shading_normal(tree), _ENDLESS)
    face_normal = tree.attribute("normal", VECTOR)
    side = tree.math("SIGN", raycast["Hit Normal"].dot(face_normal))
    return tree.store_all(rays, normal=raycast["Attribute"].unit() * side)


def _read_shading_normal(tree: GeometryTree) -> Value:
    """Return the corner normal, or in older Blender the vertex normal on faces that are smooth."""
    normal = tree.step("InputNormal")
    if NODES_READ_CORNER_NORMALS:
        return normal
    vertex_normal = tree.step("FieldOnDomain", [normal], data_type=VECTOR, domain="POINT")
    is_smooth = tree.step(
        "FieldOnDomain", [tree.step("InputShadeSmooth")], data_type="BOOLEAN", domain="FACE"
    )
    return tree.switch(is_smooth, normal, vertex_normal)
