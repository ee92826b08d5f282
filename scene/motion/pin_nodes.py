"""One helper follows all the pins on a mesh."""

from dataclasses import dataclass

import numpy as np
from bpy.types import NodeTree, Object

from ..blender.arrays import triple
from ..blender.geometry_nodes import add_modifier
from ..blender.nodes import Value
from ..model.migrations import Entries
from ..results.helpers import borrow_rest_position
from .pins import vertex_count
from .slots import VERTICES, Rig, Slot, fill_slots, slot_group, slot_mesh

_VECTOR = "FLOAT_VECTOR"


@dataclass(frozen=True)
class PinRig(Rig):
    skin: Object

    def plan(self, children: list[Object]) -> Entries:
        return {"skin": self.skin}

    def build(self, slots: list[Slot]) -> list[tuple[Object, list[Slot]]]:
        spots = [slot.wish.spot for slot in slots]
        rests = np.array([slot.wish.rest or [0.0] * 9 for slot in slots]).reshape(-1, 3, 3)
        columns = {
            "weights": np.array([spot.weights for spot in spots]),
            # Zero says that the pin has no rest positions to fall back on.
            "count": np.array(
                [vertex_count(slot.wish.spot) * bool(slot.wish.rest) for slot in slots]
            ),
        }
        for corner in range(3):
            columns[f"vertex {corner}"] = np.array([spot.vertices[corner] for spot in spots])
            columns[f"rest {corner}"] = rests[:, corner]
        helper = slot_mesh(f"Pins {self.skin.name}", np.zeros((len(slots) * VERTICES, 3)), columns)
        if columns["count"].any():
            borrow_rest_position(helper, self.skin)
        add_modifier(helper, "Pins", self._group(len(slots), set(columns["count"].tolist()) - {0}))
        return [(helper, slots)]

    def _group(self, count: int, vertex_counts: set[int]) -> NodeTree:
        tree, mesh = slot_group("Shield Cast Pins")
        info = tree.object_info(self.skin)
        skin = info["Geometry"]

        def wish(name: str, kind: str) -> Value:
            return tree.look_up(mesh, name, tree.index, kind)

        def between(corners: list[Value]) -> Value:
            a, b, c = wish("weights", _VECTOR).xyz()
            return corners[0] * a + corners[1] * b + corners[2] * c

        def poses(point: Value, corners: list[Value]) -> Value:
            point, a, b, c = (
                tree.function("TransformPoint", p, info["Transform"]).first
                for p in (point, *corners)
            )
            points = tree.step("Points", {"Count": count, "Position": point})
            points = tree.store(points, "across", (b - a).unit(), _VECTOR)
            return tree.store(
                points, "normal", (b - a).unit().cross((c - a).unit()).unit(), _VECTOR
            )

        corners = [
            tree.sample(skin, tree.position, wish(f"vertex {n}", "INT"), _VECTOR) for n in range(3)
        ]
        found = poses(between(corners), corners)
        if vertex_counts:
            # At another level of Subdivision, as in a render, the spot is found by where it rests.
            at_rest = tree.place(
                tree.store(skin, "posed", tree.position, _VECTOR),
                tree.attribute("rest_position", _VECTOR),
            )

            def posed(rest: Value) -> Value:
                inputs = {
                    "Mesh": at_rest,
                    "Value": tree.attribute("posed", _VECTOR),
                    "Sample Position": rest,
                }
                return tree.step("SampleNearestSurface", inputs, data_type=_VECTOR)

            rests = [wish(f"rest {n}", _VECTOR) for n in range(3)]
            is_as_pinned = (abs(tree.count(skin) - max(vertex_counts)) < 0.5) * float(
                len(vertex_counts) == 1
            )
            found = tree.switch(
                is_as_pinned, poses(posed(between(rests)), list(map(posed, rests))), found
            )
        return fill_slots(tree, mesh, found, max(1.0, max(triple(self.skin.dimensions)) / 10))
