"""Fit the angles of an arm to a goal, so that it and all that it carries stay out of the body.

This is least squares, by Gauss-Newton, for N poses at once. It takes a fixed number of steps, so
no pose depends on another unless they are tied. Everything is in chest space.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..banded import solve_banded
from ..checks import Array
from ..matrices import invert_matrices
from ..row_cache import Inputs
from .joint_angles import ANGLE_COUNT, ArmPose, Chain
from .pieces import NO_ARM, Contacts, Piece, cross_hulls, find_contacts, mark_outermost, separate
from .rows import row_dots, row_lengths

LOAD_MARGIN = 0.025
"""A load stays this far from a hull, as a hull can poke in between its points."""
_SKIN_MARGIN = -0.025
"""An arm may press this far into the body."""
_NEAR = 0.05
"""Points within this of a hull are watched during a step."""
_CONTACT_WEIGHT = 40.0
"""A metre of depth counts as much as this many radians of strain."""
_SOFT_DEPTH = 0.08
_LIMIT_WEIGHT = 12.0
_LONGEST_STEP = 0.45
_DAMPING = 0.3

# How far the joints go, unless the artist has them farther.
LOWEST_ANGLES = np.array([-1.4, -1.4, -1.3, 0.25, -1.6, -0.55, -0.45])
HIGHEST_ANGLES = np.array([1.4, 1.4, 1.3, 2.3, 1.6, 0.55, 0.45])
_MOST_TWIST = 0.8
"""How far a forearm's bone twists from the artist's pose, which its skin has to bear."""

Goal = Callable[[ArmPose], tuple[Array, Array]]
"""Returns (N, M) errors of a pose, and (N, M, 7) how fast each changes with each angle."""


class Obstacles(NamedTuple):
    """H hulls that an arm keeps out of, on each of N rows."""

    poses: Array
    """(N, H, 4, 4)"""
    hulls: Array
    """(N, H, D)"""
    links: Array
    """(H,) the link of this very arm that carries each, or NO_ARM."""
    weights: Array
    """(H,) how much each matters, which is 1 for the body, and less for the rest."""

    @property
    def are_solid(self) -> Array:
        """Return (H,) whether each is of the body, and no part of this arm."""
        return (self.links == NO_ARM) & (self.weights == 1)

    def take(self, rows: Array) -> "Obstacles":
        """Return the obstacles of these rows."""
        return self._replace(poses=self.poses[rows], hulls=self.hulls[rows])


class Burden(NamedTuple):
    """The P points of an arm and of what it carries, on each of N rows."""

    points: Array
    """(N, 4, P) where the arm's `Chain` has them, as `find_contacts` takes them."""
    links: Array
    are_loads: Array
    are_outermost: Array
    """All three are (P,). The points of one link are side by side."""


def gather_burden(pieces: Sequence[Piece], poses: Sequence[Array]) -> Burden:
    """Return the points of the pieces on one arm. `poses` has (N, 4, 4) matrices for each."""
    order = np.argsort([piece.link for piece in pieces], kind="stable")
    pieces = [pieces[index] for index in order]
    points = [
        poses[index] @ np.vstack([piece.points.T, np.ones(len(piece.points))])
        for index, piece in zip(order, pieces, strict=True)
    ]
    counts = [len(piece.points) for piece in pieces]
    links = np.repeat([piece.link for piece in pieces], counts)
    are_loads = np.repeat([piece.is_load for piece in pieces], counts)
    are_outermost = np.concatenate([mark_outermost(piece.points) for piece in pieces])
    return Burden(np.concatenate(points, axis=2, dtype=np.float32), links, are_loads, are_outermost)


def measure_depths(burden: Burden, obstacles: Obstacles) -> Array:
    """Return (N, P, H) how far each point is within its margin of each hull, or 0."""
    to_hulls = invert_matrices(obstacles.poses)
    found = find_contacts(burden.points, to_hulls, obstacles.hulls, LOAD_MARGIN)
    depths = np.zeros((len(burden.points), len(burden.links), len(obstacles.links)), np.float32)
    margins = np.where(burden.are_loads[found.points], LOAD_MARGIN, _SKIN_MARGIN)
    depths[found.rows, found.points, found.hulls] = np.maximum(found.depths + margins, 0)
    return depths


def measure_point_rates(pose: ArmPose, points: Array) -> Array:
    """Return (N, 3, 7) how fast the (N, 3) `points` at the end of an arm move with each angle."""
    return np.cross(pose.axes, points[:, None] - pose.pivots).swapaxes(1, 2)


def measure_direction_rates(pose: ArmPose, directions: Array) -> Array:
    """Return (N, 3, 7) how fast the (N, 3) `directions` turn with each angle."""
    return np.cross(pose.axes, directions[:, None]).swapaxes(1, 2)


class Fitting:
    """Holds an arm among its obstacles, and finds angles for it."""

    def __init__(self, chain: Chain, burden: Burden, obstacles: Obstacles, allowed: Array) -> None:
        """`allowed` is (N, P, H): the depths, as from `measure_depths`, that do not count."""
        self.chain = chain
        self._burden = burden
        self._obstacles = obstacles
        self._allowed = allowed
        self._is_forbidden = obstacles.are_solid & ~allowed[:, burden.are_loads].any(axis=1)
        self._to_hulls = invert_matrices(obstacles.poses)
        self._lowest = np.minimum(LOWEST_ANGLES, chain.angles)
        self._highest = np.maximum(HIGHEST_ANGLES, chain.angles)
        most_twist = _MOST_TWIST / chain.twist_share if chain.twist_share else np.inf
        self._lowest[:, 4] = np.maximum(self._lowest[:, 4], chain.angles[:, 4] - most_twist)
        self._highest[:, 4] = np.minimum(self._highest[:, 4], chain.angles[:, 4] + most_twist)

    def take(self, rows: Array) -> "Fitting":
        """Return the fitting of these rows, which may repeat."""
        burden = self._burden._replace(points=self._burden.points[rows])
        return Fitting(
            self.chain.take(rows), burden, self._obstacles.take(rows), self._allowed[rows]
        )

    def list_inputs(self) -> Inputs:
        """Return all that a fit depends on, but for what is passed to it."""
        side, twist_share, *of_chain = self.chain
        points, *of_burden = self._burden
        poses, hulls, *of_obstacles = self._obstacles
        shared = [side, twist_share, *of_burden, *of_obstacles]
        return Inputs(shared, [*of_chain, points, poses, hulls, self._allowed])

    def fit(
        self,
        angles: Array,
        easy: Array,
        stiffness: Array,
        goal: Goal,
        steps: int,
        ties: Array | None = None,
    ) -> Array:
        """Return better (N, 7) `angles`. They keep near `easy`, each by its `stiffness`.

        With (N - 1,) `ties`, each row also minds leaving `easy` otherwise than the next row does.
        """
        diagonal = np.arange(ANGLE_COUNT)
        for _ in range(steps):
            pose = self.chain.pose(angles)
            errors, rates = goal(pose)
            curvature = rates.swapaxes(1, 2) @ rates
            curvature[:, diagonal, diagonal] += stiffness**2 + _DAMPING
            slope = np.einsum("nma,nm->na", rates, errors) + stiffness**2 * (angles - easy)
            if ties is not None:
                curvature[:, diagonal, diagonal] += np.convolve(ties, (1, 1))[:, None]
                pulls = np.diff(angles - easy, axis=0) * ties[:, None]
                slope -= np.diff(pulls, axis=0, prepend=0, append=0)
            rows, depths, depth_rates = self._measure_contacts(pose)

            # Which contacts and limits hold depends on the step, and the step on them.
            step = np.zeros_like(angles)
            contacts = np.zeros((len(angles), ANGLE_COUNT + 1, ANGLE_COUNT + 1))
            for _ in range(3):
                is_touching = depths + np.einsum("ca,ca->c", depth_rates, step[rows]) > 0
                terms = np.column_stack([depth_rates[is_touching], depths[is_touching]])
                contacts += _sum_products(terms, rows[is_touching], len(angles))
                # A contact that has touched once is counted from then on.
                rows, depths, depth_rates = [
                    each[~is_touching] for each in (rows, depths, depth_rates)
                ]
                sums = contacts.copy()
                limited = (angles + step).clip(self._lowest, self._highest)
                at_limit = _LIMIT_WEIGHT**2 * (limited != angles + step)
                sums[:, diagonal, diagonal] += at_limit
                total = slope + sums[:, :-1, -1] + at_limit * (angles - limited)
                step = -_solve_rows(curvature + sums[:, :-1, :-1], total, ties)
            angles = angles + step / np.maximum(row_lengths(step) / _LONGEST_STEP, 1)[:, None]
            if np.abs(step).max() < 1e-7:
                break
        return angles

    def measure_costs(self, angles: Array, easy: Array, stiffness: Array, goal: Goal) -> Array:
        """Return the (N,) sums of the squares that `fit` makes small."""
        pose = self.chain.pose(angles)
        rows, depths, _ = self._measure_contacts(pose)
        beyond = _LIMIT_WEIGHT * (angles - angles.clip(self._lowest, self._highest))
        errors = np.column_stack([goal(pose)[0], stiffness * (angles - easy), beyond])
        return (errors**2).sum(axis=1) + np.bincount(rows, depths.clip(0) ** 2, len(angles))

    def measure_deepest(self, angles: Array) -> Array:
        """Return (N,) the most that any load is within its margin of the body, in metres."""
        found = self._find_contacts(self.chain.pose(angles))[0]
        deepest = np.zeros(len(angles))
        weights = self._obstacles.are_solid[found.hulls] * self._burden.are_loads[found.points]
        np.maximum.at(deepest, found.rows, found.depths * weights)
        return deepest

    def find_ends(self, points: Array, directions: Array) -> Array:
        """Return where lines through the (N, 3) `points` first strike the body.

        One that misses it ends where it is nearest to the middle of the chest.
        """
        obstacles = self._obstacles
        is_body = obstacles.are_solid
        to_hulls = self._to_hulls[:, is_body, :3]
        starts = np.einsum("nhij,nj->nhi", to_hulls[..., :3], points) + to_hulls[..., 3]
        ways = np.einsum("nhij,nj->nhi", to_hulls[..., :3], directions)
        entries, exits = cross_hulls(starts, ways, obstacles.hulls[:, is_body])
        first = np.where(entries < exits, entries, np.inf).min(axis=1, initial=np.inf)
        return points + directions * np.minimum(first, -row_dots(points, directions))[:, None]

    def _find_contacts(self, pose: ArmPose) -> tuple[Contacts, Array]:
        """Return the contacts with their margins and allowances, and the (N, 4, P) points."""
        burden, obstacles = self._burden, self._obstacles
        points = np.empty_like(burden.points)
        for link, move in enumerate(pose.moves.astype(np.float32).swapaxes(0, 1)):
            on_link = slice(*burden.links.searchsorted([link, link + 1]))
            points[..., on_link] = move @ burden.points[..., on_link]
        to_hulls = self._to_hulls.copy()
        is_own = obstacles.links != NO_ARM
        to_hulls[:, is_own] = to_hulls[:, is_own] @ invert_matrices(
            pose.moves[:, obstacles.links[is_own]]
        )

        found = find_contacts(points, to_hulls, obstacles.hulls, _NEAR)
        are_loads = burden.are_loads[found.points]
        depths = found.depths + np.where(are_loads, LOAD_MARGIN, _SKIN_MARGIN)
        depths -= self._allowed[found.rows, found.points, found.hulls]
        # Of its own arm, only a load minds a link, and only one that is nearer to the shoulder.
        links = obstacles.links[found.hulls]
        counts = (links == NO_ARM) | (are_loads & (links < burden.links[found.points]))
        counts &= depths > -_NEAR
        found = Contacts(*(each[counts] for each in found._replace(depths=depths)))
        return self._untangle(found, points, to_hulls), points

    def _untangle(self, found: Contacts, points: Array, to_hulls: Array) -> Contacts:
        """Return the contacts, with one way out for all of a load that has gone into the body."""
        are_loads = self._burden.are_loads[found.points]
        is_deep = are_loads & (found.depths > LOAD_MARGIN)
        is_tangled = np.zeros(self._is_forbidden.shape, bool)
        is_tangled[found.rows[is_deep], found.hulls[is_deep]] = True
        is_tangled &= self._is_forbidden
        rows, hulls = np.nonzero(is_tangled)
        if not len(rows):
            return found
        loads = np.flatnonzero(self._burden.are_loads)
        solids = self._obstacles.hulls[rows, hulls]
        are_outermost = self._burden.are_outermost[loads]
        out = separate(
            points[..., loads][rows], are_outermost, to_hulls[rows, hulls], solids, _NEAR
        )
        depths = out.depths + LOAD_MARGIN
        out = Contacts(rows[out.rows], loads[out.points], hulls[out.rows], depths, out.normals)
        is_kept = ~(are_loads & is_tangled[found.rows, found.hulls])
        joined = [np.concatenate([old[is_kept], new]) for old, new in zip(found, out, strict=True)]
        order = joined[0].argsort(kind="stable")
        return Contacts(*(each[order] for each in joined))

    def _measure_contacts(self, pose: ArmPose) -> tuple[Array, Array, Array]:
        """Return the (C,) rows and weighted depths of the contacts, and their (C, 7) rates."""
        found, points = self._find_contacts(pose)
        rows = found.rows
        # The last row is for NO_ARM.
        shares = np.vstack([self.chain.list_shares(), np.zeros(ANGLE_COUNT)])
        shares = (
            shares[self._burden.links[found.points]] - shares[self._obstacles.links[found.hulls]]
        )
        # The speed of a point along its normal, from the moments of the axis and of the normal.
        lines = np.concatenate([pose.axes, np.cross(pose.pivots, pose.axes)], axis=2)
        pushes = np.column_stack(
            [np.cross(points[rows, :3, found.points], found.normals), found.normals]
        )
        rates = -np.einsum("caj,cj->ca", lines[rows], pushes) * shares
        weights = _CONTACT_WEIGHT * self._obstacles.weights[found.hulls]
        # What is deep in a lesser obstacle passes through it, rather than being forced elsewhere.
        is_soft = self._obstacles.weights[found.hulls] < 1
        weights /= 1 + is_soft * np.maximum(found.depths, 0) / _SOFT_DEPTH
        return rows, found.depths * weights, rates * weights[:, None]


def _solve_rows(matrices: Array, values: Array, ties: Array | None) -> Array:
    """Solve a (7, 7) system for each of N rows. Each tie also couples a row to the next."""
    if ties is None:
        return np.linalg.solve(matrices, values[..., None])[..., 0]
    return solve_banded(matrices, -ties[:, None, None] * np.eye(ANGLE_COUNT), values[..., None])[
        ..., 0
    ]


def _sum_products(terms: Array, rows: Array, count: int) -> Array:
    """Return for each of `count` rows the sum of the outer products of its (C, K) `terms`."""
    places = np.arange(len(rows)) - rows.searchsorted(np.arange(count))[rows]
    padded = np.zeros((count, places.max(initial=0) + 1, terms.shape[1]))
    padded[rows, places] = terms
    return padded.swapaxes(1, 2) @ padded
