"""The core of some meshes: the few points whose convex hull holds all the others, very nearly."""

import itertools
from typing import NamedTuple

import bmesh
import numpy as np

from ...solvers.checks import Array
from ...solvers.vectors import batches, cross, dot, length, unit
from ..blender.arrays import triple

SLACK = 0.003
"""How far a point may lie outside the core, as a share of its radius."""
_THINNEST = 0.002
_ROUNDS, _BATCH = 12, 2048


class Core(NamedTuple):
    points: Array
    triangles: Array

    @property
    def radius(self) -> float:
        return float(length(np.ptp(self.points, axis=0))) / 2

    @property
    def space(self) -> float:
        """The volume that it holds."""
        corners = (self.points - self.points.mean(axis=0))[self.triangles]
        return float(np.abs(np.linalg.det(corners)).sum() / 6)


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
        offsets, heights, faces = offsets[beyond], heights[beyond], faces[beyond]
        tallest = np.zeros(len(core.triangles), np.float32)
        np.maximum.at(tallest, faces, heights)
        rows = np.flatnonzero(heights == tallest[faces])
        rows = rows[np.unique(faces[rows], return_index=True)[1]]
        core = _wrapped(np.concatenate([core.points, offsets[rows]]))
    return Core(core.points + middle, core.triangles)


def _first_core(points: Array) -> Core:
    ways = np.array(
        [way for way in itertools.product((-1, 0, 1), repeat=3) if any(way)], np.float32
    )
    extremes = points[[(points @ way).argmax() for way in ways]].astype(float)
    # A flat or a straight thing is given a little thickness, as a hull needs an inside.
    _, spreads, axes = np.linalg.svd(extremes - extremes.mean(axis=0))
    for axis in axes[spreads < _THINNEST * spreads[0]]:
        shift = axis * _THINNEST * length(np.ptp(extremes, axis=0)) / 2
        extremes = np.concatenate([extremes + shift, extremes - shift])
    return _wrapped(extremes)


def _heights(points: Array, core: Core) -> tuple[Array, Array]:
    """For each point: how far it is above the face that it is highest above, and which that is."""
    a, b, c = core.points[core.triangles].transpose(1, 2, 0)
    normals = unit(cross(b - a, c - a))
    normals *= np.sign(dot(normals, a - core.points.mean(axis=0)[:, None]))
    planes = np.vstack([normals, -(core.points @ normals).max(axis=0)]).astype(np.float32)
    lifted = np.column_stack([points, np.ones(len(points), np.float32)])
    heights, faces = np.empty(len(points), np.float32), np.empty(len(points), np.intp)
    for part in batches(len(points), _BATCH):
        above = lifted[part] @ planes
        faces[part] = highest = above.argmax(axis=1)
        heights[part] = above[np.arange(len(above)), highest]
    return heights, faces


def _wrapped(points: Array) -> Core:
    mesh = bmesh.new()
    try:
        vertices = [mesh.verts.new(point) for point in np.unique(points, axis=0).tolist()]
        bmesh.ops.convex_hull(mesh, input=[*vertices])
        corners = np.array([[triple(vertex.co) for vertex in face.verts] for face in mesh.faces])
    finally:
        mesh.free()
    used, triangles = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return Core(used, triangles.reshape(-1, 3))
