"""The evaluated meshes of a scene, read into arrays.

A snapshot lives for one question and nothing is kept between questions, so no answer is stale.
"""

from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.instances import Instances
from ...solvers.mesh import Mesh
from ..blender.arrays import as_array, moved, read
from ..blender.lookup import evaluated
from ..model.stamps import STAMP
from .characters import SURFACE_TYPES

# An attribute reads ten times faster than the property it backs. But for node instances of a
# mesh in Edit Mode, the attributes are those of the mesh being edited.


def read_positions(data: Any) -> Array:
    if data.is_editmode:
        return read(data.vertices, "co", 3)
    return read(data.attributes["position"].data, "vector", 3)


def read_material_indices(data: Any) -> Array | None:
    if data.is_editmode:
        return read(data.polygons, "material_index", 0, np.int32)
    indices = data.attributes.get("material_index")
    return indices and read(indices.data, "value", 0, np.int32)


def read_mesh(data: Any) -> Mesh:
    editing = data.is_editmode
    corners = (
        (data.loops, "vertex_index") if editing else (data.attributes[".corner_vert"].data, "value")
    )
    return Mesh(
        read_positions(data),
        read(*corners, 0, np.int32),
        # These two are unsigned: read as int32 they take thirty times as long.
        read(data.polygons, "loop_start", 0, np.uint32),
        read(data.loop_triangles, "loops", 3, np.uint32),
    )


class Snapshot:
    """Every instance of a mesh that `targets` draw, at the current pose. Use it in `with`.

    With `targets` None: all that is visible, less Shield Cast's own objects.
    """

    def __init__(
        self, depsgraph: Depsgraph, targets: Iterable[Object] | None, *, loose: bool = False
    ) -> None:
        """`loose` admits meshes with no faces, which can be measured but not cast against."""
        self.objects: list[Object] = []
        """For each instance, the object that its mesh is from."""
        self.owners: list[Object] = []
        """For each instance, the object that puts it in the scene: itself, or its instancer."""
        self.data: list[Any] = []
        """Blender's mesh, once however many instances it has."""
        self._loose = loose
        self._index_of: dict[Any, int] = {}
        self._meshes: dict[int, Mesh] = {}
        self._converted: list[Object] = []
        self._matrices: list[Matrix] = []
        self._mesh_index: list[int] = []
        self._bounds: list[tuple[float, ...]] = []
        try:
            self._gather(depsgraph, targets)
        except BaseException:
            self.close()
            raise
        self.instances = Instances(
            as_array(self._matrices),
            np.array(self._mesh_index, np.intp),
            np.array(self._bounds, float).reshape(-1, 2, 3),
            self.mesh,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        for obj in self._converted:
            obj.to_mesh_clear()
        # `instances` refers back to this object; without the cycle, the arrays are freed at once.
        vars(self).clear()

    def mesh(self, index: int) -> Mesh:
        if index not in self._meshes:
            self._meshes[index] = read_mesh(self.data[index])
        return self._meshes[index]

    def mesh_of(self, instance: int) -> Mesh:
        return self.mesh(self._mesh_index[instance])

    def data_of(self, instance: int) -> Any:
        return self.data[self._mesh_index[instance]]

    def instances_of(self, owner: Object) -> list[int]:
        return [index for index, other in enumerate(self.owners) if other == owner]

    def points(self) -> Iterator[tuple[int, Array]]:
        """Each instance, with its vertices in the world."""
        for index, instances in self.instances.by_mesh(np.arange(len(self.owners))):
            positions = read_positions(self.data[index])
            for instance in instances.tolist():
                yield instance, moved(self.instances.matrices[instance], positions)

    def _gather(self, depsgraph: Depsgraph, targets: Iterable[Object] | None) -> None:
        wanted = None if targets is None else dict.fromkeys(targets)
        drawn = set()
        for item in depsgraph.object_instances:
            obj, instancer = item.object, item.parent
            assert obj
            original = obj.original
            owner = instancer.original if instancer else original
            assert original and owner
            if wanted is None:
                if STAMP in original or STAMP in owner:
                    continue
            elif owner in wanted:
                drawn.add(owner)
            else:
                continue
            # Curves, text and metaballs come by twice, the second time as a mesh.
            if obj.type == "MESH" and item.show_self:
                real = item.instance_object if instancer else obj
                self._add(original, owner, item.matrix_world, obj.data, obj, real)
        # Objects hidden with the eye icon have a pose, but the walk above leaves them out.
        for owner in (obj for obj in wanted or () if obj not in drawn):
            obj = evaluated(owner, depsgraph)
            if obj.type in SURFACE_TYPES and (data := self._convert(obj)):
                self._add(owner, owner, obj.matrix_world, data, obj, obj)

    def _add(
        self, original: Object, owner: Object, matrix: Matrix, data: Any, obj: Object, real: Any
    ) -> None:
        index = self._index_of.get(data)
        if index is None:
            index = self._index_of[data] = self._add_mesh(data, obj, real)
        if index >= 0:
            self.objects.append(original)
            self.owners.append(owner)
            self._matrices.append(matrix.copy())
            self._mesh_index.append(index)

    def _add_mesh(self, data: Any, obj: Object, real: Object) -> int:
        # In Edit Mode an object's own evaluated mesh is a wrapper, with no arrays to read.
        if data.is_editmode and real.data == data:
            data = self._convert(real)
        if not (data.vertices if self._loose else data.polygons):
            return -1
        box = obj.bound_box
        self.data.append(data)
        self._bounds.append((*box[0][:], *box[6][:]))
        return len(self.data) - 1

    def _convert(self, obj: Object) -> Any:
        self._converted.append(obj)
        return obj.to_mesh()
