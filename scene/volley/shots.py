"""The shots of a volley. They fly straight, so their places are worked out and not read."""

from contextlib import ExitStack
from typing import Self

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ..blender.data import set_until
from ..blender.lookup import mesh_of
from ..blender.nodes import inputs_of, set_input
from ..core.helpers import modifiers_for, new_helper
from ..core.stamps import Role
from ..shots.base import Block, Paths, Shot, Shots, State, numbered, thinned
from .bolts import BOLTS
from .legs import blocked_legs, leg_table, legs_in, points_at


class VolleyShots(Shots):
    CAN_JUMP = False

    def __init__(self, volley: Object, legs: Array, size: float) -> None:
        self._volley = volley
        self._legs = legs
        self.count = len(legs)
        self._sizes = np.full(self.count, size)

    @classmethod
    def of(cls, volley: Object) -> Self:
        return cls(volley, legs_in(mesh_of(volley)), volley["size"])

    def shot(self, number: int) -> Shot:
        return Shot(self._volley, number, numbered(self._volley.name, number))

    def lives(self) -> Array:
        return np.column_stack([self._legs["start"], self._legs["end"]])

    def read(self, time: float, depsgraph: Depsgraph) -> State:
        return State(points_at(self._legs, time), self._sizes, self._legs["turn"].__getitem__)

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        name = f"Legs {self._volley.name}"
        helper = new_helper(
            name, leg_table(name, blocked_legs(self._legs, thinned(paths), gone)), Role.PATH
        )
        set_shots_input(self._volley, "Blocked", helper)
        return [helper]

    @staticmethod
    def blocks_on(obj: Object) -> list[Block]:
        tables = [inputs_of(modifier)["Blocked"] for modifier in modifiers_for(obj, BOLTS)]
        return [_BlockedLegs(obj, table) for table in tables if table]


class _BlockedLegs(Block):
    def suspend(self, undo: ExitStack) -> None:
        # Nothing reads what it draws, so the search need not wait for that.
        for modifier in modifiers_for(self.owner, BOLTS):
            set_until(undo, modifier, "show_viewport", False)

    def release(self) -> None:
        set_shots_input(self.owner, "Blocked", None)


def set_shots_input(volley: Object, name: str, value: object) -> None:
    for modifier in modifiers_for(volley, BOLTS):
        set_input(modifier, name, value)


def shown_legs(volley: Object) -> Array:
    """As playback has them, blocked or not."""
    tables = [block.helper for block in VolleyShots.blocks_on(volley)]
    return legs_in(mesh_of(tables[0] if tables else volley))
