"""Helpers that many results share. Nodes move four vertices for each, which are its slot.

Three make a triangle, to which the result is parented. The fourth is its scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Constraint, NodeTree, Object
from mathutils import Euler

from ...solvers.checks import Array
from ..blender.animation import constrain, constraints_to, drive, remove_constraints, value_of
from ..blender.arrays import column, table_mesh, triple
from ..blender.nodes import GeometryTree, Value
from ..core.helpers import helpers_of, hold_helpers, new_helper
from ..core.stamps import Role, role_of, stamp
from ..older.stamps import Entries

SLOTS = "SEATS"
"""The purpose of such a helper's node group, as files store it."""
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
    def build(self, slots: list[Slot]) -> list[tuple[Object, list[Slot]]]:
        """The helpers, each with its slots in order."""


def slot_mesh(name: str, points: Array, columns: Mapping[str, Array]) -> Object:
    """A helper whose first vertices also hold `columns`, a row for each slot."""
    return new_helper(name, table_mesh(name, points, columns))


def slot_group(name: str) -> tuple[GeometryTree, Value]:
    tree, geometry = GeometryTree.modifier_group(name)
    stamp(tree.tree, Role.NODES, purpose=SLOTS, edition=1)
    return tree, geometry


def fill_slots(tree: GeometryTree, mesh: Value, poses: Value, size: float) -> NodeTree:
    """Ends the group. `poses` has a point for each slot, with "across", "normal" and "scale"."""
    slot = (tree.index / VERTICES).floor()
    corner = tree.math("MODULO", tree.index, VERTICES)
    centre = tree.sample(poses, tree.position, slot, "FLOAT_VECTOR")
    x, z, scale = (
        tree.look_up(poses, name, slot, "FLOAT_VECTOR") for name in ("across", "normal", "scale")
    )
    # Blender puts the child in the middle of the triangle, with X along its first edge.
    is_tip = corner > 1.5
    along_x = (2 * corner - 1) * (1 - is_tip)
    along_y = 3 * is_tip - 1
    triangle = centre + (x * along_x + z.cross(x) * along_y) * size
    return tree.give(tree.place(mesh, tree.switch(corner > 2.5, triangle, scale)))


def attach(child: Object, helper: Object, number: int) -> None:
    first = number * VERTICES
    remove_constraints(child, scale_constraints(child))
    child.parent = helper
    child.parent_type = "VERTEX_3"
    child.parent_vertices = (first, first + 1, first + 2)  # pyright: ignore[reportAttributeAccessIssue]
    if group := helper.vertex_groups.get(str(number)):
        limits = {
            f"{side}_max_{axis}{kind}": 1
            for axis in "xyz"
            for side, kind in (("from", ""), ("to", "_scale"))
        }
        limits |= {f"to_min_{axis}_scale": 0 for axis in "xyz"}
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
    inputs = {name: value_of(result, f'["{name}"]') for name in ("offset", "roll")}
    result.location = (0, 0, 0)
    for index, part in enumerate(triple(column(turn.to_matrix(), 2))):
        if part:
            drive(result, "location", index, f"offset*{part:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)


def leave_helpers(result: Object) -> None:
    remove_constraints(result, scale_constraints(result))
    if slot_of(result):
        result.parent = None
    hold_helpers(result, [])
