"""What a volume is fitted to, and the shape that comes of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ..results.field_meshes import Patch


class Cloud(NamedTuple):
    points: Array
    """(N, 3) in the world. Only the outermost matter."""
    centre: Array
    """The middle of the body in its present pose."""
    axes: Array = np.eye(3)
    """The owner's own, as columns."""
    followed: Sequence[Object] = ()
    """The meshes that a hull is to follow on every frame."""


class Form(NamedTuple):
    centre: Array
    half_sizes: Array
    axes: Array = np.eye(3)
    skin: "Skin | None" = None

    @property
    def matrix(self) -> Array:
        matrix = np.eye(4)
        matrix[:3, :3], matrix[:3, 3] = self.axes * self.half_sizes, self.centre
        return matrix


class Skin(NamedTuple):
    """A hull's surface. Lengths are in its own space."""

    patches: list[Patch]
    offset: float
    """From the convex core of its meshes."""
    followed: Sequence[Object]
