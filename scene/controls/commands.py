"""Options and the selection, turned into calls. The operators and the command line share these."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context, Object

from ...errors import ShieldCastError, n_
from ..blender.arrays import triple
from ..blender.lookup import Objects
from ..core.choices import Clips
from ..core.options import FrameOptions, values_of
from ..core.stamps import is_volume
from ..core.timeline import Job
from ..core.values import Outcome, Source
from ..export.commands import exporting
from ..guard.commands import Guarded, guarding
from ..guard.plan import movable_shields
from ..guard.recipe import GuardOptions, GuardRecipe
from ..impacts.commands import Impacts, finding_impacts
from ..impacts.recipe import Search, SearchOptions
from ..shields import place as placing
from ..shields.bake import Baked, baking
from ..shields.edit import adding_shields
from ..shields.recipes import character_behind, is_still_on_moving, read_recipe
from ..volley.commands import Volley, adding_volley
from ..volley.recipe import VolleyOptions, VolleyRecipe
from .options import (
    AddShieldsOptions,
    AddVolleyOptions,
    BakeOptions,
    ExportOptions,
    FindImpactsOptions,
    GuardCommandOptions,
    PlaceAtMouseOptions,
    PlaceShieldOptions,
    RaycastOptions,
    SolverOptions,
)
from .selection import (
    character_and_bones,
    character_in_hand,
    chosen_guns,
    chosen_shots,
    chosen_targets,
    raycast_sources,
    raycast_targets,
    scene_object,
    selected_results,
    shield_sources,
)
from .settings import chosen, settings_of


def add_shields(context: Context, options: AddShieldsOptions) -> Job[Outcome]:
    character, bones = character_and_bones(context, options)
    outcome = yield from adding_shields(
        character, hands=options.hands, volume=options.volume, look=options.look(), bones=bones
    )
    return placed(bpy.context, outcome)


def place_shield(context: Context, options: PlaceShieldOptions) -> Outcome:
    outcome = placing.place_shield(
        shield_sources(context, options),
        cylinder=options.cylinder,
        volume=options.volume,
        caps=options.caps,
        look=options.look(),
        live=options.live,
        tolerance=options.tolerance,
        max_iterations=options.max_iterations,
    )
    if any(map(is_still_on_moving, map(read_recipe, outcome.results[:1]))):
        outcome = outcome.warned(
            rpt_("Its source is animated, but it is still: tick Live, or Bake")
        )
    return placed(context, outcome)


def raycast(context: Context, options: RaycastOptions) -> Outcome:
    outcome = placing.place_on_meshes(
        raycast_sources(context, options),
        objects=raycast_targets(context, options),
        backfaces=options.backfaces,
        smooth=options.smooth,
        skip_limb=options.skip_limb,
        look=options.look(),
        pin=options.pin,
        live=options.live,
        shields=options.shields,
        on_miss=options.on_miss,
    )
    return placed(context, outcome)


def place_at_mouse(context: Context, options: PlaceAtMouseOptions) -> Outcome:
    source = Source(origin=triple(options.origin), direction=triple(options.direction))
    target = scene_object(context, options.target)
    if is_volume(target):
        solver = chosen(SolverOptions, {}, settings_of(context))
        outcome = placing.place_shield(
            source,
            cylinder=target,
            look=options.look(),
            tolerance=solver.tolerance,
            max_iterations=solver.max_iterations,
        )
    else:
        outcome = placing.place_on_meshes(
            source,
            objects=target,
            backfaces=True,
            smooth=options.smooth,
            look=options.look(),
            pin=options.pin,
        )
    return placed(context, outcome)


def bake(results: Iterable[Object], options: BakeOptions) -> Job[Baked]:
    return baking(
        results,
        frame_start=options.frame_start,
        frame_end=options.frame_end,
        smoothing=options.smoothing,
        on_miss=options.on_miss,
    )


def find_impacts(context: Context, options: FindImpactsOptions) -> Job[Impacts]:
    shots = options.projectile or options.projectiles
    if not shots:
        raise ShieldCastError(n_("No shots are chosen: pick an object, an emitter or a collection"))
    targets = chosen_targets(context, options)
    shared = values_of(options, SearchOptions)
    return finding_impacts(Search(shots, targets, look=options.look(), **shared))


def add_volley(context: Context, options: AddVolleyOptions) -> Job[Volley]:
    character = character_in_hand(context, options)
    shared = values_of(options, VolleyOptions) | values_of(options, FrameOptions)
    return adding_volley(
        VolleyRecipe(character, guns=chosen_guns(context, options, character), **shared)
    )


def guard(context: Context, options: GuardCommandOptions) -> Job[Guarded]:
    character = character_in_hand(context, options)
    movable_shields(character_behind(character))
    shared = values_of(options, GuardOptions) | values_of(options, FrameOptions)
    return guarding(GuardRecipe(character, chosen_shots(context, options, character), **shared))


def placed(context: Context, outcome: Outcome) -> Outcome:
    """Select the new results in place of older ones, ready for Bake. Nothing else is deselected."""
    if outcome.results:
        for result in selected_results(context):
            result.select_set(False)
    for result in outcome.results:
        result.select_set(True)
    return noted(context, outcome)


def noted(context: Context, outcome: Outcome) -> Outcome:
    """Keep the bisection's figures for the Solver panel."""
    if outcome.iterations or outcome.error:
        settings = settings_of(context)
        settings.last_iterations = outcome.iterations
        settings.last_error = outcome.error
    return outcome


def export(
    path: str | Path, objects: Objects, options: ExportOptions, actions: Sequence[str]
) -> Job[Outcome]:
    """Naming `actions` is enough to choose them."""
    return exporting(
        path,
        objects,
        frame_start=options.frame_start,
        frame_end=options.frame_end,
        clips=list(actions) if actions or options.clips == Clips.CHOSEN else options.clips,
        from_zero=options.from_zero,
        deform_only=options.deform_only,
        skinned=options.skinned,
    )
