"""Wear: a layer of nodes that cracks a shield, and takes it away while it is broken.

One helper holds the blows, and the charge that they leave. The shield's own fields and keys are
never touched.
"""

import math
from bisect import bisect_right
from functools import cached_property
from typing import Self

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ....solvers.vectors import length
from ....solvers.wear import Charge, DamageEvent, replay_damage
from ...common.arrays import read_rows, table_mesh
from ...common.helpers import (
    ensure_node_group,
    modifiers_for,
    new_helper,
    remove_with_table,
    table_of,
)
from ...common.metadata import is_volume
from ...common.nodes import VECTOR, GeometryTree, Value, add_modifier
from .materials import CRACK_CENTRE, CRACK_REACH, WORN
from .node_savings import capture_fields
from .shaping import has_look

WEAR = "WEAR"
CUE = "_break_frame"
"""The field that Break Here sets."""
BLOW = np.dtype(
    [
        *((name, float, 3) for name in ("place", "velocity")),
        *((name, float) for name in (*DamageEvent._fields, "shard_speed")),
    ]
)
"""Its place is in the shield's own space. The shot's velocity is in the world, for each frame."""
MOMENT = 0.01
"""In frames: times that are nearer than this count as one."""
_SPAN = np.dtype(
    [(name, float) for name in ("since", "level", "gain", "wait", "back", "healed", "until")]
)
"""The charge from one blow until the next, and when that blow's cracks are gone."""
_FORMING = 7
"""The frames in which a shield forms again. It blocks once it is whole."""
_NEVER = 1e9


class Wear:
    """What has happened to one shield."""

    def __init__(self, blows: Array, cue: float = math.inf) -> None:
        self.blows = blows[blows["frame"].argsort(kind="stable")]
        self.cue = cue

    @classmethod
    def on(cls, obj: Object) -> Self:
        return cls(read_rows(table_of(obj, WEAR, "Blows"), BLOW, "place")[:-1], cue_of(obj))

    def plain_blows(self) -> list[DamageEvent]:
        return [DamageEvent(*row) for row in self.blows[list(DamageEvent._fields)].tolist()]

    @cached_property
    def states(self) -> list[tuple[Charge, int]]:
        return replay_damage(self.plain_blows(), self.cue)

    @property
    def breaks(self) -> list[tuple[Charge, int]]:
        return [(charge, place) for charge, place in self.states if not charge.level]

    @cached_property
    def spans(self) -> Array:
        """One for each blow, and one more for a cue. Those that changed nothing never come."""
        spans = np.full(len(self.blows) + 1, _NEVER, _SPAN)
        healed = until = _NEVER
        for charge, place in reversed(self.states):
            back = min(charge.full_again, _NEVER)
            healed = charge.since if not charge.level else back if back < until else healed
            spans[place] = (
                charge.since,
                charge.level,
                charge.rate,
                charge.delay,
                back,
                healed,
                until,
            )
            until = charge.since
        return spans

    def last_blow(self, frame: float) -> Array:
        """Zeros if there has been none."""
        return np.append(np.zeros(1, BLOW), self.blows[self.blows["frame"] < frame + MOMENT])[-1]

    def crack_centres(self, frame: float, points: Array) -> Array:
        """For each point, the nearest hit whose cracks show as it breaks; or the last hit."""
        spans = self.spans[:-1]
        hits = self.blows["place"][(spans["since"] < frame) & (spans["healed"] >= frame)]
        if not len(hits):
            hits = self.last_blow(frame)["place"][None]
        return hits[length((points - hits[:, None]).T).argmin(axis=1)]

    def charge_at(self, frame: float) -> float:
        return self._state_at(frame).at(frame)

    def formed_at(self, frame: float) -> float:
        """From 0 while it is broken to 1 when it is whole."""
        charge = self._state_at(frame)
        if not charge.is_broken(frame):
            return 1.0
        return max(1 - (charge.full_again - frame) / _forming(charge), 0)

    def gaps(self) -> list[tuple[float, float]]:
        """When it breaks and when it is back, each time."""
        return [(charge.since, charge.full_again) for charge, _ in self.breaks]

    def _state_at(self, frame: float) -> Charge:
        done = bisect_right(self.states, frame, key=lambda state: state[0].since)
        return self.states[done - 1][0] if done else Charge()


def cue_of(obj: Object) -> float:
    return obj.get(CUE, math.inf)


def set_cue(obj: Object, frame: float | None) -> None:
    obj.pop(CUE, None)
    if frame is not None:
        obj[CUE] = frame


def can_wear(obj: Object) -> bool:
    return has_look(obj) and not obj.library


def is_worn(obj: Object) -> bool:
    return bool(modifiers_for(obj, WEAR))


def is_broken_now(obj: Object) -> bool:
    return is_worn(obj) and Wear.on(obj).formed_at(bpy.context.scene.frame_current_final) < 1


def show_wear(obj: Object, wear: Wear) -> None:
    """On a shield that has none."""
    if not wear.states:
        return
    rows = np.append(wear.blows, np.zeros(1, BLOW))
    columns = {name: own[name] for own in (rows, wear.spans) for name in own.dtype.names or ()}
    name = f"Wear {obj.name}"
    helper = new_helper(name, table_mesh(name, rows["place"], columns))
    inputs = {"Blows": helper, "Is a Field": is_volume(obj)}
    add_modifier(obj, "Wear", ensure_node_group(WEAR, 3, _build), inputs)


def remove_wear(obj: Object) -> None:
    remove_with_table(obj, WEAR, "Blows")


def _forming(charge: Charge) -> float:
    return min(_FORMING, 1 / charge.rate) if charge.rate else _FORMING


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Wear")
    table = tree.object_info(tree.input("Blows", "Object", "A vertex for each"))["Geometry"]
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
    unformed = is_broken * (frames_until_back * gain.max(1 / _FORMING)).min(1)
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
    return tree.give(tree.switch(row_from_one * (worn + is_broken), geometry, mesh))


def _store_cracks(tree: GeometryTree, mesh: Value, cracks: Value, full_reach: Value) -> Value:
    """Tell each face which of the points in `cracks` is nearest, and how far that has spread."""
    nearest = tree.step("SampleNearest", {"Geometry": cracks})
    mesh, (nearest,) = capture_fields(tree, mesh, [nearest], "FACE")
    spread = ((tree.frame + 0.7 - tree.attribute("since")) / 4).min(1) ** 0.5
    centre = tree.sample(cracks, tree.position, nearest)
    reach = tree.sample(cracks, full_reach * spread, nearest)
    mesh = tree.store(mesh, CRACK_CENTRE, centre, VECTOR, "FACE")
    return tree.store(mesh, CRACK_REACH, reach, domain="FACE")
