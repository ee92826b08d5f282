"""What the viewport shows ahead of a command: what is under the mouse, and the preview."""

from collections import defaultdict
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Context, Object
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from ..scene.common.choices import Previewed
from ..scene.common.lookup import Objects
from ..scene.common.metadata import METADATA_KEY, Role, objects_with
from ..scene.common.values import Source
from ..scene.common.visibility import Visibility, gather_barriers, gather_scenery
from ..scene.raycast.hits import raycast
from ..scene.shields.place import character_to_fit, mesh_target, pick
from ..scene.shields.target import Pick, Solution, Target
from ..scene.shields.volumes.cylinder import CylinderTarget
from ..scene.shields.volumes.fit import body_fit
from ..scene.shields.volumes.kinds import nearest_volumes, volume_kind
from ..solvers.checks import Array
from .commands import COMMANDS
from .options import call, panel_settings


def line_of_sight(context: Context, x: float, y: float) -> tuple[Vector, Vector]:
    """The eye and the direction for a point of the window, seen through the context's region."""
    region = context.region
    view = context.region_data
    assert region and view
    pixel = x - region.x, y - region.y
    return region_2d_to_origin_3d(region, view, pixel), region_2d_to_vector_3d(region, view, pixel)


def view_under(context: Context, x: float, y: float) -> bpy.types.Region:
    """Of the area in hand, which in Quad View has four."""
    views = [region for region in context.area.regions if region.type == "WINDOW"]
    under = (v for v in views if 0 <= x - v.x < v.width and 0 <= y - v.y < v.height)
    return next(under, views[-1])


def _sight_ray(context: Context, x: float, y: float) -> tuple[Array, Array]:
    eye, direction = (np.array(vector, float) for vector in line_of_sight(context, x, y))
    # What is nearer than the near clipping plane is not drawn, so the ray starts there.
    _, _, depth, scale = np.array(context.region_data.perspective_matrix, float)
    near_plane = depth + scale
    start = eye - direction * (near_plane @ [*eye, 1]) / (near_plane[:3] @ direction)
    return start, direction


def surface_at(context: Context, x: float, y: float) -> tuple[Object, Array] | None:
    """The nearest shield, force field or mesh, and the point on it."""
    solids = [*gather_scenery(), *gather_barriers()]
    hits = raycast(*_sight_ray(context, x, y), objects=Visibility(solids).shown(), backfaces=True)
    return (hits.instancer[0], hits.location[0]) if hits.hit[0] else None


def pick_at(context: Context, x: float, y: float) -> Pick | None:
    (start, direction) = _sight_ray(context, x, y)
    settings = panel_settings()
    return pick(
        start, direction, context.visible_objects, surface=settings.surface, smooth=settings.smooth
    )


_MOST_RAYS = 256


@dataclass(frozen=True)
class Preview:
    solution: Solution
    size: float
    guides: Array
    """(N, 2, 3) the target's outline."""
    steps: Array
    """(N, 3) the midpoints that the bisection tries for the first ray."""


def previews() -> list[Preview]:
    panel = panel_settings()
    depsgraph = bpy.context.evaluated_depsgraph_get()
    is_raycast = panel.preview == Previewed.RAYCAST
    command = COMMANDS["raycast" if is_raycast else "place_shield"]
    values = command.picked(command.completed({}), most=_MOST_RAYS)
    values["sources"] = _without_results(values["sources"])
    found = []
    for target, sources in call(_on_meshes if is_raycast else _on_volumes, values).items():
        solution = target.solve_now(sources, depsgraph)
        size = panel.size or target.default_size(sources[0], solution, depsgraph)
        steps = target.steps(sources[0], depsgraph) if panel.show_steps else np.empty((0, 3))
        found.append(Preview(solution, size, target.guides(depsgraph), steps))
    return found


def _on_meshes(
    sources: list[Source],
    objects: Objects | None,
    backfaces: bool,
    smooth: bool,
    skip_limb: bool,
    shields: bool | None,
) -> dict[Target, list[Source]]:
    target = mesh_target(
        sources,
        objects,
        backfaces=backfaces,
        smooth=smooth,
        skip_limb=skip_limb,
        shields=bool(shields),
    )
    return {target: sources} if sources else {}


def _on_volumes(
    sources: list[Source], cylinder: Object | None, caps: str, tolerance: float, max_iterations: int
) -> dict[Target, list[Source]]:
    volumes = [cylinder] * len(sources) if cylinder else nearest_volumes(sources)
    by_volume = defaultdict(list)
    for source, volume in zip(sources, volumes, strict=True):
        by_volume[volume].append(source)
    plan: dict[Target, list[Source]] = {}
    for volume, group in by_volume.items():
        kind = volume_kind(volume) if volume else CylinderTarget
        planned = None if volume else body_fit(kind, character_to_fit(group[0])).form.matrix
        plan[kind(volume, caps, tolerance, max_iterations, planned)] = group
    return plan


def _without_results(sources: list[Source]) -> list[Source]:
    """A source that has its result needs no preview, which would hide that the result is still."""
    served = set()
    for result in objects_with(Role.RESULT):
        stored = result[METADATA_KEY].get("recipe", {}).get("source", {})
        served.add((stored.get("object"), stored.get("bone"), stored.get("aim")))
    return [s for s in sources if not s.object or (s.object, s.bone, s.aim) not in served]
