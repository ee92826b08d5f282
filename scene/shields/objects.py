"""Makes the objects that stand at hits, sizes and poses them, and removes them.

These are results, and also the flares that mark impacts. A `Look` says what kind of object each is.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import bpy
import numpy as np
from bpy.types import ID, Collection, Depsgraph, Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ..common.animation import find_curves_on
from ..common.arrays import as_triple
from ..common.choices import NO_OBJECT, Spawn
from ..common.compat import has_users
from ..common.data import add_float_property, batch_discards
from ..common.helpers import discard_unused_helpers, hold_helpers
from ..common.lookup import (
    Objects,
    as_objects,
    get_node_groups,
    get_original,
    is_linked,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import (
    METADATA_KEY,
    OVERLAY_ROLES,
    Role,
    find_objects,
    find_whole,
    get_role,
    is_volume,
    read_metadata,
    write_metadata,
)
from ..common.values import Look, Poses
from ..common.visibility import find_character, gather_meshes
from ..raycast.meshes import Snapshot
from .look.beams import BEAM_SHARE, build_beam_mesh, give_beam_look
from .look.materials import ensure_shield_material
from .look.meshes import Curvature, build_shield_mesh
from .look.opening import remove_opening
from .look.ripples import remove_ripples
from .look.shaping import give_look
from .look.wear import remove_wear
from .templates import copy_template, measure_family_width

_DEFAULT_SIZE_SHARE = 0.12
"""The default width of a result on a mesh, as a share of the longest side of its character."""


# Making.


def put_in_scene(*objects: Object) -> None:
    """Link objects into the scene's one collection of ours, which is made if there is none."""
    collection = _find_results_collection()
    if collection is None:
        collection = bpy.data.collections.new("Shields")
        write_metadata(collection, Role.COLLECTION, holds=Role.RESULT.value)
        bpy.context.scene.collection.children.link(collection)
    for obj in objects:
        collection.objects.link(obj)


def _find_results_collection() -> Collection | None:
    """Return our visible, local collection for results, whatever the artist has renamed it to."""
    for layer_collection in bpy.context.view_layer.layer_collection.children:
        collection = layer_collection.collection
        is_ours = get_role(collection) and collection[METADATA_KEY].get("holds") == Role.RESULT
        if is_ours and layer_collection.is_visible and not is_linked(collection):
            return collection
    return None


def check_look(look: Look) -> None:
    """Raise `ShieldCastError` if `look` is not a `Look`, or if it would copy a volume."""
    if not isinstance(look, Look):
        raise ShieldCastError(n_("look must be a Look, not {!r}: pass Look(shape=...)"), look)
    template = look.template if look.spawn == Spawn.OBJECT else None
    if template is not None and is_volume(get_original(template)):
        raise ShieldCastError(n_('"{}" is a volume: choose a model to copy'), template.name)


def check_result_look(look: Look) -> None:
    """Raise as `check_look` does, and also for a look that makes no object to place."""
    check_look(look)
    if look.spawn in NO_OBJECT:
        label = Spawn.named(look.spawn, "spawn").label
        raise ShieldCastError(n_("Type {} is only for impacts: choose something to place"), label)


def spawn(
    look: Look, role: Role, labels: Sequence[str], size: float, curve: Curvature
) -> list[Object]:
    """Add an object to the scene for each label, and return them. They all share one mesh.

    `size` is their width if the look names none, and `curve` is the bend of a shield's mesh.
    """
    if not labels:
        return []
    mesh = None
    template = None
    children = []
    if look.spawn == Spawn.SHIELD:
        mesh = build_shield_mesh(look.shape, curve, look.roll, [ensure_shield_material()])
    elif look.spawn == Spawn.BEAM:
        mesh = build_beam_mesh()
    elif look.spawn == Spawn.OBJECT and look.template:
        template = get_original(look.template)
        children = [child for child in template.children_recursive if child.users_scene]
    noun = _choose_noun(look, role)

    objects = []
    parts = []
    for label in labels:
        if template:
            obj, *copied_parts = copy_template(template, children, look.size)
            obj.name = f"{noun} {label}"
            parts += copied_parts
            write_metadata(obj, role, copied=True)
        else:
            obj = bpy.data.objects.new(f"{noun} {label}", mesh)
            obj.scale = [look.size or size] * 3
            obj.empty_display_type = "ARROWS"
            obj.empty_display_size = 0.5
            write_metadata(obj, role)
        if role == Role.RESULT:
            add_float_property(
                obj, "offset", look.offset, n_("Distance from the surface"), "DISTANCE"
            )
            add_float_property(obj, "roll", look.roll, n_("Turn about the surface normal"), "ANGLE")
        if look.spawn == Spawn.BEAM:
            give_beam_look(obj, look, look.size or size * BEAM_SHARE)
        elif mesh:
            give_look(obj, look, grows=True)
        objects.append(obj)
    for part in parts:
        write_metadata(part, Role.PART)
    put_in_scene(*objects, *parts)
    return objects


def _choose_noun(look: Look, role: Role) -> str:
    """Return the word that starts the name of a new object."""
    if role == Role.FLARE:
        return "Impact"
    if look.spawn == Spawn.EMPTY:
        return "Marker"
    if look.spawn == Spawn.BEAM:
        return "Beam"
    return "Shield"


# Sizing and posing.


def compute_bend(look: Look, size: float, radius: float) -> float:
    """Return the radians that a curved shield spans on a volume of `radius`, or 0 if it is flat."""
    if not look.curved or look.spawn != Spawn.SHIELD:
        return 0.0
    return min((look.size or size) / radius, math.tau)


def measure_default_size(obj: Object, depsgraph: Depsgraph) -> float:
    """Return the default width of a result on `obj`, from the size of its whole character."""
    meshes = gather_meshes([find_character(obj)]) or [obj]
    with Snapshot(depsgraph, meshes) as snapshot:
        low, high = snapshot.instances.boxes
    if not low.size:
        return 1.0
    longest_side = (high.max(axis=1) - low.min(axis=1)).max()
    return _DEFAULT_SIZE_SHARE * float(longest_side)


def measure_result_width(result: Object) -> float:
    """Return a result's Size: the scale of a shield or an empty, or a model's longest side."""
    if not read_metadata(result).get("copied"):
        return abs(result.scale.x)
    return measure_family_width(result, result.children_recursive) or abs(result.scale.x)


def set_poses(results: Sequence[Object], poses: Poses, bends: Iterable[float]) -> None:
    """Stand each result on its row of `poses`, by its own offset and roll."""
    offsets = [result.get("offset", 0.0) for result in results]
    rolls = [result.get("roll", 0.0) for result in results]
    poses = poses.lift_and_roll(np.array(offsets), np.array(rolls))
    for row, (result, bend) in enumerate(zip(results, bends, strict=True)):
        # The Z of the delta scale is a curved shield's depth, or a beam's length.
        if bend:
            result.delta_scale.z = float(poses[row].depth(bend, result.scale.x))
        if poses.length[row]:
            result.delta_scale.z = poses.length[row]
        set_pose(result, poses.location[row].tolist(), Matrix(poses.rotation[row].tolist()))


def set_pose(obj: Object, location: Any, rotation: Matrix) -> None:
    """Move and rotate `obj` in the world, and keep its scale."""
    scale = obj.scale.copy()
    obj.matrix_world = Matrix.LocRotScale(location, rotation, None)
    obj.scale = scale


# Removing.


def remove_our_objects(objects: Objects) -> None:
    """Delete results, flares or volumes, with their helpers, keys and meshes."""
    objects = as_objects(objects)
    for obj in objects:
        require_local(obj)
        if not get_role(obj):
            raise ShieldCastError(
                n_('"{}" was not made by Shield Cast: delete it with X'), obj.name
            )
    objects += _gather_dependents(set(objects))
    _detach_artist_objects(set(objects))
    with batch_discards():
        for obj in objects:
            hold_helpers(obj, [])
            remove_opening(obj)
            remove_ripples(obj)
            remove_wear(obj)

    data_blocks, actions = _gather_used_data(objects)
    bpy.data.batch_remove(list(set(objects)))
    # The actions go last, as a mesh that is still there would count as a user.
    for candidates in (data_blocks, actions):
        unused = [data_block for data_block in candidates if data_block and _is_unused(data_block)]
        bpy.data.batch_remove(unused)
    with batch_discards():
        discard_unused_helpers()


def _gather_dependents(owners: set[Object]) -> list[Object]:
    """Return the effects that follow `owners`, such as lights, and the parts of copied models."""
    dependents = []
    for effect in find_objects(Role.EFFECT):
        if effect[METADATA_KEY].get("follows") in owners:
            dependents.append(effect)
    for part in find_objects(Role.PART):
        if part not in owners and find_whole(part) in owners:
            dependents.append(part)
    return dependents


def _gather_used_data(objects: list[Object]) -> tuple[set[ID | None], set[ID | None]]:
    """Return the data-blocks that may be left unused without `objects`, with the actions apart."""
    data_blocks: set[ID | None] = set()
    actions: set[ID | None] = set()
    # Asking each object for its collections would search them all each time.
    for collection in bpy.data.collections:
        if get_role(collection) and not set(collection.objects).isdisjoint(objects):
            data_blocks.add(collection)
    for obj in objects:
        data_blocks |= {obj.data, *get_node_groups(obj)}
        actions |= {_get_action(obj), _get_action(obj.data)}
        for slot in obj.material_slots:
            is_tinted_copy = slot.link == "OBJECT" and get_role(slot.material)
            if is_tinted_copy:
                data_blocks.add(slot.material)
    return data_blocks, actions


def _get_action(data_block: Any) -> ID | None:
    animation = getattr(data_block, "animation_data", None)
    return animation.action if animation else None


def _is_unused(data_block: ID) -> bool:
    """Return whether a data-block has no users, or is an empty collection of ours."""
    if isinstance(data_block, Collection):
        return bool(get_role(data_block)) and not data_block.objects and not data_block.children
    return not has_users(data_block)


def _detach_artist_objects(doomed: set[Object]) -> None:
    """Leave what hangs on the `doomed` objects where it is now, at the size that it is seen at."""
    for obj, holder in _find_attached_objects().items():
        if holder not in doomed or obj in doomed:
            continue
        matrix = obj.matrix_world.copy()
        if obj.parent == holder and not holder.matrix_world.determinant():
            matrix = _find_full_size_matrix(holder) @ obj.matrix_parent_inverse @ obj.matrix_basis
        obj.parent = None if obj.parent in doomed else obj.parent
        obj.matrix_world = matrix


@contextmanager
def warn_about_detached() -> Iterator[list[str]]:
    """Yield a list, which afterwards has a warning if the artist's objects lost what held them."""
    attached_before = _find_attached_objects()
    warnings = []
    yield warnings
    detached = attached_before.keys() - _find_attached_objects().keys()
    message = rpt_("What {} hung on is gone, and it stays where it was: parent it again")
    warnings += warn_about(message, sorted(detached, key=lambda obj: obj.name))


def _find_attached_objects() -> dict[Object, Object]:
    """Return the artist's objects that are parented or constrained to one of ours, with that."""
    holder_by_object = {}
    for obj in bpy.context.scene.objects:
        if get_role(obj) or is_linked(obj):
            continue
        targets = [getattr(constraint, "target", None) for constraint in obj.constraints]
        for holder in [obj.parent, *targets]:
            if get_role(holder) not in {None, *OVERLAY_ROLES}:
                holder_by_object[obj] = holder
                break
    return holder_by_object


def _find_full_size_matrix(holder: Object) -> Matrix:
    """Return a world matrix at the largest keyed scale, as a flare has no size off its impact."""
    scale = []
    for curve in find_curves_on(holder, "scale"):
        scale.append(max(key.co.y for key in curve.keyframe_points))
    location = as_triple(holder.matrix_world.translation)
    rotation = holder.rotation_quaternion
    return Matrix.LocRotScale(location, rotation, scale if len(scale) == 3 else None)
