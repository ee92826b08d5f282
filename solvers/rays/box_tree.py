"""A bounding-box tree that is cheap enough to build again for every pose.

Boxes are grouped in eights, level upon level, so the tree needs no pointers. It works in float32
with padded boxes: it may report a box that a ray only nearly meets, and never loses one.
"""

from collections.abc import Callable, Iterator
from functools import reduce

import numpy as np

from ..checks import Array
from ..vectors import dot
from .hilbert import curve_order

_WIDTH = 8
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
_STRAY = 200

Far = Callable[[], Array]
"""How far each ray still needs to go. It shrinks as the caller finds hits."""


class BoxTree:
    def __init__(self, boxes: Array, rays: int) -> None:
        """`boxes` is (2, 3, N): low and high corners. `rays` is about how many will be cast."""
        low, high = _extent(boxes)
        self._strays: tuple[BoxTree, Array] | None = None
        if (strays := _strays(boxes, low, high)).size:
            usable = strays[np.isfinite(boxes[..., strays]).all(axis=(0, 1))]
            self._strays = (BoxTree(boxes[..., usable], rays), usable) if usable.size else None
            boxes = boxes.copy()
            boxes[..., strays] = np.nan
            low, high = _extent(boxes)
        self._centre = ((low + high) / 2).astype(boxes.dtype)[:, None]
        self._size = max(float(np.abs([low, high] - self._centre.T).max()), 1e-30)
        boxes = (boxes - self._centre).astype(np.float32, copy=False)
        boxes *= 1 / self._size
        boxes[0] -= _PADDING
        boxes[1] += _PADDING
        whole = _area((high - low) / self._size + _PADDING)

        self._levels: list[tuple[Array, Array | None]] = []
        """From the leaves up: boxes as (2, 3, nodes, children), and their order if sorted."""
        unsorted = True
        while not self._levels or boxes.shape[2] > 1:
            order = None
            count = boxes.shape[2]
            children, parents = _grouped(boxes)
            # A mesh lists most faces beside their neighbours, so few rays seldom repay a sort.
            # A ray meets a box about as often as the box's share of the whole area.
            if unsorted and count > _WIDTH:
                tests = rays * _WIDTH * np.nansum(_area(parents[1] - parents[0])) / whole
                if tests > _SORT_COST * count:
                    order = curve_order((boxes[0] + boxes[1]) / 2)
                    unsorted = False
                    children, parents = _grouped(boxes.take(order, axis=2))
            self._levels.append((children, order))
            boxes = parents

    def crossed(
        self, origins: Array, directions: Array, near: Array | float, far: Far
    ) -> Iterator[tuple[Array, Array]]:
        """Batches of (ray, box) for the boxes met between `near` and `far`.

        `origins` and the unit `directions` are columns. The batches are of bounded size.
        """
        if self._strays:
            tree, numbers = self._strays
            for ray, box in tree.crossed(origins, directions, near, far):
                yield ray, numbers[box]
        # Each ray restarts at its nearest point to the tree, so float32 loses nothing far away.
        offsets = origins - self._centre
        skipped = -dot(offsets, directions)
        rays = np.empty((8, len(skipped)), np.float32)
        rays[:3] = np.clip((offsets + directions * skipped) / self._size, -4, 4)
        rays[3:6] = 1 / np.copysign(np.maximum(np.abs(directions), 1e-20), directions)
        rays[6] = np.clip((near - skipped) / self._size, -4, 4)
        rays[7] = np.clip((far() - skipped) / self._size, -4, 4)

        # A copy for each child: rows that match the boxes' are gathered and compared in bulk.
        rays = rays.repeat(_WIDTH).reshape(8, -1, _WIDTH)

        everyone = np.arange(len(skipped))
        pending = [(len(self._levels) - 1, everyone, np.zeros_like(everyone))]
        put_off: list[tuple[Array, Array, Array]] = []
        while pending or put_off:
            if not pending:
                ray, node, entry = put_off.pop(0)
                wanted = entry <= ((far() - skipped) / self._size).take(ray)
                pending.append((_NEAREST_FIRST_DEPTH - 1, ray[wanted], node[wanted]))
            depth, ray, node = pending.pop()
            if len(ray) > _BATCH:
                half = len(ray) // 2
                pending += [(depth, ray[half:], node[half:]), (depth, ray[:half], node[:half])]
                continue
            ray, node, entry, leave = self._children_met(depth, rays, ray, node)
            many = len(ray) > _NEAREST_FIRST_PAIRS and len(put_off) < _LONGEST_QUEUE
            if depth == _NEAREST_FIRST_DEPTH and many:
                late = _behind_the_nearest(ray, entry, leave)
                put_off.append((ray[late], node[late], entry[late]))
                pending.append((depth - 1, ray[~late], node[~late]))
            elif len(ray) and depth:
                pending.append((depth - 1, ray, node))
            elif len(ray):
                yield ray, node

    def _children_met(
        self, depth: int, rays: Array, ray: Array, node: Array
    ) -> tuple[Array, Array, Array, Array]:
        """(ray, child, entry, leave), for pairs of a ray and a node."""
        children, order = self._levels[depth]
        # The indices are in range; "wrap" is only the mode with the cheapest check.
        boxes = children.take(node, axis=2, mode="wrap")
        entry, leave = _slabs(boxes, rays.take(ray, axis=1, mode="wrap"))
        (met,) = (entry <= leave).ravel().nonzero()
        pair = met // _WIDTH
        child = (node.take(pair) - pair) * _WIDTH + met
        child = child if order is None else order.take(child)
        return ray.take(pair), child, entry.take(met), leave.take(met)


def looseness(boxes: Array) -> float:
    """The area of some groups of neighbours in the list, over that of their members."""
    firsts = np.arange(0, boxes.shape[2] - _WIDTH, _WIDTH * (boxes.shape[2] // 4096 + 1))
    members = boxes.take((firsts[:, None] + np.arange(_WIDTH)).ravel(), axis=2).astype(float)
    members[~np.isfinite(members)] = np.nan
    groups = _grouped(members)[1]
    inner, outer = (np.nansum(_area(high - low)) for low, high in (members, groups))
    return float(outer / max(inner, 1e-300))


def _extent(boxes: Array) -> Array:
    # fmin and fmax pass over NaN, so one broken vertex does not hide the rest.
    corners = [np.fmin.reduce(boxes[0], axis=1), np.fmax.reduce(boxes[1], axis=1)]
    return np.nan_to_num(np.array(corners, float), posinf=1e38, neginf=-1e38)


def _strays(boxes: Array, low: Array, high: Array) -> Array:
    """The few boxes that reach far beyond the rest. Their padding would blur all the others."""
    sample = boxes[..., :: max(boxes.shape[2] // 64, 1)]
    sample = sample[..., np.isfinite(sample).all(axis=(0, 1))]
    if not sample.size:
        return np.flatnonzero(np.isinf(boxes).any(axis=(0, 1)))
    middle = np.sort(sample[0], axis=1)[:, sample.shape[2] // 2, None]
    distances = np.sort(np.abs(sample - middle).max(axis=(0, 1)))
    limit = _STRAY * float(distances[len(distances) * 3 // 4]) or 1e37
    if (high - low).max() <= limit:
        return np.empty(0, int)
    return np.flatnonzero((np.abs(boxes - middle) > limit).any(axis=(0, 1)))


def _behind_the_nearest(ray: Array, entry: Array, leave: Array) -> Array:
    """Which boxes begin more than a box's depth beyond the first that their ray meets."""
    first = np.full(ray.max() + 1, np.inf, np.float32)
    np.minimum.at(first, ray, entry)
    return entry > first.take(ray) + (leave - entry).mean()


def _area(sides: Array) -> Array:
    return sides[0] * sides[1] + sides[2] * (sides[0] + sides[1])


def _grouped(boxes: Array) -> tuple[Array, Array]:
    """`boxes` as the children of nodes, and the nodes' own boxes. Spare children are NaN."""
    if spare := -boxes.shape[2] % _WIDTH:
        boxes = np.concatenate([boxes, np.full((2, 3, spare), np.nan, np.float32)], axis=2)
    children = np.ascontiguousarray(boxes).reshape(2, 3, -1, _WIDTH)
    low, high = children.transpose(0, 3, 1, 2)
    return children, np.array([reduce(np.fmin, low), reduce(np.fmax, high)])


def _slabs(boxes: Array, rays: Array) -> tuple[Array, Array]:
    """Where each ray enters and leaves each child box of its node. Both are overwritten."""
    boxes -= rays[:3]
    boxes *= rays[3:6]
    entry, leave = rays[6:]
    for plane in np.minimum(boxes[0], boxes[1], out=rays[:3]):
        np.maximum(entry, plane, out=entry)
    for plane in np.maximum(boxes[0], boxes[1], out=rays[:3]):
        np.minimum(leave, plane, out=leave)
    return entry, leave
