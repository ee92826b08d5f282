"""Flares, the objects that mark impacts: they pop in, ride on the target, and fade."""

from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.orientation import facing, quaternions, triangle_frames
from ..blender.keys import CONSTANT, LINEAR, write_keys
from ..model.poses import Poses
from ..model.stamps import Role, restamp
from ..model.values import Look
from ..results.objects import bend_for, spawn
from ..results.shapes import Curve
from ..targets.kinds import kind_of
from .search import Strike

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


@dataclass(frozen=True)
class Impact:
    projectile: Object
    target: Object
    kind: str
    """SHIELD, CYLINDER, SPHERE, BODY or SCENERY."""
    frame: float
    location: Array
    """On the target's surface. The projectile's centre is one radius short of it."""
    normal: Array


def spawn_flares(
    impacts: Sequence[Impact],
    strikes: Sequence[Strike],
    look: Look,
    *,
    duration: float,
    markers: bool,
) -> list[Object]:
    flares: dict[int, Object] = {}
    for target in dict.fromkeys(impact.target for impact in impacts):
        depsgraph = bpy.context.evaluated_depsgraph_get()
        kind = kind_of(target)
        size, radius, up = kind.flare_fit(target, depsgraph)
        rows = [row for row, impact in enumerate(impacts) if impact.target == target]
        # A cylinder's caps are flat.
        is_curved = {row: kind.DOMED or abs(impacts[row].normal @ up) < 0.5 for row in rows}
        for curved in (True, False):
            group = [row for row in rows if is_curved[row] == curved]
            labels = [impacts[row].projectile.name for row in group]
            curve = Curve(bend_for(look, size, radius) * curved, kind.DOMED)
            made = spawn(look, Role.FLARE, labels, size, curve)
            for row, flare in zip(group, made, strict=True):
                flares[row] = flare
                _key_motion(flare, strikes[row], up, look)
    for row, impact in enumerate(impacts):
        _key_life(flares[row], impact, duration)
        if markers:
            name, frame = f"{impact.projectile.name} > {impact.target.name}", round(impact.frame)
            marker = bpy.context.scene.timeline_markers.new(name, frame=frame)
            restamp(flares[row], marker={"name": marker.name, "frame": marker.frame})
    bpy.context.view_layer.update()
    return [flares[row] for row in range(len(impacts))]


def _key_motion(flare: Object, strike: Strike, up: Array, look: Look) -> None:
    corners = np.array(strike.corners)
    frames = triangle_frames(corners)
    upright = frames[0].T @ facing(frames[:1, :, 2], up)[0]
    poses = Poses.of(strike.spot.weights @ corners, frames @ upright).adjusted(
        look.offset, look.roll
    )
    rotations = quaternions(poses.rotation)
    flare.rotation_mode = "QUATERNION"
    flare.location, flare.rotation_quaternion = poses.location[0], rotations[0]
    if (corners != corners[0]).any():
        write_keys(flare, "location", strike.times, poses.location)
        write_keys(flare, "rotation_quaternion", strike.times, rotations)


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
