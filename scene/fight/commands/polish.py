"""The commands that pass a block between guard and animator: Bake Guard, and the ways back."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.polish.holds import weigh_blocks
from ....solvers.vectors import widen_flags
from ...common.jobs import Job, scale_progress_job
from ...common.lookup import (
    Objects,
    as_list,
    as_objects,
    deduplicate,
    find_by_name,
    format_count,
    get_frame_rate,
    get_original,
    require_editable,
    rpt_,
)
from ...common.metadata import Role, find_local_objects, get_role, is_artists
from ...common.values import Outcome
from ...rigs.anatomy import Anatomy
from ...shields import switching
from ...shields.characters import find_owning_character, read_stored_character
from ..guard.baked_polish import follow_polish_job
from ..guard.baked_strip import (
    discard_replaced_actions,
    has_baked_guard,
    read_baked_shares,
    remove_baked_strips,
    require_layerable,
)
from ..guard.baking import Baker
from ..guard.character import GuardedCharacter
from ..guard.memory import Memory, read_memory
from ..guard.playing import name_shot
from ..guard.settings import find_guard
from ..guard.threats import ShotKey, get_shot_key
from ..settings import Fight
from ..solve import load_fight, solve_job
from .update import impacts

Names = str | Iterable[str] | None
"""The names of some shots, or None for all."""


class _Guard(NamedTuple):
    """A guard that moves a body, as it was last solved."""

    holder: Object
    anatomy: Anatomy
    memory: Memory


def bake_guard_job(character: Object, names: Names = None) -> Job[Outcome]:
    """Turn a character's blocks, or those of the named shots, into keys on an NLA track.

    The keys are on the rig's controls, and its own action keeps all its keys as they are. No solve
    changes a baked block, until `clear_bake` gives it back to the guard.
    """
    rig = _find_character(character)
    require_layerable(rig)
    fight = _load_guarded_fight(rig)
    last = _read_guard(fight, rig)
    if last:
        _choose_blocks(last.memory, names)
    # This takes in any polish since the last solve.
    yield from scale_progress_job(solve_job(fight), 0, 0.35)

    fight = _load_guarded_fight(rig)
    guard = _read_guard(fight, rig)
    if not guard or not any(channel.is_of_bone for channel in guard.memory.motion):
        raise ShieldCastError(
            n_('The guard of "{}" moves no bones, so there is nothing to bake'), rig.name
        )
    keys = _choose_blocks(guard.memory, names)
    before = read_baked_shares(rig, guard.memory.frames)
    shares = np.minimum(before + _weigh(guard.memory, keys), 1)
    shares = np.where(guard.memory.is_in_action, before, shares)
    warnings = yield from scale_progress_job(_set_shares_job(fight, guard, shares), 0.35, 1)
    summary = rpt_('Baked {} of "{}"').format(format_count(len(keys), "block"), rig.name)
    return Outcome((rig,), summary, warnings)


def clear_bake_job(results: Objects, names: Names = None) -> Job[Outcome]:
    """Remove baked keys. A result that was live is live again; others stay where they are.

    For a character, that gives its baked blocks back to the guard, or those of the named shots.
    """
    objects = as_objects(results)
    owners = [obj for obj in objects if is_artists(obj) or get_role(obj) == Role.GUARD]
    rigs = [rig for rig in deduplicate(map(_find_character, owners)) if rig.pose]
    others = [obj for obj in objects if obj not in owners or _find_character(obj) not in rigs]
    for rig in rigs:
        if not has_baked_guard(rig):
            raise ShieldCastError(n_('"{}" has no track from Bake Guard to clear'), rig.name)
        require_editable(rig)
    outcomes = [switching.clear_bake(others)] if others or not rigs else []
    for rig in rigs:
        outcomes.append((yield from _clear_guard_bake_job(rig, names)))
    return Outcome.joined(outcomes)


def hand_back_job(character: Object, names: Names = None) -> Job[Outcome]:
    """Have the guard plan a character's polished blocks again, or those of the named shots.

    The animator's keys stay, and are now a part of the performance that the guard works on.
    """
    rig = _find_character(character)
    fight = _load_guarded_fight(rig)
    guard = _read_guard(fight, rig)
    keys = _choose_blocks(guard.memory, names) if guard else {}
    for name, key in keys.items():
        if guard and names is not None and _is_baked(guard.memory, key):
            raise ShieldCastError(n_('"{}" is baked: clear its bake first'), name)
    solved = yield from solve_job(fight, handed_back={rig: set(keys.values())})
    if names is None:
        summary = rpt_('The guard of "{}" has all its polished blocks back').format(rig.name)
    else:
        summary = rpt_("Handed {} back to the guard").format(format_count(len(keys), "block"))
    return Outcome((rig,), summary, tuple(solved.warnings))


def find_blocking_character(name: str) -> Object | None:
    """Return the character whose guard has a block for the named shot, before one that fires it."""
    blocks = {}
    for guard in find_local_objects(Role.GUARD):
        rig = read_stored_character(guard)
        memory = read_memory(guard, rig) if rig.pose else None
        key = _choose_blocks(memory, None).get(name) if memory else None
        if memory and key:
            blocks[rig] = memory.blocks[key].frame
    return max(blocks, key=blocks.__getitem__, default=None)


def _clear_guard_bake_job(rig: Object, names: Names) -> Job[Outcome]:
    fight = load_fight()
    guard = _read_guard(fight, rig)
    if guard:
        keys = _choose_blocks(guard.memory, names)
        before = read_baked_shares(rig, guard.memory.frames)
        shares = np.maximum(before - _weigh(guard.memory, keys), 0)
        warnings = yield from _set_shares_job(fight, guard, shares)
    elif names is None:
        remove_baked_strips(rig, fight.rollback)
        warnings = yield from _solve_and_tidy_job(fight, rig)
    else:
        raise ShieldCastError(n_('"{}" has no guard any more: clear its whole bake'), rig.name)
    return Outcome((rig,), rpt_('Cleared the baked blocks of "{}"').format(rig.name), warnings)


def _set_shares_job(fight: Fight, guard: _Guard, shares: Array) -> Job[tuple[str, ...]]:
    """Have keys do the (F,) `shares` of a guard's motion, solve, and return the warnings."""
    rig = guard.anatomy.rig
    # Shares that were added and taken away in several steps are not quite whole.
    shares = shares.round(6)
    with fight.rollback:
        following = follow_polish_job(guard.holder, rig, guard.memory, fight.rollback)
        memory = yield from scale_progress_job(following, 0, 0.1)
        if shares.any():
            require_layerable(rig)
            baker = Baker(guard.holder, guard.anatomy, memory, shares)
            yield from scale_progress_job(baker.run_job(fight.rollback), 0.1, 0.5)
        else:
            remove_baked_strips(rig, fight.rollback)
        return (yield from scale_progress_job(_solve_and_tidy_job(fight, rig), 0.5, 1))


def _solve_and_tidy_job(fight: Fight, rig: Object) -> Job[tuple[str, ...]]:
    solved = yield from solve_job(fight)
    discard_replaced_actions(rig)
    return tuple(solved.warnings)


def _find_character(obj: Object) -> Object:
    obj = get_original(obj)
    return read_stored_character(obj) if get_role(obj) == Role.GUARD else find_owning_character(obj)


def _load_guarded_fight(rig: Object) -> Fight:
    guard = find_guard(rig)
    if not guard:
        raise ShieldCastError(n_('"{}" has no guard: tick Block These Shots, and Update'), rig.name)
    return load_fight(about=guard)


def _read_guard(fight: Fight, rig: Object) -> _Guard | None:
    holder = find_guard(rig)
    if not holder or holder not in fight.guards:
        return None
    anatomy = GuardedCharacter(fight.guards[holder]).anatomy
    memory = read_memory(holder, rig)
    return _Guard(holder, anatomy, memory) if anatomy and memory else None


def _choose_blocks(memory: Memory, names: Names) -> dict[str, ShotKey]:
    """Return the named blocks, or all, by the names of their shots."""
    struck = {get_shot_key(hit): hit.name for hit in impacts()}
    keys = {struck.get(key) or name_shot(key): key for key in memory.blocks}
    if names is None:
        return keys
    if not as_list(names):
        raise ShieldCastError(n_("No shot is chosen: name at least one"))
    return {name: find_by_name(keys, str(name), n_("block")) for name in as_list(names)}


def _weigh(memory: Memory, keys: dict[str, ShotKey]) -> Array:
    """Return the (F,) share of the guard's motion that belongs to some of its blocks."""
    is_away = widen_flags(memory.is_away)
    if len(keys) == len(memory.blocks):
        return 1.0 * (is_away | (memory.baked > 0))
    times = np.array([block.frame - memory.frames.start for block in memory.blocks.values()])
    is_chosen = np.array([key in keys.values() for key in memory.blocks])
    return weigh_blocks(is_away, times, is_chosen, get_frame_rate())


def _is_baked(memory: Memory, key: ShotKey) -> bool:
    row = round(memory.blocks[key].frame) - memory.frames.start
    return 0 <= row < len(memory.frames) and memory.baked[row] > 0
