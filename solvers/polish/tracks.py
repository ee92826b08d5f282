"""What one guard constraint does over F frames, and ways to mix and weaken that."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..quaternions import (
    compose,
    decompose,
    from_rotation_vectors,
    invert,
    multiply,
    to_rotation_vectors,
)

_WEIGHTS = 1 + np.sin(np.arange(16)) / 2


class Track(NamedTuple):
    """The motion of a guard constraint's target."""

    matrices: Array
    """(F, 4, 4)"""
    away: Array
    """(F,) whether the constraint is needed."""


def tile_identity(frame_count: int) -> Array:
    """Return (F, 4, 4) matrices that change nothing."""
    return np.tile(np.eye(4), (frame_count, 1, 1))


def build_idle_track(frame_count: int) -> Track:
    """Return a track that does nothing."""
    return Track(tile_identity(frame_count), np.zeros(frame_count, bool))


def blend_matrices(starts: Array, ends: Array, factors: Array) -> Array:
    """Return the (F, 4, 4) matrices that lie the (F,) `factors` of the way from start to end."""
    blended = np.where(factors[:, None, None] < 1, starts, ends)
    rows = (factors > 0) & (factors < 1)
    if not rows.any():
        return blended
    shares = factors[rows, None]
    start_locations, start_rotations, start_scales = decompose(starts[rows])
    end_locations, end_rotations, end_scales = decompose(ends[rows])
    turns = multiply(invert(start_rotations), end_rotations)
    # Of a rotation's two quaternions, this one goes the shorter way.
    turns *= np.copysign(1, turns[:, :1])
    blended[rows] = compose(
        start_locations + (end_locations - start_locations) * shares,
        multiply(start_rotations, from_rotation_vectors(to_rotation_vectors(turns) * shares)),
        start_scales + (end_scales - start_scales) * shares,
    )
    return blended


def blend_tracks(start: Track, end: Track, factors: Array) -> Track:
    """Return the track that lies the (F,) `factors` of the way from one track to another."""
    away = (start.away & (factors < 1)) | (end.away & (factors > 0))
    return Track(blend_matrices(start.matrices, end.matrices, factors), away)


def weaken_offsets(offsets: Array, factors: Array) -> Array:
    """Return the (F,) `factors` of each of the (F, 4, 4) offsets, as an influence would."""
    return blend_matrices(tile_identity(len(offsets)), offsets, factors)


def trace_tracks(frame_count: int, tracks: Iterable[Track]) -> Array:
    """Return (F,) numbers, each of which changes when any of the tracks does on that frame."""
    trace = np.zeros(frame_count)
    for matrices, away in tracks:
        trace += np.sin(matrices.reshape(-1, 16)) @ _WEIGHTS * away
    return trace


def align_rows(rows: Array, first: int, frames: range, fill: Array | float) -> Array:
    """Return a row for each of `frames`, from `rows` that begin on the frame `first`.

    A frame that has none gets `fill`, which is one row or has a row for each frame.
    """
    aligned = np.empty((len(frames), *rows.shape[1:]), bool if rows.dtype == bool else float)
    aligned[:] = fill
    start = max(first, frames.start)
    stop = max(min(first + len(rows), frames.stop), start)
    aligned[start - frames.start : stop - frames.start] = rows[start - first : stop - first]
    return aligned
