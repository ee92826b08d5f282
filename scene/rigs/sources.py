"""Gather sources, read the rays that they give, and find a stored source again.

A `Source` says where one ray starts and how it is aimed: an object, a bone, a vertex or a point.
"""

import copy
import math
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Self

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix, Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_number, require_whole
from ..common.arrays import as_triple, get_matrix_column, read_property
from ..common.choices import AXES, Aim, require_few_enough
from ..common.compat import is_bone_selected
from ..common.formats import Entries
from ..common.lookup import find_by_name, get_armature, get_evaluated, require_posable
from ..common.metadata import find_whole, read_metadata, unpack
from ..common.values import Source, as_sources
from ..common.visibility import gather_barriers
from ..raycast.meshes import Snapshot
from .bones import build_bone_hints, find_elbow, find_stored_bone, is_in_visible_collection
from .skeleton import Skeleton

_ZERO = Vector((0, 0, 0))


# Gathering sources.


def gather_selected_bones(rig: Any) -> list[str]:
    """Return the names of a rig's selected, visible bones, in Edit Mode or in any other."""
    if rig.mode == "EDIT":
        return [bone.name for bone in rig.data.edit_bones if bone.select and not bone.hide]
    selected = filter(is_bone_selected, rig.pose.bones)
    return [bone.name for bone in selected if is_in_visible_collection(bone.bone)]


def cursor_source(aim: str = Aim.AUTO) -> Source:
    """Return a source at the 3D cursor as it is now. It stays there when the cursor moves on."""
    matrix = bpy.context.scene.cursor.matrix
    direction = get_aim_axis(matrix, aim)
    return Source(aim=aim, origin=as_triple(matrix.translation), direction=as_triple(direction))


def vertex_sources(obj: Object, group: str, aim: str = Aim.AUTO) -> list[Source]:
    """Return a source for each vertex of the evaluated mesh that has weight in `group`."""
    return gather_vertex_sources(obj, group, aim, None)


def gather_vertex_sources(obj: Object, group: str, aim: str, most: int | None) -> list[Source]:
    """Return the first `most` of `vertex_sources`, or all of them for None."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    vertex_groups = get_evaluated(obj, depsgraph).vertex_groups
    group_index = find_by_name(vertex_groups, group, n_("vertex group")).index
    members = []
    with Snapshot(depsgraph, [obj], loose=True) as snapshot:
        vertices = snapshot.data[0].vertices if snapshot.data else ()
        for vertex in vertices:
            if len(members) == most:
                break
            if any(entry.group == group_index and entry.weight > 0 for entry in vertex.groups):
                members.append(vertex.index)
    if not members:
        raise ShieldCastError(
            n_('The vertex group "{}" is empty: assign some vertices to it'), group
        )
    require_few_enough(len(members))
    return [Source(obj, aim=aim, vertex=vertex) for vertex in members]


def fan(sources: Source | Iterable[Source], count: int, spread: float) -> list[Source]:
    """Return `count` rays for each source, across `spread` radians.

    A spread of a full turn makes an even ring.
    """
    return build_fan(as_sources(sources), count, spread, None)


def build_fan(sources: list[Source], count: int, spread: float, most: int | None) -> list[Source]:
    """Return the first `most` rays of `fan`, or all of them for None."""
    require_whole("count", count, at_least=1)
    require_number("spread", spread, at_least=0)
    require_few_enough(count * len(sources))
    if count == 1:
        return sources[:most]
    if spread > math.tau - 1e-4:
        angles = np.arange(count) * math.tau / count
    else:
        angles = np.linspace(-spread / 2, spread / 2, int(count))
    rays = []
    for source in sources:
        for angle in angles:
            if len(rays) == most:
                return rays
            rays.append(replace(source, turn=source.turn + angle))
    return rays


# Reading rays.


class ResolvedAim(NamedTuple):
    """Says how a source's ray is read."""

    aim: str
    """Any `Aim` but AUTO and TARGET."""
    bone: str = ""
    """The bone to read. Unless the aim is an axis, a control is replaced by the bone it moves."""
    elbow: str = ""
    """For LIMB, the bone that the line comes from. For RADIAL, the one that steadies it."""


def resolve_source_aim(
    obj: Object | None, bone: str, aim: str, steady: bool = False
) -> ResolvedAim:
    """Work out how to read the source with these fields. One that cannot be read is refused."""
    if aim == Aim.TARGET:
        # As for Radial aim, the source gives only the start, and the target gives the direction.
        aim = Aim.RADIAL
    if bone:
        return _resolve_bone_aim(obj, bone, aim, steady)
    if aim == Aim.LIMB:
        raise _build_no_limb_error(obj.name if obj else "Point")
    if aim != Aim.AUTO:
        return ResolvedAim(aim)
    if obj and obj.type in {"CAMERA", "LIGHT", "SPEAKER"}:
        return ResolvedAim(Aim.NEG_Z)
    is_cone = obj and obj.type == "EMPTY" and obj.empty_display_type == "CONE"
    return ResolvedAim(Aim.Y if is_cone else Aim.Z)


def _resolve_bone_aim(rig: Object | None, name: str, aim: str, steady: bool) -> ResolvedAim:
    if rig is None or rig.type != "ARMATURE":
        raise ShieldCastError(n_('The bone "{}" needs an armature as its source object'), name)
    is_editing = rig.mode == "EDIT"
    armature = get_armature(rig)
    bones = armature.edit_bones if is_editing else armature.bones
    bone = find_by_name(bones, name, n_("bone"))
    if aim in AXES:
        return ResolvedAim(aim, name)
    if not (bone.use_deform or is_editing):
        bone = bones[Skeleton(rig).resolve_control(name)]
    elbow = find_elbow(bone, is_edit_bone=is_editing)
    if aim == Aim.RADIAL:
        return ResolvedAim(aim, bone.name, elbow if steady else "")
    if elbow:
        return ResolvedAim(Aim.LIMB, bone.name, elbow)
    if aim == Aim.LIMB:
        raise _build_no_limb_error(name)
    return ResolvedAim(Aim.Y, name)


def _build_no_limb_error(name: str) -> ShieldCastError:
    return ShieldCastError(
        n_(
            'Limb aim needs a bone whose parent starts elsewhere, and "{}" is not one: '
            "aim along an axis, or choose Auto"
        ),
        name,
    )


class RayReader:
    """Checks some sources once, and then reads their rays cheaply at any number of frames."""

    def __init__(self, sources: Iterable[Source], depsgraph: Depsgraph) -> None:
        self.sources = list(sources)
        self.turns = np.array([source.turn for source in self.sources])
        """(N,) each ray's angle from the middle of its fan, in radians."""
        self._objects = {source.object for source in self.sources if source.object is not None}
        for obj in self._objects:
            require_posable(obj, depsgraph)
        self._aims: list[ResolvedAim] = []
        self._rigs: set[Object] = set()
        self._meshes: set[Object] = set()
        self._vertex_counts: dict[Object, int] = {}
        # The rays of a fan share one aim.
        resolve = cache(resolve_source_aim)
        for source in self.sources:
            self._aims.append(resolve(source.object, source.bone, source.aim, source.steady))
            if source.object and source.bone:
                self._rigs.add(source.object)
            if source.object and source.vertex >= 0:
                self._meshes.add(source.object)

    def unturned(self) -> Self:
        """Return a reader of the same rays, each as if it were the middle of its fan."""
        reader = copy.copy(self)
        reader.turns = np.zeros_like(self.turns)
        return reader

    def read(self, depsgraph: Depsgraph) -> Array:
        """Return (N, 2, 3) origins and directions in the world, before `turns` are applied.

        Directions have any length, and that of a RADIAL or a TARGET source is zero.
        """
        evaluated = {obj: obj.evaluated_get(depsgraph) for obj in self._objects}
        rigs = {obj: _PosedRig(evaluated[obj]) for obj in self._rigs}
        meshes = {obj: self._read_vertices(obj, depsgraph) for obj in self._meshes}
        numbers = []
        for source, (aim, bone, elbow) in zip(self.sources, self._aims, strict=True):
            obj = source.object
            if obj is None:
                origin = source.origin
                direction = source.direction
            elif source.vertex >= 0:
                points, normals = meshes[obj]
                origin = points[source.vertex]
                direction = normals[source.vertex]
                if source.aim in AXES:
                    direction = get_aim_axis(evaluated[obj].matrix_world, aim)
            elif source.bone:
                origin, direction = rigs[obj].read_ray(bone, aim, elbow)
            else:
                matrix = evaluated[obj].matrix_world
                origin = matrix.translation
                direction = get_aim_axis(matrix, aim)
            if aim == Aim.RADIAL:
                direction = _ZERO
            # Slicing a Vector is several times faster than iterating over it.
            numbers += (*origin[:], *direction[:])
        rays = np.array(numbers, float).reshape(-1, 2, 3)
        if not math.isfinite(sum(numbers)):
            broken = self.sources[np.isfinite(rays).all(axis=(1, 2)).argmin()]
            raise ShieldCastError(
                n_('"{}" is at NaN or infinity: reset its transform'), broken.label
            )
        return rays

    def read_aimed(self, depsgraph: Depsgraph) -> Array:
        """Return the same as `read`, but refuse a source that is hidden or points nowhere."""
        for obj in self._objects:
            get_evaluated(obj, depsgraph)
        rays = self.read(depsgraph)
        for source, (_, direction) in zip(self.sources, rays, strict=True):
            if source.aim not in {Aim.RADIAL, Aim.TARGET} and not direction.any():
                raise ShieldCastError(
                    n_(
                        '"{}" has a zero direction, as a zero scale gives: '
                        "restore its scale, or choose Radial aim"
                    ),
                    source.label,
                )
        return rays

    def _read_vertices(self, obj: Object, depsgraph: Depsgraph) -> tuple[Array, Array]:
        """Return an object's (vertices, 3) positions and normals, in the world."""
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            _, points = next(snapshot.points(), (0, np.empty((0, 3))))
            count = len(points)
            highest_index = max(source.vertex for source in self.sources if source.object == obj)
            if count <= highest_index or self._vertex_counts.setdefault(obj, count) != count:
                raise ShieldCastError(
                    n_('The topology of "{}" changed: place from its vertex group again'), obj.name
                )
            normals = read_property(snapshot.data[0].vertex_normals, "vector", 3)
            return points, snapshot.instances.normals_to_world(np.zeros(1, int), normals)


def get_aim_axis(matrix: Matrix, aim: str) -> Vector:
    """Return the axis of `matrix` that `aim` names, at its own length, or Z for any other aim."""
    index, sign = AXES.get(aim, AXES[Aim.Z])
    return get_matrix_column(matrix, index) * sign


class _PosedRig:
    """Reads rays from the bones of an evaluated rig, on one frame."""

    def __init__(self, rig: Any) -> None:
        original = rig.original
        self._bones = original.data.edit_bones if original.mode == "EDIT" else rig.pose.bones
        self._to_world = rig.matrix_world.copy()
        self._axes = self._to_world.to_3x3()

    def read_ray(self, name: str, aim: str, elbow: str) -> tuple[Vector, Vector]:
        """Return the origin and the direction of a bone's ray, in the world."""
        bone = self._bones[name]
        head = bone.head
        if aim in AXES:
            direction = get_aim_axis(bone.matrix, aim)
        elif elbow:
            direction = head - self._bones[elbow].head
        else:
            direction = _ZERO
        origin = self._to_world @ head
        direction = self._axes @ direction
        if aim == Aim.RADIAL:
            # Seen from above, a steadied ray starts from the middle of the forearm.
            origin.xy -= direction.xy / 2
        return origin, direction


# Stored sources.


def build_source_hints(source: Source) -> Entries:
    """Return the entries to store beside a source, to notice a deleted object or a renamed bone."""
    hints: Entries = {"had_object": source.object is not None}
    if source.object and source.bone:
        hints |= build_bone_hints(source.object, source.bone)
    return hints


def restore_source(settings: Entries) -> Source:
    """Return the source in some stored settings, with the name that its bone has now."""
    source = unpack(Source, settings["source"])
    if source.object and source.bone:
        return replace(source, bone=find_stored_bone(source.object, source.bone, settings))
    return source


def gather_ray_barriers() -> list[Object]:
    """Return the shields and force fields that stop a ray with Shields Block.

    A result whose own ray is stopped by shields is left out, or it would block itself.
    """
    blocking = []
    for barrier in gather_barriers():
        target = _read_stored_settings(barrier).get("target", {})
        if not target.get("shields"):
            blocking.append(barrier)
    return blocking


def is_held_by(shield: Object, source: Source) -> bool:
    """Return whether `shield` belongs to the very hand, or object, that `source` is."""
    if not source.object:
        return False
    settings = _read_stored_settings(shield)
    if not settings:
        return False
    holder = restore_source(settings)
    if holder.object != source.object:
        return False
    if not (holder.bone and source.bone):
        return holder.bone == source.bone
    skeleton = Skeleton(source.object)
    if holder.bone not in skeleton.head:
        return False
    return skeleton.resolve_control(holder.bone) == skeleton.resolve_control(source.bone)


def _read_stored_settings(obj: Object) -> Entries:
    return read_metadata(find_whole(obj)).get("recipe", {})
