"""Tries at each shot of a volley. This is the one place where chance comes in."""

import math

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.orientation import orient_to_normals
from ....solvers.outlines import make_circle
from ....solvers.vectors import length, transform_each
from ....solvers.volley.planning import burst_times, even_times, pick_landings
from ....solvers.volumes.solids import Solid, combine_solids
from ...common.choices import At, Rhythm
from ...common.lookup import get_frame_rate, get_mesh
from ...common.metadata import is_field
from ...raycast.meshes import read_positions
from ...shields.look.meshes import find_shield_shape
from ...shields.objects import measure_result_width
from ..impacts.records import artists_markers
from .aim import LEAD
from .bolts import fade_frames
from .scores import ARMS, body_chances, shield_chances
from .settings import VolleySettings
from .shots import A_MISS, AT_A_SHIELD, AT_THE_BODY
from .stage import Stage

TRY = np.dtype(
    [*((name, int) for name in ("shot", "goal", "gun", "row", "mark")), ("point", float, 3)]
)
"""The tries of a shot are in a row, the best first. `mark` is as in the chances."""
_TRIES = 2
_MIDDLE = 0.3
"""Shots land this near the middle of a shield, as a share of its width."""
_BURST_GAP = 0.1
"""In seconds."""


class Dealer:
    def __init__(self, recipe: VolleySettings, stage: Stage, muzzles: Array, speed: float) -> None:
        """`speed` is in units a frame."""
        self._recipe = recipe
        self._stage = stage
        self._muzzles = muzzles
        self._random = np.random.default_rng(recipe.seed)
        flights = length((muzzles[:, :, None] - stage.chests[:, None, :, 1]).T).T / speed
        self._in_time = flights + LEAD <= np.arange(len(stage.frames))[:, None, None]
        """(frames, guns, characters)"""
        if not self._in_time.any():
            raise ShieldCastError(
                n_(
                    "Frames {}-{} are too few for a flight of {:.0f}: "
                    "lengthen the range, raise the speed, or bring the guns nearer"
                ),
                stage.frames[0],
                stage.frames[-1],
                math.ceil(flights.min()),
            )
        at_bodies = body_chances(stage, muzzles)
        # Every gun fires, each at its own best moments.
        at_bodies /= at_bodies.max(axis=0).max(axis=1, keepdims=True).clip(1e-9)
        self._at_bodies = at_bodies * self._in_time.repeat(ARMS, axis=2)
        self._at_shields = shield_chances(stage, muzzles) * self._in_time[..., stage.owners]
        self.times = self._times()
        """In frames from the first."""

    def tries(self) -> Array:
        recipe = self._recipe
        count = len(self.times)
        misses, at_body = (round(count * share) for share in (recipe.miss_share, recipe.body_share))
        if recipe.at == At.BODY:
            misses = 0
            at_body = count
        goals = np.repeat([A_MISS, AT_THE_BODY, AT_A_SHIELD], [misses, at_body, count])[:count]
        goals = self._random.permutation(goals)
        slack = (
            0
            if recipe.rhythm == Rhythm.MARKERS
            else max(np.median(np.diff(self.times, prepend=0)), 1)
        )
        found = [np.empty(0, TRY)]
        for goal, chances, points in (
            (AT_A_SHIELD, self._at_shields, self._on_barriers),
            (AT_THE_BODY, self._at_bodies, self._in_the_chest),
            (A_MISS, self._at_bodies, self._beside_the_body),
        ):
            if len(shots := np.flatnonzero(goals == goal)):
                tries = _TRIES * (1 + 2 * (goal == A_MISS))
                shot, frame, gun, mark = pick_landings(
                    chances, self.times[shots], slack, tries, self._random
                ).T
                own = np.zeros(len(shot), TRY)
                own["shot"] = shots[shot]
                own["goal"] = goal
                own["gun"] = gun
                own["row"] = frame
                own["mark"] = mark
                own["point"] = points(frame, self._muzzles[frame, gun], mark)
                found.append(own)
        return np.concatenate(found)

    def _times(self) -> Array:
        count = self._recipe.count
        frames = self._stage.frames
        chances = self._at_bodies if self._recipe.at == At.BODY else self._at_shields
        usable = np.flatnonzero(chances.any(axis=(1, 2)))
        if len(usable) < count:
            usable = np.flatnonzero(self._in_time.any(axis=(1, 2)))
        # The last hit gets time to be seen.
        ending = min(round(fade_frames()), (len(frames) - 1 - usable[0]) // 8)
        usable = usable[usable < max(len(frames) - ending, usable[0] + 1)]
        places = np.arange(len(usable))
        if self._recipe.rhythm == Rhythm.EVEN:
            return np.interp(even_times(count, 0, places[-1], self._random), places, usable)
        if self._recipe.rhythm == Rhythm.BURSTS:
            gap = _BURST_GAP * get_frame_rate()
            return np.interp(burst_times(count, 0, places[-1], gap, self._random), places, usable)
        if not (marked := [frame for frame in artists_markers() if frame in frames]):
            raise ShieldCastError(
                n_(
                    "There is no timeline marker on frames {}-{}: "
                    "press M in the timeline, or choose another rhythm"
                ),
                frames[0],
                frames[-1],
            )
        return np.array(marked[:count], float) - frames[0]

    def _on_barriers(self, frames: Array, muzzles: Array, marks: Array) -> Array:
        stage = self._stage
        points = np.empty((len(frames), 3))
        for mark, barrier in enumerate(stage.barriers):
            rows = marks == mark
            poses = stage.poses[frames[rows], mark]
            if is_field(barrier):
                solid = combine_solids(stage.take.solids[barrier][frames[rows]])
                chests = stage.chests[frames[rows], stage.owners[mark], 1]
                local = self._on_field(solid, poses, muzzles[rows], chests)
            else:
                local = self._random.choice(_spots_of(barrier), rows.sum())
            points[rows] = transform_each(poses, local)
        return points

    def _on_field(self, solid: Solid, poses: Array, muzzles: Array, chests: Array) -> Array:
        """Where a shot at about the chest comes in, by bisection."""
        inverses = np.linalg.inv(poses)
        centres = solid.centre.T
        halves = np.ptp(solid.bounds, axis=0).T / 2
        inner = (transform_each(inverses, chests) - centres) / halves
        inner = inner * 0.3 / np.maximum(length(inner.T), 0.3)[:, None]
        inner = centres + (inner + self._random.uniform(-0.3, 0.3, inner.shape)) * halves
        return solid.bisect(transform_each(inverses, muzzles).T, inner.T, 1e-6).location

    def _in_the_chest(self, frames: Array, muzzles: Array, marks: Array) -> Array:
        bottom, top = self._stage.chests[frames, marks // ARMS].transpose(1, 0, 2)
        points = bottom + (top - bottom) * self._random.uniform(0.1, 0.8, (len(frames), 1))
        return (
            points
            + self._random.uniform(-0.02, 0.02, points.shape)
            * self._stage.statures[marks // ARMS, None]
        )

    def _beside_the_body(self, frames: Array, muzzles: Array, marks: Array) -> Array:
        stage = self._stage
        count = len(frames)
        members = marks // ARMS
        chests = stage.chests[frames, members, 1]
        across, up, _ = orient_to_normals(chests - muzzles).transpose(2, 0, 1)
        angles = self._random.uniform(0, math.pi, (count, 1))
        # Clear of the head, or of a force field that is up.
        radii = (
            np.linalg.norm(stage.poses[frames][:, :, :3, :3], axis=2).max(axis=2)
            * stage.are_up[frames]
        )
        radii *= stage.are_fields & (stage.owners == members[:, None])
        gaps = np.maximum(1.3 * radii.max(axis=1, initial=0), 0.25 * stage.statures[members])
        gaps = gaps[:, None] * self._random.uniform(1, 1.5, (count, 1))
        return chests + (across * np.cos(angles) + up * np.sin(angles)) * gaps


def _spots_of(shield: Object) -> Array:
    """(N, 3) about its middle, in its own space."""
    if find_shield_shape(shield):
        points = read_positions(get_mesh(shield)).astype(float)
        return points[np.hypot(points[:, 0], points[:, 1]) < _MIDDLE]
    width = measure_result_width(shield) / (abs(shield.scale.x) or 1)
    return np.concatenate([make_circle(12) * share * width for share in (0.05, 0.15)])
