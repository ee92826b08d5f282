"""Follows numbered shots from step to step, and works out where each goes once it has struck."""

from dataclasses import dataclass

import numpy as np

from ...solvers.checks import Array
from ...solvers.quaternions import between, blended, product
from ...solvers.sweep import Paths
from ...solvers.vectors import dot, length, run_starts
from ..blender.arrays import moved
from ..model.choices import Response
from ..targets.obstacles import CONTACT
from .aftermath import Flights, Riders, spots_on
from .courses import Courses, in_order, knots
from .gathering import Volley
from .moments import Moment, Step

_BOUNCES_IN_A_STEP = 6
_MOST_BOUNCES = 64
"""After either many, a shot is at rest or wedged, and sticks."""
_LIFT = 2e-5
"""Off the surface after a bounce, as a share of the target's size, so that its side is plain."""

STRIKE = np.dtype(
    [
        ("shot", np.intp),
        ("time", float),
        ("contact", CONTACT),
        ("corners", float, (3, 3)),
        ("on_target", float, 3),
        ("speed", float),
        ("size", float),
    ]
)
"""One impact. `corners` is the struck triangle in the world, and `on_target` the spot in the
target's own space. `speed` is against the surface, in units per frame."""


@dataclass(frozen=True)
class Rules:
    radius: float
    own_size: bool
    response: Response
    bounciness: float
    pull: Array
    """What a shot falls with after a bounce."""


class Search:
    def __init__(self, volley: Volley, rules: Rules) -> None:
        self._volley, self._rules, self._lives = volley, rules, volley.lives()
        self.flying = np.ones(volley.count, bool)
        """It has not been stopped."""
        self.on_own_path = np.ones(volley.count, bool)
        self.flights, self.riders = Flights(volley.count, rules.pull), Riders()
        self._bounces = np.zeros(volley.count, int)
        self._strikes = [np.empty(0, STRIKE)]

    def strikes(self) -> Array:
        """STRIKE rows in order of time."""
        strikes = np.concatenate(self._strikes)
        return strikes[np.lexsort((strikes["shot"], strikes["time"]))]

    def courses(self, end: float) -> Courses:
        return in_order([*self.flights.knots_until(end, self.flying), *self.riders.knots])

    def advance(self, step: Step) -> Array:
        """Returns the STRIKE rows of this step."""
        known = len(self._strikes)
        shots, paths = self._paths(step)
        for bounce in range(_BOUNCES_IN_A_STEP):
            contacts = _contacts(step, shots, paths)
            if not len(contacts):
                break
            last_chance = bounce == _BOUNCES_IN_A_STEP - 1
            shots, paths = self._strike(
                step, shots[contacts["path"]], paths.pick(contacts["path"]), contacts, last_chance
            )
        self.ride(step.end)
        return np.concatenate([self._strikes[0], *self._strikes[known:]])

    def ride(self, moment: Moment) -> None:
        if self.riders.are_any():
            self.riders.follow(moment, moment.time <= self._lives[:, 1] + 1)

    def _paths(self, step: Step) -> tuple[Array, Paths]:
        start, end = step.start, step.end
        present = np.isfinite(start.shots.points[:, 0] + end.shots.points[:, 0])
        shots = np.flatnonzero(self.flying & present & ~(step.jumped_shots & self.on_own_path))
        starts, ends = start.shots.points[shots], end.shots.points[shots]
        if (bounced := ~self.on_own_path[shots]).any():
            starts[bounced], ends[bounced] = (
                self.flights.at(shots[bounced], m.time) for m in (start, end)
            )
        radii = (
            end.shots.sizes[shots]
            if self._rules.own_size
            else np.full(len(shots), self._rules.radius)
        )
        paths = Paths(starts, ends, radii.astype(float), self._spans(step, shots))
        if intended := self._volley.intended(start.time, end.time):
            others, more = intended
            rows = self.on_own_path[others] & self.flying[others]
            shots = np.append(shots, others[rows])
            paths = Paths(*map(np.concatenate, zip(paths, more.pick(rows), strict=True)))
        alive = paths.spans[:, 0] < paths.spans[:, 1]
        return shots[alive], paths.pick(alive)

    def _spans(self, step: Step, shots: Array) -> Array:
        return np.clip(
            (self._lives[shots] - step.start.time) / (step.end.time - step.start.time), 0, 1
        )

    def _strike(
        self, step: Step, shots: Array, paths: Paths, contacts: Array, last_chance: bool
    ) -> tuple[Array, Paths]:
        """Notes the impacts. Returns those shots that bounce, with the rest of their step."""
        rules, span = self._rules, step.end.time - step.start.time
        strikes, surface, target_sizes = _describe(step, contacts)
        fraction, normal, time = contacts["fraction"], contacts["normal"], strikes["time"]
        velocity = (paths.ends - paths.starts) / span
        fell = ~self.on_own_path[shots]
        velocity[fell] = self.flights.velocity(shots[fell], time[fell])
        relative = velocity - surface
        strikes["shot"], strikes["speed"] = shots, length(relative.T)
        strikes["size"] = np.maximum(paths.radii, step.end.shots.sizes[shots])
        self._strikes.append(strikes)

        sticks = np.ones(len(shots), bool)
        if rules.response == Response.BOUNCE:
            self._bounces[shots] += 1
            inward = np.minimum(dot(relative.T, normal.T), 0)[:, None]
            rebound = rules.bounciness * (relative - 2 * inward * normal)
            # One that cannot get clear of the surface within a step has come to rest on it.
            at_rest = dot(rebound.T, normal.T) <= np.maximum(-normal @ rules.pull, 0) * span
            sticks = at_rest | (self._bounces[shots] > _MOST_BOUNCES) | last_chance
            velocity_after = surface + rebound
        else:
            velocity_after = velocity
        self.flying[shots[sticks]] = False
        if rules.response == Response.PASS:
            return shots[:0], paths.pick(np.arange(0))

        centres = paths.starts + (paths.ends - paths.starts) * fraction[:, None]
        centres += normal * (_LIFT * target_sizes)[:, None]
        turns = blended(step.start.shots.turns(shots), step.end.shots.turns(shots), fraction)
        turns[fell] = self.flights.turn(shots[fell], time[fell])
        self.flights.arrive(shots[fell], time[fell])
        self.on_own_path[shots] = False
        rides = sticks & (rules.response != Response.VANISH)
        self.riders.add(strikes[rides], centres[rides], turns[rides])
        self.riders.knots.append(knots(shots[sticks], time[sticks], centres[sticks], turns[sticks]))

        go = ~sticks
        shots, turns = shots[go], product(between(velocity[go], velocity_after[go]), turns[go])
        self.flights.launch(shots, time[go], centres[go], velocity_after[go], turns)
        # The rest of the step, drawn as a whole one that begins part of the way along.
        ends, done = (
            self.flights.at(shots, step.end.time),
            np.minimum(fraction[go], 1 - 1e-6)[:, None],
        )
        starts = (centres[go] - ends * done) / (1 - done)
        spans = np.column_stack([done[:, 0], self._spans(step, shots)[:, 1]])
        return shots, Paths(starts, ends, paths.radii[go], spans)


def _contacts(step: Step, shots: Array, paths: Paths) -> Array:
    """The first CONTACT of each shot with any part."""
    found = [np.empty(0, CONTACT)]
    pairs = list(step.pairs())
    if not pairs or not len(shots):
        return found[0]
    boxes = np.array([(before.box, after.box) for _, before, after in pairs])
    lows, highs = boxes[:, :, 0].min(axis=1), boxes[:, :, 1].max(axis=1)
    rows = paths.near(lows.min(axis=0), highs.max(axis=0))
    paths = paths.pick(rows)
    for (part, before, after), low, high in zip(
        pairs if len(rows) else (), lows, highs, strict=False
    ):
        if len(near := paths.near(low, high)):
            contacts = after.contacts(before, paths.pick(near))
            contacts["path"], contacts["part"] = rows[near[contacts["path"]]], part
            found.append(contacts)
    contacts = np.concatenate(found)
    contacts = contacts[np.lexsort((contacts["fraction"], shots[contacts["path"]]))]
    return contacts[run_starts(shots[contacts["path"]])]


def _describe(step: Step, contacts: Array) -> tuple[Array, Array, Array]:
    """STRIKE rows but for the shot's own fields; the surface's velocity; and the target's size."""
    span = step.end.time - step.start.time
    strikes = np.zeros(len(contacts), STRIKE)
    strikes["contact"], strikes["time"] = contacts, step.start.time + span * contacts["fraction"]
    velocities, sizes = np.zeros((len(contacts), 3)), np.zeros(len(contacts))
    struck = set(contacts["part"].tolist())
    for part, before, after in (pair for pair in step.pairs() if pair[0] in struck):
        rows = contacts["part"] == part
        own = contacts[rows]
        first, last, share = before.corners(own), after.corners(own), own["fraction"][:, None]
        strikes["corners"][rows] = first + (last - first) * share[..., None]
        start, end = spots_on(first, own), spots_on(last, own)
        velocities[rows], sizes[rows] = (end - start) / span, np.ptp(after.box, axis=0).max()
        start, end = (
            moved(np.linalg.pinv(before.matrix), start),
            moved(np.linalg.pinv(after.matrix), end),
        )
        strikes["on_target"][rows] = start + (end - start) * share
    return strikes, velocities, sizes
