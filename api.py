"""The public Python interface, described in docs/scripting.md.

Points are (N, 3) array-likes or one vector. Answers are arrays of length N, in world space and
float64. Input that cannot be used raises ShieldCastError, a ValueError, and changes nothing.
"""

import functools
import inspect
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .errors import ShieldCastError
from .scene.common.jobs import Job, run_job
from .scene.common.values import Look, Outcome, Placed, Source
from .scene.export.commands import export_job, write_cues_job
from .scene.fight.commands.breaks import break_here, cancel_break
from .scene.fight.commands.guards import clear_guard, guard_job
from .scene.fight.commands.notes import edit_shot_job, remove_shot_job, shoot_here_job
from .scene.fight.commands.searches import clear_impacts, find_impacts_job, update_impacts_job
from .scene.fight.commands.update import impacts, remove, update_job
from .scene.fight.commands.volleys import add_volley_job, deal_again_job, shots_of
from .scene.fight.freshness import is_out_of_date
from .scene.fight.guard.plan import Unblocked
from .scene.fight.guard.settings import GuardSettings
from .scene.fight.impacts.found import Impact
from .scene.fight.impacts.settings import Search
from .scene.fight.impacts.targets import is_blocked
from .scene.fight.outputs.cues import set_sounds
from .scene.fight.outputs.layers import add_effect_layer, remove_effect_layer
from .scene.fight.projectiles.base import Shot
from .scene.fight.reports import Guarded, Impacts, Volley
from .scene.fight.solve import update_fight_job
from .scene.fight.volley.listing import ListedShot
from .scene.fight.volley.settings import VolleySettings
from .scene.raycast.drop import drop_to_surface
from .scene.raycast.hits import RayHits, raycast, raycast_all
from .scene.rigs.sources import cursor_source, fan, vertex_sources
from .scene.shields.add_shields import add_shields_job
from .scene.shields.bake import Baked, BakeNotes, bake_job
from .scene.shields.edit import edit
from .scene.shields.look.bloom import add_bloom, remove_bloom
from .scene.shields.look.commands import apply_preset, key_strength
from .scene.shields.place import place_on_meshes, place_shield
from .scene.shields.switching import clear_bake, make_live, pin
from .scene.shields.upgrade_look import upgrade_look
from .scene.shields.volumes.commands import (
    add_cylinder,
    add_ellipsoid,
    add_hull,
    add_sphere,
    fit_again,
)
from .scene.shields.volumes.cylinder import cylinder_of
from .scene.shields.volumes.fields import add_force_field, show_field
from .scene.shields.volumes.sphere import sphere_of
from .scene.versioning.fights import upgrade_fight
from .solvers.volumes.bisection import Crossings
from .solvers.volumes.segments import (
    Cylinder,
    Sphere,
    intersect_cylinder,
    intersect_sphere,
    is_in_cylinder,
    is_in_sphere,
)

__all__ = [
    "BakeNotes",
    "Baked",
    "Crossings",
    "Cylinder",
    "Guarded",
    "Impact",
    "Impacts",
    "ListedShot",
    "Look",
    "Outcome",
    "Placed",
    "RayHits",
    "ShieldCastError",
    "Shot",
    "Source",
    "Sphere",
    "Unblocked",
    "Volley",
    "add_bloom",
    "add_cylinder",
    "add_effect_layer",
    "add_ellipsoid",
    "add_force_field",
    "add_hull",
    "add_shields",
    "add_sphere",
    "add_volley",
    "apply_preset",
    "bake",
    "break_here",
    "cancel_break",
    "clear_bake",
    "clear_guard",
    "clear_impacts",
    "cursor_source",
    "cylinder_of",
    "deal_again",
    "drop_to_surface",
    "edit",
    "edit_shot",
    "export",
    "fan",
    "find_impacts",
    "fit_again",
    "guard",
    "impacts",
    "intersect_cylinder",
    "intersect_sphere",
    "is_blocked",
    "is_in_cylinder",
    "is_in_sphere",
    "is_out_of_date",
    "key_strength",
    "make_live",
    "pin",
    "place_on_meshes",
    "place_shield",
    "raycast",
    "raycast_all",
    "remove",
    "remove_bloom",
    "remove_effect_layer",
    "remove_shot",
    "set_sounds",
    "shoot_here",
    "shots_of",
    "show_field",
    "sphere_of",
    "update",
    "update_fight",
    "update_impacts",
    "upgrade_look",
    "vertex_sources",
    "write_cues",
]

_P = ParamSpec("_P")
_R = TypeVar("_R")
_T = TypeVar("_T")


def _public(
    run: Callable[_P, _T], name: str, takes: Callable[..., Any], job: Callable[..., Any]
) -> Callable[_P, _T]:
    """`help` describes it under its public name, with the arguments that it `takes`."""
    *_, outcome = typing.get_args(inspect.signature(job).return_annotation)
    run.__name__ = run.__qualname__ = name
    run.__doc__ = takes.__doc__
    vars(run)["__signature__"] = inspect.signature(takes).replace(return_annotation=outcome)
    return run


def _to_the_end(job: Callable[_P, Job[_T]], name: str) -> Callable[_P, _T]:
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        upgrade_fight()
        return run_job(job(*args, **kwargs))

    return _public(run, name, job, job)


def _from_recipe(
    recipe: Callable[_P, _R], job: Callable[[_R], Job[_T]], name: str
) -> Callable[_P, _T]:
    """For a job that takes one value. The function takes that value's fields."""

    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        upgrade_fight()
        return run_job(job(recipe(*args, **kwargs)))

    return _public(run, name, recipe, job)


def _after_upgrade(command: Callable[_P, _T]) -> Callable[_P, _T]:
    """Wrap a command so that it finds the fight in today's format."""

    @functools.wraps(command)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        upgrade_fight()
        return command(*args, **kwargs)

    return run


break_here = _after_upgrade(break_here)
cancel_break = _after_upgrade(cancel_break)
clear_guard = _after_upgrade(clear_guard)
clear_impacts = _after_upgrade(clear_impacts)
impacts = _after_upgrade(impacts)
is_out_of_date = _after_upgrade(is_out_of_date)
remove = _after_upgrade(remove)
shots_of = _after_upgrade(shots_of)
add_shields = _to_the_end(add_shields_job, "add_shields")
add_volley = _from_recipe(VolleySettings, add_volley_job, "add_volley")
guard = _from_recipe(GuardSettings, guard_job, "guard")
shoot_here = _to_the_end(shoot_here_job, "shoot_here")
edit_shot = _to_the_end(edit_shot_job, "edit_shot")
remove_shot = _to_the_end(remove_shot_job, "remove_shot")
deal_again = _to_the_end(deal_again_job, "deal_again")
bake = _to_the_end(bake_job, "bake")
export = _to_the_end(export_job, "export")
write_cues = _to_the_end(write_cues_job, "write_cues")
find_impacts = _from_recipe(Search, find_impacts_job, "find_impacts")
update = _to_the_end(update_job, "update")
update_fight = _to_the_end(update_fight_job, "update_fight")
update_impacts = _to_the_end(update_impacts_job, "update_impacts")
