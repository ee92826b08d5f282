"""Try again for the shots of a new list that no arm can block.

Only a guard's plan shows what an arm can reach, and the plan needs the list. Nearly every shot is
in reach, so a solve goes ahead with its list, and starts again if the plan finds one that is not.
"""

from collections.abc import Iterable, Mapping

from bpy.types import Object

from ...common.arrays import Triple
from ..guard.plan import GuardPlan
from .shots import GENERATED, StoredShot

Landing = tuple[int, Triple]
"""The frame and the spot of a shot. They tell it from the other candidates of its volley."""

_MOST_RETRIES = 2
"""A shot has no more spare candidates than this."""


class ShotsOutOfReachError(Exception):
    """The solve has to start again, so that some new shots are replaced by their spares."""


def get_landing(shot: StoredShot) -> Landing:
    """Return when and where a shot lands."""
    return shot.frame, shot.spot


class SecondTries:
    """Remembers the landings that were out of reach, from one try of a solve to the next."""

    def __init__(self) -> None:
        self.spurned: set[Landing] = set()
        self._retries = 0

    def require_in_reach(
        self, new_lists: Mapping[Object, Iterable[StoredShot]], plans: Iterable[GuardPlan]
    ) -> None:
        """Raise `ShotsOutOfReachError` if another try may find better shots for some volleys."""
        out_of_reach = {key for plan in plans for key in plan.out_of_reach}
        landings = set()
        for volley, shots in new_lists.items():
            for shot in shots:
                if shot.origin == GENERATED and (volley, shot.number) in out_of_reach:
                    landings.add(get_landing(shot))
        if landings - self.spurned and self._retries < _MOST_RETRIES:
            self.spurned |= landings
            self._retries += 1
            raise ShotsOutOfReachError
