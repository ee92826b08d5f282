"""A mesh that was not named as a target does not hold the shots that start inside it."""

from collections.abc import Iterator

import numpy as np

from ..checks import Array
from .boxes import Boxes, Moves
from .obstacles import Obstacle
from .steps import find_near_moving
from .targets import Targets, group_rows


def find_turrets(
    scene: Targets, still: Array, still_boxes: Boxes, moving: Array, first_legs: Array
) -> Iterator[tuple[int, int, Array]]:
    """Yield each turret's target and instance, with the shots that start inside it.

    A turret is an unrigged mesh that is no room around what the shots are aimed at.
    """
    births = first_legs.copy()
    shares = (births["times"][:, :1] - births["frame"][:, None]).clip(0, 1)
    points = births["start"] + (births["end"] - births["start"]) * shares
    births["start"] = births["end"] = points
    births["radius"] = births["stray"] = 0
    spheres = Moves.whole(points, points, 0)
    still_rows, columns = still_boxes.find_pairs(spheres)
    near = find_near_moving(scene, moving, births)
    rows = np.append(still_rows, near.rows)
    holders = np.append(still[columns], near.targets)
    is_scenery = ~scene.is_defended[holders]
    targets = np.append(still, moving)

    for target, around in group_rows(holders[is_scenery], rows[is_scenery]):
        for frame, born in group_rows(births["frame"][around], around):
            parts = scene.parts_at(target, frame)
            inner_rows, instances = parts.searchable.find_pairs(spheres.pick(born))
            if not len(instances):
                continue
            reach = scene.reach_on(np.array([frame]), moving).boxes[:, :, 0]
            centres = np.concatenate([still_boxes.corners, reach], axis=2).mean(axis=0).T
            is_there = ~np.isnan(centres[:, 0])
            is_aimed_at = is_there & scene.is_defended[targets]
            if not is_aimed_at.any():
                is_aimed_at = is_there & (targets != target)
            for instance, inner in group_rows(instances, born[inner_rows]):
                obstacle = parts.get(instance)
                if obstacle and _is_turret(obstacle, centres[is_aimed_at]):
                    yield target, instance, births["shot"][inner[obstacle.holds(points[inner])]]


def _is_turret(obstacle: Obstacle, aimed_at: Array) -> bool:
    return bool(len(aimed_at)) and not obstacle.holds(aimed_at).any()
