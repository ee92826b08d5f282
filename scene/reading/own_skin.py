"""Telling the hits on a ray's own source from those beyond it."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.raycast import first_of_each_ray
from ..blender.lookup import armature_of
from ..model.values import Source
from .characters import ancestors, character_of
from .meshes import Snapshot
from .skeleton import Skeleton


def first_not_own(
    snapshot: Snapshot, hits: Array, sources: Sequence[Source], skip_limb: bool
) -> Array:
    """Each ray's first hit that is not on its own source: that object, vertex or limb."""
    only_target = len(set(snapshot.owners)) == 1

    @cache
    def limb(rig: Object, bone: str) -> set[str]:
        return Skeleton(rig).limb(bone)

    def is_own(source: Source, instance: int, triangle: int) -> bool:
        owner = snapshot.owners[instance]
        vertices = snapshot.mesh_of(instance).vertices_of(np.array([triangle]))[0].tolist()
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
    """Whether `bones` carry the triangle: as a rigid part, or with most of its weight."""
    if any(part.parent_bone in bones for part in [obj, *ancestors(obj)]):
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
