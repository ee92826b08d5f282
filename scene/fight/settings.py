"""The settings of the whole fight: its volleys, searches and guards, read from their objects.

A holder is the object that keeps the settings of one of them.
"""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

from bpy.types import Collection, Object

from ...errors import ShieldCastError
from ..common.depsgraph import get_depsgraph
from ..common.jobs import for_each_job, run_job
from ..common.lookup import (
    Objects,
    as_objects,
    is_linked,
    require_editable,
    require_posable,
    rpt_,
    translate_error,
)
from ..common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    get_if_in_scene,
    get_role,
    pack,
    update_metadata,
)
from ..common.rendered import go_by_render
from ..common.values import Source
from ..rigs.creatures import gather_creatures
from ..rigs.sources import RayReader
from ..shields.look.wear import BREAK_FRAME, read_break_frame, set_break_frame
from ..shields.objects import remove_our_objects
from .guard.character import GuardedCharacter
from .guard.requests import GUARD_REQUEST
from .guard.settings import (
    GuardSettings,
    MetBy,
    add_guard_object,
    build_default_guard,
    find_guard,
    read_guard_settings,
    read_guarded_shots,
    read_met_shields,
    store_guard,
)
from .impacts.found import Impact
from .impacts.groups import Group, build_search_group
from .impacts.records import read_impacts
from .impacts.settings import Search, read_search
from .outputs.base import list_editable_objects
from .projectiles.gather import gather_shot_objects
from .volley.settings import VolleySettings
from .volley.shooters import find_shooters
from .volley.shots import find_shot, read_stored_shots
from .volley.stored import ListedVolley, read_characters, read_volley, store_volley
from .volley.turrets import gather_turrets

HOLDERS = (Role.VOLLEY, Role.SEARCH, Role.GUARD)
"""The roles of the objects that keep a part of the fight's settings."""


@dataclass
class Fight:
    """Holds the settings of the scene's fight, each under its holder.

    A command changes this value and has it solved. Only a solve that succeeds stores it.
    """

    volleys: dict[Object, ListedVolley] = field(default_factory=dict)
    searches: dict[Object, Search] = field(default_factory=dict)
    guards: dict[Object, GuardSettings] = field(default_factory=dict)
    met: dict[Object, MetBy] = field(default_factory=dict)
    """For each guard, the shield that met each shot at the last solve."""
    guard_requests: dict[Object, bool] = field(default_factory=dict)
    """The volleys that are to be put on their characters' guards (True), or taken off (False)."""
    dropped: list[Object] = field(default_factory=list)
    """The holders that the solve is to delete."""
    warnings: list[str] = field(default_factory=list)
    rollback: ExitStack = field(default_factory=ExitStack)
    """Takes back what a command had to put into the scene ahead of a solve that then fails."""

    def adopt(self, holder: Object) -> Object:
        """Have a holder that was just added deleted again if the solve fails, and return it."""
        self.rollback.callback(remove_our_objects, holder)
        return holder

    def drop(self, holder: Object) -> None:
        """Take a holder out of the fight. A search that has no other shots goes too."""
        self.dropped.append(holder)
        for by_holder in (self.volleys, self.searches, self.guards, self.guard_requests):
            by_holder.pop(holder, None)
        for search_holder, search in list(self.searches.items()):
            if as_objects(search.projectiles) == [holder]:
                self.drop(search_holder)
        for guard in list(self.guards):
            self._set_guarded(guard, holder, False)
        # A guard that was left out, as for having no shields, goes with its last shots too.
        for guard in find_local_objects(Role.GUARD):
            is_left_out = guard not in self.guards and guard not in self.dropped
            if is_left_out and read_guarded_shots(guard) == [holder]:
                self.dropped.append(guard)

    # Guards.

    def set_guard(self, guard: Object, settings: GuardSettings) -> None:
        """Have a guard planned afresh. It overrules the requests of its character's volleys."""
        self.guards[guard] = settings
        self.met[guard] = {}
        for volley, listed in self.volleys.items():
            if settings.character in listed.settings.characters:
                self.guard_requests.pop(volley, None)

    def is_guarded(self, volley: Object) -> bool:
        """Return whether any guard has the volley among its shots."""
        return bool(self.list_guarded_characters(volley))

    def list_guarded_characters(self, volley: Object) -> list[Object]:
        """Return the characters whose guards have the volley among their shots."""
        guards = self.guards.values()
        return [settings.character for settings in guards if volley in as_objects(settings.shots)]

    def follow_guard_requests(self) -> None:
        """Put volleys on their characters' guards, or take them off, as was requested."""
        for volley, is_wanted in self.guard_requests.items():
            follow = partial(self._follow_request, volley, is_wanted)
            characters = self.volleys[volley].settings.characters
            _, refusals = run_job(for_each_job(characters, follow))
            self.warnings += refusals

    def _follow_request(self, volley: Object, is_wanted: bool, character: Object) -> None:
        """Change the shots of one character's guard, or add a guard if it needs one."""
        for guard, settings in self.guards.items():
            if settings.character == character:
                if is_wanted and not settings.blocks:
                    # This refuses a shooter that has nothing to block with.
                    GuardedCharacter(replace(settings, shots=volley))
                self._set_guarded(guard, volley, is_wanted)
                return
        # A guard that is in the scene but not in the fight cannot be planned, and is left alone.
        if is_wanted and not find_guard(character):
            settings = build_default_guard(character, volley)
            # This refuses a character that has nothing to block with.
            GuardedCharacter(settings)
            self.guards[self.adopt(add_guard_object(character))] = settings

    def _set_guarded(self, guard: Object, shot: Object, is_guarded: bool) -> None:
        """Add an object to a guard's shots, or remove it."""
        if guard not in self.guards:
            return
        shots = as_objects(self.guards[guard].shots)
        if is_guarded == (shot in shots):
            return
        if is_guarded:
            shots.append(shot)
        else:
            shots.remove(shot)
        self.guards[guard] = replace(self.guards[guard], shots=shots)

    def add_shooter_guards(self, guns: Iterable[Source]) -> None:
        """Give each character that fires one of these guns a guard, to raise its arm."""
        for shooter in find_shooters(guns):
            if not find_guard(shooter) and not is_linked(shooter):
                guard = self.adopt(add_guard_object(shooter))
                self.guards[guard] = build_default_guard(shooter, [])

    def drop_idle_guards(self) -> None:
        """Take out the guards that have nothing to block, and whose characters fire nothing."""
        idle = [guard for guard, settings in self.guards.items() if not settings.blocks]
        if not idle:
            return
        shooters = find_shooters(gun for listed in self.volleys.values() for gun in listed.guns)
        for guard in idle:
            settings = self.guards[guard]
            if not settings.is_lively or settings.character not in shooters:
                self.drop(guard)

    # Breaks that Break Here set.

    def set_break(self, shield: Object, frame: float | None) -> None:
        """Have a shield break on `frame`, or with None on no set frame, unless the solve fails."""
        self.rollback.callback(set_break_frame, shield, shield.get(BREAK_FRAME))
        set_break_frame(shield, frame)

    def drop_idle_breaks(self) -> None:
        """Cancel all breaks if the last shots are going, as they were set for those."""
        last_solves = [obj[METADATA_KEY] for obj in find_local_objects(Role.FIGHT)]
        had_shots = any(solve["names"] or solve.get("has_shots") for solve in last_solves)
        with_shots = find_local_objects(Role.VOLLEY, Role.SEARCH)
        if not (had_shots or with_shots) or any(
            holder not in self.dropped for holder in with_shots
        ):
            return
        self.cancel_breaks()

    def cancel_breaks(self) -> None:
        """Take back every break that Break Here set, unless the solve fails."""
        for shield in list_editable_objects():
            if BREAK_FRAME in shield:
                self.set_break(shield, None)

    def move_breaks(self) -> None:
        """Move each break that was set on a shot by as many frames as that shot has moved."""
        if not self.volleys:
            return
        for holder in find_local_objects(Role.FIGHT):
            for hit in read_impacts(holder):
                if hit.broke and hit.target and hit.projectile in self.volleys:
                    self._move_break(hit)

    def _move_break(self, hit: Impact) -> None:
        is_set_on_hit = abs(read_break_frame(hit.target) - hit.frame) < 1
        if not is_set_on_hit:
            return
        before = find_shot(read_stored_shots(hit.projectile), hit.index)
        after = find_shot(self.volleys[hit.projectile].shots, hit.index)
        if before and after and before.frame != after.frame:
            self.set_break(hit.target, hit.frame + after.frame - before.frame)

    # For the solve.

    def build_groups(self, spans: Mapping[Object, range]) -> list[Group]:
        """Return the groups in the order in which they have the say.

        That is searches that block, then volleys, then other searches. `spans` has the frames on
        which each volley's shots fly.
        """
        groups = [
            build_search_group(search, holder, spans) for holder, search in self.searches.items()
        ]
        characters = gather_creatures() if self.volleys else []
        for listed in self.volleys.values():
            characters += listed.settings.characters
        for volley, listed in self.volleys.items():
            turrets = gather_turrets(listed.guns, listed.settings.characters)
            groups.append(listed.build_group(volley, spans[volley], turrets, characters))
        return sorted(groups, key=lambda group: not group.search.blocks)

    def store(self, met: Mapping[Object, MetBy]) -> None:
        """Write all settings to their holders, and on each guard the shields that `met` shots."""
        for volley, listed in self.volleys.items():
            store_volley(volley, listed)
        for order, (holder, search) in enumerate(self.searches.items()):
            update_metadata(holder, options=pack(search), order=order)
        for guard, settings in self.guards.items():
            store_guard(guard, settings, met[guard])


@go_by_render()
def read_fight(about: Object | None = None) -> Fight:
    """Return the settings of the scene's fight.

    A holder that cannot be solved is left out with a warning. If it is the one that the command is
    `about`, it is refused instead.
    """
    fight = Fight()
    holders = find_local_objects(*HOLDERS)
    holders.sort(key=lambda holder: holder[METADATA_KEY].get("order", 0))
    for holder in holders:
        try:
            _read_holder(fight, holder)
        except ShieldCastError as error:
            if holder == about:
                raise
            warning = rpt_('"{}" is left out. {}').format(holder.name, translate_error(error))
            fight.warnings.append(warning)
    fight.drop_idle_guards()
    return fight


@go_by_render()
def require_fireable(settings: VolleySettings) -> None:
    """Refuse a volley whose characters or guns have no pose, or whose guns cannot be turned."""
    depsgraph = get_depsgraph()
    for character in settings.characters:
        require_posable(character, depsgraph)
    # This refuses a gun that cannot be read.
    RayReader(settings.guns, depsgraph)
    if settings.turn_guns:
        for gun in settings.guns:
            require_editable(gun.object or settings.characters[0])


@go_by_render()
def require_searchable(search: Search) -> None:
    """Refuse a search with no shots or no targets, or one that would block a linked shot."""
    group = build_search_group(search)
    if search.blocks:
        for obj in group.shots:
            require_editable(obj)


def _read_holder(fight: Fight, holder: Object) -> None:
    """Check the settings that one holder keeps, and add them to the fight."""
    role = get_role(holder)
    if role == Role.VOLLEY:
        _read_volley(fight, holder)
    elif role == Role.SEARCH:
        _read_search(fight, holder)
    else:
        _read_guard(fight, holder)


def _read_volley(fight: Fight, volley: Object) -> None:
    listed = read_volley(volley)
    require_fireable(listed.settings)
    fight.volleys[volley] = listed
    if GUARD_REQUEST in volley:
        fight.guard_requests[volley] = listed.settings.guard


def _read_search(fight: Fight, holder: Object) -> None:
    search = read_search(holder)
    if _are_all_deleted(search.projectiles):
        fight.dropped.append(holder)
        return
    require_searchable(search)
    fight.searches[holder] = search


def _read_guard(fight: Fight, guard: Object) -> None:
    if _are_all_deleted(read_guarded_shots(guard)) and not read_characters(guard):
        fight.dropped.append(guard)
        return
    settings = read_guard_settings(guard)
    # These refuse a character that has nothing to block with, and shots that have no pose.
    GuardedCharacter(settings)
    if settings.blocks:
        gather_shot_objects(settings.shots)
    fight.guards[guard] = settings
    fight.met[guard] = read_met_shields(guard)


def _are_all_deleted(shots: Objects) -> bool:
    """Return whether no shot is left. An empty collection does not count, as it may be refilled."""
    is_any_left = any(get_if_in_scene(obj) for obj in as_objects(shots))
    return not is_any_left and not isinstance(shots, Collection)
