"""The shapes and the motion of props: small meshes that stand in for the fight's effects.

An effect's table has a row for each event, such as a flash or a flying shard. A prop plays one
event, waits too small to see, and then plays another.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import orient_to_normals, roll_rotations, to_quaternions
from ..pools import share_pool
from ..quaternions import compose, decompose, invert, rotate_vectors
from .tracks import find_current, hide_by_scale
from .tubes import build_streaks, lathe

_VECTORS = ("point", "spot", "normal", "drift", "glance", "kick", "pull", "push")
_NUMBERS = ("frame", "frames", "duration", "radius", "power", "speed", "wait", "second")
EVENT = np.dtype(
    [(name, float, 3) for name in _VECTORS] + [(name, float) for name in _NUMBERS] + [("tint", int)]
)
"""The columns of all the effects' tables. Each table has only some, and the rest are zeros.

An event begins at `point` on `frame`. It lasts for `frames` or `duration` frames, or for some
seconds of `second` frames each. `pull` is its acceleration. If a shield carries it, `spot`
is where it is on that.
"""

_MOST_PROPS = 70
"""The limit for one table in one colour."""
_REST_FRAMES = 3
"""The pause between two events, so that a prop moves from one to the other unseen."""


class Moments(NamedTuple):
    """Says what a prop is playing on each of F frames."""

    events: Array
    """(F,) of EVENT."""
    life: Array
    """(F,) the fraction of the event that has passed."""
    seconds: Array
    """(F, 1) the event's age."""
    frames_per_second: float


Motion = tuple[Array, Array, Array]
"""A prop's locations (F, 3), the directions of its +Z (F, 3), and its sizes (F,)."""


class PropKind(NamedTuple):
    """Describes the mesh, the material and the motion of the props for one effect."""

    name: str
    tubes: list[Array]
    opacity: float
    glow: float
    seconds: float
    """How long an event lasts, if its table does not say."""
    move: Callable[[Moments], Motion]


def _move_flash(moments: Moments) -> Motion:
    """Shrink, and drift along with what was struck."""
    events, life, seconds, frames_per_second = moments
    locations = events["point"] + events["drift"] * seconds * frames_per_second
    return locations, events["normal"], events["radius"] * (1 - life**2)


def _move_sparks(moments: Moments) -> Motion:
    """Grow as the sparks fly out, and fall."""
    events, _, seconds, _ = moments
    locations = events["point"] + events["pull"] * seconds**2 / 3
    directions = events["normal"] + events["glance"] / 2
    # They are a little ahead, so that they are seen on the frame of the hit.
    reach = events["speed"] * _travel_with_drag(seconds[:, 0] + 0.02, 4.5)
    return locations, directions, reach


def _move_shard(moments: Moments) -> Motion:
    """Wait for the break to arrive, and then fly off, tumbling and shrinking."""
    events, life, seconds, frames_per_second = moments
    speed = frames_per_second / events["second"][:, None]
    flight_time = np.maximum(seconds * speed - events["wait"][:, None], 0)
    thrown = (events["kick"] + events["drift"]) * _travel_with_drag(flight_time, 2.2)
    offsets = thrown + events["pull"] * flight_time**2 / 3
    # Its position serves as a seed.
    tumble = np.sin(events["point"] * 1000 + flight_time * 8) * flight_time * 4
    sizes = events["radius"] * (1 - life) ** 0.45
    return events["point"] + offsets, events["normal"] + tumble, sizes


def _move_ring(moments: Moments) -> Motion:
    """Widen, quickly at first."""
    events, life, _, _ = moments
    sizes = 0.35 * events["power"] * (1 - (1 - life) ** 1.6)
    return events["point"], -events["push"], sizes


def _move_scorch(moments: Moments) -> Motion:
    """Stay on the spot."""
    events = moments.events
    return events["point"], events["normal"], events["radius"]


def _travel_with_drag(seconds: Array, drag: float) -> Array:
    """Return how far a thing gets that starts at speed 1, and slows at the rate `drag`."""
    return (1 - np.exp(-drag * seconds)) / drag


_BALL = lathe(7, [(0, -0.6), (0.5, -0.3), (0.5, 0.3), (0, 0.6)])
_PLATE = lathe(6, [(0, -0.05), (1, 0), (0, 0.05)])
_DISC = lathe(9, [(0.6, 0.02), (0, 0.02)])
_HOOP = lathe(16, [(1, 0.05), (0.9, 0), (1.1, 0), (1, 0.05)])
_RAYS = build_streaks(6, tail=0, width=0.05)
_SPRAY = build_streaks(12, tail=0.8, width=0.007)
_SPLINTERS = build_streaks(6, tail=0.92, width=0.01)

FLASH = PropKind("Flash", [_BALL, *_RAYS], opacity=0.8, glow=3, seconds=0, move=_move_flash)
SPARKS = PropKind("Sparks", _SPRAY, opacity=1, glow=0.7, seconds=0.3, move=_move_sparks)
CHIPS = PropKind("Chips", _SPLINTERS, opacity=1, glow=0, seconds=0.25, move=_move_sparks)
SHARD = PropKind("Shard", [_PLATE], opacity=0.6, glow=0.3, seconds=0.9, move=_move_shard)
SCORCH = PropKind("Scorch", [_DISC], opacity=0.8, glow=0, seconds=1e6, move=_move_scorch)
RING = PropKind("Ring", [_HOOP], opacity=0.9, glow=0.4, seconds=0, move=_move_ring)


def thin_shards(shards: Array) -> Array:
    """Return fewer and larger shards, as a force field has too many pieces for a node each.

    Both arrays are (N,) of EVENT.
    """
    break_count = len(set(shards["frame"]))
    step = math.ceil(len(shards) / break_count / _MOST_PROPS)
    kept = shards[::step].copy()
    kept["radius"] *= step**0.35
    return kept


def attach_events(events: Array, carriers: Array, frames: Array) -> tuple[Array, Array]:
    """Return (N,) events in the space of what carries them, and that space's (F, 4, 4) matrices.

    `carriers` are its world matrices on the (F,) `frames`. The space has none of their scale.
    """
    locations, rotations, scales = decompose(carriers)
    rows = frames.searchsorted(events["frame"] - 0.5).clip(0, len(frames) - 1)
    attached = events.copy()
    attached["point"] = events["spot"] * scales[rows]
    attached["normal"] = rotate_vectors(invert(rotations[rows]), events["normal"])
    attached["drift"] = 0
    return attached, compose(locations, rotations, np.ones_like(scales))


def animate_props(
    kind: PropKind, events: Array, frames: Array, frames_per_second: float
) -> Iterator[Array]:
    """Yield (F, 4, 4) matrices for each prop that it takes to play `events`, (N,) of EVENT.

    `frames` is (F,). A prop that would show on none of them is left out.
    """
    durations = events["frames"] + events["duration"] + kind.seconds * events["second"]
    # A hit that is a hair after a frame is seen on it.
    starts = events["frame"] - 0.02
    for assigned, _ in share_pool(starts, starts + durations + _REST_FRAMES, _MOST_PROPS):
        # The prop goes to its next event a frame early, while it is still hidden.
        current = assigned[find_current(starts[assigned], frames + 1)]
        life = (frames - starts[current]) / durations[current]
        is_shown = (life >= 0) & (life < 1)
        if not is_shown.any():
            continue
        life = life.clip(0, 1)
        seconds = life * durations[current] / frames_per_second
        moments = Moments(events[current], life, seconds[:, None], frames_per_second)
        locations, directions, sizes = kind.move(moments)
        # Each event's index serves as its roll, so that no two look alike.
        rotations = to_quaternions(roll_rotations(orient_to_normals(directions), current))
        scales = hide_by_scale(np.outer(sizes, np.ones(3)), is_shown)
        yield compose(locations, rotations, scales)
