"""What a search finds."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from .kinds.gathering import ShotSet
from .paths import Paths
from .recipe import Search


@dataclass(frozen=True)
class Impact:
    projectile: Object
    """The shot, or the emitter or node object that it comes from."""
    target: Object
    kind: str
    """SHIELD, CYLINDER, SPHERE, BODY or SCENERY."""
    frame: float
    location: Array
    """On the target's surface. The shot's centre is one radius from it, along the normal."""
    normal: Array
    index: int | None = None
    """A particle's index, or a node point's id."""
    name: str = ""
    """The shot's, as in "Arrow" or "Emitter #12"."""
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    """The shot's as it arrives, in scene units a second."""
    size: float = 0.0
    """The shot's radius."""


@dataclass(frozen=True)
class Found:
    search: Search
    frames: range
    shots: ShotSet
    rows: Array
    impacts: tuple[Impact, ...]
    """The same, in order of time: as IMPACT rows, and for scripts."""
    trails: Paths
    """Where the struck spots went, by the numbers of their impacts."""
    paths: Paths
    gone: Array
    """Where the blocked shots go, and when each shot vanishes."""
    warnings: tuple[str, ...]
    blind_spots: tuple[str, ...]

    def by_target(self) -> dict[Object, list[int]]:
        """The places of each target's impacts."""
        places = defaultdict(list)
        for place, impact in enumerate(self.impacts):
            places[impact.target].append(place)
        return places
