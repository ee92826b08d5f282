"""What Place Shield or Raycast would do now, worked out without changing anything."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from bpy.types import Context, Object

from ..solvers.checks import Array
from . import commands
from .cylinders import fitted_matrix, matrix_of
from .placing import character_to_fit, mesh_target, nearest_cylinders
from .recipes import Source
from .solve import Solution, default_size, on_cylinder, size_on_cylinder, solve
from .sources import RayReader

_MOST_RAYS = 256


@dataclass(frozen=True)
class Preview:
    solution: Solution
    size: float
    cylinder: Array | None = None
    """The matrix of the cylinder, which may be one that is yet to be fitted."""
    steps: Array | None = None
    """(N, 3) the midpoints that the bisection tries for the first ray."""


def previews(context: Context) -> list[Preview]:
    options = commands.options_from(context, {})
    at_meshes = options.preview == "MESH"
    sources = commands.sources_of(context, options, at_meshes=at_meshes)[:_MOST_RAYS]
    if not sources:
        return []
    if at_meshes:
        return [_on_meshes(context, options, sources)]
    named = commands.scene_object(context, options.cylinder)
    cylinders = [named] * len(sources) if named else nearest_cylinders(sources)
    groups = defaultdict(list)
    for source, cylinder in zip(sources, cylinders, strict=True):
        groups[cylinder].append(source)
    return [_on_cylinder(context, options, group, cylinder) for cylinder, group in groups.items()]


def _on_meshes(context: Context, options: commands.Options, sources: list[Source]) -> Preview:
    objects = commands.raycast_targets(context, options)
    target = mesh_target(sources, objects, **commands.mesh_switches(options))
    solution = solve(sources, target, context.evaluated_depsgraph_get())
    return Preview(solution, options.size or default_size(sources[0], target, solution.struck))


def _on_cylinder(
    context: Context, options: commands.Options, sources: list[Source], cylinder: Object | None
) -> Preview:
    depsgraph = context.evaluated_depsgraph_get()
    if cylinder:
        matrix = matrix_of(cylinder, depsgraph)
    else:
        matrix = fitted_matrix(character_to_fit(sources[0]))
    reader = RayReader(sources, depsgraph)
    rays = reader.read_aimed(depsgraph)
    rules = {"keep_on_wall": options.caps == "WALL", "tolerance": options.tolerance}
    solution = on_cylinder(
        matrix, rays, reader.turns, max_iterations=options.max_iterations, **rules
    )
    steps = None
    if options.show_steps:
        # The solver's answer after n halvings is the midpoint that it tries next.
        caps = np.arange(solution.poses.iterations[0] + 1)
        first = rays[np.zeros_like(caps)]
        steps = on_cylinder(
            matrix, first, reader.turns[0], max_iterations=caps, **rules
        ).poses.location
    return Preview(solution, options.size or size_on_cylinder(matrix), matrix, steps)
