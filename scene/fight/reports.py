"""What a solve tells the artist and the script: of the whole fight, or of one part of it."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import bpy
from bpy.types import Object

from ...solvers.sweep.rules import MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP
from ...solvers.sweep.selection import select_groups
from ..common.lookup import as_objects, deduplicate, format_count, format_names, rpt_
from ..common.values import Outcome
from .guard.plan import GuardPlan
from .guard.shortfalls import Unblocked, warn_about_unblocked
from .impacts.found import Found, Impact, format_body_name
from .impacts.settings import BODY
from .projectiles.base import Shot, format_shot_name
from .settings import Fight
from .volley.aim import Aims, explain_stopped_shots
from .volley.defences import Defence
from .volley.failures import explain_failed_defences


@dataclass(frozen=True, kw_only=True)
class Impacts(Outcome):
    """Says what became of some shots."""

    frames: range
    impacts: tuple[Impact, ...]
    """They are in order of time. If there are flares, `results` has one for each."""
    missed: tuple[Object, ...]
    """The objects that met nothing, and the emitters of which no shot did."""
    missed_shots: tuple[Shot, ...] = ()
    """Every shot that met nothing, particles and points too."""
    blind_spots: tuple[str, ...] = ()
    """The warnings which say that the search could not see the motion."""

    @property
    def reached_body(self) -> list[Object]:
        """The shot's object for each impact on the body."""
        return [impact.projectile for impact in self.impacts if impact.kind == "BODY"]


@dataclass(frozen=True, kw_only=True)
class Volley(Impacts):
    """Says what became of a volley's shots. Its `results` hold the volley's own object."""

    shots: Object
    """That object, as `find_impacts`, `guard`, `update` and `remove` take it."""


@dataclass(frozen=True, kw_only=True)
class Guarded(Outcome):
    """Says what a guard blocks. Its `results` hold the guard's object, which has the slider."""

    unblocked: tuple[Unblocked, ...]
    """The shots that still reach the body, each with its `frame` and the `reason`."""
    searches: dict[str, Impacts]
    """What the volleys and searches of these shots now find, by their names."""
    blind_spots: tuple[str, ...]
    """The warnings which say that the motion could not be seen."""


def gather_warnings(
    all_aims: Sequence[Aims], plans: Mapping[Object, GuardPlan], found: Found
) -> list[str]:
    """Return the warnings about shots that did not go as they were meant to."""
    warnings = []
    impacts = found.group_by_shot()
    blocked = {key for plan in plans.values() for key in plan.met}
    for aims in all_aims:
        names_by_reason = defaultdict(list)
        for number, reason in explain_stopped_shots(aims, impacts, blocked).items():
            names_by_reason[reason].append(format_shot_name(aims.volley.name, number))
        for reason, names in names_by_reason.items():
            warnings.append(rpt_("Not on its spot: {}, as {}").format(format_names(names), reason))
    for plan in plans.values():
        warnings += [*plan.warnings, *warn_about_unblocked(plan.unblocked)]
    for name, (defence, reason) in explain_failed_defences(
        all_aims, plans.values(), impacts
    ).items():
        text = rpt_('"{}" is not met with the defence {}, as {}')
        warnings.append(text.format(name, rpt_(defence.label), reason))
    turned_away = [found.shots.get_shot(number).name for number in found.turned_away]
    if turned_away:
        text = rpt_("Not deflected: {}, as what it is sent at is behind its shield")
        warnings.append(text.format(format_names(turned_away)))
    wedged = [found.shots.get_shot(number).name for number in found.wedged]
    if wedged:
        text = rpt_(
            "{} stuck at the limit of {:,} bounces, or {} in one substep: "
            "end ricochets sooner, or raise Substeps"
        )
        warnings.append(text.format(format_names(wedged), MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP))
    return warnings


@dataclass(frozen=True)
class Solved:
    """Holds a fight that was solved and stored, from which each command takes its own report."""

    fight: Fight
    plans: Mapping[Object, GuardPlan]
    found: Found
    flares: Mapping[int, Object]
    """The flare of each impact that has one, by the impact's row."""
    warnings: list[str]
    """Every report has these, as any command may have changed any part of the fight."""
    remark: str = ""

    def report_holder(self, holder: Object) -> Outcome:
        """Return the report on a volley, a search or a guard, or else that on the whole fight."""
        if holder in self.fight.volleys:
            return self.report_volley(holder)
        if holder in self.fight.searches:
            return self.report_group(holder)
        if holder in self.plans:
            return self.report_guard(holder)
        return self.report_fight()

    def report_fight(self) -> Impacts:
        """Return what became of all the fight's shots."""
        return self._report_groups(range(len(self.found.groups)), self.found.frames)

    def report_group(self, holder: Object) -> Impacts:
        """Return what became of the shots of one volley or search."""
        groups = self.found.groups
        indices = [index for index, group in enumerate(groups) if group.holder == holder]
        # A holder that the solve dropped has no group, and so no shots to report on.
        first = indices[0] if indices else 0
        return self._report_groups(indices, groups[first].frames)

    def report_volley(self, volley: Object) -> Volley:
        """Return how many shots a volley fired, and what became of them."""
        listed = self.fight.volleys[volley]
        outcome = self.report_group(volley)
        fired = len({hit.name for hit in outcome.impacts}) + len(outcome.missed_shots)
        summary = rpt_("Fired {} from {}").format(
            format_count(fired, "shot"), format_count(len(listed.guns), "gun")
        )
        outcome = replace(outcome, results=(volley,), summary=summary)
        last_frame = bpy.context.scene.frame_end
        late = sum(shot.frame > last_frame + 1 for shot in listed.shots)
        if late:
            text = rpt_("{} would land after the scene ends at frame {}: lengthen it to see them")
            outcome = outcome.with_warnings(text.format(format_count(late, "shot"), last_frame))
        return Volley(**vars(self._add_remarks(outcome)), shots=volley)

    def report_guard(self, guard: Object) -> Guarded:
        """Return how many shots a guard blocks, and which it does not."""
        plan = self.plans[guard]
        shots = set(as_objects(self.fight.guards[guard].shots))
        searches = {}
        for group in self.found.groups:
            if group.holder and not shots.isdisjoint(group.shots):
                searches[group.search.name] = self.report_group(group.holder)
        summary = rpt_("Guarded against {:,} of {} at the body").format(
            plan.threats - len(plan.unblocked), format_count(plan.threats, "shot")
        )
        return Guarded(
            (guard,),
            summary,
            (*self.warnings, *plan.blind_spots),
            unblocked=plan.unblocked,
            searches=searches,
            blind_spots=plan.blind_spots,
        )

    def _report_groups(self, indices: Sequence[int], frames: range) -> Impacts:
        """Return what became of the shots of the groups with these indices."""
        found = self.found
        selection = select_groups(indices, found.members, found.covers, found.rows["shot"])
        impacts = tuple(found.impacts[row] for row in selection.impacts)
        flares = tuple(self.flares[row] for row in selection.impacts if row in self.flares)
        missed_shots = tuple(found.shots.get_shot(number) for number in selection.missed_shots)
        with_impacts = {impact.projectile for impact in impacts}
        missed = [shot.object for shot in missed_shots if shot.object not in with_impacts]
        blind_spots = found.warn_about_blind_spots(frames)
        summary = rpt_("Found {} from {}").format(
            format_count(len(impacts), "impact"), format_count(len(selection.shots), "shot")
        )
        outcome = Impacts(
            flares,
            summary,
            (
                *_warn_about_body_hits(impacts, self._name_taken_shots()),
                *self.warnings,
                *blind_spots,
            ),
            frames=frames,
            impacts=impacts,
            missed=tuple(deduplicate(missed)),
            missed_shots=missed_shots,
            blind_spots=blind_spots,
        )
        return self._add_remarks(outcome)

    def _name_taken_shots(self) -> set[str]:
        """Return the names of the shots that the director wants to hit the body."""
        names = set()
        for volley, listed in self.fight.volleys.items():
            for shot in listed.shots:
                if shot.defence == Defence.TAKE.number:
                    names.add(format_shot_name(volley.name, shot.number))
        return names

    def _add_remarks(self, outcome: Impacts) -> Impacts:
        """Return the outcome with the number of breaks in its summary."""
        breaks = sum(impact.broke for impact in outcome.impacts)
        if breaks:
            remark = rpt_("Shields broke {}").format(format_count(breaks, "time"))
            outcome = outcome.with_remark(remark)
        return outcome


def _warn_about_body_hits(impacts: Iterable[Impact], meant: Container[str]) -> list[str]:
    """Return a warning for each body that was hit, with the names of the shots not `meant` to."""
    names_by_body = defaultdict(list)
    for impact in impacts:
        if impact.kind == BODY and impact.name not in meant:
            names_by_body[format_body_name(impact)].append(impact.name)
    return [
        rpt_("Reached {}: {}").format(body, format_names(deduplicate(names)))
        for body, names in names_by_body.items()
    ]
