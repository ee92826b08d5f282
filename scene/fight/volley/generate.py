"""Dealing a volley's list. Each shot gets a spare, and a sweep shows which of them land well."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import transform_points, unit
from ....solvers.volumes.solids import UNIT
from ...common.arrays import as_triple
from ...common.choices import At
from ...common.jobs import Job, scale_progress
from ...common.lookup import format_count, get_frame_rate, rpt_
from ...common.metadata import find_whole, is_field
from ...common.values import Source
from ...common.visibility import gather_barriers
from ...shields.characters import find_owning_character
from ..impacts.found import Impact
from ..impacts.search import sweep_job
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import numbered
from ..sampling.sampler import Sampler
from .aim import LEAD, Aims
from .candidates import Dealer
from .guns import placed_guns
from .scores import ARMS
from .settings import VolleySettings
from .shots import A_MISS, ADDED, AT_A_SHIELD, AT_THE_BODY, DEALT, StoredShot, in_time_order
from .stage import Stage, turrets_of
from .stored import ListedVolley, generation_key

_STAGE_SHARE = 0.3
"""Of the progress."""


def generate_shots_job(
    volley: Object, own: ListedVolley, sampler: Sampler
) -> Job[tuple[ListedVolley, list[str]]]:
    """With a new list, which keeps the shots that were edited or added; and warnings."""
    recipe = own.recipe
    at_shields = recipe.at == At.SHIELDS and recipe.miss_share + recipe.body_share < 1
    stage = Stage(recipe, own.frames, sampler)
    if at_shields and not stage.barriers:
        raise ShieldCastError(
            n_('"{}" has no shield or force field: press Add Shields first, or aim at the body'),
            stage.characters[0].name,
        )
    yield from scale_progress(stage.reading(), 0, _STAGE_SHARE)
    speed = recipe.speed_for(stage.builds[0])
    step = speed / get_frame_rate()
    new_guns = () if recipe.guns else placed_guns(stage, at_shields, step)
    recipe = replace(recipe, speed=speed, guns=recipe.guns or new_guns)
    chosen, warnings = yield from _drawing(volley, recipe, stage, step, sampler)
    kept = [shot for shot in own.shots if shot.origin != DEALT]
    added = {shot.number for shot in kept if shot.origin == ADDED}
    numbers = (number for number in itertools.count() if number not in added)
    dealt = {n: replace(shot, number=n) for shot, n in zip(chosen, numbers, strict=False)}
    # An edited shot takes the place of the new one of its name, so the count stays right.
    shots = in_time_order((dealt | {shot.number: shot for shot in kept}).values())
    return ListedVolley(recipe, tuple(shots), generation_key(recipe), new_guns), warnings


def _drawing(
    volley: Object, recipe: VolleySettings, stage: Stage, step: float, sampler: Sampler
) -> Job[tuple[list[StoredShot], list[str]]]:
    """The tries that land well, in order of time; and warnings."""
    if not recipe.count:
        return [], []
    dealer = Dealer(recipe, stage, stage.muzzles(recipe.guns), step)
    tries = dealer.tries()
    shots = [_as_shot(number, each, recipe.guns, stage) for number, each in enumerate(tries)]
    flights = Aims(volley, recipe, shots, stage.take).flights()
    turrets = turrets_of(recipe.guns, stage.characters)
    group = ListedVolley(recipe).group(volley, flights.frames(stage.frames), turrets)
    # Whole shields, as wear depends on which of the tries are kept.
    # A shot at the body need only get there, which a rough sweep shows.
    is_rough = all(shot.goal == AT_THE_BODY for shot in shots)
    sweeping = sweep_job(sampler, [group], [flights], spared=gather_barriers(), is_rough=is_rough)
    found = yield from scale_progress(sweeping, _STAGE_SHARE, 1)
    impacts = found.by_shot()
    good = [_lands_well(shot, impacts[numbered(volley.name, shot.number)], stage) for shot in shots]
    chosen = [shots[row] for row in _chosen(tries, np.array(good, bool))]
    return chosen, _shortfalls(
        recipe.count, len(dealer.times), len(set(tries["shot"])), len(chosen)
    )


def _as_shot(number: int, own: Any, guns: Sequence[Source], stage: Stage) -> StoredShot:
    goal = int(own["goal"])
    mark = own["mark"]
    target = stage.barriers[mark] if goal == AT_A_SHIELD else stage.characters[mark // ARMS]
    spot = transform_points(np.linalg.pinv(stage.take.anchors(target)[own["row"]]), own["point"])
    # As it will be stored, so that the next solve gives the very same flight.
    spot = as_triple(spot.astype(np.float32))
    return StoredShot(number, stage.frames[own["row"]], guns[own["gun"]], target, spot, goal)


def _lands_well(shot: StoredShot, impacts: Sequence[Impact], stage: Stage) -> bool:
    """Whether a try did what it was for, going by all of its impacts."""
    first = next(iter(impacts), None)
    is_cut_short = first is not None and first.kind == SCENERY and first.frame < shot.frame - LEAD
    if shot.goal == AT_THE_BODY:
        struck = next((hit.target for hit in impacts if hit.kind != SCENERY), None)
        is_friend = struck and find_owning_character(struck) in {*stage.characters} - {shot.target}
        return not is_cut_short and not is_friend
    if shot.goal == A_MISS:
        return not is_cut_short and all(impact.kind == SCENERY for impact in impacts)
    if (
        not first
        or find_whole(first.target) != shot.target
        or any(hit.kind == BODY for hit in impacts)
    ):
        return False
    assert shot.target
    row = stage.take.row(first.frame)
    pose = stage.take.poses[shot.target][row]
    outward = pose[:3, 2]
    if is_field(shot.target):
        _, normal = stage.take.solids[shot.target][row].nearest(
            np.reshape(first.local, (3, 1)), UNIT
        )
        outward = normal[:, 0] @ np.linalg.inv(pose[:3, :3])
    return abs(first.frame - shot.frame) < 0.5 and bool(first.normal @ unit(outward) > 0.3)


def _chosen(tries: Array, good: Array) -> list[int]:
    """Each shot's best try that lands well, alone on its frame if it can be; by landing."""
    ranked = np.lexsort((~good, tries["shot"]))
    rows = tries["row"].tolist()
    kept = []
    taken = set()
    failed = []
    for own in np.split(ranked, np.flatnonzero(np.diff(tries["shot"][ranked])) + 1):
        if len(own[good[own]]):
            kept.append(min(own[good[own]], key=lambda each: rows[each] in taken))
            taken.add(rows[kept[-1]])
        else:
            failed.extend(tries[own[:1]])
    # Another shot's spare stands in for one that has none left.
    for lost in failed:
        is_free = ~np.isin(tries["row"], tries["row"][kept])
        spares = np.flatnonzero(good & is_free & (tries["goal"] == lost["goal"]))
        if len(spares):
            kept.append(spares[np.abs(tries["row"][spares] - lost["row"]).argmin()])
    return sorted(kept, key=rows.__getitem__)


def _shortfalls(count: int, timed: int, aimed: int, fired: int) -> list[str]:
    reasons = {
        rpt_("{} had no timeline marker"): count - timed,
        rpt_("{} had no moment at which a gun had a clear line to its mark"): timed - aimed,
        rpt_("{} met something else first, or would have bounced into the body"): aimed - fired,
    }
    why = "; ".join(text.format(format_count(n, "shot")) for text, n in reasons.items() if n)
    if not fired:
        raise ShieldCastError(
            n_("No shot is possible, as {}: move the guns in front of the shields"), why
        )
    return (
        [rpt_("Only {:,} of {:,} shots are possible: {}").format(fired, count, why)] if why else []
    )
