"""What surrounds every solve: the checks of its input, and the scene as it renders."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Concatenate, ParamSpec

from ..common.jobs import Job
from ..common.lookup import deduplicate
from .checks import require_solvable
from .freshness import gather_read_objects
from .reports import Solved
from .sampling.render_state import show_as_rendered, warn_about_render_shapes
from .settings import Fight

_P = ParamSpec("_P")


def solve_as_rendered(
    solve_job: Callable[Concatenate[Fight, _P], Job[Solved]],
) -> Callable[Concatenate[Fight, _P], Job[Solved]]:
    """Return a job that checks the fight, and then solves it in the scene as that renders."""

    @functools.wraps(solve_job)
    def job(fight: Fight, *args: _P.args, **kwargs: _P.kwargs) -> Job[Solved]:
        # A solve that succeeds has emptied the rollback.
        with fight.rollback:
            require_solvable(fight)
            with show_as_rendered(lambda: gather_read_objects(fight)):
                solved = yield from solve_job(fight, *args, **kwargs)
                found = solved.found
                targets = {obj for group in found.groups for obj in group.targets}
                warnings = warn_about_render_shapes(targets, found.group_by_target())
        return replace(solved, warnings=deduplicate([*solved.warnings, *warnings]))

    return job
