"""Helpers that many results share. Nodes move four vertices for each, which are its slot.

Three make a triangle, to which the result is parented. The fourth is its scale.
"""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Constraint, NodeTree, Object
from mathutils import Euler

from ...solvers.checks import Array
from ..common.animation import constrain, constraints_to, drive, fields_of, remove_constraints
from ..common.arrays import column, table_mesh, triple
from ..common.formats import Entries
from ..common.helpers import helpers_of, hold_helpers, new_helper
from ..common.metadata import Role, role_of, write_metadata
from ..common.nodes import VECTOR, GeometryTree, Tree, Value

VERTICES = 4


class Slot(NamedTuple):
    """One result's part in a helper."""

    child: Object
    """The result, or an empty that stands in for its source."""
    wish: Any
    """A dataclass: what the nodes are to work out for it."""


class SharedHelper(ABC):
    """A kind of helper. Results whose kinds are equal share one."""

    @abstractmethod
    def plan(self, children: list[Object]) -> Entries:
        """What the helper rests on, beside its slots. When this changes, it is built again."""

    @abstractmethod
    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        """The helpers, each with its slots in order."""


Sharing = tuple[SharedHelper, Slot]


def slot_mesh(name: str, points: Array, rows: list[dict[str, Any]]) -> Object:
    """A helper whose first vertices also hold `rows`, one for each slot."""
    columns = {title: np.array([row[title] for row in rows]) for title in rows[0]}
    return new_helper(name, table_mesh(name, points.reshape(-1, 3), columns))


class SlotTree(GeometryTree):
    """A helper's nodes. They work on a point for each slot, and then move the slots there."""

    def __init__(self, name: str, slots: int) -> None:
        super().__init__(Tree.group(f"Shield Cast {name}", "GeometryNodeTree").tree)
        write_metadata(self.tree, Role.NODES)
        self.mesh = self.input("Geometry", "Geometry")
        self.points = self.step("Points", {"Count": slots})

    def wish(self, title: str, kind: str = "FLOAT") -> Value:
        """From each slot's row."""
        return self.look_up(self.mesh, title, self.index, kind)

    def fill(self, poses: Value, beside: list[Object]) -> NodeTree:
        """Ends the group. `poses` are its points, with "across", "normal" and "scale"."""
        slot = (self.index / VERTICES).floor()
        corner = self.math("MODULO", self.index, VERTICES)
        centre = self.sample(poses, self.position, slot)
        x = self.look_up(poses, "across", slot, VECTOR)
        z = self.look_up(poses, "normal", slot, VECTOR)
        scale = self.look_up(poses, "scale", slot, VECTOR)
        # Blender puts the child in the middle of the triangle, with X along its first edge.
        is_tip = corner > 1.5
        along_x = (2 * corner - 1) * (1 - is_tip)
        along_y = 3 * is_tip - 1
        triangle = centre + (x * along_x + z.cross(x) * along_y) * size_beside(beside)
        return self.give(self.place(self.mesh, self.switch(corner > 2.5, triangle, scale)))


def size_beside(objects: list[Object]) -> float:
    """A length that 32-bit floats still resolve well on those objects."""
    return max([1.0, *(max(triple(obj.dimensions)) / 10 for obj in objects)])


def attach(child: Object, helper: Object, number: int) -> None:
    first = number * VERTICES
    remove_constraints(child, scale_constraints(child))
    child.parent = helper
    child.parent_type = "VERTEX_3"
    child.parent_vertices = (first, first + 1, first + 2)  # pyright: ignore[reportAttributeAccessIssue]
    if group := helper.vertex_groups.get(str(number)):
        limits = {}
        for axis in "xyz":
            limits |= {f"from_max_{axis}": 1, f"to_min_{axis}_scale": 0, f"to_max_{axis}_scale": 1}
        constrain(
            child,
            "TRANSFORM",
            helper,
            subtarget=group.name,
            map_to="SCALE",
            mix_mode_scale="MULTIPLY",
            use_motion_extrapolate=True,
            **limits,
        )
    hold_helpers(child, [helper])


def slot_of(child: Object) -> tuple[Object, int] | None:
    if not child.parent or role_of(child.parent) != Role.HELPER:
        return None
    return child.parent, np.array(child.parent_vertices)[0] // VERTICES


def scale_constraints(child: Object) -> list[Constraint]:
    return constraints_to(child, {"TRANSFORM"}, helpers_of(child))


def drive_offset_and_roll(result: Object, turn: Euler) -> None:
    """For a child, which is turned by `turn` on its slot."""
    result.rotation_euler = (0, 0, 0)
    result.delta_rotation_euler = turn
    inputs = fields_of(result, "offset", "roll")
    result.location = (0, 0, 0)
    for index, part in enumerate(triple(column(turn.to_matrix(), 2))):
        if part:
            drive(result, "location", index, f"offset*{part:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)
