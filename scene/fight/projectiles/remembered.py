"""The artist's own shots as the last solve left them, for a note that does not touch them."""

from collections.abc import Sequence

from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.paths import Paths
from .base import PathOverride, Shot, Shots


class RememberedShots(Shots):
    """They have only their names. Their impacts and their path overrides stay as they are."""

    CAN_JUMP = False

    def __init__(self, shots: Sequence[Shot], lives: Array) -> None:
        self._shots = shots
        self._lives = lives
        self.count = len(shots)

    def shot(self, number: int) -> Shot:
        return self._shots[number]

    def objects(self) -> list[Object]:
        return [shot.object for shot in self._shots]

    def lives(self) -> Array:
        return self._lives

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        return []

    @staticmethod
    def blocks_on(obj: Object) -> list[PathOverride]:
        return []
