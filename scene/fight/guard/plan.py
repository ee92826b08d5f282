"""From a guard's recipe to the moves of its shields and bones. Nothing here changes the scene."""

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.guard.acting import animate_guard
from ....solvers.guard.figures import Rigid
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
from ....solvers.quaternions import compose, from_matrices
from ....solvers.vectors import length
from ....solvers.wear import Charge, DamageEvent
from ...common.lookup import (
    format_names,
    get_frame_rate,
    is_linked,
    rpt_,
    warn_about,
)
from ...common.metadata import is_volume
from ...rigs.anatomy import Anatomy, Proportions
from ...shields.characters import gather_character_barriers
from ...shields.look.wear import read_break_frame
from ...shields.motion import ResultSettings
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
from .threats import Threat, meeting_at, threats_in

_TRACE_WEIGHTS = 1 + np.sin(np.arange(16)) / 2

Key = tuple[Object, int]
"""A shot's object and index."""


@dataclass(frozen=True)
class Unblocked(Shot):
    """A shot that a guard could not meet."""

    frame: float
    """When it reaches the body."""
    reason: str


class GuardPlan(NamedTuple):
    frames: Array
    threats: int
    warnings: list[str]
    blind_spots: tuple[str, ...]
    unblocked: tuple[Unblocked, ...] = ()
    met: MetBy = {}
    slides: Sequence[Slide] = ()
    bones: Sequence[BoneConstraint] = ()
    proportions: Sequence[float] = ()
    """Of its body, if they were measured."""


def plan_guard(
    guarded: GuardedCharacter,
    met: MetBy,
    take: Samples,
    found: Found,
    probe: Group,
    aimed: Iterable[Threat],
    measured: Sequence[float],
) -> GuardPlan:
    """Plan one guard against the threats that the trial sweep `found` for its `probe`.

    `aimed` has the hits that volleys have listed, as they would be with no guard. `measured` are
    the body's proportions from an earlier plan, or nothing.
    """
    recipe = guarded.settings
    volumes = guarded.volumes
    shields = list(volumes)
    threats = threats_in(found, probe, volumes)
    threats = {t.key: t for t in threats if t.impact.frame < take.frames[-1]}
    by_key = {key: _incoming(t, volumes, met.get(key), take) for key, t in threats.items()}
    for shot in aimed:
        hit = shot.impact
        outside = max(probe.frames[0] - hit.frame, hit.frame - probe.frames[-1])
        if hit.target in volumes and outside < get_frame_rate():
            number = shields.index(hit.target)
            meetings, end, *_ = by_key.get(shot.key, ({}, None))
            meeting = meeting_at(hit, take)._replace(stays=True, is_aimed=True)
            by_key[shot.key] = shot.incoming({**meetings, number: meeting}, end, number)
    anatomy = guarded.anatomy
    arms = _arms_of(anatomy, guarded.shields)
    blind_spots = found.blind_spots(probe.frames)
    plan = GuardPlan(np.array(take.frames), len(threats), _remarks(recipe, arms), blind_spots)
    if not by_key:
        return plan

    keys = sorted(by_key, key=lambda key: by_key[key].time)
    shots = [by_key[key] for key in keys]
    own = [_shield(obj, volumes[obj], arms[obj], take, found, by_key) for obj in shields]
    proportions = anatomy and (
        Proportions(*measured) if measured else anatomy.measure_proportions()
    )
    defender, scale = _defender(guarded, own, proportions, take)
    blocks = plan_parries(defender, shots)
    acting = animate_guard(defender, shots, blocks, recipe.recoil)

    impacts = {shot: threats[key].impact for shot, key in enumerate(keys) if key in threats}
    unblocked = [
        _unblocked(hit, reason)
        for shot, hit in impacts.items()
        if (
            reason := find_unblocked_reason(
                defender, shots[shot], blocks.whole[shot], acting.shields
            )
        )
    ]
    alone = [impacts[block.shot] for block in acting.alone if block.shot in impacts]
    return plan._replace(
        warnings=[*plan.warnings, *_shortfalls(unblocked, alone)],
        unblocked=tuple(unblocked),
        met={keys[shot]: shields[block.shield] for shot, block in blocks.met.items()},
        slides=list(map(Slide, shields, own, acting.shields)),
        bones=plan_bone_constraints(anatomy, take, acting, scale) if anatomy else (),
        proportions=proportions or (),
    )


def trace_plan(plan: GuardPlan) -> Array:
    """Return a number for each frame, which changes when what the guard does on it changes."""
    trace = np.zeros(len(plan.frames))
    for number, slide in enumerate(plan.slides):
        matrices = compose(slide.guarded.origin, slide.guarded.turn, np.ones((len(trace), 3)))
        trace += np.sin(matrices.reshape(-1, 16) + number) @ _TRACE_WEIGHTS
    for layer in plan.bones:
        trace += np.sin(layer.matrices.reshape(-1, 16)) @ _TRACE_WEIGHTS * layer.away
    return trace


def lay_guard(guard: Object, plan: GuardPlan) -> list[Object]:
    """Returns the helpers."""
    slides = (add_shield_constraints(guard, plan.frames, slide) for slide in plan.slides)
    return [
        *filter(None, slides),
        *(add_bone_constraint(guard, plan.frames, b) for b in plan.bones),
    ]


def _arms_of(
    anatomy: Anatomy | None, recipes: Mapping[Object, ResultSettings]
) -> dict[Object, int | None]:
    """An arm holds only its first shield."""
    arms = {}
    for shield, own in recipes.items():
        is_own = anatomy and own.source.object == anatomy.rig
        arm = anatomy.find_arm_index(own.source.bone) if anatomy and is_own else None
        arms[shield] = None if arm in arms.values() else arm
    return arms


def _remarks(recipe: GuardSettings, arms: Mapping[Object, int | None]) -> list[str]:
    character = recipe.character
    on_meshes = [
        s for s in gather_character_barriers(character) if s not in arms and not is_volume(s)
    ]
    armless = [shield for shield, arm in arms.items() if arm is None and recipe.arms]
    text = rpt_("No arm holds {}: that takes a hand with an upper arm and a forearm")
    if is_linked(character):
        text = rpt_("No arm holds {}: make the linked armature an editable override")
    return [
        *warn_about(rpt_("On a mesh, and so not moved: {}"), on_meshes),
        *warn_about(text, armless),
    ]


def _incoming(
    threat: Threat, volumes: Mapping[Object, Object], kept: Object | None, take: Samples
) -> Incoming:
    meetings = enumerate(threat.meeting(shield, volume, take) for shield, volume in volumes.items())
    return threat.incoming(
        {number: meeting for number, meeting in meetings if meeting},
        meeting_at(threat.impact, take),
        list(volumes).index(kept) if kept and kept in volumes else None,
    )


def _shield(
    shield: Object,
    volume: Object,
    arm: int | None,
    take: Samples,
    found: Found,
    planned: Container[Key],
) -> Shield:
    first = take.frames[0]
    # These blows come whatever the plan.
    coming = [
        DamageEvent(hit.frame - first, *found.blows[shot, 1:])
        for hit, shot in zip(found.impacts, found.rows["shot"], strict=True)
        if hit.target == shield and (hit.projectile, hit.index or 0) not in planned
    ]
    own, around = (take.poses[obj] for obj in (shield, volume))
    # A volume with no floor ends where it does.
    floor = around[:, 2, 3] - length(around[:, 2, :3].T) + measure_result_width(shield) / 2
    return Shield(
        Rigid(from_matrices(own[:, :3, :3]), own[:, :3, 3]),
        Rigid(from_matrices(around[:, :3, :3]), around[:, :3, 3]),
        np.where(np.isfinite(take.lowest[volume]), take.lowest[volume], floor),
        max(measure_result_width(shield), 1e-6),
        shield.get("roll", 0.0),
        Charge(cue=read_break_frame(shield) - first, coming=tuple(coming)),
        arm,
    )


def _defender(
    guarded: GuardedCharacter, shields: list[Shield], proportions: Proportions | None, take: Samples
) -> tuple[Defender, float]:
    """With the figure's scale. With no body to go by, the shields' size is taken for a person's."""
    figure = None
    space = np.tile(np.eye(4), (len(take.frames), 1, 1))
    scale = shields[0].width / SHIELD_WIDTH
    anatomy = guarded.anatomy
    if anatomy and proportions:
        space = take.poses[anatomy.rig]
        scale = proportions.scale
        bones = np.linalg.pinv(space)[:, None] @ take.bones[anatomy.rig]
        figure = anatomy.build_figure(bones, proportions)
    metre = scale * float(np.median(np.abs(np.linalg.det(space)))) ** (1 / 3)
    space = space * (scale, scale, scale, 1)
    return Defender(shields, figure, space, metre, guarded.top_speed, get_frame_rate()), scale


def _unblocked(impact: Impact, reason: int) -> Unblocked:
    texts = {
        NO_SHIELD: rpt_("no shield is up and whole, or it starts inside the volume"),
        TOO_LOW: rpt_("it comes in under the shields, along the floor"),
        TOO_LATE: rpt_("no shield can get there in time: raise Top Speed"),
    }
    return Unblocked(impact.projectile, impact.index, impact.name, impact.frame, texts[reason])


def _shortfalls(unblocked: list[Unblocked], alone: list[Impact]) -> Iterator[str]:
    def named(shots: Sequence[Unblocked | Impact]) -> tuple[str, str]:
        frames = ", ".join(str(round(shot.frame)) for shot in shots[:5])
        return format_names([shot.name for shot in shots]), frames

    if alone:
        text = rpt_("Met by a shield alone: {}, on frame {}, as no arm can get there")
        yield text.format(*named(alone))
    for reason in dict.fromkeys(shot.reason for shot in unblocked):
        own = [shot for shot in unblocked if shot.reason == reason]
        yield rpt_("Not blocked: {}, on frame {}, as {}").format(*named(own), reason)
