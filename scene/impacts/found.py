"""What a search finds."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...solvers.checks import Array
from ..blender.lookup import listed
from ..core.visibility import character_of
from ..shots.base import Paths, in_order
from ..shots.gather import ShotSet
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
    broke: bool = False
    """Whether the shield broke at this hit."""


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
    wedged: tuple[int, ...]
    """The shots that stuck at the limit of bounces."""
    blind_spots: tuple[str, ...]

    def only(self, numbers: Array, shots: ShotSet) -> "Found":
        """What was found for some of the shots, which are now `shots`, in that order."""
        renumbered = np.full(self.shots.count, -1)
        renumbered[numbers] = np.arange(len(numbers))
        rows = self.rows.copy()
        paths = self.paths.copy()
        rows["shot"] = renumbered[rows["shot"]]
        paths["shot"] = renumbered[paths["shot"]]
        impacts = []
        for impact, number in zip(self.impacts, rows["shot"].tolist(), strict=True):
            if number >= 0:
                shot = shots.shot(number)
                impacts.append(
                    replace(impact, projectile=shot.object, index=shot.index, name=shot.name)
                )
        return replace(
            self,
            shots=shots,
            rows=rows[rows["shot"] >= 0],
            impacts=tuple(impacts),
            paths=in_order([paths[paths["shot"] >= 0]]),
            gone=self.gone[numbers],
            wedged=tuple(int(renumbered[n]) for n in self.wedged if renumbered[n] >= 0),
        )

    def by_target(self) -> dict[Object, list[int]]:
        """The places of each target's impacts."""
        places = defaultdict(list)
        for place, impact in enumerate(self.impacts):
            places[impact.target].append(place)
        return places


def body_name(found: Found, impact: Impact) -> str:
    """With no rig among the targets, any mesh has the kind BODY, though it may be a wall."""
    is_a_body = found.search.body is not None or character_of(impact.target).pose
    return rpt_("the body") if is_a_body else listed([impact.target.name])
