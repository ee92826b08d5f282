"""The point that rays with Target aim go toward. It moves with the target, or with a bone of it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix, Vector

from ...errors import n_
from ...solvers.checks import Array
from ..common.arrays import Triple, as_triple
from ..common.formats import Entries
from ..common.lookup import find_by_name, get_evaluated
from ..common.metadata import unpack
from ..common.visibility import find_character, is_a_body
from ..rigs.bones import build_bone_hints, find_stored_bone


@dataclass(frozen=True)
class AimPoint:
    """Holds a point in the space of an object, or of one of its bones. The fields are stored."""

    object: Object | None = None
    """None once it has been deleted."""
    point: Triple = (0.0, 0.0, 0.0)
    bone: str = ""
    bone_rest: tuple[float, ...] | None = None
    bone_place: tuple[int, ...] | None = None
    """These two find the bone again after it is renamed."""

    @classmethod
    def attach(cls, mesh: Object, location: Array, depsgraph: Depsgraph) -> Self:
        """Return a (3,) location in the world, carried by `mesh` or by its rig's nearest bone."""
        position = Vector(as_triple(location))
        rig = find_character(mesh)
        carrier = cls(mesh)
        if rig.pose and is_a_body(mesh):
            bone = _find_nearest_bone(get_evaluated(rig, depsgraph), position)
            if bone:
                hints = {name: tuple(hint) for name, hint in build_bone_hints(rig, bone).items()}
                carrier = cls(rig, bone=bone, **hints)
        to_local = carrier._read_matrix(depsgraph).inverted_safe()
        return replace(carrier, point=as_triple(to_local @ position))

    @classmethod
    def restore(cls, entries: Entries) -> Self:
        """Return the point that `entries` store, with the name that its bone has now."""
        stored = unpack(cls, entries)
        if stored.object and stored.bone:
            return replace(stored, bone=find_stored_bone(stored.object, stored.bone, entries))
        return stored

    def read_location(self, depsgraph: Depsgraph) -> Array:
        """Return where the point is in the world now, as (3,)."""
        return np.array(self._read_matrix(depsgraph) @ Vector(self.point), float)

    def _read_matrix(self, depsgraph: Depsgraph) -> Matrix:
        assert self.object
        posed = self.object.evaluated_get(depsgraph)
        if not self.bone:
            return posed.matrix_world
        return posed.matrix_world @ find_by_name(posed.pose.bones, self.bone, n_("bone")).matrix


def _find_nearest_bone(posed_rig: Object, position: Vector) -> str:
    """Return the name of the deforming bone whose middle is nearest to a position, or ""."""
    distances = {}
    for bone in posed_rig.pose.bones:
        if bone.bone.use_deform:
            distances[bone.name] = (posed_rig.matrix_world @ bone.center - position).length
    return min(distances, key=distances.__getitem__, default="")
