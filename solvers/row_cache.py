"""Remember the answers of a dear search row by row, so that only rows that are new are searched.

A row is known by a digest of all the numbers that its answer depends on, so none can go stale.
"""

import hashlib
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .checks import Array

_ROWS_HELD = 20_000
_SAME = 1e-7
"""Numbers are rounded to this, as the same sums in another order differ in their last digits."""


class Inputs(NamedTuple):
    """All that the answers for N rows depend on."""

    shared: Sequence[ArrayLike]
    by_row: Sequence[Array]
    """Each has N rows."""

    def add(self, shared: Sequence[ArrayLike], by_row: Sequence[Array]) -> "Inputs":
        """Return these inputs and some more."""
        return Inputs([*self.shared, *shared], [*self.by_row, *by_row])


class RowCache:
    """Holds the latest answers of one search, in which no row depends on another."""

    def __init__(self) -> None:
        self._answers: OrderedDict[bytes, list[Array]] = OrderedDict()

    def answer(self, inputs: Inputs, search: Callable[[Array], Sequence[Array]]) -> list[Array]:
        """Return the arrays that `search` gives for all rows. It is called with the new ones."""
        keys = _digest_rows(inputs)
        new_rows = [row for row, key in enumerate(keys) if key not in self._answers]
        if new_rows:
            for row, *answer in zip(new_rows, *search(np.array(new_rows)), strict=True):
                self._answers[keys[row]] = answer
        answers = [self._answers[key] for key in keys]
        for key in keys:
            self._answers.move_to_end(key)
        while len(self._answers) > _ROWS_HELD:
            self._answers.popitem(last=False)
        return [np.array(column) for column in zip(*answers, strict=True)]


def _digest_rows(inputs: Inputs) -> list[bytes]:
    shared = hashlib.sha256(b"".join(_round(each).tobytes() for each in inputs.shared)).digest()
    table = np.hstack([_round(each).reshape(len(each), -1) for each in inputs.by_row])
    return [hashlib.sha256(shared + row.tobytes()).digest() for row in table]


def _round(values: ArrayLike) -> Array:
    # Adding zero takes the sign off a zero.
    return np.rint(np.asarray(values, float) / _SAME) + 0.0
