"""Tell which shots were not met as their Defence asks, and why."""

from collections.abc import Iterable, Mapping, Sequence

from bpy.types import Object

from ...common.lookup import rpt_
from ...common.metadata import find_whole
from ...shields.characters import find_owning_character
from ..guard.plan import GuardPlan
from ..guard.threats import ShotKey
from ..impacts.found import Impact
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import format_shot_name
from .aim import Aims
from .defences import DEFENCES_BY_NUMBER, Defence


def explain_failed_defences(
    all_aims: Iterable[Aims], plans: Iterable[GuardPlan], impacts: Mapping[str, list[Impact]]
) -> dict[str, tuple[Defence, str]]:
    """Return the names of the shots whose defence fails, each with that defence and the reason.

    `impacts` has those of each shot, by its name.
    """
    plans = list(plans)
    failures = {}
    for aims in all_aims:
        for shot in aims.shots:
            defence = DEFENCES_BY_NUMBER[shot.defence]
            if defence == Defence.AUTO:
                continue
            name = format_shot_name(aims.volley.name, shot.number)
            reason = _explain(defence, (aims.volley, shot.number), plans, impacts[name])
            if reason:
                failures[name] = defence, reason
    return failures


def _explain(
    defence: Defence, key: ShotKey, plans: Sequence[GuardPlan], impacts: Sequence[Impact]
) -> str:
    """Return why one shot's defence fails, or nothing if it does not."""
    if any(key in plan.held for plan in plans):
        return ""
    plan = next((plan for plan in plans if key in plan.directed), None)
    first = impacts[0] if impacts else None
    if not plan:
        if first and first.kind != BODY:
            return rpt_('"{}" stops it first').format(first.target.name)
        return rpt_("it does not come at a character that guards against it")
    if plan.directed[key]:
        return plan.directed[key]

    if defence == Defence.DODGE:
        if first and _is_part_of(first, plan.character):
            return rpt_("the body cannot get out of its way without a step")
        return ""
    if not first:
        return rpt_("it passes the character by")
    if defence == Defence.TAKE:
        is_as_asked = first.kind == BODY
    elif defence == Defence.BOTH:
        is_as_asked = first.kind != BODY and _is_part_of(first, plan.character)
    else:
        is_as_asked = find_whole(first.target) == plan.met[key].shield
    return "" if is_as_asked else rpt_('"{}" is in the way').format(first.target.name)


def _is_part_of(impact: Impact, character: Object) -> bool:
    """Return whether an impact is on a character's body or on one of its shields."""
    return impact.kind != SCENERY and find_owning_character(impact.target) == character
