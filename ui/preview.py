"""Works out what Place Shield or Raycast would do now, for the overlay. It changes nothing."""

from collections import defaultdict
from dataclasses import dataclass

import bpy
import numpy as np

from ..operators.context import get_settings
from ..operators.limits import read_shown_limits, read_shown_settings
from ..operators.options import call_with_options
from ..operators.raycast import SHIELD_CAST_OT_raycast, build_raycast_target, plan_raycast
from ..operators.shields import SHIELD_CAST_OT_place_shield
from ..operators.sources import find_shield_sources
from ..scene.common.choices import Previewed
from ..scene.common.metadata import METADATA_KEY, Role, find_objects
from ..scene.common.values import Source
from ..scene.shields.aiming import aim_at_target, aim_at_volume
from ..scene.shields.objects import measure_result_width
from ..scene.shields.target import Solution, Target
from ..scene.shields.volumes.commands import find_character_to_fit
from ..scene.shields.volumes.cylinder import CylinderTarget
from ..scene.shields.volumes.fit import fit_to_body
from ..scene.shields.volumes.kinds import find_nearest_volumes, find_volume_kind
from ..solvers.checks import Array

_MAX_RAYS = 256


@dataclass(frozen=True)
class Preview:
    """Holds the rays that go to one target, and where they meet it. Points are in world space."""

    solution: Solution
    size: float
    """The width that the results would have."""
    guides: Array
    """The (N, 2, 3) lines of the target's outline, or of a placed shield's ray."""
    steps: Array
    """The (N, 3) midpoints that the bisection tries for the first ray."""


def build_previews() -> list[Preview]:
    """Return a preview for each target, for the selection and the sidebar's settings."""
    settings = get_settings()
    depsgraph = bpy.context.evaluated_depsgraph_get()
    is_raycast = settings.preview == Previewed.RAYCAST
    sources_by_target = _plan_raycast() if is_raycast else _plan_place_shield()
    previews = []
    for target, sources in sources_by_target.items():
        solution = target.solve_now(sources, depsgraph)
        size = settings.size or target.find_default_size(sources[0], solution, depsgraph)
        steps = target.steps(sources[0], depsgraph) if settings.show_steps else np.empty((0, 3))
        previews.append(Preview(solution, size, target.build_guide_lines(depsgraph), steps))
    return previews


def build_selected_steps() -> Preview | None:
    """Return the ray of the selected shield with the steps of its bisection, if those are shown.

    There are none for a live shield, which is solved exactly, nor for a baked one.
    """
    shown = read_shown_settings() if get_settings().show_steps else None
    if not shown or shown[1].motion.get_status():
        return None
    shield, settings = shown
    depsgraph = bpy.context.evaluated_depsgraph_get()
    solution = settings.target.solve_now([settings.source], depsgraph)
    ray = np.stack([solution.start, solution.poses.location], axis=1)
    steps = settings.target.steps(settings.source, depsgraph)
    return Preview(solution, measure_result_width(shield), ray, steps)


def _plan_raycast() -> dict[Target, list[Source]]:
    """Return the meshes that Raycast would aim at, as targets, with their sources."""
    values = SHIELD_CAST_OT_raycast.resolve_options({})
    sources, meshes = plan_raycast(values, _MAX_RAYS)
    sources = _skip_placed_sources(sources)
    target = build_raycast_target(sources, meshes, values)
    return aim_at_target(target, sources, bpy.context.evaluated_depsgraph_get())


def _plan_place_shield() -> dict[Target, list[Source]]:
    """Return each volume that Place Shield would use or add, as a target, with its sources."""
    values = SHIELD_CAST_OT_place_shield.resolve_options(read_shown_limits())
    sources = call_with_options(find_shield_sources, values, max_rays=_MAX_RAYS)
    sources = _skip_placed_sources([aim_at_volume(source) for source in sources])
    chosen_volume = values["cylinder"]
    volumes = [chosen_volume] * len(sources) if chosen_volume else find_nearest_volumes(sources)
    sources_by_volume = defaultdict(list)
    for source, volume in zip(sources, volumes, strict=True):
        sources_by_volume[volume].append(source)

    sources_by_target: dict[Target, list[Source]] = {}
    for volume, volume_sources in sources_by_volume.items():
        if volume:
            kind = find_volume_kind(volume)
            planned_matrix = None
        else:
            # There is no volume yet, so show the cylinder that would be fitted.
            kind = CylinderTarget
            planned_matrix = fit_to_body(kind, find_character_to_fit(volume_sources[0])).form.matrix
        target = kind(
            volume, values["caps"], values["tolerance"], values["max_iterations"], planned_matrix
        )
        sources_by_target[target] = volume_sources
    return sources_by_target


def _skip_placed_sources(sources: list[Source]) -> list[Source]:
    """Return the sources that have no result yet. A preview would hide that a result is still."""
    placed = set()
    for result in find_objects(Role.RESULT):
        stored = result[METADATA_KEY].get("recipe", {}).get("source", {})
        placed.add((stored.get("object"), stored.get("bone"), stored.get("aim")))
    return [
        source
        for source in sources
        if not source.object or (source.object, source.bone, source.aim) not in placed
    ]
