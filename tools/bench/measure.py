"""Timing, memory, and the rows of the table."""

import time
import tracemalloc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Work = Callable[[], Any]


def race(
    entrants: Mapping[str, Work],
    rounds: int,
    before: Callable[[int], Any] = bool,
    check: Callable[[Any, Any], Any] | None = None,
) -> dict[str, float]:
    """Median milliseconds. The entrants take turns, so that a slow moment slows them all.

    `before(round)` runs untimed ahead of each turn; `check` compares each answer with the first.
    """
    times: dict[str, list[float]] = {name: [] for name in entrants}
    for number in range(rounds):
        answers = []
        for name, work in entrants.items():
            before(number)
            start = time.perf_counter()
            answers.append(work())
            times[name].append(1000 * (time.perf_counter() - start))
        for answer in answers[1:] if check else ():
            check(answers[0], answer)
    return {name: float(np.median(samples)) for name, samples in times.items()}


def peak_bytes(work: Work) -> int:
    """The most that Python and NumPy hold at once during `work`."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def ms(value: float) -> str:
    return f"{value:,.0f} ms" if value >= 100 else f"{value:.3g} ms"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def versus(
    work: str,
    times: Mapping[str, float],
    peer: str,
    *,
    faster: float | None = None,
    within: float | None = None,
) -> str:
    """The target is to be `faster` times as fast as `peer`, or to take `within` times as long."""
    share = times["ours"] / times[peer]
    ratio = f"{share:.2f}x the time" if within or share > 1 else f"{1 / share:.1f}x as fast"
    target = ""
    if limit := within or (faster and 1 / faster):
        target = f"{within or faster:g}x: {'met' if share <= limit else 'MISSED'}"
    also = ", ".join(f"{name} {ms(t)}" for name, t in times.items() if name not in {"ours", peer})
    return row(work, ms(times["ours"]), f"{peer} {ms(times[peer])}", ratio, target, also)
