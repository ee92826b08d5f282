"""What is under the mouse."""

import numpy as np
from bpy.types import Context
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from ..actions.picking import pick
from ..targets.base import Pick
from .settings import settings_of


def line_of_sight(context: Context, x: float, y: float) -> tuple[Vector, Vector]:
    """The eye and the direction for a point of the window, seen through the context's region."""
    region, view = context.region, context.region_data
    assert region and view
    pixel = x - region.x, y - region.y
    return region_2d_to_origin_3d(region, view, pixel), region_2d_to_vector_3d(region, view, pixel)


def pick_at(context: Context, x: float, y: float) -> Pick | None:
    eye, direction = (np.array(vector, float) for vector in line_of_sight(context, x, y))
    # What is nearer than the near clipping plane is not drawn, so the ray starts there.
    _, _, depth, scale = np.array(context.region_data.perspective_matrix, float)
    near_plane = depth + scale
    start = eye - direction * (near_plane @ [*eye, 1]) / (near_plane[:3] @ direction)
    settings = settings_of(context)
    return pick(
        start, direction, context.visible_objects, surface=settings.surface, smooth=settings.smooth
    )
