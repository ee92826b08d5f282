"""The public Python interface, described in docs/scripting.md.

Points are (N, 3) array-likes or one vector. Answers are arrays of length N, in world space and
float64. Input that cannot be used raises ShieldCastError, a ValueError, and changes nothing.
"""

import inspect
import typing
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from .errors import ShieldCastError
from .scene.actions.bake import Baked, BakeNotes, baking
from .scene.actions.bloom import add_bloom, remove_bloom
from .scene.actions.breaking import break_here, cancel_break
from .scene.actions.drop import drop_to_surface
from .scene.actions.editing import edit
from .scene.actions.export import exporting
from .scene.actions.fitting import add_cylinder, add_ellipsoid, add_hull, add_sphere
from .scene.actions.following import clear_bake, make_live, pin
from .scene.actions.force_fields import add_force_field
from .scene.actions.guards import Guarded, clear_guard, guarding
from .scene.actions.impacts import Impacts, clear_impacts, finding_impacts, updating_impacts
from .scene.actions.looks import apply_preset, key_strength, show_field
from .scene.actions.placing import place_on_meshes, place_shield
from .scene.actions.shielding import adding_shields
from .scene.actions.stored import remove, update
from .scene.actions.upgrading import upgrade_look
from .scene.actions.volleys import Volley, adding_volley, shooting_here
from .scene.actions.volumes import fit_again
from .scene.model.outcomes import Outcome, Placed
from .scene.model.values import Look, Source
from .scene.reading.hits import RayHits, raycast, raycast_all
from .scene.reading.sources import cursor_source, fan, vertex_sources
from .scene.reading.timeline import Job, finish
from .scene.shots.found import Impact
from .scene.shots.guards.planning import Unblocked
from .scene.shots.guards.recipe import GuardRecipe
from .scene.shots.kinds.base import Shot
from .scene.shots.recipe import Search
from .scene.shots.search.targets import is_blocked
from .scene.shots.volleys.recipe import VolleyRecipe
from .scene.targets.cylinder import cylinder_of
from .scene.targets.sphere import sphere_of
from .solvers.volumes.bisection import Crossings
from .solvers.volumes.cylinder import Cylinder, intersect_cylinder, is_in_cylinder
from .solvers.volumes.sphere import Sphere, intersect_sphere, is_in_sphere

__all__ = [
    "BakeNotes",
    "Baked",
    "Crossings",
    "Cylinder",
    "Guarded",
    "Impact",
    "Impacts",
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
    "drop_to_surface",
    "edit",
    "export",
    "fan",
    "find_impacts",
    "fit_again",
    "guard",
    "intersect_cylinder",
    "intersect_sphere",
    "is_blocked",
    "is_in_cylinder",
    "is_in_sphere",
    "key_strength",
    "make_live",
    "pin",
    "place_on_meshes",
    "place_shield",
    "raycast",
    "raycast_all",
    "remove",
    "remove_bloom",
    "shoot_here",
    "show_field",
    "sphere_of",
    "update",
    "update_impacts",
    "upgrade_look",
    "vertex_sources",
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
        return finish(job(*args, **kwargs))

    return _public(run, name, job, job)


def _from_recipe(
    recipe: Callable[_P, _R], job: Callable[[_R], Job[_T]], name: str
) -> Callable[_P, _T]:
    """For a job that takes one value. The function takes that value's fields."""

    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return finish(job(recipe(*args, **kwargs)))

    return _public(run, name, recipe, job)


add_shields = _to_the_end(adding_shields, "add_shields")
add_volley = _from_recipe(VolleyRecipe, adding_volley, "add_volley")
guard = _from_recipe(GuardRecipe, guarding, "guard")
shoot_here = _to_the_end(shooting_here, "shoot_here")
bake = _to_the_end(baking, "bake")
export = _to_the_end(exporting, "export")
find_impacts = _from_recipe(Search, finding_impacts, "find_impacts")
update_impacts = _to_the_end(updating_impacts, "update_impacts")
