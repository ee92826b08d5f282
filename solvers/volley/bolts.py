"""The arithmetic of a volley's table of arcs: the flights of its shots, with their looks."""

from typing import Any

import numpy as np

from ..checks import Array
from ..sweep.flights import FLIGHT, points_at
from ..sweep.paths import Paths, mark_last_flights, simplify_paths
from ..vectors import length, mark_run_starts

LONGEST_BOLT = 48
"""A bolt's length, in its radii."""
_NEAR_A_FRAME = 0.3
"""How far from a whole frame the shutter is taken to be open."""


def extract_flights(arcs: Array) -> Array:
    """Return the (N,) FLIGHT rows of (N,) arcs."""
    flights = np.empty(len(arcs), FLIGHT)
    _copy_flights(arcs, flights)
    return flights


def _copy_flights(source: Array, target: Array) -> None:
    for name in FLIGHT.names or ():
        target[name] = source[name]


def divert_arcs(arcs: Array, paths: Paths, gone: Array) -> Array:
    """Return all the arcs that a volley's shots fly, by id and then by time.

    Each of S shots flies its one of the (S,) `arcs` until its path begins, if it has one. It then
    follows that until its arc would have ended, or until its time in `gone`, (S,).
    """
    paths = simplify_paths(paths)
    later = arcs[paths["shot"]]
    deaths = np.minimum(later["end"], gone[paths["shot"]])
    _copy_flights(paths, later)
    later["end"] = np.where(mark_last_flights(paths), deaths, np.minimum(paths["end"], deaths))
    # A bolt that falls points along its arc.
    falls = later["pull"].any(axis=1)
    later["tumbles"][falls] = 0
    later["spin"][falls] = 0

    first = arcs.copy()
    np.minimum.at(first["end"], paths["shot"], paths["start"])
    flown = np.concatenate([first, later[later["end"] > later["start"]]])
    return flown[np.lexsort((flown["start"], flown["id"]))]


def find_held_times(arcs: Array, last_frame: float) -> tuple[Array, Array]:
    """Return the (N,) times from and until which a render holds each of the (N,) arcs.

    EEVEE blurs no mesh whose vertices come or go while the shutter is open. So a shot that starts
    or ends near a whole frame is there for all of it, if with no size.
    """

    def hold(times: Array, is_outer: Array, margin: float) -> Array:
        times = times.clip(-last_frame, last_frame)
        is_held = is_outer & (np.abs(times - times.round()) < _NEAR_A_FRAME)
        return np.where(is_held, times.round() + margin, times)

    is_first = mark_run_starts(arcs["id"])
    return hold(arcs["start"], is_first, -0.5), hold(arcs["end"], np.roll(is_first, -1), 0.5)


def compute_bolt_scales(arcs: Array, times: Array, radii: Array) -> Array:
    """Return the (N, 3) scales of bolts that have (N,) `radii` at `times`, as the nodes do.

    The tail never reaches back through a gun or a shield.
    """
    distances = length((points_at(arcs, times) - arcs["point"]).T)
    return np.column_stack([radii, radii, np.clip(distances, 2 * radii, LONGEST_BOLT * radii)])


def compute_bolt_outline(along: Any) -> Any:
    """Return a bolt's radius: a round head at 0, and a tail that runs to a point at 1.

    `along` is an array, or a socket of a node tree.
    """
    return along**0.5 * (1 - along) ** 1.2 * 2.8


def compute_fading(arcs: Array, times: Array, fade_frames: float) -> Array:
    """Return the (N,) share of its size that each shot has left, as it shrinks in `fade_frames`."""
    return np.clip((arcs["fades"] - times) / fade_frames, 0, 1)
