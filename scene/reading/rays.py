"""Reading the rays that sources give."""

import copy
import math
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..blender.arrays import column, read
from ..blender.lookup import by_name, evaluated
from ..model.choices import AXES, Aim
from ..model.values import Source
from .meshes import Snapshot

_ZERO = Vector((0, 0, 0))


def resolve_aim(source: Source) -> tuple[str, str]:
    """What AUTO means for this source; and for LIMB, the bone that the limb comes from."""
    obj, elbow = source.object, ""
    if source.bone:
        if obj is None or obj.type != "ARMATURE":
            raise ShieldCastError(
                n_('The bone "{}" needs an armature as its source object'), source.bone
            )
        elbow = _elbow(obj, source.bone)
    if source.aim == Aim.LIMB and not elbow:
        raise ShieldCastError(
            n_(
                'Limb aim needs a bone whose parent starts elsewhere, and "{}" is not one: '
                "aim along an axis, or choose Auto"
            ),
            source.label,
        )
    if source.aim != Aim.AUTO:
        return source.aim, elbow
    if source.bone:
        return Aim.LIMB if elbow else Aim.Y, elbow
    if obj and obj.type in {"CAMERA", "LIGHT", "SPEAKER"}:
        return Aim.NEG_Z, ""
    is_cone = obj and obj.type == "EMPTY" and obj.empty_display_type == "CONE"
    return Aim.Y if is_cone else Aim.Z, ""


def _elbow(rig: Any, name: str) -> str:
    editing = rig.mode == "EDIT"
    bone = by_name(rig.data.edit_bones if editing else rig.data.bones, name, n_("bone"))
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

    def unturned(self) -> Self:
        """The same rays, each as if it were the middle of its fan."""
        twin = copy.copy(self)
        twin.turns = np.zeros_like(self.turns)
        return twin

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
        """`read`, refusing a source that points nowhere."""
        rays = self.read(depsgraph)
        for source, (_, direction) in zip(self.sources, rays, strict=True):
            if source.aim != Aim.RADIAL and not direction.any():
                raise ShieldCastError(
                    n_(
                        '"{}" has a zero direction, as a zero scale gives: '
                        "restore its scale, or choose Radial aim"
                    ),
                    source.label,
                )
        return rays

    def _surface(self, obj: Object, depsgraph: Depsgraph) -> Callable[[int], Any]:
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            _, points = next(snapshot.points(), (0, np.empty((0, 3))))
            highest = max(source.vertex for source in self.sources if source.object == obj)
            if len(points) <= highest or self._vertex_counts.get(obj, len(points)) != len(points):
                raise ShieldCastError(
                    n_('The topology of "{}" changed: place from its vertex group again'), obj.name
                )
            self._vertex_counts[obj] = len(points)
            normals = read(snapshot.data[0].vertex_normals, "vector", 3)
            normals = snapshot.instances.turn_normals(np.zeros(1, int), normals)
        return lambda vertex: (points[vertex], normals[vertex])


def _object_ray(posed: Any, aim: str) -> tuple[Vector, Vector]:
    matrix = posed.matrix_world
    index, sign = AXES.get(aim, AXES[Aim.Z])
    return matrix.translation, column(matrix, index) * sign


def _bone_rays(rig: Any) -> Callable[[str, str, str], tuple[Vector, Vector]]:
    original = rig.original
    bones = original.data.edit_bones if original.mode == "EDIT" else rig.pose.bones
    world = rig.matrix_world.copy()
    turn = world.to_3x3()

    def ray(name: str, aim: str, elbow: str) -> tuple[Vector, Vector]:
        bone = bones[name]
        head = bone.head
        if aim in AXES:
            index, sign = AXES[aim]
            direction = column(bone.matrix, index) * sign
        else:
            direction = head - bones[elbow].head if elbow else _ZERO
        return world @ head, turn @ direction

    return ray
