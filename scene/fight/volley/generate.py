"""Generate a volley's list of shots.

The solver draws a few candidates for each shot, a sweep shows which of them land well, and the
best of those are kept.
"""

import itertools
from collections.abc import Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.volley.aiming import LEAD
from ....solvers.volley.candidates import VolleyRequest, generate_candidates
from ....solvers.volley.goals import AT_A_SHIELD, AT_THE_BODY
from ....solvers.volley.guns import place_guns
from ....solvers.volley.points import to_stored_spots
from ....solvers.volley.samples import ARMS, CHEST, SIDES, Barriers, VolleySamples
from ....solvers.volley.selection import is_on_front, select_candidates
from ...common.arrays import as_triple
from ...common.choices import At, Response, Rhythm
from ...common.jobs import Job, scale_progress_job
from ...common.lookup import format_count, get_frame_rate, rpt_
from ...common.metadata import find_whole
from ...common.values import Source
from ...common.visibility import gather_barriers
from ...rigs.creatures import gather_creatures
from ...shields.characters import find_owning_character
from ...shields.look.wear import BREAK_FRAME
from ..guard.requests import is_on_a_guard
from ..impacts.found import Impact
from ..impacts.records import read_marker_frames
from ..impacts.search import sweep_job
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import format_shot_name
from ..sampling.sampler import Sampler
from ..sampling.samples import Samples
from .aim import Aims
from .bolts import get_fade_frames
from .gather import (
    gather_barrier_owners,
    gather_muzzles,
    gather_volley_samples_job,
    measure_characters_job,
)
from .second_tries import Landing, get_landing
from .settings import VolleySettings
from .shots import ADDED, GENERATED, StoredShot, sort_by_time
from .stored import ListedVolley, build_generation_key
from .turrets import gather_turrets

_SAMPLING_SHARE = 0.3
"""The share of the progress that comes before the sweep."""
_BURST_GAP = 0.1
"""The time between the shots of a burst, in seconds."""


def needs_new_list(volley: Object, listed: ListedVolley, guarded: Container[Object]) -> bool:
    """Return whether a volley's shots are to be generated. `guarded` are as for generating them.

    They are after a change of its settings. With Aim At on Auto, they also are as it is put on a
    guard, unless the artist has begun to direct them.
    """
    settings = listed.settings
    if listed.generated_with != build_generation_key(settings):
        return True
    if not listed.is_lively or not any(shot.goal == AT_A_SHIELD for shot in listed.shots):
        return False
    is_at_body = settings.is_at_body(all(each in guarded for each in settings.characters))
    is_directed = any(shot.origin != GENERATED for shot in listed.shots)
    has_break = any(BREAK_FRAME in target for target in listed.targets)
    return is_at_body and not (is_directed or has_break or is_on_a_guard(volley))


def generate_shots_job(
    volley: Object,
    listed: ListedVolley,
    sampler: Sampler,
    guarded: Container[Object],
    rejected: Container[Landing] = (),
) -> Job[tuple[ListedVolley, list[str]]]:
    """Return the volley with a new list, and warnings. Shots that were edited or added stay.

    `guarded` are the characters whose guards block this volley. No shot makes one of the `rejected`
    landings, if it has another.
    """
    if listed.generated_with != build_generation_key(listed.settings):
        return (yield from _generate_job(volley, listed, sampler, guarded, rejected))
    # It has only been put on a guard. Each shot keeps its number and its frame, or all stay.
    frames = [shot.frame for shot in listed.shots]
    with suppress(ShieldCastError):
        aimed, _ = yield from _generate_job(volley, listed, sampler, guarded, rejected, frames)
        if [shot.frame for shot in aimed.shots] == frames:
            pairs = zip(aimed.shots, listed.shots, strict=True)
            shots = tuple(replace(new, number=old.number) for new, old in pairs)
            return replace(aimed, shots=shots), []
    return listed, []


def _generate_job(
    volley: Object,
    listed: ListedVolley,
    sampler: Sampler,
    guarded: Container[Object],
    rejected: Container[Landing],
    frames: Sequence[int] | None = None,
) -> Job[tuple[ListedVolley, list[str]]]:
    """Generate a list, whose shots land on those `frames` if any are given."""
    settings = replace(listed.settings, count=listed.settings.choose_count(listed.frames))
    is_at_body = settings.is_at_body(all(each in guarded for each in settings.characters))
    owners = gather_barrier_owners(settings.characters)
    if _is_at_shields(settings, is_at_body) and not owners:
        raise ShieldCastError(
            n_('"{}" has no shield or force field: press Add Shields first, or aim at the body'),
            settings.characters[0].name,
        )
    samples = Samples(listed.frames, [*settings.characters, *owners], settings.guns)
    builds = yield from measure_characters_job(settings, listed.frames[0], sampler.posers)
    gathering = gather_volley_samples_job(settings, builds, owners, samples, sampler)
    volley_samples = yield from scale_progress_job(gathering, 0, _SAMPLING_SHARE)

    settings = replace(settings, speed=settings.choose_speed(builds[0]))
    request = _build_request(settings, is_at_body)
    if frames:
        request = request._replace(markers=frames)
    new_guns = () if settings.guns else _place_guns(settings, request, volley_samples, sampler)
    settings = replace(settings, guns=settings.guns or new_guns)

    new_shots = []
    warnings = []
    if settings.count:
        new_shots, warnings = yield from _choose_shots_job(
            volley, settings, request, list(owners), samples, volley_samples, sampler, rejected
        )
    shots = _merge_shots(new_shots, listed.shots)
    return ListedVolley(settings, shots, build_generation_key(settings), new_guns), warnings


def _is_at_shields(settings: VolleySettings, is_at_body: bool) -> bool:
    """Return whether any of a volley's shots are meant for a barrier."""
    return not is_at_body and settings.miss_share + settings.body_share < 1


def _build_request(settings: VolleySettings, is_at_body: bool) -> VolleyRequest:
    """Return a volley's settings as the solver takes them, in frames instead of seconds."""
    assert settings.speed
    second = get_frame_rate()
    return VolleyRequest(
        shot_count=settings.count or 0,
        seed=settings.seed,
        speed=settings.speed / second,
        is_at_body=is_at_body,
        miss_share=0 if settings.at == At.BODY else settings.miss_share,
        body_share=settings.body_share,
        is_curved=bool(settings.arc or settings.swerve),
        fade=get_fade_frames(),
        burst_gap=_BURST_GAP * second,
        is_in_bursts=settings.rhythm == Rhythm.BURSTS,
        markers=read_marker_frames() if settings.rhythm == Rhythm.MARKERS else None,
    )


def _place_guns(
    settings: VolleySettings,
    request: VolleyRequest,
    volley_samples: VolleySamples,
    sampler: Sampler,
) -> tuple[Source, ...]:
    """Return guns at fixed points, for a volley that was given none."""
    at_shields = _is_at_shields(settings, request.is_at_body)
    locations = place_guns(volley_samples, request.speed, at_shields, request.is_curved)
    sampler.posers.restore_frame()
    if not len(locations):
        raise ShieldCastError(
            n_(
                'No place can be found from which to hit the shields of "{}": '
                "raise their Strength, or clear the way"
            ),
            settings.characters[0].name,
        )
    # An object's location has single precision, and the guns become objects.
    return tuple(Source(origin=as_triple(location)) for location in locations.astype(np.float32))


def _choose_shots_job(
    volley: Object,
    settings: VolleySettings,
    request: VolleyRequest,
    barriers: Sequence[Object],
    samples: Samples,
    volley_samples: VolleySamples,
    sampler: Sampler,
    rejected: Container[Landing],
) -> Job[tuple[list[StoredShot], list[str]]]:
    """Return a candidate that lands well for each shot, in order of time, and warnings."""
    muzzles = gather_muzzles(settings.guns, samples)
    candidates, timed_count = generate_candidates(volley_samples, muzzles, request)
    sampler.posers.restore_frame()
    shots = _name_candidates(candidates, settings, barriers, samples)
    all_impacts = {}
    begun = _SAMPLING_SHARE
    for is_at_body in (False, True):
        batch = [shot for shot in shots if (shot.goal == AT_THE_BODY) == is_at_body]
        if batch:
            end = begun + (1 - _SAMPLING_SHARE) * len(batch) / len(shots)
            sweeping = _sweep_candidates_job(volley, settings, batch, samples, sampler)
            all_impacts |= yield from scale_progress_job(sweeping, begun, min(end, 1))
            begun = end

    are_good = []
    characters = settings.characters
    for candidate, shot in zip(candidates, shots, strict=True):
        impacts = all_impacts[shot.number]
        if shot.goal == AT_A_SHIELD:
            is_good = _is_good_shield_shot(shot, impacts, candidate, volley_samples.barriers)
        elif shot.goal == AT_THE_BODY:
            is_good = _is_good_body_shot(shot, impacts, characters)
            # A head or a limb is easily missed, and a guard lets pass what misses.
            is_good &= candidate["zone"] == CHEST or any(hit.kind == BODY for hit in impacts)
        else:
            is_good = _is_good_miss(shot, impacts)
        are_good.append(is_good)
    are_rejected = np.array([get_landing(shot) in rejected for shot in shots], bool)
    kept = select_candidates(candidates, np.array(are_good, bool), are_rejected)
    chosen = [shots[index] for index in kept]
    aimed_count = len(set(candidates["shot"]))
    return chosen, _warn_about_shortfall(request.shot_count, timed_count, aimed_count, len(chosen))


def _name_candidates(
    candidates: Array, settings: VolleySettings, barriers: Sequence[Object], samples: Samples
) -> list[StoredShot]:
    """Return the solver's candidates as shots, with objects for their indices."""
    characters = settings.characters
    targets = []
    anchors = np.empty((len(candidates), 4, 4))
    for index, (goal, row, mark) in enumerate(candidates[["goal", "row", "mark"]].tolist()):
        target = barriers[mark] if goal == AT_A_SHIELD else characters[mark // ARMS]
        targets.append(target)
        anchors[index] = samples.get_anchor_matrices(target)[row]
    spots = to_stored_spots(anchors, candidates["point"])

    shots = []
    columns = candidates[["goal", "gun", "row", "mark"]].tolist()
    for index, (goal, gun, row, mark) in enumerate(columns):
        frame = samples.frames[row]
        spot = as_triple(spots[index])
        shot = StoredShot(index, frame, settings.guns[gun], targets[index], spot, goal)
        shots.append(replace(shot, side=SIDES[mark % ARMS]) if goal == AT_THE_BODY else shot)
    return shots


def _sweep_candidates_job(
    volley: Object,
    settings: VolleySettings,
    shots: Sequence[StoredShot],
    samples: Samples,
    sampler: Sampler,
) -> Job[dict[int, list[Impact]]]:
    """Fire some candidates, and return the impacts of each, by its number."""
    # A shot at the body need only get there, past the shields, which a rough sweep shows.
    is_rough = all(shot.goal == AT_THE_BODY for shot in shots)
    if is_rough:
        settings = replace(settings, response=Response.PASS)
    flights = Aims(volley, settings, shots, samples).build_flights()
    turrets = gather_turrets(settings.guns, settings.characters)
    frames = flights.find_frames(samples.frames)
    group = ListedVolley(settings).build_group(volley, frames, turrets, gather_creatures())
    # The barriers stay whole, as their wear depends on which of the candidates are kept.
    spared = gather_barriers()
    found = yield from sweep_job(sampler, [group], [flights], spared=spared, is_rough=is_rough)
    impacts = found.group_by_shot()
    return {shot.number: impacts[format_shot_name(volley.name, shot.number)] for shot in shots}


def _is_good_shield_shot(
    shot: StoredShot, impacts: Sequence[Impact], candidate: Array, barriers: Barriers
) -> bool:
    """Return whether a shot lands on its barrier's front, on time, and never strikes a body."""
    if not impacts or any(impact.kind == BODY for impact in impacts):
        return False
    first = impacts[0]
    if find_whole(first.target) != shot.target or abs(first.frame - shot.frame) >= 0.5:
        return False
    barrier = int(candidate["mark"])
    return is_on_front(barriers, barrier, int(candidate["row"]), first.local, first.normal)


def _is_good_body_shot(
    shot: StoredShot, impacts: Sequence[Impact], characters: Sequence[Object]
) -> bool:
    """Return whether no scenery, bystander or other one of the `characters` gets a shot first."""
    if _is_cut_short(shot, impacts):
        return False
    for impact in impacts:
        if impact.kind != SCENERY:
            struck = find_owning_character(impact.target)
            return struck == shot.target or (impact.kind != BODY and struck not in characters)
    return True


def _is_good_miss(shot: StoredShot, impacts: Sequence[Impact]) -> bool:
    """Return whether a shot gets past its character, and strikes nothing but scenery."""
    return not _is_cut_short(shot, impacts) and all(impact.kind == SCENERY for impact in impacts)


def _is_cut_short(shot: StoredShot, impacts: Sequence[Impact]) -> bool:
    """Return whether a shot's first impact is on the scenery, before it gets to its spot."""
    return bool(impacts) and impacts[0].kind == SCENERY and impacts[0].frame < shot.frame - LEAD


def _merge_shots(
    new_shots: Iterable[StoredShot], old_shots: Iterable[StoredShot]
) -> tuple[StoredShot, ...]:
    """Number the new shots, and return them with the old ones that were edited or added."""
    kept = [shot for shot in old_shots if shot.origin != GENERATED]
    added_numbers = {shot.number for shot in kept if shot.origin == ADDED}
    numbers = (number for number in itertools.count() if number not in added_numbers)
    shots = {}
    for shot, number in zip(new_shots, numbers, strict=False):
        shots[number] = replace(shot, number=number)
    # An edited shot takes the place of the new one of its name, so the count stays right.
    for shot in kept:
        shots[shot.number] = shot
    return tuple(sort_by_time(shots.values()))


def _warn_about_shortfall(count: int, timed: int, aimed: int, fired: int) -> list[str]:
    """Return a warning if fewer than `count` shots are fired, and refuse if none is.

    Of those that were asked for, `timed` got a time, and `aimed` got a candidate.
    """
    if fired == count:
        return []
    losses = {
        rpt_("{} had no timeline marker"): count - timed,
        rpt_("{} had no moment at which a gun had a clear line to its mark"): timed - aimed,
        rpt_("{} met something else first, or would have bounced into the body"): aimed - fired,
    }
    reasons = [text.format(format_count(lost, "shot")) for text, lost in losses.items() if lost]
    why = "; ".join(reasons)
    if not fired:
        raise ShieldCastError(
            n_("No shot is possible, as {}: move the guns in front of the shields"), why
        )
    return [rpt_("Only {:,} of {:,} shots are possible: {}").format(fired, count, why)]
