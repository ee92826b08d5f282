"""The nodes that make a hull follow its meshes on every frame.

Each vertex keeps its own line from the middle, and only slides along it. So nothing shimmers,
however the convex hull's own faces change.
"""

import bpy
import numpy as np
from bpy.types import Depsgraph, NodeTree, Object

from ...solvers.checks import Array
from ..blender.arrays import matrix_now, moved
from ..blender.attributes import table_mesh
from ..blender.drivers import constrain
from ..blender.geometry_nodes import GeometryTree, add_modifier
from ..model.stamps import Role, stamp
from ..reading.meshes import is_one_mesh, read_positions
from ..reading.rebuilding import keeps_its_vertices
from ..results.helpers import hold_helpers, new_helper
from ..results.shaping import SKIN
from ..results.shared import shared_group
from .forms import Skin

_VECTOR = "FLOAT_VECTOR"
_NEWTON_STEPS = 2
_SPACING = 0.5
"""Between the vertices that are watched, as a share of the skin's offset."""
_SPARE = 1.3
"""The offset grows by this, for the vertices that are not."""


def follow_meshes(volume: Object, helper: Object, skin: Skin, radius: float) -> None:
    """The helper's nodes work the skin out, and the volume shows it."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    spacing = _SPACING * skin.offset * radius
    watched = {obj: _watched(obj, spacing, depsgraph) for obj in skin.followed}
    numbers = np.concatenate(
        [np.zeros(1, int), *(own for own in watched.values() if own is not None)]
    )
    name = f"Vertices {volume.name}"
    table = new_helper(name, table_mesh(name, np.zeros((len(numbers), 3)), {"vertex": numbers}))
    hold_helpers(helper, [table])
    constrain(helper, "COPY_TRANSFORMS", volume)
    add_modifier(helper, "Hull", _wrapping(watched, table, skin.offset * _SPARE))
    add_modifier(volume, "Skin", shared_group(SKIN, 1, _showing), {"Skin": helper})
    volume.modifiers.move(len(volume.modifiers) - 1, 0)


def _watched(obj: Object, spacing: float, depsgraph: Depsgraph) -> Array | None:
    """One vertex from each small box; None for all, where their numbers may change."""
    if not (is_one_mesh(obj) and keeps_its_vertices(obj)):
        return None
    points = moved(matrix_now(obj, depsgraph), read_positions(obj.evaluated_get(depsgraph).data))
    return np.unique(np.floor(points / spacing), axis=0, return_index=True)[1]


def _wrapping(watched: dict[Object, Array | None], table: Object, offset: float) -> NodeTree:
    tree, rest = GeometryTree.modifier_group("Shield Cast Hull")
    stamp(tree.tree, Role.NODES, purpose="HULL", edition=1)
    numbers, clouds, first = tree.object_info(table)["Geometry"], [], 1
    for obj, own in watched.items():
        cloud = tree.object_info(obj, "RELATIVE")["Geometry"]
        if own is None:
            cloud = tree.step("MeshToPoints", [tree.step("RealizeInstances", [cloud])])
        else:
            vertex = tree.look_up(numbers, "vertex", tree.index + first, "INT")
            place = tree.sample(cloud, tree.position, vertex, _VECTOR)
            cloud, first = (
                tree.step("Points", {"Count": len(own), "Position": place}),
                first + len(own),
            )
        clouds.append(cloud)
    points = tree.join(clouds)
    core = tree.step("ConvexHull", [points])
    now, then = (
        tree.node(
            "GeometryNodeAttributeStatistic",
            {"Geometry": each, "Attribute": tree.position},
            data_type=_VECTOR,
        )
        for each in (points, rest)
    )
    way = (tree.position / then["Range"] * (now["Range"] + 2 * offset)).unit()
    inputs = {"Target Geometry": core, "Source Position": now["Mean"], "Ray Direction": way}
    # The search for a nearest point is far quicker from close by.
    near = way * (tree.node("GeometryNodeRaycast", inputs)["Hit Distance"] + offset)
    skin, way = tree.place(rest, now["Mean"] + near), (tree.position - now["Mean"]).unit()
    away = tree.position - tree.node("GeometryNodeProximity", [core])["Position"]
    closer = tree.position - way * ((away.length() - offset) / away.unit().dot(way))
    for _ in range(_NEWTON_STEPS):
        skin = tree.place(skin, closer)
    return tree.give(tree.switch(tree.count(core) > 2, rest, skin))


def _showing() -> NodeTree:
    tree, _ = GeometryTree.modifier_group("Shield Cast Skin")
    return tree.give(tree.object_info(tree.input("Skin", "Object", "Its helper"))["Geometry"])
