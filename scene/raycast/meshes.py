"""Read the evaluated meshes of a scene into arrays, and tell whether their vertices are stable.

A `Snapshot` lives for one query and nothing is kept between queries, so no answer is stale.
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
from ...solvers.vectors import transform_points
from ..common.arrays import read_property, stack_matrices
from ..common.clock import has_changes_between
from ..common.lookup import get_node_groups, get_original, require_finite, require_posable
from ..common.metadata import METADATA_KEY, get_role
from ..common.visibility import SURFACE_TYPES, gather_out_of_view, is_fog, is_only_volume

_LARGEST_COORDINATE = 1e30
"""A vertex that is farther out than this counts as infinite."""

_DEFORM_MODIFIERS = frozenset(
    """ARMATURE CAST CLOTH COLLISION CORRECTIVE_SMOOTH CURVE DATA_TRANSFER DISPLACE HOOK
    LAPLACIANDEFORM LAPLACIANSMOOTH LATTICE MESH_CACHE MESH_DEFORM NORMAL_EDIT PARTICLE_SYSTEM
    SHRINKWRAP SIMPLE_DEFORM SMOOTH SOFT_BODY SURFACE SURFACE_DEFORM UV_PROJECT UV_WARP
    VERTEX_WEIGHT_EDIT VERTEX_WEIGHT_MIX VERTEX_WEIGHT_PROXIMITY WARP WAVE WEIGHTED_NORMAL
    """.split()  # noqa: SIM905 - a list literal would take thirty lines
)
"""The types of modifier that leave every vertex its index."""


# An attribute reads ten times faster than the property it backs. But for node instances of a
# mesh in Edit Mode, the attributes are those of the mesh being edited.


def read_positions(data: Any) -> Array:
    """Return a mesh's (vertices, 3) positions in its own space, as float32."""
    if data.is_editmode:
        return read_property(data.vertices, "co", 3)
    return read_property(data.attributes["position"].data, "vector", 3)


def read_material_indices(data: Any) -> Array | None:
    """Return a mesh's (faces,) material indices, or None if it stores none."""
    if data.is_editmode:
        return read_property(data.polygons, "material_index", 0, np.int32)
    attribute = data.attributes.get("material_index")
    if attribute is None:
        return None
    return read_property(attribute.data, "value", 0, np.int32)


def read_corner_vertices(data: Any) -> Array:
    """Return the (corners,) vertex index of each face corner of a mesh."""
    if data.is_editmode:
        return read_property(data.loops, "vertex_index", 0, np.int32)
    return read_property(data.attributes[".corner_vert"].data, "value", 0, np.int32)


def read_triangles(data: Any, corner_vertices: Array) -> Array:
    """Return a mesh's (triangles, 3) vertex indices, given its `read_corner_vertices`."""
    return corner_vertices.take(read_property(data.loop_triangles, "loops", 3, np.uint32))


def read_face_vertices(data: Any) -> Array:
    """Return the sorted indices of the vertices that belong to a face."""
    return np.bincount(read_corner_vertices(data)).nonzero()[0]


def read_mesh(data: Any) -> Mesh:
    """Return a Blender mesh as the arrays that the ray solver needs."""
    return Mesh(
        read_positions(data),
        read_corner_vertices(data),
        # These two are unsigned: read as int32 they take thirty times as long.
        read_property(data.polygons, "loop_start", 0, np.uint32),
        read_property(data.loop_triangles, "loops", 3, np.uint32),
    )


def is_one_mesh(obj: Object) -> bool:
    """Return whether an object is a mesh that can have no instances."""
    if get_original(obj).type != "MESH" or obj.instance_type != "NONE" or obj.particle_systems:
        return False
    # Shield Cast's own node groups make no instances.
    return all(map(get_role, get_node_groups(obj)))


class Snapshot:
    """Holds every instance of a mesh that `targets` draw, at the current pose. Use it in `with`.

    With `targets` None, it holds all that is visible, less Shield Cast's own objects. `loose`
    admits meshes with no faces, which can be measured but not cast against.
    """

    def __init__(
        self, depsgraph: Depsgraph, targets: Iterable[Object] | None, *, loose: bool = False
    ) -> None:
        self.objects: list[Object] = []
        """For each instance, the object that its mesh is from."""
        self.owners: list[Object] = []
        """For each instance, the object that puts it in the scene: itself, or its instancer."""
        self.data: list[Any] = []
        """Each of Blender's meshes, once however many instances it has."""
        self.mesh = cache(lambda index: read_mesh(self.data[index]))
        """Returns the arrays of `data[index]`, which are read when they are first needed."""
        self._loose = loose
        self._index_by_data: dict[Any, int] = {}
        self._cleanup = ExitStack()
        self._matrices: list[Matrix] = []
        self._mesh_indices: list[int] = []
        self._bounds: list[tuple[float, ...]] = []
        try:
            self._gather(depsgraph, targets)
            matrices = stack_matrices(self._matrices)
            # An object at NaN is not drawn. It is refused only where it was asked for.
            if not math.isfinite(matrices.sum()):
                is_broken = ~np.isfinite(matrices).all(axis=(1, 2))
                if targets is not None:
                    require_finite(self.owners[is_broken.argmax()], matrices)
                matrices[is_broken] = 0
        except BaseException:
            self.close()
            raise
        self.instances = Instances(
            matrices,
            np.array(self._mesh_indices, np.intp),
            np.array(self._bounds, float).reshape(-1, 2, 3),
            self.mesh,
        )
        """The world matrices and the bounds, as the ray solver takes them."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Free the temporary meshes and the arrays. The snapshot cannot be used afterwards."""
        self._cleanup.close()
        # `instances` refers back to this object; without the cycle, the arrays are freed at once.
        vars(self).clear()

    def read_mesh_arrays(self, instance: int) -> Mesh:
        """Return the arrays of an instance's mesh."""
        return self.mesh(self._mesh_indices[instance])

    def get_evaluated_mesh(self, instance: int) -> Any:
        """Return Blender's evaluated mesh for an instance."""
        return self.data[self._mesh_indices[instance]]

    def list_instances(self, owner: Object) -> list[int]:
        """Return the indices of the instances that `owner` puts in the scene."""
        return [index for index, other in enumerate(self.owners) if other == owner]

    def points(self) -> Iterator[tuple[int, Array]]:
        """Yield each instance's index with its (vertices, 3) positions in the world.

        Vertices that belong to no face count only in a `loose` snapshot.
        """
        for mesh_index, instances in self.instances.group_by_mesh(np.arange(len(self.owners))):
            data = self.data[mesh_index]
            positions = read_positions(data)
            if not self._loose:
                positions = positions.take(read_face_vertices(data), axis=0)
            for instance in instances.tolist():
                yield instance, transform_points(self.instances.matrices[instance], positions)

    def _gather(self, depsgraph: Depsgraph, targets: Iterable[Object] | None) -> None:
        if targets is None:
            self._gather_drawn(depsgraph, None)
            return
        wanted = dict.fromkeys(targets)
        drawn = set()
        # The walk passes every particle and instance in the scene, so it is spared where it can be.
        if not all(map(is_one_mesh, wanted)):
            drawn = self._gather_drawn(depsgraph, wanted)
        # Objects hidden with the eye icon have a pose, but the walk leaves them out.
        for owner in wanted:
            if owner not in drawn:
                self._gather_object(depsgraph, owner)

    def _gather_drawn(self, depsgraph: Depsgraph, wanted: dict[Object, None] | None) -> set[Object]:
        """Walk all the depsgraph's instances, and return those of `wanted` that came by."""
        out_of_view = gather_out_of_view() if wanted is None else set()
        has_fog = any(map(is_only_volume, bpy.data.materials))
        drawn = set()
        for instance in depsgraph.object_instances:
            obj = instance.object
            instancer = instance.parent
            assert obj
            original = obj.original
            owner = instancer.original if instancer else original
            assert original and owner
            if wanted is None:
                has_metadata = METADATA_KEY in original or METADATA_KEY in owner
                is_ours = has_metadata and (get_role(original) or get_role(owner))
                if is_ours or (out_of_view and owner in out_of_view):
                    continue
            elif owner in wanted:
                drawn.add(owner)
            else:
                continue
            # Fog is hit only where it is itself named as a target.
            if has_fog and (wanted is None or original != owner) and is_fog(obj):
                continue
            # Curves, text and metaballs come by twice, the second time as a mesh.
            if obj.type == "MESH" and instance.show_self:
                instanced = instance.instance_object if instancer else obj
                self._add_instance(original, owner, instance.matrix_world, obj.data, obj, instanced)
        return drawn

    def _gather_object(self, depsgraph: Depsgraph, owner: Object) -> None:
        require_posable(owner, depsgraph)
        if owner.hide_viewport:
            return
        obj = owner.evaluated_get(depsgraph)
        if obj.type not in SURFACE_TYPES:
            return
        data = obj.data if obj.type == "MESH" else self._convert_to_mesh(obj)
        if data:
            self._add_instance(owner, owner, obj.matrix_world, data, obj, obj)

    def _add_instance(
        self,
        original: Object,
        owner: Object,
        matrix: Matrix,
        data: Any,
        obj: Object,
        instanced: Any,
    ) -> None:
        """Add a row. `obj` may be the depsgraph's temporary copy of the evaluated `instanced`."""
        mesh_index = self._index_by_data.get(data)
        if mesh_index is None:
            mesh_index = self._add_mesh(data, obj, instanced)
            self._index_by_data[data] = mesh_index
        if mesh_index >= 0:
            self.objects.append(original)
            self.owners.append(owner)
            self._matrices.append(matrix.copy())
            self._mesh_indices.append(mesh_index)

    def _add_mesh(self, data: Any, obj: Object, instanced: Object) -> int:
        """Add a mesh with its bounds, and return its index, or -1 if it is empty."""
        # In Edit Mode an object's own evaluated mesh is a wrapper, with no arrays to read.
        if data.is_editmode and instanced.data == data:
            data = self._convert_to_mesh(instanced)
        if obj.mode == "SCULPT" and _has_sculpt_levels(obj):
            raise ShieldCastError(
                n_('Blender hides the Multires levels of "{}" in Sculpt Mode: leave it'), obj.name
            )
        if not (data.vertices if self._loose else data.polygons):
            return -1
        self.data.append(data)
        self._bounds.append(_read_bounds(obj, data))
        return len(self.data) - 1

    def _convert_to_mesh(self, obj: Object) -> Any:
        self._cleanup.callback(obj.to_mesh_clear)
        return obj.to_mesh()


def _has_sculpt_levels(obj: Object) -> bool:
    return any(getattr(modifier, "sculpt_levels", 0) for modifier in obj.modifiers)


def _read_bounds(obj: Object, data: Any) -> tuple[float, ...]:
    """Return the low and the high corner of an object's mesh in its own space, as six numbers."""
    box = obj.bound_box
    bounds = *box[0][:], *box[6][:]
    if abs(sum(bounds)) + abs(bounds[0]) < _LARGEST_COORDINATE:
        return bounds
    # One infinite vertex would stretch the box over every other object's.
    points = read_positions(data)
    points = points[(np.abs(points) < _LARGEST_COORDINATE).all(axis=1)]
    return *points.min(axis=0, initial=0), *points.max(axis=0, initial=0)


# Whether a vertex can be followed by its index.


def has_stable_vertices(obj: Object) -> bool:
    """Return whether each vertex keeps its index in every pose, and in renders too."""
    return is_only_deformed(obj) and _is_rendered_as_shown(obj)


def can_be_followed(obj: Object) -> bool:
    """Return whether each vertex keeps its index over the scene's frames, and in renders too.

    This may play those frames, where the modifiers alone do not settle it.
    """
    if not _is_rendered_as_shown(obj):
        return False
    if is_only_deformed(obj):
        return True

    def read_topology(depsgraph: Depsgraph) -> bytes:
        with Snapshot(depsgraph, [obj], loose=True) as snapshot:
            return read_corner_vertices(snapshot.data[0]).tobytes() if snapshot.data else b""

    scene = bpy.context.scene
    return not has_changes_between(scene.frame_start, scene.frame_end, read_topology)


def is_only_deformed(obj: Object) -> bool:
    """Return whether an object's modifiers only deform or subdivide it.

    Then each point of its surface has a rest position of its own.
    """
    types = {modifier.type for modifier in _find_topology_modifiers(obj)}
    return types <= {"SUBSURF", "MULTIRES"}


def _is_rendered_as_shown(obj: Object) -> bool:
    """Return whether the modifiers make the same topology in a render as in the viewport."""
    render = bpy.context.scene.render
    for modifier in _find_topology_modifiers(obj):
        viewport_levels = getattr(modifier, "levels", 0)
        render_levels = getattr(modifier, "render_levels", 0)
        if render.use_simplify:
            viewport_levels = min(viewport_levels, render.simplify_subdivision)
            render_levels = min(render_levels, render.simplify_subdivision_render)
        is_in_both = modifier.show_viewport and modifier.show_render
        if not is_in_both or viewport_levels != render_levels:
            return False
    return True


def _find_topology_modifiers(obj: Object) -> list[Modifier]:
    """Return the enabled modifiers that may add, remove or reorder vertices."""
    modifiers = []
    for modifier in obj.modifiers:
        is_enabled = modifier.show_viewport or modifier.show_render
        if is_enabled and modifier.type not in _DEFORM_MODIFIERS:
            modifiers.append(modifier)
    return modifiers
