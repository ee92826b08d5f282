"""The one solve. What was decided goes in, and all else is worked out from it, in one order."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack, nullcontext

import bpy
from bpy.types import Object

from ..common.animation import UnkeyedValues
from ..common.guard_constraints import suspend_guard_constraints
from ..common.lookup import require_local
from ..common.metadata import Role, local_objects
from ..common.timeline import Job, frames_spanning, scale_progress
from ..shields.look.shaping import allow_for_layers
from ..shields.objects import noting_let_go
from .freshness import Footprints, frames_without_shots, note_as_solved, watched_by
from .guard.constraints import take_off
from .guard.plan import GuardPlan, frames_around, lay_guard, needs_of, planning_guards
from .guard.threats import guarded_frames
from .impacts.found import Found
from .impacts.groups import Group, group_of
from .impacts.search import blow_of, sweeping
from .outputs.flashes import layers_at_once
from .outputs.layers import require_effect_in_view
from .outputs.wear import with_breaks_marked
from .outputs.writing import outputs_suspended, rewriting, write_outputs
from .reports import Impacts, Solved
from .sampling.take import Take
from .settings import Fight, read_fight
from .volley.aim import Aims, reading_ends
from .volley.anchoring import anchored
from .volley.deal import dealing
from .volley.flights import VolleyShots
from .volley.guns import turn_guns
from .volley.listing import note_fates
from .volley.stage import turrets_of
from .volley.stored import generation_key


def update_fight_job() -> Job[Impacts]:
    """Solve the scene's fight again: its volleys, searches, guards and breaks together."""
    return (yield from solve(load_fight())).whole()


def load_fight(about: Object | None = None) -> Fight:
    require_effect_in_view()
    if about:
        require_local(about)
    return read_fight(about)


def solve(
    fight: Fight, check: Callable[[list[Aims], Found], None] = lambda *_: None
) -> Job[Solved]:
    """Nothing is kept until the last step, so a refusal or Esc leaves the scene as it was.

    `check` may refuse what was found.
    """
    with fight.if_given_up:
        fight.follow_ticks()
        fight.drop_idle_breaks()
        fight.move_breaks()
        with outputs_suspended():
            yield from scale_progress(_dealing(fight), 0, 0.25)
            with suspend_guard_constraints():
                take = yield from scale_progress(_reading_take(fight), 0.25, 0.35)
                aims = _aimed(fight, take)
                plans = yield from scale_progress(_guarding(fight, take, aims), 0.35, 0.6)
                found, footprints = yield from scale_progress(_sweeping(fight, aims, plans), 0.6, 1)
        check(aims, found)
        fight.if_given_up.pop_all()
    return _written(fight, aims, plans, found, footprints)


def _dealing(fight: Fight) -> Job[None]:
    """A list is dealt only when a setting asks for another."""
    for volley, own in fight.volleys.items():
        if own.dealt != generation_key(own.recipe):
            # Its shots go to the shields as they are seen, unless the guard is to follow them.
            with suspend_guard_constraints() if fight.is_guarded(volley) else nullcontext():
                fight.volleys[volley], warnings = yield from dealing(volley, own)
            fight.warnings += warnings
            for guard, met in fight.met.items():
                fight.met[guard] = {key: shield for key, shield in met.items() if key[0] != volley}


def _reading_take(fight: Fight) -> Job[Take]:
    spans = {volley: own.span for volley, own in fight.volleys.items()}
    ranges = list(spans.values())
    objects = [
        obj for own in fight.volleys.values() for obj in [*own.recipe.characters, *own.targets]
    ]
    for recipe in fight.guards.values():
        objects += needs_of(recipe)
        ranges.append(frames_around(recipe, guarded_frames(recipe, spans)))
    frames = (
        frames_spanning(end for own in ranges for end in (own[0], own[-1])) if ranges else range(0)
    )
    take = Take(frames, objects, (gun for own in fight.volleys.values() for gun in own.guns))
    yield from take.reading()
    for volley, own in fight.volleys.items():
        fight.volleys[volley] = anchored(volley, own, take)
    return take


def _aimed(fight: Fight, take: Take) -> list[Aims]:
    return [Aims(volley, own.recipe, own.shots, take) for volley, own in fight.volleys.items()]


def _guarding(fight: Fight, take: Take, aims: list[Aims]) -> Job[dict[Object, GuardPlan]]:
    if not fight.guards:
        return {}
    flights = [own.flights() for own in aims]
    groups = _groups(fight, flights)
    aimed = [hit for own in aims for hit in own.expected(blow_of(groups, own.volley))]
    return (yield from planning_guards(fight.guards, fight.met, take, groups, flights, aimed))


def _sweeping(
    fight: Fight, aims: list[Aims], plans: Mapping[Object, GuardPlan]
) -> Job[tuple[Found, Footprints]]:
    """With the new layers on for as long as it takes, so that it sees what playback will show."""
    with ExitStack() as undo:
        undo.callback(take_off, _lay_guards(plans))
        guarded = {obj for recipe in fight.guards.values() for obj in needs_of(recipe)}
        yield from scale_progress(reading_ends(aims, guarded), 0, 0.1)
        undo.callback(take_off, turn_guns(aims))
        flights = [own.flights() for own in aims]
        groups = _groups(fight, flights)
        swept = {obj for group in groups for obj in group.targets}
        footprints = Footprints(watched_by(fight), undo, swept)
        if not groups:
            yield from footprints.reading(frames_without_shots(fight))
            return Found.nothing(), footprints
        found = yield from scale_progress(sweeping(groups, flights, watch=footprints.read), 0.1, 1)
    return with_breaks_marked(found), footprints


def _written(
    fight: Fight,
    aims: list[Aims],
    plans: Mapping[Object, GuardPlan],
    found: Found,
    footprints: Footprints,
) -> Solved:
    unkeyed = UnkeyedValues(but=local_objects(Role.EFFECT, Role.FLARE))
    with noting_let_go() as let_go, rewriting(fight) as stock:
        fight.store({guard: plan.met for guard, plan in plans.items()})
        for own in aims:
            note_fates(own.volley, found.impacts, own.impossible())
        stock.helpers += [*_lay_guards(plans), *turn_guns(aims)]
        warnings = write_outputs(found, stock)
    # Without a change of frame, a driver that was made again can keep a stale value.
    scene = bpy.context.scene
    scene.frame_set(scene.frame_current, subframe=scene.frame_subframe)
    unkeyed.restore()
    bpy.context.view_layer.update()
    note_as_solved(footprints)
    remark = "".join(allow_for_layers(layers_at_once(found)))
    return Solved(fight, aims, plans, found, stock.flares, [*let_go, *warnings], remark)


def _lay_guards(plans: Mapping[Object, GuardPlan]) -> list[Object]:
    return [helper for guard, plan in plans.items() for helper in lay_guard(guard, plan)]


def _groups(fight: Fight, flights: list[VolleyShots]) -> list[Group]:
    """In the order in which they have the say: searches that block, volleys, and other searches."""
    volleys = []
    for shots, (volley, own) in zip(flights, fight.volleys.items(), strict=True):
        turrets = turrets_of(own.guns, own.recipe.characters)
        volleys.append(own.group(volley, shots.frames(own.span), turrets))
    spans = {group.holder: group.frames for group in volleys if group.holder}
    searches = [group_of(search, holder, spans) for holder, search in fight.searches.items()]
    return sorted([*searches, *volleys], key=lambda group: not group.search.blocks)
