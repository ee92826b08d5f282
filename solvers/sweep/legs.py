"""Where the shots are: each one's way is cut into legs, from one whole frame to the next."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ..checks import Array
from ..quaternions import blend
from ..vectors import length
from .boxes import BULGE, Moves
from .flights import points_at, rotations_at
from .rules import DEFAULT_SUBSTEPS, Rules, SceneShots, ShotTable
from .targets import group_rows

_STRAIGHT = 1e-5
"""A bend below this share of a shot's stride is rounding."""
_ANYWHERE = 1e30

LEG = np.dtype(
    [
        ("shot", np.intp),
        ("frame", np.intp),
        ("start", float, 3),
        ("end", float, 3),
        ("radius", float),
        ("size", float),
        ("times", float, 2),
        ("stray", float),
        ("is_curved", bool),
        ("may_jump", bool),
        ("is_intended", bool),
    ]
)
"""One shot from `frame` to the next. It is swept between `times`, and may `stray` so far from the
straight line. An intended leg is the one that a rigid body was on when Blender turned it aside."""


def cut_at_frames(starts: Array, stops: Array) -> tuple[Array, Array]:
    """Cut N spans of time at every whole frame. Return each piece's span, and the frame before."""
    firsts = np.floor(starts).astype(int)
    counts = np.ceil(stops).astype(int) - firsts
    rows = np.arange(len(starts)).repeat(counts)
    return rows, np.arange(len(rows)) + (firsts - (counts.cumsum() - counts))[rows]


def as_moves(legs: Array) -> Moves:
    """Return the legs as spheres that are large enough to hold all of their true ways."""
    spans = (legs["times"] - legs["frame"][:, None]).clip(0, 1)
    return Moves(legs["start"], legs["end"], legs["radius"] + legs["stray"], spans)


class ShotMotion:
    """Follows each shot along its flight if it has one, and else as the scene moves it."""

    def __init__(
        self, shots: ShotTable, rules: Rules, scene_shots: SceneShots | None, progress: Array
    ) -> None:
        self._shots = shots
        self._rules = rules
        self._scene_shots: Any = scene_shots
        self._progress = progress
        self._is_in_scene = np.isnan(shots.flights["start"])
        self._first_frame = 0
        self._points = np.empty((0, 0, 3))
        self._sizes = np.empty((0, 0))
        self._strays = np.empty((0, 0))
        self._intended: dict[int, tuple[Array, Moves]] = {}

    def load_frames_job(self, first: int, last: int) -> Iterator[None]:
        """Read the scene's shots for legs between these frames, and yield after each frame."""
        if not self._scene_shots:
            return
        # The frame on either side shows how a leg bends, and how fast a shot is as it appears.
        frames = range(first - 1, last + 2)
        self._first_frame = frames[0]
        self._points = np.full((len(frames), self._is_in_scene.sum(), 3), np.nan)
        self._sizes = np.zeros(self._points.shape[:2])
        earliest, latest = self._rules.frames.min(), self._rules.frames.max()
        for row, frame in enumerate(frames):
            if earliest <= frame <= latest:
                self._points[row], self._sizes[row], _ = self._scene_shots.shots_at(frame)
                yield
        self._strays = np.zeros_like(self._sizes)
        self._intended = {}
        for frame in range(first, last):
            if intended := self._scene_shots.find_intended_moves(frame):
                self._intended[frame] = intended
            # Whoever asks for more substeps than usual gets them looked at on every frame.
            if self._rules.substeps > DEFAULT_SUBSTEPS:
                self._measure_strays(frame)
                yield

    def cut_legs(self, shots: Array, stops: Array) -> Array:
        """Return LEG rows from where each shot has got to until its stop, by shot and by time."""
        starts = self._progress["time"][shots]
        rows, frames = cut_at_frames(starts, stops)
        legs = np.zeros(len(rows), LEG)
        legs["shot"] = shots[rows]
        legs["frame"] = frames
        legs["times"] = np.column_stack([starts, stops])[rows]
        legs["size"] = self._shots.sizes[legs["shot"]]
        is_there = np.ones(len(legs), bool)
        in_scene = np.flatnonzero(self._is_in_scene[legs["shot"]])
        if len(in_scene):
            legs[in_scene], is_there[in_scene] = self._read_legs(legs[in_scene])
        flying = np.flatnonzero(self._has_flight(legs["shot"]))
        if len(flying):
            legs[flying] = self._fly_legs(legs[flying])
        radii = self._shots.radii[legs["shot"]]
        legs["radius"] = np.where(np.isnan(radii), legs["size"], radii)
        legs = legs[is_there]
        return self._add_intended(legs) if self._intended else legs

    def cut_moves(self, legs: Array, starts: Array, ends: Array) -> Moves:
        """Return the moves of the shots between two times within each leg."""
        shares = np.column_stack([starts, ends]) - legs["frame"][:, None]
        strides = legs["end"] - legs["start"]
        first = legs["start"] + strides * shares[:, :1]
        last = legs["start"] + strides * shares[:, 1:]
        is_in_scene = ~self._has_flight(legs["shot"]) & self._shots.can_jump[legs["shot"]]
        is_part = (ends - starts < 1) & ~legs["is_intended"]
        rows = np.flatnonzero((legs["is_curved"] | is_in_scene) & is_part | legs["may_jump"])
        if len(rows):
            first[rows], last[rows] = self._find_chords(
                legs["shot"][rows], starts[rows], ends[rows]
            )
        spans = (legs["times"] - starts[:, None]) / (ends - starts)[:, None]
        return Moves(first, last, legs["radius"], spans.clip(0, 1))

    def points_at(self, shots: Array, times: Array) -> Array:
        """Return where each shot is at its time, as (N, 3); NaN for one that is not there."""
        points = points_at(self._progress["flight"][shots], times)
        rows = np.flatnonzero(~self._has_flight(shots))
        distinct_times, picks = np.unique(times[rows], return_inverse=True)
        for pick, at_once in group_rows(picks, rows):
            states = self._scene_shots.shots_at(float(distinct_times[pick]))
            points[at_once] = states.points[shots[at_once]]
        return points

    def turns_at(self, shots: Array, starts: Array, ends: Array, shares: Array) -> Array:
        """Return the (N, 4) rotations of shots, each a share of the way between two times."""
        has_flight = self._has_flight(shots)
        turns = np.zeros((len(shots), 4))
        times = starts + (ends - starts) * shares
        turns[has_flight] = rotations_at(
            self._progress["flight"][shots[has_flight]], times[has_flight]
        )
        rows = np.flatnonzero(~has_flight)
        steps, picks = np.unique(np.column_stack([starts, ends])[rows], axis=0, return_inverse=True)
        for pick, at_once in group_rows(picks.ravel(), rows):
            before, after = map(self._scene_shots.shots_at, steps[pick].tolist())
            numbers = shots[at_once]
            turns[at_once] = blend(before.turns(numbers), after.turns(numbers), shares[at_once])
        return turns

    def _has_flight(self, shots: Array) -> Array:
        return ~np.isnan(self._progress["flight"]["start"][shots])

    def _find_chords(self, shots: Array, starts: Array, ends: Array) -> tuple[Array, Array]:
        first = self.points_at(shots, starts)
        last = self.points_at(shots, ends)
        # A ricochet's first chord must go through its bounce, or it might start behind the wall.
        flights = self._progress["flight"][shots]
        rows = np.flatnonzero(self._progress["is_diverted"][shots] & (flights["start"] > starts))
        done = (flights["start"][rows] - starts[rows]) / (ends - starts)[rows]
        done = np.minimum(done, 1 - 1e-6)[:, None]
        first[rows] = (flights["point"][rows] - last[rows] * done) / (1 - done)
        return first, last

    def _fly_legs(self, legs: Array) -> Array:
        flights = self._progress["flight"][legs["shot"]]
        bends = length(flights["pull"].T)
        if bends.any():
            ends = self._find_chords(legs["shot"], legs["frame"], legs["frame"] + 1.0)
        else:
            ends = points_at(flights, legs["frame"]), points_at(flights, legs["frame"] + 1)
        legs["start"], legs["end"] = ends
        legs["stray"] = BULGE * bends
        legs["is_curved"] = bends > 0
        legs["may_jump"] = False
        return legs

    def _read_legs(self, legs: Array) -> tuple[Array, Array]:
        """Fill in the legs from the scene. Also returns whether each one's shot is there."""
        shots = legs["shot"]
        rows = legs["frame"] - self._first_frame
        earlier, starts, ends, later = (self._points[rows + step, shots] for step in range(-1, 3))
        strides = ends - starts
        bends = length((strides - np.nan_to_num(starts - earlier)).T)
        legs["size"] = np.maximum(self._sizes[rows, shots], self._sizes[rows + 1, shots])
        legs["stray"] = np.maximum(BULGE * bends, self._strays[rows, shots])
        legs["is_curved"] = legs["stray"] > BULGE * _STRAIGHT * length(strides.T)
        legs["start"] = starts
        legs["end"] = ends

        # One that comes or goes within the frame has one known end, and may be as fast as nearby.
        comes = np.isnan(starts[:, 0])
        goes = np.isnan(ends[:, 0])
        can_jump = self._shots.can_jump[shots]
        is_partial = (comes != goes) & can_jump
        if is_partial.any():
            known = np.where(comes[:, None], ends, starts)
            speeds = length((np.where(comes[:, None], later, earlier) - known).T)
            legs["start"][is_partial] = legs["end"][is_partial] = known[is_partial]
            legs["stray"][is_partial] = np.nan_to_num(2 * speeds[is_partial], nan=_ANYWHERE)
            legs["is_curved"] |= is_partial
        legs["may_jump"] = legs["is_curved"] & can_jump
        return legs, is_partial | ~(comes | goes)

    def _measure_strays(self, frame: int) -> None:
        row = frame - self._first_frame
        start, end = self._points[row : row + 2]
        for share in (np.arange(1, self._rules.substeps) / self._rules.substeps).tolist():
            points = self._scene_shots.shots_at(frame + share).points
            strays = length((points - start - (end - start) * share).T)
            self._strays[row] = np.fmax(self._strays[row], (1 + BULGE) * strays)

    def _add_intended(self, legs: Array) -> Array:
        all_legs = [legs]
        is_on_own_path = ~self._has_flight(legs["shot"])
        for frame, (shots, moves) in self._intended.items():
            turned = legs[is_on_own_path & (legs["frame"] == frame) & np.isin(legs["shot"], shots)]
            rows = shots.searchsorted(turned["shot"])
            turned["start"], turned["end"], turned["radius"], _ = moves.pick(rows)
            turned["stray"] = 0
            turned["is_curved"] = turned["may_jump"] = False
            turned["is_intended"] = True
            all_legs.append(turned)
        legs = np.concatenate(all_legs)
        return legs[np.lexsort((legs["frame"], legs["shot"]))]
