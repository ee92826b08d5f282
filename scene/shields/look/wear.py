"""Wear: a modifier that cracks a shield, and takes it away while it is broken.

One helper holds the damage events, and the charge that they leave. The shield's own custom
properties and keys are never touched.
"""

import math
from bisect import bisect_right
from functools import cached_property
from typing import Self

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ....solvers.look.cracks import build_spans, find_nearest_centres, find_open_cracks
from ....solvers.wear import Charge, DamageEvent, replay_damage
from ...common.arrays import build_table_mesh, read_rows
from ...common.helpers import (
    ensure_node_group,
    find_input_table,
    find_modifiers,
    new_helper,
    remove_with_table,
)
from ...common.metadata import is_volume
from ...common.modifiers import add_modifier
from ...common.nodes import VECTOR, GeometryTree, Value
from .materials import CRACK_CENTRE, CRACK_REACH, WORN
from .node_savings import capture_fields
from .shaping import has_look

WEAR = "WEAR"
"""The purpose of the modifier's node group."""
BREAK_FRAME = "_break_frame"
"""The custom property that Break Here sets."""
DAMAGE_ROW = np.dtype(
    [
        ("place", float, 3),
        ("velocity", float, 3),
        *((name, float) for name in DamageEvent._fields),
        ("shard_speed", float),
    ]
)
"""A `DamageEvent`, with what its cracks and shards need.

Its `place` is in the shield's own space. The shot's `velocity` is in the world, in units a frame.
"""
SAME_MOMENT = 0.01
"""Times that are nearer than this, in frames, count as one."""

_TABLE_INPUT = "Blows"
_FORMING_FRAMES = 7
"""How long a shield takes to form again. It blocks once it is whole."""


class Wear:
    """The damage that one shield takes, and its charge over time. All times are frames."""

    def __init__(self, events: Array, break_frame: float = math.inf) -> None:
        """Take (N,) DAMAGE_ROW rows in any order, and the frame that Break Here set."""
        self.events = events[events["frame"].argsort(kind="stable")]
        self.break_frame = break_frame

    @classmethod
    def on(cls, obj: Object) -> Self:
        """Read the wear that an object shows. One that shows none has no events."""
        rows = read_rows(find_input_table(obj, WEAR, _TABLE_INPUT), DAMAGE_ROW, "place")
        # The last row is no hit: it holds the span that follows Break Here.
        return cls(rows[:-1], read_break_frame(obj))

    @cached_property
    def states(self) -> list[tuple[Charge, int]]:
        """The charge after each change, with the row of its event, or -1 for Break Here."""
        rows = self.events[list(DamageEvent._fields)].tolist()
        return replay_damage([DamageEvent(*row) for row in rows], self.break_frame)

    @property
    def breaks(self) -> list[tuple[Charge, int]]:
        """The states in which the shield has just broken."""
        return [(charge, row) for charge, row in self.states if not charge.level]

    @cached_property
    def spans(self) -> Array:
        """The states as (N + 1,) SPAN rows: one for each event, and one for Break Here."""
        return build_spans(self.states, len(self.events))

    def find_last_event(self, frame: float) -> Array:
        """Return the row of the latest event up to `frame`, or zeros if there has been none."""
        earlier = self.events[self.events["frame"] < frame + SAME_MOMENT]
        return np.append(np.zeros(1, DAMAGE_ROW), earlier)[-1]

    def find_crack_centres(self, frame: float, points: Array) -> Array:
        """Return for each of (N, 3) points the nearest hit whose cracks show as `frame` comes.

        With no cracks, that is the last hit. All are in the shield's own space.
        """
        centres = self.events["place"][find_open_cracks(self.spans[:-1], frame)]
        if not len(centres):
            centres = self.find_last_event(frame)["place"][None]
        return find_nearest_centres(points, centres)

    def read_charge_at(self, frame: float) -> float:
        """Return what the shield has left on `frame`, from 0 to 1."""
        return self._find_state(frame).at(frame)

    def formed_at(self, frame: float) -> float:
        """Return how far the shield has formed: from 0 while it is broken to 1 when it is whole."""
        charge = self._find_state(frame)
        if not charge.is_broken(frame):
            return 1.0
        forming_frames = min(_FORMING_FRAMES, 1 / charge.rate) if charge.rate else _FORMING_FRAMES
        return max(1 - (charge.full_again - frame) / forming_frames, 0)

    def list_gaps(self) -> list[tuple[float, float]]:
        """Return for each break its frame, and the frame on which the shield is back."""
        return [(charge.since, charge.full_again) for charge, _ in self.breaks]

    def _find_state(self, frame: float) -> Charge:
        begun = bisect_right(self.states, frame, key=lambda state: state[0].since)
        return self.states[begun - 1][0] if begun else Charge()


def read_break_frame(obj: Object) -> float:
    """Return the frame that Break Here set on a shield, or infinity."""
    return obj.get(BREAK_FRAME, math.inf)


def set_break_frame(obj: Object, frame: float | None) -> None:
    """Store the frame on which a shield is to break, or with None take it away."""
    obj.pop(BREAK_FRAME, None)
    if frame is not None:
        obj[BREAK_FRAME] = frame


def can_wear(obj: Object) -> bool:
    """Return whether this is a shield or a force field that modifiers can be added to."""
    return has_look(obj) and not obj.library


def is_worn(obj: Object) -> bool:
    """Return whether the object has the Wear modifier."""
    return bool(find_modifiers(obj, WEAR))


def is_broken_now(obj: Object) -> bool:
    """Return whether the object is broken, or still forming again, on the current frame."""
    return is_worn(obj) and Wear.on(obj).formed_at(bpy.context.scene.frame_current_final) < 1


def show_wear(obj: Object, wear: Wear) -> None:
    """Add the Wear modifier to a shield that has none, unless `wear` never changes its charge."""
    if not wear.states:
        return
    rows = np.append(wear.events, np.zeros(1, DAMAGE_ROW))
    columns = {}
    for table in (rows, wear.spans):
        for column_name in table.dtype.names or ():
            columns[column_name] = table[column_name]
    name = f"Wear {obj.name}"
    helper = new_helper(name, build_table_mesh(name, rows["place"], columns))
    inputs = {_TABLE_INPUT: helper, "Is a Field": is_volume(obj)}
    add_modifier(obj, "Wear", ensure_node_group(WEAR, 3, _build_wear_group), inputs)


def remove_wear(obj: Object) -> None:
    """Remove the object's Wear modifier and its helper, if it has them."""
    remove_with_table(obj, WEAR, _TABLE_INPUT)


def _build_wear_group() -> NodeTree:
    """Build nodes that restate `Wear.read_charge_at` and `Wear.formed_at` on the table of spans."""
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Wear")
    table = tree.object_info(tree.input(_TABLE_INPUT, "Object", "A vertex for each"))["Geometry"]
    is_field = tree.input("Is a Field", "Bool", "It forms from the floor up, and does not grow")
    has_begun = 1 - (tree.attribute("since") > tree.frame)

    # At most one span holds the current frame. With none, the row is -1 and reads as zeros.
    is_current = has_begun * (tree.attribute("until") > tree.frame)
    inputs = {"Geometry": table, "Attribute": (tree.index + 1) * is_current}
    row_from_one = tree.node("GeometryNodeAttributeStatistic", inputs)["Max"]
    row = row_from_one - 1
    since = tree.look_up(table, "since", row)
    level = tree.look_up(table, "level", row)
    gain = tree.look_up(table, "gain", row)
    wait = tree.look_up(table, "wait", row)
    frames_until_back = tree.look_up(table, "back", row) - tree.frame

    worn = (1 - level - gain * (tree.frame - since - wait).max(0)).max(0)
    is_broken = (level < 1e-7) * (frames_until_back > 0)
    unformed = is_broken * (frames_until_back * gain.max(1 / _FORMING_FRAMES)).min(1)
    # It stutters on more frames, and more deeply, the more it is worn.
    noise = tree.node("ShaderNodeTexWhiteNoise", {"W": tree.frame.floor()}, noise_dimensions="1D")
    flicker = (worn * 0.9 - noise["Value"]).max(0)

    cracks = tree.delete(table, 1 - has_begun * (tree.attribute("healed") > tree.frame))
    full_reach = (0.1 + 0.6 * worn) * (1 + 0.7 * is_field) * (worn * 8).min(1)
    mesh = _store_cracks(tree, geometry, cracks, full_reach)
    standing_look = tree.vector(worn, flicker, 0)
    broken_look = tree.vector(0, 0, unformed * is_field)
    mesh = tree.store(mesh, WORN, tree.switch(is_broken, standing_look, broken_look), VECTOR)

    growing = tree.place(mesh, tree.position * (1 - unformed**2 * (1 - is_field)))
    mesh = tree.switch(is_broken, mesh, tree.switch(unformed < 1, None, growing))
    return tree.finish_geometry(tree.switch(row_from_one * (worn + is_broken), geometry, mesh))


def _store_cracks(tree: GeometryTree, mesh: Value, cracks: Value, full_reach: Value) -> Value:
    """Tell each face which of the points in `cracks` is nearest, and how far that has spread."""
    nearest = tree.step("SampleNearest", {"Geometry": cracks})
    mesh, (nearest,) = capture_fields(tree, mesh, [nearest], "FACE")
    spread = ((tree.frame + 0.7 - tree.attribute("since")) / 4).min(1) ** 0.5
    centre = tree.sample(cracks, tree.position, nearest)
    reach = tree.sample(cracks, full_reach * spread, nearest)
    mesh = tree.store(mesh, CRACK_CENTRE, centre, VECTOR, "FACE")
    return tree.store(mesh, CRACK_REACH, reach, domain="FACE")
