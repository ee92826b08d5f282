"""A bounding-box tree that is cheap enough to build again for every pose.

Boxes are grouped in eights, level upon level, so the tree needs no pointers. It works in float32
with padded boxes: it may report a box that a ray only nearly meets, and never loses one.

An array of boxes is (2, 3, N): the low and the high corners, as columns.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from ..checks import Array
from ..vectors import dot
from .hilbert import sort_along_curve

_CHILDREN = 8
_BATCH = 8192
# As a share of the tree's size: some thirty times the rounding of float32.
_PADDING = 4e-6
# Sorting one box costs about as much as this many tests of a ray against one.
_SORT_COST = 12
# With many rays, each first searches only its nearest nodes of 8 ** 3 boxes. Half of the work is
# then spared, as it lies behind a hit. The queue's limit bounds the memory.
_NEAREST_FIRST_DEPTH = 3
_NEAREST_FIRST_PAIRS = 1024
_LONGEST_QUEUE = 64
# A box is a stray beyond this many times the distance within which most boxes lie.
_STRAY_FACTOR = 200

GetFar = Callable[[], Array]
"""Returns how far each ray still needs to go. That shrinks as the caller finds hits."""


class BoxTree:
    """Finds which of many boxes each of many rays meets."""

    def __init__(self, boxes: Array, ray_count: int) -> None:
        """Build the tree over (2, 3, N) `boxes`, for about `ray_count` rays."""
        low, high = _measure_extent(boxes)
        self._strays: tuple[BoxTree, Array] | None = None
        """A tree of their own for the boxes that lie far from the rest, and their indices."""
        strays = _find_strays(boxes, low, high)
        if strays.size:
            finite = strays[np.isfinite(boxes[..., strays]).all(axis=(0, 1))]
            if finite.size:
                self._strays = (BoxTree(boxes[..., finite], ray_count), finite)
            boxes = boxes.copy()
            boxes[..., strays] = np.nan
            low, high = _measure_extent(boxes)

        # In the tree's own space, all boxes lie between -1 and 1.
        self._centre = ((low + high) / 2).astype(boxes.dtype)[:, None]
        self._size = max(float(np.abs([low, high] - self._centre.T).max()), 1e-30)
        boxes = (boxes - self._centre).astype(np.float32, copy=False)
        boxes *= 1 / self._size
        boxes[0] -= _PADDING
        boxes[1] += _PADDING
        whole_area = _measure_areas((high - low) / self._size + _PADDING)

        self._levels: list[tuple[Array, Array | None]] = []
        """From the leaves up: boxes as (2, 3, nodes, children), and their order if sorted."""
        is_sorted = False
        while not self._levels or boxes.shape[2] > 1:
            order = None
            count = boxes.shape[2]
            children, parents = _group_boxes(boxes)
            # A mesh lists most faces beside their neighbours, so few rays seldom repay a sort.
            # A ray meets a box about as often as the box's share of the whole area.
            if not is_sorted and count > _CHILDREN:
                parent_area = np.nansum(_measure_areas(parents[1] - parents[0]))
                expected_tests = ray_count * _CHILDREN * parent_area / whole_area
                if expected_tests > _SORT_COST * count:
                    order = sort_along_curve((boxes[0] + boxes[1]) / 2)
                    is_sorted = True
                    children, parents = _group_boxes(boxes.take(order, axis=2))
            self._levels.append((children, order))
            boxes = parents

    def crossed(
        self, origins: Array, directions: Array, near: Array | float, get_far: GetFar
    ) -> Iterator[tuple[Array, Array]]:
        """Yield batches of ray and box indices, for the boxes met between `near` and `get_far()`.

        `origins` and the unit `directions` are (3, N). The batches are of bounded size.
        """
        if self._strays:
            stray_tree, stray_indices = self._strays
            for ray, box in stray_tree.crossed(origins, directions, near, get_far):
                yield ray, stray_indices[box]

        # Each ray restarts at its nearest point to the tree, so float32 loses nothing far away.
        offsets = origins - self._centre
        skipped = -dot(offsets, directions)
        # In the tree's space, the rows are: the origin, 1 over the direction, near and far.
        rays = np.empty((8, len(skipped)), np.float32)
        rays[:3] = np.clip((offsets + directions * skipped) / self._size, -4, 4)
        rays[3:6] = 1 / np.copysign(np.maximum(np.abs(directions), 1e-20), directions)
        rays[6] = np.clip((near - skipped) / self._size, -4, 4)
        rays[7] = np.clip((get_far() - skipped) / self._size, -4, 4)
        # A copy for each child: rows that match the boxes' are gathered and compared in bulk.
        rays = rays.repeat(_CHILDREN).reshape(8, -1, _CHILDREN)

        # Both lists hold pairs of a ray and a node: `pending` with their depth above the leaves,
        # and `postponed` with the distances at which the rays enter.
        all_rays = np.arange(len(skipped))
        pending = [(len(self._levels) - 1, all_rays, np.zeros_like(all_rays))]
        postponed: list[tuple[Array, Array, Array]] = []
        while pending or postponed:
            if not pending:
                ray, node, entry = postponed.pop(0)
                is_in_range = entry <= ((get_far() - skipped) / self._size).take(ray)
                pending.append((_NEAREST_FIRST_DEPTH - 1, ray[is_in_range], node[is_in_range]))
            depth, ray, node = pending.pop()
            if len(ray) > _BATCH:
                half = len(ray) // 2
                pending += [(depth, ray[half:], node[half:]), (depth, ray[:half], node[:half])]
                continue
            ray, node, entry, leave = self._intersect_children(depth, rays, ray, node)
            may_postpone = len(ray) > _NEAREST_FIRST_PAIRS and len(postponed) < _LONGEST_QUEUE
            if depth == _NEAREST_FIRST_DEPTH and may_postpone:
                is_behind = _mark_behind_nearest(ray, entry, leave)
                postponed.append((ray[is_behind], node[is_behind], entry[is_behind]))
                pending.append((depth - 1, ray[~is_behind], node[~is_behind]))
            elif len(ray) and depth:
                pending.append((depth - 1, ray, node))
            elif len(ray):
                yield ray, node

    def _intersect_children(
        self, depth: int, rays: Array, ray: Array, node: Array
    ) -> tuple[Array, Array, Array, Array]:
        """Test each `ray` against the children of its `node`.

        Return, for each child that is met, the ray, the child, and where the ray enters and leaves.
        """
        children, order = self._levels[depth]
        # The indices are in range; "wrap" is only the mode with the cheapest check.
        boxes = children.take(node, axis=2, mode="wrap")
        entry, leave = _intersect_slabs(boxes, rays.take(ray, axis=1, mode="wrap"))
        (met,) = (entry <= leave).ravel().nonzero()
        pair = met // _CHILDREN
        child = (node.take(pair) - pair) * _CHILDREN + met
        if order is not None:
            child = order.take(child)
        return ray.take(pair), child, entry.take(met), leave.take(met)


def measure_looseness(boxes: Array) -> float:
    """Return how badly the order of `boxes` suits a tree.

    That is the area of some groups of neighbours in the list, over the area of their members.
    """
    count = boxes.shape[2]
    firsts = np.arange(0, count - _CHILDREN, _CHILDREN * (count // 4096 + 1))
    members = boxes.take((firsts[:, None] + np.arange(_CHILDREN)).ravel(), axis=2).astype(float)
    members[~np.isfinite(members)] = np.nan
    _, groups = _group_boxes(members)
    member_area = np.nansum(_measure_areas(members[1] - members[0]))
    group_area = np.nansum(_measure_areas(groups[1] - groups[0]))
    return float(group_area / max(member_area, 1e-300))


def _measure_extent(boxes: Array) -> Array:
    """Return the (2, 3) corners of the box around all `boxes`."""
    # fmin and fmax pass over NaN, so one broken vertex does not hide the rest.
    corners = [np.fmin.reduce(boxes[0], axis=1), np.fmax.reduce(boxes[1], axis=1)]
    return np.nan_to_num(np.array(corners, float), posinf=1e38, neginf=-1e38)


def _find_strays(boxes: Array, low: Array, high: Array) -> Array:
    """Return the few boxes that reach far beyond the rest. Their padding would blur the others."""
    sample = boxes[..., :: max(boxes.shape[2] // 64, 1)]
    sample = sample[..., np.isfinite(sample).all(axis=(0, 1))]
    if not sample.size:
        return np.flatnonzero(np.isinf(boxes).any(axis=(0, 1)))
    median = np.sort(sample[0], axis=1)[:, sample.shape[2] // 2, None]
    distances = np.sort(np.abs(sample - median).max(axis=(0, 1)))
    usual_distance = float(distances[len(distances) * 3 // 4])
    limit = _STRAY_FACTOR * usual_distance if usual_distance else 1e37
    if (high - low).max() <= limit:
        return np.empty(0, int)
    return np.flatnonzero((np.abs(boxes - median) > limit).any(axis=(0, 1)))


def _mark_behind_nearest(ray: Array, entry: Array, leave: Array) -> Array:
    """Return which boxes begin more than a box's depth beyond the first that their ray meets."""
    first_entry = np.full(ray.max() + 1, np.inf, np.float32)
    np.minimum.at(first_entry, ray, entry)
    return entry > first_entry.take(ray) + (leave - entry).mean()


def _measure_areas(sizes: Array) -> Array:
    """Return half the surface area of boxes of the (3, ...) `sizes`."""
    return sizes[0] * sizes[1] + sizes[2] * (sizes[0] + sizes[1])


def _group_boxes(boxes: Array) -> tuple[Array, Array]:
    """Return `boxes` as the children of nodes, and the nodes' own boxes. Spare children are NaN."""
    spare_count = -boxes.shape[2] % _CHILDREN
    if spare_count:
        boxes = np.concatenate([boxes, np.full((2, 3, spare_count), np.nan, np.float32)], axis=2)
    children = np.ascontiguousarray(boxes).reshape(2, 3, -1, _CHILDREN)
    low, high = children.transpose(0, 3, 1, 2)
    return children, np.array([reduce(np.fmin, low), reduce(np.fmax, high)])


def _intersect_slabs(boxes: Array, rays: Array) -> tuple[Array, Array]:
    """Return where each ray enters and leaves each child box. Both arguments are overwritten."""
    # These become the distances to the six planes of each box.
    boxes -= rays[:3]
    boxes *= rays[3:6]
    entry, leave = rays[6:]
    for near_plane in np.minimum(boxes[0], boxes[1], out=rays[:3]):
        np.maximum(entry, near_plane, out=entry)
    for far_plane in np.maximum(boxes[0], boxes[1], out=rays[:3]):
        np.minimum(leave, far_plane, out=leave)
    return entry, leave
