"""A mesh's triangles and quads in an order that suits a tree, kept from call to call.

No position is kept. The faces are compared on each use, and any order gives the same answers.
"""

from threading import Lock
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import batches
from .box_tree import BoxTree, looseness
from .hilbert import order_of

MOST_BYTES_KEPT = 96_000_000
_FEWEST_FACES_KEPT = 2000
_SLACK = 1.5
"""An order is made anew when its groups are this many times looser than they were."""
_BATCH = 16384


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
