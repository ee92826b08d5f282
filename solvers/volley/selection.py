"""Keep one candidate for each shot, once a sweep has shown how each of them lands."""

import numpy as np

from ..checks import Array
from ..vectors import unit
from ..volumes.solids import UNIT
from .samples import Barriers

_LEAST_FACING = 0.3
"""The least cosine between a hit's normal and the barrier's own. Any less is on a rim or a back."""


def is_on_front(barriers: Barriers, barrier: int, row: int, spot: Array, normal: Array) -> bool:
    """Return whether a hit is on the front of a shield, or on the outside of a force field.

    `spot` is in the barrier's own space, and the hit's unit `normal` is in the world.
    """
    pose = barriers.poses[row, barrier]
    outward = pose[:3, 2]
    if barriers.are_fields[barrier]:
        _, local_normals = barriers.solids[row, barrier].measure_nearest(
            np.reshape(spot, (3, 1)), UNIT
        )
        outward = local_normals[:, 0] @ np.linalg.inv(pose[:3, :3])
    return bool(normal @ unit(outward) > _LEAST_FACING)


def select_candidates(
    candidates: Array, are_good: Array, are_rejected: Array | None = None
) -> list[int]:
    """Return the indices of the candidates to keep, in order of landing.

    Each shot keeps its best candidate that is good, alone on its frame if it can be. For a shot
    that has none, another shot's spare stands in. One of those that `are_rejected` is kept only
    if its shot has no other.
    """
    rows = candidates["row"].tolist()
    indices_by_shot: dict[int, list[int]] = {}
    for index, shot in enumerate(candidates["shot"].tolist()):
        indices_by_shot.setdefault(shot, []).append(index)

    kept = []
    failed = []
    taken_rows = set()
    for _, indices in sorted(indices_by_shot.items()):
        good = [index for index in indices if are_good[index]]
        if not good:
            failed.append(candidates[indices[0]])
            continue
        if are_rejected is not None:
            good = [index for index in good if not are_rejected[index]] or good[:1]
        alone = [index for index in good if rows[index] not in taken_rows]
        best = alone[0] if alone else good[0]
        kept.append(best)
        taken_rows.add(rows[best])

    are_spare = are_good & ~np.isin(candidates["row"], list(taken_rows))
    for candidate in failed:
        spares = np.flatnonzero(are_spare & (candidates["goal"] == candidate["goal"]))
        if len(spares):
            nearest = int(spares[np.abs(candidates["row"][spares] - candidate["row"]).argmin()])
            kept.append(nearest)
            are_spare &= candidates["row"] != rows[nearest]
    return sorted(kept, key=lambda index: rows[index])
