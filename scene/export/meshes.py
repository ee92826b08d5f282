"""Making the mesh of a stand-in: at rest, with its modifiers applied and its shape keys kept."""

from typing import Any

import bmesh
import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.export.tracks import split_into_shapes
from ..common.arrays import read_property
from ..common.helpers import find_modifiers
from ..common.lookup import get_mesh, rpt_
from ..common.metadata import Role, get_role, is_artists, is_beam, is_volume, read_metadata
from ..common.modifiers import add_modifier, set_input
from ..common.nodes import GeometryTree
from ..common.visibility import SURFACE_TYPES
from ..fight.projectiles.node_points import NodeShots, has_own_nodes
from ..shields.look.beams import TUBE_VERTICES
from ..shields.look.shaping import SHAPING
from .samples import get_shape_keys

_NEVER_APPLIED = {"ARMATURE", "COLLISION", "PARTICLE_SYSTEM"}
_SMOOTHING = {"SUBSURF", "MULTIRES"}
"""These count as the viewport has them, since an engine wants the lighter mesh."""
_FLOOR_TOLERANCE = 0.05
"""How far a dome's floor may move and still count as one, as a share of the dome's radius."""


def build_plain_mesh(original: Object, losses: list[str]) -> bpy.types.Mesh:
    """Return a new mesh of the object at rest, for an armature to deform.

    Its other modifiers are applied. A phrase is added to `losses` for each shape key that is lost.
    The caller removes the mesh, and the other data that this leaves behind.
    """
    if is_beam(original):
        mesh = _copy_mesh(original)
        _delete_beam_flare(mesh)
        return mesh
    if original.type == "EMPTY":
        original = _add_collection_reader(original)
    modifier_names = _find_modifiers_to_apply(original)
    if original.type == "MESH" and not modifier_names:
        return _copy_mesh(original)
    model = _copy_with_modifiers(original, modifier_names)
    if has_instances(original):
        tree, geometry = GeometryTree.start_modifier_group("Realize")
        add_modifier(
            model, "Realize", tree.finish_geometry(tree.step("RealizeInstances", [geometry]))
        )
    scene_objects = bpy.context.scene.collection.objects
    scene_objects.link(model)
    model.show_only_shape_key = True
    mesh = _evaluate_shape(model, 0)
    for key_name in _transfer_shape_keys(model, mesh):
        template = rpt_('the shape key "{}" of "{}", as modifiers rebuild the mesh for it')
        losses.append(template.format(key_name, original.name))
    scene_objects.unlink(model)
    return mesh


def has_instances(obj: Object) -> bool:
    """Return whether the object may draw instances that become a part of its stand-in's mesh.

    Those that are shots do not, as they would stand still in the air.
    """
    if obj.type == "EMPTY":
        return obj.instance_type == "COLLECTION" and bool(obj.instance_collection)
    is_eligible = obj.type in SURFACE_TYPES and is_artists(obj) and has_own_nodes(obj)
    return is_eligible and not NodeShots.find_overrides(obj)


def cut_at_floor(mesh: bpy.types.Mesh, floors: Array) -> bool:
    """Remove what lies under the lowest of (F, 4) planes. Return whether all are about the same."""
    floors = floors / np.maximum(np.linalg.norm(floors[:, :3], axis=1, keepdims=True), 1e-12)
    lowest = floors[floors[:, 3].argmax()]
    editor = bmesh.new()
    editor.from_mesh(mesh)
    bmesh.ops.bisect_plane(
        editor,
        geom=[*editor.verts, *editor.edges, *editor.faces],
        plane_co=(-lowest[3] * lowest[:3]).tolist(),
        plane_no=lowest[:3].tolist(),
        clear_inner=True,
    )
    editor.to_mesh(mesh)
    editor.free()
    return bool(np.ptp(floors, axis=0).max() < _FLOOR_TOLERANCE)


def add_frame_shapes(obj: Object, positions: Array) -> Array:
    """Give the object shape keys that play `positions`, (F, vertices, 3).

    Return their values on each frame, (F, shape keys).
    """
    shapes, values = split_into_shapes(positions)
    get_mesh(obj).vertices.foreach_set("co", positions[0].ravel())
    for index, points in enumerate(shapes):
        shape_key = obj.shape_key_add(name=f"Shape_{index}")
        shape_key.points.foreach_set("co", points.ravel())
    return values


def _add_collection_reader(empty: Object) -> Object:
    """Return a new mesh object, in no scene, whose nodes draw the empty's collection."""
    tree, _ = GeometryTree.start_modifier_group("Collection")
    instances = tree.step("CollectionInfo", {"Collection": empty.instance_collection})
    reader = bpy.data.objects.new(empty.name, bpy.data.meshes.new(empty.name))
    add_modifier(reader, "Collection", tree.finish_geometry(instances))
    return reader


def _find_modifiers_to_apply(obj: Object) -> list[str]:
    """Return the names of the modifiers that give the object its shape."""
    is_artists_mesh = get_role(obj) in {None, Role.PART} or read_metadata(obj).get("copied")
    if is_artists_mesh:
        modifiers = obj.modifiers
    elif is_volume(obj):
        modifiers = []
    else:
        # Nodes bend a curved shield that was scaled.
        modifiers = find_modifiers(obj, SHAPING)
    names = []
    for modifier in modifiers:
        goes_by_render = is_artists_mesh and modifier.type not in _SMOOTHING
        is_on = modifier.show_render if goes_by_render else modifier.show_viewport
        if is_on and modifier.type not in _NEVER_APPLIED:
            names.append(modifier.name)
    return names


def _copy_with_modifiers(original: Object, modifier_names: list[str]) -> Object:
    """Return a copy of the object with only these modifiers, no animation, and full Strength."""
    model = original.copy()
    assert model
    model.animation_data_clear()
    model.hide_viewport = False
    if original.type == "MESH":
        model.data = _copy_mesh(original)
    for modifier in model.modifiers[:]:
        if modifier.name in modifier_names:
            modifier.show_viewport = True
        else:
            model.modifiers.remove(modifier)
    for modifier in find_modifiers(model, SHAPING):
        set_input(modifier, "Strength", 1.0)
    return model


def _copy_mesh(original: Object) -> bpy.types.Mesh:
    """Return a copy of the object's mesh, with no animation on its shape keys."""
    mesh = get_mesh(original).copy()
    assert mesh
    if mesh.shape_keys:
        mesh.shape_keys.animation_data_clear()
    return mesh


def _evaluate_shape(model: Object, shape_key_index: int) -> Any:
    """Return a new mesh of the model in one of its shapes, with its modifiers applied."""
    model.active_shape_key_index = shape_key_index
    model.update_tag()
    depsgraph = bpy.context.evaluated_depsgraph_get()
    return bpy.data.meshes.new_from_object(
        model.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )


def _transfer_shape_keys(model: Object, mesh: bpy.types.Mesh) -> list[str]:
    """Give `mesh` each shape key of `model`, as its modifiers leave it.

    Return the names of those that stay empty, as the modifiers give them other vertices.
    """
    source_keys = get_shape_keys(model)
    if not source_keys:
        return []
    # Only an object can add shape keys to a mesh.
    holder = bpy.data.objects.new("Holder", mesh)
    lost_names = []
    for index, source_key in enumerate(source_keys):
        vertices = _evaluate_shape(model, index).vertices
        shape_key = holder.shape_key_add(name=source_key.name)
        shape_key.slider_min = source_key.slider_min
        shape_key.slider_max = source_key.slider_max
        if len(vertices) == len(mesh.vertices):
            shape_key.data.foreach_set("co", read_property(vertices, "co", 3).ravel())
        else:
            lost_names.append(source_key.name)
    return lost_names


def _delete_beam_flare(mesh: bpy.types.Mesh) -> None:
    """Delete all of a beam but its tube, as the beam's length would stretch the flare."""
    editor = bmesh.new()
    editor.from_mesh(mesh)
    bmesh.ops.delete(editor, geom=[*editor.verts[TUBE_VERTICES:]])
    editor.to_mesh(mesh)
    editor.free()
