"""Plan a guard: hand a character and its threats to the solver, and name the motion it returns.

Planning changes nothing in the scene. The constraints that play a plan are added afterwards.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.guard.acting import Acting
from ....solvers.guard.defences import AUTO, BOTH_HANDS
from ....solvers.guard.defenders import (
    ShieldSamples,
    build_defender,
    build_shield,
    to_rig_space,
)
from ....solvers.guard.parries import Defender, Firing, Incoming, Shield
from ....solvers.guard.performance import Performance, perform
from ....solvers.guard.traces import trace_shot
from ....solvers.guard.unblocked import is_out_of_reach
from ....solvers.wear import Charge, DamageEvent
from ...common.choices import Hands
from ...common.lookup import get_frame_rate
from ...rigs.anatomy import Proportions
from ...shields.look.wear import read_break_frame
from ...shields.objects import measure_result_width
from ...shields.volumes.reach import SHIELD_WIDTH
from ..impacts.found import Found
from ..impacts.groups import Group
from ..sampling.samples import Samples
from .character import GuardedCharacter
from .constraints import Slide
from .holding import find_holding_arm
from .incoming import Threats
from .loads import gather_loads, read_prop_samples
from .settings import Met, MetBy
from .shortfalls import (
    Unblocked,
    explain_defence,
    list_unblocked,
    warn_about_lone_shields,
    warn_about_shields,
)
from .threats import ListedThreat, ShotKey, get_shot_key


class Block(NamedTuple):
    """One thing that a character does about a shot: it blocks, dodges, flinches or fires."""

    frame: float
    cause: float
    """A number that changes whenever that shot does."""


class GuardPlan(NamedTuple):
    """What a guard is to do, and what there is to report about it."""

    character: Object
    frames: Array
    """The frames that its motion has a row for."""
    threats: int
    """How many shots would reach the body with no guard."""
    warnings: list[str]
    blind_spots: tuple[str, ...]
    """The warnings which say that the trial sweep could not see some motion."""
    unblocked: tuple[Unblocked, ...] = ()
    out_of_reach: Sequence[ShotKey] = ()
    """The shots that no free arm can block, for where or when they land."""
    met: MetBy = {}
    hands: Mapping[ShotKey, Hands] = {}
    """The hand that takes each shot, if one does."""
    directed: Mapping[ShotKey, str] = {}
    """The shots that have a Defence, each with why the body cannot do that, or with nothing."""
    held: Container[ShotKey] = ()
    """The shots whose blocks the animator has taken over."""
    blocks: Mapping[ShotKey, Block] = {}
    slides: Sequence[Slide] = ()
    proportions: Sequence[float] = ()
    """Those of the character's body, if they were measured."""
    acting: Acting | None = None
    scale: float = 1.0
    """The length of a person's metre in the rig's space."""


def plan_guard(
    guarded: GuardedCharacter,
    met: MetBy,
    samples: Samples,
    trial: Found,
    probe: Group | None,
    listed: Iterable[ListedThreat],
    firings: Mapping[ShotKey, Firing],
    measured: Sequence[float],
    held: Container[ShotKey] = (),
) -> GuardPlan:
    """Plan one guard against the threats that the `trial` sweep found for its `probe`.

    `met` is from the last solve, so that a shot keeps its shield. `listed` has the shots of all
    volleys, and `firings` those that the character fires. One that only fires has no probe.
    `measured` are the body's proportions from an earlier plan, or nothing. The shots that are
    `held` are planned as usual, but nothing is reported about them.
    """
    threats = Threats(guarded, trial, probe, listed, samples.frames)
    arms = _assign_arms(guarded)
    warnings = warn_about_shields(guarded, arms)
    plan = GuardPlan(
        character=guarded.settings.character,
        frames=np.array(samples.frames),
        threats=len(threats.at_body),
        warnings=warnings,
        blind_spots=trial.warn_about_blind_spots(probe.frames) if probe else (),
        held=held,
    )
    if not threats.at_body and not threats.at_shields and not firings:
        return plan

    sampled = {shield: _read_shield(guarded, shield, samples) for shield in guarded.volumes}
    incoming = threats.build_incoming(met, sampled)
    shields = []
    for shield, shield_samples in sampled.items():
        charge = _read_charge(shield, trial, incoming, samples.frames[0])
        shields.append(build_shield(shield_samples, charge, arms[shield]))

    anatomy = guarded.anatomy
    proportions = None
    if anatomy:
        proportions = Proportions(*measured) if measured else anatomy.measure_proportions()
    defender, scale = _gather_defender(guarded, shields, proportions, samples)
    performance = perform(
        defender, list(incoming.values()), list(firings.values()), guarded.settings.recoil
    )
    acting = performance.acting

    keys = list(incoming)
    directed = {}
    reported = {}
    for index, key in enumerate(keys):
        if incoming[key].defence != AUTO:
            directed[key] = explain_defence(performance, index)
        elif key in threats.at_body and key not in held:
            reported[index] = threats.at_body[key]
    return plan._replace(
        warnings=warnings + warn_about_lone_shields(performance, reported),
        unblocked=list_unblocked(performance, reported),
        out_of_reach=[keys[index] for index in reported if is_out_of_reach(performance, index)],
        met=_name_met(performance, keys, list(sampled)),
        hands=_name_hands(performance, keys),
        directed=directed,
        blocks=_name_blocks(performance, incoming, firings, samples.frames[0]),
        slides=[
            slide for slide in map(Slide, sampled, shields, acting.shields) if not slide.own.is_prop
        ],
        proportions=proportions or (),
        acting=acting,
        scale=scale,
    )


def _name_met(performance: Performance, keys: Sequence[ShotKey], shields: list[Object]) -> MetBy:
    """Return how each shot is met. The solver knows shots and shields by their indices."""
    parries = performance.parries
    met = {}
    for shot, parry in parries.met.items():
        shift = parries.shifts[shot].tolist() if shot in parries.shifts else ()
        met[keys[shot]] = Met(shields[parry.shield], tuple(shift), lets_go=parry.lets_go)
    for index, shot in enumerate(performance.shots):
        if shot.is_bound and shot.kept is not None and not parries.whole[index]:
            met[keys[index]] = Met(shields[shot.kept], is_bound=True)
    return met


def _name_hands(performance: Performance, keys: Sequence[ShotKey]) -> dict[ShotKey, Hands]:
    """Return the hand that takes each shot."""
    hands = {}
    for shot, parry in performance.parries.met.items():
        side = performance.defender.get_side(parry.shield)
        if performance.shots[shot].defence == BOTH_HANDS:
            hands[keys[shot]] = Hands.BOTH
        elif side:
            hands[keys[shot]] = Hands.LEFT if side > 0 else Hands.RIGHT
    return hands


def _name_blocks(
    performance: Performance,
    incoming: Mapping[ShotKey, Incoming],
    firings: Mapping[ShotKey, Firing],
    first: int,
) -> dict[ShotKey, Block]:
    """Return what the character does about each shot. `first` is the first sampled frame."""
    blocks = {}
    for index, (key, shot) in enumerate(incoming.items()):
        parry = performance.parries.met.get(index)
        if parry:
            blocks[key] = Block(first + parry.time, trace_shot(shot, first) + parry.shield)
        elif shot.end:
            blocks[key] = Block(first + shot.end.frame, trace_shot(shot, first) - 1)
    for key, firing in firings.items():
        blocks[key] = Block(first + firing.time, first + firing.time + float(firing.point.sum()))
    return blocks


def _assign_arms(guarded: GuardedCharacter) -> dict[Object, int | None]:
    """Return the index of the arm that holds each shield. An arm holds only its first shield."""
    arms = {}
    for shield in guarded.volumes:
        arm = find_holding_arm(shield, guarded.anatomy) if guarded.anatomy else None
        arms[shield] = None if arm in arms.values() else arm
    return arms


def _read_shield(guarded: GuardedCharacter, shield: Object, samples: Samples) -> ShieldSamples:
    """Return the samples of a shield and of its volume."""
    if shield in guarded.prop_arms:
        return read_prop_samples(guarded, shield, samples)
    volume = guarded.volumes[shield]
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
    defender = build_defender(shields, figure, rig_poses, scale, guarded.top_speed, second)
    settings = guarded.settings
    loads = gather_loads(guarded, samples, scale)
    return defender._replace(
        is_lively=guarded.is_lively,
        uses_legs=settings.legs,
        loads=loads,
        grips=guarded.holds.build_grips(second),
    ), scale
