"""Place the guns of a volley that was given none, and point a gun along its shots."""

import numpy as np

from ..checks import Array
from ..outlines import make_circle
from ..sweep.flights import points_at
from ..sweep.paths import SHORTEST_GAP
from ..vectors import length
from .samples import VolleySamples
from .scenery import measure_clearances
from .scores import score_barriers, score_bodies

_HEADINGS = 24
"""The number of locations that are tried, on a ring around the characters."""
_FIELD_SIDES = 6
_NEAREST, _FARTHEST = 1.5, 3.0
"""In statures: how far the ring is from the characters' paths."""
_HEIGHTS = (0.1, 0.45, 0.25)
"""In statures: how far above the chests the locations are, in turn."""
_MOST_GUNS = 3
_WORTH_A_GUN = 0.04
"""The share by which one more gun must improve the scores."""
_TRACE_WEIGHTS = (0.37, 0.59, 0.83)


def place_guns(samples: VolleySamples, speed: float, at_shields: bool, is_curved: bool) -> Array:
    """Return (G, 3) locations that the characters, or their barriers, face most often.

    They are around the characters and inside their room. There are none if no location has a
    shot. `speed` is in units a frame.
    """
    centre, offsets = _build_ring(samples, speed)
    samples = samples.thin_out(samples.scenery.frames.step)
    shape = (len(samples.frames), _HEADINGS, 3)

    ring = np.broadcast_to(centre + offsets, shape)
    clearances = measure_clearances(samples.scenery, samples.frames, centre, ring)
    # What is in the way only for a moment is no wall.
    room = np.median(clearances, axis=0)
    locations = centre + offsets * np.where(room < 1, 0.9 * room, 1)[:, None]

    muzzles = np.broadcast_to(locations, shape)
    if at_shields:
        scores = score_barriers(samples, muzzles, is_curved)
        scores = _split_fields_into_sides(scores, samples.barriers.are_fields)
    else:
        scores = score_bodies(samples, muzzles, is_curved)
    return locations[choose_guns(scores)]


def choose_guns(scores: Array) -> list[int]:
    """Return the few guns that between them serve every mark for most of the time.

    `scores` are (F, G, M).
    """
    chosen = []
    served = np.zeros((len(scores), scores.shape[2]))
    while len(chosen) < _MOST_GUNS:
        totals = np.sqrt(np.maximum(served[:, None], scores)).sum(axis=(0, 2))
        if totals.max() <= np.sqrt(served).sum() * (1 + _WORTH_A_GUN):
            break
        gun = int(totals.argmax())
        chosen.append(gun)
        served = np.maximum(served, scores[:, gun])
    return chosen


def _build_ring(samples: VolleySamples, speed: float) -> tuple[Array, Array]:
    """Return the middle of the characters' paths, and (_HEADINGS, 3) offsets to a ring around."""
    stature = samples.statures.max()
    chests = samples.chests.mean(axis=2)
    centre = chests.mean(axis=(0, 1))
    path_radius = length((chests - centre).T).max()
    # In a short clip the guns stand nearer, so that the first shots are not late.
    gap = np.clip(speed * len(samples.frames) / 6, _NEAREST * stature, _FARTHEST * stature)
    offsets = make_circle(_HEADINGS) * (path_radius + gap)
    offsets[:, 2] = np.resize(_HEIGHTS, _HEADINGS) * stature
    return centre, offsets


def _split_fields_into_sides(scores: Array, are_fields: Array) -> Array:
    """Return the scores with a mark for each side of a force field, as that faces every gun."""
    side_facings = (make_circle(_HEADINGS) @ make_circle(_FIELD_SIDES).T).clip(0) ** 2
    on_sides = scores[..., are_fields, None] * side_facings[:, None]
    on_shields = scores[..., ~are_fields]
    return np.concatenate([on_shields, on_sides.reshape(*scores.shape[:2], -1)], axis=2)


def build_aim_keys(flights: Array) -> tuple[Array, Array]:
    """Return the (N,) frames on which a gun fires its `flights`, and (N, 3) points to track then.

    Of shots that leave too close together for a key each, the last one counts.
    """
    flights = np.sort(flights, order="start")
    flights = flights[np.diff(flights["start"], append=np.inf) >= SHORTEST_GAP]
    durations = flights["end"] - flights["start"]
    return flights["start"], flights["point"] + flights["velocity"] * durations[:, None]


def trace_gun(flights: Array, frames: range) -> Array:
    """Return a number for each frame, which changes when a gun that fires `flights` turns anew."""
    flights = np.sort(flights, order="start")
    values = points_at(flights, flights["end"]) @ _TRACE_WEIGHTS
    return np.interp(frames, flights["start"], values)
