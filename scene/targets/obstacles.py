"""Targets as shots meet them: copied out of Blender at one moment, and swept to the next."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from bpy.types import Object

from ...solvers.checks import Array

Part = tuple[Object, int]
"""A target and which of its meshes."""


@dataclass(frozen=True)
class Spot:
    """A triangle that moves with a target: three vertices of a mesh, or points on a volume."""

    part: Part
    corners: Array
    weights: Array


@dataclass(frozen=True)
class Contact:
    path: int
    fraction: float
    """How far through the step."""
    spot: Spot
    corners: Array
    """The spot's triangle in the world at that moment, wound to face the way a result should."""


class Obstacles(ABC):
    @abstractmethod
    def contacts(self, earlier: Any, starts: Array, ends: Array) -> Iterator[Contact]:
        """Where points that went from `starts` to `ends` since `earlier` touched each target.

        `earlier` is of the same kind.
        """

    @abstractmethod
    def corners_of(self, spot: Spot) -> Array | None:
        """(3, 3) in the world; None if the target is not here, or has lost those vertices."""
