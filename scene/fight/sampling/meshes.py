"""Copying a posed object out of Blender: its meshes and their matrices, or its volume."""

import math
from collections import defaultdict
from collections.abc import Container
from functools import cache
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ....solvers.sweep.boxes import transform_each_box
from ....solvers.sweep.obstacles import (
    NO_PARTS,
    MeshObstacle,
    Parts,
    Shape,
    Topology,
    VolumeObstacle,
)
from ...common.arrays import read_property, stack_matrices
from ...common.lookup import require_finite
from ...common.metadata import is_volume
from ...common.visibility import Visibility, has_surface
from ...raycast.meshes import (
    Snapshot,
    is_one_mesh,
    is_only_deformed,
    read_corner_vertices,
    read_positions,
    read_triangles,
)
from ...shields.look.shaping import find_dissolve_height
from ...shields.volumes.base import VolumeTarget
from ...shields.volumes.kinds import build_volume_target
from ...shields.volumes.traits import read_dome_floor

_NO_TRIANGLES = np.empty((0, 3), np.int32)
_LARGEST_BOUND = 1e30


class Meshes(NamedTuple):
    """The instances of meshes that one object draws."""

    matrices: Array
    """(I, 4, 4)"""
    shapes: list[Shape]
    shape_numbers: Array
    """(I,) which of the shapes each instance has."""

    def as_parts(self) -> Parts:
        """Return them as the sweep takes them."""

        def build(instance: int) -> MeshObstacle:
            return MeshObstacle(self.shapes[self.shape_numbers[instance]], self.matrices[instance])

        if len(self.matrices) < 2:
            return Parts.single(build(0)) if self.shapes else NO_PARTS
        bounds = np.array([shape.bounds for shape in self.shapes])[self.shape_numbers]
        return Parts(len(bounds), build, transform_each_box(self.matrices, bounds))


_NO_MESHES = Meshes(np.empty((0, 4, 4)), [], np.empty(0, int))
_ONLY_SHAPE = np.zeros(1, int)


class ObjectReader:
    """Reads objects at any moment. What has not changed since the last read is not copied again."""

    def __init__(self, deforming: Container[Object], may_be_edited: bool) -> None:
        """Of the meshes that are not `deforming`, only the matrix is read a second time.

        Faces that no modifier changes are read once too, unless the mesh `may_be_edited`.
        """
        self._deforming = deforming
        self._latest: dict[Object, Meshes] = {}
        self._visibility = cache(lambda obj: Visibility([obj]))
        self._is_simple = cache(is_simple_mesh)
        self._keeps_faces = cache(lambda obj: not may_be_edited and is_only_deformed(obj))
        self._volumes: dict[Object, tuple[VolumeTarget, dict[bytes, bool]]] = {}
        """With each, whether it holds any space, by its axes."""

    def read_meshes(
        self, objects: list[Object], depsgraph: Depsgraph, *, triangles: bool = True
    ) -> dict[Object, Meshes]:
        """Return the meshes of each object. Without `triangles`, they can only be measured."""
        meshes = dict.fromkeys(objects, _NO_MESHES)
        others = []
        for obj in objects:
            is_simple = self._is_simple(obj)
            if not self._is_shown(obj, depsgraph) or not (is_simple or has_surface(obj)):
                continue
            simple = self._read_simple(obj, depsgraph, triangles) if is_simple else None
            if simple:
                meshes[obj] = simple
            else:
                others.append(obj)
        if others:
            meshes |= self._read_instances(others, depsgraph, triangles)
        if triangles:
            self._latest |= {obj: read for obj, read in meshes.items() if read.shapes}
        return meshes

    def read_volume(self, volume: Object, depsgraph: Depsgraph) -> Parts:
        """Return a cylinder or another volume as its solid, which is exact."""
        posed = volume.evaluated_get(depsgraph)
        matrices = stack_matrices([posed.matrix_world])
        if volume not in self._volumes:
            self._volumes[volume] = build_volume_target(volume), {}
        target, has_size = self._volumes[volume]
        axes = matrices[0, :3, :3].tobytes()
        if axes not in has_size:
            has_size[axes] = bool(target.has_size(matrices)[0])
        if not (has_size[axes] and self._is_shown(volume, depsgraph)):
            return NO_PARTS
        solid = target.solid(depsgraph)
        return Parts.single(
            VolumeObstacle(matrices[0], solid, read_dome_floor(posed), find_dissolve_height(posed))
        )

    def resplit(self, obj: Object, parts: Parts, depsgraph: Depsgraph) -> None:
        """Read the triangles of `parts`, which are the object in the pose that it has now."""
        with Snapshot(depsgraph, [obj]) as snapshot:
            for instance in range(min(parts.count, len(snapshot.owners))):
                obstacle = parts.get(instance)
                if isinstance(obstacle, MeshObstacle) and not obstacle.shape.is_split:
                    topology = obstacle.shape.topology
                    data = snapshot.data[snapshot.instances.mesh_index[instance]]
                    triangles = read_triangles(data, topology.corner_vertices)
                    obstacle.shape.topology = topology.resplit(triangles)
                    obstacle.shape.is_split = True

    def _is_shown(self, obj: Object, depsgraph: Depsgraph) -> bool:
        visibility = self._visibility(obj)
        return not visibility.can_change or bool(visibility.read_flags(depsgraph)[0])

    def _read_simple(self, obj: Object, depsgraph: Depsgraph, triangles: bool) -> Meshes | None:
        """Read a mesh with no instances directly. Returns None if it has a vertex at infinity."""
        posed = obj.evaluated_get(depsgraph)
        matrices = stack_matrices([posed.matrix_world])
        if not math.isfinite(matrices.sum()):
            require_finite(obj, matrices)
        latest = self._latest.get(obj)
        if latest and obj not in self._deforming:
            return latest._replace(matrices=matrices)
        data: Any = posed.data
        if not data.polygons:
            return _NO_MESHES
        corners = posed.bound_box
        bounds = corners[0][:], corners[6][:]
        if not math.hypot(*bounds[0], *bounds[1]) < _LARGEST_BOUND:
            return None
        shape = _read_shape(
            data, np.array(bounds), latest and latest.shapes[0], triangles, self._keeps_faces(obj)
        )
        return Meshes(matrices, [shape], _ONLY_SHAPE)

    def _read_instances(
        self, objects: list[Object], depsgraph: Depsgraph, triangles: bool
    ) -> dict[Object, Meshes]:
        meshes = {}
        with Snapshot(depsgraph, objects) as snapshot:
            instances = snapshot.instances
            rows_of = defaultdict(list)
            for row, owner in enumerate(snapshot.owners):
                rows_of[owner].append(row)
            shapes: dict[int, Shape] = {}
            for owner, rows in rows_of.items():
                numbers, firsts, picks = np.unique(
                    instances.mesh_index[rows], return_index=True, return_inverse=True
                )
                latest = self._latest.get(owner, _NO_MESHES)
                for number, first in zip(numbers.tolist(), firsts.tolist(), strict=True):
                    if number not in shapes:
                        was_there = first < len(latest.shape_numbers)
                        known = latest.shapes[latest.shape_numbers[first]] if was_there else None
                        data = snapshot.data[number]
                        bounds = instances.bounds[number]
                        shapes[number] = _read_shape(data, bounds, known, triangles)
                used = [shapes[number] for number in numbers.tolist()]
                meshes[owner] = Meshes(instances.matrices[rows], used, picks)
        return meshes


def is_simple_mesh(obj: Object) -> bool:
    """Return whether the object is one mesh, which its own matrix and bounds describe."""
    return obj.mode == "OBJECT" and is_one_mesh(obj) and not is_volume(obj)


def bound_simple_meshes(objects: list[Object]) -> Array:
    """Return their (2, 3, N) boxes in the world on the current frame, all in two calls."""
    everything = bpy.context.scene.objects
    row_of = {obj: row for row, obj in enumerate(everything)}
    rows = [row_of[obj] for obj in objects]
    # Blender copies evaluated matrices and bounds back to the originals.
    columns = read_property(everything, "matrix_world", 16)[rows].reshape(-1, 4, 4)
    corners = read_property(everything, "bound_box", 24)[rows].reshape(-1, 8, 3)
    with np.errstate(invalid="ignore", over="ignore"):
        matrices = columns.transpose(0, 2, 1).astype(float)
        return transform_each_box(matrices, corners[:, [0, 6]].astype(float))


def _read_shape(
    data: Any, bounds: Array, known: Shape | None, triangles: bool, keeps_faces: bool = False
) -> Shape:
    """Read a mesh. It shares what it can with the `known` shape, or is that shape."""
    positions = read_positions(data)
    if not triangles:
        return Shape(positions, bounds, Topology(_NO_TRIANGLES, _NO_TRIANGLES))
    if not (known and keeps_faces and len(known.positions) == len(positions)):
        corners = read_corner_vertices(data)
        if not (known and np.array_equal(known.topology.corner_vertices, corners)):
            return Shape(positions, bounds, Topology(corners, read_triangles(data, corners)))
    if bounds.tobytes() == known.bounds.tobytes() and np.array_equal(positions, known.positions):
        return known
    topology = known.topology
    is_all_triangles = topology.triangles.size == len(topology.corner_vertices)
    return Shape(positions, bounds, topology, is_split=is_all_triangles)
