"""The pose hash of one object, from what was read of it, and that of the artist's own shots."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.pose_hash import MARK, hash_marks, sum_points
from ....solvers.sweep.obstacles import Shape
from ...common.animation import get_drivers
from ...common.arrays import read_property, stack_matrices
from ...common.metadata import STRENGTH, is_artists
from ...common.visibility import has_surface
from .meshes import Meshes


class ShotHashes(NamedTuple):
    """Holds the hashes of the artist's own shots, as one sweep read them."""

    objects: list[Object]
    """Those that are the shots, or that they come from."""
    rehearsed: range
    by_frame: dict[int, Array]


class PoseHasher:
    """Hashes objects. A rigid mesh is summed only once."""

    def __init__(self) -> None:
        self._sums: WeakKeyDictionary[Shape, Array] = WeakKeyDictionary()
        self._keyed_bones: dict[Object, Array] = {}

    def hash_object(self, obj: Object, meshes: Meshes | None, depsgraph: Depsgraph) -> Array:
        """Return the hash of an object as it is posed. `meshes` are those that it draws then."""
        if meshes and is_artists(obj) and has_surface(obj):
            sums = np.reshape([self._sum_shape(shape) for shape in meshes.shapes], (-1, 4))
            counts = np.array([len(shape.positions) for shape in meshes.shapes], int)
            picks = meshes.shape_numbers
            return hash_marks(meshes.matrices, sums[picks], counts[picks])
        posed = obj.evaluated_get(depsgraph)
        matrices = stack_matrices([posed.matrix_world])
        if posed.pose:
            # Its channels and not its pose, as those are the same with a guard on.
            channels = read_property(posed.pose.bones, "matrix_basis", 16)
            rows = channels[self._find_keyed_bones(obj)].reshape(-1, 4)[:, :3]
            return hash_marks(matrices, sum_points(rows)[None], len(rows))
        # Ripples and wear reshape our own objects, so their meshes say nothing.
        strength = 0 if is_artists(obj) else posed.get(STRENGTH, 1)
        return hash_marks(matrices, MARK[None] * (1 + strength))

    def _sum_shape(self, shape: Shape) -> Array:
        if shape not in self._sums:
            self._sums[shape] = sum_points(shape.positions)
        return self._sums[shape]

    def _find_keyed_bones(self, rig: Object) -> Array:
        """Flag the bones whose channels no driver sets. A driver might follow a guarded bone."""
        if rig not in self._keyed_bones:
            driven = {curve.data_path.rpartition(".")[0] for curve in get_drivers(rig)}
            flags = [bone.path_from_id() not in driven for bone in rig.pose.bones]
            self._keyed_bones[rig] = np.array(flags, bool)
        return self._keyed_bones[rig]
