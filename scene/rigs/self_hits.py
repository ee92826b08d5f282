"""Skipping the hits of a ray on its own source."""

from collections.abc import Sequence
from functools import cache

from bpy.types import Object

from ...solvers.checks import Array
from ..common.lookup import armature_of
from ..common.values import Source
from ..common.visibility import ancestors, character_of
from ..raycast.meshes import Snapshot
from .skeleton import Skeleton
from .sources import is_held_by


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

    limb = cache(lambda rig, bone: Skeleton(rig).limb(bone))

    def is_own(source: Source, instance: int, triangle: int) -> bool:
        owner = snapshot.owners[instance]
        vertices = snapshot.mesh_of(instance).face_around(triangle).tolist()
        if owner in shields:
            return is_shield_of(owner, Source(source.object, source.bone))
        if source.bone:
            if not skip_limb or character_of(owner) != source.object:
                return False
            bones = limb(source.object, source.bone)
            # They carry the face as a rigid part, or with most of its weight.
            votes = limb_votes(bones, owner)
            skin = snapshot.data_of(instance).vertices
            weights = [entry for vertex in vertices for entry in skin[vertex].groups]
            balance = sum(entry.weight * votes.get(entry.group, 0) for entry in weights)
            return balance > 0 or hangs_from(bones, owner)
        if owner != source.object:
            return False
        return source.vertex in vertices if source.vertex >= 0 else not only_target

    firsts = {}
    for row, (ray, instance, triangle, *_) in enumerate(hits.tolist()):
        if ray not in firsts and not is_own(sources[ray], instance, triangle):
            firsts[ray] = row
    return hits[list(firsts.values())]


def limb_votes(limb: set[str], skin: Object) -> dict[int, int]:
    """For each vertex group of a bone: 1 if that is in the limb, and else -1."""
    bones = armature_of(character_of(skin)).bones
    groups = (group for group in skin.vertex_groups if group.name in bones)
    return {group.index: 1 if group.name in limb else -1 for group in groups}


def hangs_from(bones: set[str], obj: Object) -> bool:
    return any(part.parent_bone in bones for part in [obj, *ancestors(obj)])
