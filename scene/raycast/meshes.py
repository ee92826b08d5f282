"""The evaluated meshes of a scene, read into arrays; and whether their vertices can be followed.

A snapshot lives for one question and nothing is kept between questions, so no answer is stale.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any, Self

import bpy
import numpy as np
from bpy.types import Depsgraph, Modifier, Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.rays.instances import Instances
from ...solvers.rays.mesh import Mesh
from ..common.arrays import as_array, read_property, transform_points
from ..common.lookup import node_groups_of, original_of, require_finite, require_posable
from ..common.metadata import METADATA_KEY, role_of
from ..common.timeline import changes_between
from ..common.visibility import SURFACE_TYPES, is_fog, is_only_volume, left_out_of_view

# An attribute reads ten times faster than the property it backs. But for node instances of a
# mesh in Edit Mode, the attributes are those of the mesh being edited.


def read_positions(data: Any) -> Array:
    if data.is_editmode:
        return read_property(data.vertices, "co", 3)
    return read_property(data.attributes["position"].data, "vector", 3)


def read_material_indices(data: Any) -> Array | None:
    if data.is_editmode:
        return read_property(data.polygons, "material_index", 0, np.int32)
    indices = data.attributes.get("material_index")
    return indices and read_property(indices.data, "value", 0, np.int32)


def read_corner_vertices(data: Any) -> Array:
    if data.is_editmode:
        return read_property(data.loops, "vertex_index", 0, np.int32)
    return read_property(data.attributes[".corner_vert"].data, "value", 0, np.int32)


def read_triangles(data: Any, corner_vertices: Array) -> Array:
    """(T, 3) vertex indices."""
    return corner_vertices.take(read_property(data.loop_triangles, "loops", 3, np.uint32))


def face_vertices(data: Any) -> Array:
    """The numbers of those that belong to a face."""
    return np.bincount(read_corner_vertices(data)).nonzero()[0]


def read_mesh(data: Any) -> Mesh:
    return Mesh(
        read_positions(data),
        read_corner_vertices(data),
        # These two are unsigned: read as int32 they take thirty times as long.
        read_property(data.polygons, "loop_start", 0, np.uint32),
        read_property(data.loop_triangles, "loops", 3, np.uint32),
    )


def is_one_mesh(obj: Object) -> bool:
    """Whether it can have no instances. Our own node groups make none."""
    if original_of(obj).type != "MESH" or obj.instance_type != "NONE" or obj.particle_systems:
        return False
    return all(map(role_of, node_groups_of(obj)))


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
        self.mesh = cache(lambda index: read_mesh(self.data[index]))
        self._undo = ExitStack()
        self._matrices: list[Matrix] = []
        self._mesh_index: list[int] = []
        self._bounds: list[tuple[float, ...]] = []
        try:
            self._gather(depsgraph, targets)
            matrices = as_array(self._matrices)
            # An object at NaN is not drawn. It is refused only where it was asked for.
            if not math.isfinite(matrices.sum()):
                broken = ~np.isfinite(matrices).all(axis=(1, 2))
                if targets is not None:
                    require_finite(self.owners[broken.argmax()], matrices)
                matrices[broken] = 0
        except BaseException:
            self.close()
            raise
        self.instances = Instances(
            matrices,
            np.array(self._mesh_index, np.intp),
            np.array(self._bounds, float).reshape(-1, 2, 3),
            self.mesh,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._undo.close()
        # `instances` refers back to this object; without the cycle, the arrays are freed at once.
        vars(self).clear()

    def mesh_of(self, instance: int) -> Mesh:
        return self.mesh(self._mesh_index[instance])

    def data_of(self, instance: int) -> Any:
        return self.data[self._mesh_index[instance]]

    def instances_of(self, owner: Object) -> list[int]:
        return [index for index, other in enumerate(self.owners) if other == owner]

    def points(self) -> Iterator[tuple[int, Array]]:
        """Each instance, with its vertices in the world. Those of no face count only if `loose`."""
        for index, instances in self.instances.by_mesh(np.arange(len(self.owners))):
            positions = read_positions(self.data[index])
            if not self._loose:
                positions = positions[face_vertices(self.data[index])]
            for instance in instances.tolist():
                yield instance, transform_points(self.instances.matrices[instance], positions)

    def _gather(self, depsgraph: Depsgraph, targets: Iterable[Object] | None) -> None:
        wanted = None if targets is None else dict.fromkeys(targets)
        unseen = left_out_of_view() if wanted is None else set()
        drawn = set()
        # The walk passes every particle and instance in the scene, so it is spared where it can be.
        is_needed = wanted is None or not all(map(is_one_mesh, wanted))
        has_fog = is_needed and any(map(is_only_volume, bpy.data.materials))
        for item in depsgraph.object_instances if is_needed else ():
            obj = item.object
            instancer = item.parent
            assert obj
            original = obj.original
            owner = instancer.original if instancer else original
            assert original and owner
            if wanted is None:
                if (
                    METADATA_KEY in original
                    or METADATA_KEY in owner
                    or (unseen and owner in unseen)
                ):
                    continue
            elif owner in wanted:
                drawn.add(owner)
            else:
                continue
            is_passed = has_fog and (wanted is None or original != owner) and is_fog(obj)
            # Curves, text and metaballs come by twice, the second time as a mesh.
            if obj.type == "MESH" and item.show_self and not is_passed:
                real = item.instance_object if instancer else obj
                self._add(original, owner, item.matrix_world, obj.data, obj, real)
        # Objects hidden with the eye icon have a pose, but the walk above leaves them out.
        for owner in (obj for obj in wanted or () if obj not in drawn):
            require_posable(owner, depsgraph)
            if owner.hide_viewport:
                continue
            obj = owner.evaluated_get(depsgraph)
            if obj.type in SURFACE_TYPES:
                data = obj.data if obj.type == "MESH" else self._convert(obj)
                if data:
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
        if obj.mode == "SCULPT" and any(getattr(m, "sculpt_levels", 0) for m in obj.modifiers):
            raise ShieldCastError(
                n_('Blender hides the Multires levels of "{}" in Sculpt Mode: leave it'), obj.name
            )
        if not (data.vertices if self._loose else data.polygons):
            return -1
        box = obj.bound_box
        self.data.append(data)
        bounds = *box[0][:], *box[6][:]
        if not abs(sum(bounds)) + abs(bounds[0]) < 1e30:
            # One infinite vertex would stretch the box over every other object's.
            points = read_positions(data)
            points = points[(np.abs(points) < 1e30).all(axis=1)]
            bounds = *points.min(axis=0, initial=0), *points.max(axis=0, initial=0)
        self._bounds.append(bounds)
        return len(self.data) - 1

    def _convert(self, obj: Object) -> Any:
        self._undo.callback(obj.to_mesh_clear)
        return obj.to_mesh()


_KEEP_VERTICES = frozenset(
    """ARMATURE CAST CLOTH COLLISION CORRECTIVE_SMOOTH CURVE DATA_TRANSFER DISPLACE HOOK
    LAPLACIANDEFORM LAPLACIANSMOOTH LATTICE MESH_CACHE MESH_DEFORM NORMAL_EDIT PARTICLE_SYSTEM
    SHRINKWRAP SIMPLE_DEFORM SMOOTH SOFT_BODY SURFACE SURFACE_DEFORM UV_PROJECT UV_WARP
    VERTEX_WEIGHT_EDIT VERTEX_WEIGHT_MIX VERTEX_WEIGHT_PROXIMITY WARP WAVE WEIGHTED_NORMAL
    """.split()  # noqa: SIM905 - a list literal would take thirty lines
)


def _renders_as_shown(obj: Object) -> bool:
    render = bpy.context.scene.render
    for modifier in _rebuilders(obj):
        shown = getattr(modifier, "levels", 0)
        rendered = getattr(modifier, "render_levels", 0)
        if render.use_simplify:
            shown = min(shown, render.simplify_subdivision)
            rendered = min(rendered, render.simplify_subdivision_render)
        if not (modifier.show_viewport and modifier.show_render) or shown != rendered:
            return False
    return True


def keeps_its_vertices(obj: Object) -> bool:
    """Whether each has one number on every frame, and in renders too, whatever the pose."""
    return is_only_deformed(obj) and _renders_as_shown(obj)


def can_be_followed(obj: Object) -> bool:
    """The same, as far as the scene's frames show."""
    scene = bpy.context.scene

    def faces(depsgraph: Depsgraph) -> bytes:
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            return b"".join(read_corner_vertices(data).tobytes() for data in snapshot.data[:1])

    return _renders_as_shown(obj) and (
        is_only_deformed(obj) or not changes_between(scene.frame_start, scene.frame_end, faces)
    )


def is_only_deformed(obj: Object) -> bool:
    """Or subdivided. Then each point of its surface has a rest position of its own."""
    return {modifier.type for modifier in _rebuilders(obj)} <= {"SUBSURF", "MULTIRES"}


def _rebuilders(obj: Object) -> list[Modifier]:
    enabled = (m for m in obj.modifiers if m.show_viewport or m.show_render)
    return [modifier for modifier in enabled if modifier.type not in _KEEP_VERTICES]
