"""Flares, the objects that mark impacts: they pop in, ride on the target, and fade."""

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.orientation import make_continuous, orient_to_normals, to_quaternions
from ....solvers.sweep.paths import sort_flights, split_by_shot
from ....solvers.sweep.trails import has_motion, sample_flare
from ...common.animation import CONSTANT, LINEAR, write_keys
from ...common.choices import Spawn
from ...common.metadata import METADATA_KEY, Role, find_whole, get_role, update_metadata
from ...common.values import Look, Poses
from ...shields.look.meshes import Curvature
from ...shields.objects import spawn
from ..impacts.found import Found, Impact
from .base import ObjectPool, Output, limit_impact_count
from .flare_sizes import FlareSizes

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


class Flares(Output):
    """Puts a keyed object at each impact whose search asks for one."""

    def write(self, found: Found, pool: ObjectPool) -> list[str]:
        """Make and key the flares. Return a warning if there are too many impacts for that."""
        is_asked = found.find_asking_groups("has_flares")
        indices, warnings = limit_impact_count(is_asked)
        if not indices:
            return warnings
        trails = split_by_shot(sort_flights([found.swept.trails]))
        sizes = FlareSizes()
        for index in indices:
            impact = found.impacts[index]
            search = found.groups[is_asked[index].argmax()].search
            size, up = sizes.measure(impact.target, found.rows["matrix"][index])
            flare = _ensure_flare(pool, search.look, found.labels[index], impact, size)
            flare.parent = pool.fight
            pool.flares[index] = flare

            row = found.rows[index : index + 1]
            trail = trails.get(int(row["number"][0]))
            offset, rotation = _orient_flare(row["normal"], up, search.look)
            _key_motion(flare, sample_flare(row, trail, search.trail, offset, rotation))
            _key_life(flare, impact, search.duration)
        return warnings

    def list_exported(self) -> list[Object]:
        """Return the scene's flares, with their parts."""
        return [obj for obj in bpy.context.scene.objects if get_role(find_whole(obj)) == Role.FLARE]


def _ensure_flare(pool: ObjectPool, look: Look, label: str, impact: Impact, size: float) -> Object:
    """Return the last solve's flare for this impact if it has the same look, or else a new one."""
    # The flash is drawn by nodes, so by default a flare is an empty.
    if look.spawn != Spawn.OBJECT:
        look = Look(Spawn.EMPTY, size=look.size)
    template_name = look.template.name if look.template else None
    purpose = f"{label} {template_name} {look.size}"
    flare = pool.reuse_object(purpose)
    if flare:
        flare.scale = flare[METADATA_KEY]["scale"] if look.template else [look.size or size] * 3
        return flare
    (flare,) = spawn(look, Role.FLARE, [impact.name], size, Curvature())
    pool.names[flare] = f"Impact {impact.name}"
    update_metadata(flare, purpose=purpose, scale=flare.scale[:])
    return flare


def _orient_flare(normal: Array, up: Array, look: Look) -> tuple[Array, Array]:
    """Return a flare's (1, 3) offset from a spot with this (1, 3) normal, and (1, 4) rotation."""
    pose = Poses.of(np.zeros((1, 3)), orient_to_normals(normal, up[None]))
    pose = pose.lift_and_roll(look.offset, look.roll)
    return pose.location, to_quaternions(pose.rotation)


def _key_motion(flare: Object, samples: Array) -> None:
    """Put the flare at the first of its (N,) samples, and key them all if it moves."""
    locations = samples["point"]
    rotations = make_continuous(samples["turn"].astype(float))
    flare.rotation_mode = "QUATERNION"
    flare.location = locations[0]
    flare.rotation_quaternion = rotations[0]
    if has_motion(locations, rotations):
        write_keys(flare, "location", samples["start"], locations)
        write_keys(flare, "rotation_quaternion", samples["start"], rotations)


def _key_life(flare: Object, impact: Impact, duration: float) -> None:
    """Give the flare its custom properties, and key its scale and its age."""
    flare["impact_frame"] = impact.frame
    flare["impact_projectile"] = impact.name
    flare["impact_target"] = impact.target.name
    flare["impact_kind"] = impact.kind
    flare["impact_duration"] = float(duration)
    flare["impact_age"] = 0.0
    # New custom properties do not reach an evaluated copy by themselves.
    flare.update_tag()
    frames = impact.frame + np.array([-1, 0, duration * _FULL_SIZE_SHARE, duration])
    scales = np.outer([0, 1, 1, 0], flare.scale[:])
    write_keys(flare, "scale", frames, scales, [CONSTANT, LINEAR, LINEAR, LINEAR])
    ages = np.array([0.0, duration])
    (age_curve,) = write_keys(flare, '["impact_age"]', impact.frame + ages, ages)
    age_curve.extrapolation = "LINEAR"
