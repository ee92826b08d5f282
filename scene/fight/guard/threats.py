"""The shots that would reach a character's body, and where each could be met on its way."""

import math
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.guard.parries import Incoming, Meeting
from ....solvers.vectors import length, transform_points, unit
from ....solvers.volley.planning import DeflectTarget
from ....solvers.wear import DamageEvent
from ...common.choices import Response
from ...common.jobs import Job
from ...common.lookup import as_objects, deduplicate, get_frame_rate
from ...common.metadata import find_whole, is_artists
from ...common.options import FrameOptions, get_option_values
from ...common.timeline import find_frame_range, find_shared_range
from ...common.visibility import is_barrier
from ...shields.objects import measure_result_width
from ..impacts.found import Found, Impact
from ..impacts.groups import Group, group_of
from ..impacts.search import Earlier, sweep_job
from ..impacts.settings import BODY, Search
from ..projectiles.base import Shots
from ..sampling.sampler import Sampler
from ..sampling.samples import Samples
from .character import GuardedCharacter
from .settings import GuardSettings

_STAND_OFF = 0.25
"""How far ahead of a limb that sticks out of the volume a shot is met, in widths."""
_FLATTEST = 0.4
"""The cosine of the angle at which a shield meets a shot that it deflects."""


class Threat(NamedTuple):
    impact: Impact
    """On the body, or on the shield that it is aimed at."""
    before: dict[Object, Impact]
    """What it passes on its way there."""
    blow: DamageEvent
    quarry: DeflectTarget | None
    """What it is to be deflected at."""

    @property
    def key(self) -> tuple[Object, int]:
        return self.impact.projectile, self.impact.index or 0

    def incoming(
        self, meetings: Mapping[int, Meeting], end: Meeting | None, kept: int | None
    ) -> Incoming:
        hit = self.impact
        normal = None
        if self.quarry:
            speed = float(length(hit.velocity)) / get_frame_rate()
            arrival = self.quarry.met_from(hit.location, hit.frame, speed)
            back = -unit(hit.velocity)
            start = next(iter(meetings.values())).point if meetings else hit.location
            normal = unit(unit(self.quarry.at(arrival) - start) + back)
            # Any flatter, and the shield would no longer cover the body.
            normal = unit(normal + back * max(_FLATTEST - normal @ back, 0))
        return Incoming(meetings, end, self.blow, hit.size, kept, normal)

    def meeting(self, shield: Object, volume: Object, take: Samples) -> Meeting | None:
        """Where the shield is in its way already, or else where it enters the volume."""
        if own := next(
            (self.before[obj] for obj in self.before if find_whole(obj) == shield), None
        ):
            return meeting_at(own, take)._replace(stays=True)
        meeting = meeting_at(self.before.get(volume) or self.impact, take)
        if volume not in self.before:
            stand_off = _STAND_OFF * measure_result_width(shield)
            sooner = min(stand_off / max(float(length(meeting.velocity)), 1e-9), 2)
            point = meeting.point - meeting.velocity * sooner
            meeting = meeting._replace(frame=max(meeting.frame - sooner, 0), point=point)
        row = math.ceil(meeting.frame)
        local = transform_points(np.linalg.pinv(take.poses[volume][row]), meeting.point)
        is_inside = (
            volume not in self.before and take.solids[volume][row].holds(local[:, None] / 0.9)[0]
        )
        return meeting if take.are_up[shield][row] and not is_inside else None


def meeting_at(impact: Impact, take: Samples) -> Meeting:
    velocity = impact.velocity / get_frame_rate()
    return Meeting(max(impact.frame - take.frames[0], 0), impact.location, velocity, False)


def probe_for(guarded: GuardedCharacter, groups: Sequence[Group]) -> Group:
    """Shields and volumes only note a shot, and it flies on to the body or the scenery."""
    recipe = guarded.settings
    shots = set(as_objects(recipe.shots))
    own = [group for group in groups if shots.intersection(group.shots)]
    body = guarded.body
    search = Search(
        recipe.shots,
        body=body,
        radius=recipe.radius,
        body_response=Response.VANISH,
        scenery_response=Response.VANISH,
        ignore=[obj for group in own for obj in as_objects(group.search.ignore)],
        **get_option_values(recipe, FrameOptions),
    )
    spans = {group.holder: group.frames for group in groups if group.holder}
    probe = group_of(search, None, spans)
    targets = deduplicate([*probe.targets, *body, *guarded.volumes.values()])
    return replace(probe, targets=targets, frames=guarded_frames(recipe, spans))


def guarded_frames(recipe: GuardSettings, volleys: Mapping[Object, range]) -> range:
    """By default all of its volleys, and as much of the artist's shots as the scene shows."""
    shots = as_objects(recipe.shots)
    ranges = [volleys[obj] for obj in shots if obj in volleys]
    if len(ranges) < len(shots):
        ranges.append(find_shared_range(filter(is_artists, shots), recipe.frame_start, None))
    first = min(own[0] for own in ranges) if recipe.frame_start is None else recipe.frame_start
    last = max(own[-1] for own in ranges) if recipe.frame_end is None else recipe.frame_end
    return find_frame_range((), first, last)


def try_unguarded_job(
    sampler: Sampler,
    probes: Sequence[Group],
    groups: Sequence[Group],
    flights: Iterable[Shots],
    shields: Container[Object],
    earlier: Earlier | None,
) -> Job[Found]:
    """One sweep for all guards. `shields` are those that they move."""
    # Other shots matter only if they can break something.
    if not any(obj.get("damage", g.search.damage) for g in groups for obj in g.shots):
        groups = []
    wanted = {obj for group in [*probes, *groups] for obj in group.shots}
    planned = [shots for shots in flights if shots.count and shots.objects()[0] in wanted]
    # These shields' wear depends on where they will be, so the plans work that out.
    is_rough = not any(map(is_artists, wanted))
    return sweep_job(
        sampler, [*probes, *groups], planned, spared=shields, is_rough=is_rough, earlier=earlier
    )


def threats_in(trial: Found, probe: Group, shields: Container[Object]) -> Iterator[Threat]:
    """A shot that a field or another's shield stops is none."""
    quarries = trial.shots.quarries()
    passed = defaultdict(dict)
    hits = zip(trial.impacts, trial.rows["shot"].tolist(), strict=True)
    for impact, shot in compress(hits, trial.covers[:, trial.groups.index(probe)]):
        if probe.kinds[impact.target] != BODY:
            passed[shot][impact.target] = impact
        elif not any(is_barrier(obj) and find_whole(obj) not in shields for obj in passed[shot]):
            yield Threat(impact, passed[shot], DamageEvent(*trial.blows[shot]), quarries.get(shot))
