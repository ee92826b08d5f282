"""Aiming a volley. Each shot gets a spare, and the search then shows which of them land well."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.orientation import facing
from ....solvers.outlines import circle
from ....solvers.planning.volleys import burst_times, even_times, pick_landings
from ....solvers.vectors import length, unit
from ...blender.arrays import each_moved, moved
from ...blender.lookup import frames_per_second, mesh_of
from ...model.choices import At, Rhythm
from ...model.stamps import is_field, whole_of
from ...reading.meshes import read_positions
from ...results.shapes import shape_of
from ...results.sizes import width_of
from ...targets.kinds import solid_of
from ..found import Impact
from ..legs import FADE
from ..recipe import BODY, SCENERY
from ..records import artists_markers
from .recipe import AddedShot, VolleyRecipe
from .stage import Stage

SHIELD_SHOT, BODY_SHOT, MISS, ADDED = range(4)
AIM = np.dtype(
    [("shot", int), ("goal", int), ("gun", int), ("landing", float), ("point", float, 3)]
)
"""One try at a shot. The tries of a shot are in a row, the best first."""

_TRIES = 2
_LEAD = 0.005
"""A shot lands this much before its frame, so that the frame shows the hit."""
_MIDDLE = 0.3
"""Shots land this near the middle of a shield, as a share of its width."""
_BURST_GAP = 0.1
"""In seconds."""


class Aimer:
    def __init__(self, recipe: VolleyRecipe, stage: Stage, speed: float) -> None:
        """`speed` is in units a frame."""
        self._recipe, self._stage = recipe, stage
        self._random = np.random.default_rng(recipe.seed)
        flights = length((stage.muzzles - stage.chests[:, 1:]).T).T / speed
        self._in_time = (flights + _LEAD <= np.arange(len(stage.frames))[:, None])[..., None]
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
        self.times = self._times()
        """In frames from the first."""

    def tries(self) -> Array:
        recipe, stage, count = self._recipe, self._stage, len(self.times)
        misses, at_body = (round(count * share) for share in (recipe.miss_share, recipe.body_share))
        if recipe.at == At.BODY:
            misses, at_body = 0, count
        goals = np.repeat([MISS, BODY_SHOT, SHIELD_SHOT], [misses, at_body, count])[:count]
        goals = self._random.permutation(goals)
        slack = (
            0
            if recipe.rhythm == Rhythm.MARKERS
            else max(np.median(np.diff(self.times, prepend=0)), 1)
        )
        found = [np.empty(0, AIM)]
        for goal, chances, points in (
            (SHIELD_SHOT, stage.shield_chances, self._on_barriers),
            (BODY_SHOT, stage.body_chances, self._in_the_chest),
            (MISS, stage.body_chances, self._beside_the_body),
        ):
            if len(shots := np.flatnonzero(goals == goal)):
                possible, tries = (
                    chances(stage.muzzles) * self._in_time,
                    _TRIES * (1 + 2 * (goal == MISS)),
                )
                shot, frame, gun, mark = pick_landings(
                    possible, self.times[shots], slack, tries, self._random
                ).T
                aims = np.zeros(len(shot), AIM)
                aims["shot"], aims["goal"], aims["gun"] = shots[shot], goal, gun
                aims["landing"], aims["point"] = (
                    stage.frames[0] + frame - _LEAD,
                    points(frame, stage.muzzles[frame, gun], mark),
                )
                found.append(aims)
        return np.concatenate(found)

    def _times(self) -> Array:
        count, frames = self._recipe.count, self._stage.frames
        first, last = int(self._in_time.any(axis=(1, 2)).argmax()), len(frames) - 1
        # The last hit gets time to be seen.
        last -= min(FADE, (last - first) // 8)
        if self._recipe.rhythm == Rhythm.EVEN:
            return even_times(count, first, last, self._random)
        if self._recipe.rhythm == Rhythm.BURSTS:
            return burst_times(count, first, last, _BURST_GAP * frames_per_second(), self._random)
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
        stage, points = self._stage, np.empty((len(frames), 3))
        for mark, barrier in enumerate(stage.barriers):
            rows = marks == mark
            poses = stage.poses[frames[rows], mark]
            if is_field(barrier):
                local = self._on_field(barrier, poses, muzzles[rows], stage.chests[frames[rows], 1])
            else:
                local = self._random.choice(_spots_of(barrier), rows.sum())
            points[rows] = each_moved(poses, local)
        return points

    def _on_field(self, volume: Object, poses: Array, muzzles: Array, chests: Array) -> Array:
        """Where a shot at about the chest comes in, by bisection."""
        inverses, solid = np.linalg.inv(poses), solid_of(volume)
        halves = np.ptp(solid.bounds, axis=0) / 2
        inner = each_moved(inverses, chests) / halves
        inner = inner * 0.3 / np.maximum(length(inner.T), 0.3)[:, None]
        inner = (inner + self._random.uniform(-0.3, 0.3, inner.shape)) * halves
        return solid.bisect(each_moved(inverses, muzzles).T, inner.T, 1e-6).location

    def _in_the_chest(self, frames: Array, muzzles: Array, marks: Array) -> Array:
        bottom, top = self._stage.chests[frames].transpose(1, 0, 2)
        points = bottom + (top - bottom) * self._random.uniform(0.1, 0.8, (len(frames), 1))
        return points + self._random.uniform(-0.02, 0.02, points.shape) * self._stage.build.stature

    def _beside_the_body(self, frames: Array, muzzles: Array, marks: Array) -> Array:
        stage, count = self._stage, len(frames)
        chests = stage.chests[frames, 1]
        across, up, _ = facing(chests - muzzles).transpose(2, 0, 1)
        angles = self._random.uniform(0, math.pi, (count, 1))
        # Clear of the head, or of a force field that is up.
        radii = (
            np.linalg.norm(stage.poses[frames][:, :, :3, :3], axis=2).max(axis=2)
            * stage.are_up[frames]
        )
        gaps = np.max(1.3 * radii[:, stage.are_fields], axis=1, initial=0.25 * stage.build.stature)
        gaps = gaps[:, None] * self._random.uniform(1, 1.5, (count, 1))
        return chests + (across * np.cos(angles) + up * np.sin(angles)) * gaps


def _spots_of(shield: Object) -> Array:
    """(N, 3) about its middle, in its own space."""
    if shape_of(shield):
        points = read_positions(mesh_of(shield)).astype(float)
        return points[np.hypot(points[:, 0], points[:, 1]) < _MIDDLE]
    width = width_of(shield) / (abs(shield.scale.x) or 1)
    return np.concatenate([circle(12) * share * width for share in (0.05, 0.15)])


def added_tries(stage: Stage, added: Sequence[AddedShot], first_number: int) -> Array:
    """Each is tried from every gun, the one that faces it best first."""
    guns = stage.muzzles.shape[1]
    aims = np.zeros((len(added), guns), AIM)
    for number, (shot, pose) in enumerate(zip(added, stage.added_poses, strict=True)):
        point, row = (
            moved(pose, np.array(shot.point)),
            np.clip(shot.frame - stage.frames[0], 0, len(stage.frames) - 1),
        )
        facings = unit((stage.muzzles[row] - point).T).T @ pose[:3, :3] @ shot.normal
        aims[number] = [
            (first_number + number, ADDED, gun, shot.frame - _LEAD, point)
            for gun in np.argsort(-facings)
        ]
    return aims.ravel()


def lands_well(aim: Any, impacts: Sequence[Impact], stage: Stage) -> bool:
    """Whether a try did what it was for, going by all of its impacts."""
    first, goal = next(iter(impacts), None), aim["goal"]
    is_cut_short = first is not None and first.kind == SCENERY and first.frame < aim["landing"]
    if goal == BODY_SHOT:
        return not is_cut_short
    if goal == MISS:
        return not is_cut_short and all(impact.kind == SCENERY for impact in impacts)
    if not first:
        return False
    if goal == ADDED:
        return math.dist(first.location, aim["point"]) < 0.02 * stage.build.stature
    barrier = whole_of(first.target)
    if barrier not in stage.barriers or any(impact.kind == BODY for impact in impacts):
        return False
    row = np.clip(round(first.frame) - stage.frames[0], 0, len(stage.frames) - 1)
    pose = stage.poses[row, stage.barriers.index(barrier)]
    outward = first.location - pose[:3, 3] if is_field(barrier) else pose[:3, 2]
    return abs(first.frame - aim["landing"]) < 0.5 and bool(first.normal @ unit(outward) > 0.3)
