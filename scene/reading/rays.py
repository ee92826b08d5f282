"""Reading the rays that sources give."""

import copy
import math
import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from bpy.types import Bone, Depsgraph, Object
from mathutils import Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..blender.arrays import column, read
from ..blender.lookup import armature_of, by_name, evaluated, require_posable
from ..model.choices import AXES, Aim
from ..model.values import Source
from .hands import is_twist
from .meshes import Snapshot
from .skeleton import Skeleton

_ZERO = Vector((0, 0, 0))


class Sighting(NamedTuple):
    """How a source's ray is read: never AUTO, and with a control's limb in place of the control."""

    aim: str
    bone: str = ""
    elbow: str = ""
    """For LIMB, the bone that the line comes from. For RADIAL, the one that steadies it."""


def sighting_of(obj: Object | None, bone: str, aim: str, steady: bool = False) -> Sighting:
    if bone:
        return _bone_sighting(obj, bone, aim, steady)
    if aim == Aim.LIMB:
        raise _no_limb(obj.name if obj else "Point")
    if aim != Aim.AUTO:
        return Sighting(aim)
    if obj and obj.type in {"CAMERA", "LIGHT", "SPEAKER"}:
        return Sighting(Aim.NEG_Z)
    is_cone = obj and obj.type == "EMPTY" and obj.empty_display_type == "CONE"
    return Sighting(Aim.Y if is_cone else Aim.Z)


def _bone_sighting(rig: Object | None, name: str, aim: str, steady: bool) -> Sighting:
    if rig is None or rig.type != "ARMATURE":
        raise ShieldCastError(n_('The bone "{}" needs an armature as its source object'), name)
    editing, armature = rig.mode == "EDIT", armature_of(rig)
    bones = armature.edit_bones if editing else armature.bones
    bone = by_name(bones, name, n_("bone"))
    if aim in AXES:
        return Sighting(aim, name)
    if not (bone.use_deform or editing):
        bone = bones[Skeleton(rig).stands_for(name)]
    elbow = _elbow(bone, "head" if editing else "head_local")
    if aim == Aim.RADIAL:
        return Sighting(aim, bone.name, elbow if steady else "")
    if elbow:
        return Sighting(Aim.LIMB, bone.name, elbow)
    if aim == Aim.LIMB:
        raise _no_limb(name)
    return Sighting(Aim.Y, name)


def _no_limb(name: str) -> ShieldCastError:
    return ShieldCastError(
        n_(
            'Limb aim needs a bone whose parent starts elsewhere, and "{}" is not one: '
            "aim along an axis, or choose Auto"
        ),
        name,
    )


def _elbow(bone: Any, head: str) -> str:
    # A twist or palm bone may start where its parent does. A control's parents are no limb.
    for parent in bone.parent_recursive[: None if bone.use_deform else 1]:
        elsewhere = (getattr(parent, head) - getattr(bone, head)).length > 1e-3 * bone.length
        if elsewhere and not _is_later_segment(parent, bone) and not is_twist(parent.name):
            return parent.name
    return ""


def _is_later_segment(parent: Bone, bone: Bone) -> bool:
    """Rigify splits a forearm into DEF-forearm.L and DEF-forearm.L.001; the elbow is the first."""
    stem = re.sub(r"\.\d{3}$", "", parent.name)
    is_split = stem != parent.name and stem.startswith("DEF-") and not bone.name.startswith(stem)
    return bool(is_split and parent.parent and parent.parent.name.startswith(stem))


class RayReader:
    """Checks some sources once, then reads their rays cheaply at any number of frames."""

    def __init__(self, sources: Iterable[Source], depsgraph: Depsgraph) -> None:
        self.sources = list(sources)
        self._objects = {source.object for source in self.sources if source.object is not None}
        for obj in self._objects:
            require_posable(obj, depsgraph)
        # The rays of a fan share theirs.
        sighting = cache(sighting_of)
        self._sightings = [sighting(s.object, s.bone, s.aim, s.steady) for s in self.sources]
        self._rigs = {s.object for s in self.sources if s.object and s.bone}
        self._surfaces = {s.object for s in self.sources if s.object and s.vertex >= 0}
        self._vertex_counts: dict[Object, int] = {}
        self.turns = np.array([source.turn for source in self.sources])

    def are_posed(self) -> list[bool]:
        """For each source. Blender does not move an object while keys hide it in viewports."""
        return [not (source.object and source.object.hide_viewport) for source in self.sources]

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
        for source, (aim, bone, elbow) in zip(self.sources, self._sightings, strict=True):
            obj = source.object
            if obj is None:
                origin, direction = source.origin, source.direction
            elif source.vertex >= 0:
                origin, direction = surfaces[obj](source.vertex)
                if source.aim in AXES:
                    direction = _object_ray(posed[obj], aim)[1]
            elif source.bone:
                origin, direction = rigs[obj](bone, aim, elbow)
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
        for obj in self._objects:
            evaluated(obj, depsgraph)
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
        origin, direction = world @ head, turn @ direction
        if aim == Aim.RADIAL:
            origin.xy -= direction.xy / 2
        return origin, direction

    return ray
