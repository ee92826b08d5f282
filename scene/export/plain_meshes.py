"""Meshes with their modifiers applied, and their shape keys kept."""

from typing import Any

import bmesh
import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object, Scene

from ..blender.arrays import read
from ..blender.lookup import mesh_of
from ..model.stamps import Role, is_beam, role_of, stamp_of
from ..results.beams import TUBE_VERTICES
from .sampling import shape_keys_of

_NOT_SHAPING = {"ARMATURE", "COLLISION", "PARTICLE_SYSTEM"}


def plain_mesh(original: Object, stage: Scene, losses: list[str]) -> bpy.types.Mesh:
    """At rest, for an armature to deform. `stage` must be the current scene."""
    if role_of(original) not in {None, Role.PART} and not stamp_of(original).get("copied"):
        return _without_flare(mesh_of(original).copy()) if is_beam(original) else _copy(original)
    shaping = [m for m in original.modifiers if m.show_viewport and m.type not in _NOT_SHAPING]
    if original.type == "MESH" and not shaping:
        return _copy(original)
    model = original.copy()
    assert model
    model.animation_data_clear()
    model.hide_viewport = False
    if original.type == "MESH":
        model.data = _copy(original)
    for modifier in model.modifiers[:]:
        if modifier.name not in {m.name for m in shaping}:
            model.modifiers.remove(modifier)
    stage.collection.objects.link(model)
    keys = shape_keys_of(model)
    model.show_only_shape_key = True
    mesh = _as_evaluated(model, 0)
    if keys:
        holder = bpy.data.objects.new("Holder", mesh)
        for place, key in enumerate(keys):
            shaped = _as_evaluated(model, place)
            block = holder.shape_key_add(name=key.name)
            block.slider_min, block.slider_max = key.slider_min, key.slider_max
            if len(shaped.vertices) == len(mesh.vertices):
                block.data.foreach_set("co", read(shaped.vertices, "co", 3).ravel())
            else:
                losses.append(
                    rpt_('the shape key "{}" of "{}", as modifiers rebuild the mesh for it').format(
                        key.name, original.name
                    )
                )
    stage.collection.objects.unlink(model)
    return mesh


def _copy(original: Object) -> bpy.types.Mesh:
    mesh = mesh_of(original).copy()
    assert mesh
    if mesh.shape_keys:
        mesh.shape_keys.animation_data_clear()
    return mesh


def _as_evaluated(model: Object, shape_key: int) -> bpy.types.Mesh:
    model.active_shape_key_index = shape_key
    model.update_tag()
    depsgraph = bpy.context.evaluated_depsgraph_get()
    mesh = bpy.data.meshes.new_from_object(
        model.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )
    assert mesh
    return mesh


def _without_flare(mesh: Any) -> bpy.types.Mesh:
    """A beam's length would stretch it."""
    editor = bmesh.new()
    editor.from_mesh(mesh)
    bmesh.ops.delete(
        editor, geom=[vertex for vertex in editor.verts if vertex.index >= TUBE_VERTICES]
    )
    editor.to_mesh(mesh)
    editor.free()
    return mesh
