"""The last step of a solve: storing the fight, and writing the outputs that have changed."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ..common.animation import UnkeyedValues
from ..common.clock import refresh_frame
from ..common.metadata import METADATA_KEY, Role, find_local_objects, update_metadata
from ..shields.look.shaping import raise_transparent_bounces
from ..shields.objects import warn_about_detached
from .freshness import store_checksums, store_pose_hashes, store_settings_checksum
from .guard.constraints import release_guards_but
from .guard.plan import GuardPlan
from .guard.playing import PlayingGuard
from .impacts.found import Found
from .outputs.base import NOTHING_KEPT, Kept
from .outputs.flashes import count_transparent_layers
from .outputs.wear import find_unchanged_wear
from .outputs.writing import replace_outputs, write_outputs
from .projectiles.remembered import RememberedShots
from .record import Record, store_record
from .reports import Solved
from .sampling.sampler import Sampler
from .settings import Fight, read_fight
from .volley.aim import Aims
from .volley.guns import turn_guns
from .volley.listing import store_fates, store_hands


class Solution(NamedTuple):
    """All that a solve has worked out. A note on colour gives only the first four."""

    found: Found
    warnings: list[str]
    record: Record
    is_note: bool
    """Whether it was built on the last solve."""
    aims: list[Aims] = []
    plans: Mapping[Object, GuardPlan] = {}
    changed_frames: Mapping[Object, Array] = {}
    """By guard and by volley, those on which it moves something differently than before."""
    sampler: Sampler | None = None
    hashed: list[Object] = []
    hashed_frames: range = range(0)
    """What the sampler has pose hashes of."""
    playing: Sequence[PlayingGuard] = ()


def commit(fight: Fight, solution: Solution) -> Solved:
    """Store the fight with its solution, and return the report."""
    found = solution.found
    kept = _find_kept(fight, solution) if solution.is_note else NOTHING_KEPT
    unkeyed = UnkeyedValues(but=find_local_objects(Role.EFFECT, Role.FLARE))
    release_guards_but(kept.constraints)
    with warn_about_detached() as let_go, replace_outputs(fight, kept) as pool:
        fight.store(fight.met | {guard: plan.met for guard, plan in solution.plans.items()})
        for aims in solution.aims:
            store_fates(aims.volley, found.impacts, aims.find_impossible())
            store_hands(aims.volley, solution.plans.values())
        for playing in solution.playing:
            if playing.guard not in kept.constraints:
                pool.helpers += playing.add_constraints()
        _store_held_blocks(solution)
        if not kept.turned_guns:
            pool.helpers += turn_guns(solution.aims)
        warnings = write_outputs(found, pool)
    holders = find_local_objects(Role.FIGHT)
    for holder in holders:
        store_record(holder, fight, solution.record)
        if solution.sampler and not solution.is_note:
            store_pose_hashes(holder, solution.sampler, solution.hashed_frames, solution.hashed)
    _evaluate(may_set_frame=bool(solution.sampler))
    unkeyed.restore()
    bpy.context.view_layer.update()
    for holder in holders:
        if solution.is_note:
            store_settings_checksum(holder, fight)
        else:
            # Read again, as guns that were only points are objects now.
            store_checksums(holder, read_fight())
    raise_transparent_bounces(count_transparent_layers(found))
    warnings = [*fight.warnings, *solution.warnings, *let_go, *warnings]
    return Solved(fight, solution.plans, found, pool.flares, warnings)


def _store_held_blocks(solution: Solution) -> None:
    """Have each guard remember what it plays, and each volley which of its blocks are held."""
    states = {}
    for playing in solution.playing:
        states |= playing.store(solution.found.impacts)
    for aims in solution.aims:
        held = {str(number): state for (obj, number), state in states.items() if obj == aims.volley}
        if held or "held" in aims.volley[METADATA_KEY]:
            update_metadata(aims.volley, held=held or None)


def _find_kept(fight: Fight, solution: Solution) -> Kept:
    changed = solution.changed_frames

    def is_unchanged(holder: Object) -> bool:
        return not len(changed.get(holder, ()))

    all_changed = np.concatenate([[], *changed.values()])
    kinds = solution.found.shots.kinds
    return Kept(
        constraints=set(filter(is_unchanged, fight.guards)),
        turned_guns=all(map(is_unchanged, fight.volleys)),
        wear=find_unchanged_wear(solution.found, all_changed),
        own_shots=any(isinstance(kind, RememberedShots) for kind in kinds),
        pose_hashes=True,
    )


def _evaluate(may_set_frame: bool) -> None:
    """Left alone, a driver that was made again can keep a stale value."""
    if may_set_frame:
        refresh_frame()
        return
    effects: Sequence[Object] = find_local_objects(Role.EFFECT, Role.FLARE)
    for effect in effects:
        effect.update_tag()
        if effect.data:
            effect.data.update_tag()
    bpy.context.view_layer.update()
