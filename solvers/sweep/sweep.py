"""The one sweep, for every kind of shot.

It works in rounds. In a round every shot that still flies is cast ahead, all in one batch, as far
as the first frame on which it comes near something that moves. Those that strike get their
outcome, and the next round casts their ricochets. So the scene is only posed where a shot is near
something, and the cost of calling NumPy is paid once for each bounce and not once for each frame.

Time is cut into windows only to bound memory. A small fight has one.
"""

import math
from collections import defaultdict
from collections.abc import Generator, Iterator

import numpy as np

from ..checks import Array
from ..rays.hilbert import sort_spatially
from ..vectors import mark_run_starts
from .boxes import Boxes
from .charges import Charges
from .contacts import pick_earliest
from .describe import StepTest
from .impacts import Swept, find_followed_times, impact_dtype, start_progress
from .legs import ShotMotion
from .responses import find_covering_groups, mark_spendable, respond
from .rules import Outcome, Rules, SceneShots, ShotTable
from .steps import Nearness, Step, StepFinder, find_near_moving
from .targets import Targets
from .trails import find_times_lost, follow_spots_job
from .turrets import find_turrets

_FRAMES_AHEAD = 32
"""How far a shot is cast in one round."""
_LEGS_IN_A_WINDOW = 50_000
_SCATTERED_TARGETS = 100
"""Fewer still targets than this are as quickly searched in any order."""


class SceneShotsNeededError(Exception):
    """A shot has to be swept that only the scene can place, and the sweep was given none."""


class Sweep:
    """Sweeps the shots against the targets, and keeps what it finds."""

    def __init__(
        self, scene: Targets, scene_shots: SceneShots | None, shots: ShotTable, rules: Rules
    ) -> None:
        self._scene = scene
        self._has_scene_shots = scene_shots is not None
        self._shots = shots
        self._rules = rules
        self._progress = start_progress(shots, rules)
        self._last_times = find_followed_times(shots, rules)[:, 1]
        self._motion = ShotMotion(shots, rules, scene_shots, self._progress)
        self._charges = Charges(rules.charges, shots.damage)
        targets = np.flatnonzero(rules.has_target.any(axis=0))
        self._still = targets[~scene.is_moving[targets]]
        self._moving = targets[scene.is_moving[targets]]
        self._still_boxes: Boxes | None = None
        self._unsettled = np.empty(0, impact_dtype(len(rules.frames)))
        """Impacts that a shield which breaks sooner could still take back."""
        self._settled = [self._unsettled]
        self._next_number = 0
        self._passed: defaultdict[int, list[Array]] = defaultdict(list)
        """By shot, the impacts that let it through. It does not meet those parts again."""
        self._kept_trails: Array | None = None
        self.saw_motion = False

    def keep(self, earlier: Swept, shots: Array) -> None:
        """Take an earlier sweep's word for the flagged `shots`, as long as its shields hold up."""
        self._progress["is_flying"][shots] = False
        self._progress["gone"][shots] = earlier.gone[shots]
        self._kept_trails = earlier.trails
        self._next_number = int(earlier.log["number"].max(initial=-1)) + 1
        self._log(earlier.log[shots[earlier.log["shot"]]])

    def run_job(self, last_shown: int) -> Generator[float, None, Swept]:
        """Sweep, and yield the progress. What sticks rides on until the frame `last_shown`."""
        first = int(self._rules.frames.min())
        last = int(self._rules.frames.max())
        first_new_number = self._next_number
        start = first
        while start < last:
            end = min(start + self._choose_window(), last)
            # How many steps a window takes is not known, so its progress only closes in on its end.
            for steps, _ in enumerate(self._sweep_window(start, end)):
                reached = end - (end - start) ** 2 / (end - start + steps)
                yield (reached - first) / (last - first)
            start = end
        log = np.concatenate([*self._settled, self._unsettled])
        # Trails only draw what sticks, which no plan needs.
        new = log[:0] if self._rules.is_rough else log[log["number"] >= first_new_number]
        trails = yield from follow_spots_job(self._scene, new, self._shots, self._rules, last_shown)
        ends = np.minimum(self._shots.lives[new["shot"], 1], last_shown)
        lost = find_times_lost(self._scene, new, trails, self._rules, ends)
        np.minimum.at(self._progress["gone"], new["shot"], lost)
        if self._kept_trails is not None:
            is_kept = np.isin(self._kept_trails["shot"], log["number"])
            trails = np.concatenate([self._kept_trails[is_kept], trails])
        return Swept(log, self._progress["gone"], trails)

    def _choose_window(self) -> int:
        in_scene = np.isnan(self._shots.flights["start"]).sum() if self._has_scene_shots else 0
        frames = _LEGS_IN_A_WINDOW // in_scene if in_scene else math.inf
        return int(max(min(frames, self._scene.count_frames_held()), 1))

    def _sweep_window(self, start: int, end: int) -> Iterator[None]:
        is_loaded = False
        while True:
            stops = np.minimum(np.minimum(self._last_times, self._progress["gone"]), end)
            shots = np.flatnonzero(self._progress["is_flying"] & (self._progress["time"] < stops))
            if not len(shots):
                if self._settle(end):
                    return
                continue
            self._require_placeable(shots)
            starts = self._progress["time"][shots]
            if not is_loaded:
                yield from self._scene.survey_job(_list_frames(starts, stops[shots]), self._moving)
                yield from self._motion.load_frames_job(start, end)
                is_loaded = True
            stops = np.minimum(stops[shots], np.floor(starts) + _FRAMES_AHEAD)
            yield from self._scene.survey_job(_list_frames(starts, stops), self._moving)
            self._run_round(shots, stops)
            yield

    def _require_placeable(self, shots: Array) -> None:
        if not self._has_scene_shots and np.isnan(self._shots.flights["start"][shots]).any():
            raise SceneShotsNeededError

    def _run_round(self, shots: Array, stops: Array) -> None:
        """Advance each shot to its next impact, or as far as it was cast."""
        self._still_boxes = self._still_boxes or self._bound_still()
        legs = self._motion.cut_legs(shots, stops)
        self.saw_motion = self.saw_motion or bool((legs["start"] != legs["end"]).any())
        self._let_out_of_turrets(legs, self._still_boxes)

        # Posing is dear, and most shots end at the first moving thing that they come near.
        near = find_near_moving(self._scene, self._moving, legs)
        reached = np.full(len(self._progress), np.inf)
        reached[shots] = stops
        np.minimum.at(reached, legs["shot"][near.rows], legs["frame"][near.rows] + 1)
        is_cast = legs["frame"] < reached[legs["shot"]]
        near = Nearness(*[column[is_cast[near.rows]] for column in near])
        near = near._replace(rows=(is_cast.cumsum() - 1)[near.rows])
        legs = legs[is_cast]

        finder = StepFinder(self._scene, self._rules, self._motion, legs)
        steps = [
            *finder.find_at_still(self._still, self._still_boxes),
            *finder.find_at_moving(near),
        ]
        impacts = self._find_first_impacts(steps, legs)
        # A shot that a shield has stopped never gets to the skin behind it, which is dear to test.
        struck_at = np.full(len(self._progress), np.inf)
        if impacts is not None:
            struck_at[impacts["shot"]] = impacts["time"]
        skin_steps = list(finder.find_at_skins(struck_at[legs["shot"]]))
        impacts = _keep_earliest(impacts, self._find_first_impacts(skin_steps, legs))
        self._progress["time"][shots] = reached[shots]
        if impacts is not None:
            self._strike(impacts, self._charges.guess_broken(impacts), np.zeros(len(impacts), bool))

    def _bound_still(self) -> Boxes:
        """Return the boxes of the still targets, and list those so that neighbours are together."""
        boxes = self._scene.bound_still(self._still)
        if len(self._still) < _SCATTERED_TARGETS:
            return Boxes(boxes)
        order = sort_spatially(boxes[0])
        self._still = self._still[order]
        return Boxes(boxes[..., order])

    def _find_first_impacts(self, steps: list[Step], legs: Array) -> Array | None:
        if not steps:
            return None
        test = StepTest(steps, legs, self._motion, self._progress)
        touches = test.list_touches()
        if not len(touches):
            return None
        touches["covers"] = find_covering_groups(touches, touches["progress"], self._rules)
        rows = np.flatnonzero(touches["covers"].any(axis=1) & ~self._were_passed(touches))
        rows = rows[pick_earliest(touches["shot"][rows], touches["time"][rows])]
        if not len(rows):
            return None
        impacts = touches[rows]
        test.describe(impacts, rows, self._scene)
        return impacts

    def _strike(self, impacts: Array, is_broken: Array, is_spent: Array) -> None:
        progress = respond(impacts, is_broken, is_spent, self._shots, self._rules)
        self._progress[impacts["shot"]] = progress
        self._log(self._number(impacts))

    def _number(self, impacts: Array) -> Array:
        impacts["number"] = self._next_number + np.arange(len(impacts))
        self._next_number += len(impacts)
        return impacts

    def _log(self, impacts: Array) -> None:
        self._unsettled = np.concatenate([self._unsettled, impacts])
        lets_through = np.isin(impacts["outcome"], [Outcome.PASS, Outcome.THROUGH, Outcome.INSIDE])
        for impact in impacts[lets_through]:
            self._passed[int(impact["shot"])].append(impact)

    def _were_passed(self, touches: Array) -> Array:
        were_passed = np.zeros(len(touches), bool)
        for row, shot in enumerate(touches["shot"].tolist() if self._passed else ()):
            for earlier in self._passed.get(shot, ()):
                were_passed[row] |= _lets_through(earlier, touches[row])
        return were_passed

    def _let_out_of_turrets(self, legs: Array, still_boxes: Boxes) -> None:
        is_unborn = self._progress["is_unborn"]
        first_legs = legs[mark_run_starts(legs["shot"]) & is_unborn[legs["shot"]]]
        if not len(first_legs):
            return
        is_unborn[first_legs["shot"]] = False
        turrets = find_turrets(self._scene, self._still, still_boxes, self._moving, first_legs)
        for target, instance, shots in turrets:
            rows = np.zeros(len(shots), self._unsettled.dtype)
            rows["shot"] = shots
            rows["target"] = target
            rows["instance"] = instance
            rows["time"] = self._progress["time"][shots]
            rows["outcome"] = Outcome.INSIDE
            self._log(self._number(rows))

    def _settle(self, end: int) -> bool:
        """Check the impacts up to `end` against the shields' charges. Returns whether all held.

        Each shot with a wrong one is taken back to that impact, and flies on from there.
        """
        is_due = self._unsettled["time"] <= end
        due = self._unsettled[is_due]
        rows, is_broken, is_spent = self._charges.check(due, mark_spendable(due, self._rules))
        wrong = due[rows]
        if not len(wrong):
            self._settled.append(due)
            self._unsettled = self._unsettled[~is_due]
            return True
        first_void = np.full(len(self._progress), self._next_number)
        first_void[wrong["shot"]] = wrong["number"]
        is_valid = self._unsettled["number"] < first_void[self._unsettled["shot"]]
        self._unsettled = self._unsettled[is_valid]
        for shot in wrong["shot"].tolist():
            passed = self._passed[shot]
            passed[:] = [impact for impact in passed if impact["number"] < first_void[shot]]
        self._require_placeable(wrong["shot"])
        self._strike(wrong, is_broken, is_spent)
        return False


def _keep_earliest(impacts: Array | None, others: Array | None) -> Array | None:
    """Return each shot's first impact among two lists, of which either may be missing."""
    if impacts is None or others is None:
        return others if impacts is None else impacts
    both = np.concatenate([impacts, others])
    return both[pick_earliest(both["shot"], both["time"])]


def _lets_through(earlier: Array, touch: Array) -> bool:
    """Return whether an earlier impact of the same shot makes this touch none."""
    if earlier["target"] != touch["target"] or earlier["instance"] != touch["instance"]:
        return False
    if earlier["outcome"] == Outcome.THROUGH:
        return bool(touch["time"] <= earlier["step_end"])
    # On its way back, a shot can strike the turret that it left.
    return bool(earlier["progress"]["is_returning"] == touch["progress"]["is_returning"])


def _list_frames(starts: Array, stops: Array) -> Array:
    """Return each whole frame from which some shot flies toward the next."""
    firsts = np.floor(starts).astype(int)
    lasts = np.ceil(stops).astype(int)
    offset = firsts.min()
    size = lasts.max() - offset + 1
    changes = np.bincount(firsts - offset, minlength=size) - np.bincount(lasts - offset)
    return offset + np.flatnonzero(changes.cumsum() > 0)
