"""Turning groups and their shots into the plain arrays that the sweep takes."""

from collections.abc import Container, Sequence
from functools import partial

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array, require_number
from ....solvers.sweep.rules import Outcome, Rules, ShotTable
from ....solvers.wear import Charge, DamageEvent
from ...common.lookup import get_frame_rate
from ...common.metadata import get_role
from ...common.visibility import gather_barriers
from ...shields.look.wear import BREAK_FRAME, can_wear, read_break_frame
from ..projectiles.base import get_gravity
from ..projectiles.gather import ShotSet
from ..sampling.sampler import Sampler
from .groups import Group


def tabulate_shots(groups: Sequence[Group], shots: ShotSet) -> ShotTable:
    """Return the table of the shots. A shot's size and its fall are those of its first group."""
    owners = [set(group.shots) for group in groups]
    members = shots.map_objects(lambda obj: [obj in objects for objects in owners])
    members = members.reshape(shots.count, len(groups)).astype(bool)

    def of_first_group(name: str) -> Array:
        return _list_setting(groups, name)[members.argmax(axis=1)]

    damage = shots.map_objects(partial(find_damage, groups)).reshape(-1, 4)
    own_damage = shots.get_damages()
    damage[:, 1] = np.where(np.isnan(own_damage), damage[:, 1], own_damage)
    flights, sizes = shots.get_flights()
    return ShotTable(
        members=members,
        lives=shots.get_lives(),
        radii=np.where(of_first_group("own_size"), np.nan, of_first_group("radius")),
        sizes=sizes,
        flights=flights,
        gravity=np.outer(of_first_group("fall"), get_gravity()),
        can_jump=shots.mark_jumpers(),
        may_start_in_turret=of_first_group("hits_all_in_sight"),
        damage=damage,
        deflect_targets=shots.get_deflect_targets(),
    )


def tabulate_rules(
    groups: Sequence[Group], sampler: Sampler, may_break: bool, spared: Container[Object]
) -> Rules:
    """Return the settings of the groups for the sampler's objects. No `spared` shield breaks."""
    shape = len(groups), len(sampler.objects)
    has_target = np.zeros(shape, bool)
    is_gun = np.zeros(shape, bool)
    outcomes = np.zeros(shape, np.int8)
    for row, group in enumerate(groups):
        targets = sampler.number_objects(group.kinds)
        kinds = group.kinds.values()
        outcome_on = {kind: Outcome[group.search.get_response(kind)] for kind in set(kinds)}
        has_target[row, targets] = True
        outcomes[row, targets] = [outcome_on[kind] for kind in kinds]
        if group.has_arrows:
            outcomes[row, sampler.number_objects(group.list_solid_shields())] = Outcome.STOP
        is_gun[row, sampler.number_objects(group.on_return)] = True

    barriers = set(gather_barriers())
    is_shield = np.array([bool(get_role(obj)) or obj in barriers for obj in sampler.objects], bool)
    charges = {}
    for target in np.flatnonzero(is_shield).tolist():
        shield = sampler.objects[target]
        if (may_break or BREAK_FRAME in shield) and can_wear(shield) and shield not in spared:
            charges[target] = Charge(cue=read_break_frame(shield))
    return Rules(
        frames=np.array([(group.frames[0], group.frames[-1]) for group in groups], float),
        has_target=has_target,
        is_gun=is_gun,
        outcomes=outcomes,
        blocks=_list_setting(groups, "blocks"),
        bounciness=_list_setting(groups, "bounciness"),
        max_bounces=_list_setting(groups, "max_bounces"),
        lifetime=_list_setting(groups, "lifetime"),
        trail=_list_setting(groups, "trail"),
        is_lively=_list_setting(groups, "is_lively").astype(bool),
        is_shield=is_shield,
        charges=charges,
        substeps=max(group.search.substeps for group in groups),
    )


def find_damage(groups: Sequence[Group], shot: Object) -> DamageEvent:
    """Return what a shot does to a shield, at frame 0: that of its first group that does damage."""
    searches = [group.search for group in groups if shot in group.shots]
    search = next((search for search in searches if search.damage), searches[0])
    damage = shot.get("damage", search.damage)
    require_number(f'damage of "{shot.name}"', damage, at_least=0)
    second = get_frame_rate()
    return DamageEvent(0.0, damage, search.recharge / second, search.recharge_delay * second)


def _list_setting(groups: Sequence[Group], name: str) -> Array:
    """None stands for no limit."""
    values = [getattr(group.search, name) for group in groups]
    return np.array([np.inf if value is None else value for value in values])
