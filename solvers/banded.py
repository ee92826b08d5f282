"""Solve the equations of a run of frames, in which each frame is tied only to the next."""

import numpy as np

from .checks import Array


def solve_banded(blocks: Array, ties: Array, values: Array) -> Array:
    """Return the (N, K, 1) solution of a symmetric system whose blocks lie along three diagonals.

    `blocks` (N, K, K) are on the main one, and `ties` (N - 1, K, K) just above it. `values` is
    (N, K, 1). Every other row is eliminated at once, so it takes few calls however large N is.
    """
    count, size, _ = blocks.shape
    if count == 1:
        return np.linalg.solve(blocks, values)
    if count % 2 == 0:
        blocks = np.concatenate([blocks, np.eye(size)[None]])
        ties = np.concatenate([ties, np.zeros((1, size, size))])
        values = np.concatenate([values, np.zeros((1, size, 1))])

    inverses = np.linalg.inv(blocks[::2])
    # Each odd row is tied to the even row before it, and to the one after it.
    before, after = ties[::2], ties[1::2]
    from_before = before.swapaxes(1, 2) @ inverses[:-1]
    from_after = after @ inverses[1:]
    odd = solve_banded(
        blocks[1::2] - from_before @ before - from_after @ after.swapaxes(1, 2),
        -from_after[:-1] @ before[1:],
        values[1::2] - from_before @ values[:-1:2] - from_after @ values[2::2],
    )
    remainders = values[::2].copy()
    remainders[:-1] -= before @ odd
    remainders[1:] -= after.swapaxes(1, 2) @ odd
    solution = np.empty_like(values)
    solution[::2] = inverses @ remainders
    solution[1::2] = odd
    return solution[:count]
