"""What Place Shield or Raycast would do now, worked out without changing anything."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from bpy.types import Context

from ...solvers.checks import Array
from ..actions.fitting import body_fit
from ..actions.placing import character_to_fit, mesh_target
from ..model.choices import Previewed
from ..model.stamps import STAMP, Role, objects_with
from ..model.values import Source
from ..targets.base import Solution, Target
from ..targets.cylinder import CylinderTarget
from ..targets.kinds import volume_kind
from ..targets.nearest import nearest_volumes
from .choosing import chosen
from .options import LookOptions, PlaceShieldOptions, RaycastOptions, ViewOptions
from .selection import raycast_sources, raycast_targets, shield_sources
from .settings import settings_of

_MOST_RAYS = 256


@dataclass(frozen=True)
class Preview:
    solution: Solution
    size: float
    guides: Array
    """(N, 2, 3) the target's outline."""
    steps: Array
    """(N, 3) the midpoints that the bisection tries for the first ray."""


def previews(context: Context) -> list[Preview]:
    panel, depsgraph = settings_of(context), context.evaluated_depsgraph_get()
    view, look = chosen(ViewOptions, {}, panel), chosen(LookOptions, {}, panel)
    plan = _raycast if view.preview == Previewed.RAYCAST else _place_shield
    found = []
    for target, sources in plan(context).items():
        solution = target.solve_now(sources, depsgraph)
        size = look.size or target.default_size(sources[0], solution, depsgraph)
        steps = target.steps(sources[0], depsgraph) if view.show_steps else np.empty((0, 3))
        found.append(Preview(solution, size, target.guides(depsgraph), steps))
    return found


def _raycast(context: Context) -> dict[Target, list[Source]]:
    options = chosen(RaycastOptions, {}, settings_of(context))
    sources = raycast_sources(context, options, _MOST_RAYS)
    if not (sources := _without_results(sources)):
        return {}
    target = mesh_target(
        sources,
        raycast_targets(context, options),
        backfaces=options.backfaces,
        smooth=options.smooth,
        skip_limb=options.skip_limb,
        shields=options.shields,
    )
    return {target: sources}


def _place_shield(context: Context) -> dict[Target, list[Source]]:
    options = chosen(PlaceShieldOptions, {}, settings_of(context))
    sources = shield_sources(context, options, _MOST_RAYS)
    sources = _without_results(sources)
    volumes = [options.cylinder] * len(sources) if options.cylinder else nearest_volumes(sources)
    by_volume = defaultdict(list)
    for source, volume in zip(sources, volumes, strict=True):
        by_volume[volume].append(source)
    plan: dict[Target, list[Source]] = {}
    for volume, group in by_volume.items():
        kind = volume_kind(volume) if volume else CylinderTarget
        planned = None if volume else body_fit(kind, character_to_fit(group[0])).form.matrix
        plan[kind(volume, options.caps, options.tolerance, options.max_iterations, planned)] = group
    return plan


def _without_results(sources: list[Source]) -> list[Source]:
    """A source that has its result needs no preview, which would hide that the result is still."""
    served = set()
    for result in objects_with(Role.RESULT):
        stored = result[STAMP].get("recipe", {}).get("source", {})
        served.add((stored.get("object"), stored.get("bone"), stored.get("aim")))
    return [s for s in sources if not s.object or (s.object, s.bone, s.aim) not in served]
