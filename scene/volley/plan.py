"""From a volley's recipe to its shots and their impacts. Nothing here changes the scene."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Depsgraph

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.planning.volleys import launch_times, muzzles_at
from ...solvers.vectors import run_starts
from ..blender.lookup import counted, frames_per_second
from ..core.choices import At, Response, Spawn
from ..core.options import values_of
from ..core.timeline import Job, frame_range, part_of, walk
from ..core.values import Look
from ..fight.outputs import longest_trail
from ..impacts.found import Found
from ..impacts.recipe import FilmOptions, Search, WearOptions
from ..impacts.search import Setting, sweeping
from ..impacts.targets import targets_of
from ..rigs.sources import RayReader
from ..shields.recipes import barriers_of
from .aim import ADDED, SHIELD_SHOT, Aimer, Stage, added_tries, lands_well, reading_stage
from .guns import gun_places
from .legs import FADE, straight_legs
from .recipe import AddedShot, VolleyRecipe, size_for
from .shots import VolleyShots

_PLANNING_SHARE = 0.15
"""Of the progress."""


@dataclass(frozen=True)
class Plan:
    stage: Stage
    new_guns: Array
    """(N, 3) where guns are to be put, if the recipe has none."""
    legs: Array
    fired_by: Array
    found: Found
    tries: Array
    """What was found is for every try. These are the ones that became the shots."""
    warnings: tuple[str, ...]


def search_for(recipe: VolleyRecipe, stage: Stage, frames: range) -> Search:
    """All but its shots and its name."""
    return Search(
        (),
        body=stage.build.body,
        ignore=stage.ignored,
        frame_start=frames[0],
        frame_end=frames[-1],
        response=recipe.response,
        body_response=Response.VANISH,
        scenery_response=Response.VANISH,
        bounciness=0.55,
        max_bounces=recipe.max_bounces,
        lifetime=recipe.lifetime,
        look=Look(Spawn.FLASH),
        **values_of(recipe, FilmOptions),
        **values_of(recipe, WearOptions),
    )


def frames_for(recipe: VolleyRecipe) -> range:
    movers = [recipe.character, *barriers_of(recipe.character)]
    return frame_range(movers, recipe.frame_start, recipe.frame_end)


def planning(recipe: VolleyRecipe, added: Sequence[AddedShot], size: float | None) -> Job[Plan]:
    at_shields = recipe.at == At.SHIELDS and recipe.miss_share + recipe.body_share < 1
    if at_shields and not barriers_of(recipe.character):
        raise ShieldCastError(
            n_('"{}" has no shield or force field: press Add Shields first, or aim at the body'),
            recipe.character.name,
        )
    stage = yield from part_of(reading_stage(recipe, frames_for(recipe), added), 0, _PLANNING_SHARE)
    speed = recipe.speed_for(stage.build) / frames_per_second()
    new_guns = np.empty((0, 3))
    if not recipe.guns:
        new_guns = gun_places(stage, at_shields, speed)
        stage = replace(stage, muzzles=np.tile(new_guns, (len(stage.frames), 1, 1)))
    if not stage.muzzles.size:
        raise ShieldCastError(
            n_(
                'No place can be found from which to hit the shields of "{}": '
                "raise their Strength, or clear the way"
            ),
            recipe.character.name,
        )
    aimer = Aimer(recipe, stage, speed)
    wanted = len(aimer.times)
    aims = np.append(aimer.tries(), added_tries(stage, added, wanted))
    legs = yield from _launching(recipe, stage, aims, speed)

    ends = [
        *stage.frames[:1],
        *stage.frames[-1:],
        *legs["start"],
        *legs["end"][aims["goal"] == ADDED],
    ]
    search = search_for(recipe, stage, frame_range((), math.floor(min(ends)), math.ceil(max(ends))))
    setting = Setting(
        [], targets_of(search, []), frame_range((), search.frame_start, search.frame_end)
    )
    planned = VolleyShots(recipe.character, legs, size or size_for(stage.build))
    found = yield from part_of(
        sweeping(search, setting, longest_trail(search), planned), _PLANNING_SHARE, 1
    )

    impacts = defaultdict(list)
    for impact in found.impacts:
        impacts[impact.index].append(impact)
    good = np.array([lands_well(aim, impacts[n], stage) for n, aim in enumerate(aims)], bool)
    tries = _chosen(aims, good, wanted)
    warnings = _shortfalls(recipe, aims, tries, good, wanted)
    legs = legs[tries]
    legs["id"] = np.arange(len(legs))
    return Plan(stage, new_guns, legs, aims["gun"][tries], found, tries, warnings)


def _launching(recipe: VolleyRecipe, stage: Stage, aims: Array, speed: float) -> Job[Array]:
    """A leg for each try."""
    first = stage.frames[0]
    guns = aims["gun"]
    times = launch_times(stage.muzzles, guns, aims["point"], aims["landing"] - first, speed)
    starts = first + times
    muzzles = muzzles_at(stage.muzzles, guns, times)
    if len(aims) and np.ptp(stage.muzzles, axis=0).any():
        # A gun does not move straight from one frame to the next.
        reader = RayReader(recipe.guns, bpy.context.evaluated_depsgraph_get())

        def visit(time: float, depsgraph: Depsgraph) -> None:
            muzzles[starts == time] = reader.read(depsgraph)[guns[starts == time], 0]

        yield from part_of(
            walk(np.unique(starts).tolist(), visit), _PLANNING_SHARE, _PLANNING_SHARE
        )
    velocities = (aims["point"] - muzzles) / np.maximum(aims["landing"] - starts, 1e-9)[:, None]
    lives = np.where(aims["goal"] == SHIELD_SHOT, recipe.lifetime, max(recipe.lifetime, 2 * FADE))
    ends = aims["landing"] + np.maximum(lives, 1)
    if recipe.response == Response.STOP:
        ends = np.maximum(ends, max(stage.frames[-1], bpy.context.scene.frame_end) + FADE + 1)
    return straight_legs(starts, ends, muzzles, velocities)


def _chosen(aims: Array, good: Array, wanted: int) -> Array:
    """Each shot's best try that lands well, in order of landing. An added shot is always kept."""
    ranked = np.lexsort((~good, aims["shot"]))
    best = ranked[run_starts(aims["shot"][ranked])]
    kept = best[good[best] | (aims["shot"][best] >= wanted)].tolist()
    # Another shot's spare stands in for one that has none left.
    for failed in best[~np.isin(best, kept)]:
        is_free = ~np.isin(aims["landing"], aims["landing"][kept])
        spares = np.flatnonzero(good & is_free & (aims["goal"] == aims["goal"][failed]))
        if len(spares):
            kept.append(spares[np.abs(aims["landing"][spares] - aims["landing"][failed]).argmin()])
    return np.array(sorted(kept, key=lambda row: aims["landing"][row]), int)


def _shortfalls(
    recipe: VolleyRecipe, aims: Array, tries: Array, good: Array, wanted: int
) -> tuple[str, ...]:
    is_added = aims["goal"] == ADDED
    aimed = len(set(aims["shot"][~is_added].tolist()))
    fired = int((~is_added[tries]).sum())
    reasons = {
        rpt_("{} had no timeline marker"): recipe.count - wanted,
        rpt_("{} had no moment at which a gun had a clear line to its mark"): wanted - aimed,
        rpt_("{} met something else first, or would have bounced into the body"): aimed - fired,
    }
    why = "; ".join(text.format(counted(n, "shot")) for text, n in reasons.items() if n)
    if not len(tries):
        raise ShieldCastError(
            n_("No shot is possible, as {}: move the guns in front of the shields"), why
        )
    warnings = (
        [rpt_("Only {:,} of {:,} shots are possible: {}").format(fired, recipe.count, why)]
        if why
        else []
    )
    for aim in aims[tries[~good[tries]]]:
        warnings.append(
            rpt_(
                "No gun has a clear line for the shot that you added on frame {}: move a gun"
            ).format(round(aim["landing"]))
        )
    return tuple(warnings)
