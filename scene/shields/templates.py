"""Copies a template: the artist's own object, with its children, to stand at a hit."""

from collections.abc import Mapping, Sequence

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ..common.animation import get_drivers, remove_drivers, remove_keys, retarget
from ..common.arrays import as_triple
from ..common.compat import get_action_curves
from ..common.visibility import has_surface

_LOCATION_PATHS = {"location", "delta_location"}


def copy_template(template: Object, children: Sequence[Object], size: float) -> list[Object]:
    """Make linked copies, `size` wide unless that is 0. Return the root first, then its parts.

    The root stands at the hit, and its channels belong to its motion. So a template that turns or
    changes by itself becomes a part too, under an empty.
    """
    copies = {obj: _copy_object(obj) for obj in [template, *children]}
    for copy in copies.values():
        _point_at_copies(copy, copies)
    root = copies[template]
    root.parent = None
    root.constraints.clear()
    root.hide_viewport = False
    root.hide_render = False
    root.hide_select = False
    root.location = (0, 0, 0)
    root.delta_location = (0, 0, 0)
    width = measure_family_width(template, children)
    factor = size / width if size and width else 1.0

    if _is_animated_in_place(template):
        remove_keys(root, _LOCATION_PATHS)
        remove_drivers(root, _LOCATION_PATHS)
        empty = bpy.data.objects.new(template.name, None)
        empty.empty_display_size = 0.1 * width
        empty.scale = [factor] * 3
        root.parent = empty
        root.matrix_parent_inverse.identity()
        return [empty, *copies.values()]

    root.animation_data_clear()
    root.delta_rotation_euler = (0, 0, 0)
    root.delta_scale = (1, 1, 1)
    scale = template.matrix_world.to_scale() if template.parent else template.scale
    root.scale = scale * factor
    root.rotation_mode = "XYZ"
    return list(copies.values())


def measure_family_width(parent: Object, children: Sequence[Object]) -> float:
    """Return the longest side of the box around an object and its children, along its own axes."""
    parts = [obj for obj in children if has_surface(obj)]
    if not parts:
        return max(as_triple(parent.dimensions))
    to_parent = parent.matrix_world.normalized().inverted_safe()
    corners = []
    for obj in filter(has_surface, [parent, *parts]):
        for corner in obj.bound_box:
            corners.append(as_triple(to_parent @ obj.matrix_world @ Vector(as_triple(corner))))
    return float(np.ptp(corners, axis=0).max())


def _copy_object(obj: Object) -> Object:
    """Return a linked copy, taken out of the rigid body world that Blender adds it to."""
    copy = obj.copy()
    assert copy
    for scene in bpy.data.scenes:
        world = scene.rigidbody_world
        if world and world.collection in copy.users_collection:
            world.collection.objects.unlink(copy)
    return copy


def _point_at_copies(copy: Object, copies: Mapping[Object, Object]) -> None:
    """Make a copy refer to the other `copies`, wherever it refers to their originals."""
    if copy.parent and copy.parent in copies:
        # Setting a parent resets how the child hangs from it.
        parent_type = copy.parent_type
        parent_inverse = copy.matrix_parent_inverse.copy()
        copy.parent = copies[copy.parent]
        copy.parent_type = parent_type
        copy.matrix_parent_inverse = parent_inverse
    retarget(copy, copies)


def _is_animated_in_place(template: Object) -> bool:
    """Return whether the template has NLA tracks, or animates anything other than its location."""
    paths = {curve.data_path for curve in [*get_action_curves(template), *get_drivers(template)]}
    has_tracks = template.animation_data and template.animation_data.nla_tracks
    return bool(paths - _LOCATION_PATHS or has_tracks)
