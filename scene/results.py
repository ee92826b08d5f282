"""Result objects: making them, posing them, and taking them away."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Collection, Object
from mathutils import Matrix

from ..solvers.checks import ShieldCastError
from .drivers import remove_constraints
from .lookup import Objects, as_objects, original_of, require_editable
from .poses import Poses
from .recipes import Look
from .records import KEY, Role, add_field, mark, record_of, role_of
from .shapes import shield_mesh

_COLLECTION_NAMES = {
    Role.CYLINDER: "Shield Cylinders",
    Role.RESULT: "Shields",
    Role.IMPACT: "Impacts",
}


def find_collection(role: Role) -> Collection | None:
    """This scene's collection for objects of `role`, whatever the artist has renamed it to."""
    for layer in bpy.context.view_layer.layer_collection.children:
        collection = layer.collection
        ours = role_of(collection) == Role.COLLECTION and collection[KEY]["holds"] == role
        if ours and layer.is_visible and not (collection.library or collection.override_library):
            return collection
    return None


def put_in_scene(objects: Sequence[Object], role: Role) -> None:
    """In the collection for `role`."""
    if not (collection := find_collection(role)):
        collection = bpy.data.collections.new(_COLLECTION_NAMES[role])
        mark(collection, Role.COLLECTION, holds=role.value)
        bpy.context.scene.collection.children.link(collection)
    for obj in objects:
        collection.objects.link(obj)


def objects_with(role: Role, objects: Iterable[Object] | None = None) -> list[Object]:
    """Among `objects`, or in the whole scene."""
    among = bpy.context.scene.objects if objects is None else objects
    return [obj for obj in among if role_of(obj) == role]


def check_look(look: Look) -> None:
    if not isinstance(look, Look):
        raise ShieldCastError(f"look must be a Look, not {look!r}: pass Look(shape=...)")
    template = look.template if look.spawn == "OBJECT" else None
    if template is not None and role_of(original_of(template)) == Role.CYLINDER:
        raise ShieldCastError(f'"{template.name}" is a cylinder: choose a model to copy')


def spawn(look: Look, role: Role, labels: Sequence[str], size: float, bend: float) -> list[Object]:
    """An object for each label, all sharing one mesh. `size` applies if the look names none."""
    if not labels:
        return []
    mesh = shield_mesh(look.shape, bend, look.roll) if look.spawn == "SHIELD" else None
    noun = "Impact" if role == Role.IMPACT else "Marker" if look.spawn == "EMPTY" else "Shield"
    made = []
    for label in labels:
        if look.spawn == "OBJECT" and look.template:
            obj = _linked_copy(original_of(look.template), look.size)
            obj.name = f"{noun} {label}"
        else:
            obj = bpy.data.objects.new(f"{noun} {label}", mesh)
            obj.scale = [look.size or size] * 3
            obj.empty_display_type, obj.empty_display_size = "ARROWS", 0.5
        mark(obj, role)
        if role == Role.RESULT:
            add_field(obj, "offset", look.offset, "Distance from the surface", subtype="DISTANCE")
            add_field(obj, "roll", look.roll, "Turn about the surface normal", subtype="ANGLE")
        made.append(obj)
    put_in_scene(made, role)
    return made


def bend_for(look: Look, size: float, radius: float) -> float:
    curved = look.curved and look.spawn == "SHIELD"
    return min((look.size or size) / radius, math.tau) if curved else 0.0


def _linked_copy(template: Object, size: float) -> Object:
    """The template's data, modifiers and size, and nothing that would move or hide the copy."""
    copy: Any = template.copy()
    copy.animation_data_clear()
    copy.constraints.clear()
    copy.parent = None
    copy.hide_viewport = copy.hide_render = copy.hide_select = False
    copy.delta_location = copy.delta_rotation_euler = (0, 0, 0)
    copy.delta_scale = (1, 1, 1)
    scale = template.matrix_world.to_scale() if template.parent else template.scale
    widest = max(template.dimensions[:])
    copy.scale = scale * (size / widest if size and widest else 1)
    copy.rotation_mode = "XYZ"
    for world in (scene.rigidbody_world for scene in bpy.data.scenes):
        if world and world.collection in copy.users_collection:
            world.collection.objects.unlink(copy)
    return copy


def set_poses(results: Sequence[Object], poses: Poses, bends: Iterable[float]) -> None:
    """Stand each result on its row of `poses`, by its own offset and roll."""
    offsets, rolls = ([result.get(name, 0.0) for result in results] for name in ("offset", "roll"))
    poses = poses.adjusted(np.array(offsets), np.array(rolls))
    for row, (result, bend) in enumerate(zip(results, bends, strict=True)):
        if bend:
            result.delta_scale.z = float(poses[row].depth(bend, result.scale.x))
        set_pose(result, poses.location[row].tolist(), Matrix(poses.rotation[row].tolist()))


def set_pose(obj: Object, location: Any, rotation: Matrix) -> None:
    """Move and turn `obj` in the world, keeping its scale."""
    scale = obj.scale.copy()
    obj.matrix_world = Matrix.LocRotScale(location, rotation, None)
    obj.scale = scale


def helpers_of(result: Object) -> list[Object]:
    return [helper for helper in record_of(result).get("helpers", {}).values() if helper]


def remove_helpers(result: Object) -> None:
    """Those that no duplicate of the result still uses."""
    helpers = helpers_of(result)
    remove_constraints(result)
    record_of(result).pop("helpers", None)
    bpy.data.batch_remove([helper for helper in helpers if not helper.users])


def remove(objects: Objects) -> None:
    """Delete results, impacts or cylinders, with their helpers, keys, markers and meshes."""
    objects = as_objects(objects)
    for obj in objects:
        require_editable(obj)
        if not role_of(obj):
            raise ShieldCastError(f'"{obj.name}" was not made by Shield Cast: delete it with X')
    markers = {tuple(record_of(obj).get("marker", {}).values()) for obj in objects}
    timeline = bpy.context.scene.timeline_markers
    for marker in [m for m in timeline if (m.name, m.frame) in markers]:
        timeline.remove(marker)
    parts: set[Any] = set()
    for obj in objects:
        action = obj.animation_data and obj.animation_data.action
        parts |= {*helpers_of(obj), *obj.users_collection, obj.data, action}
    bpy.data.batch_remove(objects)
    bpy.data.batch_remove([part for part in parts if part and _is_left_over(part)])


def _is_left_over(part: Any) -> bool:
    if isinstance(part, Collection):
        return bool(role_of(part)) and not part.objects and not part.children
    return not part.users
