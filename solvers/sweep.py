"""Moving points against moving triangles, over one step in which everything moves straight."""

from collections.abc import Iterator

import numpy as np

from .box_tree import BoxTree
from .checks import Array
from .raycast import HIT, first_of_each_ray
from .triangles import pierce
from .vectors import cross, dot, frame_around, length, unit

_HALVINGS = 50


def boxes_crossed(boxes: Array, starts: Array, ends: Array) -> Iterator[tuple[Array, Array]]:
    """Batches of (path, box) that meet. `boxes` is (2, 3, N); `starts` and `ends` are (P, 3)."""
    steps = (ends - starts).T
    directions = unit(steps)
    directions[2] += ~directions.any(axis=0)
    yield from BoxTree(boxes, len(starts)).crossed(starts.T, directions, 0.0, lambda: length(steps))


def first_contacts(
    before: Array, after: Array, triangles: Array, starts: Array, ends: Array
) -> Array:
    """HIT rows of each point's first touch, from either side; distance is the step's fraction.

    `before` and `after` are the vertices, (V, 3), and `triangles` indexes them, (T, 3).
    """
    before, after = np.ascontiguousarray(before.T), np.ascontiguousarray(after.T)
    low = np.minimum(before, after).take(triangles.T, axis=1).min(axis=1)
    high = np.maximum(before, after).take(triangles.T, axis=1).max(axis=1)
    found = [np.empty(0, HIT)]
    for point, triangle in boxes_crossed(np.array([low, high]), starts, ends):
        # Seen from the point, the triangle does all the moving, and touches it at the origin.
        vertices = triangles[triangle].T
        first = before[:, vertices] - starts[point].T[:, None]
        motion = after[:, vertices] - ends[point].T[:, None] - first
        pair, fraction = _roots(_volume_polynomial(first, motion))
        corners = first[..., pair] + motion[..., pair] * fraction
        a, b, c = corners.transpose(1, 0, 2)
        x, y, _ = frame_around(unit(cross(b - a, c - a)))
        inside, weights, _ = pierce(dot(x, corners), dot(y, corners))

        hits = np.zeros(len(inside), HIT)
        hits["ray"], hits["triangle"] = point[pair[inside]], triangle[pair[inside]]
        hits["distance"], hits["weights"] = fraction[inside], weights.T
        found.append(hits)
    return first_of_each_ray(np.concatenate(found))


def _volume_polynomial(first: Array, motion: Array) -> Array:
    """The cubic in time, highest power first, that is zero when the plane holds the origin."""
    a, da = first[:, 0], motion[:, 0]
    u, v = first[:, 1] - a, first[:, 2] - a
    du, dv = motion[:, 1] - da, motion[:, 2] - da
    normal = cross(u, v), cross(u, dv) + cross(du, v), cross(du, dv)
    return np.array(
        [
            dot(da, normal[2]),
            dot(da, normal[1]) + dot(a, normal[2]),
            dot(da, normal[0]) + dot(a, normal[1]),
            dot(a, normal[0]),
        ]
    )


def _roots(cubics: Array) -> tuple[Array, Array]:
    """(which cubic, where) for each root in [0, 1]. Between turning points there is at most one."""
    a, b, c = 3 * cubics[0], cubics[1], cubics[2]
    with np.errstate(all="ignore"):
        q = -(b + np.copysign(np.sqrt(b * b - a * c), b))
        turning = np.clip(np.nan_to_num([q / a, c / q]), 0, 1)
    # A little past both ends, so that a touch exactly between two steps is in one of them.
    knots = np.array([np.full_like(a, -1e-9), *np.sort(turning, axis=0), np.full_like(a, 1 + 1e-9)])
    signs = np.sign(_evaluate(cubics, knots))
    piece, which = np.nonzero(signs[:-1] != signs[1:])
    cubics, sign = cubics[:, which], signs[piece, which]
    near, width = knots[piece, which], np.diff(knots, axis=0)[piece, which]
    for _ in range(_HALVINGS if len(which) else 0):
        width /= 2
        near += width * (_evaluate(cubics, near + width) * sign > 0)
    return which, near


def _evaluate(cubics: Array, t: Array) -> Array:
    return ((cubics[0] * t + cubics[1]) * t + cubics[2]) * t + cubics[3]
