"""Telling the hits on a ray's own source from those beyond it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.rays.raycast import first_of_each_ray
from ..blender.lookup import armature_of, mesh_of
from ..model.values import Source
from .characters import ancestors, character_of
from .meshes import Snapshot
from .skeleton import Skeleton
from .stored_sources import is_held_by


def first_not_own(
    snapshot: Snapshot,
    hits: Array,
    sources: Sequence[Source],
    skip_limb: bool,
    shields: set[Object],
) -> Array:
    """Each ray's first hit that is not on its own object, vertex, limb or shield."""
    is_shield_of = cache(is_held_by)
    only_target = len(set(snapshot.owners) - shields) == 1

    @cache
    def limb(rig: Object, bone: str) -> set[str]:
        return Skeleton(rig).limb(bone)

    def is_own(source: Source, instance: int, triangle: int) -> bool:
        owner = snapshot.owners[instance]
        vertices = snapshot.mesh_of(instance).face_around(triangle).tolist()
        if owner in shields:
            return is_shield_of(owner, Source(source.object, source.bone))
        if source.bone:
            if not skip_limb or character_of(owner) != source.object:
                return False
            bones = limb(source.object, source.bone)
            return _is_skin(bones, owner, snapshot.data_of(instance), vertices)
        if owner != source.object:
            return False
        return source.vertex in vertices if source.vertex >= 0 else not only_target

    answered, kept = set(), np.zeros(len(hits), bool)
    for row, (ray, instance, triangle, *_) in enumerate(hits.tolist()):
        if ray not in answered and not is_own(sources[ray], instance, triangle):
            answered.add(ray)
            kept[row] = True
    return first_of_each_ray(hits[kept])


def _is_skin(bones: set[str], obj: Object, data: Any, vertices: list[int]) -> bool:
    """Whether `bones` carry the face: as a rigid part, or with most of its weight."""
    if hangs_from(bones, obj):
        return True
    rig = character_of(obj)
    names = [group.name for group in obj.vertex_groups]
    weights = [
        entry.weight if names[entry.group] in bones else -entry.weight
        for vertex in vertices
        for entry in data.vertices[vertex].groups
        if entry.group < len(names) and names[entry.group] in armature_of(rig).bones
    ]
    return sum(weights) > 0


def limb_groups(bones: set[str], obj: Object) -> tuple[list[str], list[str]]:
    """The vertex groups of `bones`, and those of the other bones that share vertices with them."""
    names, rig_bones = obj.vertex_groups.keys(), armature_of(character_of(obj)).bones
    own = {index for index, name in enumerate(names) if name in bones}
    mixed: set[int] = set()
    for vertex in mesh_of(obj).vertices if own else ():
        groups = {entry.group for entry in vertex.groups if entry.weight}
        if not own.isdisjoint(groups):
            mixed |= groups
    others = [names[index] for index in sorted(mixed - own) if index < len(names)]
    return [names[index] for index in sorted(own & mixed)], [
        name for name in others if name in rig_bones
    ]


def hangs_from(bones: set[str], obj: Object) -> bool:
    return any(part.parent_bone in bones for part in [obj, *ancestors(obj)])
