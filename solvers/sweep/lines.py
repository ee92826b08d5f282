"""Casting straight lines at targets that are frozen at some moment, to see what is in the way."""

from collections.abc import Callable

import numpy as np

from ..checks import Array
from .boxes import Boxes, Moves
from .contacts import Encounter, find_contacts
from .obstacles import Obstacle, Parts
from .targets import Targets, group_rows


def cast_lines(
    scene: Targets,
    targets: Array,
    lines: Moves,
    times: Array,
    lets_through: Callable[[Obstacle, Array], Array] | None = None,
) -> Array:
    """Return the share of each line that comes before its first touch; inf for a clear one.

    `times` has the whole frame on which each line is cast. `lets_through` is given an obstacle
    and the times of the lines that come near it, and says which of those it does not stop.
    """
    encounters: list[Encounter] = []
    cast_rows = [np.empty(0, int)]

    def add_encounters(parts: Parts, rows: Array) -> None:
        near_rows, instances = parts.searchable.find_pairs(lines.pick(rows))
        for instance, near in group_rows(instances, rows[near_rows]):
            obstacle = parts.get(instance)
            assert obstacle
            if lets_through:
                near = near[~lets_through(obstacle, times[near])]
            first = encounters[-1].rows[-1] + 1 if encounters else 0
            if len(near):
                encounters.append(Encounter(first + np.arange(len(near)), obstacle, obstacle))
                cast_rows.append(near)

    shares = np.full(len(times), np.inf)

    def cast() -> None:
        rows = np.concatenate(cast_rows)
        contacts = find_contacts(encounters, lines.pick(rows))
        np.minimum.at(shares, rows[contacts["move"]], contacts["fraction"])
        del encounters[:], cast_rows[1:]

    still = targets[~scene.is_moving[targets]]
    near_rows, columns = Boxes(scene.bound_still(still)).find_pairs(lines)
    scene.load_still(np.unique(still[columns]))
    for target, rows in group_rows(still[columns], near_rows):
        add_encounters(scene.parts_at(target, 0), rows)
    cast()

    moving = targets[scene.is_moving[targets]].tolist()
    for time, rows in group_rows(times, np.arange(len(times))) if moving else ():
        for target in moving:
            add_encounters(scene.parts_at(target, time), rows)
        cast()
    return shares
