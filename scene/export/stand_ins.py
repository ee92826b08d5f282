"""Plain copies of what is exported, with no drivers, constraints or keys: they replay samples."""

import math
import re
from contextlib import ExitStack
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import bmesh
import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.quaternions import compose, decompose
from ..common.arrays import read_property
from ..common.data import set_until
from ..common.helpers import modifiers_for
from ..common.lookup import armature_of, mesh_of, rpt_
from ..common.metadata import Role, is_beam, is_volume, read_metadata, role_of
from ..common.nodes import set_input
from ..common.visibility import SURFACE_TYPES, ancestors, character_of
from ..rigs.skeleton import Skeleton
from ..shields.look.beams import TUBE_VERTICES
from ..shields.look.shaping import SHAPING
from ..shields.settings import read_settings
from ..shields.volumes.traits import owner_of
from .clips import Samples, shape_keys_of
from .looks import PlainLooks

_NOT_SHAPING = {"ARMATURE", "COLLISION", "PARTICLE_SYSTEM"}
_LONGEST_STEM = 50
"""In bytes. Blender keeps 63 of a name, and an ending may follow."""


def _plain_mesh(original: Object, losses: list[str]) -> bpy.types.Mesh:
    """At rest, for an armature to deform, and with its other modifiers applied."""
    if is_beam(original):
        return _without_flare(_copy(original))
    modifiers = original.modifiers
    if role_of(original) not in {None, Role.PART} and not read_metadata(original).get("copied"):
        # Nodes bend a curved shield that was scaled.
        modifiers = [] if is_volume(original) else modifiers_for(original, SHAPING)
    shaping = [m.name for m in modifiers if m.show_viewport and m.type not in _NOT_SHAPING]
    if original.type == "MESH" and not shaping:
        return _copy(original)
    model = original.copy()
    assert model
    model.animation_data_clear()
    model.hide_viewport = False
    if original.type == "MESH":
        model.data = _copy(original)
    for modifier in model.modifiers[:]:
        if modifier.name not in shaping:
            model.modifiers.remove(modifier)
    for modifier in modifiers_for(model, SHAPING):
        set_input(modifier, "Strength", 1.0)
    on_stage = bpy.context.scene.collection.objects
    on_stage.link(model)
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
                block.data.foreach_set("co", read_property(shaped.vertices, "co", 3).ravel())
            else:
                losses.append(
                    rpt_('the shape key "{}" of "{}", as modifiers rebuild the mesh for it').format(
                        key.name, original.name
                    )
                )
    on_stage.unlink(model)
    return mesh


def _copy(original: Object) -> bpy.types.Mesh:
    mesh = mesh_of(original).copy()
    assert mesh
    if mesh.shape_keys:
        mesh.shape_keys.animation_data_clear()
    return mesh


def _as_evaluated(model: Object, shape_key: int) -> Any:
    model.active_shape_key_index = shape_key
    model.update_tag()
    depsgraph = bpy.context.evaluated_depsgraph_get()
    return bpy.data.meshes.new_from_object(
        model.evaluated_get(depsgraph), preserve_all_data_layers=True, depsgraph=depsgraph
    )


def _without_flare(mesh: Any) -> bpy.types.Mesh:
    """A beam's length would stretch it."""
    editor = bmesh.new()
    editor.from_mesh(mesh)
    bmesh.ops.delete(editor, geom=[*editor.verts[TUBE_VERTICES:]])
    editor.to_mesh(mesh)
    editor.free()
    return mesh


def _as_spot(area: Any) -> bpy.types.Light:
    """glTF has no area lights. Ahead of itself, one is four times as bright as a spot."""
    spot = area.copy()
    spot.type = "SPOT"
    spot = spot.type_recast()
    spot.spot_size = math.pi
    spot.spot_blend = 1
    spot.energy *= 4
    return spot


def _add_shapes(copy: Object, skins: Array) -> Array:
    """A shape key for each frame that differs from the one before. Returns their values."""
    changes = np.diff(skins, axis=0, prepend=np.inf).any(axis=(1, 2))
    mesh_of(copy).vertices.foreach_set("co", skins[0].ravel())
    for number, points in enumerate(skins[changes]):
        copy.shape_key_add(name=f"Shape_{number}").points.foreach_set("co", points.ravel())
    return np.eye(changes.sum())[changes.cumsum() - 1]


class Layout(NamedTuple):
    """How the file is to be built."""

    deform_only: bool
    skinned: bool
    unit: float
    """Metres in one of the scene's units."""
    is_fbx: bool


class StandIns:
    """Fills the current scene. The caller removes all the data that this makes."""

    def __init__(self, samples: Samples, layout: Layout, folder: Path, undo: ExitStack) -> None:
        """Pictures go into `folder`. `undo` gives other objects their names back."""
        self.layout = layout
        self.losses: list[str] = []
        self.copies: dict[Object, Object] = {}
        self.worlds: dict[tuple[str, str], Array] = {}
        """By a stand-in's name and a bone's: what it really does in the world, shear being lost."""
        self.weights: dict[tuple[str, str], Array] = {}
        """By a stand-in's name and a shape key's."""
        self.shield_bones: dict[Object, str] = {}
        """With Skin to Bones."""
        self.samples = samples
        self._undo = undo
        self._looks = PlainLooks(folder, layout.is_fbx)
        self._in_metres = np.diag([*[layout.unit] * 3, 1])
        self._taken = {_letters(bone.name) for rig in samples.poses for bone in rig.pose.bones}
        self._shelf_under = cache(self._new_shelf)
        self._tracks: list[tuple[Any, str, Array]] = []
        self._parents = {obj: self._parent_of(obj) for obj in samples.worlds}
        for obj, (parent, _) in self._parents.items():
            is_shield = obj.type == "MESH" and (role_of(obj) == Role.RESULT or is_volume(obj))
            if layout.skinned and is_shield and parent and parent.pose:
                self.shield_bones[obj] = self._free_name(obj.name, "_bone")
        for obj in samples.worlds:
            self._add(obj)
        self.show(0)

    def show(self, row: int) -> None:
        """Pose them all as in this row of the samples."""
        for holder, name, values in self._tracks:
            setattr(holder, name, values[row])

    def node_of(self, obj: Object) -> str:
        """The name of the node or the bone that carries it."""
        return self.shield_bones.get(obj, self.copies[obj].name)

    def _free_name(self, wanted: str, ending: str = "") -> str:
        """One that every importer keeps, and confuses with no other node or bone."""
        stem = re.sub(r"\W+", "_", wanted).encode()[:_LONGEST_STEM].decode(errors="ignore") + ending
        name = stem
        numbers = count(2)
        while _letters(name) in self._taken:
            name = f"{stem}_{next(numbers)}"
        self._taken.add(_letters(name))
        return name

    def _new_object(self, wanted: str, data: Any) -> Object:
        name = self._free_name(wanted)
        borrow_name(bpy.data.objects, name, self._undo)
        obj = bpy.data.objects.new(name, data)
        bpy.context.scene.collection.objects.link(obj)
        return obj

    def _parent_of(self, obj: Object) -> tuple[Object | None, str]:
        """The exported object and the bone that it hangs from. A shield takes its character."""
        exported = self.samples.worlds
        if rig := self._deformer_of(obj):
            return rig, ""
        if obj.parent and obj.parent in exported:
            is_on_a_bone = obj.parent_type == "BONE" and obj.parent.pose
            return obj.parent, obj.parent_bone if is_on_a_bone else ""
        leaders = [owner_of(obj)] if is_volume(obj) else []
        if role_of(obj) == Role.RESULT:
            recipe = read_settings(obj, partial=True)
            leaders = [*recipe.members(), recipe.volume and owner_of(recipe.volume)]
        characters = [character_of(leader) for leader in leaders if leader and not role_of(leader)]
        characters = [c for c in characters if c in exported and obj not in ancestors(c)]
        return max(characters, key=lambda c: bool(c.pose), default=None), ""

    def _add(self, obj: Object) -> Object:
        """Its stand-in, which is made after its parent's."""
        if obj in self.copies:
            return self.copies[obj]
        copy = self.copies[obj] = self._new_object(obj.name, self._data_for(obj))
        parent, bone = self._parents[obj]
        above = np.eye(4)
        if parent:
            holder = copy.parent = self._add(parent)
            above = self.worlds[holder.name, bone]
            if bone:
                copy.parent_type = "BONE"
                copy.parent_bone = bone
                # A child hangs from the bone's tail.
                to_tail = (0, armature_of(holder).bones[bone].length, 0)
                above = above @ np.array(Matrix.Translation(to_tail))
            elif parent.pose and role_of(obj) and obj not in self.shield_bones:
                copy.parent = self._shelf_under(holder)
        if obj in self.shield_bones:
            every_vertex = range(len(mesh_of(copy).vertices))
            copy.vertex_groups.new(name=self.shield_bones[obj]).add(every_vertex, 1, "REPLACE")
            self.worlds[copy.name, ""] = above
        else:
            world = self._in_metres @ self.samples.worlds[obj]
            self.worlds[copy.name, ""] = self._follow(copy, above, world)
        if obj in self.shield_bones or self._deformer_of(obj):
            modifier = copy.modifiers.new("Armature", "ARMATURE")
            assert isinstance(modifier, bpy.types.ArmatureModifier)
            modifier.object = copy.parent
        if obj in self.samples.skins:
            self.samples.shapes[obj] = _add_shapes(copy, self.samples.skins[obj])
        for place, key in enumerate(shape_keys_of(copy)):
            values = self.weights[copy.name, key.name] = self.samples.shapes[obj][:, place]
            self._tracks.append((key, "value", values))
        if obj.pose:
            self._add_bones(obj, copy)
        return copy

    def _new_shelf(self, rig: Object) -> Object:
        """Blender's FBX importer drops the motion of a mesh that is an armature's own child."""
        shelf = self._new_object("Shields", None)
        shelf.parent = rig
        return shelf

    def _data_for(self, obj: Object) -> Any:
        if obj.pose:
            return bpy.data.armatures.new(obj.name)
        if isinstance(obj.data, bpy.types.AreaLight) and not self.layout.is_fbx:
            return _as_spot(obj.data)
        if obj.type not in SURFACE_TYPES:
            return obj.data if obj.type in {"CAMERA", "LIGHT"} else None
        # Bolts and props were made for this export, and share their meshes.
        if not obj.users_collection:
            return obj.data
        mesh = _plain_mesh(obj, self.losses)
        if len(mesh.materials) >= len(obj.material_slots):
            self._looks.dress(mesh, obj)
        return mesh

    def _follow(self, holder: Any, above: Array, wanted: Array) -> Array:
        """Have it be at `wanted` under a parent that is at `above`. Returns where it really is."""
        holder.rotation_mode = "QUATERNION"
        channels = decompose(np.linalg.pinv(above) @ wanted)
        for name, values in zip(
            ("location", "rotation_quaternion", "scale"), channels, strict=True
        ):
            self._tracks.append((holder, name, values))
        return above @ compose(*channels)

    def _add_bones(self, rig: Object, copy: Object) -> None:
        parents = self._bone_parents(rig)
        poses = self.samples.poses[rig]
        wanted = {
            name: self.worlds[copy.name, ""] @ poses[:, rig.pose.bones.find(name)]
            for name in parents
        }
        for shield, name in self.shield_bones.items():
            if self._parents[shield][0] == rig:
                parents[name] = next(iter(parents), "")
                wanted[name] = self._in_metres @ self.samples.worlds[shield]

        bpy.context.view_layer.objects.active = copy
        bpy.ops.object.mode_set(mode="EDIT")
        edit_bones = armature_of(copy).edit_bones
        rests = {"": np.eye(4)}
        for name, parent in parents.items():
            bone = edit_bones.new(name)
            source = armature_of(rig).bones.get(name)
            bone.tail = (0, source.length if source else 1, 0)
            bone.matrix = source.matrix_local if source else Matrix()
            bone.parent = edit_bones.get(parent)
            rests[name] = np.array(bone.matrix, float)
        bpy.ops.object.mode_set(mode="OBJECT")

        for name, parent in parents.items():
            above = self.worlds[copy.name, parent] @ np.linalg.inv(rests[parent]) @ rests[name]
            self.worlds[copy.name, name] = self._follow(copy.pose.bones[name], above, wanted[name])

    def _bone_parents(self, rig: Object) -> dict[str, str]:
        """The bones to export, each after its parent. A root has an empty one."""
        if not self.layout.deform_only:
            bones = sorted(rig.pose.bones, key=lambda bone: len(bone.parent_recursive))
            return {bone.name: bone.parent.name if bone.parent else "" for bone in bones}
        skeleton = Skeleton(rig)
        tops = sorted(skeleton.children[None], key=lambda top: -len(skeleton.branch(top)))
        joints = [joint for top in tops for joint in skeleton.branch(top)]
        parents = {joint: skeleton.parent[joint] or "" for joint in joints}
        # A control bone stays if something hangs from it.
        for holder, bone in self._parents.values():
            if holder == rig and bone:
                parents.setdefault(bone, next(iter(parents), ""))
        return parents

    def _deformer_of(self, obj: Any) -> Object | None:
        for modifier in obj.modifiers:
            if (
                modifier.type == "ARMATURE"
                and modifier.show_viewport
                and modifier.object in self.samples.worlds
            ):
                return modifier.object
        return obj.parent if obj.parent_type == "ARMATURE" else None


def _letters(name: str) -> str:
    """What is left of a name by the most careless importer."""
    return re.sub(r"[\W_]", "", name).casefold()


def borrow_name(blocks: Any, name: str, undo: ExitStack) -> None:
    """Whichever of `blocks` has that name goes by another, until `undo` closes."""
    if holder := blocks.get((name, None)):
        set_until(undo, holder, "name", f".{holder.session_uid}")
