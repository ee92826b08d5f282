"""Build a hull's core and its skin, by giving the solvers Blender's convex hull and BVH tree."""

from functools import lru_cache, partial

import numpy as np
from bpy.types import Mesh
from mathutils.bvhtree import BVHTree

from ....solvers.checks import Array
from ....solvers.look.fields import Patch
from ....solvers.volumes.cells import weld_triangles
from ....solvers.volumes.core import CORE_SLACK, Core, solve_core
from ....solvers.volumes.skin import SkinSolid, lay_out_skin_cells, project_to_offset
from ....solvers.volumes.solids import UNIT
from ...common.arrays import as_triple
from ...raycast.meshes import read_corner_vertices, read_positions
from ..look.meshes import FINEST_QUARTERED, build_cell_patch, compute_convex_hull

_LEAST_ROUNDING = 0.01
"""The least radius of a skin's corners, as a share of its core's radius."""
_MOST_GROWTH_STEPS = 8


class _BlenderTree:
    """Searches a triangle mesh with Blender's BVH tree, as the solvers' `SearchTree`."""

    def __init__(self, points: Array, triangles: Array) -> None:
        self._tree = BVHTree.FromPolygons(points.tolist(), triangles.tolist(), all_triangles=True)

    def find_nearest(self, points: Array) -> tuple[Array, Array]:
        """Return the nearest point on the mesh to each of (N, 3) points, and its triangle."""
        locations = []
        faces = []
        for point in np.nan_to_num(points).tolist():
            location, _, face, _ = self._tree.find_nearest(point)
            locations.append(as_triple(location))
            faces.append(face)
        return np.array(locations, float).reshape(-1, 3), np.array(faces, np.intp)

    def cast_from_inside(self, origin: Array, directions: Array) -> Array:
        """Return the (N,) distances to the mesh from a point inside it, along (N, 3) directions."""
        start = as_triple(origin)
        distances = []
        for direction in directions.tolist():
            distance = self._tree.ray_cast(start, direction)[3]
            if not distance:
                # Blender's test can let a ray slip between two triangles, but not its neighbour.
                distance = self._tree.ray_cast(start, np.add(direction, 1e-6))[3]
            distances.append(distance)
        return np.array(distances, float)


def build_core(points: Array, earlier: Core | None = None) -> Core:
    """Return the convex hull of (N, 3) points that are not all in one place, and of `earlier`."""
    return solve_core(points, earlier, compute_convex_hull)


def build_skin(
    core: Core, margin: float, cell_size: float, *, may_subdivide: bool
) -> tuple[Patch, float]:
    """Return a skin with at least `margin` of room all over, and its offset from the core.

    The origin must be inside the core. `cell_size` is a share of the usual size.
    """
    tree = _BlenderTree(core.points, core.triangles)
    room = margin + CORE_SLACK * core.radius
    offset = max(room, _LEAST_ROUNDING * core.radius)
    cells, cell_side = lay_out_skin_cells(core, tree, offset, cell_size)
    subdivide = may_subdivide and cell_size > FINEST_QUARTERED and cell_side > 0.6 * offset
    # Flat triangles cut the round corners short, so the skin grows until they too leave room.
    for _ in range(_MOST_GROWTH_STEPS):
        patch = build_cell_patch(cells, partial(project_to_offset, tree, offset), fine=subdivide)
        points, triangles = weld_triangles(patch.points)
        skin = SkinSolid(points, triangles, _BlenderTree)
        signed_distances, _ = skin.measure_nearest(core.points.T, UNIT)
        shortfall = room + signed_distances.max()
        if shortfall <= 0:
            break
        offset += 1.1 * shortfall + 1e-3 * offset
    return patch, offset  # pyright: ignore[reportPossiblyUnboundVariable]


def read_skin_solid(mesh: Mesh) -> SkinSolid:
    """Return the solid whose surface is a mesh of triangles."""
    return _build_skin_solid(read_positions(mesh).tobytes(), read_corner_vertices(mesh).tobytes())


@lru_cache(maxsize=8)
def _build_skin_solid(positions: bytes, corner_vertices: bytes) -> SkinSolid:
    """Return the same solid for the same mesh, so that it builds its tree only once."""
    points = np.frombuffer(positions, np.float32).reshape(-1, 3)
    triangles = np.frombuffer(corner_vertices, np.int32).reshape(-1, 3)
    return SkinSolid(points, triangles, _BlenderTree)
