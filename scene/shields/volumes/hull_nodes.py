"""Every Frame: Geometry Nodes that wrap a hull's skin around meshes as they deform.

Each vertex of the skin keeps its own line from the middle, and only slides along it. So nothing
shimmers, however the convex hull's own faces change.
"""

import bpy
import numpy as np
from bpy.types import Depsgraph, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.vectors import transform_points
from ...common.animation import constrain
from ...common.arrays import build_table_mesh, read_world_matrix
from ...common.helpers import ensure_node_group, hold_helpers, new_helper
from ...common.metadata import Role, write_metadata
from ...common.modifiers import add_modifier
from ...common.nodes import GeometryTree, Value
from ...raycast.meshes import has_stable_vertices, is_one_mesh, read_face_vertices, read_positions
from ..look.shaping import SKIN
from .base import Skin

_NEWTON_STEPS = 2
_SPACING = 0.5
"""The distance between the vertices that are watched, as a share of the skin's offset."""
_OFFSET_GROWTH = 1.3
"""The offset grows by this factor, to leave room for the vertices that are not watched."""

WatchedVertices = dict[Object, Array | None]
"""The indices of the vertices that the nodes read from each mesh, or None for all of them."""


def add_deforming_skin(volume: Object, helper: Object, skin: Skin, radius: float) -> None:
    """Give `helper` the nodes that work the skin out, and `volume` a modifier that shows it.

    `radius` is the volume's scale in the world.
    """
    depsgraph = bpy.context.evaluated_depsgraph_get()
    spacing = _SPACING * skin.offset * radius
    watched = {obj: _choose_watched_vertices(obj, spacing, depsgraph) for obj in skin.followed}
    table = _add_vertex_table(f"Vertices {volume.name}", watched)
    hold_helpers(helper, [table])
    constrain(helper, "COPY_TRANSFORMS", volume)
    add_modifier(helper, "Hull", _build_wrap_nodes(watched, table, skin.offset * _OFFSET_GROWTH))
    add_modifier(volume, "Skin", ensure_node_group(SKIN, 1, _build_show_nodes), {"Skin": helper})
    volume.modifiers.move(len(volume.modifiers) - 1, 0)


def _choose_watched_vertices(obj: Object, spacing: float, depsgraph: Depsgraph) -> Array | None:
    """Return one vertex from each box of a grid, or None where their indices may change."""
    if not (is_one_mesh(obj) and has_stable_vertices(obj)):
        return None
    mesh = obj.evaluated_get(depsgraph).data
    vertices = read_face_vertices(mesh)
    points = transform_points(read_world_matrix(obj, depsgraph), read_positions(mesh)[vertices])
    _, first_in_box = np.unique(np.floor(points / spacing), axis=0, return_index=True)
    return vertices[first_in_box]


def _add_vertex_table(name: str, watched: WatchedVertices) -> Object:
    """Add a helper that lists all the watched indices, mesh after mesh, from its row 1 on."""
    index_lists = [indices for indices in watched.values() if indices is not None]
    column = np.concatenate([[0], *index_lists])
    return new_helper(name, build_table_mesh(name, np.zeros((len(column), 3)), {"vertex": column}))


def _build_wrap_nodes(watched: WatchedVertices, table: Object, offset: float) -> NodeTree:
    """Build the group that moves the fitted skin to `offset` from the watched vertices' hull."""
    tree, rest_skin = GeometryTree.start_modifier_group("Shield Cast Hull")
    write_metadata(tree.tree, Role.NODES)
    points = _add_watched_points(tree, watched, table)
    core = tree.step("ConvexHull", [points])
    posed = tree.measure_positions(points)
    rest = tree.measure_positions(rest_skin)

    # The search for a nearest point is far quicker from close by, so a ray makes a first guess.
    direction = (tree.position / rest["Range"] * (posed["Range"] + 2 * offset)).unit()
    inputs = {"Target Geometry": core, "Source Position": posed["Mean"], "Ray Direction": direction}
    guess = direction * (tree.node("GeometryNodeRaycast", inputs)["Hit Distance"] + offset)
    skin = tree.place(rest_skin, posed["Mean"] + guess)

    line = (tree.position - posed["Mean"]).unit()
    outward = tree.position - tree.node("GeometryNodeProximity", [core])["Position"]
    closer = tree.position - line * ((outward.length() - offset) / outward.unit().dot(line))
    for _ in range(_NEWTON_STEPS):
        skin = tree.place(skin, closer)
    # With nothing to wrap, the skin stays as it was fitted.
    return tree.finish_geometry(tree.switch(tree.count(core) > 2, rest_skin, skin))


def _add_watched_points(tree: GeometryTree, watched: WatchedVertices, table: Object) -> Value:
    """Add the nodes that gather the watched vertices of all the meshes into one point cloud."""
    table_geometry = tree.object_info(table)["Geometry"]
    clouds = []
    first_row = 1
    for obj, indices in watched.items():
        geometry = tree.object_info(obj, "RELATIVE")["Geometry"]
        if indices is None:
            has_faces = tree.node("GeometryNodeInputMeshVertexNeighbors")["Face Count"]
            mesh = tree.step("RealizeInstances", [geometry])
            clouds.append(tree.step("MeshToPoints", [mesh, has_faces]))
        else:
            vertex = tree.look_up(table_geometry, "vertex", tree.index + first_row, "INT")
            position = tree.sample(geometry, tree.position, vertex)
            clouds.append(tree.step("Points", {"Count": len(indices), "Position": position}))
            first_row += len(indices)
    return tree.join(clouds)


def _build_show_nodes() -> NodeTree:
    """Build the group that replaces a volume's mesh with that of its helper."""
    tree, _ = GeometryTree.start_modifier_group("Shield Cast Skin")
    helper = tree.input("Skin", "Object", "Its helper")
    return tree.finish_geometry(tree.object_info(helper)["Geometry"])
