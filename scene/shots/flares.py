"""Flares, the objects that mark impacts: they pop in, ride on the target, and fade."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.orientation import continuous, facing, quaternions
from ...solvers.quaternions import IDENTITY, product, turned
from ..blender.keys import CONSTANT, LINEAR, write_keys
from ..model.limits import MOST_FLARES
from ..model.migrations import Entries
from ..model.poses import Poses
from ..model.stamps import Role, restamp
from ..model.values import Look
from ..reading.timeline import seen_at
from ..results.objects import bend_for, spawn
from ..results.shapes import Curve
from ..targets.kinds import kind_of
from .aftermath import Riders, spots_on
from .courses import in_order
from .moments import Moment

_FULL_SIZE_SHARE = 0.5
"""The part of its life for which a flare is at full size."""


@dataclass(frozen=True)
class Impact:
    projectile: Object
    """The shot, or the emitter or node object that it comes from."""
    target: Object
    kind: str
    """SHIELD, CYLINDER, SPHERE, BODY or SCENERY."""
    frame: float
    location: Array
    """On the target's surface. The shot's centre is one radius from it, along the normal."""
    normal: Array
    index: int | None = None
    """A particle's index, or a node point's id."""
    name: str = ""
    """The shot's, as in "Arrow" or "Emitter #12"."""


class FlareTracks:
    """Follows each struck spot on whole frames, for as long as its flare lasts."""

    def __init__(self, duration: float) -> None:
        self._duration, self._riders = duration, Riders()
        self._keys: list[tuple[int, float]] = []
        self._ends = np.empty(0)

    def add(self, strikes: Array) -> None:
        """With no turn of their own, so their knots tell how far the spot has turned since."""
        if not (self._duration and len(strikes)) or len(self._keys) > MOST_FLARES:
            return
        numbers = len(self._keys) + np.arange(len(strikes))
        spots = spots_on(strikes["corners"], strikes["contact"])
        self._riders.add(strikes, spots, np.tile(IDENTITY, (len(strikes), 1)), numbers)
        self._keys += zip(strikes["shot"].tolist(), strikes["time"].tolist(), strict=True)
        self._ends = np.append(self._ends, strikes["time"] + self._duration + 1)

    def follow(self, moment: Moment) -> None:
        if not moment.time % 1 and 0 < len(self._keys) <= MOST_FLARES:
            self._riders.follow(moment, moment.time < self._ends)

    def of(self, strikes: Array) -> list[Array]:
        """For each strike, its KNOT rows."""
        rows, number_of = in_order(self._riders.knots), {key: n for n, key in enumerate(self._keys)}
        tracks = np.split(rows, rows["shot"].searchsorted(np.arange(1, len(self._keys) + 1)))
        keys = zip(strikes["shot"].tolist(), strikes["time"].tolist(), strict=True)
        return [tracks[number_of.get(key, -1)] for key in keys]


def spawn_flares(
    impacts: Sequence[Impact], tracks: Sequence[Array], look: Look, duration: float
) -> list[Object]:
    flares: dict[int, Object] = {}
    depsgraph, rows_on = bpy.context.evaluated_depsgraph_get(), defaultdict(list)
    for row, impact in enumerate(impacts):
        rows_on[impact.target].append(row)
    fits = {target: kind_of(target).flare_fit(target, depsgraph) for target in rows_on}
    for target, rows in rows_on.items():
        (size, radius, up), domed = fits[target], kind_of(target).DOMED
        # A cylinder's caps are flat.
        is_curved = {row: domed or abs(impacts[row].normal @ up) < 0.5 for row in rows}
        for curved in (True, False):
            group = [row for row in rows if is_curved[row] == curved]
            curve = Curve(bend_for(look, size, radius) * curved, domed)
            made = spawn(look, Role.FLARE, [impacts[row].name for row in group], size, curve)
            for row, flare in zip(group, made, strict=True):
                flares[row] = flare
                _key_motion(flare, impacts[row], tracks[row], up, look)
                _key_life(flare, impacts[row], duration)
    return [flares[row] for row in range(len(impacts))]


def add_markers(impacts: Sequence[Impact], flares: Sequence[Object]) -> list[Entries]:
    """Returns their names and frames."""
    timeline, added = bpy.context.scene.timeline_markers, []
    for impact in impacts:
        marker = timeline.new(
            f"{impact.name} > {impact.target.name}", frame=round(seen_at(impact.frame))
        )
        added.append({"name": marker.name, "frame": marker.frame})
    for flare, marker in zip(flares, added, strict=False):
        restamp(flare, marker=marker)
    return added


def _key_motion(flare: Object, impact: Impact, track: Array, up: Array, look: Look) -> None:
    upright = Poses.of(np.zeros((1, 3)), facing(impact.normal[None], up)).adjusted(
        look.offset, look.roll
    )
    times = np.append(impact.frame, track["time"])
    turns = np.concatenate([[IDENTITY], track["turn"]])
    spots = np.concatenate([[impact.location], track["point"]])
    locations = spots + turned(turns, upright.location)
    rotations = continuous(product(turns, quaternions(upright.rotation).repeat(len(times), axis=0)))
    flare.rotation_mode = "QUATERNION"
    flare.location, flare.rotation_quaternion = locations[0], rotations[0]
    if (
        np.ptp(spots, axis=0).max() > 1e-6 * (1 + np.abs(spots).max())
        or np.ptp(rotations, axis=0).max() > 1e-5
    ):
        write_keys(flare, "location", times, locations)
        write_keys(flare, "rotation_quaternion", times, rotations)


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
