"""Linked copies of the artist's object, with its children and their animation."""

from collections.abc import Mapping, Sequence

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Vector

from ..blender.arrays import triple
from ..blender.compat import action_curves
from ..blender.drivers import drivers_of, remove_drivers, retarget
from ..blender.keys import remove_keys
from ..reading.characters import has_surface

_PLACE_PATHS = {"location", "delta_location"}


def copy_template(template: Object, children: Sequence[Object], size: float) -> list[Object]:
    """The object that stands at the hit, and then its parts.

    That object's channels belong to its motion. So a template that turns or changes by itself
    becomes a part too, under an empty.
    """
    copies = {obj: _copy(obj) for obj in [template, *children]}
    top = copies[template]
    for copy in copies.values():
        _point_at_copies(copy, copies)
    top.parent = None
    top.constraints.clear()
    top.hide_viewport = top.hide_render = top.hide_select = False
    top.location = top.delta_location = (0, 0, 0)
    widest = family_width(template, children)
    factor = size / widest if size and widest else 1.0
    if _is_animated_in_place(template):
        remove_keys(top, _PLACE_PATHS)
        remove_drivers(top, _PLACE_PATHS)
        holder = bpy.data.objects.new(template.name, None)
        holder.empty_display_size, holder.scale = 0.1 * widest, [factor] * 3
        top.parent = holder
        top.matrix_parent_inverse.identity()
        return [holder, *copies.values()]
    top.animation_data_clear()
    top.delta_rotation_euler, top.delta_scale = (0, 0, 0), (1, 1, 1)
    top.scale = (template.matrix_world.to_scale() if template.parent else template.scale) * factor
    top.rotation_mode = "XYZ"
    return list(copies.values())


def _copy(obj: Object) -> Object:
    copy = obj.copy()
    assert copy
    for world in (scene.rigidbody_world for scene in bpy.data.scenes):
        if world and world.collection in copy.users_collection:
            world.collection.objects.unlink(copy)
    return copy


def _point_at_copies(copy: Object, copies: Mapping[Object, Object]) -> None:
    if copy.parent and copy.parent in copies:
        # Setting a parent resets how the child hangs from it.
        kind, inverse = copy.parent_type, copy.matrix_parent_inverse.copy()
        copy.parent = copies[copy.parent]
        copy.parent_type, copy.matrix_parent_inverse = kind, inverse
    retarget(copy, copies)


def _is_animated_in_place(template: Object) -> bool:
    paths = {curve.data_path for curve in [*action_curves(template), *drivers_of(template)]}
    has_strips = template.animation_data and template.animation_data.nla_tracks
    return bool(paths - _PLACE_PATHS or has_strips)


def family_width(template: Object, children: Sequence[Object]) -> float:
    """The longest side of the box around the family, along the template's own axes."""
    parts = [obj for obj in children if has_surface(obj)]
    if not parts:
        return max(triple(template.dimensions))
    to_template = template.matrix_world.normalized().inverted_safe()
    corners = [
        triple(to_template @ obj.matrix_world @ Vector(triple(corner)))
        for obj in filter(has_surface, [template, *parts])
        for corner in obj.bound_box
    ]
    return float(np.ptp(corners, axis=0).max())
