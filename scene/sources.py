"""Sources: gathering them from the selection, and reading the rays that they give."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Vector

from ..solvers.checks import Array, ShieldCastError, require_number, require_whole
from .compat import is_bone_selected
from .lookup import by_name, evaluated
from .meshes import Snapshot, read
from .recipes import AXES, Source, as_sources, require_few_enough

_ZERO = Vector((0, 0, 0))


def selected_bones(rig: Any) -> list[str]:
    if rig.mode == "EDIT":
        return [bone.name for bone in rig.data.edit_bones if bone.select and not bone.hide]
    return [bone.name for bone in rig.pose.bones if is_bone_selected(bone) and _is_shown(bone.bone)]


def _is_shown(bone: Any) -> bool:
    return not bone.collections or any(group.is_visible_effectively for group in bone.collections)


def cursor_source(aim: str = "AUTO") -> Source:
    """The 3D cursor as it is now. The ray stays there when the cursor moves on."""
    matrix = bpy.context.scene.cursor.matrix
    column, sign = axis_of(aim if aim in AXES else "Z")
    direction: Any = matrix.col[column].xyz * sign
    origin: Any = matrix.translation
    return Source(aim=aim, origin=origin[:], direction=direction[:])


def vertex_sources(obj: Object, group: str, aim: str = "AUTO") -> list[Source]:
    """A source for each vertex of the evaluated mesh that has weight in `group`."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    index = by_name(evaluated(obj, depsgraph).vertex_groups, group, "vertex group").index
    with Snapshot(depsgraph, [obj], loose=True) as snapshot:
        members = [
            vertex.index
            for data in snapshot.data[:1]
            for vertex in data.vertices
            if any(entry.group == index and entry.weight > 0 for entry in vertex.groups)
        ]
    if not members:
        raise ShieldCastError(f'The vertex group "{group}" is empty: assign some vertices to it')
    require_few_enough(len(members))
    return [Source(obj, aim=aim, vertex=vertex) for vertex in members]


def fan(sources: Source | Iterable[Source], count: int, spread: float) -> list[Source]:
    """`count` rays for each source, across `spread` radians. A full turn makes an even ring."""
    sources = as_sources(sources)
    require_whole("count", count, at_least=1)
    require_number("spread", spread, at_least=0)
    require_few_enough(count * len(sources))
    if count == 1:
        return sources
    if spread > math.tau - 1e-4:
        turns = np.arange(count) * math.tau / count
    else:
        turns = np.linspace(-spread / 2, spread / 2, int(count))
    return [replace(source, turn=source.turn + t) for source in sources for t in turns.tolist()]


def axis_of(aim: str) -> tuple[int, int]:
    """The matrix column and the sign of an axis aim."""
    return "XYZ".index(aim[-1]), -1 if aim.startswith("NEG") else 1


def resolve_aim(source: Source) -> tuple[str, str]:
    """What AUTO means for this source; and for LIMB, the bone that the limb comes from."""
    obj: Any = source.object
    if source.bone and (obj is None or obj.type != "ARMATURE"):
        raise ShieldCastError(f'The bone "{source.bone}" needs an armature as its source object')
    elbow = _elbow(obj, source.bone) if source.bone else ""
    if source.aim == "LIMB" and not elbow:
        raise ShieldCastError(
            f'Limb aim needs a bone whose parent starts elsewhere, and "{source.label}" is not '
            "one: aim along an axis, or choose Auto"
        )
    if source.aim != "AUTO":
        return source.aim, elbow
    if source.bone:
        return "LIMB" if elbow else "Y", elbow
    if obj and obj.type in {"CAMERA", "LIGHT", "SPEAKER"}:
        return "NEG_Z", ""
    return "Y" if obj and obj.type == "EMPTY" and obj.empty_display_type == "CONE" else "Z", ""


def _elbow(rig: Any, name: str) -> str:
    editing = rig.mode == "EDIT"
    bone = by_name(rig.data.edit_bones if editing else rig.data.bones, name, "bone")
    head = "head" if editing else "head_local"
    # A twist or palm bone may start where its parent does. A control's parents are no limb.
    for parent in bone.parent_recursive[: None if bone.use_deform else 1]:
        if (getattr(parent, head) - getattr(bone, head)).length > 1e-3 * bone.length:
            return parent.name
    return ""


class RayReader:
    """Checks some sources once, then reads their rays cheaply at any number of frames."""

    def __init__(self, sources: Iterable[Source], depsgraph: Depsgraph) -> None:
        self.sources = list(sources)
        self._objects = {source.object for source in self.sources if source.object is not None}
        for obj in self._objects:
            evaluated(obj, depsgraph)
        self._aims = [resolve_aim(source) for source in self.sources]
        self._rigs = {s.object for s in self.sources if s.object and s.bone}
        self._surfaces = {s.object for s in self.sources if s.object and s.vertex >= 0}
        self._vertex_counts: dict[Object, int] = {}
        self.turns = np.array([source.turn for source in self.sources])

    def read(self, depsgraph: Depsgraph) -> Array:
        """(N, 2, 3) origins and directions, before any turn. RADIAL has a zero direction."""
        posed = {obj: obj.evaluated_get(depsgraph) for obj in self._objects}
        rigs = {obj: _bone_rays(posed[obj]) for obj in self._rigs}
        surfaces = {obj: self._surface(obj, depsgraph) for obj in self._surfaces}
        numbers = []
        for source, (aim, elbow) in zip(self.sources, self._aims, strict=True):
            obj = source.object
            if obj is None:
                origin, direction = source.origin, source.direction
            elif source.vertex >= 0:
                origin, direction = surfaces[obj](source.vertex)
                if source.aim in AXES:
                    direction = _object_ray(posed[obj], aim)[1]
            elif source.bone:
                origin, direction = rigs[obj](source.bone, aim, elbow)
            else:
                origin, direction = _object_ray(posed[obj], aim)
            numbers += (*origin[:], *(_ZERO if aim == "RADIAL" else direction)[:])
        rays = np.array(numbers, float).reshape(-1, 2, 3)
        if not math.isfinite(sum(numbers)):
            broken = self.sources[np.isfinite(rays).all(axis=(1, 2)).argmin()]
            raise ShieldCastError(f'"{broken.label}" is at NaN or infinity: reset its transform')
        return rays

    def read_aimed(self, depsgraph: Depsgraph) -> Array:
        """`read`, refusing a source that points nowhere."""
        rays = self.read(depsgraph)
        for source, (_, direction) in zip(self.sources, rays, strict=True):
            if source.aim != "RADIAL" and not direction.any():
                raise ShieldCastError(
                    f'"{source.label}" has a zero direction, as a zero scale gives: '
                    "restore its scale, or choose Radial aim"
                )
        return rays

    def _surface(self, obj: Object, depsgraph: Depsgraph) -> Callable[[int], Any]:
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            _, points = next(snapshot.points(), (0, np.empty((0, 3))))
            highest = max(source.vertex for source in self.sources if source.object == obj)
            if len(points) <= highest or self._vertex_counts.get(obj, len(points)) != len(points):
                raise ShieldCastError(
                    f'The topology of "{obj.name}" changed: place from its vertex group again'
                )
            self._vertex_counts[obj] = len(points)
            normals = read(snapshot.data[0].vertex_normals, "vector", 3)
            normals = snapshot.instances.turn_normals(np.zeros(1, int), normals)
        return lambda vertex: (points[vertex], normals[vertex])


def _object_ray(posed: Any, aim: str) -> tuple[Vector, Vector]:
    matrix = posed.matrix_world
    column, sign = axis_of("Z" if aim == "RADIAL" else aim)
    return matrix.translation, matrix.col[column].xyz * sign


def _bone_rays(rig: Any) -> Callable[[str, str, str], tuple[Vector, Vector]]:
    original = rig.original
    bones = original.data.edit_bones if original.mode == "EDIT" else rig.pose.bones
    world = rig.matrix_world.copy()
    turn = world.to_3x3()

    def ray(name: str, aim: str, elbow: str) -> tuple[Vector, Vector]:
        bone = bones[name]
        head = bone.head
        if aim in AXES:
            column, sign = axis_of(aim)
            direction = bone.matrix.col[column].xyz * sign
        else:
            direction = head - bones[elbow].head if elbow else _ZERO
        return world @ head, turn @ direction

    return ray
