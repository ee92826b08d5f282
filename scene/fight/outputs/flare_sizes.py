"""The default size of a flare. It goes by the moment of the hit, and never by the playhead."""

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.orientation import UP
from ....solvers.vectors import length, unit
from ....solvers.volumes.shield import compute_size_on_volume
from ...common.arrays import read_property
from ...common.lookup import get_armature, get_mesh
from ...common.metadata import Role, get_role, is_volume
from ...common.visibility import find_character
from ...shields.objects import measure_result_width

_SHARE_OF_A_SHIELD = 0.3
_SHARE_OF_A_MESH = 0.12
"""Of the longest side of the mesh, or of its whole character."""


class FlareSizes:
    """Works out the sizes of flares, and measures each target only once."""

    def __init__(self) -> None:
        self._sides: dict[Object, tuple[Array, float]] = {}

    def measure(self, target: Object, matrix: Array) -> tuple[float, Array]:
        """Return a flare's width and (3,) up direction on a target with this (4, 4) matrix."""
        if not np.linalg.det(matrix):
            return 1.0, UP
        if is_volume(target):
            return compute_size_on_volume(matrix) / 3, unit(matrix[:3, 2])
        scales = length(matrix[:3, :3])
        if get_role(target) == Role.RESULT:
            own_width = measure_result_width(target) / target.scale.x if target.scale.x else 1
            return _SHARE_OF_A_SHIELD * abs(own_width) * float(scales[0]), UP
        if target not in self._sides:
            self._sides[target] = _measure_rest_sides(target), _measure_rig(find_character(target))
        sides, of_rig = self._sides[target]
        return _SHARE_OF_A_MESH * max(float((sides * scales).max()), of_rig) or 1.0, UP


def _measure_rest_sides(target: Object) -> Array:
    """Return the (3,) sides of the box of an object before its modifiers, in its own space."""
    if target.type == "MESH" and get_mesh(target).vertices:
        return np.ptp(read_property(get_mesh(target).vertices, "co", 3), axis=0)
    # An instancer has no box, and the matrix of a hit is that of the instance.
    sides = np.ptp(np.array(target.bound_box), axis=0)
    return sides if sides.any() else np.full(3, 2.0)


def _measure_rig(character: Object) -> float:
    """Return the longest side of an armature's joints at rest, in the world, or else 0."""
    if not (character.pose and character.pose.bones):
        return 0.0
    joints = read_property(get_armature(character).bones, "head_local", 3)
    return float(np.ptp(joints, axis=0).max()) * character.matrix_world.median_scale
