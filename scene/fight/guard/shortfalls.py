"""Put into words what a guard cannot do: shields it cannot move, and shots it cannot meet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bpy.types import Object

from ....solvers.guard.defences import BOTH_HANDS, DODGE, EVASIONS, HAND_SIDES
from ....solvers.guard.performance import Performance
from ....solvers.guard.unblocked import (
    NO_SHIELD,
    OUT_OF_REACH,
    TOO_LATE,
    TOO_LOW,
    find_unblocked_reason,
)
from ...common.lookup import format_names, is_linked, rpt_, warn_about
from ...common.metadata import is_artists, is_strapped, is_volume
from ...shields.characters import gather_character_barriers
from ..impacts.found import Impact
from ..impacts.settings import BODY
from ..projectiles.base import Shot
from .character import GuardedCharacter
from .holding import find_holding_arm
from .threats import BodyThreat

_MOST_FRAMES_NAMED = 5


@dataclass(frozen=True)
class Unblocked(Shot):
    """A shot that a guard could not meet."""

    frame: float
    """When it reaches the body."""
    reason: str


def list_unblocked(
    performance: Performance, threats: Mapping[int, BodyThreat]
) -> tuple[Unblocked, ...]:
    """Return those of some shots, by their indices in the performance, that get through."""
    texts = {
        NO_SHIELD: rpt_("no shield is up and whole, or it starts inside the volume"),
        TOO_LOW: rpt_("it comes in under the shields, along the floor"),
        TOO_LATE: rpt_("no shield can get there in time: raise Top Speed"),
        OUT_OF_REACH: rpt_("the arm cannot carry its shield there, or not in time"),
    }
    unblocked = []
    for index, (shot, threat) in threats.items():
        reason = find_unblocked_reason(performance, index)
        if not reason:
            continue
        text = texts[reason]
        if reason == NO_SHIELD and performance.shots[index].is_bound:
            text = rpt_("the shield that had it is broken by then: give it to the other hand")
        unblocked.append(Unblocked(shot.object, shot.index, shot.name, threat.hit.frame, text))
    return tuple(unblocked)


def explain_defence(performance: Performance, index: int) -> str:
    """Return why the body cannot meet one shot as its defence asks, or nothing if it can."""
    defender, shots, parries, acting = performance
    defence = shots[index].defence
    if not defender.figure:
        return rpt_("the guard does not move the body: that takes a rig with arms, and Arms ticked")
    if defence in EVASIONS:
        is_planned = any(evasion.shot == index for evasion in parries.evasions)
        if defence == DODGE and not is_planned:
            return rpt_("it does not come at the body")
        return ""

    sides = [defender.get_side(shield) for shield in range(len(acting.shields))]
    if defence == BOTH_HANDS and len(defender.figure.arms) < 2:
        return rpt_("the character has only one arm")
    if defence != BOTH_HANDS and HAND_SIDES[defence] not in sides:
        return rpt_("that hand has no shield")
    if index not in parries.met or index in acting.missed:
        wanted = HAND_SIDES.get(defence)
        if not any(wanted in (None, sides[shield]) for shield in parries.whole[index]):
            return rpt_("its shield is not up and whole then")
        if all(
            defender.shields[shield].is_prop
            for shield in range(len(sides))
            if wanted in (None, sides[shield])
        ):
            return rpt_("the arm cannot carry its shield there, or not in time")
        return rpt_("the hand cannot get there in time: move the shot away from its neighbours")
    if defence == BOTH_HANDS and not any(gesture.shot == index for gesture in parries.gestures):
        return rpt_("the other hand is busy then: move the shot away from its neighbours")
    if any(parry.shot == index for parry in acting.alone):
        if defender.balance and defender.balance.freedom[round(parries.met[index].time)] < 0.5:
            return rpt_("a hand bears the body's weight then")
        return rpt_("the arm cannot reach it, however far the body turns")
    return ""


def warn_about_shields(guarded: GuardedCharacter, arms: Mapping[Object, int | None]) -> list[str]:
    """Return warnings about the shields that the guard cannot move, or that no arm holds."""
    settings = guarded.settings
    character = settings.character
    barriers = gather_character_barriers(character)
    unmoved = [obj for obj in barriers if obj not in arms and not is_volume(obj)]
    on_meshes = [obj for obj in unmoved if not is_strapped(obj)]
    armless = [shield for shield, arm in arms.items() if arm is None and settings.arms]
    anatomy = guarded.anatomy
    spare = [obj for obj in armless if anatomy and find_holding_arm(obj, anatomy) is not None]
    armless = [obj for obj in armless if obj not in spare]
    armless += [obj for obj in unmoved if is_strapped(obj) and settings.arms]
    if is_linked(character):
        armless_text = rpt_("No arm holds {}: make the linked armature an editable override")
    else:
        armless_text = rpt_("No arm holds {}: that takes a hand with an upper arm and a forearm")
    return [
        *warn_about(rpt_("On a mesh, and so not moved: {}"), on_meshes),
        *warn_about(armless_text, armless),
        *warn_about(rpt_("The hand of {} holds another shield: remove one of the two"), spare),
    ]


def warn_about_lone_shields(
    performance: Performance, threats: Mapping[int, BodyThreat]
) -> list[str]:
    """Return a warning about the shots that a shield meets with no arm behind it."""
    alone = [threats[parry.shot] for parry in performance.acting.alone if parry.shot in threats]
    if not alone:
        return []
    text = rpt_("Met by a shield alone: {}, on frame {}, as no arm can get there")
    return [text.format(*_format_shots({shot.name: threat.hit.frame for shot, threat in alone}))]


def confirm_unblocked(
    unblocked: Sequence[Unblocked], impacts: Sequence[Impact]
) -> tuple[Unblocked, ...]:
    """Return the unblocked shots, less those of a volley that the moving body has let pass."""
    at_body = {impact.name for impact in impacts if impact.kind == BODY}
    return tuple(shot for shot in unblocked if is_artists(shot.object) or shot.name in at_body)


def warn_about_unblocked(unblocked: Sequence[Unblocked]) -> list[str]:
    """Return a warning for each reason why shots get through."""
    frames_by_reason: dict[str, dict[str, float]] = {}
    for shot in unblocked:
        frames_by_reason.setdefault(shot.reason, {})[shot.name] = shot.frame
    text = rpt_("Not blocked: {}, on frame {}, as {}")
    return [
        text.format(*_format_shots(frames), reason) for reason, frames in frames_by_reason.items()
    ]


def _format_shots(frames_by_name: Mapping[str, float]) -> tuple[str, str]:
    """Return the names of some shots, and the frames of the first few, for a warning."""
    frames = list(frames_by_name.values())[:_MOST_FRAMES_NAMED]
    return format_names(list(frames_by_name)), ", ".join(str(round(frame)) for frame in frames)
