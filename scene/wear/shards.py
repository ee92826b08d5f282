"""The pieces of a shield that breaks. Each is a function of the frame, so none needs a cache."""

import math

import bpy
import numpy as np
from bpy.types import Depsgraph, Material, NodeTree, Object

from ...solvers.checks import Array
from ...solvers.vectors import cross, length, unit
from ..blender.arrays import matrix_now, moved, read, read_attribute
from ..blender.lookup import frames_per_second, mesh_of
from ..blender.nodes import GeometryTree, ShaderTree, Value
from ..core.helpers import shared, shared_group
from ..core.stamps import Role, is_volume
from ..core.timeline import finish, walk
from ..core.values import COLOUR
from ..effects.base import Stock
from ..effects.tables import show_table, table_effect_group
from ..look.bursts import HEAT, TINT, drawn
from ..look.materials import FIXED, TILE, WORN_COLOUR
from ..look.meshes import cell_middles
from ..raycast.meshes import read_corner_vertices, read_positions
from ..shots.base import gravity
from ..volumes.traits import dome_floor
from .state import Wear

_SHARDS = "SHARDS"
_SHARD = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "across", "drift", "kick", "pull")),
        *(
            (name, float)
            for name in ("frame", "wait", "second", "radius", "glow", "ragged", "worn")
        ),
        ("key", int),
    ]
)
"""Velocities are for each second. It rests for `wait` seconds, until the break has got to it."""
_SPREAD, _SHORTEST, _LONGEST = 0.2, 0.5, 1.2
"""In seconds: for the break to cross a field, and a piece's life."""
_DRAG = 2.2
_GLANCE = 0.25
"""In frames: the shield's speed is taken over this long."""
_EDGE = "shard_edge"


def shatter(shield: Object, wear: Wear, stock: Stock) -> None:
    """Call it while the shield shows no wear, so that it is whole when it is looked at."""
    pieces = []
    earlier = {}
    breaks = {charge.since: place for charge, place in wear.breaks}
    if not breaks:
        return

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        matrix = matrix_now(shield, depsgraph)
        earlier[frame] = matrix
        if frame in breaks:
            before = wear.blows[wear.blows["frame"] <= frame + 0.01]
            blow = before[-1] if len(before) else None
            posed = shield.evaluated_get(depsgraph)
            pieces.append(_pieces(posed, matrix, earlier[frame - _GLANCE], blow, frame))

    finish(walk(sorted({*breaks, *(frame - _GLANCE for frame in breaks)}), visit))
    table = np.concatenate(pieces)
    table["key"] = np.arange(len(table))
    if len(table):
        group = shared_group(_SHARDS, 2, _build)
        show_table(stock, f"Shards {shield.name}", group, table, [shield] * len(table), shield)


def _pieces(
    shield: Object, matrix: Array, earlier: Array, blow: Array | None, frame: float
) -> Array:
    """One for each cell of the pattern."""
    mesh = mesh_of(shield)
    scale = length(matrix[:3, :3])
    if not mesh.polygons or TILE not in mesh.attributes or not scale.all():
        return np.empty(0, _SHARD)
    corners = read(mesh.loop_triangles, "loops", 3, np.uint32)
    vertices = read_corner_vertices(mesh)[corners]
    tiles = read_attribute(mesh, TILE)[
        corners if mesh.attributes[TILE].domain == "CORNER" else vertices
    ]
    own, steps = cell_middles(
        read_positions(mesh)[vertices].astype(float),
        tiles * (1 if FIXED in mesh.attributes else scale / scale[0]),
    )
    points = moved(matrix, own)
    (across, up) = (steps @ matrix[:3, :3].T).transpose(1, 2, 0)
    width = scale[0]
    second = frames_per_second()
    struck = moved(matrix, blow["place"] if blow is not None else np.zeros(3))
    away = (points - struck).T
    normal = unit(cross(across, up))
    # A field bursts outward. A shield has no inside, so its pieces go with the shot.
    outward = unit((points - matrix[:3, 3]).T) * is_volume(shield)
    push = unit(blow["velocity"]) if blow is not None else np.zeros(3)
    nearness = 1 / (1 + (length(away) / (0.6 * width)) ** 2)
    kick = unit(away) * 1.0 + outward * 1.7 + push[:, None] * (0.4 + 2.2 * nearness)

    pieces = np.zeros(len(points), _SHARD)
    pieces["point"] = points
    pieces["normal"] = normal.T
    pieces["across"] = unit(across).T
    pieces["drift"] = (points - moved(earlier, own)) * second / _GLANCE
    pieces["kick"] = kick.T * width * (1 if is_volume(shield) else 2)
    pieces["pull"] = 0.5 * gravity() * second**2
    pieces["radius"] = length(across) / math.sqrt(3)
    pieces["frame"] = frame
    pieces["second"] = second
    pieces["wait"] = _SPREAD * length(away) / (2 * width)
    pieces["glow"] = shield.get("glow", 1.0)
    pieces["ragged"] = shield.get("pattern", 0) != 0
    pieces["worn"] = blow is not None
    return pieces[points[:, 2] >= dome_floor(shield)]


def _build() -> NodeTree:
    tree, pieces, tint = table_effect_group("Shield Cast Shards")
    normal, across, drift, kick, pull = (
        tree.attribute(name, "FLOAT_VECTOR")
        for name in ("normal", "across", "drift", "kick", "pull")
    )
    key = tree.attribute("key", "INT")
    ragged = tree.attribute("ragged")
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("second")
    loose = (age - tree.attribute("wait")).max(0)
    left = 1 - loose / tree.random(0, key, _SHORTEST, _LONGEST)
    pieces = tree.delete(pieces, (age < 0) + (left < 0))
    pieces = tree.store(pieces, HEAT, left)
    # They start as hot as the worn shield was, and cool to its own colour.
    tint = tree.mix(left.ramp(0.6, 1.0) * tree.attribute("worn"), tint, WORN_COLOUR)
    pieces = tree.store(pieces, TINT, tint * tree.attribute("glow"), "FLOAT_VECTOR")

    def slowed(time: Value) -> Value:
        return (1 - tree.math("EXPONENT", time * -_DRAG)) / _DRAG

    scatter = tree.random(1, key, (-0.35,) * 3, (0.35,) * 3) * kick.length()
    flown = (kick * tree.random(2, key, 0.6, 1.3) + scatter) * slowed(loose) + drift * slowed(age)
    fallen = pull * ((loose - slowed(loose)) / _DRAG)
    at_rest = tree.node("FunctionNodeAxesToRotation", [normal, across]).first
    spin = tree.random(3, key, (-11.0,) * 3, (11.0,) * 3) * loose
    spin += tree.vector(0, 0, ragged * tree.random(4, key, 0.0, math.tau))
    sides = tree.mix(ragged, (1.0, 1.0, 1.0), tree.random(5, key, (0.5,) * 3, (1.6,) * 3))
    pose = {
        "Rotation": tree.node(
            "FunctionNodeRotateRotation", [at_rest, spin], rotation_space="LOCAL"
        ).first,
        "Scale": sides * tree.attribute("radius") * (0.94 * left**0.45),
    }
    pieces = tree.place(pieces, tree.position + flown + fallen)
    splinters = tree.sample(pieces, ragged, 0) > 0.5
    return tree.give(drawn(tree, pieces, _outline(tree, 6 - 3 * splinters), _material(), pose))


def _outline(tree: GeometryTree, corners: Value) -> Value:
    """With a corner up, as the pattern's hexagons have."""
    fan = tree.step("MeshCircle", {"Vertices": corners}, fill_type="TRIANGLE_FAN")
    x, y, _ = tree.position.xyz()
    fan = tree.store(fan, _EDGE, tree.position.length())
    return tree.place(fan, tree.vector(y, x, 0))


def _material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Shard", (*COLOUR, 0.6))
        tint = tree.attribute(TINT)["Vector"]
        left = tree.attribute(HEAT)["Fac"]
        rim = tree.attribute(_EDGE)["Fac"].ramp(0.8, 0.94)
        fresh = left.ramp(0.97, 0.85) * left.ramp(0.55, 0.85)
        light = tree.mix(0.15 * fresh * rim, tint, tint.length()) * (1.2 + 2 * rim + 2.5 * fresh)
        tree.show(tree.glowing(light, (0.1 + 0.12 * fresh + 0.7 * rim) * (left * 2.5).min(1)))
        return material

    return shared(bpy.data.materials, Role.MATERIAL, _SHARDS, 1, build)
