"""Lets Geometry Nodes move objects, through hidden meshes that many results share.

Nodes can move only vertices. So a helper mesh has four vertices for each result, which are that
result's slot. The first three make a triangle, and the result is vertex-parented to it. The
position of the fourth is the result's scale, which a Transformation constraint reads.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Constraint, NodeTree, Object
from mathutils import Euler

from ...solvers.checks import Array
from ..common.animation import (
    constrain,
    drive,
    find_constraints_to,
    make_custom_property_inputs,
    remove_constraints,
)
from ..common.arrays import as_triple, build_table_mesh, get_matrix_column
from ..common.formats import Entries
from ..common.helpers import get_helpers, hold_helpers, new_helper
from ..common.metadata import Role, get_role, write_metadata
from ..common.nodes import VECTOR, GeometryTree, Tree, Value

VERTICES_PER_SLOT = 4


class Slot(NamedTuple):
    """One result's part in a helper."""

    child: Object
    """The object to parent to it: the result, or an empty that stands in for its source."""
    request: Any
    """A dataclass that says what the nodes are to work out for it."""


class SharedHelper(ABC):
    """A kind of helper, as a hashable value. Results whose kinds are equal share one helper."""

    @abstractmethod
    def describe_inputs(self, children: list[Object]) -> Entries:
        """Return what the helper is built from, beside its slots. A change has it built again."""

    @abstractmethod
    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        """Build one or more helper objects, and return each with its slots in order."""


class SlotRequest(NamedTuple):
    """The kind of helper that a result needs, and the slot that it needs there."""

    kind: SharedHelper
    slot: Slot


def add_slot_helper(name: str, points: Array, rows: list[dict[str, Any]]) -> Object:
    """Add a helper object whose vertices are `points`, of shape (slots, 4, 3).

    `rows` has the attributes of each slot. Row N is stored on vertex N, for `SlotTree.read_row`.
    """
    columns = {}
    for attribute in rows[0]:
        columns[attribute] = np.array([row[attribute] for row in rows])
    return new_helper(name, build_table_mesh(name, points.reshape(-1, 3), columns))


def add_scale_group(helper: Object, index: int) -> None:
    """Put a slot's fourth vertex in a vertex group, so that `attach_to_slot` scales its child."""
    group = helper.vertex_groups.new(name=str(index))
    group.add([index * VERTICES_PER_SLOT + 3], 1, "REPLACE")


class SlotTree(GeometryTree):
    """A helper's node group. It works on one point for each slot, then moves the slots there."""

    def __init__(self, name: str, slot_count: int) -> None:
        super().__init__(Tree.group(f"Shield Cast {name}", "GeometryNodeTree").tree)
        write_metadata(self.tree, Role.NODES)
        self.mesh = self.input("Geometry", "Geometry")
        self.points = self.step("Points", {"Count": slot_count})

    def read_row(self, attribute: str, data_type: str = "FLOAT") -> Value:
        """Return a field that gives each of `points` an attribute from its slot's row."""
        return self.look_up(self.mesh, attribute, self.index, data_type)

    def finish_with_poses(self, poses: Value, nearby: list[Object]) -> NodeTree:
        """End the group with nodes that move each slot to its pose, and return the group.

        `poses` has a point for each slot, with the attributes "across" (its X axis), "normal" (its
        Z axis) and, for a slot with a scale group, "scale". The triangles get a size that suits the
        `nearby` objects.
        """
        slot = (self.index / VERTICES_PER_SLOT).floor()
        corner = self.math("MODULO", self.index, VERTICES_PER_SLOT)
        centre = self.sample(poses, self.position, slot)
        x_axis = self.look_up(poses, "across", slot, VECTOR)
        z_axis = self.look_up(poses, "normal", slot, VECTOR)
        scale = self.look_up(poses, "scale", slot, VECTOR)
        # Blender puts the child in the middle of the triangle, with X along its first edge. So the
        # corners go to (-1, -1), (1, -1) and (0, 2).
        is_tip = corner > 1.5
        along_x = (2 * corner - 1) * (1 - is_tip)
        along_y = 3 * is_tip - 1
        offset = x_axis * along_x + z_axis.cross(x_axis) * along_y
        triangle = centre + offset * find_working_size(nearby)
        is_scale_vertex = corner > 2.5
        return self.finish_geometry(
            self.place(self.mesh, self.switch(is_scale_vertex, triangle, scale))
        )


def find_working_size(objects: list[Object]) -> float:
    """Return a length that 32-bit floats still resolve well anywhere on `objects`."""
    size = 1.0
    for obj in objects:
        size = max(size, max(as_triple(obj.dimensions)) / 10)
    return size


def attach_to_slot(child: Object, helper: Object, index: int) -> None:
    """Parent `child` to a slot's triangle, and scale it too if the slot has a scale group."""
    first = index * VERTICES_PER_SLOT
    remove_constraints(child, find_scale_constraints(child))
    child.parent = helper
    child.parent_type = "VERTEX_3"
    child.parent_vertices = (first, first + 1, first + 2)  # pyright: ignore[reportAttributeAccessIssue]
    scale_group = helper.vertex_groups.get(str(index))
    if scale_group:
        # The vertex's location becomes the scale, one to one.
        ranges = {}
        for axis in "xyz":
            ranges |= {f"from_max_{axis}": 1, f"to_min_{axis}_scale": 0, f"to_max_{axis}_scale": 1}
        constrain(
            child,
            "TRANSFORM",
            helper,
            subtarget=scale_group.name,
            map_to="SCALE",
            mix_mode_scale="MULTIPLY",
            use_motion_extrapolate=True,
            **ranges,
        )
    hold_helpers(child, [helper])


def find_slot(child: Object) -> tuple[Object, int] | None:
    """Return the helper that `child` is parented to and the index of its slot, or None."""
    if not child.parent or get_role(child.parent) != Role.HELPER:
        return None
    return child.parent, np.array(child.parent_vertices)[0] // VERTICES_PER_SLOT


def find_scale_constraints(child: Object) -> list[Constraint]:
    """Return the constraints that `attach_to_slot` added to `child`."""
    return find_constraints_to(child, {"TRANSFORM"}, get_helpers(child))


def drive_offset_and_roll(result: Object, rotation: Euler) -> None:
    """Let a result's "offset" and "roll" properties lift it off its slot, and spin it there.

    `rotation` is the result's fixed rotation on the slot. The offset and the roll act along and
    about the Z axis that it gives.
    """
    result.rotation_euler = (0, 0, 0)
    result.delta_rotation_euler = rotation
    inputs = make_custom_property_inputs(result, "offset", "roll")
    result.location = (0, 0, 0)
    z_axis = as_triple(get_matrix_column(rotation.to_matrix(), 2))
    for index, component in enumerate(z_axis):
        if component:
            drive(result, "location", index, f"offset*{component:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)
