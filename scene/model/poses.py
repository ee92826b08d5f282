"""Where results stand: one row for each result, or for each frame of one result."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_

from ...solvers.checks import Array
from ...solvers.orientation import UP, facing, rolled
from ...solvers.vectors import last_true
from ..blender.wording import length_text

FLATTENED = 1e-3
"""The depth of a curved shield on a cap. Zero would leave it with no normal."""

_ON_A_MESH = {
    "hit": True,
    "up": UP,
    "radius": np.inf,
    "on_cap": False,
    "outside": False,
    "iterations": 0,
    "error": 0.0,
    "converged": True,
    "start": np.zeros(3),
    "direction": np.zeros(3),
    "length": 0.0,
}


@dataclass(frozen=True)
class Poses:
    location: Array
    rotation: Array
    hit: Array
    up: Array
    radius: Array
    """Of the volume."""
    on_cap: Array
    outside: Array
    iterations: Array
    error: Array
    converged: Array
    start: Array
    direction: Array
    """The ray as it was cast."""
    length: Array
    """Of a beam; else 0."""

    @classmethod
    def of(cls, location: Array, rotation: Array, **known: Array) -> "Poses":
        rest = {
            name: np.broadcast_to(value, (len(location), *np.shape(value)))
            for name, value in _ON_A_MESH.items()
            if name not in known
        }
        return cls(location, rotation, **known, **rest)

    @classmethod
    def joined(cls, parts: Sequence["Poses"]) -> "Poses":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: Any) -> "Poses":
        return Poses(*(column[rows] for column in vars(self).values()))

    def as_beams(self, reach: Array | float) -> "Poses":
        """Rows with a `reach` end there if they miss, and have +Z pointing back along the ray."""
        beams = (np.asarray(reach) > 0) & self.direction.any(axis=1)
        if not beams.any():
            return self
        far = self.start + (self.direction.T * reach).T
        location = np.where((beams & ~self.hit)[:, None], far, self.location)
        return replace(
            self,
            location=location,
            rotation=np.where(beams[:, None, None], facing(-self.direction), self.rotation),
            hit=self.hit | beams,
            length=np.where(beams, np.linalg.norm(location - self.start, axis=1), 0),
        )

    def held(self) -> "Poses":
        """Frames that missed take the pose of the last hit."""
        return self[last_true(self.hit)]

    def adjusted(self, offset: Array | float, roll: Array | float) -> "Poses":
        """Lifted along the normal and turned about it."""
        lift = (self.rotation[..., 2].T * offset).T
        return replace(self, location=self.location + lift, rotation=rolled(self.rotation, roll))

    def depth(self, bend: float, width: Array | float) -> Array:
        """The Z scale that keeps a curved shield on its wall, and lays it flat on a cap."""
        return np.where(self.on_cap, FLATTENED, np.abs(width) / self.radius / bend)

    def convergence_warnings(self) -> list[str]:
        if self.converged.all():
            return []
        error = length_text(self.error.max())
        return [
            rpt_(
                "The iteration cap stopped the solver with an error of up to {}: "
                "raise the cap, or the tolerance"
            ).format(error)
        ]
