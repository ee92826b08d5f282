"""The commands Break Here and Cancel Break: a shield breaks when the director says."""

from collections.abc import Iterable

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import require_number
from ...common.choices import LAST_FRAME
from ...common.jobs import Job
from ...common.lookup import format_names, get_original, require_local, rpt_
from ...common.metadata import Role, get_role
from ...common.values import Outcome
from ...shields.look.shaping import has_look
from ..checks import require_near_the_scene
from ..impacts.found import Impact
from ..solve import load_fight, solve_job
from .update import impacts


def break_here_job(shield: Object | Impact, frame: float | None = None) -> Job[Outcome]:
    """Have a shield or a force field break at an impact, or on a frame: by default the current.

    The hits before then wear it down in equal steps, and the shots after it pass.
    """
    if isinstance(shield, Impact):
        frame = shield.frame
        shield = shield.target
    if frame is None:
        frame = float(bpy.context.scene.frame_current_final)
    require_number("frame", frame, at_least=-LAST_FRAME, at_most=LAST_FRAME)
    shield = _require_breakable(shield)
    require_near_the_scene(shield.name, frame, [hit.frame for hit in impacts()])
    summary = rpt_("{} breaks on frame {:.1f}").format(format_names([shield.name]), frame)
    warnings = yield from _solve_with_break_job(shield, float(frame))
    return Outcome((shield,), summary, warnings)


def cancel_break_job(shield: Object) -> Job[Outcome]:
    """Take Break Here back. The shield then breaks only when its charge runs out."""
    shield = _require_breakable(shield)
    summary = rpt_("{} no longer breaks on cue").format(format_names([shield.name]))
    warnings = yield from _solve_with_break_job(shield, None)
    return Outcome((shield,), summary, warnings)


def find_nearest_hit(shields: Iterable[Object], frame: float) -> tuple[Object, float] | None:
    """Return the shield and the time of a hit that this frame shows, or else is just about to."""
    wanted = set(shields)
    near = [hit for hit in impacts() if hit.target in wanted and abs(hit.frame - frame) <= 1]
    if not near:
        return None
    shown = [hit for hit in near if hit.frame <= frame]
    nearest = min(shown or near, key=lambda hit: abs(hit.frame - frame))
    return nearest.target, nearest.frame


def _require_breakable(shield: Object) -> Object:
    """Return the original of a local shield or force field, and refuse anything else."""
    shield = get_original(shield)
    if not has_look(shield) or get_role(shield) == Role.FLARE:
        raise ShieldCastError(
            n_('"{}" cannot break: choose a shield or a force field'), shield.name
        )
    require_local(shield)
    return shield


def _solve_with_break_job(shield: Object, frame: float | None) -> Job[tuple[str, ...]]:
    """Set or cancel the shield's break, solve the fight, and return the warnings."""
    fight = load_fight()
    fight.set_break(shield, frame)
    solved = yield from solve_job(fight)
    return tuple(solved.warnings)
