"""How large and how strong the ripple, the flash and the sparks of each impact are.

`metres` is always the scene units that an impact's effects take as one metre.
"""

import numpy as np

from ..checks import Array
from ..vectors import dot, unit


def compute_ripple_powers(speeds: Array, sizes: Array) -> Array:
    """Return the (N,) powers of ripples, which are about 1 for a usual shot.

    `speeds` are in the target's widths a second, and `sizes` are the shots' radii in those widths.
    """
    return np.clip(0.45 + 0.1 * np.log2(1 + speeds) + 0.15 * np.log2(1 + sizes / 0.05), 0.5, 1.6)


def limit_overlaps(starts: Array, durations: Array, most: int) -> list[int]:
    """Return the rows to keep so that at most `most` show at once. `starts` are (N,) and sorted."""
    ends = (starts + durations).tolist()
    kept: list[int] = []
    for row, start in enumerate(starts.tolist()):
        if len(kept) < most or start >= ends[kept[-most]]:
            kept.append(row)
    return kept


def compute_flash_radii(metres: Array, sizes: Array) -> Array:
    """Return the (N,) usual radii of the flashes of shots whose radii are `sizes`."""
    return 0.15 * metres + 2.5 * sizes


def compute_crowding_shares(parts: Array, starts: Array, durations: Array) -> Array:
    """Return the (N,) share of its area and its glow that each flash keeps.

    Those that crowd one target would burn it to white. `parts` numbers what each flash lies on,
    and `starts` are sorted frames.
    """
    crowds = np.ones(len(parts))
    for part in np.unique(parts):
        is_on_part = parts == part
        times = starts[is_on_part]
        reach = durations[is_on_part]
        crowds[is_on_part] = times.searchsorted(times + reach) - times.searchsorted(times - reach)
    return 1 / np.clip(crowds - 2, 1, 16)


def measure_frames_to_break(frames: Array, break_frames: list[float], tolerance: float) -> Array:
    """Return how long after each of (N,) `frames` the next break comes, or infinity.

    `break_frames` are sorted. One that is up to `tolerance` before a frame still counts.
    """
    breaks = np.array([*break_frames, np.inf])
    return breaks[breaks.searchsorted(frames - tolerance)] - frames


def compute_spray(impacts: Array, metres: Array, frame_rate: float) -> tuple[Array, Array]:
    """Return how hard each of (N,) IMPACT rows is, and the (N, 3) direction in which it glances.

    The hardness is about 1 for a volley's shot that lands square on. The direction lies along the
    surface, and its length goes from 0 for such a shot to 1 for one that grazes.
    """
    velocity = (impacts["velocity"] - impacts["target_velocity"]).T
    normal = impacts["normal"].T
    speeds = np.abs(dot(velocity, normal)) * frame_rate / metres
    hardness = np.clip(np.sqrt(speeds / 20 * (0.9 + 6 * impacts["size"] / metres)), 0.2, 2.5)
    direction = unit(velocity)
    return hardness, (direction - normal * dot(direction, normal)).T
