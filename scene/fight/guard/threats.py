"""Find the threats to a character: the shots that would reach its body if it did not guard.

One trial sweep serves all guards. Each adds a probe to it: a group of its own, in which shields
and volumes only note a shot, so that it flies on to the body or the scenery.
"""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

from bpy.types import Object

from ....solvers.guard.threats import Hit, Threat
from ....solvers.wear import DamageEvent
from ...common.choices import Response
from ...common.jobs import Job
from ...common.lookup import as_objects, deduplicate
from ...common.metadata import find_whole, is_artists
from ...common.options import FrameOptions, get_option_values
from ...common.timeline import find_frame_range, find_shared_range
from ...common.visibility import is_barrier
from ..impacts.found import Found, Impact
from ..impacts.groups import Group, build_search_group
from ..impacts.search import Earlier, sweep_job
from ..impacts.settings import BODY, SCENERY, Search
from ..projectiles.base import Shot, Shots, format_shot_name
from ..sampling.sampler import Sampler
from .character import GuardedCharacter
from .settings import GuardSettings

ShotKey = tuple[Object, int]
"""A shot's object and index."""


class ListedThreat(NamedTuple):
    """A shot of a volley, as it lands on its target if nothing comes between."""

    key: ShotKey
    target: Object
    threat: Threat
    is_at_body: bool
    """Whether it is meant for the body of its target."""


class BodyThreat(NamedTuple):
    """A shot that would reach the body, if the character did not guard."""

    shot: Shot
    threat: Threat


def get_shot_key(impact: Impact) -> ShotKey:
    """Return the key of the shot that makes an impact."""
    return impact.projectile, impact.index or 0


def build_probe(guarded: GuardedCharacter, groups: Sequence[Group]) -> Group:
    """Return a guard's probe. `groups` are those of the fight's volleys and searches."""
    settings = guarded.settings
    shots = set(as_objects(settings.shots))
    ignored = []
    for group in groups:
        if shots.intersection(group.shots):
            ignored += as_objects(group.search.ignore)
    search = Search(
        settings.shots,
        body=guarded.body,
        radius=settings.radius,
        body_response=Response.VANISH,
        scenery_response=Response.VANISH,
        ignore=ignored,
        **get_option_values(settings, FrameOptions),
    )
    spans = {group.holder: group.frames for group in groups if group.holder}
    probe = build_search_group(search, None, spans)
    targets = deduplicate([*probe.targets, *guarded.body, *guarded.volumes.values()])
    return replace(probe, targets=targets, frames=find_guarded_frames(settings, spans))


def find_guarded_frames(settings: GuardSettings, volleys: Mapping[Object, range]) -> range:
    """Return the frames on which a guard looks for threats. `volleys` has those of each volley.

    By default that is all of its volleys, and as much of the artist's shots as the scene shows.
    A guard that only fires has the frames of every volley.
    """
    shots = as_objects(settings.shots)
    spans = [volleys[obj] for obj in shots if obj in volleys]
    if not settings.blocks:
        spans = list(volleys.values())
    if len(spans) < len(shots):
        spans.append(find_shared_range(filter(is_artists, shots), settings.frame_start, None))
    first = settings.frame_start
    if first is None:
        first = min(span[0] for span in spans)
    last = settings.frame_end
    if last is None:
        last = max(span[-1] for span in spans)
    return find_frame_range((), first, last)


def sweep_unguarded_job(
    sampler: Sampler,
    probes: Sequence[Group],
    groups: Sequence[Group],
    flights: Iterable[Shots],
    shields: Container[Object],
    earlier: Earlier | None,
) -> Job[Found]:
    """Run the trial sweep for the `probes` of all guards. `shields` are those that they move."""
    swept_groups = list(probes)
    # Other shots matter only if they can break something.
    if not probes or any(map(_does_damage, groups)):
        swept_groups += groups
    projectiles = set()
    for group in swept_groups:
        projectiles.update(group.shots)
    swept_flights = [
        shots for shots in flights if shots.count and shots.get_objects()[0] in projectiles
    ]
    is_rough = not any(map(is_artists, projectiles))
    # These shields are spared, as their wear depends on where they will be. The plans work it out.
    return sweep_job(
        sampler, swept_groups, swept_flights, spared=shields, is_rough=is_rough, earlier=earlier
    )


def _does_damage(group: Group) -> bool:
    """Return whether any of a group's shots drain the shields that they strike."""
    return any(obj.get("damage", group.search.damage) for obj in group.shots)


def gather_body_threats(
    trial: Found,
    probe: Group,
    volumes: Mapping[Object, Object],
    end: float,
    meant: Mapping[ShotKey, Threat],
) -> dict[ShotKey, BodyThreat]:
    """Return the shots that reach the body before the frame `end`.

    `volumes` has the volume of each shield that the guard moves. A shot that a force field or
    another character's shield stops is no threat. One that is `meant` for the body is a threat
    even if it slips past a limb, so that retiming it does not take its block away.
    """
    deflect_targets = trial.shots.get_deflect_targets()
    passed_by_shot: defaultdict[ShotKey, dict[Object, Impact]] = defaultdict(dict)
    impacts = zip(trial.impacts, trial.rows["shot"].tolist(), strict=True)
    are_the_probes = trial.covers[:, trial.groups.index(probe)]
    at_body = {}
    for impact, row in compress(impacts, are_the_probes):
        key = get_shot_key(impact)
        if probe.kinds[impact.target] != BODY:
            passed_by_shot[key][impact.target] = impact
            continue
        damage = DamageEvent(*trial.damage_events[row])
        threat = Threat(_to_hit(impact), impact.size, damage, deflect_targets.get(row))
        at_body[key] = BodyThreat(Shot(impact.projectile, impact.index, impact.name), threat)

    for key, threat in meant.items():
        if key in at_body:
            continue
        passed = passed_by_shot[key].items()
        on_the_way = {obj: impact for obj, impact in passed if impact.frame < threat.hit.frame}
        passed_by_shot[key] = on_the_way
        if not any(probe.kinds[obj] == SCENERY for obj in on_the_way):
            volley, number = key
            shot = Shot(volley, number, format_shot_name(volley.name, number))
            at_body[key] = BodyThreat(shot, threat)

    threats = {}
    for key, (shot, threat) in at_body.items():
        passed = passed_by_shot[key]
        is_stopped = any(is_barrier(obj) and find_whole(obj) not in volumes for obj in passed)
        if not is_stopped and threat.hit.frame < end:
            on_shields, on_volumes = _index_by_shield(passed, volumes)
            threat = threat._replace(on_shields=on_shields, on_volumes=on_volumes)
            threats[key] = BodyThreat(shot, threat)
    return threats


def _index_by_shield(
    passed: Mapping[Object, Impact], volumes: Mapping[Object, Object]
) -> tuple[dict[int, Hit], dict[int, Hit]]:
    """Return where a shot passes each shield, and where it enters each shield's volume."""
    on_wholes = {}
    for obj, impact in passed.items():
        on_wholes.setdefault(find_whole(obj), impact)
    on_shields = {}
    on_volumes = {}
    for index, (shield, volume) in enumerate(volumes.items()):
        if shield in on_wholes:
            on_shields[index] = _to_hit(on_wholes[shield])
        if volume in passed:
            on_volumes[index] = _to_hit(passed[volume])
    return on_shields, on_volumes


def _to_hit(impact: Impact) -> Hit:
    """Return an impact as the solver takes it."""
    return Hit(impact.frame, impact.location, impact.velocity)
