"""What the artist has decided: the volleys, searches and guards, read from their objects."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

import bpy
from bpy.types import Collection, Object

from ...errors import ShieldCastError
from ..common.jobs import for_each_job, run_job
from ..common.lookup import as_objects, require_editable, require_posable, rpt_, translate_error
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    get_if_in_scene,
    get_role,
    pack,
    update_metadata,
)
from ..rigs.sources import RayReader
from ..shields.look.wear import BREAK_FRAME, read_break_frame, set_break_frame
from ..shields.objects import remove_our_objects
from .guard.character import GuardedCharacter
from .guard.requests import GUARD_REQUEST
from .guard.settings import (
    GuardSettings,
    MetBy,
    add_guard_object,
    guard_of,
    guarded_shots,
    met_by,
    read_guard_settings,
    store_guard,
    usual_guard,
)
from .impacts.groups import Group, group_of
from .impacts.records import stored_impacts
from .impacts.settings import Search, read_search
from .outputs.base import editable_objects
from .projectiles.gather import shot_objects
from .volley.settings import VolleySettings
from .volley.shots import shots_in
from .volley.stage import turrets_of
from .volley.stored import ListedVolley, read_volley, store_volley

HOLDERS = (Role.VOLLEY, Role.SEARCH, Role.GUARD)


@dataclass
class Fight:
    """A command changes this value and has it solved. Only a solve that succeeds stores it."""

    volleys: dict[Object, ListedVolley] = field(default_factory=dict)
    searches: dict[Object, Search] = field(default_factory=dict)
    guards: dict[Object, GuardSettings] = field(default_factory=dict)
    met: dict[Object, MetBy] = field(default_factory=dict)
    guard_requests: dict[Object, bool] = field(default_factory=dict)
    dropped: list[Object] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    if_given_up: ExitStack = field(default_factory=ExitStack)
    """Takes back what a command had to put into the scene ahead of the solve."""

    def new_holder(self, holder: Object) -> Object:
        self.if_given_up.callback(remove_our_objects, holder)
        return holder

    def drop(self, holder: Object) -> None:
        """A search or a guard that is left with no shots goes too."""
        self.dropped.append(holder)
        for kind in (self.volleys, self.searches, self.guards, self.guard_requests):
            kind.pop(holder, None)
        for search, own in list(self.searches.items()):
            if as_objects(own.projectiles) == [holder]:
                self.drop(search)
        for guard in list(self.guards):
            self._set_guarded(guard, holder, False)

    def set_guard(self, guard: Object, recipe: GuardSettings) -> None:
        """It is planned afresh, and has the say over ticks that were changed."""
        self.guards[guard] = recipe
        self.met[guard] = {}
        for volley, own in self.volleys.items():
            if recipe.character in own.recipe.characters:
                self.guard_requests.pop(volley, None)

    def follow_ticks(self) -> None:
        """Put volleys on their characters' guards, or take them off, as was requested."""
        for volley, is_wanted in self.guard_requests.items():
            follow = partial(self._follow_tick, volley, is_wanted)
            characters = self.volleys[volley].recipe.characters
            self.warnings += run_job(for_each_job(characters, follow))[1]

    def _follow_tick(self, volley: Object, is_ticked: bool, character: Object) -> None:
        """A guard that cannot be planned is left alone."""
        if guard := next((g for g, r in self.guards.items() if r.character == character), None):
            self._set_guarded(guard, volley, is_ticked)
        elif is_ticked and not guard_of(character):
            GuardedCharacter(recipe := usual_guard(character, volley))
            self.guards[self.new_holder(add_guard_object(character))] = recipe

    def drop_idle_breaks(self) -> None:
        """When the last shots go, the breaks that were set for them go too."""
        had_impacts = any(
            record[METADATA_KEY]["names"] for record in find_local_objects(Role.FIGHT)
        )
        has_shots = set(find_local_objects(Role.VOLLEY, Role.SEARCH)).difference(self.dropped)
        for shield in editable_objects() if had_impacts and not has_shots else ():
            if BREAK_FRAME in shield:
                self.set_break(shield, None)

    def move_breaks(self) -> None:
        """A break that was set on a shot goes with it to another frame."""
        records = find_local_objects(Role.FIGHT) if self.volleys else []
        for hit in (hit for record in records for hit in stored_impacts(record)):
            own = self.volleys.get(hit.projectile)
            if (
                own
                and hit.broke
                and hit.target
                and abs(read_break_frame(hit.target) - hit.frame) < 1
            ):
                before, after = (
                    [shot.frame for shot in shots if shot.number == hit.index]
                    for shots in (shots_in(hit.projectile), own.shots)
                )
                if before and after and before != after:
                    self.set_break(hit.target, hit.frame + after[0] - before[0])

    def set_break(self, shield: Object, frame: float | None) -> None:
        self.if_given_up.callback(set_break_frame, shield, shield.get(BREAK_FRAME))
        set_break_frame(shield, frame)

    def is_guarded(self, volley: Object) -> bool:
        return any(volley in as_objects(recipe.shots) for recipe in self.guards.values())

    def build_groups(self, spans: Mapping[Object, range]) -> list[Group]:
        """Return the groups in the order in which they have the say.

        That is searches that block, then volleys, then other searches. `spans` has the frames on
        which each volley's shots fly.
        """
        groups = [group_of(search, holder, spans) for holder, search in self.searches.items()]
        for volley, listed in self.volleys.items():
            turrets = turrets_of(listed.guns, listed.recipe.characters)
            groups.append(listed.group(volley, spans[volley], turrets))
        return sorted(groups, key=lambda group: not group.search.blocks)

    def store(self, met: Mapping[Object, MetBy]) -> None:
        for volley, own in self.volleys.items():
            store_volley(volley, own)
        for order, (holder, search) in enumerate(self.searches.items()):
            update_metadata(holder, options=pack(search), order=order)
        for guard, recipe in self.guards.items():
            store_guard(guard, recipe, met[guard])

    def _set_guarded(self, guard: Object, shot: Object, is_guarded: bool) -> None:
        shots = as_objects(self.guards[guard].shots) if guard in self.guards else []
        if is_guarded == (shot in shots) or guard not in self.guards:
            return
        if shots := [*shots, shot] if is_guarded else [obj for obj in shots if obj != shot]:
            self.guards[guard] = replace(self.guards[guard], shots=shots)
        else:
            self.drop(guard)


def read_fight(about: Object | None = None) -> Fight:
    """What cannot be solved is left out and named, unless it is what the command is `about`."""
    fight = Fight()
    for holder in sorted(
        find_local_objects(*HOLDERS), key=lambda obj: obj[METADATA_KEY].get("order", 0)
    ):
        try:
            _read(fight, holder)
        except ShieldCastError as error:
            if holder == about:
                raise
            fight.warnings.append(
                rpt_('"{}" is left out. {}').format(holder.name, translate_error(error))
            )
    return fight


def require_fireable(recipe: VolleySettings) -> None:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for character in recipe.characters:
        require_posable(character, depsgraph)
    RayReader(recipe.guns, depsgraph)
    for gun in recipe.guns if recipe.turn_guns else ():
        require_editable(gun.object or recipe.characters[0])


def require_searchable(search: Search) -> None:
    shots = group_of(search).shots
    for obj in shots if search.blocks else ():
        require_editable(obj)


def _read(fight: Fight, holder: Object) -> None:
    if get_role(holder) == Role.VOLLEY:
        require_fireable((own := read_volley(holder)).recipe)
        fight.volleys[holder] = own
        if GUARD_REQUEST in holder:
            fight.guard_requests[holder] = own.recipe.guard
        return
    is_search = get_role(holder) == Role.SEARCH
    shots = read_search(holder).projectiles if is_search else guarded_shots(holder)
    if not any(map(get_if_in_scene, as_objects(shots))) and not isinstance(shots, Collection):
        fight.dropped.append(holder)
    elif is_search:
        require_searchable(search := read_search(holder))
        fight.searches[holder] = search
    else:
        GuardedCharacter(recipe := read_guard_settings(holder))
        shot_objects(recipe.shots)
        fight.guards[holder] = recipe
        fight.met[holder] = met_by(holder)
