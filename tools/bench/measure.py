"""Timing, memory, and the rows of the table."""

import random
import time
import tracemalloc
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

Work = Callable[[], Any]


def race(
    entrants: Mapping[str, Work],
    rounds: int,
    before: Callable[[int, str], Any] = lambda *_: None,
    check: Callable[[Any, Any], Any] | None = None,
) -> dict[str, float]:
    """Median milliseconds. The entrants take turns, so that a slow moment slows them all.

    `before(round, name)` runs untimed ahead of each turn; `check` compares each answer with ours.
    """
    times: dict[str, list[float]] = {name: [] for name in entrants}
    order, shuffler = list(entrants), random.Random(0)
    for number in range(rounds):
        # Each leaves the CPU's caches to the next, so none may always follow the same rival.
        shuffler.shuffle(order)
        answers = {}
        for name in order:
            before(number, name)
            start = time.perf_counter()
            answers[name] = entrants[name]()
            times[name].append(1000 * (time.perf_counter() - start))
        for name in answers.keys() - {"ours"} if check else ():
            check(answers["ours"], answers[name])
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
    """The ratio is our time over the peer's. The target is to be `faster`, or `within` a ratio."""
    share, target = times["ours"] / times[peer], ""
    if limit := within or (faster and 1 / faster):
        target = f"{limit:.3g}: {'met' if share <= limit else 'MISSED'}"
    also = ", ".join(f"{name} {ms(t)}" for name, t in times.items() if name not in {"ours", peer})
    return row(work, ms(times["ours"]), f"{peer} {ms(times[peer])}", f"{share:.3g}", target, also)
