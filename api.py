"""The public Python interface, described in docs/scripting.md.

Points are (N, 3) array-likes or one vector. Answers are arrays of length N, in world space and
float64. Input that cannot be used raises ShieldCastError, a ValueError, and changes nothing.
"""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from .scene.bake import Baked, BakeNotes, baking
from .scene.cylinders import add_cylinder, cylinder_of
from .scene.drop import drop_to_surface
from .scene.export import export
from .scene.flares import Impact
from .scene.following import clear_bake, make_live, pin
from .scene.hits import RayHits, is_blocked, raycast, raycast_all
from .scene.impacts import Impacts, finding_impacts
from .scene.placing import place_on_meshes, place_shield, update
from .scene.recipes import Look, Outcome, Placed, Source
from .scene.results import remove
from .scene.sources import cursor_source, fan, vertex_sources
from .scene.timeline import Job, finish
from .solvers.checks import ShieldCastError
from .solvers.cylinder import Crossings, Cylinder, intersect_cylinder, is_in_cylinder

__all__ = [
    "BakeNotes",
    "Baked",
    "Crossings",
    "Cylinder",
    "Impact",
    "Impacts",
    "Look",
    "Outcome",
    "Placed",
    "RayHits",
    "ShieldCastError",
    "Source",
    "add_cylinder",
    "bake",
    "clear_bake",
    "cursor_source",
    "cylinder_of",
    "drop_to_surface",
    "export",
    "fan",
    "find_impacts",
    "intersect_cylinder",
    "is_blocked",
    "is_in_cylinder",
    "make_live",
    "pin",
    "place_on_meshes",
    "place_shield",
    "raycast",
    "raycast_all",
    "remove",
    "update",
    "vertex_sources",
]

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _to_the_end(job: Callable[_P, Job[_T]]) -> Callable[_P, _T]:
    @wraps(job)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        return finish(job(*args, **kwargs))

    return run


bake = _to_the_end(baking)
find_impacts = _to_the_end(finding_impacts)
