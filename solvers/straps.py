"""Find the face of a prop from its shape alone, and seat it against an arm.

Face space has its origin in the middle of the prop, Z out of its front and Y up. It has no scale,
so its lengths are those of the world. Triangles are (T, 3 corners, 3).
"""

import math

import numpy as np

from .checks import Array
from .orientation import orient_to_normals
from .outlines import make_circle
from .vectors import length, unit

_LOPSIDED = 0.08
"""With more skew than this along an axis, an outline has a point at one end."""
_OBLONG = 1.1
"""An outline that spreads this many times more one way than the other has a long axis."""
_CURVED = 0.02
"""A plate that is bent by more than this share of its width is a dome."""
_ROLLS = np.radians([0, 12, -12, 24, -24, 36, -36, 48, -48])
"""How far around the forearm a prop may sit from its very outside."""


def find_face_frame(triangles: Array) -> Array:
    """Return the (4, 4) matrix from face space to that of the triangles. Z is out of either side.

    The long axis is up, and a point is down. Where the outline does not tell, their own Z or Y is.
    """
    normals = np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])
    areas = length(normals.T)
    normal = np.linalg.eigh((normals.T / np.maximum(areas, 1e-300)) @ normals)[1][:, -1]
    normal *= np.sign(normal @ (1, -2, 4)) or 1
    own_up = np.eye(3)[1 if abs(normal[2]) > 0.8 else 2]
    axes = orient_to_normals(normal[None], own_up)[0]
    up = _find_up((triangles @ axes)[..., :2], np.abs(normals @ normal))
    frame = np.eye(4)
    frame[:3, :3] = orient_to_normals(normal[None], axes[:, :2] @ up)[0]

    # A boss or a handle has little area, and does not shift the plate.
    frame[:3, 3] = np.average(triangles.mean(axis=1), axis=0, weights=areas)
    return frame


def _find_up(triangles: Array, areas: Array) -> Array:
    """Return the (2,) upward direction of flat (T, 3, 2) triangles. Y is preferred."""
    # The middles of its edges give a triangle's second moments exactly.
    points = ((triangles + np.roll(triangles, 1, axis=1)) / 2).reshape(-1, 2)
    weights = areas.repeat(3) / (3 * areas.sum())
    points -= weights @ points
    spreads, directions = np.linalg.eigh((points.T * weights) @ points)
    if spreads[1] > _OBLONG * spreads[0]:
        candidates = directions.T[::-1]
    else:
        # The sides of the smallest box around it, which for a disc is any box.
        around = make_circle(360)[:180, :2]
        corners = triangles.reshape(-1, 2)
        boxes = np.array([np.ptp(corners @ way) for way in around]).reshape(2, 90).prod(axis=0)
        best = int(boxes.argmin()) if boxes.max() > _OBLONG * boxes.min() else 0
        candidates = np.array(sorted(around[[best, best + 90]], key=lambda way: -way[1]))
    along = points @ candidates.T
    skews = (weights @ along**3) / np.maximum(weights @ along**2, 1e-300) ** 1.5
    pointed = int(np.abs(skews).argmax())
    if abs(skews[pointed]) > _LOPSIDED:
        return -np.sign(skews[pointed]) * candidates[pointed]
    return candidates[0] * (np.sign(candidates[0] @ (0.01, 1)) or 1)


def turn_over(frame: Array) -> Array:
    """Return a (4, 4) face frame with its Z out of the other side, and the same way up."""
    return frame * (-1, 1, -1, 1)


def build_grid(half_size: Array, count: int) -> Array:
    """Return (count * count, 3) points in the XY plane, within the (2,) `half_size` of 0."""
    steps = (np.arange(count) + 0.5) / count * 2 - 1
    x, y = np.meshgrid(steps * half_size[0], steps * half_size[1])
    return np.column_stack([x.ravel(), y.ravel(), np.zeros(x.size)])


def is_front_on_top(grid: Array, tops: Array, bottoms: Array) -> bool:
    """Return whether the side toward +Z is the front: the one that bulges, or has the boss.

    `tops` and `bottoms` are the (N,) heights of both sides at the (N, 3) `grid`, or NaN.
    """
    is_on = np.isfinite(tops + bottoms)
    if is_on.sum() < 20:
        return True
    half_size = np.abs(grid[:, :2]).max(axis=0)
    x, y = (grid[is_on, :2] / half_size).T
    tops, bottoms = tops[is_on], bottoms[is_on]
    radii = np.hypot(x, y)
    is_outer = radii > np.percentile(radii, 35)
    terms = np.column_stack([x * x, y * y, x, y, np.ones(len(x))])
    fit = np.linalg.lstsq(terms[is_outer], (tops + bottoms)[is_outer] / 2, rcond=None)[0]
    bend = fit[:2].sum() / (2 * half_size.max())
    if abs(bend) > _CURVED:
        return bool(bend < 0)

    rings = (radii * 10).astype(int)

    def score_boss(heights: Array) -> float:
        """Return how much of what stands out is round like a boss, less how much is not."""
        raised = np.maximum(heights - np.median(heights), 0)
        round_part = (np.bincount(rings, raised) / np.bincount(rings).clip(1))[rings]
        return float((round_part**2).mean() - 2 * ((raised - round_part) ** 2).mean())

    return score_boss(tops) - score_boss(-bottoms) > -((1e-4 * half_size.max()) ** 2)


def measure_distances_to_chain(points: Array, chain: Array) -> Array:
    """Return how far each of the (N, 3) `points` is from the lines through (J, 3) joints."""
    links = np.diff(chain, axis=0)
    offsets = points[:, None] - chain[:-1]
    along = (offsets * links).sum(axis=2) / np.maximum((links**2).sum(axis=1), 1e-300)
    return np.linalg.norm(offsets - links * along.clip(0, 1)[..., None], axis=2).min(axis=1)


def list_seat_normals(outward: Array, forearm: Array) -> Array:
    """Return (N, 3) unit directions in which a prop on a forearm may face, the best first.

    All are near `outward`, and square to the unit `forearm`. The best is the most level.
    """
    straight = unit(outward - forearm * (outward @ forearm))
    normals = np.outer(np.cos(_ROLLS), straight) + np.outer(
        np.sin(_ROLLS), np.cross(forearm, straight)
    )
    # On top of a raised arm it stays flat, as a roll would not stand it up, and is askew later.
    tilts = np.abs(normals[:, 2]) * (abs(straight[2]) < 0.94)
    return normals[np.argsort(tilts + 0.5 * np.abs(_ROLLS), kind="stable")]


def orient_seat(normal: Array, thumb: Array, turn: float) -> Array:
    """Return the (3, 3) axes of a face with this unit `normal`, which stands upright.

    One that lies flat has its top toward the `thumb`, which is up when the arm guards. `turn` is
    an angle about its normal, in radians.
    """
    up = thumb if abs(normal[2]) > 0.9 else np.eye(3)[2]
    return orient_to_normals(normal[None], up)[0] @ build_turn(turn)


def build_turn(angle: float) -> Array:
    """Return the (3, 3) rotation about Z."""
    cosine, sine = math.cos(angle), math.sin(angle)
    return np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
