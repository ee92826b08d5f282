"""Telling which shots an earlier sweep still speaks for."""

import numpy as np

from ..checks import Array
from .impacts import Swept, find_followed_times
from .rules import Rules, ShotTable

_SAME = 1e-7


def describe_shots(shots: ShotTable, rules: Rules) -> Array:
    """Return a row of numbers for each shot, with all that its sweep depends on but the targets.

    The first two are the times between which it is followed.
    """
    deflections = np.zeros(len(shots.sizes))
    for shot, target in shots.deflect_targets.items():
        deflections[shot] = 1 + np.sin(target.points * (1, 2, 3)).sum()
    flights = [shots.flights[name] for name in ("start", "point", "velocity", "pull")]
    times = find_followed_times(shots, rules)
    return np.nan_to_num(np.column_stack([times, *flights, shots.sizes, shots.damage, deflections]))


def renumber(earlier: Swept, sources: Array, targets: Array) -> tuple[Swept, Array]:
    """Return an earlier sweep in today's numbers, and flags for the shots that it has whole.

    `sources` has the earlier number of each of today's shots, and `targets` today's number of each
    earlier target. Both have -1 for one that is missing.
    """
    is_known = sources >= 0
    shots = np.full(len(earlier.gone), -1)
    shots[sources[is_known]] = np.flatnonzero(is_known)
    log = earlier.log[shots[earlier.log["shot"]] >= 0]
    log["shot"] = shots[log["shot"]]
    log["target"] = targets[log["target"]]
    is_known[log["shot"][log["target"] < 0]] = False
    return Swept(log, np.append(earlier.gone, np.inf)[sources], earlier.trails), is_known


def find_untouched(now: Array, before: Array, gone: Array, changed_frames: Array) -> Array:
    """Flag the shots that are as they were described `before`, and fly on no changed frame."""
    is_same = (np.abs(now - before) <= _SAME).all(axis=1)
    first = changed_frames.searchsorted(np.floor(now[:, 0]))
    last = changed_frames.searchsorted(np.ceil(np.minimum(now[:, 1], gone)), "right")
    return is_same & (first >= last)
