"""Flares, the objects that mark impacts: they pop in, ride on the target, and fade."""

from functools import cache

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.orientation import make_continuous, orient_to_normals, to_quaternions
from ....solvers.quaternions import IDENTITY
from ....solvers.sweep.paths import SHORTEST_GAP, Paths, by_shot, carried, in_order, keys
from ...common.animation import CONSTANT, LINEAR, write_keys
from ...common.choices import Spawn
from ...common.depsgraph import get_depsgraph
from ...common.metadata import METADATA_KEY, Role, find_whole, get_role, update_metadata
from ...common.values import Look, Poses
from ...shields.look.meshes import Curvature
from ...shields.objects import spawn
from ...shields.volumes.kinds import find_target_kind
from ..impacts.found import Found, Impact
from ..impacts.settings import Search
from .base import ObjectPool, Output, few_enough

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


class Flares(Output):
    def write(self, found: Found, stock: ObjectPool) -> list[str]:
        asked = found.asked_for("has_flares")
        places, warnings = few_enough(asked)
        if not places:
            return warnings
        depsgraph = get_depsgraph()
        fit_of = cache(lambda target: find_target_kind(target).measure_flare(target, depsgraph))
        trails = {int(trail["shot"][0]): trail for trail in by_shot(in_order([found.swept.trails]))}
        for place in places:
            impact = found.impacts[place]
            search = found.groups[asked[place].argmax()].search
            size, up = fit_of(impact.target)
            flare = stock.flares[place] = _flare(
                stock, search.look, found.labels[place], impact, size
            )
            flare.parent = stock.fight
            row = found.rows[place : place + 1]
            trail = trails.get(int(row["number"][0]), in_order([]))
            _key_motion(flare, _motion(row, trail, search, up))
            _key_life(flare, impact, search.duration)
        return warnings

    def exported(self) -> list[Object]:
        return [obj for obj in bpy.context.scene.objects if get_role(find_whole(obj)) == Role.FLARE]


def _flare(stock: ObjectPool, look: Look, label: str, impact: Impact, size: float) -> Object:
    """The flash is drawn by nodes, so by default a flare is an empty."""
    if look.spawn != Spawn.OBJECT:
        look = Look(Spawn.EMPTY, size=look.size)
    purpose = f"{label} {look.template and look.template.name} {look.size}"
    if flare := stock.used_again(purpose):
        flare.scale = flare[METADATA_KEY]["scale"] if look.template else [look.size or size] * 3
        return flare
    (flare,) = spawn(look, Role.FLARE, [impact.name], size, Curvature())
    stock.names[flare] = f"Impact {impact.name}"
    update_metadata(flare, purpose=purpose, scale=flare.scale[:])
    return flare


def _motion(row: Array, trail: Paths, search: Search, up: Array) -> Paths:
    """The keys of the flare of one IMPACT row, whose spot goes along `trail`."""
    since = trail["time"] - row["time"]
    start = keys(row["number"], row["time"], row["point"], IDENTITY)
    path = np.append(start, trail[(since > SHORTEST_GAP) & (since <= search.trail)])
    upright = Poses.of(np.zeros((1, 3)), orient_to_normals(row["normal"], up[None]))
    upright = upright.lift_and_roll(search.look.offset, search.look.roll)
    path["point"], path["turn"] = carried(path, upright.location, to_quaternions(upright.rotation))
    return path


def _key_motion(flare: Object, path: Paths) -> None:
    locations = path["point"]
    rotations = make_continuous(path["turn"].astype(float))
    flare.rotation_mode = "QUATERNION"
    flare.location = locations[0]
    flare.rotation_quaternion = rotations[0]
    moves = np.ptp(locations, axis=0).max() > 1e-6 * (1 + np.abs(locations).max())
    if moves or np.ptp(rotations, axis=0).max() > 1e-5:
        write_keys(flare, "location", path["time"], locations)
        write_keys(flare, "rotation_quaternion", path["time"], rotations)


def _key_life(flare: Object, impact: Impact, duration: float) -> None:
    flare["impact_frame"] = impact.frame
    flare["impact_projectile"] = impact.name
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
