"""What a sweep finds."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Self

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.impacts import IMPACT
from ...common.arrays import Triple, triple
from ...common.lookup import format_names, rpt_
from ...common.metadata import role_of
from ...common.timeline import blocked_drivers
from ..projectiles.base import Paths, in_order
from ..projectiles.gather import ShotSet
from .groups import Group
from .targets import is_rigged


@dataclass(frozen=True)
class Impact:
    """When and where a shot meets a target."""

    projectile: Object
    """The shot, or the emitter or node object that it comes from."""
    target: Object
    kind: str
    """SHIELD, BODY, SCENERY, or the shape of a volume."""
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
    local: Array = field(default_factory=lambda: np.zeros(3), repr=False)
    local_normal: Array = field(default_factory=lambda: np.zeros(3), repr=False)
    """The location and the normal in the target's own space."""


@dataclass(frozen=True)
class Found:
    groups: Sequence[Group]
    frames: range
    shots: ShotSet
    members: Array
    """(shots, groups) the groups that each shot is in."""
    blows: Array
    """(shots, 4) what each does to a shield, as a `Blow`."""
    rows: Array
    impacts: tuple[Impact, ...]
    """The same, in order of time: as IMPACT rows, and for scripts."""
    covers: Array
    """(impacts, groups) the groups that each is an impact of."""
    trails: Paths
    """Where the struck spots went, by the numbers of their impacts."""
    paths: Paths
    gone: Array
    """Where the blocked shots go, and when each shot vanishes."""
    wedged: tuple[int, ...]
    """The shots that stuck at the limit of bounces."""
    saw_motion: bool
    turned_away: frozenset[int] = frozenset()
    """The shots that were to be deflected to something behind their shield."""

    @classmethod
    def nothing(cls) -> Self:
        empty = np.empty((0, 0), bool)
        shots = ShotSet([], set(), [], ExitStack())
        rows = np.empty(0, IMPACT)
        paths = in_order([])
        return cls(
            [], range(0), shots, empty, empty, rows, (), empty, paths, paths, empty, (), True
        )

    def blind_spots(self, frames: range) -> tuple[str, ...]:
        """The warnings which say that the motion on some of its frames could not be seen."""
        if len(frames) == 1:
            return (rpt_("One frame holds no motion: search a range of frames"),)
        if self.saw_motion:
            return tuple(blocked_drivers())
        still = rpt_("Nothing moved on frames {}-{}: check the shots and the range")
        return still.format(frames[0], frames[-1]), *blocked_drivers()

    def setting(self, name: str) -> Array:
        """For each impact, the one that holds there. `name` may be dotted."""
        values = [attrgetter(name)(group.search) for group in self.groups]
        return np.array(values)[self.rows["group"]]

    def asked_for(self, name: str) -> Array:
        """(impacts, groups) which of each impact's groups have this switch on."""
        return self.covers & np.array([getattr(g.search, name) for g in self.groups], bool)

    @cached_property
    def colours(self) -> list[Triple | None]:
        """For each impact, that of its shot if it has its own."""
        colours = self.shots.colours()[self.rows["shot"]]
        return [None if np.isnan(colour[0]) else triple(colour) for colour in colours]

    def by_target(self) -> dict[Object, list[int]]:
        """The places of each target's impacts."""
        places = defaultdict(list)
        for place, impact in enumerate(self.impacts):
            places[impact.target].append(place)
        return places

    def by_shot(self) -> defaultdict[str, list[Impact]]:
        impacts = defaultdict(list)
        for impact in self.impacts:
            impacts[impact.name].append(impact)
        return impacts

    @cached_property
    def labels(self) -> list[str]:
        """Of the impacts. Each stays the same whatever happens to the other shots."""
        counts = Counter[str]()
        labels = []
        for impact in self.impacts:
            counts[impact.name] += 1
            labels.append(f"{impact.name} {counts[impact.name]}")
        return labels


def body_name(impact: Impact) -> str:
    """With no rig among the targets, any mesh has the kind BODY, though it may be a wall."""
    is_a_body = role_of(impact.projectile) or not impact.target or is_rigged(impact.target)
    return rpt_("the body") if is_a_body else format_names([impact.target.name])
