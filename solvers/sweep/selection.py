"""Picking out the shots and the impacts that belong to some of a sweep's groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..checks import Array


class Selection(NamedTuple):
    """Holds the rows of the impacts and the numbers of the shots that some groups have."""

    impacts: list[int]
    shots: list[int]
    missed_shots: list[int]
    """Those of `shots` that have none of `impacts`."""


def select_groups(
    groups: Sequence[int], shot_members: Array, impact_members: Array, impact_shots: Array
) -> Selection:
    """Return what belongs to any of the groups with these indices.

    (S, G) `shot_members` and (I, G) `impact_members` say whether each shot and each impact belongs
    to each group. (I,) `impact_shots` has the number of each impact's shot.
    """
    columns = np.array(groups, int)
    impacts = np.flatnonzero(impact_members[:, columns].any(axis=1))
    shots = np.flatnonzero(shot_members[:, columns].any(axis=1))
    missed_shots = np.setdiff1d(shots, impact_shots[impacts])
    return Selection(impacts.tolist(), shots.tolist(), missed_shots.tolist())
