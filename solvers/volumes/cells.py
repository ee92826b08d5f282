"""Cells of one size all over a convex surface: mostly hexagons, with no seam and no pole."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import cross, dot, length, unit

CELLS = 440
"""At the usual size."""
_SAMPLES = 14_000
_SPREADINGS = 10
_EVENINGS = 8
_MOST_PASSES = 60

Projection = Callable[[Array], Array]
"""Moves (N, 3) points onto the surface."""


class Cells(NamedTuple):
    middles: Array
    triangles: Array
    """(T, 3) middles that are neighbours. Their three cells share a corner."""

    def fans(self) -> tuple[Array, Array, Array]:
        """(F, 3, 3) triangles from a middle to a side of its cell, and (F,) their cells.

        Also (F, 2): where along that side each starts and ends, from -1 to 1.
        """
        corners = self.middles[self.triangles].mean(axis=1)
        ring = self.triangles.tolist()
        beside = {(face[n - 1], face[n]): row for row, face in enumerate(ring) for n in range(3)}
        sides = [(a, b, beside[b, a], row) for (a, b), row in beside.items()]
        cell, other, before, after = np.array(sides).T
        own, theirs = self.middles[[cell, other]]
        start, end = corners[[before, after]]
        # Around a sharp edge, a straight side may fold its cell over. One that is bent cannot.
        bends = ~(_face_out(own, start, end) & _face_out(theirs, end, start))
        knee = (own + theirs) / 2
        kinds = (
            (~bends, start, end, (-1, 1)),
            (bends, start, knee, (-1, 0)),
            (bends, knee, end, (0, 1)),
        )
        return (
            np.concatenate([np.stack([own, a, b], axis=1)[rows] for rows, a, b, _ in kinds]),
            np.concatenate([cell[rows] for rows, *_ in kinds]),
            np.concatenate([np.tile(span, (rows.sum(), 1)) for rows, *_, span in kinds]),
        )


def even_cells(cast: Projection, project: Projection, extents: Array, size: float) -> Cells:
    """`cast` goes along lines from the origin, and `project` the shortest way.

    `extents` are about the surface's three radii, and `size` is a share of the usual cell's.
    """
    # Evening out is slow, so small cells come from halving larger ones.
    halvings = max(round(-math.log2(size)), 0)
    count = round(CELLS / (size * 2**halvings) ** 2)
    samples, normals, area = _samples(cast, extents)
    # Normals count too, so that no cell reaches through a thin shape to its other side.
    features = np.hstack([samples, normals * 0.15 * math.sqrt(area / count)]).astype(np.float32)
    middles = project(_spread_out(features, count)[:, :3].astype(float))
    triangles = _wrapped(unit((middles / extents).T).T)
    for evening in range(_EVENINGS + halvings):
        if evening >= _EVENINGS:
            middles, triangles = welded(quartered(middles[triangles]))
            middles = project(middles)
        triangles = _flipped(middles, triangles)
        for _ in range(3):
            before = middles
            middles = project(_balanced(middles, triangles))
            while (folded := triangles[~_face_out(*middles[triangles.T])]).size:
                if np.array_equal(middles[folded], before[folded]):
                    break
                middles[folded] = before[folded]
    return Cells(middles, _flipped(middles, triangles))


def area_normals(corners: Array) -> Array:
    """(3, F) for (F, 3, 3) triangles: normals that are as long as their areas."""
    a, b, c = corners.transpose(1, 2, 0)
    return cross(b - a, c - a) / 2


def welded(corners: Array) -> tuple[Array, Array]:
    """For (F, 3, 3) triangles: their distinct points, and (F, 3) indices of those."""
    points, vertex = np.unique(corners.reshape(-1, 3), axis=0, return_inverse=True)
    return points, vertex.reshape(-1, 3)


def quartered(corners: Array) -> Array:
    """(4 F, 3, ...) each triangle split at the middles of its sides."""
    a, b, c = corners.swapaxes(0, 1)
    ab = (a + b) / 2
    bc = (b + c) / 2
    ca = (c + a) / 2
    parts = ((a, ab, ca), (ab, b, bc), (ca, bc, c), (ab, bc, ca))
    return np.concatenate([np.stack(part, axis=1) for part in parts])


def _face_out(a: Array, b: Array, c: Array) -> Array:
    """For triangles' corners, each (F, 3): whether they turn the right way round the origin."""
    return dot(a.T, cross(b.T, c.T)) > 0


def _samples(cast: Projection, extents: Array) -> tuple[Array, Array, float]:
    """Points that are spread evenly, their normals, and the whole area."""
    octants = np.array([np.diag(signs) for signs in itertools.product((1.0, -1.0), repeat=3)])
    for _ in range(4):
        octants = quartered(octants)
    ways, triangles = welded(octants)
    corners = cast(ways * extents)[triangles]
    normals = area_normals(corners)
    normals *= np.sign(dot(normals, corners[:, 0].T))
    totals = np.cumsum(length(normals))
    random = np.random.default_rng(0)
    chosen = totals.searchsorted((np.arange(_SAMPLES) + 0.5) * totals[-1] / _SAMPLES)
    weights = random.dirichlet((1, 1, 1), _SAMPLES)
    return np.einsum("nk,nkc->nc", weights, corners[chosen]), unit(normals).T[chosen], totals[-1]


def _spread_out(samples: Array, count: int) -> Array:
    """Each next one as far as can be from the others, and then each to the middle of its cell."""
    picks = [0]
    gaps = np.full(len(samples), np.inf, np.float32)
    squares = (samples**2).sum(axis=1)
    while len(picks) < count:
        last = picks[-1]
        gaps = np.minimum(gaps, squares - 2 * (samples @ samples[last]) + squares[last])
        picks.append(int(gaps.argmax()))
    middles = samples[picks]
    for _ in range(_SPREADINGS):
        nearness = samples @ middles.T
        nearness -= (middles**2).sum(axis=1) / 2
        cell = nearness.argmax(axis=1)
        middles = _means(cell, samples, np.ones(len(cell)), middles).astype(np.float32)
    return middles


def _means(groups: Array, values: Array, weights: Array, otherwise: Array) -> Array:
    sums = np.array([np.bincount(groups, part * weights, len(otherwise)) for part in values.T]).T
    totals = np.bincount(groups, weights, len(otherwise))[:, None]
    return np.where(totals > 0, sums / np.maximum(totals, 1e-300), otherwise)


def _balanced(points: Array, triangles: Array) -> Array:
    """Each point moved to the middle of the area around it."""
    corners = points[triangles]
    middles = corners.mean(axis=1).repeat(3, axis=0)
    normals = area_normals(corners).repeat(3, axis=1)
    shifts = (_means(triangles.ravel(), middles, length(normals), points) - points).T
    # Only along the surface: a point that sank in would come back out nearer to a far tip.
    outward = unit(np.array([np.bincount(triangles.ravel(), part) for part in normals]))
    return points + (shifts - outward * dot(shifts, outward)).T


def _wrapped(points: Array) -> Array:
    """The triangles around points on a sphere, by folding a plane over one edge after another."""
    first = 1 + int((points[1:] @ points[0]).argmax())
    waiting = [(0, first)]
    done = set()
    triangles = []
    while waiting:
        a, b = waiting.pop()
        if (a, b) not in done:
            out = points[a] + points[b]
            offsets = points - points[a]
            side = unit(cross(out, points[b] - points[a]))
            dips = np.arctan2(-(offsets @ unit(out)), offsets @ side)
            dips[[a, b]] = np.inf
            c = int(np.where(dips < -math.pi / 2, np.inf, dips).argmin())
            triangles.append((a, b, c))
            done |= {(a, b), (b, c), (c, a)}
            waiting += [(b, a), (c, b), (a, c)]
    return np.array(triangles)


def _flipped(points: Array, triangles: Array) -> Array:
    """With each edge turned that the other diagonal would serve better."""
    places = points.tolist()
    apex = {(face[n - 2], face[n - 1]): face[n] for face in triangles.tolist() for n in range(3)}

    def cosine(at: int, one: int, other: int) -> float:
        a = math.dist(places[at], places[one])
        b = math.dist(places[at], places[other])
        return (a * a + b * b - math.dist(places[one], places[other]) ** 2) / (2 * a * b)

    for _ in range(_MOST_PASSES):
        before = set(apex)
        for a, b in [edge for edge in apex if edge[0] < edge[1]]:
            c = apex[a, b]
            d = apex[b, a]
            is_better = (c, d) not in apex and cosine(c, a, b) + cosine(d, a, b) < -1e-6
            if is_better and _face_out(*points[[[a, d], [d, b], [c, c]]]).all():
                del apex[a, b], apex[b, a]
                apex |= {(a, d): c, (d, c): a, (c, a): d, (d, b): c, (b, c): d, (c, d): b}
        if before == set(apex):
            break
    return np.array([(a, b, c) for (a, b), c in apex.items() if a < b and a < c])
