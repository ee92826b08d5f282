"""Plan a guard: hand a character and its threats to the solver, and name the motion it returns.

Planning changes nothing in the scene. The constraints that play a plan are added afterwards.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.guard.acting import animate_guard
from ....solvers.guard.defenders import ShieldSamples, build_defender, build_shield, to_rig_space
from ....solvers.guard.parries import (
    NO_SHIELD,
    TOO_LATE,
    TOO_LOW,
    Defender,
    Incoming,
    Shield,
    find_unblocked_reason,
    plan_parries,
)
from ....solvers.guard.threats import Threat, build_incoming
from ....solvers.guard.traces import trace_motion
from ....solvers.wear import Charge, DamageEvent
from ...common.lookup import format_names, get_frame_rate, is_linked, rpt_, warn_about
from ...common.metadata import is_volume
from ...rigs.anatomy import Proportions
from ...shields.characters import gather_character_barriers
from ...shields.look.wear import read_break_frame
from ...shields.objects import measure_result_width
from ...shields.volumes.reach import SHIELD_WIDTH
from ..impacts.found import Found, Impact
from ..impacts.groups import Group
from ..projectiles.base import Shot
from ..sampling.samples import Samples
from .bones import BoneConstraint, plan_bone_constraints
from .character import GuardedCharacter
from .constraints import Slide, add_bone_constraint, add_shield_constraints
from .settings import GuardSettings, MetBy
from .threats import BodyThreat, ListedThreat, ShotKey, gather_body_threats, get_shot_key

_MOST_FRAMES_NAMED = 5


@dataclass(frozen=True)
class Unblocked(Shot):
    """A shot that a guard could not meet."""

    frame: float
    """When it reaches the body."""
    reason: str


class GuardPlan(NamedTuple):
    """What a guard is to do, and what there is to report about it."""

    frames: Array
    """The frames that its motion has a row for."""
    threats: int
    """How many shots would reach the body with no guard."""
    warnings: list[str]
    blind_spots: tuple[str, ...]
    """The warnings which say that the trial sweep could not see some motion."""
    unblocked: tuple[Unblocked, ...] = ()
    met: MetBy = {}
    """The shield that meets each shot."""
    slides: Sequence[Slide] = ()
    bones: Sequence[BoneConstraint] = ()
    proportions: Sequence[float] = ()
    """Those of the character's body, if they were measured."""


def plan_guard(
    guarded: GuardedCharacter,
    met: MetBy,
    samples: Samples,
    trial: Found,
    probe: Group,
    listed: Iterable[ListedThreat],
    measured: Sequence[float],
) -> GuardPlan:
    """Plan one guard against the threats that the `trial` sweep found for its `probe`.

    `met` is from the last solve, so that a shot keeps its shield. `listed` has the shots of all
    volleys. `measured` are the body's proportions from an earlier plan, or nothing.
    """
    at_body = gather_body_threats(trial, probe, guarded.volumes, samples.frames[-1])
    shield_objects = list(guarded.volumes)
    at_shields = _gather_shield_threats(listed, shield_objects, probe.frames)
    arms = _assign_arms(guarded)
    warnings = _warn_about_shields(guarded.settings, arms)
    blind_spots = trial.warn_about_blind_spots(probe.frames)
    plan = GuardPlan(np.array(samples.frames), len(at_body), warnings, blind_spots)
    if not at_body and not at_shields:
        return plan

    sampled = {
        shield: _read_shield(shield, volume, samples) for shield, volume in guarded.volumes.items()
    }
    incoming = _gather_incoming(at_body, at_shields, met, sampled, samples.frames[0])
    keys = sorted(incoming, key=lambda key: incoming[key].time)
    shots = [incoming[key] for key in keys]
    shields = []
    for shield, shield_samples in sampled.items():
        charge = _read_charge(shield, trial, incoming, samples.frames[0])
        shields.append(build_shield(shield_samples, charge, arms[shield]))

    anatomy = guarded.anatomy
    proportions = None
    if anatomy:
        proportions = Proportions(*measured) if measured else anatomy.measure_proportions()
    defender, scale = _gather_defender(guarded, shields, proportions, samples)
    parries = plan_parries(defender, shots)
    acting = animate_guard(defender, shots, parries, guarded.settings.recoil)

    impacts = {shot: at_body[key].impact for shot, key in enumerate(keys) if key in at_body}
    unblocked = []
    for shot, impact in impacts.items():
        reason = find_unblocked_reason(defender, shots[shot], parries.whole[shot], acting.shields)
        if reason:
            unblocked.append(_name_unblocked(impact, reason))
    met_alone = [impacts[parry.shot] for parry in acting.alone if parry.shot in impacts]
    return plan._replace(
        warnings=warnings + _warn_about_shots(unblocked, met_alone),
        unblocked=tuple(unblocked),
        met={keys[shot]: shield_objects[parry.shield] for shot, parry in parries.met.items()},
        slides=list(map(Slide, shield_objects, shields, acting.shields)),
        bones=plan_bone_constraints(anatomy, samples, acting, scale) if anatomy else (),
        proportions=proportions or (),
    )


def trace_plan(plan: GuardPlan) -> Array:
    """Return a number for each frame, which changes when what the guard does on it changes."""
    shields = [slide.guarded for slide in plan.slides]
    bones = [(constraint.matrices, constraint.away) for constraint in plan.bones]
    return trace_motion(len(plan.frames), shields, bones)


def add_guard_constraints(guard: Object, plan: GuardPlan) -> list[Object]:
    """Add the constraints that play a plan, and return the helpers that they follow."""
    helpers = []
    for slide in plan.slides:
        helper = add_shield_constraints(guard, plan.frames, slide)
        if helper:
            helpers.append(helper)
    for constraint in plan.bones:
        helpers.append(add_bone_constraint(guard, plan.frames, constraint))
    return helpers


def _gather_shield_threats(
    listed: Iterable[ListedThreat], shields: Sequence[Object], frames: range
) -> dict[ShotKey, Threat]:
    """Return the shots that are aimed at these shields, within a second of these frames."""
    second = get_frame_rate()
    threats = {}
    for key, target, threat in listed:
        frames_outside = max(frames[0] - threat.hit.frame, threat.hit.frame - frames[-1])
        if target in shields and frames_outside < second:
            threats[key] = threat._replace(shield=shields.index(target))
    return threats


def _gather_incoming(
    at_body: Mapping[ShotKey, BodyThreat],
    at_shields: Mapping[ShotKey, Threat],
    met: MetBy,
    shields: Mapping[Object, ShieldSamples],
    first: int,
) -> dict[ShotKey, Incoming]:
    """Return all the shots that the planner must know of. `first` is the first sampled frame."""
    indices = {shield: index for index, shield in enumerate(shields)}
    body_threats = {}
    for key, (_, threat) in at_body.items():
        body_threats[key] = threat._replace(shield=indices.get(met[key]) if key in met else None)

    shield_samples = list(shields.values())
    second = get_frame_rate()
    incoming = {}
    for key in {**body_threats, **at_shields}:
        incoming[key] = build_incoming(
            body_threats.get(key), at_shields.get(key), shield_samples, first, second
        )
    return incoming


def _assign_arms(guarded: GuardedCharacter) -> dict[Object, int | None]:
    """Return the index of the arm that holds each shield. An arm holds only its first shield."""
    anatomy = guarded.anatomy
    arms = {}
    for shield, settings in guarded.shields.items():
        arm = None
        if anatomy and settings.source.object == anatomy.rig:
            arm = anatomy.find_arm_index(settings.source.bone)
        arms[shield] = None if arm in arms.values() else arm
    return arms


def _read_shield(shield: Object, volume: Object, samples: Samples) -> ShieldSamples:
    """Return the samples of a shield and of its volume."""
    return ShieldSamples(
        poses=samples.poses[shield],
        are_up=samples.are_up[shield],
        volume_poses=samples.poses[volume],
        solids=samples.solids[volume],
        lowest=samples.lowest[volume],
        width=measure_result_width(shield),
        roll=shield.get("roll", 0.0),
    )


def _read_charge(shield: Object, trial: Found, planned: Container[ShotKey], first: int) -> Charge:
    """Return a shield's charge, with the hits that come whatever the plan, timed from `first`."""
    events = []
    for impact, shot in zip(trial.impacts, trial.rows["shot"], strict=True):
        if impact.target == shield and get_shot_key(impact) not in planned:
            events.append(DamageEvent(impact.frame - first, *trial.damage_events[shot, 1:]))
    return Charge(cue=read_break_frame(shield) - first, coming=tuple(events))


def _gather_defender(
    guarded: GuardedCharacter,
    shields: Sequence[Shield],
    proportions: Proportions | None,
    samples: Samples,
) -> tuple[Defender, float]:
    """Return the character as the planner takes it, and its size, where a person's is 1."""
    anatomy = guarded.anatomy
    if anatomy and proportions:
        rig_poses = samples.poses[anatomy.rig]
        bones = to_rig_space(rig_poses, samples.bones[anatomy.rig])
        figure = anatomy.build_figure(bones, proportions)
        scale = proportions.scale
    else:
        rig_poses = figure = None
        # With no body to go by, the shields are taken to be a person's.
        scale = shields[0].width / SHIELD_WIDTH
    second = get_frame_rate()
    return build_defender(shields, figure, rig_poses, scale, guarded.top_speed, second), scale


def _name_unblocked(impact: Impact, reason: int) -> Unblocked:
    """Return the shot of an impact on the body, with the solver's reason put into words."""
    texts = {
        NO_SHIELD: rpt_("no shield is up and whole, or it starts inside the volume"),
        TOO_LOW: rpt_("it comes in under the shields, along the floor"),
        TOO_LATE: rpt_("no shield can get there in time: raise Top Speed"),
    }
    return Unblocked(impact.projectile, impact.index, impact.name, impact.frame, texts[reason])


def _warn_about_shields(settings: GuardSettings, arms: Mapping[Object, int | None]) -> list[str]:
    """Return warnings about the shields that the guard cannot move, or that no arm holds."""
    character = settings.character
    barriers = gather_character_barriers(character)
    on_meshes = [obj for obj in barriers if obj not in arms and not is_volume(obj)]
    armless = [shield for shield, arm in arms.items() if arm is None and settings.arms]
    if is_linked(character):
        armless_text = rpt_("No arm holds {}: make the linked armature an editable override")
    else:
        armless_text = rpt_("No arm holds {}: that takes a hand with an upper arm and a forearm")
    return [
        *warn_about(rpt_("On a mesh, and so not moved: {}"), on_meshes),
        *warn_about(armless_text, armless),
    ]


def _warn_about_shots(unblocked: Sequence[Unblocked], met_alone: Sequence[Impact]) -> list[str]:
    """Return warnings about the shots that get through, and those met by a shield with no arm."""
    warnings = []
    if met_alone:
        text = rpt_("Met by a shield alone: {}, on frame {}, as no arm can get there")
        warnings.append(text.format(*_format_shots(met_alone)))
    shots_by_reason: dict[str, list[Unblocked]] = {}
    for shot in unblocked:
        shots_by_reason.setdefault(shot.reason, []).append(shot)
    for reason, shots in shots_by_reason.items():
        text = rpt_("Not blocked: {}, on frame {}, as {}")
        warnings.append(text.format(*_format_shots(shots), reason))
    return warnings


def _format_shots(shots: Sequence[Unblocked | Impact]) -> tuple[str, str]:
    """Return the names of some shots, and the frames of the first few, for a warning."""
    frames = ", ".join(str(round(shot.frame)) for shot in shots[:_MOST_FRAMES_NAMED])
    return format_names([shot.name for shot in shots]), frames
