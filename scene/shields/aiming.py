"""Chooses the point that each ray with Target aim goes toward, so that it hits the target.

The point is chosen once and stored with the target. A live ray and a bake then follow it.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.rays.aiming import (
    choose_triangles,
    list_central_points,
    measure_box_distances,
    step_off_triangle,
)
from ...solvers.vectors import transform_points
from ..common.arrays import as_triple
from ..common.choices import Aim
from ..common.lookup import deduplicate
from ..common.values import Source
from ..common.visibility import find_character, is_a_body
from ..raycast.meshes import Snapshot
from ..rigs.sources import RayReader
from .aim_point import AimPoint
from .mesh_target import MeshTarget
from .motion import ResultSettings
from .target import Target

_MOST_POINTS = 16
"""Any more sources share one point, as each point costs a cast, and a helper if it is live."""


def aim_at_target(
    target: MeshTarget, sources: Sequence[Source], depsgraph: Depsgraph
) -> dict[Target, list[Source]]:
    """Return the sources by their targets. Those with Target aim get one that has their point."""
    middle_rays = deduplicate(
        replace(source, turn=0.0) for source in sources if source.aim == Aim.TARGET
    )
    if len(middle_rays) > _MOST_POINTS:
        shared_target, _ = _aim_ray(target, middle_rays[len(middle_rays) // 2], depsgraph)
        aimed = {ray: (shared_target, ray) for ray in middle_rays}
    else:
        aimed = {ray: _aim_ray(target, ray, depsgraph) for ray in middle_rays}

    sources_by_target = defaultdict(list)
    for source in sources:
        if source.aim == Aim.TARGET:
            own_target, ray = aimed[replace(source, turn=0.0)]
            sources_by_target[own_target].append(replace(ray, turn=source.turn))
        else:
            sources_by_target[target].append(source)
    return sources_by_target


def aim_at_volume(source: Source) -> Source:
    """Return the source for a ray at a volume. There the way toward the target is Radial aim."""
    return replace(source, aim=Aim.RADIAL) if source.aim == Aim.TARGET else source


def aim_again(settings: ResultSettings, depsgraph: Depsgraph) -> ResultSettings:
    """Return a result's settings with the point that suits its aim and the scene as they are now.

    A result that moves keeps its point while that gives a hit, so that its animation stays.
    """
    target = settings.target.as_mesh_target()
    source = settings.source
    if not target or settings.is_baked or settings.motion.pin:
        return settings
    if source.aim != Aim.TARGET:
        return replace(settings, target=replace(target, toward=None))
    middle_ray = replace(source, turn=0.0)
    is_moving = target.toward and settings.motion.get_status()
    if is_moving and target.solve_now([middle_ray], depsgraph).poses.hit[0]:
        return settings
    target, middle_ray = _aim_ray(target, middle_ray, depsgraph)
    return replace(settings, target=target, source=replace(middle_ray, turn=source.turn))


def _aim_ray(target: MeshTarget, source: Source, depsgraph: Depsgraph) -> tuple[MeshTarget, Source]:
    """Return the target with a point that the source's ray hits it by, and the source to use."""
    target = replace(target, toward=None)
    origin = RayReader([source], depsgraph).read_aimed(depsgraph)[0, 0]
    with Snapshot(depsgraph, target.gather_named_meshes()) as snapshot:
        if not snapshot.owners:
            return target, source
        instances = _find_nearest_instances(snapshot, source, origin)
        mesh = snapshot.owners[instances[0]]
        low, high = snapshot.instances.boxes[..., instances]
        central_points = list_central_points(origin, low.min(axis=1), high.max(axis=1))
        point = _find_first_hitting(target, source, origin, central_points, depsgraph)
        if point is not None:
            return replace(target, toward=AimPoint.attach(mesh, point, depsgraph)), source
        # The middle of a ring or of an arch is empty.
        triangles = choose_triangles(origin, _read_triangles(snapshot, instances))

    points = np.concatenate([central_points, triangles.mean(axis=1)])
    # From inside a closed mesh, or from under a floor, only back faces can be seen.
    attempts = [(target, source), (replace(target, backfaces=True), source)]
    if not source.object:
        # No ray from the 3D cursor meets a flat mesh that the cursor is level with.
        lifted = as_triple(step_off_triangle(origin, triangles[0]))
        attempts.append((target, replace(source, origin=lifted)))
    for tried_target, tried_source in attempts:
        start = origin if source.object else np.array(tried_source.origin)
        point = _find_first_hitting(tried_target, tried_source, start, points, depsgraph)
        if point is not None:
            toward = AimPoint.attach(mesh, point, depsgraph)
            return replace(tried_target, toward=toward), tried_source
    return target, source


def _find_nearest_instances(snapshot: Snapshot, source: Source, origin: Array) -> list[int]:
    """Return the instance nearest to a (3,) origin, and the other skins if it is a character's.

    The source's own character is taken only if there is nothing else.
    """
    own_character = find_character(source.object) if source.object else None
    characters: dict[Object, Object] = {obj: find_character(obj) for obj in set(snapshot.owners)}
    is_own = [characters[owner] == own_character for owner in snapshot.owners]
    distances = measure_box_distances(origin, snapshot.instances.boxes)
    nearest = int(np.lexsort([distances, np.array(is_own)])[0])
    character = characters[snapshot.owners[nearest]]
    skins = []
    if character.pose:
        for instance, owner in enumerate(snapshot.owners):
            if characters[owner] == character and is_a_body(owner):
                skins.append(instance)
    return skins or [nearest]


def _read_triangles(snapshot: Snapshot, instances: list[int]) -> Array:
    """Return the (T, 3, 3) corners of the triangles of some instances, in the world."""
    triangles = []
    for instance in instances:
        mesh = snapshot.read_mesh_arrays(instance)
        positions = transform_points(snapshot.instances.matrices[instance], mesh.positions)
        corners = positions[mesh.triangles]
        triangles.append(corners[:, ::-1] if snapshot.instances.is_mirrored[instance] else corners)
    return np.concatenate(triangles)


def _find_first_hitting(
    target: MeshTarget, source: Source, origin: Array, points: Array, depsgraph: Depsgraph
) -> Array | None:
    """Return the first of the (N, 3) points toward which a ray from `origin` hits the target."""
    rays = np.stack([np.broadcast_to(origin, points.shape), points - origin], axis=1)
    reader = RayReader([source] * len(points), depsgraph)
    is_hit = target.solve(reader, rays, depsgraph).poses.hit
    # Rounding decides the direction to a point that is all but at the origin.
    is_hit = is_hit & ~np.isclose(points, origin, rtol=1e-4, atol=1e-4).all(axis=1)
    return points[is_hit.argmax()] if is_hit.any() else None
