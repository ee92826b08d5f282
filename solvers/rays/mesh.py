"""A mesh as arrays, and the search for the few of its triangles that a ray could hit.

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
from ..vectors import batches, cross, dot, length
from .box_tree import BoxTree, Far, looseness
from .hilbert import order_of

_BATCH = 16384
# Costs in tests of one ray against one patch, measured with the benchmark.
_SEARCH_SETUP = 200
_TREE_SETUP = 30_000
_TREE_PER_PATCH = 4
_FAR_OUT = 100
_building = Lock()


MOST_BYTES_KEPT = 96_000_000
_FEWEST_FACES_KEPT = 2000
_SLACK = 1.5
"""An order is made anew when its groups are this many times looser than they were."""


class Patches(NamedTuple):
    vertices: Array
    """(4, P) A triangle has its last twice."""
    triangles: Array
    """(P,) the first of each."""
    is_quad: Array

    def pick(self, order: Array) -> "Patches":
        return Patches(*(column.take(order, axis=-1) for column in self))

    def joined(self, other: "Patches") -> "Patches":
        return Patches(*(np.concatenate(pair, -1) for pair in zip(self, other, strict=True)))

    def boxes(self, positions: Array) -> Array:
        columns = np.ascontiguousarray(positions.T)
        boxes = np.empty((2, 3, len(self.triangles)), np.float32)
        for part in batches(len(self.triangles), _BATCH):
            corners = columns.take(self.vertices[:, part], axis=1, mode="wrap")
            corners.min(axis=1, out=boxes[0, :, part])
            corners.max(axis=1, out=boxes[1, :, part])
        return boxes


class Faces:
    """A quad keeps its corners however it is split. An n-gon's triangles change with the pose."""

    def __init__(self, corner_vertices: Array, face_starts: Array) -> None:
        self.corner_vertices = corner_vertices
        self.face_starts = face_starts
        starts = face_starts.astype(np.int32)
        sizes = np.diff(starts, append=np.int32(len(corner_vertices)))
        small = sizes <= 4
        firsts = starts - 2 * np.arange(len(starts), dtype=np.int32)
        self._in_ngons = np.flatnonzero((~small).repeat(sizes - 2))
        starts = starts[small]
        is_quad = sizes[small] == 4
        corners = (starts, starts + 1, starts + 2, starts + 2 + is_quad)
        vertices = np.array([corner_vertices.take(corner) for corner in corners], np.intp)
        self._patches = Patches(vertices, firsts[small], is_quad)
        self._has_served = False
        self._looseness = 0.0
        self.nbytes = sum(
            a.nbytes for a in (corner_vertices, face_starts, self._in_ngons, *self._patches)
        )

    def patches(self, triangle_corners: Array) -> Patches:
        if not len(loose := self._in_ngons):
            return self._patches
        vertices = self.corner_vertices.take(triangle_corners[loose].T[[0, 1, 2, 2]])
        return self._patches.joined(Patches(vertices, loose, np.zeros(len(loose), bool)))

    def tree(self, positions: Array, triangle_corners: Array, rays: int) -> tuple[Patches, BoxTree]:
        """A mesh that comes a second time will come again, so then its order is worth keeping."""
        patches = self.patches(triangle_corners)
        count = len(self._patches.triangles)
        boxes = patches.boxes(positions)
        keeps_order = self._has_served and count > len(self._in_ngons)
        self._has_served = True
        if keeps_order and not looseness(boxes[..., :count]) <= _SLACK * self._looseness:
            order = order_of(boxes[0, :, :count] / 2 + boxes[1, :, :count] / 2)
            self._patches = self._patches.pick(order)
            boxes[..., :count] = boxes.take(order, axis=2)
            patches = self.patches(triangle_corners)
            self._looseness = looseness(boxes[..., :count])
        return patches, BoxTree(boxes, 0 if keeps_order else rays)


_kept: list[Faces] = []
"""The last used comes first."""
_keeping = Lock()


def faces_of(corner_vertices: Array, face_starts: Array) -> Faces:
    if len(face_starts) < _FEWEST_FACES_KEPT:
        return Faces(corner_vertices, face_starts)
    with _keeping:
        same = (
            faces
            for faces in _kept
            if np.array_equal(faces.face_starts, face_starts)
            and np.array_equal(faces.corner_vertices, corner_vertices)
        )
        faces = next(same, None) or Faces(corner_vertices, face_starts)
        _kept[:] = [faces, *(other for other in _kept if other is not faces)]
        while kept_bytes() > MOST_BYTES_KEPT:
            _kept.pop()
    return faces


def kept_bytes() -> int:
    return sum(faces.nbytes for faces in _kept)


@dataclass(eq=False)
class Mesh:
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
        """(T, 3) vertex indices."""
        return self.corner_vertices.take(self.triangle_corners)

    def vertices_of(self, triangles: Array) -> Array:
        """(N, 3) vertex indices."""
        return self.corner_vertices.take(self.triangle_corners.take(triangles, axis=0))

    def face_around(self, triangle: int) -> Array:
        """The vertices of the face that a triangle is part of."""
        after = self.face_starts.searchsorted(self.triangle_corners[triangle, 0], "right")
        stop = self.face_starts[after] if after < len(self.face_starts) else None
        return self.corner_vertices[self.face_starts[after - 1] : stop]

    def candidates(self, views: Array, far: Far, batches_due: int) -> Iterator[tuple[Array, Array]]:
        """Batches of (ray, triangle) that include every hit no farther than `far`.

        `views`, of shape (3, 4, N), takes the mesh's points into each ray's space, where the
        ray runs from the origin along +Z. Expecting more such batches makes a tree worth more.
        """
        rays = views.shape[2]
        triangles = len(self.triangle_corners)
        if rays * triangles <= _SEARCH_SETUP:
            yield np.divmod(np.arange(rays * triangles), triangles)
            return
        with _building:
            repays_tree = (rays - _TREE_PER_PATCH) * len(self.face_starts) > _TREE_SETUP
            if repays_tree and not self._tree:
                self._tree = self._faces.tree(
                    self.positions, self.triangle_corners, rays * batches_due
                )
            patches, tree = self._tree or (self._faces.patches(self.triangle_corners), None)
        for ray, patch in _in_tree(tree, views, far) if tree else self._straddling(patches, views):
            first = patches.triangles.take(patch)
            is_quad = patches.is_quad.take(patch)
            yield np.concatenate([ray, ray[is_quad]]), np.concatenate([first, first[is_quad] + 1])

    @cached_property
    def _faces(self) -> Faces:
        return faces_of(self.corner_vertices, self.face_starts)

    def _straddling(self, patches: Patches, views: Array) -> Iterator[tuple[Array, Array]]:
        """With no tree: drop the patches that lie wholly left, right, above or below a ray."""
        rays = views.shape[2]
        count = len(patches.triangles)
        # (2 * rays, 4): the rows that give x for every ray, then those that give y.
        rows = views[:2].transpose(0, 2, 1).reshape(2 * rays, 4)
        values = self.positions.ravel()
        reach = max(np.fmax.reduce(values), -np.fmin.reduce(values))
        strays = None
        if reach > _FAR_OUT and reach > _FAR_OUT * (usual := self._usual_reach()):
            # The margin for a stray vertex would blur all the others, so it lies on no side.
            reach = _FAR_OUT * usual
            strays = (np.abs(self.positions) > reach).any(axis=1)
        margin = 1e-6 * reach * np.abs(rows[:, :3]).sum(axis=1, keepdims=True)
        axes = rows[:, :3].astype(np.float32)
        above = (margin - rows[:, 3:]).astype(np.float32)
        below = (-margin - rows[:, 3:]).astype(np.float32)

        # Four bits for each ray and vertex: it lies right of, left of, above or below the ray.
        sides = np.empty((rays, len(self.positions)), np.uint8)
        for part in batches(len(self.positions), _BATCH):
            with np.errstate(invalid="ignore", over="ignore"):
                across = axes @ self.positions[part].T
            bits = (across > above).view(np.uint8) * 2 + (across < below).view(np.uint8)
            sides[:, part] = bits[:rays] * 4 + bits[rays:]
        if strays is not None:
            sides[:, strays] = 0
        # A bit that all the corners of a patch share puts the whole patch on that side.
        shared = np.empty((rays, count), np.uint8)
        for part in batches(count, _BATCH):
            corners = sides.take(patches.vertices[:, part], axis=1, mode="wrap")
            np.bitwise_and.reduce(corners, axis=1, out=shared[:, part])
        (found,) = (shared == 0).ravel().nonzero()
        yield found // count, found % count

    def _usual_reach(self) -> float:
        sample = self.positions[:: max(len(self.positions) // 64, 1)]
        return float(np.sort(np.abs(sample).max(axis=1))[len(sample) // 2])


def _in_tree(tree: BoxTree, views: Array, far: Far) -> Iterator[tuple[Array, Array]]:
    # In the mesh's space a ray is the line where x = 0 meets y = 0. Unlike an inverse
    # matrix, that line exists for an object flattened by a zero scale.
    x, y, z = views
    along = cross(x[:3], y[:3])
    size = np.maximum(length(along), 1e-150)
    along /= size
    point = (x[3] * cross(along, y[:3]) + y[3] * cross(x[:3], along)) / size
    # At `point` the ray has gone `depth` in the world, and each unit along it adds `slope`.
    depth = dot(z[:3], point) + z[3]
    slope = dot(z[:3], along)
    along *= np.copysign(1, slope)
    slope = np.maximum(np.abs(slope), 1e-150)
    slack = 1e-12 * np.abs(z[3]) + 1e-12 * size**0.5
    near = (-slack - depth) / slope

    def far_in_mesh() -> Array:
        return (far() + slack - depth) / slope

    return tree.crossed(point, along, near, far_in_mesh)
