"""A result's size, and linked copies of the artist's object that have it."""

from collections.abc import Mapping, Sequence

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Vector

from ...solvers.checks import Array
from ..blender.animation import drivers_of, remove_drivers, remove_keys, retarget
from ..blender.arrays import triple
from ..blender.compat import action_curves
from ..core.stamps import stamp_of
from ..core.visibility import bodies, character_of, has_surface
from ..raycast.meshes import Snapshot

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
        holder.empty_display_size = 0.1 * widest
        holder.scale = [factor] * 3
        top.parent = holder
        top.matrix_parent_inverse.identity()
        return [holder, *copies.values()]
    top.animation_data_clear()
    top.delta_rotation_euler = (0, 0, 0)
    top.delta_scale = (1, 1, 1)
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
        kind = copy.parent_type
        inverse = copy.matrix_parent_inverse.copy()
        copy.parent = copies[copy.parent]
        copy.parent_type = kind
        copy.matrix_parent_inverse = inverse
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


def size_on_volume(matrix: Array) -> float:
    radius, _, half_height = np.linalg.norm(matrix[:3, :3], axis=0)
    return float(min(radius, 0.6 * half_height))


def size_on(obj: Object, depsgraph: Depsgraph) -> float:
    with Snapshot(depsgraph, bodies([character_of(obj)]) or [obj]) as snapshot:
        low, high = snapshot.instances.boxes
    return 0.12 * float((high.max(axis=1) - low.min(axis=1)).max()) if low.size else 1.0


def width_of(result: Object) -> float:
    """As Size counts it: a shield's or an empty's scale, and the longest side of a model."""
    if not stamp_of(result).get("copied"):
        return abs(result.scale.x)
    return family_width(result, result.children_recursive) or abs(result.scale.x)
