"""A mesh as arrays, and the search for the few of its triangles that a ray could hit.

The search works on patches. A patch is a whole triangle or quad, or one triangle of an n-gon. For
a few rays it projects every vertex, and for many it builds a box tree.

The order of a large mesh's faces is kept from call to call, but no position is. The faces are
compared on each use, and any order gives the same answers.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, length, split_into_batches
from .box_tree import BoxTree, GetFar, measure_looseness
from .hilbert import sort_spatially

_BATCH = 16384
# Costs in tests of one ray against one patch, measured with the benchmark.
_SEARCH_SETUP = 200
_TREE_SETUP = 30_000
_TREE_PER_PATCH = 4
_STRAY_FACTOR = 100
"""A vertex is a stray beyond this many times the usual distance from the origin."""

MOST_BYTES_KEPT = 96_000_000
_FEWEST_FACES_KEPT = 2000
_MAX_LOOSENING = 1.5
"""An order is made anew when its groups are this many times looser than they were."""

_tree_lock = Lock()


class Patches(NamedTuple):
    """The P patches of a mesh."""

    vertices: Array
    """(4, P) their vertex indices. A triangle has its last twice."""
    triangles: Array
    """(P,) the first triangle of each. A quad also has the next."""
    is_quad: Array
    """(P,)"""

    def reorder(self, order: Array) -> "Patches":
        """Return the patches at the indices `order`."""
        return Patches(
            self.vertices.take(order, axis=1), self.triangles.take(order), self.is_quad.take(order)
        )

    def join(self, other: "Patches") -> "Patches":
        """Return these patches, followed by the `other` ones."""
        return Patches(
            np.concatenate([self.vertices, other.vertices], axis=1),
            np.concatenate([self.triangles, other.triangles]),
            np.concatenate([self.is_quad, other.is_quad]),
        )

    def measure_boxes(self, positions: Array) -> Array:
        """Return their (2, 3, P) low and high corners, with the vertices at (V, 3) `positions`."""
        columns = np.ascontiguousarray(positions.T)
        boxes = np.empty((2, 3, len(self.triangles)), np.float32)
        for batch in split_into_batches(len(self.triangles), _BATCH):
            corners = columns.take(self.vertices[:, batch], axis=1, mode="wrap")
            corners.min(axis=1, out=boxes[0, :, batch])
            corners.max(axis=1, out=boxes[1, :, batch])
        return boxes


class Faces:
    """The part of a mesh that no pose changes: the patches of its triangles and quads, in order.

    A quad keeps its corners however it is split. An n-gon's triangles change with the pose.
    """

    def __init__(self, corner_vertices: Array, face_starts: Array) -> None:
        self.corner_vertices = corner_vertices
        self.face_starts = face_starts
        starts = face_starts.astype(np.int32)
        sizes = np.diff(starts, append=np.int32(len(corner_vertices)))
        is_patch = sizes <= 4
        # Each face has two triangles fewer than it has corners.
        first_triangles = starts - 2 * np.arange(len(starts), dtype=np.int32)
        self._ngon_triangles = np.flatnonzero((~is_patch).repeat(sizes - 2))
        starts = starts[is_patch]
        is_quad = sizes[is_patch] == 4
        corners = (starts, starts + 1, starts + 2, starts + 2 + is_quad)
        vertices = np.array([corner_vertices.take(corner) for corner in corners], np.intp)
        self._patches = Patches(vertices, first_triangles[is_patch], is_quad)
        self._has_built_tree = False
        self._sorted_looseness = 0.0
        arrays = (corner_vertices, face_starts, self._ngon_triangles, *self._patches)
        self.nbytes = sum(array.nbytes for array in arrays)

    def gather_patches(self, triangle_corners: Array) -> Patches:
        """Return all the patches, with those of the n-gons last, as this pose splits them."""
        triangles = self._ngon_triangles
        if not len(triangles):
            return self._patches
        vertices = self.corner_vertices.take(triangle_corners[triangles].T[[0, 1, 2, 2]])
        return self._patches.join(Patches(vertices, triangles, np.zeros(len(triangles), bool)))

    def build_tree(
        self, positions: Array, triangle_corners: Array, ray_count: int
    ) -> tuple[Patches, BoxTree]:
        """Return the patches of one pose, and a tree of their boxes for about `ray_count` rays."""
        patches = self.gather_patches(triangle_corners)
        boxes = patches.measure_boxes(positions)
        count = len(self._patches.triangles)
        # A mesh that comes a second time will come again, so then its order is worth keeping.
        keeps_order = self._has_built_tree and count > len(self._ngon_triangles)
        self._has_built_tree = True
        if not keeps_order:
            return patches, BoxTree(boxes, ray_count)

        is_tight = measure_looseness(boxes[..., :count]) <= _MAX_LOOSENING * self._sorted_looseness
        if not is_tight:
            order = sort_spatially(boxes[0, :, :count] / 2 + boxes[1, :, :count] / 2)
            self._patches = self._patches.reorder(order)
            boxes[..., :count] = boxes.take(order, axis=2)
            patches = self.gather_patches(triangle_corners)
            self._sorted_looseness = measure_looseness(boxes[..., :count])
        # A tree for no rays does no sorting of its own.
        return patches, BoxTree(boxes, 0)


_kept_faces: list[Faces] = []
"""The last used comes first."""
_kept_faces_lock = Lock()


def count_kept_bytes() -> int:
    """Return how much memory the faces that are kept between calls take up."""
    return sum(faces.nbytes for faces in _kept_faces)


def _ensure_faces(corner_vertices: Array, face_starts: Array) -> Faces:
    """Return the kept `Faces` with these very arrays, or else new ones."""
    if len(face_starts) < _FEWEST_FACES_KEPT:
        return Faces(corner_vertices, face_starts)
    with _kept_faces_lock:
        for faces in _kept_faces:
            has_same_starts = np.array_equal(faces.face_starts, face_starts)
            if has_same_starts and np.array_equal(faces.corner_vertices, corner_vertices):
                _kept_faces.remove(faces)
                break
        else:
            faces = Faces(corner_vertices, face_starts)
        _kept_faces.insert(0, faces)
        while count_kept_bytes() > MOST_BYTES_KEPT:
            _kept_faces.pop()
    return faces


@dataclass(eq=False)
class Mesh:
    """One pose of a mesh, with V vertices, C face corners, F faces and T triangles."""

    positions: Array
    """(V, 3) float32, in the object's space."""
    corner_vertices: Array
    """(C,) the vertex at each face corner."""
    face_starts: Array
    """(F,) the first corner of each face."""
    triangle_corners: Array
    """(T, 3) the corners of each triangle, face by face."""
    _tree: tuple[Patches, BoxTree] | None = None

    @property
    def triangles(self) -> Array:
        """Return the (T, 3) vertex indices of all the triangles."""
        return self.corner_vertices.take(self.triangle_corners)

    def get_triangle_vertices(self, triangles: Array) -> Array:
        """Return the (N, 3) vertex indices of the triangles with those (N,) indices."""
        return self.corner_vertices.take(self.triangle_corners.take(triangles, axis=0))

    def get_face_vertices(self, triangle: int) -> Array:
        """Return the vertex indices of the face that a triangle is part of."""
        next_face = self.face_starts.searchsorted(self.triangle_corners[triangle, 0], "right")
        stop = self.face_starts[next_face] if next_face < len(self.face_starts) else None
        return self.corner_vertices[self.face_starts[next_face - 1] : stop]

    def find_candidates(
        self, views: Array, get_far: GetFar, expected_calls: int
    ) -> Iterator[tuple[Array, Array]]:
        """Yield batches of ray and triangle indices that include every hit within `get_far()`.

        `views`, of shape (3, 4, N), takes the mesh's points into each ray's space, where the
        ray runs from the origin along +Z. Expecting more such calls makes a tree worth more.
        """
        ray_count = views.shape[2]
        triangle_count = len(self.triangle_corners)
        if ray_count * triangle_count <= _SEARCH_SETUP:
            yield np.divmod(np.arange(ray_count * triangle_count), triangle_count)
            return
        with _tree_lock:
            repays_tree = (ray_count - _TREE_PER_PATCH) * len(self.face_starts) > _TREE_SETUP
            if repays_tree and not self._tree:
                self._tree = self._faces.build_tree(
                    self.positions, self.triangle_corners, ray_count * expected_calls
                )
            if self._tree:
                patches, tree = self._tree
            else:
                patches, tree = self._faces.gather_patches(self.triangle_corners), None
        if tree:
            pairs = _search_tree(tree, views, get_far)
        else:
            pairs = [_search_by_projection(self.positions, patches, views)]
        for ray, patch in pairs:
            first = patches.triangles.take(patch)
            is_quad = patches.is_quad.take(patch)
            yield np.concatenate([ray, ray[is_quad]]), np.concatenate([first, first[is_quad] + 1])

    @cached_property
    def _faces(self) -> Faces:
        return _ensure_faces(self.corner_vertices, self.face_starts)


def _search_by_projection(positions: Array, patches: Patches, views: Array) -> tuple[Array, Array]:
    """Return ray and patch indices, less the patches wholly left, right, above or below a ray."""
    ray_count = views.shape[2]
    patch_count = len(patches.triangles)
    # (2 * rays, 4): the rows that give x for every ray, then those that give y.
    rows = views[:2].transpose(0, 2, 1).reshape(2 * ray_count, 4)
    extent, is_stray = _measure_extent(positions)
    margin = 1e-6 * extent * np.abs(rows[:, :3]).sum(axis=1, keepdims=True)
    axes = rows[:, :3].astype(np.float32)
    above = (margin - rows[:, 3:]).astype(np.float32)
    below = (-margin - rows[:, 3:]).astype(np.float32)

    # Four bits for each ray and vertex: it lies right of, left of, above or below the ray.
    sides = np.empty((ray_count, len(positions)), np.uint8)
    for batch in split_into_batches(len(positions), _BATCH):
        with np.errstate(invalid="ignore", over="ignore"):
            projected = axes @ positions[batch].T
        bits = (projected > above).view(np.uint8) * 2 + (projected < below).view(np.uint8)
        sides[:, batch] = bits[:ray_count] * 4 + bits[ray_count:]
    if is_stray is not None:
        # The margin for a stray vertex would blur all the others, so it lies on no side.
        sides[:, is_stray] = 0

    # A bit that all the corners of a patch share puts the whole patch on that side.
    shared_sides = np.empty((ray_count, patch_count), np.uint8)
    for batch in split_into_batches(patch_count, _BATCH):
        corners = sides.take(patches.vertices[:, batch], axis=1, mode="wrap")
        np.bitwise_and.reduce(corners, axis=1, out=shared_sides[:, batch])
    (pairs,) = (shared_sides == 0).ravel().nonzero()
    return pairs // patch_count, pairs % patch_count


def _measure_extent(positions: Array) -> tuple[float, Array | None]:
    """Return a bound on the coordinates, and (V,) flags if some stray vertices lie beyond it."""
    coordinates = positions.ravel()
    extent = max(np.fmax.reduce(coordinates), -np.fmin.reduce(coordinates))
    if extent > _STRAY_FACTOR:
        sample = positions[:: max(len(positions) // 64, 1)]
        limit = _STRAY_FACTOR * float(np.sort(np.abs(sample).max(axis=1))[len(sample) // 2])
        if extent > limit:
            return limit, np.logical_or.reduce(np.abs(positions) > limit, axis=1)
    return extent, None


def _search_tree(tree: BoxTree, views: Array, get_far: GetFar) -> Iterator[tuple[Array, Array]]:
    """Return batches of ray and patch indices, for the patches whose boxes the rays meet."""
    # In the mesh's space a ray is the line where x = 0 meets y = 0. Unlike an inverse
    # matrix, that line exists for an object flattened by a zero scale.
    x, y, z = views
    direction = cross(x[:3], y[:3])
    size = np.maximum(length(direction), 1e-150)
    direction /= size
    point = (x[3] * cross(direction, y[:3]) + y[3] * cross(x[:3], direction)) / size
    # At `point` the ray has gone `depth` in the world, and each unit along it adds `slope`.
    depth = dot(z[:3], point) + z[3]
    slope = dot(z[:3], direction)
    direction *= np.copysign(1, slope)
    slope = np.maximum(np.abs(slope), 1e-150)
    slack = 1e-12 * np.abs(z[3]) + 1e-12 * size**0.5
    near = (-slack - depth) / slope

    def get_far_in_mesh() -> Array:
        return (get_far() + slack - depth) / slope

    return tree.crossed(point, direction, near, get_far_in_mesh)
