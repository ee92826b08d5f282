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
from ....solvers.sweep.paths import Paths, simplify_paths
from ....solvers.sweep.rules import ShotStates
from ....solvers.sweep.shot_states import build_absent_states, build_point_states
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
from .base import PathOverride, Shot, Shots, format_shot_name
from .flight_nodes import build_path_table, follow_paths, search_rows

_PATHS = "COURSES"
"""The purpose of that modifier's node group, as files store it."""

DOMAINS = ("POINT", "INSTANCE")

_TINY_RADIUS = 1e-9
"""For an instance that has no size to measure. Zero would mean that it is yet to be measured."""


class NodeShots(Shots):
    """Reads the points or the instances of one object as shots, numbered in order of their ids."""

    def __init__(self, obj: Object, domain: str, undo: ExitStack) -> None:
        """Add a probe for one of the `DOMAINS`. `undo` takes it away again."""
        self._object = obj
        self._domain = domain
        self._probe = _add_probe(obj, domain)
        undo.callback(_remove_probe, self._probe)
        self._visibility = Visibility([obj])
        self._ids = np.empty(0, np.int32)
        self.count = 0
        self._first_positions: Array | None = None
        """(N, 3) in the object's own space, on the first frame."""
        self._unit_radius = 1.0 if domain == "POINT" else 0.0
        """The radius of a shot of size 1."""
        self.flies = False
        """Whether they move or come and go. Else they are only part of the object's shape."""

    def get_shot(self, number: int) -> Shot:
        """Return the shot that has this number. Its index is its id."""
        index = int(self._ids[number])
        return Shot(self._object, index, format_shot_name(self._object.name, index))

    def needs_rehearsal(self) -> bool:
        """Return True, as only the rehearsal shows which ids there are."""
        return True

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        """Note the ids on this frame, and whether anything flies. Raise if the ids will not do."""
        mesh = get_mesh(self._probe.evaluated_get(depsgraph))
        ids = np.empty(0, np.int32)
        positions = np.empty((0, 3))
        has_ids = True
        if mesh.vertices:
            ids = read_attribute(mesh, "shot")
            positions = read_attribute(mesh, "local")
            has_ids = read_attribute(mesh, "has_id").all()
            if not self._unit_radius:
                self._unit_radius = self._measure_instance_radius(depsgraph)
        if self._first_positions is None:
            self._first_positions = positions
        self.flies |= not np.array_equal(positions, self._first_positions)

        # With no ids, their indices serve for as long as none comes or goes.
        is_count_same = len(positions) == len(self._first_positions)
        if self.flies and (len(np.unique(ids)) < len(ids) or not (has_ids or is_count_same)):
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
        """Return where the shots are now."""
        mesh = get_mesh(self._probe.evaluated_get(depsgraph))
        if not (mesh.vertices and self._visibility.read_flags()[0]):
            return build_absent_states(self.count)
        return build_point_states(
            self._ids,
            ids=read_attribute(mesh, "shot"),
            points=read_positions(mesh),
            radii=read_attribute(mesh, "size") * self._unit_radius,
            rotations=read_attribute(mesh, "turn"),
        )

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Add a modifier that moves the blocked shots, and return the helper with its table."""
        paths = simplify_paths(paths)
        name = f"Paths {self._object.name}"
        numbers = np.unique(paths["shot"])
        table = build_path_table(name, paths, {"shot": self._ids[numbers], "gone": gone[numbers]})
        helper = new_helper(name, table, Role.PATH)
        group = _build_override_group(helper, paths, len(numbers), self._domain)
        add_modifier(self._object, "Shield Cast Impacts", group)
        return [helper]

    @staticmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return an override for each such modifier on the object."""
        return [_ModifierOverride(obj, modifier) for modifier in find_modifiers(obj, _PATHS)]

    def warn_about_playback(self) -> list[str]:
        """Return a warning if the shots come from a Simulation Zone."""
        if not any(map(find_simulation_zones, self._object.modifiers)):
            return []
        return [
            rpt_(
                'The Simulation Zone of "{}" still needs its cache: '
                "bake it before rendering out of order"
            ).format(self._object.name)
        ]

    def _measure_instance_radius(self, depsgraph: Depsgraph) -> float:
        """Return half the middle side of the box of the first mesh that is instanced."""
        for instance in depsgraph.object_instances:
            is_ours = instance.parent and instance.parent.original == self._object
            if is_ours and instance.object.type == "MESH":
                corners = [as_triple(corner) for corner in instance.object.bound_box]
                return float(np.median(np.ptp(corners, axis=0))) / 2 or _TINY_RADIUS
        return _TINY_RADIUS


class _ModifierOverride(PathOverride):
    def __init__(self, owner: Object, modifier: Any) -> None:
        super().__init__(owner)
        self._modifier = modifier

    def suspend(self, undo: ExitStack) -> None:
        set_temporarily(undo, self._modifier, "show_viewport", False)

    def release(self) -> None:
        group = self._modifier.node_group
        remove_modifier(self.owner, self._modifier)
        if not group.users:
            discard([group])


def has_own_nodes(obj: Object) -> bool:
    """Return whether the object is a point cloud, or runs Geometry Nodes that the artist made."""
    for modifier in obj.modifiers:
        group = getattr(modifier, "node_group", None)
        if modifier.show_viewport and group and not get_role(group):
            return True
    return obj.type == "POINTCLOUD"


def _separate_shots(tree: GeometryTree, geometry: Value, domain: str) -> tuple[Value, list[Value]]:
    """Return the geometry's points or instances, and all its other components."""
    parts = tree.node("GeometryNodeSeparateComponents", [geometry])
    wanted = "Point Cloud" if domain == "POINT" else "Instances"
    names = [socket.name for socket in parts.node.outputs if socket.enabled]
    return parts[wanted], [parts[name] for name in names if name != wanted]


def _add_probe(obj: Object, domain: str) -> Object:
    """Add a helper to the scene that has a vertex for each of the object's shots, in the world."""
    tree, _ = GeometryTree.start_modifier_group("Probe")
    info = tree.object_info(obj)
    shots, _ = _separate_shots(tree, info["Geometry"], domain)
    id_attribute = tree.node("GeometryNodeInputNamedAttribute", {"Name": "id"}, data_type="INT")
    matrix = info["Transform"]
    if domain == "INSTANCE":
        matrix = tree.function("MatrixMultiply", matrix, tree.step("InstanceTransform")).first
    pose = tree.function("SeparateTransform", matrix)
    size = abs(pose["Scale"]).dot((1 / 3, 1 / 3, 1 / 3))
    if domain == "POINT":
        size = size * tree.step("InputRadius")
    for name, value, kind in (
        ("shot", tree.step("InputID"), "INT"),
        ("has_id", id_attribute["Exists"], "INT"),
        ("local", tree.position, VECTOR),
        ("turn", pose["Rotation"], "QUATERNION"),
        ("size", size, "FLOAT"),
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


def _build_override_group(helper: Object, paths: Paths, count: int, domain: str) -> NodeTree:
    """Return a group that puts `count` shots on their `paths`, whose table is `helper`."""
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Impacts")
    write_metadata(tree.tree, Role.NODES, purpose=_PATHS, edition=2)
    table = tree.object_info(helper)["Geometry"]
    shots, other_components = _separate_shots(tree, geometry, domain)

    shot, has_path = _find_shots_by_id(tree, table, count)
    impact_time = tree.look_up(table, "start", tree.look_up(table, "first", shot, "INT"))
    is_blocked = has_path * (1 - (impact_time > tree.frame))
    is_gone = is_blocked * (1 - (tree.look_up(table, "gone", shot) > tree.frame))

    location, rotation = follow_paths(tree, table, paths, shot)
    to_world = tree.itself["Transform"]
    to_local = to_world.inverse()
    if domain == "POINT":
        position = location.transform_point(to_local)
        inputs = {"Geometry": shots, "Selection": is_blocked, "Position": position}
        shots = tree.step("SetPosition", inputs)
    else:
        unblocked = tree.function("MatrixMultiply", to_world, tree.step("InstanceTransform")).first
        scale = tree.function("SeparateTransform", unblocked)["Scale"]
        world_matrix = tree.function("CombineTransform", location, rotation, scale).first
        local_matrix = tree.function("MatrixMultiply", to_local, world_matrix).first
        inputs = {"Instances": shots, "Selection": is_blocked, "Transform": local_matrix}
        shots = tree.step("SetInstanceTransform", inputs)
    shots = tree.delete(shots, is_gone, domain)
    return tree.finish_geometry(tree.join([shots, *other_components]))


def _find_shots_by_id(tree: GeometryTree, table: Value, count: int) -> tuple[Value, Value]:
    """Add nodes that give each element's row among the table's shots, and whether it has one."""
    element_id = tree.step("InputID")

    def compare(row: Value, operation: str) -> Value:
        # As whole numbers: a float cannot tell large ids apart.
        ids = [tree.look_up(table, "shot", row, "INT"), element_id]
        return tree.node("FunctionNodeCompare", ids, data_type="INT", operation=operation).first

    last = tree.math("ADD", count - 1, 0)
    shot = search_rows(tree, 0, last, lambda row: compare(row, "GREATER_THAN"), count)
    return shot, compare(shot, "EQUAL")
