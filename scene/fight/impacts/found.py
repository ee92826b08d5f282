"""The result of a sweep, with its numbers turned into objects, names and scripts' impacts."""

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
from ....solvers.sweep.paths import SHOT_FLIGHT, Paths, trace_paths
from ....solvers.sweep.rules import ShotTable
from ...common.arrays import Triple, as_triple
from ...common.lookup import format_names, get_frame_rate, rpt_
from ...common.metadata import Role, get_role
from ...common.timeline import warn_about_blocked_drivers
from ..projectiles.gather import ShotSet
from .groups import Group, span_groups
from .targets import is_rigged


@dataclass(frozen=True)
class Impact:
    """Says when and where a shot meets a target. Locations and directions are (3,)."""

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
    """The shot's name, as in "Arrow" or "Emitter #12"."""
    velocity: Array = field(default_factory=lambda: np.zeros(3))
    """The shot's velocity as it arrives, in scene units a second."""
    size: float = 0.0
    """The shot's radius."""
    broke: bool = False
    """Whether the shield broke at this hit."""
    local: Array = field(default_factory=lambda: np.zeros(3), repr=False)
    local_normal: Array = field(default_factory=lambda: np.zeros(3), repr=False)
    """The location and the normal in the target's own space."""


@dataclass(frozen=True)
class Found:
    """Holds the N impacts of S shots in G groups, with the objects that their numbers stand for."""

    groups: Sequence[Group]
    frames: range
    shots: ShotSet
    targets: Sequence[Object]
    swept: Swept
    described: Array
    """What each shot's sweep rests on, as `describe_shots` gives it."""
    members: Array
    """(S, G) flags for the groups that each shot is in."""
    damage_events: Array
    """(S, 4) what each shot does to a shield, as a `DamageEvent`."""
    rows: Array
    """(N,) impact rows, in order of time."""
    impacts: tuple[Impact, ...]
    """The same impacts, as scripts get them."""
    paths: Paths
    """Where the blocked shots go."""
    saw_motion: bool
    """Whether any shot or target moved."""

    @classmethod
    def build_empty(cls) -> Self:
        """Return what a fight with no shots finds."""
        empty = np.empty((0, 0), bool)
        rows = np.empty(0, impact_dtype(0))
        no_paths = np.empty(0, SHOT_FLIGHT)
        return cls(
            groups=[],
            frames=range(0),
            shots=ShotSet([], set(), [], ExitStack()),
            targets=[],
            swept=Swept(rows, np.empty(0), no_paths),
            described=empty,
            members=empty,
            damage_events=empty,
            rows=rows,
            impacts=(),
            paths=no_paths,
            saw_motion=True,
        )

    @property
    def covers(self) -> Array:
        """Return (N, G) flags for the groups that each impact belongs to."""
        return self.rows["covers"]

    @property
    def wedged(self) -> list[int]:
        """Return the numbers of the shots that stuck at the limit of bounces."""
        return self.rows["shot"][self.rows["is_wedged"]].tolist()

    @property
    def turned_away(self) -> list[int]:
        """Return the numbers of the shots whose deflect target was behind their shield."""
        return sorted(self.rows["shot"][self.rows["is_turned_away"]].tolist())

    def warn_about_blind_spots(self, frames: range) -> tuple[str, ...]:
        """Return warnings if the motion on some of these frames could not be seen."""
        if len(frames) == 1:
            return (rpt_("One frame holds no motion: search a range of frames"),)
        # A volley's shots always move, so it can only be one with an empty list.
        roles = {get_role(obj) for group in self.groups for obj in group.shots}
        if self.saw_motion or roles == {Role.VOLLEY}:
            return tuple(warn_about_blocked_drivers())
        still = rpt_("Nothing moved on frames {}-{}: check the shots and the range")
        return still.format(frames[0], frames[-1]), *warn_about_blocked_drivers()

    def read_setting(self, name: str) -> Array:
        """Return the (N,) values of a search's setting that hold at the impacts.

        `name` may be dotted.
        """
        values = [attrgetter(name)(group.search) for group in self.groups]
        return np.array(values)[self.rows["group"]]

    def find_asking_groups(self, name: str) -> Array:
        """Return (N, G) flags for those of each impact's groups that have this switch on."""
        is_on = [getattr(group.search, name) for group in self.groups]
        return self.covers & np.array(is_on, bool)

    @cached_property
    def colours(self) -> list[Triple | None]:
        """Return for each impact the colour of its shot, or None if that has none of its own."""
        colours = self.shots.get_colours()[self.rows["shot"]]
        return [None if np.isnan(colour[0]) else as_triple(colour) for colour in colours]

    def group_by_target(self) -> dict[Object, list[int]]:
        """Return the indices of each target's impacts."""
        indices = defaultdict(list)
        for index, impact in enumerate(self.impacts):
            indices[impact.target].append(index)
        return indices

    def group_by_shot(self) -> defaultdict[str, list[Impact]]:
        """Return each shot's impacts, by its name."""
        impacts = defaultdict(list)
        for impact in self.impacts:
            impacts[impact.name].append(impact)
        return impacts

    @cached_property
    def labels(self) -> list[str]:
        """Return a label for each impact, which stays the same whatever other shots do."""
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
    frame_rate = get_frame_rate()
    impacts = []
    for row in rows:
        shot = shots.get_shot(int(row["shot"]))
        target = targets[row["target"]]
        impact = Impact(
            projectile=shot.object,
            target=target,
            kind=groups[row["group"]].kinds[target],
            frame=float(row["time"]),
            location=row["point"].copy(),
            normal=row["normal"].copy(),
            index=shot.index,
            name=shot.name,
            velocity=row["velocity"] * frame_rate,
            size=float(row["size"]),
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
        damage_events=table.damage,
        rows=rows,
        impacts=tuple(impacts),
        paths=trace_paths(swept, end),
        saw_motion=saw_motion and shots.count > 0,
    )


def format_body_name(impact: Impact) -> str:
    """Return what a message calls the target of an impact of the kind BODY.

    With no rig among the targets, any mesh has that kind, though it may be a wall.
    """
    is_a_body = get_role(impact.projectile) or not impact.target or is_rigged(impact.target)
    return rpt_("the body") if is_a_body else format_names([impact.target.name])
