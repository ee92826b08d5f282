"""Shots that are points or instances from Geometry Nodes.

A probe object turns them into vertices, which read in one call. A second modifier on the artist's
object then moves or deletes the blocked ones by their ids, so they keep their look.
"""

from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, NodeTree, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.quaternions import IDENTITY
from ....solvers.sweep.paths import Paths, thinned
from ....solvers.sweep.rules import ShotStates
from ...common.arrays import as_triple, read_attribute
from ...common.choices import MOST_SHOTS, require_within
from ...common.data import batch_discards, discard, set_temporarily
from ...common.helpers import discard_with_data, find_modifiers, new_helper
from ...common.lookup import get_mesh, rpt_
from ...common.metadata import Role, get_role, write_metadata
from ...common.modifiers import add_modifier, remove_modifier
from ...common.nodes import VECTOR, GeometryTree, Value
from ...common.simulations import find_simulation_zones
from ...common.visibility import Visibility
from ...raycast.meshes import read_positions
from .base import PathOverride, Shot, Shots, numbered
from .flight_nodes import follow, last_at_most, most_keys, path_table

PATHS = "COURSES"
"""The purpose of that modifier's node group, as files store it."""

DOMAINS = ("POINT", "INSTANCE")


class NodeShots(Shots):
    def __init__(self, obj: Object, domain: str, undo: ExitStack) -> None:
        """`undo` takes the probe away again."""
        self._object = obj
        self._domain = domain
        self._probe = _add_probe(obj, domain)
        undo.callback(_remove_probe, self._probe)
        self._visibility = Visibility([obj])
        self._ids = np.empty(0, np.int32)
        self.count = 0
        self._first: tuple[Array, Array] | None = None
        self._unit_size = 1.0 if domain == "POINT" else 0.0
        self.flies = False
        """Whether they move or come and go. Else they are only part of the object's shape."""

    def shot(self, number: int) -> Shot:
        index = int(self._ids[number])
        return Shot(self._object, index, numbered(self._object.name, index))

    def rehearses(self) -> bool:
        return True

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        mesh = get_mesh(self._probe.evaluated_get(depsgraph))
        ids = np.empty(0, np.int32)
        local = np.empty((0, 3))
        if mesh.vertices:
            ids = read_attribute(mesh, "shot")
            local = read_attribute(mesh, "local")
            self._unit_size = self._unit_size or self._instance_radius(depsgraph)
        self._first = self._first or (ids, local)
        same_count = len(ids) == len(self._first[0])
        self.flies |= not (same_count and np.array_equal(local, self._first[1]))
        has_ids = not mesh.vertices or read_attribute(mesh, "has_id").all()
        if self.flies and (len(np.unique(ids)) < len(ids) or not (has_ids or same_count)):
            raise ShieldCastError(
                n_(
                    'The points of "{}" have no ids of their own, so they cannot be told apart as '
                    "they come and go: give each a different one with a Set ID node"
                ),
                self._object.name,
            )
        self._ids = np.union1d(self._ids, ids)
        self.count = len(self._ids)
        require_within(self.count, MOST_SHOTS, n_("shots"), n_("make fewer points"))

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        points = np.full((self.count, 3), np.nan)
        sizes = np.zeros(self.count)
        turns = np.tile(IDENTITY, (self.count, 1))
        mesh = get_mesh(self._probe.evaluated_get(depsgraph))
        if mesh.vertices and self._visibility.flags()[0]:
            ids = read_attribute(mesh, "shot")
            numbers = np.minimum(self._ids.searchsorted(ids), self.count - 1)
            # What exists on no whole frame is never seen.
            known = self._ids[numbers] == ids
            numbers = numbers[known]
            points[numbers] = read_positions(mesh)[known]
            sizes[numbers] = read_attribute(mesh, "size")[known] * self._unit_size
            turns[numbers] = read_attribute(mesh, "turn")[known]
        return ShotStates(points, sizes, turns.__getitem__)

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        paths = thinned(paths)
        name = f"Paths {self._object.name}"
        shots = np.unique(paths["shot"])
        table = path_table(name, paths, {"shot": self._ids[shots], "gone": gone[shots]})
        helper = new_helper(name, table, Role.PATH)
        group = _path_group(helper, paths, len(shots), self._domain)
        add_modifier(self._object, "Shield Cast Impacts", group)
        return [helper]

    @staticmethod
    def blocks_on(obj: Object) -> list[PathOverride]:
        return [ModifierBlock(obj, modifier) for modifier in find_modifiers(obj, PATHS)]

    def warnings(self) -> list[str]:
        if not any(map(find_simulation_zones, self._object.modifiers)):
            return []
        return [
            rpt_(
                'The Simulation Zone of "{}" still needs its cache: '
                "bake it before rendering out of order"
            ).format(self._object.name)
        ]

    def _instance_radius(self, depsgraph: Depsgraph) -> float:
        for item in depsgraph.object_instances:
            if item.parent and item.parent.original == self._object and item.object.type == "MESH":
                corners = [as_triple(corner) for corner in item.object.bound_box]
                return float(np.median(np.ptp(corners, axis=0))) / 2 or 1e-9
        return 1e-9


class ModifierBlock(PathOverride):
    def __init__(self, owner: Object, modifier: Any) -> None:
        super().__init__(owner)
        self._modifier = modifier

    def suspend(self, undo: ExitStack) -> None:
        set_temporarily(undo, self._modifier, "show_viewport", False)

    def release(self) -> None:
        group = self._modifier.node_group
        remove_modifier(self.owner, self._modifier)
        discard([] if group.users else [group])


def has_own_nodes(obj: Object) -> bool:
    groups = [getattr(m, "node_group", None) for m in obj.modifiers if m.show_viewport]
    return obj.type == "POINTCLOUD" or any(group and not get_role(group) for group in groups)


def _component(tree: GeometryTree, geometry: Value, domain: str) -> tuple[Value, list[Value]]:
    """The points or the instances, and all the rest."""
    parts = tree.node("GeometryNodeSeparateComponents", [geometry])
    wanted = "Point Cloud" if domain == "POINT" else "Instances"
    rest = [
        parts[socket.name]
        for socket in parts.node.outputs
        if socket.enabled and socket.name != wanted
    ]
    return parts[wanted], rest


def _add_probe(obj: Object, domain: str) -> Object:
    tree, _ = GeometryTree.modifier_group("Probe")
    info = tree.object_info(obj)
    shots, _ = _component(tree, info["Geometry"], domain)
    own_id = tree.node("GeometryNodeInputNamedAttribute", {"Name": "id"}, data_type="INT")
    matrix = info["Transform"]
    if domain == "INSTANCE":
        matrix = tree.function("MatrixMultiply", matrix, tree.step("InstanceTransform")).first
    pose = tree.function("SeparateTransform", matrix)
    size = abs(pose["Scale"]).dot((1 / 3, 1 / 3, 1 / 3))
    for name, value, kind in (
        ("shot", tree.step("InputID"), "INT"),
        ("has_id", own_id["Exists"], "INT"),
        ("local", tree.position, VECTOR),
        ("turn", pose["Rotation"], "QUATERNION"),
        ("size", size if domain == "INSTANCE" else size * tree.step("InputRadius"), "FLOAT"),
    ):
        shots = tree.store(shots, name, value, kind, domain)
    if domain == "INSTANCE":
        shots = tree.step("InstancesToPoints", [shots])
    vertices = tree.transform(tree.step("PointsToVertices", [shots]), info["Transform"])
    probe = new_helper("Probe", bpy.data.meshes.new("Probe"))
    add_modifier(probe, "Probe", tree.finish_geometry(vertices))
    bpy.context.scene.collection.objects.link(probe)
    return probe


def _remove_probe(probe: Object) -> None:
    with batch_discards():
        discard_with_data([probe])


def _path_group(helper: Object, paths: Paths, count: int, domain: str) -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Impacts")
    write_metadata(tree.tree, Role.NODES, purpose=PATHS, edition=1)
    table = tree.object_info(helper)["Geometry"]
    own_id = tree.step("InputID")
    shots, rest = _component(tree, geometry, domain)

    def compare(head: Value, operation: str) -> Value:
        # As whole numbers: a float cannot tell large ids apart.
        stored = tree.look_up(table, "shot", head, "INT")
        return tree.node(
            "FunctionNodeCompare", [stored, own_id], data_type="INT", operation=operation
        ).first

    last = tree.math("ADD", count - 1, 0)
    head = last_at_most(tree, 0, last, lambda at: compare(at, "GREATER_THAN"), count)
    impact = tree.look_up(table, "time", tree.look_up(table, "first", head, "INT"))
    blocked = compare(head, "EQUAL") * (1 - (impact > tree.frame))
    is_gone = blocked * (1 - (tree.look_up(table, "gone", head) > tree.frame))
    position, rotation = follow(tree, table, head, most_keys(paths))
    to_local = tree.function("InvertMatrix", tree.itself["Transform"]).first
    if domain == "POINT":
        local = tree.function("TransformPoint", position, to_local).first
        inputs = {"Geometry": shots, "Selection": blocked, "Position": local}
        shots = tree.step("SetPosition", inputs)
    else:
        own = tree.step("InstanceTransform")
        in_world = tree.function("MatrixMultiply", tree.itself["Transform"], own).first
        scale = tree.function("SeparateTransform", in_world)["Scale"]
        placed = tree.function("CombineTransform", position, rotation, scale).first
        local = tree.function("MatrixMultiply", to_local, placed).first
        inputs = {"Instances": shots, "Selection": blocked, "Transform": local}
        shots = tree.step("SetInstanceTransform", inputs)
    return tree.finish_geometry(tree.join([tree.delete(shots, is_gone, domain), *rest]))
