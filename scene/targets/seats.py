"""Helpers that many results share. Nodes move four vertices for each, and the result rides on them.

Three make a triangle, to which the result is parented. The fourth is its scale.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from bpy.types import Constraint, NodeTree, Object
from mathutils import Euler

from ...solvers.checks import Array
from ..blender.arrays import column, triple
from ..blender.attributes import table_mesh
from ..blender.drivers import constrain, constraints_to, drive, remove_constraints, value_of
from ..blender.geometry_nodes import GeometryTree
from ..blender.nodes import Value
from ..model.migrations import Entries
from ..model.stamps import Role, role_of, stamp
from ..results.helpers import helpers_of, hold_helpers, new_helper

SEATS = "SEATS"
"""The purpose of such a helper's node group."""
VERTICES = 4


class Seat(NamedTuple):
    """One result's part in a helper."""

    rider: Object
    """The result, or an empty that stands in for its source."""
    wish: Any
    """A dataclass: what the nodes are to work out for it."""


class Rig(ABC):
    """A kind of helper. Results whose rigs are equal share one."""

    @abstractmethod
    def plan(self, riders: list[Object]) -> Entries:
        """What the helper rests on, beside its seats. When this changes, it is built again."""

    @abstractmethod
    def build(self, seats: list[Seat]) -> list[tuple[Object, list[Seat]]]:
        """The helpers, each with its seats in order."""


def seat_mesh(name: str, points: Array, columns: Mapping[str, Array]) -> Object:
    """A helper whose first vertices also hold `columns`, a row for each seat."""
    return new_helper(name, table_mesh(name, points, columns))


def seat_group(name: str) -> tuple[GeometryTree, Value]:
    tree, geometry = GeometryTree.modifier_group(name)
    stamp(tree.tree, Role.NODES, purpose=SEATS, edition=1)
    return tree, geometry


def seated(tree: GeometryTree, mesh: Value, poses: Value, size: float) -> NodeTree:
    """Ends the group. `poses` has a point for each seat, with "across", "normal" and "scale"."""
    seat, corner = (tree.index / VERTICES).floor(), tree.math("MODULO", tree.index, VERTICES)
    centre = tree.sample(poses, tree.position, seat, "FLOAT_VECTOR")
    x, z, scale = (
        tree.look_up(poses, name, seat, "FLOAT_VECTOR") for name in ("across", "normal", "scale")
    )
    # Blender puts the child in the middle of the triangle, with X along its first edge.
    is_tip = corner > 1.5
    along_x, along_y = (2 * corner - 1) * (1 - is_tip), 3 * is_tip - 1
    triangle = centre + (x * along_x + z.cross(x) * along_y) * size
    return tree.give(tree.place(mesh, tree.switch(corner > 2.5, triangle, scale)))


def sit(rider: Object, helper: Object, number: int) -> None:
    first = number * VERTICES
    remove_constraints(rider, scale_constraints(rider))
    rider.parent, rider.parent_type = helper, "VERTEX_3"
    rider.parent_vertices = (first, first + 1, first + 2)  # pyright: ignore[reportAttributeAccessIssue]
    if group := helper.vertex_groups.get(str(number)):
        limits = {
            f"{side}_max_{axis}{kind}": 1
            for axis in "xyz"
            for side, kind in (("from", ""), ("to", "_scale"))
        }
        limits |= {f"to_min_{axis}_scale": 0 for axis in "xyz"}
        constrain(
            rider,
            "TRANSFORM",
            helper,
            subtarget=group.name,
            map_to="SCALE",
            mix_mode_scale="MULTIPLY",
            use_motion_extrapolate=True,
            **limits,
        )
    hold_helpers(rider, [helper])


def seat_of(rider: Object) -> tuple[Object, int] | None:
    if not rider.parent or role_of(rider.parent) != Role.HELPER:
        return None
    return rider.parent, np.array(rider.parent_vertices)[0] // VERTICES


def scale_constraints(rider: Object) -> list[Constraint]:
    return constraints_to(rider, {"TRANSFORM"}, helpers_of(rider))


def drive_offset_and_roll(result: Object, turn: Euler) -> None:
    """For a rider, which is turned by `turn` on its seat."""
    result.rotation_euler, result.delta_rotation_euler = (0, 0, 0), turn
    inputs = {name: value_of(result, f'["{name}"]') for name in ("offset", "roll")}
    result.location = (0, 0, 0)
    for index, part in enumerate(triple(column(turn.to_matrix(), 2))):
        if part:
            drive(result, "location", index, f"offset*{part:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)


def leave_helpers(result: Object) -> None:
    remove_constraints(result, scale_constraints(result))
    if seat_of(result):
        result.parent = None
    hold_helpers(result, [])
