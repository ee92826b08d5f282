"""What a solve tells the artist and the script: of the whole fight, or of one part of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.sweep.rules import MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP
from ..common.lookup import as_objects, format_count, format_names, rpt_
from ..common.values import Outcome
from .guard.plan import GuardPlan, Unblocked
from .impacts.found import Found, Impact, body_name
from .impacts.settings import BODY
from .projectiles.base import Shot, numbered
from .settings import Fight
from .volley.aim import Aims, remarks_on


@dataclass(frozen=True, kw_only=True)
class Impacts(Outcome):
    """What became of some shots."""

    frames: range
    impacts: tuple[Impact, ...]
    """In order of time. If there are flares, `results` has one for each."""
    missed: tuple[Object, ...]
    """The objects that met nothing, and the emitters of which no shot did."""
    missed_shots: tuple[Shot, ...] = ()
    """Every shot that met nothing, particles and points too."""
    blind_spots: tuple[str, ...] = ()
    """The warnings which say that the search could not see the motion."""

    @property
    def reached_body(self) -> list[Object]:
        return [impact.projectile for impact in self.impacts if impact.kind == "BODY"]


@dataclass(frozen=True, kw_only=True)
class Volley(Impacts):
    """Its `results` hold the volley's own object."""

    shots: Object
    """That object, as `find_impacts`, `guard`, `update` and `remove` take it."""


@dataclass(frozen=True, kw_only=True)
class Guarded(Outcome):
    """Its `results` hold the guard's own object, which has the slider."""

    unblocked: tuple[Unblocked, ...]
    """The shots that still reach the body, each with its `frame` and the `reason`."""
    searches: dict[str, Impacts]
    """What the volleys and searches of these shots now find, by their names."""
    blind_spots: tuple[str, ...]
    """The warnings which say that the motion could not be seen."""


def gather_warnings(
    all_aims: Iterable[Aims], plans: Mapping[Object, GuardPlan], found: Found
) -> list[str]:
    """Return the warnings about shots that did not go as they were meant to."""
    warnings = []
    impacts = found.by_shot()
    for aims in all_aims:
        remarks = remarks_on(aims, impacts)
        reasons = {numbered(aims.volley.name, number): why for number, why in remarks.items()}
        warnings += _by_reason(rpt_("Not on its spot: {}, as {}"), reasons)
    for plan in plans.values():
        warnings += plan.warnings
    turned_away = [found.shots.shot(number).name for number in found.turned_away]
    if turned_away:
        text = rpt_("Not deflected: {}, as what it is sent at is behind its shield")
        warnings.append(text.format(format_names(turned_away)))
    wedged = [found.shots.shot(number).name for number in found.wedged]
    if wedged:
        text = rpt_(
            "{} stuck at the limit of {:,} bounces, or {} in one substep: "
            "end ricochets sooner, or raise Substeps"
        )
        warnings.append(text.format(format_names(wedged), MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP))
    return warnings


@dataclass(frozen=True)
class Solved:
    """A fight that was solved and stored, from which each command takes its own report."""

    fight: Fight
    plans: Mapping[Object, GuardPlan]
    found: Found
    flares: Mapping[int, Object]
    warnings: list[str]
    """Those that any command gives, as it may have changed any part of the fight."""
    remark: str

    def of(self, holder: Object) -> Outcome:
        if holder in self.fight.volleys:
            return self.of_volley(holder)
        if holder in self.fight.searches:
            return self.of_group(holder)
        return self.of_guard(holder) if holder in self.plans else self.whole()

    def whole(self) -> Impacts:
        return self._of(np.ones(len(self.found.groups), bool), self.found.frames)

    def of_group(self, holder: Object) -> Impacts:
        chosen = np.array([group.holder == holder for group in self.found.groups])
        return self._of(chosen, self.found.groups[int(chosen.argmax())].frames)

    def of_volley(self, volley: Object) -> Volley:
        own = self.fight.volleys[volley]
        outcome = self.of_group(volley)
        fired = len({hit.name for hit in outcome.impacts}) + len(outcome.missed_shots)
        summary = rpt_("Fired {} from {}").format(
            format_count(fired, "shot"), format_count(len(own.guns), "gun")
        )
        outcome = replace(outcome, results=(volley,), summary=summary)
        last = bpy.context.scene.frame_end
        if late := [shot for shot in own.shots if shot.frame > last + 1]:
            text = rpt_("{} land after the scene ends at frame {}: lengthen it to see them")
            outcome = outcome.with_warnings(text.format(format_count(len(late), "shot"), last))
        return Volley(**vars(self._noted(outcome)), shots=volley)

    def of_guard(self, guard: Object) -> Guarded:
        plan = self.plans[guard]
        shots = set(as_objects(self.fight.guards[guard].shots))
        groups = [g for g in self.found.groups if shots.intersection(g.shots)]
        summary = rpt_("Guarded against {:,} of {} at the body")
        return Guarded(
            (guard,),
            summary.format(plan.threats - len(plan.unblocked), format_count(plan.threats, "shot")),
            (*self.warnings, *plan.blind_spots),
            unblocked=plan.unblocked,
            searches={g.search.name: self.of_group(g.holder) for g in groups if g.holder},
            blind_spots=plan.blind_spots,
        )

    def _of(self, groups: Array, frames: range) -> Impacts:
        found = self.found
        places = np.flatnonzero(found.covers[:, groups].any(axis=1)).tolist()
        impacts = tuple(found.impacts[place] for place in places)
        shots = np.flatnonzero(found.members[:, groups].any(axis=1))
        missed = tuple(
            map(found.shots.shot, np.setdiff1d(shots, found.rows["shot"][places]).tolist())
        )
        blind_spots = found.blind_spots(frames)
        struck = {impact.projectile for impact in impacts}
        reached = defaultdict(dict)
        for impact in (impact for impact in impacts if impact.kind == BODY):
            reached[body_name(impact)][impact.name] = None
        warnings = [
            rpt_("Reached {}: {}").format(name, format_names(list(own)))
            for name, own in reached.items()
        ]
        summary = rpt_("Found {} from {}")
        outcome = Impacts(
            tuple(self.flares[place] for place in places if place in self.flares),
            summary.format(format_count(len(impacts), "impact"), format_count(len(shots), "shot")),
            (*warnings, *self.warnings, *blind_spots),
            frames=frames,
            impacts=impacts,
            missed=tuple(
                dict.fromkeys(shot.object for shot in missed if shot.object not in struck)
            ),
            missed_shots=missed,
            blind_spots=blind_spots,
        )
        return self._noted(outcome)

    def _noted(self, outcome: Impacts) -> Impacts:
        if breaks := sum(impact.broke for impact in outcome.impacts):
            outcome = outcome.with_remark(
                rpt_("Shields broke {}").format(format_count(breaks, "time"))
            )
        return outcome.with_remark(self.remark)


def _by_reason(template: str, reasons: Mapping[str, str]) -> list[str]:
    names = defaultdict(list)
    for name, reason in reasons.items():
        names[reason].append(name)
    return [template.format(format_names(own), reason) for reason, own in names.items()]
