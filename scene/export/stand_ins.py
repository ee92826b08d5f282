"""Plain copies of what is exported, with no drivers, constraints or keys: they replay samples."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bmesh
import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object, Scene
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.quaternions import composed, decomposed
from ..blender.arrays import as_array, read
from ..blender.lookup import armature_of, mesh_of
from ..core.stamps import Role, is_beam, is_volume, role_of, stamp_of
from ..core.visibility import SURFACE_TYPES, ancestors, character_of
from ..look.beams import TUBE_VERTICES
from ..rigs.skeleton import Skeleton
from ..shields.recipes import read_recipe
from ..volumes.traits import owner_of
from .clips import Samples, shape_keys_of
from .looks import use_plain_look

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
            block.slider_min = key.slider_min
            block.slider_max = key.slider_max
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


_Moves = tuple[Any, Array, Array, Array]
"""An object or a pose bone, with its location, turn and scale on each frame."""


@dataclass(frozen=True)
class Layout:
    deform_only: bool
    skinned: bool
    unit: float
    """Metres in one of the scene's units."""
    is_fbx: bool


class StandIns:
    def __init__(self, samples: Samples, layout: Layout, stage: Scene, folder: Path) -> None:
        """`stage` must be the current scene. The caller removes all the data that this makes."""
        self._samples = samples
        self._layout = layout
        self._stage = stage
        self.losses: list[str] = []
        self.copies: dict[Object, Object] = {}
        self._shelves: dict[Object, Object] = {}
        self._tracks: list[_Moves] = []
        self._frames: dict[tuple[Object, str], Array] = {}
        """What each stand-in and each of its bones really does in the world, shear being lost."""
        self._folder = folder
        self._materials = {}
        self._parents = {obj: self._parent_of(obj) for obj in samples.worlds}
        self._bones = {
            obj: _bone_for(obj) for obj in samples.worlds if self._is_skinned_shield(obj)
        }
        for obj in samples.worlds:
            self._add(obj)

    def show(self, row: int) -> None:
        for holder, locations, turns, scales in self._tracks:
            holder.location = locations[row]
            holder.scale = scales[row]
            holder.rotation_quaternion = turns[row]
        for obj, values in self._samples.shapes.items():
            for key, value in zip(shape_keys_of(self.copies[obj]), values[row], strict=False):
                key.value = value

    def node_of(self, obj: Object) -> tuple[str, bool]:
        """The name of the node that carries it, and whether that is a bone."""
        return self._bones.get(obj, self.copies[obj].name), obj in self._bones

    def _parent_of(self, obj: Object) -> tuple[Object, str] | None:
        """The exported object and the bone that it hangs from. A shield takes its character."""
        exported = self._samples.worlds
        if rig := _deformer_of(obj, exported):
            return rig, ""
        if obj.parent in exported and obj.parent:
            is_on_a_bone = obj.parent_type == "BONE" and obj.parent.pose
            return obj.parent, obj.parent_bone if is_on_a_bone else ""
        leaders = [owner_of(obj)] if is_volume(obj) else []
        if role_of(obj) == Role.RESULT:
            recipe = read_recipe(obj, partial=True)
            leaders = [*recipe.members(), recipe.volume and owner_of(recipe.volume)]
        characters = [character_of(leader) for leader in leaders if leader and not role_of(leader)]
        characters = [c for c in characters if c in exported and obj not in ancestors(c)]
        return (max(characters, key=lambda c: bool(c.pose)), "") if characters else None

    def _is_skinned_shield(self, obj: Object) -> bool:
        parent = self._parents[obj]
        is_shield = obj.type == "MESH" and (role_of(obj) == Role.RESULT or is_volume(obj))
        return self._layout.skinned and is_shield and bool(parent and parent[0].pose)

    def _add(self, obj: Object) -> None:
        if obj in self.copies:
            return
        parent, bone = self._parents[obj] or (None, "")
        if parent:
            self._add(parent)
        copy = self.copies[obj] = self._copy(obj)
        copy.rotation_mode = "QUATERNION"
        self._stage.collection.objects.link(copy)
        world = np.diag([*[self._layout.unit] * 3, 1]) @ self._samples.worlds[obj]
        frame = np.eye(4)
        if parent:
            copy.parent = self.copies[parent]
            frame = self._frames[parent, bone]
        is_skinned = self._is_skinned_shield(obj)
        if parent and parent.pose and not bone and role_of(obj) and not is_skinned:
            copy.parent = self._shelf_under(self.copies[parent])
        if parent and bone:
            copy.parent_type = "BONE"
            copy.parent_bone = bone
            # A child hangs from the bone's tail.
            to_tail = (0, armature_of(self.copies[parent]).bones[bone].length, 0)
            frame = frame @ np.array(Matrix.Translation(to_tail))
        if is_skinned:
            every_vertex = range(len(mesh_of(copy).vertices))
            copy.vertex_groups.new(name=_bone_for(obj)).add(every_vertex, 1, "REPLACE")
            self._frames[obj, ""] = frame
        else:
            self._frames[obj, ""] = self._follow(copy, frame, world)
        if is_skinned or _deformer_of(obj, self._samples.worlds):
            modifier = copy.modifiers.new("Armature", "ARMATURE")
            assert isinstance(modifier, bpy.types.ArmatureModifier)
            modifier.object = copy.parent
        if obj.pose:
            self._add_bones(obj, copy)

    def _shelf_under(self, rig: Object) -> Object:
        """Blender's FBX importer drops the motion of a mesh that is an armature's own child."""
        if rig not in self._shelves:
            shelf = self._shelves[rig] = bpy.data.objects.new("Shields", None)
            shelf.parent = rig
            self._stage.collection.objects.link(shelf)
        return self._shelves[rig]

    def _copy(self, obj: Object) -> Object:
        if obj.pose:
            return bpy.data.objects.new(obj.name, bpy.data.armatures.new(obj.name))
        if obj.type not in SURFACE_TYPES:
            data = obj.data if obj.type in {"CAMERA", "LIGHT"} else None
            return bpy.data.objects.new(obj.name, data)
        mesh = plain_mesh(obj, self._stage, self.losses)
        if len(mesh.materials) >= len(obj.material_slots):
            use_plain_look(obj, mesh, self._folder, self._materials, self._layout.is_fbx)
        return bpy.data.objects.new(obj.name, mesh)

    def _follow(self, holder: object, frame: Array, wanted: Array) -> Array:
        """Have it be at `wanted` under a parent that is at `frame`. Returns where it really is."""
        channels = decomposed(np.linalg.pinv(frame) @ wanted)
        self._tracks.append((holder, *channels))
        return frame @ composed(*channels)

    def _add_bones(self, rig: Object, copy: Object) -> None:
        bones = armature_of(rig).bones
        parents = self._bone_parents(rig)
        shields = [
            obj
            for obj, parent in self._parents.items()
            if parent and parent[0] == rig and self._is_skinned_shield(obj)
        ]
        root = next(iter(parents), None)
        bpy.context.view_layer.objects.active = copy
        bpy.ops.object.mode_set(mode="EDIT")
        edit_bones = armature_of(copy).edit_bones
        for name, parent in [*parents.items(), *((_bone_for(shield), root) for shield in shields)]:
            bone = edit_bones.new(name)
            source = bones.get(name)
            bone.tail = (0, source.length if source else 1, 0)
            bone.matrix = source.matrix_local if source else Matrix()
            bone.parent = edit_bones.get(parent or "")
        bpy.ops.object.mode_set(mode="OBJECT")

        in_world = self._frames[rig, ""]
        unit = np.diag([*[self._layout.unit] * 3, 1])
        wanted = {
            name: in_world @ self._samples.poses[rig][:, rig.pose.bones.find(name)]
            for name in parents
        }
        wanted |= {_bone_for(shield): unit @ self._samples.worlds[shield] for shield in shields}
        for name, world in wanted.items():
            bone = copy.pose.bones[name]
            bone.rotation_mode = "QUATERNION"
            rest = as_array([bone.bone.matrix_local])[0]
            if bone.parent:
                rest = np.linalg.inv(as_array([bone.parent.bone.matrix_local])[0]) @ rest
            frame = self._frames[rig, bone.parent.name if bone.parent else ""] @ rest
            self._frames[rig, name] = self._follow(bone, frame, world)

    def _bone_parents(self, rig: Object) -> dict[str, str | None]:
        """The bones to export, each after its parent."""
        bones = armature_of(rig).bones
        if not self._layout.deform_only:
            return {
                bone.name: bone.parent.name if bone.parent else None
                for bone in sorted(bones, key=lambda bone: len(bone.parent_recursive))
            }
        skeleton = Skeleton(rig)
        tops = sorted(skeleton.children[None], key=lambda top: -len(skeleton.branch(top)))
        parents = {joint: skeleton.parent[joint] for top in tops for joint in skeleton.branch(top)}
        carrying = {
            parent[1]
            for parent in self._parents.values()
            if parent and parent[0] == rig and parent[1]
        }
        return parents | dict.fromkeys(sorted(carrying - parents.keys()), next(iter(parents), None))


def _deformer_of(obj: Object, exported: Container[Object]) -> Object | None:
    for modifier in obj.modifiers:
        is_on = isinstance(modifier, bpy.types.ArmatureModifier) and modifier.show_viewport
        if is_on and (rig := getattr(modifier, "object", None)) and rig in exported:
            return rig
    return obj.parent if obj.parent_type == "ARMATURE" else None


def _bone_for(shield: Object) -> str:
    return f"{shield.name[:50]} bone"
