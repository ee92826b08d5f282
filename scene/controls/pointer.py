"""What is under the mouse."""

import bpy
import numpy as np
from bpy.types import Context, Object
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from ...solvers.checks import Array
from ..actions.picking import pick
from ..reading.characters import barriers, scenery
from ..reading.hits import raycast
from ..reading.visibility import Visibility
from ..targets.base import Pick
from .settings import settings_of


def line_of_sight(context: Context, x: float, y: float) -> tuple[Vector, Vector]:
    """The eye and the direction for a point of the window, seen through the context's region."""
    region, view = context.region, context.region_data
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
    solids = [*scenery(), *barriers()]
    hits = raycast(*_sight_ray(context, x, y), objects=Visibility(solids).shown(), backfaces=True)
    return (hits.instancer[0], hits.location[0]) if hits.hit[0] else None


def pick_at(context: Context, x: float, y: float) -> Pick | None:
    (start, direction), settings = _sight_ray(context, x, y), settings_of(context)
    return pick(
        start, direction, context.visible_objects, surface=settings.surface, smooth=settings.smooth
    )
