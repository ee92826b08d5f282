"""The motion of a result that stays where it was solved."""

from dataclasses import dataclass
from typing import Self

from bpy.types import Object

from .base import Motion, Recipe


@dataclass(frozen=True)
class Still(Motion):
    KIND = "STILL"

    def start(self, result: Object, recipe: Recipe) -> Self:
        return self

    def stop(self, result: Object, recipe: Recipe) -> None:
        pass

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        return set()

    def status(self) -> None:
        return None
