"""What a volley is planned on: the shields, the chest and the guns on each frame, and the set."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import facing
from ...solvers.outlines import circle
from ...solvers.planning.volleys import burst_times, even_times, pick_landings
from ...solvers.vectors import length, unit
from ..blender.arrays import as_array, each_moved, matrix_now, moved
from ..blender.lookup import frames_per_second, mesh_of, require_finite
from ..core.choices import At, Rhythm
from ..core.stamps import STRENGTH, is_field, whole_of
from ..core.timeline import Job, walk
from ..core.visibility import Visibility, bodies, character_of, scenery
from ..impacts.found import Impact
from ..impacts.recipe import BODY, SCENERY
from ..impacts.records import artists_markers
from ..impacts.targets import TargetReader
from ..look.meshes import shape_of
from ..raycast.hits import raycast
from ..raycast.meshes import read_positions
from ..rigs.skeleton import Build
from ..rigs.sources import RayReader
from ..shields.objects import width_of
from ..shields.recipes import barriers_of
from ..volumes.kinds import solid_of
from .legs import FADE
from .recipe import AddedShot, VolleyRecipe

_LEAST_FACING = 0.35
"""The cosine of the flattest angle at which a shot still lands on a shield's front."""
_UP = 0.9
"""The Strength from which a shield is worth aiming at."""


@dataclass(frozen=True)
class Stage:
    build: Build
    frames: range
    barriers: list[Object]
    poses: Array
    """(frames, barriers, 4, 4)"""
    are_up: Array
    chests: Array
    """(frames, 2, 3)"""
    muzzles: Array
    """(frames, guns, 3)"""
    added_poses: list[Array]
    """Of each added shot's target, on its frame."""
    scenery: list[Object]
    ignored: list[Object]
    """The guns' own meshes."""

    @property
    def are_fields(self) -> Array:
        return np.array([is_field(obj) for obj in self.barriers], bool)

    def clearances(self, starts: Array, ends: Array) -> Array:
        """The share of each line that comes before any scenery, as that stands now."""
        starts, ends = np.broadcast_arrays(starts, ends)
        steps = (ends - starts).reshape(-1, 3)
        steps[~steps.any(axis=1), 2] = 1e-9
        hits = raycast(starts.reshape(-1, 3), steps, objects=self.scenery, backfaces=True)
        return np.minimum(hits.distance / length(steps.T), 1).reshape(starts.shape[:-1])

    def shield_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, barriers) for guns at `muzzles`, on some of the frames."""
        poses = self.poses[rows]
        fields = self.are_fields
        centres = poses[:, None, :, :3, 3]
        to_gun = unit((muzzles[:, :, None] - centres).T).T
        chances = (to_gun * unit(poses[:, None, :, :3, 2].T).T).sum(axis=-1)
        chances[..., fields] = 1
        chances = np.where(chances > _LEAST_FACING, chances, 0) * self.are_up[rows, None]
        for place in np.flatnonzero(fields).tolist():
            is_up = self.are_up[rows, place, None]
            chances[..., place] *= ~self._holds(place, rows, muzzles)
            covered = self._holds(place, rows, poses[:, :, :3, 3]) & is_up & ~fields
            chances *= ~covered[:, None]
        return chances * (self.clearances(centres, muzzles[:, :, None]) == 1)

    def body_chances(self, muzzles: Array, rows: slice = slice(None)) -> Array:
        """(frames, guns, 1)"""
        return (self.clearances(self.chests[rows, 1:], muzzles) == 1)[..., None] * 1.0

    def _holds(self, field: int, rows: slice, points: Array) -> Array:
        inverses = np.linalg.pinv(self.poses[rows, field])
        local = np.einsum("fij,fnj->fni", inverses[:, :3, :3], points) + inverses[:, None, :3, 3]
        solid = solid_of(self.barriers[field])
        return solid.holds(local.reshape(-1, 3).T / 1.001).reshape(points.shape[:2])


def reading_stage(recipe: VolleyRecipe, frames: range, added: Sequence[AddedShot]) -> Job[Stage]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    build = Build(recipe.character)
    own = barriers_of(recipe.character)
    reader = RayReader(recipe.guns, depsgraph)
    visibility = Visibility(own)
    samples = []
    added_poses = {}
    others = [obj for obj in scenery() if obj not in build.body]
    ignored = _meshes_of_guns(recipe, build, others, reader.read(depsgraph)[:, 0])

    def visit(frame: float, depsgraph: Depsgraph) -> None:
        for number, shot in enumerate(added):
            if shot.frame == frame:
                added_poses[number] = matrix_now(shot.target, depsgraph)
        if frame in frames:
            poses = as_array(obj.evaluated_get(depsgraph).matrix_world for obj in own)
            strong = np.array([obj.get(STRENGTH, 1) >= _UP for obj in own], bool)
            are_up = visibility.flags() & strong & (np.linalg.det(poses) != 0)
            samples.append((poses, are_up, build.chest(depsgraph), reader.read(depsgraph)[:, 0]))

    yield from walk(sorted({*frames, *(shot.frame for shot in added)}), visit)
    poses, are_up, chests, muzzles = map(np.array, zip(*samples, strict=True))
    require_finite(recipe.character, chests)
    in_order = [added_poses[number] for number in range(len(added))]
    standing = [obj for obj in others if obj not in ignored]
    return Stage(build, frames, own, poses, are_up, chests, muzzles, in_order, standing, ignored)


def _meshes_of_guns(
    recipe: VolleyRecipe, build: Build, others: list[Object], muzzles: Array
) -> list[Object]:
    """The guns, what they carry, and the turrets around them. A gun in the body is refused."""
    if not recipe.guns:
        return []
    depsgraph = bpy.context.evaluated_depsgraph_get()
    reader = TargetReader([*build.body, *others])
    chest = build.chest(depsgraph)
    meshes = set()
    in_body = length((muzzles - chest.mean(axis=0)).T) < 0.06 * build.stature
    for part, obstacle in reader.read(depsgraph).items():
        owner = reader.parts.owners[part]
        inside = obstacle.holds(muzzles)
        if owner in build.body:
            in_body |= inside
        elif inside.any() and not obstacle.holds(chest).any():
            meshes.add(owner)
    for gun, is_inside in zip(recipe.guns, in_body, strict=True):
        if is_inside or (gun.bone and gun.object == recipe.character):
            raise ShieldCastError(
                n_('The gun "{}" is inside "{}": move it out, or choose another gun'),
                gun.label,
                recipe.character.name,
            )
        if gun.object:
            meshes |= {
                gun.object,
                *gun.object.children_recursive,
                *bodies([character_of(gun.object)]),
            }
    return [obj for obj in others if obj in meshes]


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
        self._recipe = recipe
        self._stage = stage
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
        recipe = self._recipe
        stage = self._stage
        count = len(self.times)
        misses, at_body = (round(count * share) for share in (recipe.miss_share, recipe.body_share))
        if recipe.at == At.BODY:
            misses = 0
            at_body = count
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
                possible = chances(stage.muzzles) * self._in_time
                tries = _TRIES * (1 + 2 * (goal == MISS))
                shot, frame, gun, mark = pick_landings(
                    possible, self.times[shots], slack, tries, self._random
                ).T
                aims = np.zeros(len(shot), AIM)
                aims["shot"] = shots[shot]
                aims["goal"] = goal
                aims["gun"] = gun
                aims["landing"] = stage.frames[0] + frame - _LEAD
                aims["point"] = points(frame, stage.muzzles[frame, gun], mark)
                found.append(aims)
        return np.concatenate(found)

    def _times(self) -> Array:
        count = self._recipe.count
        frames = self._stage.frames
        first = int(self._in_time.any(axis=(1, 2)).argmax())
        last = len(frames) - 1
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
        stage = self._stage
        points = np.empty((len(frames), 3))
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
        inverses = np.linalg.inv(poses)
        solid = solid_of(volume)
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
        stage = self._stage
        count = len(frames)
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
        point = moved(pose, np.array(shot.point))
        row = np.clip(shot.frame - stage.frames[0], 0, len(stage.frames) - 1)
        facings = unit((stage.muzzles[row] - point).T).T @ pose[:3, :3] @ shot.normal
        aims[number] = [
            (first_number + number, ADDED, gun, shot.frame - _LEAD, point)
            for gun in np.argsort(-facings)
        ]
    return aims.ravel()


def lands_well(aim: Any, impacts: Sequence[Impact], stage: Stage) -> bool:
    """Whether a try did what it was for, going by all of its impacts."""
    first = next(iter(impacts), None)
    goal = aim["goal"]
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
