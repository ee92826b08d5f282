"""The objects that mark impacts: they pop in, ride on the target, and fade."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ..solvers.checks import Array
from ..solvers.orientation import UP, facing, quaternions, triangle_frames
from .keys import CONSTANT, LINEAR, write_keys
from .meshes import as_array
from .poses import Poses
from .recipes import Look
from .records import Role, record_of, role_of
from .results import bend_for, spawn
from .solve import size_on, size_on_cylinder

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


@dataclass(frozen=True)
class Impact:
    projectile: Object
    target: Object
    kind: str
    """SHIELD, CYLINDER, BODY or SCENERY."""
    frame: float
    location: Array
    """On the target's surface. The projectile's centre is one radius short of it."""
    normal: Array


@dataclass(frozen=True)
class Trail:
    """The struck triangle in the world, from the moment of the impact on."""

    weights: Array
    times: list[float]
    corners: list[Array]


def spawn_flares(
    impacts: Sequence[Impact],
    trails: Sequence[Trail],
    look: Look,
    *,
    duration: float,
    markers: bool,
) -> list[Object]:
    flares: dict[int, Object] = {}
    for target in dict.fromkeys(impact.target for impact in impacts):
        size, radius, up = _measure(target)
        rows = [row for row, impact in enumerate(impacts) if impact.target == target]
        # Only a cylinder's wall is curved.
        for curved in (True, False):
            group = [row for row in rows if (abs(impacts[row].normal @ up) < 0.5) == curved]
            labels = [impacts[row].projectile.name for row in group]
            made = spawn(look, Role.IMPACT, labels, size, bend_for(look, size, radius) * curved)
            for row, flare in zip(group, made, strict=True):
                flares[row] = flare
                _key_motion(flare, trails[row], up, look)
    for row, impact in enumerate(impacts):
        _key_life(flares[row], impact, duration)
        if markers:
            name, frame = f"{impact.projectile.name} > {impact.target.name}", round(impact.frame)
            marker = bpy.context.scene.timeline_markers.new(name, frame=frame)
            record_of(flares[row])["marker"] = {"name": marker.name, "frame": marker.frame}
    bpy.context.view_layer.update()
    return [flares[row] for row in range(len(impacts))]


def _measure(target: Object) -> tuple[float, float, Array]:
    """A flare's default size on `target`, the radius to curve it to, and the way that is up."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    role = role_of(target)
    matrix = as_array([target.evaluated_get(depsgraph).matrix_world])[0]
    if role == Role.CYLINDER and np.linalg.det(matrix):
        axis = matrix[:3, 2] / np.linalg.norm(matrix[:3, 2])
        return size_on_cylinder(matrix), float(np.linalg.norm(matrix[:3, 0])), axis
    size = size_on(target, depsgraph) * (4 if role == Role.RESULT else 1)
    return size or 1.0, np.inf, UP


def _key_motion(flare: Object, trail: Trail, up: Array, look: Look) -> None:
    corners = np.array(trail.corners)
    frames = triangle_frames(corners)
    upright = frames[0].T @ facing(frames[:1, :, 2], up)[0]
    poses = Poses.of(trail.weights @ corners, frames @ upright).adjusted(look.offset, look.roll)
    rotations = quaternions(poses.rotation)
    flare.rotation_mode = "QUATERNION"
    flare.location, flare.rotation_quaternion = poses.location[0], rotations[0]
    if (corners != corners[0]).any():
        write_keys(flare, "location", trail.times, poses.location)
        write_keys(flare, "rotation_quaternion", trail.times, rotations)


def _key_life(flare: Object, impact: Impact, duration: float) -> None:
    flare["impact_frame"] = impact.frame
    flare["impact_projectile"] = impact.projectile.name
    flare["impact_target"] = impact.target.name
    flare["impact_kind"] = impact.kind
    flare["impact_duration"] = float(duration)
    flare["impact_age"] = 0.0
    # New custom properties do not reach an evaluated copy by themselves.
    flare.update_tag()
    ages = np.array([-1, 0, duration * _FULL_SIZE_SHARE, duration])
    scales = np.outer([0, 1, 1, 0], flare.scale[:])
    write_keys(flare, "scale", impact.frame + ages, scales, [CONSTANT, LINEAR, LINEAR, LINEAR])
    (curve,) = write_keys(flare, '["impact_age"]', impact.frame + ages[1::2], ages[1::2])
    curve.extrapolation = "LINEAR"
