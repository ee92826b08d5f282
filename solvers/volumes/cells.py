"""Covers a convex surface with cells of one size: mostly hexagons, with no seam and no pole.

These are the pattern of a force field. The cells' middles are spread evenly and joined into
triangles, and each cell is then the area around one middle. The origin is inside the surface.
"""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, length, unit

USUAL_CELL_COUNT = 440
"""How many cells a surface has at the usual cell size."""
_SAMPLE_COUNT = 14_000
_CLUSTERING_ROUNDS = 10
_RELAXING_ROUNDS = 8
_MAX_FLIP_PASSES = 60

Projection = Callable[[Array], Array]
"""Moves (N, 3) points onto the surface."""


class Cells(NamedTuple):
    """Cells on a surface, as a triangle mesh of their middles."""

    middles: Array
    """The (N, 3) middle of each cell."""
    triangles: Array
    """(T, 3) indices of middles that are neighbours. Their three cells share a corner."""

    def build_fans(self) -> tuple[Array, Array, Array]:
        """Return each cell as a fan of triangles, from its middle to its sides.

        The arrays are the (F, 3, 3) corners of the triangles, the (F,) index of each one's cell,
        and (F, 2) where along its cell's side each starts and ends, from -1 to 1.
        """
        cell_corners = self.middles[self.triangles].mean(axis=1)
        triangle_by_edge = {}
        for index, triangle in enumerate(self.triangles.tolist()):
            for corner in range(3):
                triangle_by_edge[triangle[corner - 1], triangle[corner]] = index
        # The side between two cells joins the corners in the two triangles that share their edge.
        sides = [
            (a, b, triangle_by_edge[b, a], index) for (a, b), index in triangle_by_edge.items()
        ]
        cell, neighbour, start_corner, end_corner = np.array(sides).T
        middle = self.middles[cell]
        neighbour_middle = self.middles[neighbour]
        start = cell_corners[start_corner]
        end = cell_corners[end_corner]

        # Around a sharp edge, a straight side may fold its cell over. One that is bent cannot.
        is_straight = _faces_outward(middle, start, end)
        is_straight &= _faces_outward(neighbour_middle, end, start)
        knee = (middle + neighbour_middle) / 2
        triangles = []
        cells = []
        spans = []
        for rows, first, second, span in (
            (is_straight, start, end, (-1, 1)),
            (~is_straight, start, knee, (-1, 0)),
            (~is_straight, knee, end, (0, 1)),
        ):
            triangles.append(np.stack([middle, first, second], axis=1)[rows])
            cells.append(cell[rows])
            spans.append(np.tile(span, (rows.sum(), 1)))
        return np.concatenate(triangles), np.concatenate(cells), np.concatenate(spans)


def build_even_cells(cast: Projection, project: Projection, extents: Array, size: float) -> Cells:
    """Return even cells on a surface. `size` is their width, as a share of the usual cell's.

    `cast` moves points to the surface along lines from the origin, and `project` by the shortest
    way. The (3,) `extents` are roughly the surface's radii.
    """
    # Evening out is slow, so small cells come from halving larger ones.
    halvings = max(round(-math.log2(size)), 0)
    count = round(USUAL_CELL_COUNT / (size * 2**halvings) ** 2)
    points, normals, area = _sample_surface(cast, extents)
    # Normals count too, so that no cell reaches through a thin shape to its other side.
    features = np.hstack([points, normals * 0.15 * math.sqrt(area / count)]).astype(np.float32)
    middles = project(_find_cluster_centres(features, count)[:, :3].astype(float))
    triangles = _triangulate_sphere(unit((middles / extents).T).T)

    for round_index in range(_RELAXING_ROUNDS + halvings):
        if round_index >= _RELAXING_ROUNDS:
            middles, triangles = weld_triangles(subdivide_triangles(middles[triangles]))
            middles = project(middles)
        triangles = _flip_edges(middles, triangles)
        for _ in range(3):
            middles = _relax_without_folding(middles, triangles, project)
    return Cells(middles, _flip_edges(middles, triangles))


def compute_area_normals(corners: Array) -> Array:
    """Return (3, F) normals of (F, 3, 3) triangles, each as long as its triangle's area."""
    a, b, c = corners.transpose(1, 2, 0)
    return cross(b - a, c - a) / 2


def weld_triangles(corners: Array) -> tuple[Array, Array]:
    """Return the (N, 3) distinct points of (F, 3, 3) triangles, and (F, 3) indices of those."""
    points, indices = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return points, indices.reshape(-1, 3)


def subdivide_triangles(corners: Array) -> Array:
    """Split (F, 3, ...) triangles at the middles of their sides, and return the (4 F, 3, ...)."""
    a, b, c = corners.swapaxes(0, 1)
    ab = (a + b) / 2
    bc = (b + c) / 2
    ca = (c + a) / 2
    quarters = ((a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca))
    return np.concatenate([np.stack(quarter, axis=1) for quarter in quarters])


def _faces_outward(a: Array, b: Array, c: Array) -> Array:
    """Return whether triangles face away from the origin. Each of their corners is (F, 3)."""
    return dot(a.T, cross(b.T, c.T)) > 0


def _sample_surface(cast: Projection, extents: Array) -> tuple[Array, Array, float]:
    """Return (N, 3) points spread evenly over the surface, their normals, and the whole area."""
    # A subdivided octahedron is cast onto the surface, and points are drawn on it by area.
    octahedron = np.array([np.diag(signs) for signs in itertools.product((1.0, -1.0), repeat=3)])
    for _ in range(4):
        octahedron = subdivide_triangles(octahedron)
    directions, triangles = weld_triangles(octahedron)
    corners = cast(directions * extents)[triangles]
    normals = compute_area_normals(corners)
    normals *= np.sign(dot(normals, corners[:, 0].T))
    running_area = np.cumsum(length(normals))
    area = running_area[-1]
    chosen = running_area.searchsorted((np.arange(_SAMPLE_COUNT) + 0.5) * area / _SAMPLE_COUNT)
    weights = np.random.default_rng(0).dirichlet((1, 1, 1), _SAMPLE_COUNT)
    points = np.einsum("nk,nkc->nc", weights, corners[chosen])
    return points, unit(normals).T[chosen], area


def _find_cluster_centres(samples: Array, count: int) -> Array:
    """Return `count` centres that share the (N, K) `samples` evenly, by k-means."""
    # To begin with, each next centre is the sample that is farthest from all those before it.
    chosen = [0]
    gaps_squared = np.full(len(samples), np.inf, np.float32)
    lengths_squared = (samples**2).sum(axis=1)
    while len(chosen) < count:
        last = chosen[-1]
        to_last_squared = lengths_squared - 2 * (samples @ samples[last]) + lengths_squared[last]
        gaps_squared = np.minimum(gaps_squared, to_last_squared)
        chosen.append(int(gaps_squared.argmax()))

    centres = samples[chosen]
    for _ in range(_CLUSTERING_ROUNDS):
        # This ranks the centres as their distances do, for the cost of one matrix product.
        nearness = samples @ centres.T
        nearness -= (centres**2).sum(axis=1) / 2
        cluster = nearness.argmax(axis=1)
        centres = _average_groups(cluster, samples, np.ones(len(cluster)), centres)
        centres = centres.astype(np.float32)
    return centres


def _average_groups(groups: Array, values: Array, weights: Array, defaults: Array) -> Array:
    """Return the weighted mean of the (N, K) `values` in each group, or its row of `defaults`."""
    count = len(defaults)
    sums = np.array([np.bincount(groups, column * weights, count) for column in values.T]).T
    totals = np.bincount(groups, weights, count)[:, None]
    return np.where(totals > 0, sums / np.maximum(totals, 1e-300), defaults)


def _relax_without_folding(points: Array, triangles: Array, project: Projection) -> Array:
    """Return the points relaxed on the surface, but for those that would fold a triangle over."""
    relaxed = project(_relax(points, triangles))
    while True:
        folded = triangles[~_faces_outward(*relaxed[triangles.T])]
        if not folded.size or np.array_equal(relaxed[folded], points[folded]):
            return relaxed
        relaxed[folded] = points[folded]


def _relax(points: Array, triangles: Array) -> Array:
    """Return each of the (N, 3) points moved toward the middle of the triangles around it."""
    corners = points[triangles]
    vertices = triangles.ravel()
    centroids = corners.mean(axis=1).repeat(3, axis=0)
    normals = compute_area_normals(corners).repeat(3, axis=1)
    shifts = (_average_groups(vertices, centroids, length(normals), points) - points).T
    # Only along the surface: a point that sank in would come back out nearer to a far tip.
    outward = unit(np.array([np.bincount(vertices, component) for component in normals]))
    return points + (shifts - outward * dot(shifts, outward)).T


def _triangulate_sphere(points: Array) -> Array:
    """Return the (T, 3) triangles of the convex hull of (N, 3) points on the unit sphere.

    This is gift wrapping: a plane is folded over each open edge until it meets a third point.
    """
    nearest_to_first = 1 + int((points[1:] @ points[0]).argmax())
    open_edges = [(0, nearest_to_first)]
    closed_edges = set()
    triangles = []
    while open_edges:
        a, b = open_edges.pop()
        if (a, b) in closed_edges:
            continue
        outward = points[a] + points[b]
        offsets = points - points[a]
        sideways = unit(cross(outward, points[b] - points[a]))
        fold_angles = np.arctan2(-(offsets @ unit(outward)), offsets @ sideways)
        fold_angles[[a, b]] = np.inf
        c = int(np.where(fold_angles < -math.pi / 2, np.inf, fold_angles).argmin())
        triangles.append((a, b, c))
        closed_edges |= {(a, b), (b, c), (c, a)}
        open_edges += [(b, a), (c, b), (a, c)]
    return np.array(triangles)


def _flip_edges(points: Array, triangles: Array) -> Array:
    """Return the triangles with edges flipped until the mesh is Delaunay, but not folded."""
    positions = points.tolist()
    # For each directed edge, the third vertex of its triangle.
    apex = {}
    for triangle in triangles.tolist():
        for corner in range(3):
            apex[triangle[corner - 2], triangle[corner - 1]] = triangle[corner]

    def cosine(vertex: int, left: int, right: int) -> float:
        to_left = math.dist(positions[vertex], positions[left])
        to_right = math.dist(positions[vertex], positions[right])
        opposite = math.dist(positions[left], positions[right])
        return (to_left * to_left + to_right * to_right - opposite**2) / (2 * to_left * to_right)

    for _ in range(_MAX_FLIP_PASSES):
        edges_before = set(apex)
        for a, b in [edge for edge in apex if edge[0] < edge[1]]:
            c = apex[a, b]
            d = apex[b, a]
            # The other diagonal is better if the angles across this one add up to over 180 degrees.
            is_better = (c, d) not in apex and cosine(c, a, b) + cosine(d, a, b) < -1e-6
            if is_better and _faces_outward(points[[a, d]], points[[d, b]], points[[c, c]]).all():
                del apex[a, b], apex[b, a]
                apex |= {(a, d): c, (d, c): a, (c, a): d, (d, b): c, (b, c): d, (c, d): b}
        if edges_before == set(apex):
            break
    return np.array([(a, b, c) for (a, b), c in apex.items() if a < b and a < c])
