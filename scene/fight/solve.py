"""The one solve. The fight's settings go in, and all else is worked out from them, in one order:

    generate shot lists -> sample the rigs -> aim -> plan the guards -> sweep -> write

Update runs it on everything. A note, which is an artist's edit to some shots of a volley, runs it
with the record of the last solve, and so sweeps only the shots that it can affect. Nothing is kept
until the last step, so a refusal or Esc leaves the scene as it was.
"""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ...solvers.guard.parries import Firing
from ..common.depsgraph import freeze_depsgraph
from ..common.guard_constraints import suspend_guard_constraints
from ..common.jobs import Job, scale_progress_job
from ..common.lookup import require_local
from ..common.owned_constraints import keep_constraint_changes
from ..common.timeline import find_spanning_frames
from ..common.visibility import gather_family_meshes
from ..shields.look.wear import BREAK_FRAME
from .as_rendered import solve_as_rendered
from .checks import require_no_edit_mode, require_short_flights
from .commit import Solution, commit
from .freshness import are_settings_as_solved, gather_hashed, gather_watched
from .guard.character import GuardedCharacter
from .guard.constraints import remove_guard_helpers
from .guard.plan import GuardPlan, plan_guard
from .guard.playing import HeldShotsReplacedError, PlayingGuard
from .guard.shortfalls import confirm_unblocked
from .guard.threats import ShotKey, build_probe, find_guarded_frames, sweep_unguarded_job
from .impacts.found import Found
from .impacts.groups import Group, span_groups
from .impacts.rules import find_damage
from .impacts.search import Earlier, pack_found, recall_found, sweep_job
from .outputs.blocked import gather_path_overrides
from .outputs.layers import require_effect_in_view
from .outputs.wear import mark_breaks
from .outputs.writing import suspend_outputs
from .recall import Recall
from .record import Arrays, Record, read_record
from .reports import Impacts, Solved, gather_warnings
from .sampling.sampler import Sampler, StillObjectMovedError
from .sampling.samples import Samples
from .settings import Fight, read_fight
from .volley.aim import Aims, read_ends_job
from .volley.bolts import get_fade_frames
from .volley.flights import VolleyShots
from .volley.generate import generate_shots_job, needs_new_list
from .volley.guns import trace_guns, turn_guns
from .volley.second_tries import SecondTries, ShotsOutOfReachError
from .volley.shooters import raise_arms
from .volley.shots import GENERATED

Check = Callable[[Solution], None]
"""May refuse what a solve has found, before any of it is kept."""

HandedBack = Mapping[Object, Collection[ShotKey]]
"""For some characters, the shots whose polished blocks their guards are to plan again."""


def update_fight_job() -> Job[Impacts]:
    """Solve the scene's fight again: its volleys, searches, guards and breaks together."""
    solved = yield from solve_job(load_fight())
    return solved.report_fight()


def load_fight(about: Object | None = None) -> Fight:
    """Return the scene's fight, for a command to change.

    `about` is the object that the command was given. The command is refused if that is linked.
    """
    require_effect_in_view()
    require_no_edit_mode()
    if about:
        require_local(about)
    return read_fight(about)


@solve_as_rendered
def solve_job(
    fight: Fight,
    check: Check | None = None,
    *,
    is_note: bool = False,
    handed_back: HandedBack | None = None,
) -> Job[Solved]:
    """Solve a fight and store it. With `is_note`, only its shot lists have changed."""
    with fight.rollback:
        keep_constraint_changes()
        record = _read_record_to_build_on(fight) if is_note else None
        fight.follow_guard_requests()
        fight.drop_idle_guards()
        fight.drop_idle_breaks()
        fight.move_breaks()
        solution = yield from _try_solving_job(fight, record, handed_back or {})
        if check:
            check(solution)
        fight.rollback.pop_all()
    return commit(fight, solution)


@solve_as_rendered
def recolour_job(fight: Fight) -> Job[Solved]:
    """Store a fight in which only the colours of shots have changed. That needs no sampling."""
    record = _read_record_to_build_on(fight)
    if not record:
        return (yield from solve_job(fight, is_note=True))
    flights = []
    spans = {}
    for number, (volley, listed) in enumerate(fight.volleys.items()):
        arrays = record[f"volley {number}"]
        flights.append(VolleyShots.unpack(volley, listed.settings.model, arrays, listed.shots))
        spans[volley] = find_spanning_frames(arrays["frames"].tolist())
    found = recall_found(record["sweep"], fight.build_groups(spans), flights)
    if not found:
        return (yield from solve_job(fight, is_note=True))
    warnings = record["report"]["warnings"].tolist()
    return commit(fight, Solution(mark_breaks(found), warnings, record, is_note=True))


def _try_solving_job(fight: Fight, record: Record | None, handed_back: HandedBack) -> Job[Solution]:
    """Run the solve, and again if it finds that it began on a wrong footing."""
    trusts_still = True
    tries = SecondTries()
    while True:
        # A try changes these as it generates shot lists.
        volleys, met, warnings = dict(fight.volleys), dict(fight.met), list(fight.warnings)
        try:
            return (yield from _Solve(fight, record, handed_back, tries).run_job(trusts_still))
        except StillObjectMovedError:
            trusts_still = False
        except ShotsOutOfReachError:
            pass
        except HeldShotsReplacedError as error:
            # A new list keeps the shots that were edited.
            for volley, listed in volleys.items():
                shots = [
                    shot.with_edits() if (volley, shot.number) in error.shots else shot
                    for shot in listed.shots
                ]
                volleys[volley] = replace(listed, shots=tuple(shots))
        fight.volleys, fight.met, fight.warnings = volleys, met, warnings


def _read_record_to_build_on(fight: Fight) -> Record | None:
    """Return the last record, or None after a change of settings, which may affect every shot."""
    return read_record(fight) if are_settings_as_solved(fight) else None


class _Solve:
    """The steps of one solve, up to the writing."""

    def __init__(
        self, fight: Fight, earlier: Record | None, handed_back: HandedBack, tries: SecondTries
    ) -> None:
        self._tries = tries
        self._handed_back = handed_back
        self._fight = fight
        self._earlier = earlier
        self._record: dict[str, Arrays] = {}
        self._guarded = {guard: GuardedCharacter(each) for guard, each in fight.guards.items()}
        self._playing = [PlayingGuard(*each) for each in self._guarded.items()]
        self._watched = gather_watched(fight)
        self._generated: list[Object] = []
        self._replaced: set[ShotKey] = set()
        """The shots that new lists have done away with. New ones may have their numbers."""
        self._firings: dict[Object, dict[ShotKey, Firing]] = {}
        self._lays_constraints = False

    def run_job(self, trusts_still: bool) -> Job[Solution]:
        fight = self._fight
        with freeze_depsgraph(), ExitStack() as undo:
            sampler = self._sampler = self._start_sampler(undo, trusts_still)
            self._recall = Recall(sampler, self._earlier, self._record)
            undo.enter_context(suspend_outputs())
            undo.callback(sampler.posers.restore_frame)
            yield from scale_progress_job(self._generate_job(are_guarded=False), 0, 0.1)
            with suspend_guard_constraints():
                if any(not fight.is_guarded(volley) for volley in self._generated):
                    sampler.forget_followers()
                yield from scale_progress_job(self._generate_job(are_guarded=True), 0.1, 0.25)
                samples = yield from scale_progress_job(self._sample_job(), 0.25, 0.3)
                self._recall.recall_unguarded(samples)
                aims = self._aim_shots(samples)
                require_short_flights(aims)
                self._raise_arms(aims, samples)
                flights = [each.build_flights() for each in aims]
                groups = self._build_groups(flights)
                hashed, frames = self._choose_hashed(groups)
                # The hashes tell later if the fight is out of date, and are of unguarded poses.
                # If no constraint will change those, the sweep of the artist's own shots reads them
                # anyway, so hashing after it saves a pass over the frames.
                hashes_last = bool(fight.searches) and not self._lays_constraints
                if not hashes_last:
                    yield from scale_progress_job(self._hash_job(hashed, frames), 0.3, 0.5)
                planning = self._plan_guards_job(samples, aims, flights, groups)
                plans = yield from scale_progress_job(planning, 0.5, 0.65)
                new_lists = {volley: fight.volleys[volley].shots for volley in self._generated}
                self._tries.require_in_reach(new_lists, plans.values())
                sweeping = self._sweep_job(samples, aims, groups)
                swept_at = 0.9 if hashes_last else 1
                found, changed = yield from scale_progress_job(sweeping, 0.65, swept_at)
                self._tries.require_blocked(new_lists, plans.values(), found.impacts)
                if hashes_last:
                    yield from scale_progress_job(self._hash_job(hashed, frames), swept_at, 1)
        for guard, plan in plans.items():
            plans[guard] = plan._replace(unblocked=confirm_unblocked(plan.unblocked, found.impacts))
        warnings = gather_warnings(aims, plans, found)
        for playing in self._playing:
            warnings += playing.warn_about_hits(found.impacts)
        self._record["report"] = {"warnings": np.array(warnings, str)}
        self._recall.keep_guarded()
        solution = Solution(
            found, warnings, self._record, bool(self._earlier), aims, plans, changed
        )
        return solution._replace(
            sampler=sampler, hashed=hashed, hashed_frames=frames, playing=self._playing
        )

    def _start_sampler(self, undo: ExitStack, trusts_still: bool) -> Sampler:
        fight = self._fight
        objects = list(self._watched)
        leaders = {}
        characters = []
        for guard, guarded in self._guarded.items():
            objects += [*guarded.body, *guarded.volumes.values()]
            leaders[guard] = guarded.moved_objects
            characters.append(guarded.settings.character)
        for volley, listed in fight.volleys.items():
            characters += listed.settings.characters
            if listed.settings.turn_guns:
                leaders[volley] = [gun.object for gun in listed.guns if gun.object]
        fighters = gather_family_meshes(list(set(characters)))
        sampler = Sampler.over_time(
            [*objects, *fighters],
            undo,
            leaders=leaders,
            released=[override.owner for override in gather_path_overrides()],
            fighters=fighters,
            trusts_still=trusts_still,
        )
        if not self._earlier:
            sampler.start_hashing()
        self._lays_constraints = any(leaders.values())
        return sampler

    def _generate_job(self, are_guarded: bool) -> Job[None]:
        """Generate the lists whose settings ask for new ones.

        An unguarded volley is aimed at the shields where playback shows them, with other volleys'
        guards on. A guarded one is aimed at the artist's own poses, and the guard then follows it.
        """
        fight = self._fight
        for volley, listed in fight.volleys.items():
            guarded = fight.list_guarded_characters(volley)
            if bool(guarded) != are_guarded or not needs_new_list(volley, listed, guarded):
                continue
            self._replaced |= {
                (volley, each.number) for each in listed.shots if each.origin == GENERATED
            }
            fight.volleys[volley], warnings = yield from generate_shots_job(
                volley, listed, self._sampler, guarded, self._tries.rejected
            )
            fight.warnings += warnings
            self._generated.append(volley)
            # The shots are new, so forget which shield met each of the old ones.
            for guard, met in fight.met.items():
                fight.met[guard] = {key: met[key] for key in met if key not in self._replaced}

    def _sample_job(self) -> Job[Samples]:
        """Read the rigs, shields and guns on every frame that a shot or a guard may need."""
        volleys = self._fight.volleys
        self._spans = {volley: listed.span for volley, listed in volleys.items()}
        ranges = list(self._spans.values())
        objects = []
        guns = []
        for listed in volleys.values():
            objects += [*listed.settings.characters, *listed.targets]
            guns += listed.guns
        for playing in self._playing:
            guarded = playing.guarded
            objects += [*guarded.moved_objects, *guarded.volumes.values()]
            frames = guarded.widen_frames(find_guarded_frames(guarded.settings, self._spans))
            ranges.append(playing.widen_frames(frames))
        ends = [end for frames in ranges for end in (frames[0], frames[-1])]
        samples = Samples(find_spanning_frames(ends) if ends else range(0), objects, guns)

        def read_holds(_row: int, depsgraph: Depsgraph) -> None:
            for guarded in self._guarded.values():
                guarded.holds.read_frame(depsgraph)

        yield from samples.read_job(self._sampler.posers, also_read=read_holds)
        return samples

    def _aim_shots(self, samples: Samples) -> list[Aims]:
        """Find which blocks are held, and aim all shots as if those had not been touched."""
        volleys = self._fight.volleys
        anchored = samples
        for playing in self._playing:
            handed_back = self._handed_back.get(playing.guarded.settings.character, ())
            playing.compare(samples, volleys, self._replaced, handed_back)
            anchored = playing.anchor_shots(anchored)
        return [
            Aims(volley, each.settings, each.shots, anchored) for volley, each in volleys.items()
        ]

    def _raise_arms(self, aims: list[Aims], samples: Samples) -> None:
        """Note the shots that each guard's character fires, and start them from its raised hand."""
        for guard, guarded in self._guarded.items():
            if guarded.anatomy and guarded.is_lively:
                self._firings[guard] = raise_arms(guarded.anatomy, aims, samples)

    def _build_groups(self, flights: list[VolleyShots]) -> list[Group]:
        spans = {shots.volley: shots.find_frames(self._spans[shots.volley]) for shots in flights}
        groups = self._fight.build_groups(spans)
        self._sampler.patrols_every_frame = any(group.search.is_thorough for group in groups)
        return groups

    def _choose_hashed(self, groups: list[Group]) -> tuple[list[Object], range]:
        """Return the objects and frames to hash. A note leaves the hashes of the last solve."""
        if self._earlier:
            return [], range(0)
        times = [obj[BREAK_FRAME] for obj in self._watched if BREAK_FRAME in obj]
        ranges = [span_groups(groups)] if groups else []
        ranges += [find_guarded_frames(guard, self._spans) for guard in self._fight.guards.values()]
        times += [end for frames in ranges for end in (frames[0], frames[-1])]
        # A note may move a shot to the end of its volley's frames, and its bolt flies on as it
        # fades. The record must know where the scenery is for that long.
        times += [span[-1] + 2 * get_fade_frames() for span in self._spans.values()]
        frames = find_spanning_frames(times) if times else range(0)
        return gather_hashed(self._watched), frames

    def _hash_job(self, hashed: list[Object], frames: range) -> Job[None]:
        yield from self._sampler.hash_job(frames, self._sampler.number_objects(hashed))
        self._sampler.posers.restore_frame()

    def _plan_guards_job(
        self, samples: Samples, aims: list[Aims], flights: list[VolleyShots], groups: list[Group]
    ) -> Job[dict[Object, GuardPlan]]:
        """Plan all guards on one rough sweep of the unguarded characters."""
        if not self._guarded:
            return {}
        probes = {
            guard: build_probe(guarded, groups)
            for guard, guarded in self._guarded.items()
            if guarded.settings.blocks
        }
        shields = {shield for guarded in self._guarded.values() for shield in guarded.volumes}
        earlier = Earlier(self._earlier["trial"]) if self._earlier else None
        trial = yield from sweep_unguarded_job(
            self._sampler, list(probes.values()), groups, flights, shields, earlier
        )
        self._record["trial"] = pack_found(trial) if flights else {}
        aimed = [
            hit for each in aims for hit in each.list_threats(find_damage(groups, each.volley))
        ]
        plans = {}
        for number, playing in enumerate(self._playing):
            section = f"guard {number}"
            arrays = self._earlier[section] if self._earlier else {}
            measured = arrays["proportions"].tolist() if arrays else ()
            met = self._fight.met.get(playing.guard, {})
            firings = self._firings.get(playing.guard, {})
            probe = probes.get(playing.guard)
            plan = plan_guard(
                playing.guarded, met, samples, trial, probe, aimed, firings, measured, playing.held
            )
            following = playing.follow_plan_job(plan, self._sampler.posers, arrays)
            readings = yield from scale_progress_job(following, 1, 1)
            plans[playing.guard] = playing.keep_hands(plan, met)
            self._record[section] = {"proportions": np.array(plan.proportions, float), **readings}
            yield 1.0
        return plans

    def _sweep_job(
        self, samples: Samples, aims: list[Aims], groups: list[Group]
    ) -> Job[tuple[Found, dict[Object, Array]]]:
        """Sweep with the new constraints on, so that it sees what playback will show.

        Also returns the frames on which each guard and each volley moves something differently.
        """
        sampler = self._sampler
        self._recall.keep_unguarded()
        with ExitStack() as undo:
            helpers = [helper for each in self._playing for helper in each.add_constraints()]
            undo.callback(remove_guard_helpers, helpers)
            undo.callback(sampler.posers.restore_frame)
            moved = {obj for guarded in self._guarded.values() for obj in guarded.moved_objects}
            yield from scale_progress_job(read_ends_job(aims, moved, sampler.posers), 0, 0.1)
            for playing in self._playing:
                yield from scale_progress_job(
                    playing.land_shots_job(aims, sampler.posers), 0.1, 0.1
                )
            gun_helpers = turn_guns(aims)
            undo.callback(remove_guard_helpers, gun_helpers)
            undo.callback(sampler.posers.restore_frame)
            if helpers or gun_helpers:
                sampler.forget_followers()

            traces = {playing.guard: playing.trace() for playing in self._playing}
            traces |= {each.volley: trace_guns(each, samples.frames) for each in aims}
            changed = self._recall.find_changed_frames(traces)
            flights = [each.build_flights() for each in aims]
            for playing in self._playing:
                following = playing.follow_unsearched_job(sampler, groups, flights)
                yield from scale_progress_job(following, 0.1, 0.1)
            if not groups:
                return Found.build_empty(), changed
            groups = self._follow_flights(groups, flights)
            earlier = self._recall.recall_guarded(changed)
            sweeping = sweep_job(sampler, groups, flights, earlier=earlier)
            found = yield from scale_progress_job(sweeping, 0.1, 1)
        self._record["sweep"] = pack_found(found) if flights else {}
        return mark_breaks(found), changed

    def _follow_flights(self, groups: list[Group], flights: list[VolleyShots]) -> list[Group]:
        """Return the groups for the final flights, and keep those in the record."""
        spans = {shots.volley: shots.find_frames(self._spans[shots.volley]) for shots in flights}
        for number, shots in enumerate(flights):
            frames = spans[shots.volley]
            ends = np.array([frames[0], frames[-1]])
            self._record[f"volley {number}"] = {**shots.pack(), "frames": ends}
        of_volleys = {group.holder: group.frames for group in groups if group.holder in spans}
        if of_volleys == spans:
            return groups
        return self._fight.build_groups(spans)
