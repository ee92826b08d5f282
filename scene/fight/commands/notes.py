"""The director's notes: each changes one shot of a volley, and names any other that it moved."""

import math
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from numpy.typing import ArrayLike

from ....errors import ShieldCastError, n_
from ....solvers.checks import as_point, require_number
from ....solvers.volley.goals import BY_HAND
from ...common.arrays import Triple
from ...common.choices import LARGEST_NUMBER, require_frame
from ...common.jobs import Job, scale_progress_job
from ...common.lookup import (
    as_objects,
    deduplicate,
    find_by_name,
    format_names,
    get_metres_per_unit,
    get_original,
    require_posable,
    rpt_,
)
from ...common.options import option, with_options
from ...common.values import Source
from ...common.visibility import find_character, is_barrier
from ...shields.characters import find_owning_character
from ..commit import Solution
from ..guard.memory import OPENED
from ..guard.settings import Met
from ..guard.threats import ShotKey, get_shot_key
from ..impacts.found import Found, Impact
from ..impacts.settings import SHIELD
from ..projectiles.base import format_shot_name
from ..reports import Volley
from ..settings import Fight, require_fireable
from ..solve import load_fight, recolour_job, solve_job
from ..volley.aim import Aims
from ..volley.defences import Defence, find_hand_defence, is_hand_shield
from ..volley.failures import explain_failed_defences
from ..volley.listing import describe_shots
from ..volley.settings import as_gun
from ..volley.shots import ADDED, StoredShot, count_free_numbers, sort_by_time
from .remembering import remember_job
from .spots import aim_at_new_target, choose_gun, find_spot, require_landable
from .update import impacts
from .volleys import load_fight_with_volley

KEEP: Any = "KEEP"
"""The default of an argument that is left out, as None gives a shot its volley's setting back."""
_MOST_DRIFT = 0.005
"""An impact that moves by no more than this, in metres, counts as unchanged."""


def _note_option(label: str, description: str, shown: object = None, **settings: Any) -> Any:
    """Declare an option of Edit Shot with the type of `shown`. Without that, it is an object."""
    if shown is None:
        settings = {"type": Object, "poll": lambda _, obj: isinstance(obj, Object)}
    return option(KEEP, label, description, shown=shown, **settings)


@with_options
def edit_shot_job(
    volley: Object,
    name: str,
    *,
    frame: int = _note_option("Frame", "On which it lands", 1),
    gun: Object | Source = _note_option("Gun", "What fires it"),
    target: Object = _note_option("Target", "The shield, character or object that it lands on"),
    size: float | None = _note_option(
        "Size", "Its radius", 0.02, subtype="DISTANCE", min=0, step=1
    ),
    colour: Triple | None = _note_option(
        "Colour", "Of the shot and its hit", (1.0,) * 3, subtype="COLOR", min=0, soft_max=1
    ),
    damage: float | None = _note_option(
        "Damage", "The share of a shield's charge that it takes", 0.0, min=0
    ),
    arc: float | None = _note_option(
        "Arc", "Lob it this high above the straight line", 0.0, subtype="DISTANCE"
    ),
    swerve: float | None = _note_option(
        "Swerve", "Bend it this far to its right", 0.0, subtype="DISTANCE"
    ),
    deflect_to: Object | None = _note_option("Deflect To", "What its ricochet is sent at"),
    defence: str = _note_option("Defence", "How the character meets it", Defence.AUTO),
) -> Job[Volley]:
    """Change one shot. None gives it the volley's setting again, or ends its deflection."""
    arguments = {
        "frame": frame,
        "gun": gun,
        "target": target,
        "size": size,
        "colour": colour,
        "damage": damage,
        "arc": arc,
        "swerve": swerve,
        "deflect_to": deflect_to,
        "defence": defence,
    }
    fight, volley = load_fight_with_volley(volley)
    before = _find_named_shot(fight, volley, name)
    (shown,) = describe_shots(volley, [before])
    changes = {}
    for field, value in arguments.items():
        # What is only shown, and not changed, goes on following the volley.
        if value is not KEEP and not _is_as_shown(value, getattr(shown, field)):
            changes[field] = _check_change(field, value)
    _turn_target_into_hand(fight, volley, before, changes)
    if changes.get("defence") and not fight.is_guarded(volley):
        raise ShieldCastError(
            n_('Nobody guards against "{}": tick Block These Shots, and press Update'), volley.name
        )
    shot = before.with_edits(**changes)
    if "gun" in changes or "target" in changes:
        shot = replace(shot, side=0)
    if shot.gun:
        require_fireable(replace(fight.volleys[volley].settings, guns=shot.gun))
    if "target" in changes:
        shot = aim_at_new_target(shot, before)
        if "defence" not in changes:
            shot = _drop_idle_defence(shot)
    return (yield from _apply_note_job(fight, volley, shot.number, shot, changes))


def remove_shot_job(volley: Object, name: str) -> Job[Volley]:
    """Take one shot out of its volley."""
    fight, volley = load_fight_with_volley(volley)
    shot = _find_named_shot(fight, volley, name)
    return (yield from _apply_note_job(fight, volley, shot.number, None))


def shoot_here_job(
    volley: Object,
    target: Object,
    point: ArrayLike,
    name: str = "",
    *,
    gun: Object | Source | None = None,
) -> Job[Volley]:
    """Add a shot to a volley, which lands on the current frame at `point` on `target`.

    With a `name`, that shot lands there instead, on its own frame. With no `gun`, a new shot takes
    the one of the volley's that faces the point best, and a named shot keeps its own.
    """
    target = get_original(target)
    location = as_point("point", point)
    fight, volley = load_fight_with_volley(volley)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    require_landable(target, depsgraph)
    spot = find_spot(target, location, depsgraph)
    chosen_gun = None if gun is None else as_gun(gun)
    if chosen_gun:
        require_fireable(replace(fight.volleys[volley].settings, guns=chosen_gun))
    if name:
        before = _find_named_shot(fight, volley, name)
        shot = _drop_idle_defence(before.with_edits(target=target, spot=spot, goal=BY_HAND, side=0))
        if chosen_gun:
            shot = shot.with_edits(gun=chosen_gun)
    else:
        listed = fight.volleys[volley]
        number = next(count_free_numbers(listed.shots))
        frame = round(bpy.context.scene.frame_current_final)
        chosen_gun = chosen_gun or choose_gun(listed, target, location, depsgraph)
        shot = StoredShot(number, frame, chosen_gun, target, spot, BY_HAND, ADDED)
    return (yield from _apply_note_job(fight, volley, shot.number, shot))


def _find_named_shot(fight: Fight, volley: Object, name: str) -> StoredShot:
    shots = {
        format_shot_name(volley.name, shot.number): shot for shot in fight.volleys[volley].shots
    }
    return find_by_name(shots, str(name), n_("shot"))


def _turn_target_into_hand(
    fight: Fight, volley: Object, shot: StoredShot, changes: dict[str, Any]
) -> None:
    """Replace a change of target to a guard's shield with the choice of the hand that holds it."""
    target = changes.get("target")
    if not target or not is_hand_shield(target):
        return
    character = find_owning_character(target)
    if not shot.target or find_owning_character(shot.target) != character:
        return
    for guard in fight.guards.values():
        if guard.character == character and guard.arms and volley in as_objects(guard.shots):
            hand = find_hand_defence(target)
            if hand:
                changes.setdefault("defence", hand.number)
                del changes["target"]


def _drop_idle_defence(shot: StoredShot) -> StoredShot:
    """Return a shot that was just aimed anew. Only one at a body keeps its defence."""
    is_at_body = shot.target and find_character(shot.target).pose and not is_barrier(shot.target)
    return shot if is_at_body else replace(shot, defence=Defence.AUTO.number)


# Solving with a note.


def _apply_note_job(
    fight: Fight,
    volley: Object,
    number: int,
    shot: StoredShot | None,
    changed_fields: Collection[str] | None = None,
) -> Job[Volley]:
    """Put `shot` in place of the volley's shot with this number, and solve. None removes it.

    Only Edit Shot gives `changed_fields`.
    """
    listed = fight.volleys[volley]
    name = format_shot_name(volley.name, number)
    shots = [other for other in listed.shots if other.number != number]
    if not shot:
        summary = rpt_('Removed "{}"')
    elif len(shots) < len(listed.shots):
        summary = rpt_('Changed "{}"')
    else:
        summary = rpt_('Added "{}"')
    if shot:
        shots.append(shot)
    if shot and shot.gun and shot.gun not in listed.guns:
        fight.add_shooter_guards([shot.gun])
    fight.volleys[volley] = replace(listed, shots=tuple(sort_by_time(shots)))

    def check(solution: Solution) -> None:
        if changed_fields and "frame" in changed_fields:
            aims = next(aims for aims in solution.aims if aims.volley == volley)
            _require_time_to_fly(aims, number, min(listed.frames[0], bpy.context.scene.frame_start))
        if changed_fields and "deflect_to" in changed_fields:
            _require_deflected(solution.found, name)
        if shot and shot.defence != Defence.AUTO.number:
            _require_defence(solution, name)

    impacts_before = impacts()
    if changed_fields is not None and set(changed_fields) <= {"colour"}:
        solved = yield from recolour_job(fight)
    else:
        if any(OPENED in guard for guard in fight.guards):
            # Only from a memory can such a guard keep the other blocks as they are.
            yield from scale_progress_job(remember_job(load_fight()), 0, 0)
        _mark_noted(fight, (volley, number), "defence" in (changed_fields or ()))
        solved = yield from solve_job(fight, check, is_note=True)

    outcome = solved.report_volley(volley)
    changed_shots = _find_changed_shots(impacts_before, solved.found.impacts)
    # A held block moves only by the animator's own keys, which this solve may be the first to see.
    followed = {
        hit.name
        for hit in solved.found.impacts
        if hit.kind == SHIELD
        and any(get_shot_key(hit) in each.held for each in solved.plans.values())
    }
    others = [other for other in changed_shots if other != name and other not in followed]
    if others:
        outcome = outcome.with_warnings(rpt_("That also changed {}").format(format_names(others)))
    return replace(outcome, summary=summary.format(name))


def _mark_noted(fight: Fight, key: ShotKey, has_new_defence: bool) -> None:
    """Have a shot's block planned afresh. It prefers its shield, unless its defence has changed.

    The other shots of all volleys are bound to the shields that they have.
    """
    for met in fight.met.values():
        how = met.pop(key, None)
        for other in met:
            met[other] = met[other]._replace(is_bound=other[0] in fight.volleys)
        if how and not has_new_defence:
            met[key] = Met(how.shield, is_noted=True)


def _require_defence(solution: Solution, name: str) -> None:
    """Refuse if the character cannot meet the named shot as its defence asks."""
    impacts_by_name = solution.found.group_by_shot()
    failures = explain_failed_defences(solution.aims, solution.plans.values(), impacts_by_name)
    if name in failures:
        defence, reason = failures[name]
        raise ShieldCastError(
            n_('"{}" cannot have the defence {}, as {}'), name, rpt_(defence.label), reason
        )


def _require_time_to_fly(aims: Aims, number: int, first_frame: int) -> None:
    """Refuse if the shot with this number would have to leave its gun before `first_frame`."""
    for shot, start in zip(aims.shots, aims.starts, strict=True):
        if shot.number == number and start < first_frame:
            raise ShieldCastError(
                n_('"{}" would have no time to fly: choose frame {} or later'),
                format_shot_name(aims.volley.name, number),
                math.ceil(shot.frame + first_frame - start),
            )


def _require_deflected(found: Found, name: str) -> None:
    """Refuse if what the named shot is deflected to lies behind its shield."""
    if any(found.shots.get_shot(number).name == name for number in found.turned_away):
        raise ShieldCastError(
            n_('"{}" cannot be sent behind its shield: choose something in front of it'), name
        )


def _find_changed_shots(before: Sequence[Impact], after: Sequence[Impact]) -> list[str]:
    """Return the names of the shots whose first impact differs between two lists in time order."""
    first_before = {hit.name: hit for hit in reversed(before)}
    first_after = {hit.name: hit for hit in reversed(after)}
    names = deduplicate([*first_before, *first_after])
    return [
        name for name in names if not _is_same_hit(first_before.get(name), first_after.get(name))
    ]


def _is_same_hit(before: Impact | None, after: Impact | None) -> bool:
    if not before or not after:
        return False
    drift = math.dist(before.location, after.location) * get_metres_per_unit()
    return before.target == after.target and before.broke == after.broke and drift <= _MOST_DRIFT


# Checking the arguments of Edit Shot.


def _is_as_shown(value: Any, shown: Any) -> bool:
    """Return whether an argument is what the list shows, as far as a dialog can hand that back."""
    if isinstance(shown, Source) and not isinstance(value, Source):
        return value == shown.object
    if isinstance(shown, float | tuple):
        with suppress(TypeError, ValueError):
            return np.array_equal(np.array(value, np.float32), np.array(shown, np.float32))
    if isinstance(shown, Defence):
        return isinstance(value, str) and value == shown
    return value is shown or (type(value) is type(shown) and value == shown)


def _check_change(field: str, value: Any) -> Any:
    """Return a new value for a field of a shot as it will be stored, or refuse it."""
    if field == "frame":
        require_frame(field, value)
        return round(value)
    if field == "defence":
        return Defence.named(value, field).number
    if field == "gun":
        return as_gun(value)
    if field == "target":
        return _check_object(value)
    if value is None:
        return None
    if field == "deflect_to":
        return find_character(_check_object(value))
    if field == "colour":
        return tuple(_check_number(field, part, at_least=0) for part in as_point(field, value))
    if field == "size":
        return _check_number(field, value, above=0)
    if field == "damage":
        return _check_number(field, value, at_least=0)
    return _check_number(field, value, at_least=-LARGEST_NUMBER)


def _check_object(obj: Object) -> Object:
    original = get_original(obj)
    require_posable(original, bpy.context.evaluated_depsgraph_get())
    return original


def _check_number(name: str, value: float, **limits: float) -> float:
    """Return the number in the 32 bits that the list keeps, or refuse one outside the limits."""
    require_number(name, value, at_most=LARGEST_NUMBER, **limits)
    return float(np.float32(value))
