"""Finding how some points of a shape were moved as one, as Apply Transforms and Set Origin do."""

import numpy as np

from .checks import Array

_TOLERANCE = 1e-4
"""How far a point may be from where the others put it, as a share of the shape's size."""


def find_common_transform(before: Array, after: Array) -> Array | None:
    """Return the (4, 4) matrix that takes most of the (N, 3) points `before` to those `after`.

    Return None if most have stayed, or if they agree on no matrix.
    """
    # Points far from the origin are stored more coarsely.
    slack = _TOLERANCE * np.ptp(after, axis=0).max() + 1e-6 * np.abs(after).max()
    has_stayed = np.linalg.norm(after - before, axis=1) <= slack
    if 2 * has_stayed.sum() > len(before):
        return None
    kept = np.arange(len(before))
    while 2 * len(kept) > len(before):
        matrix = _fit_matrix(before[kept], after[kept])
        moved = before[kept] @ matrix[:3, :3].T + matrix[:3, 3]
        errors = np.linalg.norm(moved - after[kept], axis=1)
        if errors.max() <= slack:
            return matrix
        kept = np.delete(kept, errors.argmax())
    return None


def _fit_matrix(before: Array, after: Array) -> Array:
    """Return the (4, 4) matrix that takes (N, 3) points nearest to others."""
    middle_before, middle_after = before.mean(axis=0), after.mean(axis=0)
    spokes_before, spokes_after = before - middle_before, after - middle_after
    linear = np.linalg.lstsq(spokes_before, spokes_after, rcond=_TOLERANCE)[0].T
    _, extents, axes = np.linalg.svd(spokes_before)
    # A flat shape says nothing of its third axis, which is taken to stay upright on it.
    if len(extents) < 3 or extents[2] <= _TOLERANCE * extents[0]:
        normal = np.cross(linear @ axes[0], linear @ axes[1])
        area = np.linalg.norm(normal) or 1.0
        linear += np.outer(normal / np.sqrt(area), np.cross(axes[0], axes[1]))
    matrix = np.eye(4)
    matrix[:3, :3] = linear
    matrix[:3, 3] = middle_after - linear @ middle_before
    return matrix
