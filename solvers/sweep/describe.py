"""From the steps that were tested to impact rows: the spot that was struck, and the shot."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from ..checks import Array
from .contacts import Encounter, describe_spots, find_contacts, place_on_triangles
from .flights import velocities_at
from .impacts import impact_dtype
from .legs import ShotMotion
from .steps import Step
from .targets import Targets

_LIFT = 2e-5
"""Off the surface after a bounce, as a share of the target's size, so that its side is plain."""
_FAR = 64
"""From here on, the noise of a substep's speed would show within a second."""
_STEADY_FRAMES = 16


class StepTest:
    """Tests all the steps of one batch of legs at once."""

    def __init__(
        self, steps: Sequence[Step], legs: Array, motion: ShotMotion, progress: Array
    ) -> None:
        self._steps = steps
        self._motion = motion
        self._progress = progress
        counts = [len(step.rows) for step in steps]
        step_of_move = np.arange(len(steps)).repeat(counts)
        legs = legs[np.concatenate([step.rows for step in steps])]
        times = np.array([(step.start, step.end) for step in steps])[step_of_move]
        times = np.where(np.isnan(times), legs["frame"][:, None] + (0, 1), times)
        moves = motion.cut_moves(legs, *times.T)
        is_flown = moves.spans[:, 0] < moves.spans[:, 1]
        is_flown &= np.isfinite(moves.starts[:, 0] + moves.ends[:, 0])

        encounters = []
        first = 0
        for step, count in zip(steps, counts, strict=True):
            rows = first + np.flatnonzero(is_flown[first : first + count])
            if len(rows):
                encounters.append(Encounter(rows, step.before, step.after))
            first += count
        self._contacts = find_contacts(encounters, moves)
        touching = self._contacts["move"]
        self._step_numbers = step_of_move[touching]
        self._legs = legs[touching]
        self._times = times[touching]
        self._moves = moves.pick(touching)

    def list_touches(self) -> Array:
        """Return an impact row for each touch, with only who met what, and when."""
        touches = np.zeros(
            len(self._contacts), impact_dtype(self._progress["followed_by"].shape[1])
        )
        starts, ends = self._times.T
        struck = np.array([(step.target, step.instance) for step in self._steps])
        touches["target"], touches["instance"] = struck[self._step_numbers].T
        touches["shot"] = self._legs["shot"]
        touches["time"] = starts + (ends - starts) * self._contacts["fraction"]
        touches["step_end"] = ends
        touches["progress"] = self._progress[touches["shot"]]
        return touches

    def describe(self, impacts: Array, rows: Array, scene: Targets) -> None:
        """Fill in the spot and the shot of `impacts`, which are these `rows` of the touches."""
        contacts = self._contacts[rows]
        moves = self._moves.pick(rows)
        starts, ends = self._times[rows].T
        spans = (ends - starts)[:, None]
        numbers, picks = np.unique(self._step_numbers[rows], return_inverse=True)
        steps = [self._steps[number] for number in numbers.tolist()]
        before = np.array([step.before.matrix for step in steps])[picks]
        after = np.array([step.after.matrix for step in steps])[picks]
        lifts = _LIFT * np.array([step.after.size for step in steps])[picks, None]

        spots = describe_spots(contacts, before, after)
        for name in ("vertices", "weights", "normal"):
            impacts[name] = contacts[name]
        impacts["point"] = spots.points
        impacts["turn"] = spots.rotations
        impacts["local"] = spots.local_points
        impacts["local_normal"] = spots.local_normals
        impacts["target_velocity"] = spots.travels / spans
        impacts["matrix"] = before + (after - before) * contacts["fraction"][:, None, None]

        impacts["size"] = np.maximum(moves.radii, self._legs["size"][rows])
        impacts["centre"] = moves.at(contacts["fraction"]) + contacts["normal"] * lifts
        flights = impacts["progress"]["flight"]
        is_diverted = impacts["progress"]["is_diverted"][:, None]
        chords = (moves.ends - moves.starts) / spans
        impacts["velocity"] = np.where(is_diverted, velocities_at(flights, impacts["time"]), chords)
        fractions = contacts["fraction"]
        impacts["shot_turn"] = self._motion.turns_at(impacts["shot"], starts, ends, fractions)
        for row in np.flatnonzero(np.abs(impacts["point"]).max(axis=1) > _FAR).tolist():
            self._steady_velocities(impacts[row : row + 1], starts[row], scene)

    def _steady_velocities(self, impact: Array, start: float, scene: Targets) -> None:
        """Far from the origin, measure both velocities of one impact over a longer time."""
        end = float(impact["step_end"][0])
        if np.isnan(impact["progress"]["flight"]["start"][0]):

            def place_shot(time: float) -> Array:
                return self._motion.points_at(impact["shot"], np.array([time]))[0]

            impact["velocity"] = _steady(impact["velocity"][0], start, end, place_shot)
        if scene.is_moving[impact["target"][0]]:
            place_spot = partial(_place_spot, scene, impact)
            impact["target_velocity"] = _steady(
                impact["target_velocity"][0], start, end, place_spot
            )


def _place_spot(scene: Targets, impact: Array, time: float) -> Array:
    obstacle = scene.parts_at(int(impact["target"][0]), time).get(int(impact["instance"][0]))
    if not obstacle:
        return np.full(3, np.nan)
    return place_on_triangles(obstacle.place_spots(impact), impact["weights"])[0]


def _steady(velocity: Array, start: float, end: float, place: Callable[[float], Array]) -> Array:
    """Return the velocity over the longest time in which it was kept, as far as noise can tell."""
    last_point = place(end)
    noise = np.spacing(np.abs(np.nan_to_num(last_point)).max().astype(np.float32))
    doubt = 2 * noise / (end - start)
    for frame in np.floor(start) - np.arange(_STEADY_FRAMES):
        span = end - frame
        longer = (last_point - place(float(frame))) / span
        if not (np.abs(longer - velocity) <= doubt + 2 * noise / span).all():
            break
        velocity = longer
        doubt = 2 * noise / span
    return velocity
