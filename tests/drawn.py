"""The triangles that Blender draws, read without the product's code."""

import math

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree


def world_triangles(objects=None):
    """(T, 3, 3) for all that is drawn, wound as Blender draws it."""
    found = [np.empty((0, 3, 3))]
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        owner = (item.parent or item.object).original
        wanted = "shield_cast" not in owner if objects is None else owner in objects
        if wanted and item.object.type == "MESH" and item.show_self:
            data, matrix = item.object.to_mesh(), np.array(item.matrix_world, float)
            points = np.array([vertex.co[:] for vertex in data.vertices]).reshape(-1, 3)
            corners = np.array([t.vertices[:] for t in data.loop_triangles], int).reshape(-1, 3)
            triangles = (points @ matrix[:3, :3].T + matrix[:3, 3])[corners]
            found.append(triangles[:, ::-1] if np.linalg.det(matrix) < 0 else triangles)
            item.object.to_mesh_clear()
    return np.concatenate(found)


def room_around(volume, points):
    """The least distance to its surface; negative if a point is outside."""
    a, b, c = world_triangles([volume]).transpose(1, 0, 2)
    tree = BVHTree.FromPolygons(
        np.concatenate([a, b, c]).tolist(), np.arange(3 * len(a)).reshape(3, -1).T.tolist()
    )
    found = [
        (tree.find_nearest(point), point) for point in np.unique(points.reshape(-1, 3), axis=0)
    ]
    return min(
        math.copysign(gap, normal.dot(foot - Vector(p))) for (foot, normal, _, gap), p in found
    )


def cell_middles(points, tiles):
    """For triangles as (T, 3, 3) points and tiles: where the pattern's cells have their middles.

    Also, as (N, 2, 3), the ways from there that go one cell across and one cell up.
    """
    flat = tiles @ np.array([(1.0, 0), (0, 1), (0, 1)])
    usable = np.abs(np.linalg.det(flat[:, 1:] - flat[:, :1])) > 1e-12
    points = points[usable]
    flat = flat[usable]
    to_weights = np.linalg.inv(flat[:, 1:] - flat[:, :1])
    ways = to_weights @ (points[:, 1:] - points[:, :1])
    # In half rows, the middles are where both numbers are even, or both odd.
    half = np.array([1, math.sqrt(3)]) / 2
    low = np.ceil(flat.min(axis=1) / half - 1e-4)
    middles = []
    steps = []
    widest = np.ptp(flat, axis=1).max(axis=0, initial=0) / half
    for shift in np.ndindex(*widest.astype(int) + 2):
        offset = ((low + shift) * half - flat[:, 0])[:, None]
        weights = (offset @ to_weights)[:, 0]
        inside = (weights.min(axis=1) > -1e-4) & (weights.sum(axis=1) < 1 + 1e-4)
        inside &= (low + shift).sum(axis=1) % 2 == 0
        middles.append((points[:, 0] + (offset @ ways)[:, 0])[inside])
        steps.append(ways[inside])
    # One that lies on an edge is found from both sides, and rounding may part the two.
    middles = np.concatenate(middles)
    steps = np.concatenate(steps)
    for shift in (0, 0.33, 0.67):
        _, once = np.unique(np.floor(middles * 500 + shift), axis=0, return_index=True)
        middles = middles[once]
        steps = steps[once]
    return middles, steps
