"""Choosing the steps to test: which legs come near which obstacles, and in which substeps.

Within a step the shot and every vertex move in straight lines. A straight leg at a still obstacle
is exact in one step. All else gets substeps, but only those in which the two are near, as each
costs a pose of the scene.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array
from .boxes import BULGE, Boxes, Moves, are_crossed, grow_boxes, measure_boxes, sweep_boxes
from .jumps import split_at_jumps
from .legs import ShotMotion, as_moves
from .obstacles import PROBES, MeshObstacle, Obstacle, Parts
from .rules import Rules
from .targets import Targets, group_rows

_SMALL_FOR_A_TARGET = 0.01
"""As a share of its size: no jump."""
_SMALL_FOR_A_SHOT = 1e-4
_VERTICES_OF_A_SKIN = 2000
"""A smaller mesh is as quickly tested as put off."""
_CROWD = 32
"""With more legs than this at one obstacle, some are near it in every substep."""
_PAIRS_AT_ONCE = 100_000
_ABSENT = np.full((PROBES, 3), np.nan)


class Step(NamedTuple):
    """Some legs, and one instance of a target, between two times."""

    rows: Array
    start: float
    end: float
    target: int
    instance: int
    before: Obstacle
    after: Obstacle


class Nearness(NamedTuple):
    """Pairs of a leg and a moving target that it may meet."""

    rows: Array
    targets: Array
    spin_substeps: Array


def find_near_moving(scene: Targets, moving: Array, legs: Array) -> Nearness:
    """Pair the legs with the `moving` targets whose reach they enter. Their frames are surveyed."""
    frames, frame_rows = np.unique(legs["frame"], return_inverse=True)
    reach = scene.reach_on(frames, moving)
    moves = as_moves(legs)
    pairs = [(np.empty(0, int),) * 3]
    at_once = max(_PAIRS_AT_ONCE // max(len(legs), 1), 1)
    for first in range(0, len(moving), at_once):
        count = min(at_once, len(moving) - first)
        rows, columns = np.divmod(np.arange(len(legs) * count), count)
        columns += first
        is_near = are_crossed(reach.boxes[:, :, frame_rows[rows], columns], moves.pick(rows))
        rows = rows[is_near]
        columns = columns[is_near]
        pairs.append((rows, moving[columns], reach.spin_substeps[frame_rows[rows], columns]))
    return Nearness(*map(np.concatenate, zip(*pairs, strict=True)))


class StepFinder:
    """Finds the steps for one batch of legs."""

    def __init__(self, scene: Targets, rules: Rules, motion: ShotMotion, legs: Array) -> None:
        self._scene = scene
        self._rules = rules
        self._motion = motion
        self._legs = legs
        self._moves = as_moves(legs)
        self._substeps = 1 if rules.is_rough else rules.substeps
        self._near_skins: list[tuple[int, int, int, Array, Obstacle, Obstacle]] = []
        """What is left for `find_at_skins`: a target, its instance, a frame, legs and two poses."""

    def find_at_still(self, still: Array, boxes: Boxes) -> Iterator[Step]:
        """Yield the steps at targets that do not move, which have these `boxes`.

        A step with NaN for its times stands for the whole of each of its legs.
        """
        near_rows, columns = boxes.find_pairs(self._moves)
        self._scene.load_still(np.unique(still[columns]))
        for target, rows in group_rows(still[columns], near_rows):
            parts = self._scene.parts_at(target, 0)
            near_instances = [(0, rows)]
            if parts.count != 1:
                near_instances = self._group_by_instance(parts.searchable, rows)
            for instance, near in near_instances:
                obstacle = parts.get(instance)
                assert obstacle
                yield from self._find_at_resting(target, instance, obstacle, near)

    def find_at_moving(self, near: Nearness) -> Iterator[Step]:
        """Yield the steps at moving targets, in order of time so that poses serve several.

        It leaves out those at large or subdivided meshes that deform: see `find_at_skins`.
        """
        count = len(self._scene.is_moving)
        keys = self._legs["frame"][near.rows] * count + near.targets
        for key, pairs in group_rows(keys, np.arange(len(keys))):
            frame, target = divmod(key, count)
            spin_substeps = 0 if self._substeps == 1 else int(near.spin_substeps[pairs[0]])
            yield from self._find_on_frame(target, frame, near.rows[pairs], spin_substeps)

    def find_at_skins(self, last_times: Array) -> Iterator[Step]:
        """Yield the steps that `find_at_moving` left out, up to each leg's time in `last_times`."""
        for target, instance, frame, rows, before, after in self._near_skins:
            is_near = self._find_near_substeps(before, after, rows, last_times[rows] - frame)
            yield from self._find_substeps(target, instance, frame, rows, is_near)

    def _group_by_instance(self, boxes: Boxes, rows: Array) -> Iterator[tuple[int, Array]]:
        near_rows, instances = boxes.find_pairs(self._moves.pick(rows))
        return group_rows(instances, rows[near_rows])

    def _find_on_frame(
        self, target: int, frame: int, rows: Array, spin_substeps: int
    ) -> Iterator[Step]:
        earlier = self._scene.outline_at(target, frame)
        later = self._scene.outline_at(target, frame + 1)
        count = max(earlier.count, later.count)
        if spin_substeps:
            for instance in range(count):
                substeps = max(spin_substeps, self._substeps)
                is_near = np.ones((len(rows), substeps), bool)
                yield from self._find_substeps(target, instance, frame, rows, is_near)
            return
        near_instances = [(0, rows)]
        if count != 1:
            near_instances = self._group_by_instance(Boxes(_sweep_instances(earlier, later)), rows)
        for instance, near in near_instances:
            before: Any = earlier.get(instance)
            after: Any = later.get(instance)
            if not (before and after and after.continues(before)):
                # Where a part came, went or was rebuilt, only substeps tell when.
                is_near = np.ones((len(near), self._substeps), bool)
            elif after.equals(before):
                self._scene.resplit(target, frame)
                resting: Any = self._scene.parts_at(target, frame).get(instance)
                yield from self._find_at_resting(target, instance, resting, near)
                continue
            elif _is_skin(before, after):
                self._near_skins.append((target, instance, frame, near, before, after))
                continue
            else:
                is_near = self._find_near_substeps(before, after, near)
            yield from self._find_substeps(target, instance, frame, near, is_near)

    def _find_at_resting(
        self, target: int, instance: int, obstacle: Obstacle, rows: Array
    ) -> Iterator[Step]:
        needs_substeps = self._legs["is_curved" if self._substeps > 1 else "may_jump"][rows]
        if not needs_substeps.all():
            yield Step(rows[~needs_substeps], np.nan, np.nan, target, instance, obstacle, obstacle)
        rows = rows[needs_substeps]
        if not len(rows):
            return
        is_near = self._find_near_substeps(obstacle, obstacle, rows)
        for frame, picks in group_rows(self._legs["frame"][rows], np.arange(len(rows))):
            yield from self._find_substeps(
                target, instance, frame, rows[picks], is_near[picks], obstacle
            )

    def _find_near_substeps(
        self, before: Any, after: Any, rows: Array, last_shares: Array | None = None
    ) -> Array:
        """Return (legs, substeps) flags for where a leg is near the obstacle's way.

        `last_shares` says for each leg how far into the frame it gets before something stops it.
        """
        count = self._substeps
        # With one step there is no pose to spare, and the exact test is as quick.
        if before is not after and not after.margin and (count == 1 or len(rows) > _CROWD):
            return np.ones((len(rows), count), bool)
        starts, ends, radii, spans = self._moves.pick(rows)
        shares = np.arange(count + 1) / count
        points = starts[:, None] + (ends - starts)[:, None] * shares[:, None]
        pieces = Moves(
            points[:, :-1].reshape(-1, 3), points[:, 1:].reshape(-1, 3), radii.repeat(count), spans
        )
        is_flown = (spans[:, :1] < shares[1:]) & (spans[:, 1:] > shares[:-1])
        if last_shares is not None:
            is_flown &= shares[:-1] <= last_shares[:, None]
        pieces = pieces._replace(spans=spans.repeat(count, axis=0))
        is_near = np.zeros((len(rows), count), bool)
        is_near[is_flown] = after.are_near(before, pieces.pick(is_flown.ravel()))
        # A shot that jumps is not where its straight line is at that time.
        may_jump = self._legs["may_jump"][rows]
        is_near[may_jump] = is_near[may_jump].any(axis=1, keepdims=True)
        return is_near

    def _find_substeps(
        self,
        target: int,
        instance: int,
        frame: int,
        rows: Array,
        is_near: Array,
        resting: Obstacle | None = None,
    ) -> Iterator[Step]:
        """Yield a step for each column of `is_near` that has a flag, split at any jump."""

        def obstacle_at(time: float) -> Any:
            return resting or self._scene.parts_at(target, time).get(instance)

        def outline_at(time: float) -> Any:
            return resting or self._scene.outline_at(target, time).get(instance)

        count = is_near.shape[1]
        split_like = resting
        for substep in np.flatnonzero(is_near.any(axis=0)).tolist():
            times = frame + substep / count, frame + (substep + 1) / count
            near = rows[is_near[:, substep]]
            if not split_like and not self._rules.is_rough:
                posed_time = times[1] if times[1] % 1 else times[0]
                split_like = obstacle_at(posed_time)
                self._scene.resplit(target, posed_time)
            for start, end, kept, has_jumped in self._split_step(
                outline_at, resting is None, frame, times, near
            ):
                before = obstacle_at(start)
                after = obstacle_at(end)
                if not after or not len(kept):
                    continue
                _share_triangles(after, split_like)
                # One that is new, was rebuilt or jumped counts as still.
                if has_jumped or not before or not after.continues(before):
                    before = after
                yield Step(kept, start, end, target, instance, before, after)

    def _split_step(
        self, obstacle_at: Any, may_move: bool, frame: int, times: tuple[float, float], rows: Array
    ) -> Iterator[tuple[float, float, Array, bool]]:
        """Yield each part's times, the legs that do not jump in it, and if the obstacle does."""
        start, end = times
        watched = np.flatnonzero(self._legs["may_jump"][rows])
        if not (may_move or len(watched)):
            yield start, end, rows, False
            return
        shots = self._legs["shot"][rows[watched]]

        def probes_at(time: float) -> Array:
            obstacle = obstacle_at(time)
            probes = obstacle.probes if obstacle else _ABSENT
            if len(shots):
                points = self._motion.points_at(shots, np.full(len(shots), time))
                probes = np.concatenate([probes, points])
            return np.where(np.isinf(probes), np.nan, probes)

        # The rest of the frame shows the usual speed; with no rest, the frame before does.
        if end - start < 1:
            whole = probes_at(frame + 1) - probes_at(frame)
            expected = (whole - probes_at(end) + probes_at(start)) / (1 - end + start)
        else:
            expected = probes_at(frame) - probes_at(frame - 1)
        expected[np.isnan(expected)] = 0
        slack = np.full(len(expected), _SMALL_FOR_A_SHOT)
        obstacle = obstacle_at(end)
        slack[:PROBES] = _SMALL_FOR_A_TARGET * obstacle.size if obstacle else 0
        for first, last, jumps in split_at_jumps(probes_at, start, end, expected, slack):
            kept = np.delete(rows, watched[jumps[PROBES:]]) if len(watched) else rows
            yield first, last, kept, bool(jumps[:PROBES].any())


def _is_skin(before: Obstacle, after: Obstacle) -> bool:
    """Return whether two poses are of a mesh that deforms, and is large or subdivided."""
    if not (isinstance(before, MeshObstacle) and isinstance(after, MeshObstacle)):
        return False
    is_large = len(after.shape.positions) > _VERTICES_OF_A_SKIN
    return bool(after.margin) or (is_large and after.shape is not before.shape)


def _sweep_instances(earlier: Parts, later: Parts) -> Array:
    """Return a box around all that each instance may cover. It can turn within much the same."""
    ends = np.full((2, 2, 3, max(earlier.count, later.count)), np.nan)
    ends[0, ..., : earlier.count] = earlier.boxes
    ends[1, ..., : later.count] = later.boxes
    before, after = ends
    sizes = np.fmax(measure_boxes(before), measure_boxes(after))
    return grow_boxes(sweep_boxes(before, after), BULGE * sizes)


def _share_triangles(obstacle: Obstacle, model: Obstacle | None) -> None:
    """Have a mesh split its faces as `model` does, which is the same mesh in the same frame."""
    are_meshes = isinstance(obstacle, MeshObstacle) and isinstance(model, MeshObstacle)
    if are_meshes and not obstacle.shape.is_split and obstacle.continues(model):  # pyright: ignore
        obstacle.shape.topology = model.shape.topology  # pyright: ignore
