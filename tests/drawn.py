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
