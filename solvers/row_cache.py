"""Remember the answers of a dear search row by row, so that only rows that are new are searched.

A row is known by a signature of all the numbers that its answer depends on, so none can go stale.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import Array

_ROWS_HELD = 2000
_SIGNATURE_SIZE = 8
_SAME = 4e-7
"""Blender's poses are 32-bit, so what is measured twice differs by about this much in the mean."""


class Inputs(NamedTuple):
    """All that the answers for N rows depend on. The numbers should be near 1 in size."""

    shared: Sequence[ArrayLike]
    by_row: Sequence[Array]
    """Each has N rows."""

    def add(self, shared: Sequence[ArrayLike], by_row: Sequence[Array]) -> "Inputs":
        """Return these inputs and some more."""
        return Inputs([*self.shared, *shared], [*self.by_row, *by_row])


class RowCache:
    """Holds the latest answers of one search, in which no row depends on another."""

    def __init__(self) -> None:
        self._signatures = np.empty((0, _SIGNATURE_SIZE))
        self._answers: list[Sequence[Array]] = []

    def answer(self, inputs: Inputs, search: Callable[[Array], Sequence[Array]]) -> list[Array]:
        """Return the arrays that `search` gives for all rows. It is called with the new ones."""
        signatures = _sign_rows(inputs)
        answers = {}
        for row, signature in enumerate(signatures):
            is_same = (np.abs(self._signatures - signature) < _SAME).all(axis=1)
            if is_same.any():
                answers[row] = self._answers[is_same.argmax()]

        new_rows = [row for row in range(len(signatures)) if row not in answers]
        if new_rows:
            found = list(zip(*search(np.array(new_rows)), strict=True))
            answers.update(zip(new_rows, found, strict=True))
            self._signatures = np.vstack([signatures[new_rows], self._signatures])[:_ROWS_HELD]
            self._answers = [*found, *self._answers][:_ROWS_HELD]
        in_order = [answers[row] for row in range(len(signatures))]
        return [np.array(column) for column in zip(*in_order, strict=True)]


def _sign_rows(inputs: Inputs) -> Array:
    """Return some random sums of each row's numbers, which differ by about as much as those do."""
    shared = np.concatenate([np.ravel(each) for each in inputs.shared], dtype=float)
    table = np.hstack([each.reshape(len(each), -1) for each in inputs.by_row], dtype=float)
    count = len(shared) + table.shape[1]
    weights = np.random.default_rng(0).uniform(-1, 1, (count, _SIGNATURE_SIZE)) / count**0.5
    return shared @ weights[: len(shared)] + table @ weights[len(shared) :]
