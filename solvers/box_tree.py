"""A bounding-box tree that is cheap enough to build again for every pose.

Boxes are sorted along a space-filling curve and grouped in eights, level upon level, so the tree
needs no pointers. It works in float32 with padded boxes: it may report a box that a ray only
nearly meets, and never loses one.
"""

from collections.abc import Iterator
from functools import reduce

import numpy as np

from .checks import Array
from .hilbert import curve_order
from .vectors import dot

_WIDTH = 8
_BATCH = 8192
# As a share of the tree's size: some thirty times the rounding of float32.
_PADDING = 4e-6


class BoxTree:
    def __init__(self, boxes: Array) -> None:
        """`boxes` has shape (2, 3, N): the low and the high corners, as columns."""
        # fmin and fmax pass over NaN, so one broken vertex does not hide the rest.
        low = np.fmin.reduce(boxes[0], axis=1).astype(float)
        high = np.fmax.reduce(boxes[1], axis=1).astype(float)
        self._centre = ((low + high) / 2).astype(boxes.dtype)[:, None]
        self._size = max(float(np.abs([low, high] - self._centre.T).max()), 1e-30)
        boxes = (boxes - self._centre).astype(np.float32, copy=False)
        boxes *= 1 / self._size
        boxes[0] -= _PADDING
        boxes[1] += _PADDING

        order = np.arange(boxes.shape[2])
        self._order = order = order if len(order) <= _WIDTH else curve_order(boxes.mean(axis=0))
        self._levels: list[Array] = []
        """From the leaves up, each of shape (2, 3, nodes, children). Spare children are NaN."""
        while True:
            level = boxes.take(np.resize(order, len(order) + -len(order) % _WIDTH), axis=2)
            level[:, :, len(order) :] = np.nan
            self._levels.append(level.reshape(2, 3, -1, _WIDTH))
            if len(order) <= _WIDTH:
                break
            low, high = self._levels[-1].transpose(0, 3, 1, 2)
            boxes = np.array([reduce(np.fmin, low), reduce(np.fmax, high)])
            order = np.arange(boxes.shape[2])

    def crossed(
        self, origins: Array, directions: Array, near: Array | float, far: Array | float
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Batches of (ray, box, entry distance) for the boxes met between `near` and `far`.

        `origins` and the unit `directions` are columns. The batches are of bounded size.
        """
        # Each ray restarts at its nearest point to the tree, so float32 loses nothing far away.
        offsets = origins - self._centre
        skipped = -dot(offsets, directions)
        rays = np.empty((8, len(skipped)), np.float32)
        rays[:3] = np.clip((offsets + directions * skipped) / self._size, -4, 4)
        rays[3:6] = 1 / np.copysign(np.maximum(np.abs(directions), 1e-20), directions)
        rays[6] = np.clip((near - skipped) / self._size, -4, 4)
        rays[7] = np.clip((far - skipped) / self._size, -4, 4)

        # A copy for each child: rows that match the boxes' are gathered and compared in bulk.
        rays = rays.repeat(_WIDTH).reshape(8, -1, _WIDTH)

        everyone = np.arange(len(skipped))
        pending = [(len(self._levels) - 1, everyone, np.zeros_like(everyone))]
        while pending:
            depth, ray, node = pending.pop()
            if len(ray) > _BATCH:
                half = len(ray) // 2
                pending += [(depth, ray[half:], node[half:]), (depth, ray[:half], node[:half])]
                continue
            entry, leave = _slabs(self._levels[depth].take(node, axis=2), rays.take(ray, axis=1))
            met = np.flatnonzero(entry <= leave)
            if not len(met):
                continue
            pair = met // _WIDTH
            ray, node = ray.take(pair), (node.take(pair) - pair) * _WIDTH + met
            if depth:
                pending.append((depth - 1, ray, node))
            else:
                distance = entry.take(met).astype(float) * self._size + skipped.take(ray)
                yield ray, self._order.take(node), distance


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
