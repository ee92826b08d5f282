"""When and where shots meet a shield, a volume or a posed mesh, and what becomes of them."""

from collections import defaultdict
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import ID, Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import by_name, counted, listed, require_editable, translated
from ..core.choices import MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP
from ..core.options import option, optional, with_options
from ..core.stamps import Role, objects_with, stamp_of
from ..core.timeline import Job, finish
from ..core.values import Outcome
from ..fight.outputs import clear_outputs, longest_trail, outputs_suspended, write_outputs
from ..shots.base import Shot
from ..wear.charges import Wearing
from ..wear.output import gaps_seen_by, set_wear, with_breaks_marked, worn_shields
from ..wear.state import BLOW, CUE, Wear
from .found import Found, Impact, body_name
from .recipe import BODY, Search, require_name
from .records import records_of, search_in
from .search import setting_of, sweeping

_MOST_ROUNDS = 32


@dataclass(frozen=True, kw_only=True)
class Impacts(Outcome):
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


def finding_impacts(search: Search) -> Job[Impacts]:
    # Nothing is written until the last frame is swept, so cancelling has nothing to undo.
    found = yield from searching(search)
    outcome = reported(found, write_outputs(found))
    again, warnings = settle_wear()
    return again.get(search.name, outcome).warned(*warnings)


def settle_wear() -> tuple[dict[str, Impacts], list[str]]:
    """Searches that strike one shield depend on when it breaks. Each round settles a break."""
    again: dict[str, Impacts] = {}
    failed: dict[str, str] = {}
    for _ in range(_MOST_ROUNDS):
        stale = [
            n for n, record in _records().items() if n not in failed and _saw_other_gaps(record)
        ]
        if not stale:
            return again, list(failed.values())
        try:
            found = finish(searching(search_in(_records()[stale[0]])))
            again[stale[0]] = reported(found, write_outputs(found))
        except ShieldCastError as error:
            failed[stale[0]] = rpt_("The impacts were not found again. {}").format(
                translated(error)
            )
    return again, [rpt_("The searches still disagree on when a shield breaks: press Update")]


def _saw_other_gaps(record: ID) -> bool:
    notes = stamp_of(record)
    return "gaps" in notes and notes["gaps"] != gaps_seen_by(notes["shields"].values())


def searching(search: Search) -> Job[Found]:
    setting = setting_of(search)
    for obj in setting.shots if search.blocks else ():
        require_editable(obj)
    with outputs_suspended():
        found = yield from sweeping(
            search, setting, longest_trail(search), wearing=Wearing([search])
        )
    return with_breaks_marked(found)


def reported(found: Found, written: Outcome) -> Impacts:
    shots = found.shots
    struck = {impact.projectile for impact in found.impacts}
    numbers = np.setdiff1d(np.arange(shots.count), found.rows["shot"])
    missed = tuple(map(shots.shot, numbers.tolist()))
    summary = rpt_("Found {} from {}")
    return Impacts(
        written.results,
        summary.format(counted(len(found.impacts), "impact"), counted(shots.count, "shot")),
        (*_warnings(found), *written.warnings, *found.blind_spots),
        frames=found.frames,
        impacts=found.impacts,
        missed=tuple(dict.fromkeys(shot.object for shot in missed if shot.object not in struck)),
        missed_shots=missed,
        blind_spots=found.blind_spots,
    ).noted(written.summary)


@with_options
def updating_impacts(name: str = option("", "Name", "The search to run again")) -> Job[Impacts]:
    """Run the stored search of this name again."""
    return (yield from finding_impacts(search_in(by_name(_records(), name, n_("search")))))


@with_options
def clear_impacts(
    name: str | None = optional("", "Name", "The search to clear; if left out, all"),
) -> Outcome:
    """Put the shots back on their own paths, and remove all that the search of this name left.

    None clears every search.
    """
    records = _records()
    flares = objects_with(Role.FLARE)
    if name is not None:
        require_name(name)
        records = {name: by_name(records, name, n_("search"))} if name or name in records else {}
    count = sum(len(record.vertices) for record in records.values())
    # Format 1 has only flares, and they have no name.
    names = {name} if name is not None else {"", *records}
    let_go = [warning for each in names for warning in clear_outputs(each)]
    count = count or len(flares) - len(objects_with(Role.FLARE))
    for shield in () if _records() else worn_shields():
        shield.pop(CUE, None)
        set_wear(shield, Wear(np.empty(0, BLOW)))
    _, warnings = settle_wear()
    return Outcome((), rpt_("Cleared {}").format(counted(count, "impact")), (*let_go, *warnings))


def _records() -> dict[str, bpy.types.Mesh]:
    return records_of(bpy.context.scene)


def _warnings(found: Found) -> tuple[str, ...]:
    wedged = [found.shots.shot(number).name for number in found.wedged]
    reached = defaultdict(dict)
    for impact in (impact for impact in found.impacts if impact.kind == BODY):
        reached[body_name(found, impact)][impact.name] = None
    warnings = [
        rpt_("Reached {}: {}").format(name, listed(list(shots))) for name, shots in reached.items()
    ]
    if wedged:
        warnings.append(
            rpt_(
                "{} stuck at the limit of {:,} bounces, or {} in one substep: "
                "end ricochets sooner, or raise Substeps"
            ).format(listed(wedged), MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP)
        )
    return tuple(warnings)
