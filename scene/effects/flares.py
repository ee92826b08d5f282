"""Flares, the objects that mark impacts: they pop in, ride on the target, and fade."""

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.orientation import continuous, facing, quaternions
from ...solvers.quaternions import IDENTITY
from ..blender.animation import CONSTANT, LINEAR, write_keys
from ..blender.data import set_colour
from ..core.choices import NO_OBJECT, Spawn
from ..core.stamps import Role, restamp, role_of, whole_of
from ..core.values import Outcome, Poses
from ..impacts.found import Found, Impact
from ..impacts.onward import carried
from ..impacts.recipe import Search
from ..look.meshes import Curve
from ..shields.objects import bend_for, remove_made, spawn
from ..shots.base import SHORTEST_GAP, Paths, by_shot, in_order, keys
from ..volumes.kinds import kind_of
from .base import Output, colour_now, flash_tint, made_by, room_for, too_many
from .markers import marker_for

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


class Flares(Output):
    def trail(self, search: Search) -> float:
        return search.duration + 1 if search.ride and search.look.spawn not in NO_OBJECT else 0

    def write(self, found: Found) -> Outcome | None:
        search = found.search
        impacts = found.impacts
        if search.look.spawn in NO_OBJECT:
            return None
        if refusal := too_many(found):
            return refusal
        flares = _spawn(found)
        motions = _motions(found, flares, self.trail(search))
        glows = search.look.glow * room_for(found)
        for (flare, _), impact, motion, glow in zip(flares, impacts, motions, glows, strict=True):
            restamp(
                flare, search=search.name, marker=marker_for(impact) if search.markers else None
            )
            _key_motion(flare, motion)
            _key_life(flare, impact, search.duration)
            if search.look.spawn == Spawn.SHIELD:
                set_colour(flare, colour_now(flash_tint(search.look, impact)))
                flare["glow"] = float(glow)
        return Outcome(tuple(flare for flare, _ in flares), "")

    def clear(self, name: str) -> None:
        remove_made([flare for flare in made_by(name, Role.FLARE) if not flare.override_library])

    def exported(self) -> list[Object]:
        return [obj for obj in bpy.context.scene.objects if role_of(whole_of(obj)) == Role.FLARE]


def _spawn(found: Found) -> list[tuple[Object, Array]]:
    """For each impact: its flare, and the way that is up on its target."""
    look = found.search.look
    impacts = found.impacts
    flares = {}
    depsgraph = bpy.context.evaluated_depsgraph_get()
    by_target = found.by_target()
    fits = {target: kind_of(target).flare_fit(target, depsgraph) for target in by_target}
    for target, rows in by_target.items():
        (size, radius, up) = fits[target]
        domed = kind_of(target).DOMED
        # A cylinder's caps are flat.
        is_curved = {row: domed or abs(impacts[row].normal @ up) < 0.5 for row in rows}
        for curved in (True, False):
            group = [row for row in rows if is_curved[row] == curved]
            curve = Curve(bend_for(look, size, radius) * curved, domed)
            made = spawn(look, Role.FLARE, [impacts[row].name for row in group], size, curve)
            flares |= {row: (flare, up) for row, flare in zip(group, made, strict=True)}
    return [flares[row] for row in range(len(impacts))]


def _motions(found: Found, flares: list[tuple[Object, Array]], frames: float) -> list[Paths]:
    """For each impact, its flare's keys over so many `frames`."""
    rows = found.rows
    look = found.search.look
    if not len(rows):
        return []
    path = keys(np.arange(len(rows)), rows["time"], rows["point"], IDENTITY)
    later = found.trails.copy()
    later["shot"] = rows["number"].argsort()[later["shot"]]
    since = later["time"] - path["time"][later["shot"]]
    path = in_order([path, later[(since > SHORTEST_GAP) & (since <= frames)]])
    rotations = facing(rows["normal"], np.array([up for _, up in flares]))
    upright = Poses.of(np.zeros((len(rows), 3)), rotations)
    upright = upright.adjusted(look.offset, look.roll)
    offsets = upright.location[path["shot"]]
    turns = quaternions(upright.rotation)[path["shot"]]
    path["point"], path["turn"] = carried(path, offsets, turns)
    return by_shot(path)


def _key_motion(flare: Object, path: Paths) -> None:
    locations = path["point"]
    rotations = continuous(path["turn"].astype(float))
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
