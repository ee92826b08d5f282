"""The pieces of a shield that breaks. Each is a function of the frame, so none needs a cache."""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.vectors import length, transform_points, unit
from ....solvers.volumes.cells import subdivide_triangles, weld_triangles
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
from ..projectiles.base import gravity
from ..sampling.posing import RIGS, Posers
from .base import SHARDS, ObjectPool
from .tables import show_table, start_table_group

_POINT = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "drift", "kick", "pull")),
        *((name, float) for name in ("frame", "wait", "second", "radius", "glow", "worn")),
    ]
)
"""Of the surface as it breaks. It rests for `wait` seconds, until the break has got to it.

Velocities are for each `second`, which is fewer frames for pieces that go faster.
"""
_SPREAD, _SHORTEST, _LONGEST = 0.2, 0.5, 1.2
"""In seconds: for the break to cross a field, and a piece's life."""
_DRAG = 2.2
_GLANCE = 0.25
"""In frames: the shield's speed is taken over this long."""
_EDGE = "shard_edge"


def shatter(shield: Object, wear: Wear, stock: ObjectPool) -> None:
    """Call it while the shield shows no wear, so that it is whole when it is looked at."""
    matrices = {}
    surfaces = {}
    breaks = [frame for frame, _ in wear.gaps()]

    if not breaks:
        return
    with ExitStack() as undo:
        poser = Posers(undo).choose(RIGS, [shield])
        for frame in sorted({*breaks, *(frame - _GLANCE for frame in breaks)}):
            depsgraph = poser.go_to(frame)
            matrices[frame] = read_world_matrix(shield, depsgraph)
            if frame in breaks:
                surfaces[frame] = _triangles(shield.evaluated_get(depsgraph), matrices[frame])
    for frame, (triangles, middles) in surfaces.items():
        if len(triangles):
            own, faces = weld_triangles(triangles)
            matrix = matrices[frame]
            points = _points(shield, wear, frame, transform_points(matrix, own), matrix)
            points["drift"] = points["point"] - transform_points(matrices[frame - _GLANCE], own)
            points["drift"] *= points["second"][:, None] / _GLANCE
            name = f"Shards {shield.name}"
            mesh = bpy.data.meshes.new(f"Pieces {shield.name}")
            mesh.from_pydata(points["point"].tolist(), [], faces.tolist())
            for column in ("drift", "kick", "wait"):
                write_attribute(mesh, column, points[column])
            # The pattern is read just as the shield's shader read it.
            scale = length(matrix[:3, :3])
            centres = wear.find_crack_centres(frame, middles)
            write_attribute(mesh, CRACK_CENTRE, centres, "FACE")
            write_attribute(
                mesh,
                "offset",
                (triangles - centres[:, None]).reshape(-1, 3) * scale / scale[0],
                "CORNER",
            )
            # Its nodes do not read the frame, so Blender runs them only once.
            pieces = new_helper(mesh.name, mesh)
            pieces.hide_viewport = True
            add_modifier(pieces, "Pieces", ensure_node_group("PIECES", 1, _build_pieces))
            group = ensure_node_group(SHARDS, 3, _build)
            show_table(stock, name, group, points, [shield] * len(points), shield, Pieces=pieces)


def _triangles(shield: Object, matrix: Array) -> tuple[Array, Array]:
    """(T, 3, 3) all that is seen of it, in its own space; and the middle of each one's face."""
    mesh = get_mesh(shield)
    triangles = read_positions(mesh)[read_property(mesh.loop_triangles, "vertices", 3, np.uint32)]
    faces = read_property(mesh.loop_triangles, "polygon_index", 0, np.uint32)
    middles = read_property(mesh.polygons, "center", 3)[faces]
    if not is_volume(shield):
        triangles = subdivide_triangles(triangles)
        middles = np.tile(middles, (4, 1))
    is_seen = (transform_points(matrix, middles)[:, 2] >= read_dome_floor(shield)) & length(
        matrix[:3, :3]
    ).all()
    return triangles[is_seen], middles[is_seen]


def _points(shield: Object, wear: Wear, frame: float, places: Array, matrix: Array) -> Array:
    blow = wear.find_last_event(frame)
    width = length(matrix[:3, 0])
    away = (places - transform_points(matrix, blow["place"])).T
    outward = unit((places - matrix[:3, 3]).T)
    nearness = 1 / (1 + (length(away) / (0.6 * width)) ** 2)
    kick = unit(away) + unit(blow["velocity"])[:, None] * (0.4 + 2.2 * nearness)
    # A field bursts outward. A shield has no inside, so its pieces go with the shot.
    kick += outward * 1.7 if is_volume(shield) else kick

    points = np.zeros(len(places), _POINT)
    points["point"] = places
    points["normal"] = outward.T if is_volume(shield) else unit(matrix[:3, 2])
    points["kick"] = kick.T * width
    points["pull"] = 0.5 * gravity() * get_frame_rate() ** 2
    points["radius"] = 0.035 * width
    points["frame"] = frame
    points["second"] = get_frame_rate() / (blow["shard_speed"] or 1)
    points["wait"] = _SPREAD * length(away) / (2 * width)
    points["glow"] = shield.get("glow", 1.0)
    points["worn"] = 1 - wear.charge_at(frame - SAME_MOMENT)
    return points


def _build_pieces() -> NodeTree:
    """Cuts a surface along its cracks, and gives each piece one motion."""
    tree, mesh = GeometryTree.modifier_group("Shield Cast Pieces")
    offset, centre, kick, drift = (
        tree.attribute(name, VECTOR) for name in ("offset", CRACK_CENTRE, "kick", "drift")
    )
    cell, _, _ = add_crack_cells(tree, offset, centre, "F1")["Color"].xyz()
    mesh = tree.store(tree.step("SubdivideMesh", [mesh]), "cell", cell * 2**24, "INT", "FACE")
    is_crack = tree.step("MeshFaceSetBoundaries", [tree.attribute("cell", "INT")])

    def blurred(value: Value) -> Value:
        return tree.step("BlurAttribute", [value, 2], data_type=VECTOR)

    # The cut follows the mesh's edges in steps, until it is drawn straight.
    straight = blurred(tree.position * is_crack) / blurred(is_crack)
    mesh = tree.place(mesh, tree.mix(is_crack, tree.position, straight))
    mesh = tree.step("SplitEdges", [mesh, is_crack])
    piece = tree.step("InputMeshIsland")
    around = tree.node("GeometryNodeInputMeshVertexNeighbors")
    mesh = tree.store(mesh, _EDGE, around["Vertex Count"] > around["Face Count"])

    def total(value: Operand) -> Value:
        return tree.node("GeometryNodeAccumulateField", [value, piece], data_type=VECTOR)["Total"]

    size = total(1)
    kick = total(kick) / size
    scatter = tree.random(1, piece, (-0.35,) * 3, (0.35,) * 3) * kick.length()
    mesh = tree.store_all(
        mesh,
        middle=total(tree.position) / size,
        drift=total(drift) / size,
        wait=(total(tree.attribute("wait")) / size).xyz()[0],
        kick=kick * tree.random(2, piece, 0.6, 1.3) + scatter,
        spin=tree.random(3, piece, (-11.0,) * 3, (11.0,) * 3),
        life=tree.random(0, piece, _SHORTEST, _LONGEST),
        # Motion blur would pair up the vertices of different pieces, unless it is given this.
        velocity=(0.0, 0.0, 0.0),
    )
    # Alembic and USD need the name of `pad_empty_mesh`'s mesh, and a join takes that of its first.
    mesh = tree.delete(tree.join([tree.step("MeshLine", {"Count": 1}), mesh]), tree.index < 1)
    return tree.finish_geometry(tree.set_material(mesh, _material()))


def _build() -> NodeTree:
    tree, table, tint = start_table_group("Shield Cast Shards")
    pieces = tree.object_info(tree.input("Pieces", "Object", "The surface, cut up"))["Geometry"]
    frame, second, glow, worn = (
        tree.look_up(table, name, 0) for name in ("frame", "second", "glow", "worn")
    )
    middle, drift, kick, spin = (
        tree.attribute(name, VECTOR) for name in ("middle", "drift", "kick", "spin")
    )
    age = (tree.frame - frame) / second
    loose = (age - tree.attribute("wait")).max(0)
    left = 1 - loose / tree.attribute("life")
    pieces = tree.store(tree.delete(pieces, left < 0), HEAT, left)
    pieces = tree.store(
        pieces, TINT, add_worn_colour(tree, tree.sample(table, tint, 0), worn) * glow
    )

    def slowed(time: Value) -> Value:
        return (1 - tree.math("EXPONENT", time * -_DRAG)) / _DRAG

    flown = kick * slowed(loose) + drift * slowed(age)
    fallen = tree.look_up(table, "pull", 0, VECTOR) * ((loose - slowed(loose)) / _DRAG)
    turned = tree.function("RotateVector", tree.position - middle, spin * loose).first
    pieces = tree.place(pieces, middle + flown + fallen + turned * left**0.3)
    is_flying = (1 - (age < 0)) * (age < 2 * _SPREAD + _LONGEST)
    return tree.finish_geometry(tree.pad_empty_mesh(tree.switch(is_flying, None, pieces)))


def _material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Shard", (*DEFAULT_COLOUR, 0.6))
        rim = tree.attribute(_EDGE)["Fac"].ramp(0.7, 0.98)
        light = tree.attribute(TINT)["Vector"] * (1.2 + 2.5 * rim)
        left = tree.attribute(HEAT)["Fac"].ramp(0.0, 0.7)
        # The far side of a field is fainter, as it was while it stood.
        near = 1 - 0.6 * tree.node("ShaderNodeNewGeometry")["Backfacing"]
        tree.show(tree.add_glow_shader(light, (0.14 + 0.76 * rim) * left * near))
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, SHARDS, 2, build)
