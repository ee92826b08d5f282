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
from ....solvers.sweep.impacts import Swept, impact_dtype
from ....solvers.sweep.paths import Paths, in_order, trace_paths
from ....solvers.sweep.rules import ShotTable
from ...common.arrays import Triple, as_triple
from ...common.lookup import format_names, get_frame_rate, rpt_
from ...common.metadata import get_role
from ...common.timeline import warn_about_blocked_drivers
from ..projectiles.gather import ShotSet
from .groups import Group, span_groups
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
    """The result of one sweep, with the objects that its numbers stand for."""

    groups: Sequence[Group]
    frames: range
    shots: ShotSet
    targets: Sequence[Object]
    swept: Swept
    described: Array
    """What each shot's sweep rests on, as `describe_shots` gives it."""
    members: Array
    """(shots, groups) the groups that each shot is in."""
    blows: Array
    """(shots, 4) what each does to a shield, as a `DamageEvent`."""
    rows: Array
    impacts: tuple[Impact, ...]
    """The same, in order of time: as impact rows, and for scripts."""
    paths: Paths
    """Where the blocked shots go."""
    saw_motion: bool

    @classmethod
    def nothing(cls) -> Self:
        """Return what a fight with no shots finds."""
        empty = np.empty((0, 0), bool)
        shots = ShotSet([], set(), [], ExitStack())
        rows = np.empty(0, impact_dtype(0))
        swept = Swept(rows, np.empty(0), in_order([]))
        return cls(
            [], range(0), shots, [], swept, empty, empty, empty, rows, (), in_order([]), True
        )

    @property
    def covers(self) -> Array:
        """(impacts, groups) the groups that each is an impact of."""
        return self.rows["covers"]

    @property
    def wedged(self) -> list[int]:
        """The shots that stuck at the limit of bounces."""
        return self.rows["shot"][self.rows["is_wedged"]].tolist()

    @property
    def turned_away(self) -> list[int]:
        """The shots that were to be deflected to something behind their shield."""
        return sorted(self.rows["shot"][self.rows["is_turned_away"]].tolist())

    def blind_spots(self, frames: range) -> tuple[str, ...]:
        """The warnings which say that the motion on some of its frames could not be seen."""
        if len(frames) == 1:
            return (rpt_("One frame holds no motion: search a range of frames"),)
        if self.saw_motion:
            return tuple(warn_about_blocked_drivers())
        still = rpt_("Nothing moved on frames {}-{}: check the shots and the range")
        return still.format(frames[0], frames[-1]), *warn_about_blocked_drivers()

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
        return [None if np.isnan(colour[0]) else as_triple(colour) for colour in colours]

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


def build_found(
    groups: Sequence[Group],
    shots: ShotSet,
    table: ShotTable,
    swept: Swept,
    targets: Sequence[Object],
    end: float,
    saw_motion: bool,
    described: Array,
) -> Found:
    """Name the impacts of a sweep, and trace the blocked shots' paths until the frame `end`."""
    rows = swept.list_impacts()
    second = get_frame_rate()
    impacts = []
    for row in rows:
        shot = shots.shot(int(row["shot"]))
        target = targets[row["target"]]
        impact = Impact(
            shot.object,
            target,
            groups[row["group"]].kinds[target],
            float(row["time"]),
            row["point"].copy(),
            row["normal"].copy(),
            shot.index,
            shot.name,
            row["velocity"] * second,
            float(row["size"]),
            local=row["local"].copy(),
            local_normal=row["local_normal"].copy(),
        )
        impacts.append(impact)
    return Found(
        groups=groups,
        frames=span_groups(groups),
        shots=shots,
        targets=targets,
        swept=swept,
        described=described,
        members=table.members,
        blows=table.damage,
        rows=rows,
        impacts=tuple(impacts),
        paths=trace_paths(swept, end),
        saw_motion=saw_motion and shots.count > 0,
    )


def body_name(impact: Impact) -> str:
    """With no rig among the targets, any mesh has the kind BODY, though it may be a wall."""
    is_a_body = get_role(impact.projectile) or not impact.target or is_rigged(impact.target)
    return rpt_("the body") if is_a_body else format_names([impact.target.name])
