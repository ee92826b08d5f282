"""What a button does around a function of the API: it takes the panel, and words the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

import bpy
from bpy.types import Object

from ..errors import ShieldCastError, n_
from ..scene.common.arrays import Triple
from ..scene.common.choices import Clips, Preset
from ..scene.common.lookup import Objects, deduplicate, format_count, rpt_
from ..scene.common.metadata import STRENGTH, Role, is_volume, objects_with, role_of
from ..scene.common.options import (
    Arguments,
    FrameOptions,
    named,
    option,
    options_in,
    reference,
    stored_options,
    with_options,
)
from ..scene.common.timeline import Job, for_each
from ..scene.common.values import Look, Outcome, Source
from ..scene.common.visibility import ancestors, character_of
from ..scene.fight.commands.breaks import break_here, cancel_break, nearest_hit
from ..scene.fight.commands.guards import guard_all_job, require_plannable
from ..scene.fight.commands.notes import shoot_here_job
from ..scene.fight.commands.update import impacts, update_job
from ..scene.fight.freshness import is_out_of_date
from ..scene.fight.guard.settings import GuardOptions, GuardSettings, guard_of
from ..scene.fight.impacts.settings import FilmOptions
from ..scene.fight.reports import Impacts
from ..scene.fight.settings import HOLDERS
from ..scene.shields.bake import Baked
from ..scene.shields.look.commands import STYLES, apply_preset
from ..scene.shields.look.shaping import has_look
from ..scene.shields.place import PIN, SMOOTH, is_usable_volume, place_on_meshes, place_shield
from ..scene.shields.settings import character_behind, is_baked, is_still_on_moving, read_settings
from ..scene.shields.upgrade_look import upgrade_look
from ..scene.shields.volumes.commands import size_text
from ..scene.shields.volumes.fields import add_force_field
from .options import panel_settings
from .selection import (
    SHOTS,
    character_in_hand,
    objects_to_restyle,
    selected_results,
    shots_to_guard,
    volume_to_change,
)


def with_results_selected(outcome: Outcome) -> Outcome:
    """Select the new results in place of older ones, ready for Bake. Nothing else is deselected."""
    for result in selected_results() if outcome.results else ():
        result.select_set(False)
    for result in outcome.results:
        result.select_set(True)
    return outcome


def as_placed(outcome: Outcome) -> Outcome:
    if any(map(is_still_on_moving, map(read_settings, outcome.results[:1]))):
        outcome = outcome.warned(
            rpt_("Its source is animated, but it is still: tick Live, or Bake")
        )
    return with_results_selected(outcome)


def as_added(volume: Object) -> Outcome:
    return Outcome((volume,), rpt_('Added "{}": {}').format(volume.name, size_text(volume)))


def frames_of(outcome: Baked | Impacts) -> Arguments:
    return {"frame_start": outcome.frames[0], "frame_end": outcome.frames[-1]}


def next_seed(seed: int) -> Arguments:
    """A second volley would otherwise lie exactly on the first."""
    return {"seed": seed + len(objects_with(Role.VOLLEY))}


def as_guarded(character: Object | None) -> Arguments:
    """Once there is a guard, the panel shows its settings."""
    guard = guard_of(character_behind(character_in_hand(character)))
    return stored_options(guard, GuardOptions) if guard else {}


def fit_in_panel() -> Arguments:
    """What the artist has set there for a cylinder or a sphere. The rest stays as it was fitted."""
    panel = panel_settings()
    is_round = role_of(volume_to_change()) in {Role.CYLINDER, Role.SPHERE}
    names = filter(panel.is_property_set, ("margin", "follow", "whole_clip") if is_round else ())
    return {name: getattr(panel, name) for name in names}


def look_if_new() -> Look | None:
    """One that was a field before keeps its own."""
    return None if STRENGTH in volume_to_change() else field_look()


def field_look() -> Look:
    panel = panel_settings()
    return Look(colour=panel.colour, pattern=panel.pattern, glow=panel.glow)


def require_baked() -> None:
    if not any(map(is_baked, selected_results())):
        raise ShieldCastError(n_("Select a baked result"))


@with_options
def volume_to_use(
    volume: str | None,
    cylinder: Object | None = reference(Object, "Use", "A volume to stand on", is_usable_volume),
) -> Object | str | None:
    return cylinder or volume


@with_options
def place_at_mouse(
    look: Look,
    target: Object | None = named("Target", "The mesh or the volume to place on"),
    origin: Triple = option((0.0, 0.0, 0.0), "Origin", "Where the ray starts"),
    direction: Triple = option((0.0, 0.0, -1.0), "Direction", "The way it points"),
    smooth: bool = SMOOTH,
    pin: bool = PIN,
) -> Outcome:
    source = Source(origin=origin, direction=direction)
    if not is_volume(target):
        return place_on_meshes(
            source, objects=target, backfaces=True, smooth=smooth, look=look, pin=pin
        )
    panel = panel_settings()
    return place_shield(
        source,
        cylinder=target,
        look=look,
        tolerance=panel.tolerance,
        max_iterations=panel.max_iterations,
    )


@with_options
def shooting_at(
    volley: Object,
    target: Object | None = named("Target", "The shield or the mesh to land on"),
    point: Triple = option((0.0, 0.0, 0.0), "Point", "Where to land, in the world", subtype="XYZ"),
    name: str = option("", "Shot", "A shot to land there, in place of a new one"),
) -> Job[Outcome]:
    if not target:
        raise ShieldCastError(n_("There is no target: name a shield or a mesh"))
    return shoot_here_job(volley, target, point, name)


def break_nearest(shields: list[Object]) -> Outcome:
    scene = bpy.context.scene
    if hit := nearest_hit(shields or filter(has_look, scene.objects), scene.frame_current_final):
        return break_here(*hit)
    if not shields:
        raise ShieldCastError(n_("No shield is hit on this frame: select the one to break"))
    return break_here(shields[0])


@wraps(add_force_field)
def adding_force_fields(around: list[Object], **options: Any) -> Job[Outcome]:
    """One for each character, and for each object with what hangs on it."""
    leads = {
        obj: character_of([obj, *(o for o in ancestors(obj) if o in around)][-1]) for obj in around
    }

    def add(lead: Object) -> Outcome:
        return add_force_field([obj for obj in around if leads[obj] == lead], **options)

    done, refusals = yield from for_each(deduplicate(leads.values()), add)
    return Outcome.joined(done).warned(*refusals)


@with_options
def guarding_squad(
    squad: list[Object], options: GuardOptions, frames: FrameOptions, shots: Objects | None = SHOTS
) -> Job[Outcome]:
    def recipe_for(own: Object) -> GuardSettings:
        against = shots_to_guard(own, squad, shots)
        return require_plannable(GuardSettings(own, against, **vars(options), **vars(frames)))

    recipes, refusals = yield from for_each(squad, recipe_for)
    return Outcome.joined((yield from guard_all_job(recipes))).warned(*refusals)


def cancel_first_break(shields: list[Object]) -> Outcome:
    if not shields:
        raise ShieldCastError(n_("No shield is selected: select the one that breaks"))
    return cancel_break(shields[0])


@dataclass(frozen=True, kw_only=True)
class Freshness(Outcome):
    out_of_date: bool


def freshness() -> Freshness:
    if is_out_of_date():
        return Freshness((), rpt_("The fight is out of date: update it"), out_of_date=True)
    return Freshness((), rpt_("Nothing is out of date"), out_of_date=False)


def listed_impacts() -> Impacts:
    hits = impacts()
    scene = bpy.context.scene
    summary = rpt_("The fight has {}").format(format_count(len(hits), "impact"))
    frames = range(scene.frame_start, scene.frame_end + 1)
    return Impacts((), summary, frames=frames, impacts=hits, missed=())


def updating_chosen(objects: list[Object]) -> Job[Outcome]:
    return update_job(
        [obj for obj in objects if role_of(obj) in {Role.RESULT, Role.FIGHT, *HOLDERS}]
    )


@with_options
def apply_preset_to_panel_too(
    preset: Preset = option(Preset.ENERGY, "Preset", "The look of the whole effect"),
) -> Outcome:
    for name in ("colour", "pattern", "glow"):
        setattr(panel_settings(), name, getattr(STYLES[preset], name))
    return apply_preset(preset, objects_to_restyle())


def upgrade_look_and_panel() -> Outcome:
    for name in options_in(FilmOptions):
        panel_settings("impacts").property_unset(name)
    return upgrade_look()


def chosen_clips(clips: str, actions: Sequence[str] = ()) -> str | list[str]:
    """Naming `actions` is enough to choose them."""
    return list(actions) if actions or clips == Clips.CHOSEN else clips
