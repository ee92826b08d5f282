"""Moving spheres, and their impacts as arrays."""

from typing import NamedTuple, Self

import numpy as np

from ..checks import Array
from ..vectors import run_starts

IMPACT = np.dtype(
    [
        # A solver fills these: which move, how far through its step, and the spot that it met.
        ("move", np.intp),
        ("fraction", float),
        ("vertices", np.intp, 3),
        ("weights", float, 3),
        ("normal", float, 3),
        # The search fills the rest.
        ("number", np.intp),
        ("shot", np.intp),
        ("part", np.intp),
        ("time", float),
        ("point", float, 3),
        ("local", float, 3),
        ("local_normal", float, 3),
        ("turn", float, 4),
        ("velocity", float, 3),
        ("target_velocity", float, 3),
        ("size", float),
    ]
)
"""A shot meets a part of a target.

The spot is `point` in the world and `local` in the target's space, on a triangle that is turned by
`turn`. The normal points from there to the shot. Velocities are in units a frame.
"""


class Moves(NamedTuple):
    """Spheres over one step."""

    starts: Array
    ends: Array
    """(P, 3) their centres."""
    radii: Array
    spans: Array
    """(P, 2) the fractions of the step between which each exists."""

    @classmethod
    def whole(cls, starts: Array, ends: Array, radii: Array | float) -> Self:
        """For spheres that exist all through the step."""
        return cls(
            starts, ends, np.zeros(len(starts)) + radii, np.tile([0.0, 1.0], (len(starts), 1))
        )

    def pick(self, rows: Array) -> "Moves":
        return Moves(*(column[rows] for column in self))

    def joined(self, other: "Moves") -> "Moves":
        return Moves(*map(np.concatenate, zip(self, other, strict=True)))

    def at(self, fractions: Array) -> Array:
        return self.starts + (self.ends - self.starts) * fractions[:, None]


def earliest(impacts: Array, among: str = "move") -> Array:
    """The first in the step for each move, or for each shot."""
    impacts = impacts[np.lexsort((impacts["fraction"], impacts[among]))]
    return impacts[run_starts(impacts[among])]
