"""Building stand-ins: plain copies of the exported objects, for Blender's exporters to read.

A stand-in has no drivers, constraints or keys. It replays the samples of its original.
"""

from collections.abc import Container
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.export.tracks import decompose_under
from ...solvers.quaternions import compose
from ..common.data import set_temporarily
from ..common.lookup import get_armature, get_mesh, rpt_
from ..common.metadata import Role, get_role, is_artists, is_volume
from ..common.visibility import SURFACE_TYPES, find_character, list_parents
from ..rigs.skeleton import Skeleton
from ..shields.settings import read_settings
from ..shields.volumes.traits import find_volume_owner
from .looks import PlainLooks
from .meshes import add_frame_shapes, build_plain_mesh, cut_at_floor, has_instances
from .names import NodeNames, has_written_hint
from .optics import copy_as_unit_lamp
from .samples import Samples, get_shape_keys


class FileSettings(NamedTuple):
    """Says how the exported file is to be built."""

    deform_only: bool
    """Control bones are left out."""
    skinned: bool
    """Each shield is skinned to a bone of its own."""
    metres_per_unit: float
    is_fbx: bool


class _Parent(NamedTuple):
    """Names the exported object that a stand-in hangs from, and the bone if it is on one."""

    obj: Object | None
    bone: str = ""


class StandIns:
    """Fills the current scene with stand-ins. The caller removes all the data that this makes."""

    def __init__(
        self,
        samples: Samples,
        settings: FileSettings,
        struck: Container[Object],
        folder: Path,
        undo: ExitStack,
    ) -> None:
        """Build a stand-in for each sampled object, posed as on the first frame.

        The data will name the nodes of the `struck` objects. Pictures are saved in `folder`.
        `undo` gives other objects their names back.
        """
        self.samples = samples
        self.settings = settings
        self.losses: list[str] = []
        """A phrase for each thing that the stand-ins lack."""
        self.copies: dict[Object, Object] = {}
        """The stand-in for each original."""
        self.matrices: dict[tuple[str, str], Array] = {}
        """(F, 4, 4) in world space and in metres, by a stand-in's name and a bone's or "".
        They are what it really does, which is the samples less any shear."""
        self.shape_values: dict[tuple[str, str], Array] = {}
        """(F,) by a stand-in's name and a shape key's."""
        self.shield_bones: dict[Object, str] = {}
        """The name of each shield's bone, with Skin to Bones."""
        self.looks = PlainLooks(folder, settings.is_fbx, samples.looks)

        self._undo = undo
        self._struck = struck
        self._to_metres = np.diag([settings.metres_per_unit] * 3 + [1])
        self._ensure_shields_empty = cache(self._add_shields_empty)
        self._tracks: list[tuple[Any, str, Array]] = []
        """Each animated property: its holder, its name, and its value on each frame."""
        bone_names = [bone.name for rig in samples.bone_matrices for bone in rig.pose.bones]
        self._names = NodeNames([bpy.context.scene.name, *bone_names])
        self._parents = {obj: self._find_parent(obj) for obj in samples.matrices}

        if settings.skinned:
            self._name_shield_bones()
        for obj in samples.matrices:
            self._ensure_stand_in(obj)
        self.set_pose(0)

    def set_pose(self, row: int) -> None:
        """Pose all the stand-ins as in this row of the samples."""
        for holder, name, values in self._tracks:
            setattr(holder, name, values[row])

    def get_node_name(self, obj: Object) -> str:
        """Return the name of the node or the bone that carries an original in the file."""
        return self.shield_bones.get(obj, self.copies[obj].name)

    # Names.

    def _claim_object_name(self, obj: Object) -> str:
        """Return a name for a stand-in. An import hint stays only if the data needs no name."""
        keeps_hint = has_written_hint(obj.name)
        if keeps_hint and (obj in self._struck or obj in self.samples.looks):
            keeps_hint = False
            template = rpt_('the import hint of "{}", as Godot would rename a node that shots hit')
            self.losses.append(template.format(obj.name))
        return self._names.claim(obj.name, keeps_hint=keeps_hint)

    def _name_shield_bones(self) -> None:
        """Name a bone for each shield and force field that hangs from an armature."""
        for obj, parent in self._parents.items():
            is_shield = obj.type == "MESH" and (get_role(obj) == Role.RESULT or is_volume(obj))
            if is_shield and parent.obj and parent.obj.pose:
                self.shield_bones[obj] = self._names.claim(obj.name, "_bone")

    # Parents.

    def _find_parent(self, obj: Object) -> _Parent:
        """Return what the object's stand-in is to hang from."""
        rig = self._find_deforming_rig(obj)
        if rig:
            return _Parent(rig)
        if obj.parent and obj.parent in self.samples.matrices:
            is_on_a_bone = obj.parent_type == "BONE" and obj.parent.pose
            return _Parent(obj.parent, obj.parent_bone if is_on_a_bone else "")
        return _Parent(self._find_character(obj))

    def _find_deforming_rig(self, obj: Any) -> Object | None:
        """Return the armature that deforms the object, by a modifier or as its parent."""
        for modifier in obj.modifiers:
            is_deforming = modifier.type == "ARMATURE" and modifier.show_viewport
            if is_deforming and modifier.object in self.samples.matrices:
                return modifier.object
        return obj.parent if obj.parent_type == "ARMATURE" else None

    def _find_character(self, obj: Object) -> Object | None:
        """Return the exported character that a shield or a volume belongs to; by choice, a rig."""
        leaders = []
        if is_volume(obj):
            leaders = [find_volume_owner(obj)]
        elif get_role(obj) == Role.RESULT:
            settings = read_settings(obj, partial=True)
            leaders = [
                *settings.list_members(),
                find_volume_owner(settings.volume) if settings.volume else None,
            ]
        characters = []
        for leader in leaders:
            if not leader or not is_artists(leader):
                continue
            character = find_character(leader)
            if character in self.samples.matrices and obj not in list_parents(character):
                characters.append(character)
        return max(characters, key=lambda character: bool(character.pose), default=None)

    # Objects.

    def _ensure_stand_in(self, obj: Object) -> Object:
        """Return the object's stand-in. The first call builds it, and its parent's if need be."""
        if obj in self.copies:
            return self.copies[obj]
        copy = self._add_object(self._claim_object_name(obj), self._build_data(obj))
        self.copies[obj] = copy
        parent_matrices = self._attach_to_parent(obj, copy)
        if obj in self.shield_bones:
            # Its bone moves it, so the object stays on its rig.
            group = copy.vertex_groups.new(name=self.shield_bones[obj])
            group.add(range(len(get_mesh(copy).vertices)), 1, "REPLACE")
            self.matrices[copy.name, ""] = parent_matrices
        else:
            wanted = self._to_metres @ self.samples.matrices[obj]
            self.matrices[copy.name, ""] = self._add_transform_tracks(copy, parent_matrices, wanted)
        if obj in self.shield_bones or self._find_deforming_rig(obj):
            modifier = copy.modifiers.new("Armature", "ARMATURE")
            assert isinstance(modifier, bpy.types.ArmatureModifier)
            modifier.object = copy.parent
        self._add_shape_tracks(obj, copy)
        if obj.pose:
            self._add_bones(obj, copy)
        return copy

    def _add_object(self, name: str, data: Any) -> Object:
        """Add an object to the scene, under a name that was claimed for it."""
        borrow_name(bpy.data.objects, name, self._undo)
        obj = bpy.data.objects.new(name, data)
        bpy.context.scene.collection.objects.link(obj)
        return obj

    def _build_data(self, obj: Object) -> Any:
        """Return the data for the object's stand-in, or None for an empty."""
        if obj.pose:
            return bpy.data.armatures.new(obj.name)
        if obj.type == "CAMERA":
            return self._copy_camera(obj)
        if obj.type == "LIGHT":
            return obj.data if self.settings.is_fbx else copy_as_unit_lamp(obj.data)
        if obj.type not in SURFACE_TYPES and not has_instances(obj):
            return None
        # Bolts and props were made for this export, and share their meshes.
        if not obj.users_collection:
            return obj.data
        mesh = build_plain_mesh(obj, self.losses)
        if obj in self.samples.floors:
            self._cut_dome(obj, mesh)
        # Nodes choose their own materials.
        if len(mesh.materials) >= len(obj.material_slots) and not has_instances(obj):
            self.looks.assign_materials(mesh, obj)
        return mesh

    def _copy_camera(self, obj: Any) -> bpy.types.Camera:
        """Return a copy of the object's camera that replays its samples."""
        camera = obj.data.copy()
        camera.animation_data_clear()
        rows = self.samples.optics[obj]
        self._tracks.append((camera, "lens", rows["lens"]))
        self._tracks.append((camera.dof, "focus_distance", rows["focus"]))
        return camera

    def _cut_dome(self, dome: Object, mesh: bpy.types.Mesh) -> None:
        """Cut the dome's mesh at its floor, as far as one cut will do for all frames."""
        # Shape keys will move the vertices of a hull that fits every frame.
        is_rigid = dome not in self.samples.hull_vertices
        if not (is_rigid and cut_at_floor(mesh, self.samples.floors[dome])):
            template = rpt_('the cut at the floor of "{}", as it moves up and down')
            self.losses.append(template.format(dome.name))

    def _attach_to_parent(self, obj: Object, copy: Object) -> Array:
        """Parent the stand-in `copy`, and return the world matrices of the space that it is in."""
        parent, bone = self._parents[obj]
        if not parent:
            return np.eye(4)
        parent_copy = self._ensure_stand_in(parent)
        copy.parent = parent_copy
        parent_matrices = self.matrices[parent_copy.name, bone]
        if bone:
            copy.parent_type = "BONE"
            copy.parent_bone = bone
            # A child hangs from the bone's tail.
            to_tail = (0, get_armature(parent_copy).bones[bone].length, 0)
            return parent_matrices @ np.array(Matrix.Translation(to_tail))
        if parent.pose and not is_artists(obj) and obj not in self.shield_bones:
            copy.parent = self._ensure_shields_empty(parent_copy)
        return parent_matrices

    def _add_shields_empty(self, rig: Object) -> Object:
        """Add an empty under the rig, for its shields to hang from.

        Blender's FBX importer drops the motion of a mesh that is an armature's own child.
        """
        empty = self._add_object(self._names.claim("Shields"), None)
        empty.parent = rig
        return empty

    # Tracks.

    def _add_transform_tracks(self, holder: Any, parent_matrices: Array, wanted: Array) -> Array:
        """Have an object or a pose bone follow `wanted`, (F, 4, 4) in world space.

        Return the world matrices that it really has, as its channels cannot hold shear.
        """
        holder.rotation_mode = "QUATERNION"
        locations, rotations, scales = decompose_under(parent_matrices, wanted)
        self._tracks.append((holder, "location", locations))
        self._tracks.append((holder, "rotation_quaternion", rotations))
        self._tracks.append((holder, "scale", scales))
        return parent_matrices @ compose(locations, rotations, scales)

    def _add_shape_tracks(self, obj: Object, copy: Object) -> None:
        """Have the stand-in's shape keys follow the samples. A deforming hull gets new ones."""
        samples = self.samples
        if obj in samples.hull_vertices:
            samples.shape_values[obj] = add_frame_shapes(copy, samples.hull_vertices[obj])
        for index, shape_key in enumerate(get_shape_keys(copy)):
            values = samples.shape_values[obj][:, index]
            self.shape_values[copy.name, shape_key.name] = values
            self._tracks.append((shape_key, "value", values))

    # Bones.

    def _add_bones(self, rig: Object, copy: Object) -> None:
        """Give the rig's stand-in its bones and those of its shields, and have them all move."""
        parents = self._choose_bones(rig)
        rig_matrices = self.matrices[copy.name, ""]
        bone_matrices = self.samples.bone_matrices[rig]
        wanted = {}
        for name in parents:
            wanted[name] = rig_matrices @ bone_matrices[:, rig.pose.bones.find(name)]
        for shield, name in self.shield_bones.items():
            if self._parents[shield].obj == rig:
                parents[name] = _get_root_bone(parents)
                wanted[name] = self._to_metres @ self.samples.matrices[shield]

        rest_matrices = _add_edit_bones(rig, copy, parents)
        for name, parent in parents.items():
            # A bone's channels count from where its parent's pose takes its rest position.
            parent_matrices = self.matrices[copy.name, parent]
            unposed = parent_matrices @ np.linalg.inv(rest_matrices[parent]) @ rest_matrices[name]
            bone = copy.pose.bones[name]
            self.matrices[copy.name, name] = self._add_transform_tracks(bone, unposed, wanted[name])

    def _choose_bones(self, rig: Object) -> dict[str, str]:
        """Return the parent of each bone to export, by name, with parents first. A root has ""."""
        if not self.settings.deform_only:
            bones = sorted(rig.pose.bones, key=lambda bone: len(bone.parent_recursive))
            return {bone.name: bone.parent.name if bone.parent else "" for bone in bones}
        skeleton = Skeleton(rig)
        roots = sorted(skeleton.children[None], key=lambda root: -len(skeleton.branch(root)))
        parents = {}
        for root in roots:
            for name in skeleton.branch(root):
                parents[name] = skeleton.parent[name] or ""
        # A control bone stays if something hangs from it.
        for parent in self._parents.values():
            if parent.obj == rig and parent.bone:
                parents.setdefault(parent.bone, _get_root_bone(parents))
        return parents


def borrow_name(blocks: Any, name: str, undo: ExitStack) -> None:
    """Rename the local one of `blocks` that has this name, if any, until `undo` closes."""
    holder = blocks.get((name, None))
    if holder:
        set_temporarily(undo, holder, "name", f".{holder.session_uid}")


def _get_root_bone(parents: dict[str, str]) -> str:
    """Return the name of the first bone, or "" if there are none."""
    return next(iter(parents), "")


def _add_edit_bones(rig: Object, copy: Object, parents: dict[str, str]) -> dict[str, Array]:
    """Add the bones in `parents` to `copy`, at rest as in `rig`, or at the origin if it has none.

    Return each one's (4, 4) rest matrix by name, and the identity for "".
    """
    bpy.context.view_layer.objects.active = copy
    bpy.ops.object.mode_set(mode="EDIT")
    edit_bones = get_armature(copy).edit_bones
    rest_matrices = {"": np.eye(4)}
    for name, parent in parents.items():
        bone = edit_bones.new(name)
        source = get_armature(rig).bones.get(name)
        bone.tail = (0, source.length if source else 1, 0)
        bone.matrix = source.matrix_local if source else Matrix()
        bone.parent = edit_bones.get(parent)
        rest_matrices[name] = np.array(bone.matrix, float)
    bpy.ops.object.mode_set(mode="OBJECT")
    return rest_matrices
