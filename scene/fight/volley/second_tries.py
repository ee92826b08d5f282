"""Try again for the shots of a new list that no arm can block.

Only a guard's plan shows what an arm can reach, and the plan needs the list. Nearly every shot is
in reach, so a solve goes ahead with its list, and starts again if the plan or the sweep finds one
that is not.
"""

from collections.abc import Container, Iterable, Mapping, Sequence

from bpy.types import Object

from ...common.arrays import Triple
from ...shields.characters import find_owning_character
from ..guard.plan import GuardPlan
from ..guard.threats import ShotKey, get_shot_key
from ..impacts.found import Impact
from ..impacts.settings import BODY, SCENERY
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
        self.rejected: set[Landing] = set()
        self._retries = 0

    def require_in_reach(
        self, new_lists: Mapping[Object, Iterable[StoredShot]], plans: Iterable[GuardPlan]
    ) -> None:
        """Raise `ShotsOutOfReachError` if another try may find better shots for some volleys."""
        self._reject(new_lists, {key for plan in plans for key in plan.out_of_reach})

    def require_blocked(
        self,
        new_lists: Mapping[Object, Iterable[StoredShot]],
        plans: Iterable[GuardPlan],
        impacts: Sequence[Impact],
    ) -> None:
        """Do the same for the shots that a guard goes to meet, but misses, or takes in the body."""
        if not new_lists:
            return
        characters = {key: plan.character for plan in plans for key in plan.met}
        on_shields = {get_shot_key(each) for each in impacts if each.kind not in {BODY, SCENERY}}
        failed = characters.keys() - on_shields
        for impact in impacts:
            key = get_shot_key(impact)
            if impact.kind == BODY and find_owning_character(impact.target) == characters.get(key):
                failed.add(key)
        self._reject(new_lists, failed)

    def _reject(
        self, new_lists: Mapping[Object, Iterable[StoredShot]], failed: Container[ShotKey]
    ) -> None:
        landings = set()
        for volley, shots in new_lists.items():
            for shot in shots:
                if shot.origin == GENERATED and (volley, shot.number) in failed:
                    landings.add(get_landing(shot))
        if landings - self.rejected and self._retries < _MOST_RETRIES:
            self.rejected |= landings
            self._retries += 1
            raise ShotsOutOfReachError
