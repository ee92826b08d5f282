"""Spread a volley's shots over time, evenly or in bursts."""

import numpy as np
from numpy.random import Generator

from ..checks import Array

_BURST_SIZES = (3, 4)


def draw_even_times(count: int, duration: float, random: Generator) -> Array:
    """Return `count` times from 0 to `duration`, a little uneven: a metronome looks mechanical."""
    shares = (np.arange(count) + 0.5 + random.uniform(-0.25, 0.25, count)) / count
    return shares * duration


def draw_burst_times(count: int, duration: float, gap: float, random: Generator) -> Array:
    """Return `count` times from 0 to `duration`, in bursts.

    Shots are `gap` apart within a burst, or less where the bursts would run together.
    """
    burst_sizes = random.choice(_BURST_SIZES, count)
    bursts = np.arange(count).repeat(burst_sizes)[:count]
    indices_in_burst = np.arange(count) - bursts.searchsorted(bursts)
    gap = min(gap, duration / count / 2)
    last_start = duration - gap * indices_in_burst.max()
    burst_starts = draw_even_times(bursts[-1] + 1, last_start, random)
    return burst_starts[bursts] + gap * indices_in_burst
