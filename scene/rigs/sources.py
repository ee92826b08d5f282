"""Sources: gathering them, reading the rays that they give, and storing them."""

import copy
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from itertools import islice
from typing import Any, NamedTuple, Self

import bpy
import numpy as np
from bpy.types import Bone, Depsgraph, Object
from mathutils import Matrix, Vector

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_number, require_whole
from ..common.arrays import column, read_property, triple
from ..common.choices import AXES, Aim, require_few_enough
from ..common.compat import is_bone_selected
from ..common.formats import Entries
from ..common.lookup import armature_of, find_by_name, get_evaluated, require_posable
from ..common.metadata import read_metadata, unpack, whole_of
from ..common.values import Source, as_sources
from ..common.visibility import gather_barriers
from ..raycast.meshes import Snapshot
from .hands import is_twist
from .skeleton import Skeleton

_ZERO = Vector((0, 0, 0))


# Gathering.


def selected_bones(rig: Any) -> list[str]:
    if rig.mode == "EDIT":
        return [bone.name for bone in rig.data.edit_bones if bone.select and not bone.hide]
    return [bone.name for bone in rig.pose.bones if is_bone_selected(bone) and _is_shown(bone.bone)]


def _is_shown(bone: Any) -> bool:
    return not bone.collections or any(group.is_visible_effectively for group in bone.collections)


def cursor_source(aim: str = Aim.AUTO) -> Source:
    """The 3D cursor as it is now. The ray stays there when the cursor moves on."""
    matrix = bpy.context.scene.cursor.matrix
    return Source(
        aim=aim, origin=triple(matrix.translation), direction=triple(axis_of(matrix, aim))
    )


def vertex_sources(obj: Object, group: str, aim: str = Aim.AUTO) -> list[Source]:
    """A source for each vertex of the evaluated mesh that has weight in `group`."""
    return first_vertex_sources(obj, group, aim, None)


def first_vertex_sources(obj: Object, group: str, aim: str, most: int | None) -> list[Source]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    index = find_by_name(
        get_evaluated(obj, depsgraph).vertex_groups, group, n_("vertex group")
    ).index
    with Snapshot(depsgraph, [obj], loose=True) as snapshot:
        weighted = (
            vertex.index
            for data in snapshot.data[:1]
            for vertex in data.vertices
            if any(entry.group == index and entry.weight > 0 for entry in vertex.groups)
        )
        members = list(islice(weighted, most))
    if not members:
        raise ShieldCastError(
            n_('The vertex group "{}" is empty: assign some vertices to it'), group
        )
    require_few_enough(len(members))
    return [Source(obj, aim=aim, vertex=vertex) for vertex in members]


def fan(sources: Source | Iterable[Source], count: int, spread: float) -> list[Source]:
    """`count` rays for each source, across `spread` radians. A full turn makes an even ring."""
    return first_of_fan(as_sources(sources), count, spread, None)


def first_of_fan(
    sources: list[Source], count: int, spread: float, most: int | None
) -> list[Source]:
    require_whole("count", count, at_least=1)
    require_number("spread", spread, at_least=0)
    require_few_enough(count * len(sources))
    if count == 1:
        return sources[:most]
    if spread > math.tau - 1e-4:
        turns = np.arange(count) * math.tau / count
    else:
        turns = np.linspace(-spread / 2, spread / 2, int(count))
    rays = (replace(source, turn=source.turn + turn) for source in sources for turn in turns)
    return list(islice(rays, most))


# Reading.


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
    editing = rig.mode == "EDIT"
    armature = armature_of(rig)
    bones = armature.edit_bones if editing else armature.bones
    bone = find_by_name(bones, name, n_("bone"))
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
        self._counts: dict[Object, int] = {}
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
        for source, (aim, bone, elbow) in zip(self.sources, self._sightings, strict=True):
            obj = source.object
            if obj is None:
                origin = source.origin
                direction = source.direction
            elif source.vertex >= 0:
                points, normals = surfaces[obj]
                origin = points[source.vertex]
                direction = normals[source.vertex]
                if source.aim in AXES:
                    direction = axis_of(posed[obj].matrix_world, aim)
            elif source.bone:
                origin, direction = rigs[obj](bone, aim, elbow)
            else:
                matrix = posed[obj].matrix_world
                origin = matrix.translation
                direction = axis_of(matrix, aim)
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
            get_evaluated(obj, depsgraph)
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

    def _surface(self, obj: Object, depsgraph: Depsgraph) -> tuple[Array, Array]:
        """The places and the normals of its vertices."""
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            _, points = next(snapshot.points(), (0, np.empty((0, 3))))
            highest = max(source.vertex for source in self.sources if source.object == obj)
            if len(points) <= highest or self._counts.setdefault(obj, len(points)) != len(points):
                raise ShieldCastError(
                    n_('The topology of "{}" changed: place from its vertex group again'), obj.name
                )
            normals = read_property(snapshot.data[0].vertex_normals, "vector", 3)
            return points, snapshot.instances.turn_normals(np.zeros(1, int), normals)


def axis_of(matrix: Matrix, aim: str) -> Vector:
    """At its own length. Z for an aim that is no axis."""
    index, sign = AXES.get(aim, AXES[Aim.Z])
    return column(matrix, index) * sign


def _bone_rays(rig: Any) -> Callable[[str, str, str], tuple[Vector, Vector]]:
    original = rig.original
    bones = original.data.edit_bones if original.mode == "EDIT" else rig.pose.bones
    world = rig.matrix_world.copy()
    turn = world.to_3x3()

    def ray(name: str, aim: str, elbow: str) -> tuple[Vector, Vector]:
        bone = bones[name]
        head = bone.head
        if aim in AXES:
            direction = axis_of(bone.matrix, aim)
        else:
            direction = head - bones[elbow].head if elbow else _ZERO
        origin = world @ head
        direction = turn @ direction
        if aim == Aim.RADIAL:
            origin.xy -= direction.xy / 2
        return origin, direction

    return ray


# Storing.


def source_notes(source: Source) -> Entries:
    """Entries for its recipe: to notice a deleted object, and to find a renamed bone."""
    notes: Entries = {"had_object": source.object is not None}
    if source.object and source.bone:
        bones = armature_of(source.object).bones
        notes["bone_rest"] = _rest_of(source.object, source.bone)
        notes["bone_place"] = [bones.find(source.bone), len(bones)]
    return notes


def stored_source(recipe: Entries) -> Source:
    source = unpack(Source, recipe["source"])
    if source.object and source.bone:
        return replace(source, bone=_bone_now(source.object, source.bone, recipe))
    return source


def _rest_of(rig: Object, name: str) -> list[float]:
    bone = armature_of(rig).bones.get(name)
    return [*triple(bone.head_local), *triple(bone.tail_local)] if bone else []


def _bone_now(rig: Object, name: str, entries: Entries) -> str:
    """Blender does not rename a bone inside a custom property, and another may take its name.

    So a bone is known by where it rests, and among bones that rest alike by its place in the list.
    """
    bones = armature_of(rig).bones
    rest = entries["bone_rest"]
    place, count = entries.get("bone_place", (-1, -1))
    likely = [bones[place].name, name] if count == len(bones) and place >= 0 else [name]
    for candidate in likely:
        if _rest_of(rig, candidate) == rest:
            return candidate
    twins = [bone.name for bone in bones if _rest_of(rig, bone.name) == rest]
    return twins[0] if len(twins) == 1 else name


def shields_that_block() -> list[Object]:
    """For rays. A result whose own ray shields block is left out, or it would block itself."""
    return [
        obj for obj in gather_barriers() if not _recipe_of(obj).get("target", {}).get("shields")
    ]


def is_held_by(shield: Object, source: Source) -> bool:
    """Whether it is the shield of the very hand, or object, that `source` is."""
    if not source.object or not (recipe := _recipe_of(shield)):
        return False
    own = stored_source(recipe)
    if own.object != source.object or not (own.bone and source.bone):
        return (own.object, own.bone) == (source.object, source.bone)
    skeleton = Skeleton(source.object)
    stands_for = skeleton.stands_for
    return own.bone in skeleton.head and stands_for(own.bone) == stands_for(source.bone)


def _recipe_of(obj: Object) -> Entries:
    return read_metadata(whole_of(obj)).get("recipe", {})
