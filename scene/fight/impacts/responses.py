"""Follows numbered shots from step to step, and decides what becomes of each when it strikes."""

from functools import partial

import numpy as np

from ....solvers.checks import Array
from ....solvers.orientation import quaternions, triangle_frames
from ....solvers.quaternions import blend, multiply, rotation_between
from ....solvers.sweep.impacts import IMPACT, Moves
from ....solvers.vectors import dot, length, unit
from ...common.arrays import transform_points
from ...common.choices import MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP, MOST_FLARES, Response
from ...common.metadata import role_of
from ..projectiles.base import KEY, Paths, gravity, in_order, keys
from ..projectiles.gather import ShotSet
from .charges import Charges
from .groups import Precedence
from .obstacles import Sweep, all_impacts
from .onward import Flights, Spots, carried, spots_on
from .steps import Bends, Moment, Past, Step, has_arrivals, needs_substeps
from .targets import TargetReader

_LIFT = 2e-5
"""Off the surface after a bounce, as a share of the target's size, so that its side is plain."""


class Sweeper:
    def __init__(
        self, shots: ShotSet, targets: TargetReader, rules: Precedence, charges: Charges
    ) -> None:
        self._shots = shots
        self._targets = targets
        self._rules = rules
        self._charges = charges
        self._lives = shots.lives()
        self._followed = np.clip(self._lives, *rules.spans().T[..., None])
        self._radii = np.where(rules.of_shots("own_size"), np.nan, rules.of_shots("radius"))
        self._pulls = np.outer(rules.of_shots("fall"), gravity())
        self._flights = Flights(self._pulls)
        self.spots = Spots()
        self.flying, self._on_own_path = np.ones((2, shots.count), bool)
        self._unborn = rules.of_shots("hits_all_in_sight")
        """Those that may yet turn out to start inside a turret."""
        self._past = Past()
        self._bends = Bends(shots.count)
        self._bounces = np.zeros(shots.count, int)
        self.gone = np.full(shots.count, np.inf)
        """When each vanishes."""
        self.wedged: list[int] = []
        self._quarries = shots.quarries()
        self._deflected: list[int] = []
        self.turned_away: list[int] = []
        self._passed = np.empty(0, int)
        """Each is a shot and a part that does not stop it, as one number."""
        self._impacts = [np.empty(0, IMPACT)]
        self.covers = [np.empty((0, len(rules.groups)), bool)]
        self._ends = []
        self._stuck = [np.empty(0, KEY)]
        """By the impact's number: the shot's offset from its spot, and its turn."""

    def impacts(self) -> Array:
        """IMPACT rows in the order of their numbers."""
        return np.concatenate(self._impacts)

    def paths(self, end: float) -> Paths:
        """Of the shots that were blocked, from their first impacts on."""
        stuck = in_order(self._stuck)
        trails = self.spots.trails()
        trails = trails[np.isin(trails["shot"], stuck["shot"])]
        holds = stuck[stuck["shot"].searchsorted(trails["shot"])]
        points, turns = carried(trails, holds["point"], holds["turn"])
        riding = keys(self.impacts()["shot"][trails["shot"]], trails["time"], points, turns)
        return in_order([*self._flights.keys_until(end, self.flying), *self._ends, riding])

    def takes_whole(self, frame: Step) -> bool:
        """Advances over a whole frame in one step, unless substeps would be more exact."""
        shots, moves = self.moves(frame)
        pairs = list(frame.pairs())
        bounced = ~self._on_own_path[shots]
        bends = np.where(bounced, length(self._pulls[shots].T), self._bends.over(frame)[shots])
        unsettled = self._on_own_path & self.flying & (self._followed[:, 0] < frame.end.time)
        unsettled &= self._followed[:, 1] > frame.start.time
        moving = [pair for pair in pairs if pair[1] is not pair[2]]
        if (
            has_arrivals(frame, unsettled)
            or self.spots.ride_on((part for part, _, _ in moving), frame.start.time)
            or needs_substeps(frame, pairs, moves, bends, can_fall=bool(self._pulls[shots].any()))
        ):
            return False
        self._advance(frame, shots, moves, [pair for pair in pairs if pair[1] is pair[2]])
        return True

    def advance(self, step: Step) -> None:
        self._advance(step, *self.moves(step), list(step.pairs()))

    def _advance(self, step: Step, shots: Array, moves: Moves, pairs: list[Sweep]) -> None:
        self._past.note(step.start)
        self._let_out_of_turrets(step, shots, moves)
        for left in reversed(range(MOST_BOUNCES_IN_A_STEP)):
            if not len(impacts := all_impacts(pairs, moves)):
                break
            impacts["shot"] = shots[impacts["move"]]
            passed = np.isin(self._paired(impacts["shot"], impacts["part"]), self._passed)
            impacts["time"] = step.start.time + step.span * impacts["fraction"]
            counts = ~passed & self._rules.covers(impacts).any(axis=1)
            if not len(impacts := self._charges.first_taken(impacts[counts])):
                break
            shots, moves = self._strike(step, impacts, moves.pick(impacts["move"]), not left)
        self.spots.follow(step.end)

    def _paired(self, shots: Array, parts: Array | int) -> Array:
        return parts * self._shots.count + shots

    def moves(self, step: Step) -> tuple[Array, Moves]:
        start = step.start
        end = step.end
        present = np.isfinite(start.shots.points[:, 0] + end.shots.points[:, 0])
        shots = np.flatnonzero(self.flying & present & ~(step.jumped_shots & self._on_own_path))
        starts = start.shots.points[shots]
        ends = end.shots.points[shots]
        if (bounced := ~self._on_own_path[shots]).any():
            starts[bounced] = self._flights.at(shots[bounced], start.time)
            ends[bounced] = self._flights.at(shots[bounced], end.time)
        radii = np.where(np.isnan(self._radii[shots]), end.shots.sizes[shots], self._radii[shots])
        moves = Moves(starts, ends, radii, self._spans(step, shots))
        if intended := self._shots.intended(start.time, end.time):
            others, more = intended
            rows = self._on_own_path[others] & self.flying[others]
            shots = np.append(shots, others[rows])
            moves = moves.joined(more.pick(rows))
        alive = moves.spans[:, 0] < moves.spans[:, 1]
        return shots[alive], moves.pick(alive)

    def _spans(self, step: Step, shots: Array) -> Array:
        lives = np.minimum(self._followed[shots], self.gone[shots, None])
        return np.clip((lives - step.start.time) / step.span, 0, 1)

    def _let_out_of_turrets(self, step: Step, shots: Array, moves: Moves) -> None:
        """A mesh that was not named as a target does not hold the shots that start inside it."""
        new = np.flatnonzero(self._unborn[shots])
        obstacles = step.start.obstacles
        self._unborn[shots] = False
        if not len(new):
            return
        births = moves.pick(new).at(moves.spans[new, 0])
        for part, obstacle in obstacles.items():
            if (inside := obstacle.holds(births)).any() and self._targets.is_turret(
                part, obstacles
            ):
                self._passed = np.append(self._passed, self._paired(shots[new[inside]], part))

    def _strike(
        self, step: Step, impacts: Array, moves: Moves, is_last: bool
    ) -> tuple[Array, Moves]:
        """Notes the impacts. Returns the shots that fly on, with the rest of their step."""
        covers = self._rules.covers(impacts)
        impacts["group"] = covers.argmax(axis=1)
        lifts = _LIFT * _describe_spots(step, impacts, self._past)
        turns = self._describe_shots(step, impacts, moves)
        shots = impacts["shot"]
        times = impacts["time"]
        fractions = impacts["fraction"]
        centres = moves.at(fractions) + impacts["normal"] * lifts[:, None]
        rebounds = self._rebounds(impacts)
        responses = self._responses(impacts, rebounds, step.span, is_last)
        self._deflect(impacts, rebounds, responses)
        passes = responses == Response.PASS
        bounces = responses == Response.BOUNCE
        sticks = responses == Response.STOP
        vanishes = responses == Response.VANISH
        self._impacts.append(impacts)
        self.covers.append(covers)

        landed = ~passes & ~self._on_own_path[shots]
        self._flights.arrive(shots[landed], times[landed])
        self._on_own_path[shots[~passes]] = False
        self._passed = np.append(self._passed, self._paired(shots, impacts["part"])[passes])
        self.flying[shots] = bounces | (passes & self._rules.are_followed(shots, covers))

        self.gone[shots[vanishes]] = times[vanishes]
        self._ends.append(keys(shots, times, centres, turns)[vanishes])
        self._stuck.append(
            keys(impacts["number"], times, centres - impacts["point"], turns)[sticks]
        )
        self.spots.add(impacts[sticks], self._lives[shots[sticks], 1] + 1, closely=True)
        trails = (covers * self._rules.of_groups("trail")).max(axis=1)
        ridden = ~sticks & (trails > 0) & (impacts["number"] <= MOST_FLARES)
        self.spots.add(impacts[ridden], (times + trails)[ridden], closely=False)

        moves.spans[:, 0] = fractions
        rest = self._bounce(
            step, impacts[bounces], centres[bounces], rebounds[bounces], turns[bounces]
        )
        onward = passes & self.flying[shots]
        rest = rest._replace(radii=moves.radii[bounces])
        return np.append(shots[onward], shots[bounces]), moves.pick(onward).joined(rest)

    def _describe_shots(self, step: Step, impacts: Array, moves: Moves) -> Array:
        """Fills in what concerns the shots. Returns their turns."""
        start = step.start
        end = step.end
        shots = impacts["shot"]
        times = impacts["time"]
        impacts["number"] = sum(map(len, self._impacts)) + np.arange(len(impacts))
        impacts["size"] = np.maximum(moves.radii, end.shots.sizes[shots])
        velocities = (moves.ends - moves.starts) / step.span
        impacts["velocity"] = self._past.steadied(
            velocities, step, lambda at: at.shots.points[shots]
        )
        turns = blend(start.shots.turns(shots), end.shots.turns(shots), impacts["fraction"])
        bounced = ~self._on_own_path[shots]
        impacts["velocity"][bounced] = self._flights.velocity(shots[bounced], times[bounced])
        turns[bounced] = self._flights.turn(shots[bounced], times[bounced])
        return turns

    def _setting(self, name: str, impacts: Array) -> Array:
        return self._rules.of_groups(name)[impacts["group"]]

    def _rebounds(self, impacts: Array) -> Array:
        """The velocities that bounces would give, against the surface."""
        relative = impacts["velocity"] - impacts["target_velocity"]
        normals = impacts["normal"]
        inward = np.minimum(dot(relative.T, normals.T), 0)[:, None]
        return self._setting("bounciness", impacts)[:, None] * (relative - 2 * inward * normals)

    def _responses(self, impacts: Array, rebounds: Array, span: float, is_last: bool) -> Array:
        """What becomes of each shot, by what it met and by how it has fared so far."""
        shots = impacts["shot"]
        normals = impacts["normal"]
        responses = self._rules.responses(impacts)
        bounces = responses == Response.BOUNCE
        before = self._bounces[shots]
        spent = bounces & (before >= self._setting("max_bounces", impacts))
        # One that cannot get clear of the surface within a step has come to rest on it.
        at_rest = (
            dot(rebounds.T, normals.T)
            <= np.maximum(-dot(normals.T, self._pulls[shots].T), 0) * span
        )
        wedged = bounces & ~spent & ~at_rest & ((before >= MOST_BOUNCES) | is_last)
        self.wedged += shots[wedged].tolist()
        responses[wedged | (bounces & at_rest)] = Response.STOP
        responses[spent] = Response.VANISH
        return responses

    def _deflect(self, impacts: Array, rebounds: Array, responses: Array) -> None:
        """At its first shield, a shot that has a quarry leaves for it at the speed that it came."""
        for row in np.flatnonzero(np.isin(impacts["shot"], list(self._quarries))):
            hit = impacts[row]
            shot = int(hit["shot"])
            # A guard's trial lets every shot pass, to see where it would go.
            if responses[row] == Response.PASS or not role_of(
                self._targets.parts.owners[hit["part"]]
            ):
                continue
            quarry = self._quarries.pop(shot)
            arrival = quarry.met_from(hit["point"], hit["time"], length(hit["velocity"]))
            velocity = (quarry.at(arrival) - hit["point"]) / max(arrival - hit["time"], 1e-9)
            if (velocity - hit["target_velocity"]) @ hit["normal"] <= 0:
                self.turned_away.append(shot)
                continue
            rebounds[row] = velocity - hit["target_velocity"]
            responses[row] = Response.BOUNCE
            self._deflected.append(shot)

    def _bounce(
        self, step: Step, impacts: Array, centres: Array, rebounds: Array, turns: Array
    ) -> Moves:
        shots = impacts["shot"]
        velocities = impacts["target_velocity"] + rebounds
        self._bounces[shots] += 1
        returning = self._rules.turn_back(shots)
        self._passed = self._passed[~np.isin(self._passed % self._shots.count, returning)]
        ends = impacts["time"] + self._setting("lifetime", impacts)
        ends[np.isin(shots, self._deflected)] = np.inf
        self.gone[shots] = np.minimum(self.gone[shots], ends)
        turns = multiply(rotation_between(impacts["velocity"], velocities), turns)
        self._flights.launch(shots, impacts["time"], centres, velocities, turns)
        # The rest of the step, drawn as a whole one that begins part of the way along.
        ends = self._flights.at(shots, step.end.time)
        done = np.minimum(impacts["fraction"], 1 - 1e-6)[:, None]
        spans = np.column_stack([done, self._spans(step, shots)[:, 1]])
        return Moves((centres - ends * done) / (1 - done), ends, impacts["size"], spans)


def _describe_spots(step: Step, impacts: Array, past: Past) -> Array:
    """Fills in what concerns the targets. Returns their sizes."""
    span = step.span
    sizes = np.zeros(len(impacts))
    struck = set(impacts["part"].tolist())
    for part, before, after in (pair for pair in step.pairs() if pair[0] in struck):
        rows = impacts["part"] == part
        own = impacts[rows]
        first = before.corners(own)
        last = after.corners(own)
        share = own["fraction"][:, None]
        start = spots_on(first, own)
        end = spots_on(last, own)
        own["turn"] = quaternions(triangle_frames(first + (last - first) * share[..., None]))
        own["point"] = start + (end - start) * share
        own["target_velocity"] = (end - start) / span
        own["target_velocity"] = past.steadied(
            own["target_velocity"], step, partial(_spots_at, own)
        )
        start = transform_points(before.inverse, start)
        own["local"] = start + (transform_points(after.inverse, end) - start) * share
        own["local_normal"] = unit(after.inverse[:3, :3] @ own["normal"].T).T
        impacts[rows] = own
        sizes[rows] = after.size
    return sizes


def _spots_at(impacts: Array, moment: Moment) -> Array:
    """For impacts on one part. NaN if it was not there."""
    obstacle = moment.obstacles.get(int(impacts["part"][0]))
    return spots_on(obstacle.corners(impacts), impacts) if obstacle else impacts["point"] * np.nan
