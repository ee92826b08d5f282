"""Finds what is under the mouse in a 3D viewport. Each `x` and `y` is in the window's pixels."""

import numpy as np
from bpy.types import Context, Event, Object, Region
from bpy_extras.view3d_utils import region_2d_to_origin_3d, region_2d_to_vector_3d
from mathutils import Vector

from ..scene.common.visibility import Visibility, gather_barriers, gather_scenery
from ..scene.raycast.hits import raycast
from ..scene.shields.place import pick
from ..scene.shields.target import Pick
from ..solvers.checks import Array
from .context import get_settings

_NAVIGATION_EVENTS = ("MIDDLEMOUSE", "WHEEL", "TRACKPAD", "NDOF", "NUMPAD")


def is_navigation(event: Event) -> bool:
    """Return whether the event moves the view, so that a modal operator should pass it on."""
    return event.type.startswith(_NAVIGATION_EVENTS)


def find_region_under_mouse(context: Context, x: float, y: float) -> Region:
    """Return the area's main region at this pixel, or else its last. Quad View has four."""
    regions = [region for region in context.area.regions if region.type == "WINDOW"]
    for region in regions:
        if 0 <= x - region.x < region.width and 0 <= y - region.y < region.height:
            return region
    return regions[-1]


def find_line_of_sight(context: Context, x: float, y: float) -> tuple[Vector, Vector]:
    """Return the eye and the direction for a pixel of the context's region, in world space."""
    region = context.region
    view = context.region_data
    assert region and view
    pixel = x - region.x, y - region.y
    return region_2d_to_origin_3d(region, view, pixel), region_2d_to_vector_3d(region, view, pixel)


def find_surface_under_mouse(context: Context, x: float, y: float) -> tuple[Object, Array] | None:
    """Return the nearest shield, force field or mesh, and the (3,) point on it in world space."""
    objects = [*gather_scenery(), *gather_barriers()]
    origin, direction = _build_mouse_ray(context, x, y)
    hits = raycast(origin, direction, objects=Visibility(objects).list_shown(), backfaces=True)
    if not hits.hit[0]:
        return None
    return hits.instancer[0], hits.location[0]


def find_placement_under_mouse(context: Context, x: float, y: float) -> Pick | None:
    """Return where the Place tool would put a result, on a mesh or a volume."""
    origin, direction = _build_mouse_ray(context, x, y)
    settings = get_settings()
    return pick(
        origin, direction, context.visible_objects, surface=settings.surface, smooth=settings.smooth
    )


def _build_mouse_ray(context: Context, x: float, y: float) -> tuple[Array, Array]:
    """Return the (3,) origin and direction of the ray through a pixel, in world space."""
    eye, direction = find_line_of_sight(context, x, y)
    eye = np.array(eye, float)
    direction = np.array(direction, float)
    # What is nearer than the near clipping plane is not drawn, so the ray starts there.
    _, _, depth_row, scale_row = np.array(context.region_data.perspective_matrix, float)
    near_plane = depth_row + scale_row
    origin = eye - direction * (near_plane @ [*eye, 1]) / (near_plane[:3] @ direction)
    return origin, direction
