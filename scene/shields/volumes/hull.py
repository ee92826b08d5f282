"""The volume that is a hull: a smooth convex skin around any meshes.

Each vertex keeps its own line from the middle, and only slides along it. So nothing shimmers,
however the convex hull's own faces change.

A helper holds the skin, as the volume's own mesh dents, dissolves and breaks.
"""

import math
from functools import cached_property, lru_cache, partial
from itertools import product
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, NodeTree, Object
from mathutils.bvhtree import BVHTree

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import batches, cross, dot, length, unit
from ....solvers.volumes.cells import CELLS, area_normals, even_cells, welded
from ....solvers.volumes.ellipsoid import ellipsoid_around
from ....solvers.volumes.solids import BALL, UNIT, Solid
from ...common.animation import constrain
from ...common.arrays import read_world_matrix, table_mesh, transform_points, triple
from ...common.choices import Dimension
from ...common.helpers import ensure_node_group, helpers_of, hold_helpers, modifiers_for, new_helper
from ...common.lookup import mesh_of
from ...common.metadata import Role, write_metadata
from ...common.nodes import VECTOR, GeometryTree, Value, add_modifier, remove_modifier
from ...raycast.meshes import (
    face_vertices,
    is_one_mesh,
    keeps_its_vertices,
    read_corner_vertices,
    read_positions,
)
from ..look.meshes import FINEST_QUARTERED, Patch, cell_patch, convex_hull, field_mesh, swap_mesh
from ..look.shaping import SKIN
from ..target import Enclosure, Inside
from .base import Cloud, Extent, Form, Skin, VolumeTarget
from .traits import CELL_SIZE

SLACK = 0.003
"""How far a point may lie outside the core, as a share of its radius."""
_THINNEST = 0.002
_ROUNDS = 12
_BATCH = 2048
ALL_AROUND = np.array([way for way in product((-1, 0, 1), repeat=3) if any(way)], np.float32)
"""To a cube's corners, edges and faces."""
_FIRST_SKIN = "first_skin"
_NEWTON_STEPS = 2
_SPACING = 0.5
"""Between the vertices that are watched, as a share of the skin's offset."""
_SPARE = 1.3
"""The offset grows by this, for the vertices that are not."""
_LEAST_ROUNDING = 0.01
"""Of its corners, as a share of its radius."""
_REACH_STEPS = 10
_HEXAGON_AREA = 1.5 * math.sqrt(3)


class HullTarget(VolumeTarget):
    KIND = "HULL"
    NAME = "Hull"
    ICON = "MESH_ICOSPHERE"
    DOMED = HUGS = True
    EXTENTS = {
        Dimension.RADIUS: Extent((0, 1, 2), 1, "The radius of a sphere with as much surface"),
    }

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid:
        """Before it is made, as in a preview, it counts as a sphere."""
        if not self.volume:
            return BALL
        helper = self._helper
        if depsgraph and helper.modifiers:
            helper = helper.evaluated_get(depsgraph)
        mesh = mesh_of(helper)
        return _solid_of(read_positions(mesh).tobytes(), read_corner_vertices(mesh).tobytes())

    def mesh(self, drawn: bool) -> bpy.types.Mesh:
        """Its cells are its faces, so another size takes another skin."""
        helper = self._helper
        old = mesh_of(helper)
        if old.get(CELL_SIZE, 1) == self.cell_size:
            return old
        # Always around the first skin, or it would grow each time.
        first = old.get(_FIRST_SKIN) or core_of(read_positions(old)).points.ravel().tolist()
        core = core_of(np.reshape(first, (-1, 3)))
        patch, _ = _skin_around(core, 0, self.cell_size, may_be_fine=not helper.modifiers)
        mesh = field_mesh(self.NAME, patch, fixed=True)
        mesh[_FIRST_SKIN] = first
        swap_mesh(helper, mesh)
        return mesh

    def has_its_mesh(self, depsgraph: Depsgraph) -> bool:
        assert self.volume
        own = mesh_of(self.volume)
        helpers = helpers_of(self.volume)
        if not helpers or not own.polygons or len(own.loops) != 3 * len(own.polygons):
            return False
        return np.array_equal(read_positions(own), read_positions(mesh_of(helpers[0])))

    @classmethod
    def form_around(cls, cloud: Cloud, margin: float) -> Form:
        _, axes, _ = ellipsoid_around(cloud.points, cloud.axes)
        middle = cloud.points.mean(axis=0)
        core = core_of((cloud.points - middle) @ axes)
        patch, offset = _skin_around(core, margin, 1, may_be_fine=not cloud.followed)
        radius = math.sqrt(length(area_normals(patch.points)).sum() / (4 * math.pi))
        centre = welded(patch.points)[0].mean(axis=0)
        patch = patch._replace(points=(patch.points - centre) / radius)
        skin = Skin(patch, offset / radius, cloud.followed)
        return Form(middle + axes @ centre, np.full(3, radius), axes, skin)

    def take_form(self, form: Form) -> None:
        volume = self.volume
        skin = form.skin
        assert volume and skin
        super().take_form(form)
        for modifier in modifiers_for(volume, SKIN):
            remove_modifier(volume, modifier)
        mesh = field_mesh(self.NAME, skin.patch, fixed=True)
        helper = new_helper(f"Skin {volume.name}", mesh)
        swap_mesh(volume, mesh)
        hold_helpers(volume, [helper])
        if skin.followed:
            _follow_meshes(volume, helper, skin, float(form.half_sizes[0]))

    def enclosure(self) -> Enclosure:
        return self

    def inside_nodes(self, tree: GeometryTree) -> Inside:
        skin = tree.object_info(self._helper)["Geometry"]
        normal = tree.step("FieldOnDomain", [tree.step("InputNormal")], data_type=VECTOR)

        def leaving(start: Value, way: Value) -> tuple[Value, Value]:
            inputs = {
                "Target Geometry": skin,
                "Attribute": normal,
                "Source Position": start,
                "Ray Direction": way,
            }
            found = tree.node("GeometryNodeRaycast", inputs, data_type=VECTOR)
            return found["Hit Distance"], found["Attribute"]

        return Inside(tree.spread(skin)["Mean"], leaving, SkinSolid.INSIDE)

    @property
    def _helper(self) -> Object:
        assert self.volume
        if not (helpers := helpers_of(self.volume)):
            raise ShieldCastError(n_('"{}" has lost its skin: press Fit Again'), self.volume.name)
        return helpers[0]


def is_following(obj: Object) -> bool:
    return bool(modifiers_for(obj, SKIN))


# The core: the convex hull of the meshes.


class Core(NamedTuple):
    points: Array
    triangles: Array

    @property
    def radius(self) -> float:
        return float(length(np.ptp(self.points, axis=0))) / 2

    @property
    def space(self) -> float:
        """The volume that it holds."""
        return np.abs(np.linalg.det(self.corners())).sum() / 6

    def corners(self) -> Array:
        """(T, 3, 3) seen from its middle."""
        return self.points[self.triangles] - self.points.mean(axis=0)


def core_of(points: Array, earlier: Core | None = None) -> Core:
    """Of (N, 3) points that are not all in one place, together with an earlier core."""
    middle = points[0]
    offsets = (points - middle).astype(np.float32)
    core = Core(earlier.points - middle, earlier.triangles) if earlier else _first_core(offsets)
    # Each round adds the point that is farthest beyond each face, and forgets all that are within.
    for _ in range(_ROUNDS):
        heights, faces = _heights(offsets, core)
        beyond = np.flatnonzero(heights > SLACK * core.radius)
        if not len(beyond):
            break
        beyond = beyond[np.argsort(-heights[beyond], kind="stable")]
        offsets = offsets[beyond]
        _, rows = np.unique(faces[beyond], return_index=True)
        core = Core(*welded(convex_hull(np.concatenate([core.points, offsets[rows]]))))
    return Core(core.points + middle, core.triangles)


def _first_core(points: Array) -> Core:
    extremes = points[[(points @ way).argmax() for way in ALL_AROUND]].astype(float)
    # A flat or a straight thing is given a little thickness, as a hull needs an inside.
    _, spreads, axes = np.linalg.svd(extremes - extremes.mean(axis=0))
    for axis in axes[spreads < _THINNEST * spreads[0]]:
        shift = axis * _THINNEST * length(np.ptp(extremes, axis=0)) / 2
        extremes = np.concatenate([extremes + shift, extremes - shift])
    return Core(*welded(convex_hull(extremes)))


def _heights(points: Array, core: Core) -> tuple[Array, Array]:
    """For each point: how far it is above the face that it is highest above, and which that is."""
    corners = core.corners()
    normals = unit(area_normals(corners))
    normals *= np.sign(dot(normals, corners[:, 0].T))
    planes = np.vstack([normals, -(core.points @ normals).max(axis=0)]).astype(np.float32)
    lifted = np.column_stack([points, np.ones(len(points), np.float32)])
    heights = np.empty(len(points), np.float32)
    faces = np.empty(len(points), np.intp)
    for part in batches(len(points), _BATCH):
        above = lifted[part] @ planes
        faces[part] = highest = above.argmax(axis=1)
        heights[part] = above[np.arange(len(above)), highest]
    return heights, faces


# The skin: a smooth surface around the core.


class SkinSolid(Solid):
    """Its surface is these very triangles, with the normals that smooth shading gives them."""

    INSIDE = 0.999

    def __init__(self, points: Array, triangles: Array) -> None:
        self.points = points.astype(float)
        self.triangles = triangles
        self.centre = self.points.mean(axis=0)
        self.bounds = np.array([self.points.min(axis=0), self.points.max(axis=0)])

    def nearest(self, points: Array, half_sizes: Array) -> tuple[Array, Array]:
        sizes = half_sizes.reshape(3, -1)
        points = points / sizes
        feet, faces = _feet(self._tree, points.T)
        normals = self._normals_at(feet, faces).T
        away = points - feet.T
        stretched = normals / sizes
        return np.copysign(length(away), dot(away, normals)) / length(stretched), unit(stretched)

    def reach(self, ways: Array) -> Array:
        centre = triple(self.centre)
        cast = self._tree.ray_cast
        # Blender's test can let a ray slip between two triangles, but not its neighbour too.
        found = [
            cast(centre, way)[3] or cast(centre, np.add(way, 1e-6))[3] for way in ways.T.tolist()
        ]
        return np.array(found, float)

    @cached_property
    def _tree(self) -> BVHTree:
        return _tree_of(self.points, self.triangles)

    @cached_property
    def _normals(self) -> Array:
        """Of the vertices. Each face counts by its angle there, as in Blender."""
        corners = self.points[self.triangles].T
        ahead, behind = (unit(np.roll(corners, shift, axis=1) - corners) for shift in (-1, 1))
        shares = unit(cross(ahead, behind)) * np.arccos(np.clip(dot(ahead, behind), -1, 1))
        return unit(np.array([np.bincount(self.triangles.T.ravel(), s.ravel()) for s in shares])).T

    def _normals_at(self, feet: Array, faces: Array) -> Array:
        vertices = self.triangles[faces]
        a, b, c = (self.points[vertices] - feet[:, None]).transpose(1, 2, 0)
        weights = length(np.stack([cross(b, c), cross(c, a), cross(a, b)], axis=1))
        return unit(np.einsum("kn,nkc->cn", weights, self._normals[vertices])).T


def _skin_around(
    core: Core, margin: float, cell_size: float, *, may_be_fine: bool
) -> tuple[Patch, float]:
    """A skin with at least `margin` of room all over, and its offset from the core.

    The origin must be inside the core.
    """
    tree = _tree_of(*core)
    room = margin + SLACK * core.radius
    offset = max(room, _LEAST_ROUNDING * core.radius)
    faces = length(area_normals(core.corners())).sum()
    edges = 2 * math.pi * offset * np.ptp(core.points, axis=0).sum()
    side = cell_size * math.sqrt((faces + edges) / (CELLS * _HEXAGON_AREA))
    # Cells are laid out where the corners are round enough for them, and then drawn in.
    wide = max(offset, 1.2 * side, core.radius / 15)

    def cast(points: Array) -> Array:
        """Newton's method, from outside. Along lines from the origin."""
        ways = unit(points.T).T
        spans = np.full(len(ways), 2 * (core.radius + wide))
        going = np.arange(len(ways))
        for _ in range(_REACH_STEPS):
            tips = ways[going] * spans[going, None]
            away = (tips - _feet(tree, tips)[0]).T
            excess = length(away) - wide
            spans[going] -= excess / dot(unit(away), ways[going].T)
            going = going[np.abs(excess) > 0.05 * wide]
        return ways * spans[:, None]

    def lift(height: float, points: Array) -> Array:
        """Straight out. A line from the origin would graze a long shape, and crumple its ends."""
        feet, _ = _feet(tree, points)
        return feet + unit((points - feet).T).T * height

    cells = even_cells(cast, partial(lift, wide), np.ptp(core.points, axis=0) / 2 + wide, cell_size)
    fine = may_be_fine and cell_size > FINEST_QUARTERED and side > 0.6 * offset
    # Flat triangles cut the round corners short, so the skin grows until they too leave room.
    for _ in range(8):
        patch = cell_patch(cells, partial(lift, offset), fine=fine)
        skin = SkinSolid(*welded(patch.points))
        lack = room + skin.nearest(core.points.T, UNIT)[0].max()
        if lack <= 0:
            break
        offset += 1.1 * lack + 1e-3 * offset
    return patch, offset  # pyright: ignore[reportPossiblyUnboundVariable]


def _tree_of(points: Array, triangles: Array) -> BVHTree:
    return BVHTree.FromPolygons(points.tolist(), triangles.tolist(), all_triangles=True)


def _feet(tree: BVHTree, points: Array) -> tuple[Array, Array]:
    """For (N, 3) points, the nearest on the surface, and their triangles."""
    found = [tree.find_nearest(point) for point in np.nan_to_num(points).tolist()]
    feet = np.array([triple(foot) for foot, *_ in found], float).reshape(-1, 3)
    return feet, np.array([face for _, _, face, _ in found], np.intp)


@lru_cache(maxsize=8)
def _solid_of(positions: bytes, corners: bytes) -> SkinSolid:
    """The same mesh gives the same solid, which then builds its tree only once."""
    points = np.frombuffer(positions, np.float32)
    vertices = np.frombuffer(corners, np.int32)
    return SkinSolid(points.reshape(-1, 3), vertices.reshape(-1, 3))


# Every Frame: the same skin from nodes.


def _follow_meshes(volume: Object, helper: Object, skin: Skin, radius: float) -> None:
    """The helper's nodes work the skin out, and the volume shows it."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    spacing = _SPACING * skin.offset * radius
    watched = {obj: _watched(obj, spacing, depsgraph) for obj in skin.followed}
    lists = [own for own in watched.values() if own is not None]
    numbers = np.concatenate([[0], *lists])
    name = f"Vertices {volume.name}"
    table = new_helper(name, table_mesh(name, np.zeros((len(numbers), 3)), {"vertex": numbers}))
    hold_helpers(helper, [table])
    constrain(helper, "COPY_TRANSFORMS", volume)
    add_modifier(helper, "Hull", _wrapping(watched, table, skin.offset * _SPARE))
    add_modifier(volume, "Skin", ensure_node_group(SKIN, 1, _showing), {"Skin": helper})
    volume.modifiers.move(len(volume.modifiers) - 1, 0)


def _watched(obj: Object, spacing: float, depsgraph: Depsgraph) -> Array | None:
    """One vertex from each small box; None for all, where their numbers may change."""
    if not (is_one_mesh(obj) and keeps_its_vertices(obj)):
        return None
    mesh = obj.evaluated_get(depsgraph).data
    vertices = face_vertices(mesh)
    points = transform_points(read_world_matrix(obj, depsgraph), read_positions(mesh)[vertices])
    return vertices[np.unique(np.floor(points / spacing), axis=0, return_index=True)[1]]


def _wrapping(watched: dict[Object, Array | None], table: Object, offset: float) -> NodeTree:
    tree, rest = GeometryTree.modifier_group("Shield Cast Hull")
    write_metadata(tree.tree, Role.NODES)
    numbers = tree.object_info(table)["Geometry"]
    clouds = []
    first = 1
    for obj, own in watched.items():
        cloud = tree.object_info(obj, "RELATIVE")["Geometry"]
        if own is None:
            faces = tree.node("GeometryNodeInputMeshVertexNeighbors")["Face Count"]
            cloud = tree.step("MeshToPoints", [tree.step("RealizeInstances", [cloud]), faces])
        else:
            vertex = tree.look_up(numbers, "vertex", tree.index + first, "INT")
            place = tree.sample(cloud, tree.position, vertex)
            cloud = tree.step("Points", {"Count": len(own), "Position": place})
            first += len(own)
        clouds.append(cloud)
    points = tree.join(clouds)
    core = tree.step("ConvexHull", [points])
    now = tree.spread(points)
    then = tree.spread(rest)
    way = (tree.position / then["Range"] * (now["Range"] + 2 * offset)).unit()
    inputs = {"Target Geometry": core, "Source Position": now["Mean"], "Ray Direction": way}
    # The search for a nearest point is far quicker from close by.
    near = way * (tree.node("GeometryNodeRaycast", inputs)["Hit Distance"] + offset)
    skin = tree.place(rest, now["Mean"] + near)
    way = (tree.position - now["Mean"]).unit()
    away = tree.position - tree.node("GeometryNodeProximity", [core])["Position"]
    closer = tree.position - way * ((away.length() - offset) / away.unit().dot(way))
    for _ in range(_NEWTON_STEPS):
        skin = tree.place(skin, closer)
    return tree.give(tree.switch(tree.count(core) > 2, rest, skin))


def _showing() -> NodeTree:
    tree, _ = GeometryTree.modifier_group("Shield Cast Skin")
    return tree.give(tree.object_info(tree.input("Skin", "Object", "Its helper"))["Geometry"])
