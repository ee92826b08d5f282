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
from .scene.fight import freshness
from .scene.fight.commands import breaks, guards, notes, polish, searches, volleys
from .scene.fight.commands import update as update_commands
from .scene.fight.guard.settings import GuardSettings
from .scene.fight.guard.shortfalls import Unblocked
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
from .scene.shields.strap import strap_shield
from .scene.shields.switching import make_live, pin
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
    "bake_guard",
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
    "hand_back",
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
    "strap_shield",
    "update",
    "update_fight",
    "update_impacts",
    "upgrade_look",
    "vertex_sources",
    "write_cues",
]

_P = ParamSpec("_P")
_Settings = TypeVar("_Settings")
_T = TypeVar("_T")
_STORED_ONLY = {"is_lively"}
"""The fields of settings that only a fight from an earlier release sets, and no caller."""


def _wrap_command(command: Callable[_P, _T]) -> Callable[_P, _T]:
    """Return a function that brings the fight to today's format, and then runs the command."""

    @functools.wraps(command)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        upgrade_fight()
        return command(*args, **kwargs)

    return run


def _wrap_job(job: Callable[_P, Job[_T]], name: str) -> Callable[_P, _T]:
    """Return a function that brings the fight to today's format, and runs the job to its end."""

    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        upgrade_fight()
        return run_job(job(*args, **kwargs))

    _set_help(run, name, described_by=job, job=job)
    return run


def _wrap_settings_job(
    settings_class: Callable[_P, _Settings], job: Callable[[_Settings], Job[_T]], name: str
) -> Callable[_P, _T]:
    """Wrap a job that takes one settings object in a function that takes that object's fields."""

    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        for field in _STORED_ONLY & kwargs.keys():
            raise TypeError(f"{name}() got an unexpected keyword argument {field!r}")
        upgrade_fight()
        return run_job(job(settings_class(*args, **kwargs)))

    _set_help(run, name, described_by=settings_class, job=job)
    return run


def _set_help(
    wrapper: Callable[..., Any],
    name: str,
    described_by: Callable[..., Any],
    job: Callable[..., Any],
) -> None:
    """Set what `help` shows for a wrapper.

    It gets its public name, the docstring and arguments of `described_by`, and the job's result.
    """
    result_type = typing.get_args(inspect.signature(job).return_annotation)[-1]
    parameters = inspect.signature(described_by).parameters.values()
    public = [parameter for parameter in parameters if parameter.name not in _STORED_ONLY]
    signature = inspect.Signature(public, return_annotation=result_type)
    wrapper.__name__ = name
    wrapper.__qualname__ = name
    wrapper.__doc__ = described_by.__doc__
    vars(wrapper)["__signature__"] = signature


break_here = _wrap_job(breaks.break_here_job, "break_here")
cancel_break = _wrap_job(breaks.cancel_break_job, "cancel_break")
clear_guard = _wrap_job(guards.clear_guard_job, "clear_guard")
clear_impacts = _wrap_job(searches.clear_impacts_job, "clear_impacts")
impacts = _wrap_command(update_commands.impacts)
is_out_of_date = _wrap_command(freshness.is_out_of_date)
remove = _wrap_job(update_commands.remove_job, "remove")
shots_of = _wrap_command(volleys.shots_of)

add_shields = _wrap_job(add_shields_job, "add_shields")
bake = _wrap_job(bake_job, "bake")
bake_guard = _wrap_job(polish.bake_guard_job, "bake_guard")
clear_bake = _wrap_job(polish.clear_bake_job, "clear_bake")
deal_again = _wrap_job(volleys.deal_again_job, "deal_again")
edit_shot = _wrap_job(notes.edit_shot_job, "edit_shot")
export = _wrap_job(export_job, "export")
hand_back = _wrap_job(polish.hand_back_job, "hand_back")
remove_shot = _wrap_job(notes.remove_shot_job, "remove_shot")
shoot_here = _wrap_job(notes.shoot_here_job, "shoot_here")
update = _wrap_job(update_commands.update_job, "update")
update_fight = _wrap_job(update_fight_job, "update_fight")
update_impacts = _wrap_job(searches.update_impacts_job, "update_impacts")
write_cues = _wrap_job(write_cues_job, "write_cues")

add_volley = _wrap_settings_job(VolleySettings, volleys.add_volley_job, "add_volley")
find_impacts = _wrap_settings_job(Search, searches.find_impacts_job, "find_impacts")
guard = _wrap_settings_job(GuardSettings, guards.guard_job, "guard")
