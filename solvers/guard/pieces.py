"""The rigid pieces of a character and of what it carries, and where they run into each other.

A piece is solid as a hull: all that lies behind some planes, whose normals are the same for every
hull. It touches others with points on its surface. Lengths are in metres for a person.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..checks import Array
from ..outlines import make_circle
from ..vectors import split_into_batches
from .rows import normalize_rows, row_dots, row_lengths

NO_ARM = NO_PART = -1

_SPACING = 0.05
_MOST_POINTS = 150
"""For each side of a load."""
_CANDIDATE_POINTS = 1500
_CORNER_DIRECTIONS = 200
_POINTS_AT_ONCE = 512
"""The heights of this many over all planes stay in the processor's cache."""
_OUTLINE_DIRECTIONS = make_circle(16)[:, :2]


def _spread_directions(count: int) -> Array:
    """Return (count, 3) unit vectors that spiral evenly over the sphere."""
    steps = np.arange(count) + 0.5
    heights = 1 - 2 * steps / count
    angles = steps * math.pi * (3 - math.sqrt(5))
    radii = np.sqrt(1 - heights**2)
    return np.column_stack([radii * np.cos(angles), radii * np.sin(angles), heights])


_BOX_DIRECTIONS = [way for way in itertools.product((-1.0, 0, 1), repeat=3) if any(way)]
NORMALS = np.concatenate([normalize_rows(np.array(_BOX_DIRECTIONS)), _spread_directions(70)])
"""(D, 3) the normals of a hull's planes. Those of a box are among them, as many parts are boxy."""


class Piece(NamedTuple):
    """A part of the body, a prop or a weapon, as the artist animated it."""

    poses: Array
    """(F, 4, 4) from its own space to figure space."""
    hull: Array
    """(D,) how far out each plane is, along its normal."""
    points: Array
    """(P, 3) those with which it touches others. Only what is on an arm has any."""
    part: int
    """The index of the guard's move that carries it."""
    rides_chest: bool
    """Whether it goes with the chest, rather than with the hips or the legs."""
    arm: int = NO_ARM
    link: int = 0
    """The arm that it is on, and which of its links."""
    is_load: bool = False
    """Whether it is carried, and no part of the body."""
    twist_share: float = 1.0
    """How much of the hand's twist a prop on the forearm takes."""


class PropFace(NamedTuple):
    """The front of a strapped prop. Its piece has Z out of that, and Y up."""

    piece: int
    outline: Array
    """(16,) how far the rim is from the middle, in each of some directions."""

    def measure_reaches(self, spots: Array) -> Array:
        """Return how far out each of (N, 2) spots is: 0 in the middle, and 1 on the rim."""
        return (spots @ _OUTLINE_DIRECTIONS.T / self.outline).max(axis=1)


class Loads(NamedTuple):
    """What a character carries, with the body that it has to keep that out of."""

    pieces: list[Piece]
    faces: dict[int, PropFace]
    """Those of its shields that are props, by their indices."""
    arm_parts: list[range]
    """For each arm, the indices of the guard's moves from its collar bone to its hand."""

    def is_loaded(self, arm: int) -> bool:
        """Return whether an arm carries a prop, or holds anything."""
        return any(piece.is_load and piece.arm == arm for piece in self.pieces)


class Contacts(NamedTuple):
    """C points that are in a hull, or nearly. The indices are in order of `rows`."""

    rows: Array
    points: Array
    hulls: Array
    depths: Array
    """(C,) how far inside it each is, which is negative outside."""
    normals: Array
    """(C, 3) the shortest way out."""


def build_hull(points: Array) -> Array:
    """Return the (D,) hull around (N, 3) points."""
    return (points @ NORMALS.T).max(axis=0)


def build_box(low: ArrayLike, high: ArrayLike) -> Array:
    """Return the (D,) hull of the box between two corners."""
    return np.maximum(NORMALS * low, NORMALS * high).sum(axis=1)


def build_outline(points: Array) -> Array:
    """Return the outline, for a `PropFace`, of (N, 3) points."""
    return np.maximum((points[:, :2] @ _OUTLINE_DIRECTIONS.T).max(axis=0), 1e-6)


def pick_corners(points: Array, count: int) -> Array:
    """Return up to `count` of the (N, 3) points: those that stand out most, all around."""
    return points[np.unique((points @ _spread_directions(count).T).argmax(axis=0))]


def mark_outermost(points: Array) -> Array:
    """Flag those of the (N, 3) points that stand out most in some direction."""
    return np.isin(np.arange(len(points)), (points @ NORMALS.T).argmax(axis=0))


def spread_points(triangles: Array, on_back: bool) -> Array:
    """Return (P, 3) points that lie evenly over (T, 3, 3) triangles, and on their corners.

    With `on_back`, all but the corners are on the side toward -Z, which of a prop is the one near
    the body.
    """
    edges = triangles[:, 1:] - triangles[:, :1]
    areas = row_lengths(np.cross(edges[:, 0], edges[:, 1])).cumsum()
    random = np.random.default_rng(0)
    chosen = np.searchsorted(areas, random.random(_CANDIDATE_POINTS) * areas[-1])
    weights = random.dirichlet((1, 1, 1), _CANDIDATE_POINTS)
    candidates = np.einsum("nc,nci->ni", weights, triangles[chosen])
    # A corner is what touches first, so none is left out. Each next point is the farthest from
    # those so far.
    corners = pick_corners(triangles.reshape(-1, 3), _CORNER_DIRECTIONS)
    seen = candidates[:, :2] if on_back else candidates
    distances = row_lengths(seen[:, None] - corners[:, : seen.shape[1]]).min(axis=1)
    most = (_MOST_POINTS if on_back else 2 * _MOST_POINTS) - len(corners)
    # After the corners, the rim of a prop is what touches most, so its points lie closer there.
    favour = 1 + on_back * (row_lengths(seen) / row_lengths(seen).max()) ** 4
    picked = []
    while len(picked) < most and distances.max() > _SPACING:
        picked.append(int((favour * distances).argmax()))
        distances = np.minimum(distances, row_lengths(seen - seen[picked[-1]]))
    points = candidates[picked]
    if on_back:
        is_near = row_lengths(seen[picked, None] - seen) < distances.max() / 2
        points[:, 2] = np.where(is_near, candidates[:, 2], points[:, 2:]).min(axis=1)
    return np.concatenate([corners, points])


def cross_hulls(starts: Array, directions: Array, hulls: Array) -> tuple[Array, Array]:
    """Return how far along (..., 3) lines they enter and leave (..., D) hulls, in the hulls' space.

    A line that misses its hull leaves before it enters.
    """
    speeds = directions @ NORMALS.T
    speeds = np.copysign(np.maximum(np.abs(speeds), 1e-9), speeds)
    crossings = (hulls - starts @ NORMALS.T) / speeds
    entries = np.where(speeds < 0, crossings, -np.inf).max(axis=-1)
    return entries, np.where(speeds > 0, crossings, np.inf).min(axis=-1)


def find_contacts(points: Array, to_hulls: Array, hulls: Array, within: float) -> Contacts:
    """Return which of the (N, 4, P) `points` are in which of H hulls, or `within` that of it.

    The points are homogeneous columns in single precision, which NumPy is by far the quickest at.
    `to_hulls` is (N, H, 4, 4), from the points' space to each hull's own. `hulls` is (N, H, D).
    """
    lows = -hulls[..., _BOX_LOWS] - within
    highs = hulls[..., _BOX_HIGHS] + within
    least, most = points.min(axis=2), points.max(axis=2)
    middles = np.einsum("nhij,nj->nhi", to_hulls[..., :3, :], (least + most) / 2)
    extents = np.einsum("nhij,nj->nhi", np.abs(to_hulls[..., :3, :]), (most - least) / 2)
    rows, near = np.nonzero(((middles + extents > lows) & (middles - extents < highs)).all(axis=2))

    matrices = to_hulls[rows, near, :3].astype(np.float32)
    local = matrices @ points[rows]
    in_box = (local > lows[rows, near, :, None]) & (local < highs[rows, near, :, None])
    pairs, touching = np.nonzero(in_box[:, 0] & in_box[:, 1] & in_box[:, 2])
    planes, depths = _find_nearest_planes(local[pairs, :, touching], hulls[rows, near], pairs)
    kept = np.flatnonzero(depths > -within)
    pairs = pairs[kept]
    normals = np.einsum("ci,cij->cj", _PLANES[planes[kept]], matrices[pairs, :, :3])
    return Contacts(rows[pairs], touching[kept], near[pairs], depths[kept], normals)


def _find_nearest_planes(points: Array, hulls: Array, picks: Array) -> tuple[Array, Array]:
    """Return the plane that each of (C, 3) points is least deep behind, and that depth.

    `picks` says which of the (M, D) `hulls` each is in.
    """
    planes = np.empty(len(points), int)
    for batch in split_into_batches(len(points), _POINTS_AT_ONCE):
        heights = points[batch] @ _PLANES.T
        heights -= hulls.take(picks[batch], axis=0)
        planes[batch] = heights.argmax(axis=1)
    return planes, hulls[picks, planes] - row_dots(points, _PLANES[planes])


def separate(
    points: Array, are_outermost: Array, to_hulls: Array, hulls: Array, within: float
) -> Contacts:
    """Return the contacts that take all of (N, 4, P) `points` out of a hull, the shortest way.

    The flagged points decide which way that is. `to_hulls` is (N, 4, 4), and `hulls` is (N, D).
    Left to itself, each point of a plate that a knee has gone through would leave by another side.
    """
    matrices = to_hulls[:, :3].astype(np.float32)
    local = matrices @ points
    heights = local[..., are_outermost].transpose(2, 0, 1).reshape(-1, 3) @ _PLANES.T
    best = (hulls - heights.reshape(-1, *hulls.shape).min(axis=0)).argmin(axis=1)
    depths = hulls[np.arange(len(hulls)), best, None] - (_PLANES[best, None] @ local)[:, 0]
    normals = np.einsum("ni,nij->nj", _PLANES[best], matrices[..., :3])
    rows, touching = np.nonzero(depths > -within)
    return Contacts(rows, touching, rows, depths[rows, touching], normals[rows])


_PLANES = NORMALS.astype(np.float32)
_BOX_LOWS = (NORMALS @ np.eye(3)).argmin(axis=0)
_BOX_HIGHS = (NORMALS @ np.eye(3)).argmax(axis=0)
"""The planes of a hull that make the box around it."""
