"""When a shield that appears only as needed opens, and when it folds away."""

from collections.abc import Iterable

import numpy as np

from ..checks import Array

# In seconds.
_OPENING = 0.17
_READY_BEFORE = 0.08
_HELD_AFTER = 0.25
_FOLDING = 0.2
_LEAST_AWAY = 0.15
"""A shield that would be away for less than this stays up, as it would only flicker."""
_EASE = 1 - np.linspace(1, 0, 5) ** 2
"""Its sizes at even steps as it opens: quickly at first."""


def build_opening_keys(hits: Iterable[float], second: float) -> tuple[Array, Array]:
    """Return the (K,) frames and (K,) sizes, from 0 to 1, of keys that have it open for `hits`.

    The size changes evenly between keys, and is 0 outside them. `second` is the frame rate.
    """
    longest_gap = (_HELD_AFTER + _FOLDING + _LEAST_AWAY + _OPENING + _READY_BEFORE) * second
    bursts: list[list[float]] = []
    for hit in sorted(hits):
        if bursts and hit - bursts[-1][-1] < longest_gap:
            bursts[-1].append(hit)
        else:
            bursts.append([hit])
    if not bursts:
        return np.zeros(1), np.zeros(1)

    steps = np.linspace(0, second, len(_EASE))
    frames = []
    for burst in bursts:
        frames.append(burst[0] - (_READY_BEFORE + _OPENING) * second + _OPENING * steps)
        frames.append(burst[-1] + _HELD_AFTER * second + _FOLDING * steps)
    return np.concatenate(frames), np.tile([*_EASE, *_EASE[::-1]], len(bursts))
