"""The shape of an arrow, and how it quivers where it sticks or tumbles where it glances off.

That motion is written into its flights, so whatever plays a bolt's flights plays an arrow's too.
"""

import math

import numpy as np

from ..checks import Array
from ..export.tubes import lathe
from ..orientation import UP
from ..quaternions import from_rotation_vectors, invert, multiply, to_rotation_vectors
from ..sweep.flights import aim_flights, points_at, rotations_at, spin_flights, velocities_at
from ..vectors import length, mark_run_starts

ARROW_LENGTH = 36
"""In the shot's radii."""
SUNK_SHARE = 0.06
"""How much of its length an arrow has ahead of the point that strikes."""

_QUIVER_ANGLE = math.radians(9)
_QUIVER_RATE = 7
"""In swings a second."""
_QUIVER_SECONDS = 0.6
_TUMBLE_DISTANCE = 1.3
"""How many of its lengths a glancing arrow flies before it points ahead again. With any fewer,
its tail would swing through the shield."""
_LEAST_GLANCE = math.radians(3)
"""A smaller change of direction between two flights is no glance."""
_LEAST_JOLT = 0.15
"""A smaller change of velocity is no impact, as a share of the speed at the launch."""
_STEP_SECONDS = 1 / 96
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))
"""Its multiples never come near to repeating, so no two arrows have the same roll."""


def build_arrow_parts() -> list[list[Array]]:
    """Return the tubes of an arrow's head, of its shaft and of its feathers, in the shot's radii.

    It points along +Z, and its tip is a little ahead of the origin.
    """
    tip = SUNK_SHARE * ARROW_LENGTH
    tail = tip - ARROW_LENGTH
    blade = lathe(4, [(0, tip - 2.5), (0.85, tip - 2.1), (0, tip)]) * (1, 0.35, 1)
    socket = lathe(8, [(0, tip - 3.4), (0.36, tip - 3.4), (0.2, tip - 1.8)])
    shaft = lathe(8, [(0, tail), (0.3, tail), (0.3, tip - 3.4)])
    # A feather is a wedge, with a ring of three corners at each of these widths and heights.
    outline = [(0.3, 0.9), (1.5, 0.6), (1.35, 3.6), (0.9, 5.6), (0.3, 6.8)]
    feathers = []
    for angle in np.arange(3) * math.tau / 3:
        outward = np.array([math.cos(angle), math.sin(angle), 0])
        across = np.cross((0, 0, 0.07), outward)
        rings = []
        for width, height in outline:
            rings.append(np.array([outward * width, across, -across]) + UP * (tail + height))
        feathers.append(np.array(rings))
    return [[blade, socket], [shaft], feathers]


def animate_arrows(arcs: Array, lengths: Array, second: float) -> Array:
    """Return (N,) arcs, which are by id and then by time, with the arrows' own motion added.

    `lengths` has the (N,) length of the arrow on each arc, and `second` is the frame rate.
    """
    first_rows = np.flatnonzero(mark_run_starts(arcs["id"]))
    animated = [arcs[:0]]
    # The first arrow starts at row 0, so the piece before it is empty.
    for row, path in zip(first_rows, np.split(arcs, first_rows)[1:], strict=True):
        animated.append(_animate_arrow(path.copy(), lengths[row], second))
    return np.concatenate(animated)


def find_smooth_times(arcs: Array) -> tuple[Array, Array]:
    """Return the (N,) times from and until which the arrow on each of (N,) arcs strikes nothing.

    A stuck arrow has many short arcs, and motion blur may reach across those.
    """
    is_first = mark_run_starts(arcs["id"])
    launch_speeds = length(arcs["velocity"][is_first].T)[is_first.cumsum() - 1]
    arrivals = np.roll(velocities_at(arcs, arcs["end"]), 1, axis=0)
    is_new = is_first | (length((arcs["velocity"] - arrivals).T) > _LEAST_JOLT * launch_speeds)
    runs = is_new.cumsum() - 1
    return arcs["start"][is_new][runs], arcs["end"][np.roll(is_new, -1)][runs]


def _animate_arrow(path: Array, arrow_length: float, second: float) -> Array:
    """Return the (N,) arcs of one arrow with its roll, its tumbles and its quiver."""
    roll = from_rotation_vectors(np.array([[0, 0, path["id"][0] * _GOLDEN_ANGLE]]))
    path["turn"] = multiply(path["turn"], roll)
    step = _STEP_SECONDS * second
    swings_back = _measure_swings_back(path)
    glances = np.flatnonzero(length(swings_back.T) > _LEAST_GLANCE)
    # In the air an arrow falls, so it has stuck if its last flights do not.
    stuck_row = np.flatnonzero(path["pull"].any(axis=1)).max(initial=0) + 1
    is_stuck = stuck_row < len(path) and stuck_row not in glances
    stuck_time = path["start"][stuck_row] if is_stuck else path["end"][-1]

    starts = path["start"][glances]
    speeds = np.maximum(length(path["velocity"][glances].T), 1e-9)
    next_impacts = np.append(starts, stuck_time)[1:]
    ends = np.minimum(starts + _TUMBLE_DISTANCE * arrow_length / speeds, next_impacts)
    for start, end, swing in zip(starts, ends, swings_back[glances], strict=True):
        if end > start:
            times = np.linspace(start, end, min(math.ceil((end - start) / step), 24) + 1)
            angles = np.outer(np.linspace(1, 0, len(times)), swing)
            path = _add_rotations(path, times, angles)

    if is_stuck:
        seconds = np.linspace(0, _QUIVER_SECONDS, round(_QUIVER_SECONDS / _STEP_SECONDS) + 1)
        decay = (1 - seconds / _QUIVER_SECONDS) ** 2
        angles = _QUIVER_ANGLE * decay * np.sin(math.tau * _QUIVER_RATE * seconds)
        path = _add_rotations(path, stuck_time + seconds * second, np.outer(angles, (1, 0, 0)))
    return path


def _measure_swings_back(path: Array) -> Array:
    """Return (N, 3) rotation vectors from how each arc starts to how the one before it ended.

    They are in the arrow's own space.
    """
    arrivals = np.concatenate([path["turn"][:1], rotations_at(path, path["end"])[:-1]])
    swings = multiply(invert(path["turn"]), arrivals)
    return to_rotation_vectors(swings * np.copysign(1, swings[:, :1]))


def _add_rotations(path: Array, times: Array, angles: Array) -> Array:
    """Return one arrow's arcs, cut at (T,) `times` and rotated by (T, 3) `angles` in between.

    The angles are rotation vectors in the arrow's own space, about the point that strikes.
    """
    starts = np.union1d(path["start"], times[times < path["end"][-1]])
    ends = np.append(starts[1:], path["end"][-1])
    sources = path[path["start"].searchsorted(starts, "right") - 1]
    pieces = sources.copy()
    pieces["start"] = starts
    pieces["end"] = ends
    pieces["point"] = points_at(sources, starts)
    pieces["velocity"] = velocities_at(sources, starts)
    pieces["turn"] = rotations_at(sources, starts)

    is_rotated = (times[0] <= starts) & (starts < times[-1])
    sources = sources[is_rotated]
    rotated = pieces[is_rotated]

    def rotate_at(moments: Array) -> Array:
        vectors = np.column_stack([np.interp(moments, times, column) for column in angles.T])
        return multiply(rotations_at(sources, moments), from_rotation_vectors(vectors))

    # A flight that falls points along its arc, so these short ones are straight.
    rotated["pull"] = 0
    aim_flights(rotated, rotated["end"], points_at(sources, rotated["end"]))
    rotated["turn"] = rotate_at(rotated["start"])
    spin_flights(rotated, rotate_at(rotated["end"]))
    pieces[is_rotated] = rotated
    return pieces
