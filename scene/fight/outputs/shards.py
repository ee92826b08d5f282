"""The pieces of a shield that breaks. Each is a function of the frame, so none needs a cache."""

from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.look.shards import (
    SPREAD_SECONDS,
    keep_visible,
    launch_points,
    measure_crack_offsets,
    measure_drift,
    refine_surface,
)
from ....solvers.volumes.cells import weld_triangles
from ...common.arrays import read_property, read_world_matrix, write_attribute
from ...common.helpers import ensure_node_group, ensure_shared, new_helper
from ...common.lookup import get_frame_rate, get_mesh
from ...common.metadata import Role, is_volume
from ...common.modifiers import add_modifier
from ...common.nodes import VECTOR, GeometryTree, Operand, ShaderTree, Value
from ...common.values import DEFAULT_COLOUR
from ...raycast.meshes import read_positions
from ...shields.look.bursts import HEAT, TINT
from ...shields.look.materials import CRACK_CENTRE, add_crack_cells, add_worn_colour
from ...shields.look.wear import SAME_MOMENT, Wear
from ...shields.volumes.traits import read_dome_floor
from ..projectiles.base import get_gravity
from ..sampling.posing import RIGS, Posers
from .base import SHARDS, ObjectPool
from .tables import show_table, start_table_group

_SHORTEST_LIFE, _LONGEST_LIFE = 0.5, 1.2
"""How long a piece lasts, in seconds."""
_DRAG = 2.2
"""The rate at which the air slows a piece, for each second."""
_GRAVITY_SHARE = 0.5
"""The pieces fall with this share of the scene's gravity."""
_SPEED_FRAMES = 0.25
"""The shield's own speed is measured over this many frames before the break."""
_EDGE = "shard_edge"
"""The attribute that is 1 on the rim of a piece."""


class _Break(NamedTuple):
    """Holds a shield's shape and motion at the moment when it breaks."""

    frame: float
    matrix: Array
    earlier_matrix: Array
    """Its (4, 4) world matrix `_SPEED_FRAMES` before."""
    triangles: Array
    """(T, 3, 3) all that is seen of it, in its own space."""
    face_centres: Array
    """(T, 3) the middle of the face that each triangle is a part of."""


def add_shards(shield: Object, wear: Wear, pool: ObjectPool) -> None:
    """Add an effect with the flying pieces for each time that the shield breaks.

    Call it while the shield shows no wear, so that it is whole when its surface is read.
    """
    frames = [frame for frame, _ in wear.list_gaps()]
    if not frames:
        return
    for moment in _read_breaks(shield, frames):
        if len(moment.triangles):
            _add_effect(shield, wear, moment, pool)


def _read_breaks(shield: Object, frames: list[float]) -> list[_Break]:
    """Pose the shield on each of these frames and just before it, and read it there."""
    earlier_frames = [frame - _SPEED_FRAMES for frame in frames]
    matrices = {}
    breaks = []
    with ExitStack() as undo:
        poser = Posers(undo).choose(RIGS, [shield])
        for frame in sorted({*frames, *earlier_frames}):
            depsgraph = poser.go_to(frame)
            matrix = read_world_matrix(shield, depsgraph)
            matrices[frame] = matrix
            if frame in frames:
                surface = _read_surface(shield.evaluated_get(depsgraph), matrix)
                breaks.append(_Break(frame, matrix, matrices[frame - _SPEED_FRAMES], *surface))
    return breaks


def _read_surface(shield: Object, matrix: Array) -> tuple[Array, Array]:
    """Return the `triangles` and the `face_centres` of an evaluated shield."""
    mesh = get_mesh(shield)
    corners = read_property(mesh.loop_triangles, "vertices", 3, np.uint32)
    faces = read_property(mesh.loop_triangles, "polygon_index", 0, np.uint32)
    triangles = read_positions(mesh)[corners]
    face_centres = read_property(mesh.polygons, "center", 3)[faces]
    if not is_volume(shield):
        triangles, face_centres = refine_surface(triangles, face_centres)
    return keep_visible(triangles, face_centres, matrix, read_dome_floor(shield))


def _add_effect(shield: Object, wear: Wear, moment: _Break, pool: ObjectPool) -> None:
    """Add the effect of one break, with a helper that cuts the surface into pieces."""
    vertices, faces = weld_triangles(moment.triangles)
    event = wear.find_last_event(moment.frame)
    points = launch_points(vertices, moment.matrix, event, is_field=is_volume(shield))
    points["frame"] = moment.frame
    points["second"] = get_frame_rate() / (event["shard_speed"] or 1)
    points["pull"] = _GRAVITY_SHARE * get_gravity() * get_frame_rate() ** 2
    points["glow"] = shield.get("glow", 1.0)
    points["worn"] = 1 - wear.read_charge_at(moment.frame - SAME_MOMENT)
    points["drift"] = measure_drift(points, vertices, moment.earlier_matrix, _SPEED_FRAMES)

    mesh = bpy.data.meshes.new(f"Pieces {shield.name}")
    mesh.from_pydata(points["point"].tolist(), [], faces.tolist())
    for column in ("drift", "kick", "wait"):
        write_attribute(mesh, column, points[column])
    # The pattern of cracks is read just as the shield's shader read it.
    crack_centres = wear.find_crack_centres(moment.frame, moment.face_centres)
    offsets = measure_crack_offsets(moment.triangles, crack_centres, moment.matrix)
    write_attribute(mesh, CRACK_CENTRE, crack_centres, "FACE")
    write_attribute(mesh, "offset", offsets, "CORNER")

    # Its nodes do not read the frame, so Blender runs them only once.
    pieces = new_helper(mesh.name, mesh)
    pieces.hide_viewport = True
    add_modifier(pieces, "Pieces", ensure_node_group("PIECES", 1, _build_pieces_group))
    group = ensure_node_group(SHARDS, 3, _build_flight_group)
    name = f"Shards {shield.name}"
    show_table(pool, name, group, points, [shield] * len(points), shield, Pieces=pieces)


def _build_pieces_group() -> NodeTree:
    """Build the nodes that cut a surface along its cracks, and give each piece one motion."""
    tree, mesh = GeometryTree.start_modifier_group("Shield Cast Pieces")
    offset = tree.attribute("offset", VECTOR)
    centre = tree.attribute(CRACK_CENTRE, VECTOR)
    kick = tree.attribute("kick", VECTOR)
    drift = tree.attribute("drift", VECTOR)
    cell, _, _ = add_crack_cells(tree, offset, centre, "F1")["Color"].xyz()
    mesh = tree.store(tree.step("SubdivideMesh", [mesh]), "cell", cell * 2**24, "INT", "FACE")
    is_crack = tree.step("MeshFaceSetBoundaries", [tree.attribute("cell", "INT")])

    def blur(value: Value) -> Value:
        return tree.step("BlurAttribute", [value, 2], data_type=VECTOR)

    # The cut follows the mesh's edges in steps, until it is drawn straight.
    straight = blur(tree.position * is_crack) / blur(is_crack)
    mesh = tree.place(mesh, tree.mix(is_crack, tree.position, straight))
    mesh = tree.step("SplitEdges", [mesh, is_crack])
    piece = tree.step("InputMeshIsland")
    neighbours = tree.node("GeometryNodeInputMeshVertexNeighbors")
    mesh = tree.store(mesh, _EDGE, neighbours["Vertex Count"] > neighbours["Face Count"])

    def sum_piece(value: Operand) -> Value:
        return tree.node("GeometryNodeAccumulateField", [value, piece], data_type=VECTOR)["Total"]

    vertex_count = sum_piece(1)
    kick = sum_piece(kick) / vertex_count
    scatter = tree.random(1, piece, (-0.35,) * 3, (0.35,) * 3) * kick.length()
    mesh = tree.store_all(
        mesh,
        middle=sum_piece(tree.position) / vertex_count,
        drift=sum_piece(drift) / vertex_count,
        wait=(sum_piece(tree.attribute("wait")) / vertex_count).xyz()[0],
        kick=kick * tree.random(2, piece, 0.6, 1.3) + scatter,
        spin=tree.random(3, piece, (-11.0,) * 3, (11.0,) * 3),
        life=tree.random(0, piece, _SHORTEST_LIFE, _LONGEST_LIFE),
        # Motion blur would pair up the vertices of different pieces, unless it is given this.
        velocity=(0.0, 0.0, 0.0),
    )
    # Alembic and USD need the name of `pad_empty_mesh`'s mesh, and a join takes that of its first.
    mesh = tree.delete(tree.join([tree.step("MeshLine", {"Count": 1}), mesh]), tree.index < 1)
    return tree.finish_geometry(tree.set_material(mesh, _ensure_material()))


def _build_flight_group() -> NodeTree:
    """Build the nodes that move, spin and shrink the pieces, from the frame alone."""
    tree, table, tint = start_table_group("Shield Cast Shards")
    pieces = tree.object_info(tree.input("Pieces", "Object", "The surface, cut up"))["Geometry"]
    frame = tree.look_up(table, "frame", 0)
    second = tree.look_up(table, "second", 0)
    glow = tree.look_up(table, "glow", 0)
    worn = tree.look_up(table, "worn", 0)
    middle = tree.attribute("middle", VECTOR)
    drift = tree.attribute("drift", VECTOR)
    kick = tree.attribute("kick", VECTOR)
    spin = tree.attribute("spin", VECTOR)

    # Both times are in seconds: since the break, and since it got to this piece.
    age = (tree.frame - frame) / second
    flight_time = (age - tree.attribute("wait")).max(0)
    life_left = 1 - flight_time / tree.attribute("life")
    pieces = tree.store(tree.delete(pieces, life_left < 0), HEAT, life_left)
    colour = add_worn_colour(tree, tree.sample(table, tint, 0), worn)
    pieces = tree.store(pieces, TINT, colour * glow)

    def integrate_drag(time: Value) -> Value:
        """Return how far a piece that starts with a speed of 1 gets in this time."""
        return (1 - tree.math("EXPONENT", time * -_DRAG)) / _DRAG

    flown = kick * integrate_drag(flight_time) + drift * integrate_drag(age)
    fallen = tree.look_up(table, "pull", 0, VECTOR) * (
        (flight_time - integrate_drag(flight_time)) / _DRAG
    )
    rotated = tree.function("RotateVector", tree.position - middle, spin * flight_time).first
    pieces = tree.place(pieces, middle + flown + fallen + rotated * life_left**0.3)
    is_flying = (1 - (age < 0)) * (age < 2 * SPREAD_SECONDS + _LONGEST_LIFE)
    return tree.finish_geometry(tree.pad_empty_mesh(tree.switch(is_flying, None, pieces)))


def _ensure_material() -> Material:
    """Return the material of the pieces, which glow at their rims and fade as they age."""

    def build() -> Material:
        material, tree = ShaderTree.new_material("Shard", (*DEFAULT_COLOUR, 0.6))
        rim = tree.attribute(_EDGE)["Fac"].ramp(0.7, 0.98)
        light = tree.attribute(TINT)["Vector"] * (1.2 + 2.5 * rim)
        life_left = tree.attribute(HEAT)["Fac"].ramp(0.0, 0.7)
        # The far side of a field is fainter, as it was while it stood.
        facing = 1 - 0.6 * tree.node("ShaderNodeNewGeometry")["Backfacing"]
        tree.show(tree.add_glow_shader(light, (0.14 + 0.76 * rim) * life_left * facing))
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, SHARDS, 2, build)
