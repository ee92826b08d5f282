"""Break Here: a shield breaks when the director says."""

from collections.abc import Iterable

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import require_number
from ...common.choices import LAST_FRAME
from ...common.jobs import run_job
from ...common.lookup import format_names, get_original, require_local, rpt_
from ...common.metadata import Role, get_role
from ...common.values import Outcome
from ...shields.look.shaping import has_look
from ..impacts.found import Impact
from ..solve import load_fight, solve_job
from .update import impacts


def break_here(shield: Object | Impact, frame: float | None = None) -> Outcome:
    """Have a shield or a force field break at an impact, or on a frame: by default the current.

    The hits before then wear it down in equal steps, and the shots after it pass.
    """
    if isinstance(shield, Impact):
        shield, frame = shield.target, shield.frame
    frame = float(bpy.context.scene.frame_current_final) if frame is None else frame
    require_number("frame", frame, at_least=-LAST_FRAME, at_most=LAST_FRAME)
    shield = _breakable(shield)
    summary = rpt_("{} breaks on frame {:.1f}").format(format_names([shield.name]), frame)
    return Outcome((shield,), summary, _follow_the_cue(shield, float(frame)))


def cancel_break(shield: Object) -> Outcome:
    """Take Break Here back. The shield then breaks only when its charge runs out."""
    shield = _breakable(shield)
    summary = rpt_("{} no longer breaks on cue").format(format_names([shield.name]))
    return Outcome((shield,), summary, _follow_the_cue(shield, None))


def nearest_hit(shields: Iterable[Object], frame: float) -> tuple[Object, float] | None:
    """The shield and the time of a hit that this frame shows, or is just about to."""
    wanted = set(shields)
    hits = [(hit.target, hit.frame) for hit in impacts() if hit.target in wanted]
    near = [hit for hit in hits if abs(hit[1] - frame) <= 1]
    return min(near, key=lambda hit: (hit[1] > frame, abs(hit[1] - frame)), default=None)


def _breakable(shield: Object) -> Object:
    shield = get_original(shield)
    if not has_look(shield) or get_role(shield) == Role.FLARE:
        raise ShieldCastError(
            n_('"{}" cannot break: choose a shield or a force field'), shield.name
        )
    require_local(shield)
    return shield


def _follow_the_cue(shield: Object, frame: float | None) -> tuple[str, ...]:
    fight = load_fight()
    fight.set_break(shield, frame)
    return tuple(run_job(solve_job(fight)).warnings)
