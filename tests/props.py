"""Props for Strap Shield, and measures of them on their real triangles."""

import bpy
import numpy as np
from mathutils import Euler, Matrix
from mathutils.bvhtree import BVHTree
from rigs import play_clip
from scenes import change, go_to, load_asset, mesh
from shield_cast.scene.common.compat import get_action_curves
from shield_cast.scene.common.metadata import is_artists

ODD = Matrix.LocRotScale((0.7, -0.2, 0.4), Euler((0.9, -0.5, 2.1)), (3, 3, 3))
"""From a prop's true shape to its own space."""


def shield_prop(radius=0.3, dome=0.05, boss=0.04, stretch=1.0, point=0.0, handle=False):
    """A plate with odd axes, origin and scale. Vertex 0 is the middle of its front, and 1 of its
    back. Vertex 2 is the top of its rim, and `point` draws out its bottom."""
    around = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    outline = np.column_stack([np.sin(around), np.cos(around) * stretch, 0 * around]) * radius
    outline[:, 1] -= point * np.maximum(-np.cos(around), 0) ** 4
    points = [(0, 0, dome + boss), (0, 0, dome - 0.02)]
    rings = [(1, 0), (0.6, 0), (0.25, 0), (0.17, 0.7 * boss), (1, -0.02), (0.6, -0.02)]
    for share, lift in rings:
        points += (outline * share + np.array([0, 0, dome * (1 - share**2) + lift])).tolist()
    faces = []
    for one in range(24):
        other = (one + 1) % 24
        for outer, inner in ((0, 1), (1, 2), (2, 3), (4, 0), (5, 4)):
            a, b = 2 + 24 * outer, 2 + 24 * inner
            faces.append((a + other, a + one, b + one, b + other))
        faces += [(74 + other, 74 + one, 0), (122 + one, 122 + other, 1)]
    if handle:
        faces.append(tuple(range(len(points), len(points) + 4)))
        points += [
            (x, y, dome - 0.05) for x, y in np.array([(-1, -6), (-1, 6), (1, 6), (1, -6)]) / 50
        ]
    to_own = np.array(ODD)
    prop = mesh((np.array(points) @ to_own[:3, :3].T + to_own[:3, 3]).tolist(), faces, name="Disc")
    return change(prop, location=(2, 1, 0.3), rotation_euler=(0.3, 1.2, -0.4), scale=(1 / 3,) * 3)


def character(name, clip, keep=()):
    """A public model that loops a clip. Of what its hands hold, only `keep` is left."""
    rig = load_asset(name)
    for obj in rig.children:
        if obj.parent_bone.startswith("handslot") and obj.name not in keep:
            bpy.data.objects.remove(obj)
    play_clip(rig, clip)
    for curve in get_action_curves(rig):
        curve.modifiers.new("CYCLES")
    return rig


def read_vertices(obj):
    posed = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
    points = np.empty(3 * len(posed.data.vertices), np.float32)
    posed.data.vertices.foreach_get("co", points)
    matrix = np.array(posed.matrix_world)
    return points.reshape(-1, 3) @ matrix[:3, :3].T + matrix[:3, 3]


def list_faces(obj, without=()):
    """The faces of a mesh, less those on bones whose names have any of these words."""
    groups = {g.index for g in obj.vertex_groups if any(w in g.name.lower() for w in without)}
    left_out = set()
    for vertex in obj.data.vertices:
        if sum(entry.weight for entry in vertex.groups if entry.group in groups) > 0.3:
            left_out.add(vertex.index)
    return [face.vertices[:] for face in obj.data.polygons if left_out.isdisjoint(face.vertices)]


def build_tree(obj, faces=None):
    return BVHTree.FromPolygons(read_vertices(obj).tolist(), faces or list_faces(obj))


def find_cut_frames(rig, loads, frames):
    """For each load, the frames on which its triangles cut the head, the trunk or the legs."""
    arms = ("arm", "hand", "wrist", "thumb", "index", "middle", "ring", "pinky")
    meshes = [obj for obj in rig.children_recursive if obj.type == "MESH" and is_artists(obj)]
    body = {obj: list_faces(obj, arms) for obj in meshes if obj not in loads}
    cuts = {load: [] for load in loads}
    for frame in frames:
        go_to(frame)
        trees = [build_tree(obj, faces) for obj, faces in body.items() if faces]
        for load in loads:
            tree = build_tree(load)
            if any(tree.overlap(other) for other in trees):
                cuts[load].append(frame)
    return list(cuts.values())
