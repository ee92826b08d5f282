"""Builds the hidden mesh object whose Geometry Nodes carry all the live pins on one skin.

Each pin has a slot (see slots.py), and its `Pinned` motion is that slot's request.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import NodeTree, Object

from ..common.formats import Entries
from ..common.helpers import borrow_rest_position
from ..common.modifiers import add_modifier
from ..common.nodes import VECTOR, Value
from .slots import VERTICES_PER_SLOT, SharedHelper, Slot, SlotTree, add_slot_helper


@dataclass(frozen=True)
class PinHelper(SharedHelper):
    """The kind of helper that moves each slot to a spot of `skin`."""

    skin: Object

    def describe_inputs(self, children: list[Object]) -> Entries:
        """Return the skin, which is all that the nodes read."""
        return {"skin": self.skin}

    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        """Build one helper for all the slots."""
        points = np.zeros((len(slots), VERTICES_PER_SLOT, 3))
        rows = [_build_row(slot) for slot in slots]
        helper = add_slot_helper(f"Pins {self.skin.name}", points, rows)
        vertex_counts = {slot.request.spot.vertex_count for slot in slots if slot.request.rest}
        if vertex_counts:
            borrow_rest_position(helper, self.skin)
        add_modifier(helper, "Pins", self._build_node_group(len(slots), vertex_counts))
        return {helper: slots}

    def _build_node_group(self, slot_count: int, vertex_counts: set[int]) -> NodeTree:
        """Build nodes that find each spot by its vertices' indices, or by their rest positions.

        `vertex_counts` are those that the skin had when the pins with rest positions were made.
        """
        tree = SlotTree("Pins", slot_count)
        info = tree.object_info(self.skin)
        skin = info["Geometry"]

        def build_poses(corners: list[Value], to_posed_skin: Callable[[Value], Value]) -> Value:
            u, v, w = tree.read_row("weights", VECTOR).xyz()
            spot = corners[0] * u + corners[1] * v + corners[2] * w
            location = to_posed_skin(spot).transform_point(info["Transform"])
            a, b, c = [
                to_posed_skin(corner).transform_point(info["Transform"]) for corner in corners
            ]
            x_axis = (b - a).unit()
            normal = x_axis.cross((c - a).unit()).unit()
            return tree.place(tree.store_all(tree.points, across=x_axis, normal=normal), location)

        vertices = [tree.read_row(f"vertex {corner}", "INT") for corner in range(3)]
        posed_corners = [tree.sample(skin, tree.position, vertex) for vertex in vertices]
        poses_by_index = build_poses(posed_corners, lambda point: point)
        if not vertex_counts:
            return tree.finish_with_poses(poses_by_index, [self.skin])

        # After an edit, or at another level of Subdivision, the spot is found where it rests.
        skin_at_rest = tree.store_all(skin, posed=tree.position)
        skin_at_rest = tree.place(skin_at_rest, tree.attribute("rest_position", VECTOR))

        def sample_posed_position(rest_position: Value) -> Value:
            inputs = {
                "Mesh": skin_at_rest,
                "Value": tree.attribute("posed", VECTOR),
                "Sample Position": rest_position,
            }
            return tree.step("SampleNearestSurface", inputs, data_type=VECTOR)

        rest_corners = [tree.read_row(f"rest {corner}", VECTOR) for corner in range(3)]
        # If the pins were made at different counts, no count makes all of their indices right.
        count_when_pinned = max(vertex_counts) if len(vertex_counts) == 1 else -1
        are_indices_valid = abs(tree.count(skin) - count_when_pinned) < 0.5
        poses_by_rest = build_poses(rest_corners, sample_posed_position)
        poses = tree.switch(are_indices_valid, poses_by_rest, poses_by_index)
        return tree.finish_with_poses(poses, [self.skin])


def _build_row(slot: Slot) -> dict[str, Any]:
    """Return the attributes from which the nodes read one pin."""
    pin = slot.request.spot
    rest_corners = np.reshape(slot.request.rest or [0.0] * 9, (3, 3))
    row = {"weights": pin.weights}
    for corner in range(3):
        row[f"vertex {corner}"] = pin.vertices[corner]
        row[f"rest {corner}"] = rest_corners[corner]
    return row
