"""What a line of sight points at: a posed mesh, or a cylinder."""

from collections.abc import Iterable
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ..solvers.checks import Array, ShieldCastError
from ..solvers.cylinder import intersect_cylinder, is_in_cylinder
from ..solvers.vectors import length
from .characters import has_surface
from .cylinders import cylinder_of
from .poses import Poses
from .recipes import CylinderTarget, MeshTarget, Source
from .records import Role, role_of
from .results import objects_with
from .solve import default_size, solve


@dataclass(frozen=True)
class Pick:
    """A source that puts a result under the mouse, the object it lands on, and its pose."""

    source: Source
    object: Object
    pose: Poses
    size: float


def pick(
    origin: Array, direction: Array, visible: Iterable[Object], *, surface: str, smooth: bool
) -> Pick | None:
    """`surface` is MESH, CYLINDER, or AUTO: a mesh before or inside a cylinder, else the cylinder.

    A cylinder is drawn as wire, so what it holds is in plain sight.
    """
    visible = list(visible)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sight = Source(origin=tuple(origin.tolist()), direction=tuple(direction.tolist()))
    on_mesh, reach = None, np.inf
    if surface != "CYLINDER":
        meshes = tuple(obj for obj in visible if has_surface(obj) and not role_of(obj))
        target = MeshTarget(meshes, backfaces=True, smooth=smooth)
        solution = solve([sight], target, depsgraph)
        if struck := solution.struck:
            on_mesh = Pick(sight, struck, solution.poses, default_size(sight, target, struck))
            reach = length(solution.poses.location[0] - origin)

    nearest = None
    for obj in objects_with(Role.CYLINDER, visible) if surface != "MESH" else ():
        try:
            cylinder = cylinder_of(obj)
        except ShieldCastError:
            continue  # The Cylinder panel says what is wrong with it.
        far = length(cylinder.centre - origin) + cylinder.radius + cylinder.height
        end = origin + direction * min(far, reach)
        crossing = intersect_cylinder(cylinder, origin, end, tolerance=1e-7 * cylinder.radius)
        if crossing.hit[0] and not (on_mesh and is_in_cylinder(cylinder, on_mesh.pose.location)[0]):
            location, normal = crossing.location[0], crossing.normal[0]
            inside = location - normal * 0.01 * min(cylinder.radius, cylinder.height)
            source = Source(origin=tuple(inside.tolist()), direction=tuple(normal.tolist()))
            nearest, reach = (source, CylinderTarget(obj)), length(location - origin)
    if nearest is None:
        return on_mesh
    source, target = nearest
    pose = solve([source], target, depsgraph).poses
    return Pick(source, target.cylinder, pose, default_size(source, target, None))
