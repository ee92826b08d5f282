"""The artist's own shots as the last solve left them, for a note that does not touch them."""

from collections.abc import Sequence

from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.paths import Paths
from .base import PathOverride, Shot, Shots


class RememberedShots(Shots):
    """Holds only the shots' names and lives. Their impacts and path overrides stay as they are."""

    CAN_JUMP = False

    def __init__(self, shots: Sequence[Shot], lives: Array) -> None:
        self._shots = shots
        self._lives = lives
        self.count = len(shots)

    def get_shot(self, number: int) -> Shot:
        """Return the shot that has this number."""
        return self._shots[number]

    def get_objects(self) -> list[Object]:
        """Return each shot's object."""
        return [shot.object for shot in self._shots]

    def get_lives(self) -> Array:
        """Return the (S, 2) times of birth and death."""
        return self._lives

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Do nothing, as the last solve's overrides are still there."""
        return []

    @staticmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return none, as they belong to the shots' real kinds."""
        return []
