"""Result objects: making, sizing and posing them, and taking them away."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Collection, Depsgraph, Object
from mathutils import Matrix, Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..common.animation import curves_on, drivers_of, remove_drivers, remove_keys, retarget
from ..common.arrays import triple
from ..common.choices import NO_OBJECT, Spawn
from ..common.compat import action_curves, has_users
from ..common.data import add_field, discarding_together
from ..common.helpers import discard_unused_helpers, hold_helpers
from ..common.lookup import (
    Objects,
    as_objects,
    is_linked,
    node_groups_of,
    original_of,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import (
    METADATA_KEY,
    OVERLAY_ROLES,
    Role,
    is_volume,
    objects_with,
    read_metadata,
    role_of,
    whole_of,
    write_metadata,
)
from ..common.values import Look, Poses
from ..common.visibility import character_of, gather_meshes, has_surface
from ..raycast.meshes import Snapshot
from .look.beams import BEAM_SHARE, beam_mesh, give_beam_look
from .look.materials import shield_material
from .look.meshes import Curve, shield_mesh
from .look.ripples import remove_ripples
from .look.shaping import give_look
from .look.wear import remove_wear

_PLACE_PATHS = {"location", "delta_location"}


def put_in_scene(*objects: Object) -> None:
    """In the scene's one collection of ours, whatever the artist has renamed it to."""
    for layer in bpy.context.view_layer.layer_collection.children:
        collection = layer.collection
        is_ours = role_of(collection) and collection[METADATA_KEY].get("holds") == Role.RESULT
        if is_ours and layer.is_visible and not is_linked(collection):
            break
    else:
        collection = bpy.data.collections.new("Shields")
        write_metadata(collection, Role.COLLECTION, holds=Role.RESULT.value)
        bpy.context.scene.collection.children.link(collection)
    for obj in objects:
        collection.objects.link(obj)


def check_look(look: Look) -> None:
    if not isinstance(look, Look):
        raise ShieldCastError(n_("look must be a Look, not {!r}: pass Look(shape=...)"), look)
    template = look.template if look.spawn == Spawn.OBJECT else None
    if template is not None and is_volume(original_of(template)):
        raise ShieldCastError(n_('"{}" is a volume: choose a model to copy'), template.name)


def check_result_look(look: Look) -> None:
    check_look(look)
    if look.spawn in NO_OBJECT:
        label = Spawn.named(look.spawn, "spawn").label
        raise ShieldCastError(n_("Type {} is only for impacts: choose something to place"), label)


def spawn(look: Look, role: Role, labels: Sequence[str], size: float, curve: Curve) -> list[Object]:
    """An object for each label, all sharing one mesh. `size` applies if the look names none."""
    if not labels:
        return []
    mesh = None
    if look.spawn == Spawn.SHIELD:
        mesh = shield_mesh(look.shape, curve, look.roll, [shield_material()])
    template = look.template if look.spawn == Spawn.OBJECT else None
    template = template and original_of(template)
    children = [o for o in template.children_recursive if o.users_scene] if template else []
    if look.spawn == Spawn.BEAM:
        mesh = beam_mesh()
    noun = {Spawn.EMPTY: "Marker", Spawn.BEAM: "Beam"}.get(
        Spawn.named(look.spawn, "spawn"), "Shield"
    )
    if role == Role.FLARE:
        noun = "Impact"
    made = []
    parts = []
    for label in labels:
        if template:
            obj, *own_parts = copy_template(template, children, look.size)
            obj.name = f"{noun} {label}"
            parts += own_parts
            write_metadata(obj, role, copied=True)
        else:
            obj = bpy.data.objects.new(f"{noun} {label}", mesh)
            obj.scale = [look.size or size] * 3
            obj.empty_display_type = "ARROWS"
            obj.empty_display_size = 0.5
            write_metadata(obj, role)
        if role == Role.RESULT:
            add_field(obj, "offset", look.offset, "Distance from the surface", "DISTANCE")
            add_field(obj, "roll", look.roll, "Turn about the surface normal", "ANGLE")
        if look.spawn == Spawn.BEAM:
            give_beam_look(obj, look, look.size or size * BEAM_SHARE)
        elif mesh:
            give_look(obj, look, grows=True)
        made.append(obj)
    for part in parts:
        write_metadata(part, Role.PART)
    put_in_scene(*made, *parts)
    return made


def bend_for(look: Look, size: float, radius: float) -> float:
    curved = look.curved and look.spawn == Spawn.SHIELD
    return min((look.size or size) / radius, math.tau) if curved else 0.0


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
    widest = _family_width(template, children)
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


def _family_width(template: Object, children: Sequence[Object]) -> float:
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
    with Snapshot(depsgraph, gather_meshes([character_of(obj)]) or [obj]) as snapshot:
        low, high = snapshot.instances.boxes
    return 0.12 * float((high.max(axis=1) - low.min(axis=1)).max()) if low.size else 1.0


def width_of(result: Object) -> float:
    """As Size counts it: a shield's or an empty's scale, and the longest side of a model."""
    if not read_metadata(result).get("copied"):
        return abs(result.scale.x)
    return _family_width(result, result.children_recursive) or abs(result.scale.x)


def set_poses(results: Sequence[Object], poses: Poses, bends: Iterable[float]) -> None:
    """Stand each result on its row of `poses`, by its own offset and roll."""
    offsets = [result.get("offset", 0.0) for result in results]
    rolls = [result.get("roll", 0.0) for result in results]
    poses = poses.adjusted(np.array(offsets), np.array(rolls))
    for row, (result, bend) in enumerate(zip(results, bends, strict=True)):
        if bend:
            result.delta_scale.z = float(poses[row].depth(bend, result.scale.x))
        if poses.length[row]:
            result.delta_scale.z = poses.length[row]
        set_pose(result, poses.location[row].tolist(), Matrix(poses.rotation[row].tolist()))


def set_pose(obj: Object, location: Any, rotation: Matrix) -> None:
    """Move and turn `obj` in the world, keeping its scale."""
    scale = obj.scale.copy()
    obj.matrix_world = Matrix.LocRotScale(location, rotation, None)
    obj.scale = scale


def remove_made(objects: Objects) -> None:
    """Delete results, flares or volumes, with their helpers, keys and meshes."""
    objects = as_objects(objects)
    for obj in objects:
        require_local(obj)
        if not role_of(obj):
            raise ShieldCastError(
                n_('"{}" was not made by Shield Cast: delete it with X'), obj.name
            )
    wholes = set(objects)
    objects += [
        light for light in objects_with(Role.EFFECT) if light[METADATA_KEY].get("follows") in wholes
    ]
    objects += [
        part for part in objects_with(Role.PART) if part not in wholes and whole_of(part) in wholes
    ]
    let_go_of(set(objects))
    with discarding_together():
        for obj in objects:
            hold_helpers(obj, [])
            remove_ripples(obj)
            remove_wear(obj)
    # Asking each object for its collections would search them all each time.
    ours = filter(role_of, bpy.data.collections)
    parts: set[ID | None] = {c for c in ours if not set(c.objects).isdisjoint(objects)}
    actions: set[ID | None] = set()
    for obj in objects:
        tinted = [
            slot.material
            for slot in obj.material_slots
            if slot.link == "OBJECT" and role_of(slot.material)
        ]
        parts |= {*tinted, obj.data, *node_groups_of(obj)}
        actions |= {_action_of(obj), _action_of(obj.data)}
    bpy.data.batch_remove(list(set(objects)))
    for blocks in (parts, actions):
        bpy.data.batch_remove([part for part in blocks if part and _is_left_over(part)])
    with discarding_together():
        discard_unused_helpers()


def _action_of(block: Any) -> ID | None:
    animation = getattr(block, "animation_data", None)
    return animation and animation.action


def _is_left_over(part: ID) -> bool:
    if isinstance(part, Collection):
        return bool(role_of(part)) and not part.objects and not part.children
    return not has_users(part)


def let_go_of(doomed: set[Object]) -> None:
    """What hangs on them stays where it is now, and at the size that it has when it is seen."""
    for obj, holder in _attached().items():
        if holder in doomed and obj not in doomed:
            world = obj.matrix_world.copy()
            if obj.parent == holder and not holder.matrix_world.determinant():
                world = _at_full_size(holder) @ obj.matrix_parent_inverse @ obj.matrix_basis
            obj.parent = None if obj.parent in doomed else obj.parent
            obj.matrix_world = world


@contextmanager
def noting_let_go() -> Iterator[list[str]]:
    """Afterwards, the list has a warning if anything lost what it hung on."""
    before = _attached()
    warnings = []
    yield warnings
    text = rpt_("What {} hung on is gone, and it stays where it was: parent it again")
    warnings += warn_about(
        text, sorted(before.keys() - _attached().keys(), key=lambda obj: obj.name)
    )


def _attached() -> dict[Object, Object]:
    found = {}
    for obj in bpy.context.scene.objects:
        if not role_of(obj) and not is_linked(obj):
            holders = [obj.parent, *(getattr(c, "target", None) for c in obj.constraints)]
            ours = [each for each in holders if role_of(each) not in {None, *OVERLAY_ROLES}]
            found |= {obj: ours[0]} if ours else {}
    return found


def _at_full_size(holder: Object) -> Matrix:
    """A flare has no size before its impact, or after it."""
    curves = curves_on(holder, "scale")
    scale = [max(key.co.y for key in curve.keyframe_points) for curve in curves]
    location = holder.matrix_world.translation
    turn = holder.rotation_quaternion
    return Matrix.LocRotScale(triple(location), turn, scale if len(scale) == 3 else None)
