"""Gives the guards of an earlier release, which have no memory, the one that a solve would."""

from contextlib import suppress

from ....errors import ShieldCastError
from ...common.jobs import Job
from ..commit import Solution
from ..guard.memory import OPENED
from ..settings import Fight
from ..solve import solve_job


class _RememberedError(Exception):
    """Ends a solve before anything else of it is stored."""


def remember_job(fight: Fight) -> Job[None]:
    """Solve a fight, and store only the memory of each guard that has had none since opening."""

    def remember(solution: Solution) -> None:
        for playing in solution.playing:
            if OPENED in playing.guard:
                playing.store(solution.found.impacts)
        raise _RememberedError

    # The command that follows names whatever is wrong with the fight.
    with suppress(ShieldCastError, _RememberedError):
        yield from solve_job(fight, remember)
