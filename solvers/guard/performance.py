"""Run a guard's solver from end to end: plan the parries, and animate them."""

from collections.abc import Sequence
from typing import NamedTuple

from .acting import Acting, animate_guard
from .defenders import add_balance
from .parries import Defender, Firing, Incoming, Parries
from .planning import plan_parries
from .rides import (
    measure_ride,
    shift_poses,
    stop_defender,
    view_firing_from_ride,
    view_shot_from_ride,
)


class Performance(NamedTuple):
    """All that a character does about some shots."""

    defender: Defender
    shots: list[Incoming]
    parries: Parries
    """If the character rides a vehicle, their points are as if that stood still."""
    acting: Acting


def perform(
    defender: Defender, shots: list[Incoming], firings: Sequence[Firing], recoil: float
) -> Performance:
    """Return how the `defender` meets `shots`, which are in order of time, and fires its own.

    `recoil` scales how hard the hits push: 0 is not at all, and 1 is the default.
    """
    ride = measure_ride(defender)
    is_riding = defender.is_lively and ride.any()
    rider = defender
    seen_shots = shots
    if is_riding:
        rider = stop_defender(defender, ride)
        seen_shots = [view_shot_from_ride(shot, ride) for shot in shots]
        firings = [view_firing_from_ride(firing, ride) for firing in firings]

    rider = add_balance(rider)
    parries = plan_parries(rider, seen_shots, firings)
    acting = animate_guard(rider, seen_shots, parries, recoil)
    if is_riding:
        acting = acting._replace(shields=[shift_poses(poses, ride) for poses in acting.shields])
    return Performance(defender._replace(balance=rider.balance), shots, parries, acting)
