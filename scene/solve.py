"""From sources and a target to poses: the step that placing, baking and previews all share."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..solvers.checks import Array, ShieldCastError
from ..solvers.orientation import UP, facing
from ..solvers.raycast import cast, first_of_each_ray, joined
from ..solvers.shield import stand_on_cylinder
from ..solvers.vectors import rotate, unit
from .characters import ancestors, bodies, character_of, limb_of
from .cylinders import matrix_of
from .hits import describe
from .meshes import Snapshot
from .poses import Poses
from .recipes import CylinderTarget, MeshTarget, Source, Target
from .sources import RayReader


@dataclass(frozen=True)
class Solution:
    poses: Poses
    start: Array
    direction: Array
    """The rays as they were cast."""
    struck: Object | None = None
    """On meshes, the first object that any ray hit."""


def solve(sources: Sequence[Source], target: Target, depsgraph: Depsgraph) -> Solution:
    reader = RayReader(sources, depsgraph)
    rays = reader.read_aimed(depsgraph)
    if isinstance(target, MeshTarget):
        return on_meshes(target, reader, rays, depsgraph)
    return on_cylinder(matrix_of(target.cylinder, depsgraph), rays, reader.turns, **target.rules)


def on_cylinder(matrices: Array, rays: Array, turns: Array, **rules: Any) -> Solution:
    """`matrices` is the cylinder's, or one for each ray. `rules` are `stand_on_cylinder`'s."""
    matrices = np.broadcast_to(matrices, (len(rays), 4, 4))
    stands = stand_on_cylinder(matrices, rays[:, 0], rays[:, 1], turns, **rules)
    poses = Poses.of(
        stands.location,
        stands.rotation,
        up=unit(matrices[:, :3, 2].T).T,
        radius=np.linalg.norm(matrices[:, :3, 0], axis=1),
        on_cap=stands.on_cap,
        outside=stands.outside,
        iterations=stands.crossings.iterations,
        error=stands.crossings.error,
        converged=stands.crossings.converged,
    )
    return Solution(poses, stands.start, stands.direction)


def target_objects(target: MeshTarget) -> list[Object] | None:
    return None if target.objects is None else bodies(target.objects)


def on_meshes(target: MeshTarget, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
    origins, directions = rays[:, 0], rays[:, 1].copy()
    radial = np.array([source.aim == "RADIAL" for source in reader.sources])
    if radial.any():
        if not target.cylinder:
            raise ShieldCastError("Radial aim needs a cylinder to aim out of: use Add Cylinder")
        rules = CylinderTarget(target.cylinder).rules
        matrix = matrix_of(target.cylinder, depsgraph)
        directions[radial] = on_cylinder(matrix, rays[radial], np.zeros(1), **rules).direction
    # A fan opens in the plane that holds its middle ray and is as level as it can be.
    directions = unit(rotate(directions.T, facing(directions, UP)[..., 1].T, reader.turns)).T
    aimed = np.flatnonzero(directions.any(axis=1))

    with Snapshot(depsgraph, target_objects(target)) as snapshot:
        batches = cast(
            snapshot.instances,
            origins[aimed],
            directions[aimed],
            backfaces=target.backfaces,
            every_hit=any(source.object for source in reader.sources),
        )
        hits = joined(batches)
        hits["ray"] = aimed[hits["ray"]]
        hits = _first_not_own(snapshot, hits, reader.sources, target.skip_limb)
        found = describe(snapshot, [hits], origins, directions, smooth=target.smooth)
    poses = Poses.of(found.location, facing(np.nan_to_num(found.normal)), hit=found.hit)
    return Solution(poses, origins, directions, next(iter(found.instancer[found.hit]), None))


def _first_not_own(
    snapshot: Snapshot, hits: Array, sources: Sequence[Source], skip_limb: bool
) -> Array:
    """Each ray's first hit that is not on its own source: that object, vertex or limb."""
    limb = cache(limb_of)
    answered, kept = set(), np.zeros(len(hits), bool)
    alone = len(set(snapshot.owners)) == 1
    for row, (ray, instance, triangle, *_) in enumerate(hits.tolist()):
        if ray in answered:
            continue
        source, owner = sources[ray], snapshot.owners[instance]
        vertices = snapshot.mesh_of(instance).vertices_of(np.array([triangle]))[0].tolist()
        if source.bone:
            own = skip_limb and character_of(owner) == source.object
            own = own and _is_skin(
                limb(source.object, source.bone), owner, snapshot.data_of(instance), vertices
            )
        else:
            own = owner == source.object
            own = own and (source.vertex in vertices if source.vertex >= 0 else not alone)
        if not own:
            answered.add(ray)
            kept[row] = True
    return first_of_each_ray(hits[kept])


def _is_skin(bones: set[str], obj: Object, data: Any, vertices: list[int]) -> bool:
    """Whether `bones` carry the triangle: as a rigid part, or with most of its weight."""
    if any(part.parent_bone in bones for part in [obj, *ancestors(obj)]):
        return True
    rig: Any = character_of(obj)
    names = [group.name for group in obj.vertex_groups]
    weights = [
        entry.weight if names[entry.group] in bones else -entry.weight
        for vertex in vertices
        for entry in data.vertices[vertex].groups
        if entry.group < len(names) and names[entry.group] in rig.data.bones
    ]
    return sum(weights) > 0


def default_size(source: Source, target: Target, struck: Object | None) -> float:
    """A width that suits the character, whatever the scale of its rig."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    if isinstance(target, CylinderTarget):
        return size_on_cylinder(matrix_of(target.cylinder, depsgraph))
    rig = source.object if source.bone else None
    character = rig if rig and bodies([rig]) else struck
    return size_on(character, depsgraph) if character else 1.0


def size_on_cylinder(matrix: Array) -> float:
    radius, _, half_height = np.linalg.norm(matrix[:3, :3], axis=0)
    return float(min(radius, 0.6 * half_height))


def size_on(obj: Object, depsgraph: Depsgraph) -> float:
    with Snapshot(depsgraph, bodies([character_of(obj)]) or [obj]) as snapshot:
        low, high = snapshot.instances.boxes
    return 0.12 * float((high.max(axis=1) - low.min(axis=1)).max()) if low.size else 1.0
