"""The rows in which a sweep keeps its impacts, and how far it has got with each shot."""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from .flights import FLIGHT
from .rules import Outcome, Rules, ShotTable


def progress_dtype(group_count: int) -> np.dtype:
    """Return the type of a row that holds all that a sweep knows of one shot."""
    return np.dtype(
        [
            # It has been swept up to this time.
            ("time", float),
            ("is_flying", bool),
            ("flight", FLIGHT),
            # It has left its own path, by a bounce or for good.
            ("is_diverted", bool),
            ("is_unborn", bool),
            ("is_returning", bool),
            ("will_deflect", bool),
            ("was_deflected", bool),
            ("bounces", np.int32),
            ("bounces_in_step", np.int32),
            ("bounce_step", float),
            # When it vanishes.
            ("gone", float),
            ("followed_by", bool, (group_count,)),
        ]
    )


def impact_dtype(group_count: int) -> np.dtype:
    """Return the type of a row that says how a shot met a target, and what came of it.

    Velocities are in units a frame.
    """
    return np.dtype(
        [
            ("number", np.int64),
            ("shot", np.int32),
            ("target", np.int32),
            ("instance", np.int32),
            ("time", float),
            ("step_end", float),
            # The spot: on a triangle that has the rotation `turn`, and in the target's space.
            ("point", float, 3),
            ("normal", float, 3),
            ("vertices", np.int32, 3),
            ("weights", float, 3),
            ("turn", float, 4),
            ("local", float, 3),
            ("local_normal", float, 3),
            ("target_velocity", float, 3),
            # That of the struck object or instance, at the moment of the hit.
            ("matrix", float, (4, 4)),
            # The shot as it arrives.
            ("centre", float, 3),
            ("velocity", float, 3),
            ("shot_turn", float, 4),
            ("size", float),
            ("progress", progress_dtype(group_count)),
            # The groups that this is an impact of, and the one whose settings hold.
            ("covers", bool, (group_count,)),
            ("group", np.int32),
            ("outcome", np.int8),
            ("ricochet", FLIGHT),
            # It stuck at the limit of bounces; it was to be sent behind its shield.
            ("is_wedged", bool),
            ("is_turned_away", bool),
        ]
    )


def start_progress(shots: ShotTable, rules: Rules) -> Array:
    """Return a progress row for each shot, before anything was swept."""
    progress = np.zeros(len(shots.members), progress_dtype(len(rules.frames)))
    progress["time"] = find_followed_times(shots, rules)[:, 0]
    progress["is_flying"] = True
    progress["flight"] = shots.flights
    progress["is_unborn"] = shots.may_start_in_turret
    progress["will_deflect"][list(shots.deflect_targets)] = True
    progress["gone"] = np.inf
    progress["followed_by"] = shots.members
    return progress


def find_followed_times(shots: ShotTable, rules: Rules) -> Array:
    """Return the (S, 2) times between which each shot lives and some group follows it."""
    first = np.where(shots.members, rules.frames[:, 0], np.inf).min(axis=1)
    last = np.where(shots.members, rules.frames[:, 1], -np.inf).max(axis=1)
    return np.clip(shots.lives, first[:, None], last[:, None])


class Swept(NamedTuple):
    """All that a sweep found. A later one can keep the shots that did not change."""

    log: Array
    """Impact rows, with those of shots that left a turret or passed a broken shield."""
    gone: Array
    """(S,) when each shot vanishes."""
    trails: Array
    """KEY rows of where the struck spots went. Their `shot` is the impact's number."""

    def list_impacts(self) -> Array:
        """Return the true impacts, in order of time."""
        impacts = self.log[self.log["outcome"] < Outcome.THROUGH]
        return impacts[np.lexsort((impacts["number"], impacts["shot"], impacts["time"]))]
