"""Skip the hits of a ray on its own source: its object, its vertex, its limb or its shield."""

from collections.abc import Sequence
from functools import cache

from bpy.types import Object

from ...solvers.checks import Array
from ..common.lookup import get_armature
from ..common.values import Source
from ..common.visibility import find_character, list_parents
from ..raycast.meshes import Snapshot
from .skeleton import Skeleton
from .sources import is_held_by


def skip_self_hits(
    snapshot: Snapshot,
    hits: Array,
    sources: Sequence[Source],
    skip_limb: bool,
    shields: set[Object],
) -> Array:
    """Return each ray's first hit that is not on its own object, vertex, limb or shield.

    `hits` are the solver's HIT rows, nearest first, and `sources` has an entry for each ray.
    """
    is_shield_held_by = cache(is_held_by)
    find_limb = cache(lambda rig, bone: Skeleton(rig).find_limb(bone))
    has_one_target = len(set(snapshot.owners) - shields) == 1

    def is_self_hit(source: Source, instance: int, triangle: int) -> bool:
        owner = snapshot.owners[instance]
        if owner in shields:
            return is_shield_held_by(owner, Source(source.object, source.bone))
        if source.bone:
            if not skip_limb or find_character(owner) != source.object:
                return False
            return _is_on_limb(snapshot, instance, triangle, find_limb(source.object, source.bone))
        if owner != source.object:
            return False
        if source.vertex >= 0:
            return (
                source.vertex
                in snapshot.read_mesh_arrays(instance).get_face_vertices(triangle).tolist()
            )
        # An object that is the only target is meant to hit itself.
        return not has_one_target

    first_rows = {}
    for row, (ray, instance, triangle, *_) in enumerate(hits.tolist()):
        if ray not in first_rows and not is_self_hit(sources[ray], instance, triangle):
            first_rows[ray] = row
    return hits[list(first_rows.values())]


def _is_on_limb(snapshot: Snapshot, instance: int, triangle: int, limb: set[str]) -> bool:
    """Return whether the bones `limb` carry a face: as a rigid part, or with most of its weight."""
    owner = snapshot.owners[instance]
    votes = build_limb_votes(limb, owner)
    vertices = snapshot.get_evaluated_mesh(instance).vertices
    balance = 0.0
    for vertex in snapshot.read_mesh_arrays(instance).get_face_vertices(triangle).tolist():
        for membership in vertices[vertex].groups:
            balance += membership.weight * votes.get(membership.group, 0)
    return balance > 0 or is_parented_to_bones(limb, owner)


def build_limb_votes(limb: set[str], skin: Object) -> dict[int, int]:
    """Map the index of each bone's vertex group on `skin` to 1 if it is in `limb`, else to -1."""
    bones = get_armature(find_character(skin)).bones
    votes = {}
    for group in skin.vertex_groups:
        if group.name in bones:
            votes[group.index] = 1 if group.name in limb else -1
    return votes


def is_parented_to_bones(bones: set[str], obj: Object) -> bool:
    """Return whether an object, or one of its parents, is parented to one of `bones`."""
    return any(part.parent_bone in bones for part in [obj, *list_parents(obj)])
