"""Running the sweep for some groups: gathering their shots, and naming what was found."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ....errors import n_
from ....solvers.checks import Array
from ....solvers.sweep.changes import Change, describe_shots, find_untouched_job, renumber
from ....solvers.sweep.impacts import Swept
from ....solvers.sweep.rules import ShotTable
from ....solvers.sweep.sweep import SceneShotsNeededError, Sweep
from ...common.animation import find_all_constraints_to
from ...common.choices import MOST_SHOT_FRAMES, require_within
from ...common.guard_constraints import gather_guard_helpers
from ...common.jobs import Job, scale_progress_job
from ...common.lookup import deduplicate
from ...common.metadata import is_artists
from ...common.timeline import find_spanning_frames
from ..projectiles.base import Shot, Shots
from ..projectiles.gather import ShotSet
from ..projectiles.remembered import RememberedShots
from ..sampling.hashing import ShotHashes
from ..sampling.sampler import Sampler
from .found import Found, build_found
from .groups import Group, span_groups
from .rules import tabulate_rules, tabulate_shots

_REHEARSAL_SHARE = 0.2
"""Of the progress, where there is a rehearsal."""
_NO_INDEX = -(2**31)


class Earlier(NamedTuple):
    """What the same sweep found in the last solve, for a note to keep where it can."""

    arrays: Mapping[str, Array]
    """As `pack_found` gave them."""
    changes: Sequence[Change] = ()
    """Which targets have moved since, and when."""


def sweep_job(
    sampler: Sampler,
    groups: Sequence[Group],
    planned: Iterable[Shots] = (),
    *,
    spared: Container[Object] = (),
    is_rough: bool = False,
    earlier: Earlier | None = None,
) -> Job[Found]:
    """Sweep all the groups' shots together. It leaves the scene as it was.

    `planned` are the volleys' shots. Shields that are `spared` never break. In a rough sweep all
    moves straight from frame to frame, which is enough for a plan.
    """
    planned = list(planned)
    given = deduplicate(obj for group in groups for obj in group.shots)
    blocked = {obj for group in groups if group.search.blocks for obj in group.shots}
    shown = _list_shown_frames(groups)

    def sweep_shots_job(shots: ShotSet) -> Job[Found]:
        table = tabulate_shots(groups, shots)
        # A shield that broke in the earlier sweep must be checked even if nothing wears it now.
        may_break = bool(earlier or table.damage[:, 1].any())
        rules = tabulate_rules(groups, sampler, may_break, spared)
        rules = rules._replace(is_rough=is_rough)
        count = shots.count * len(span_groups(groups))
        way_out = n_("use fewer shots, or a shorter range")
        require_within(count, MOST_SHOT_FRAMES, n_("frames of shots"), way_out)
        hashes = None
        if shots.scene_count and not earlier:
            hashes = ShotHashes(list(filter(is_artists, given)), shown, {})
            constraints = find_all_constraints_to(gather_guard_helpers())
            sampler.shot_hashes[any(each.enabled for _, each in constraints)] = hashes
        sampler.follow_shots(shots, hashes)
        sampler.last_frame = shown[-1]
        for _ in sampler.posers.real.run_up_job(shown[-1] + 2) if shots.needs_poses else ():
            yield 0.0
        sweep = Sweep(sampler, sampler if shots.scene_count else None, table, rules)
        described = describe_shots(table, rules)
        saw_motion = False
        if earlier:
            swept, is_known, before = _recall_sweep(earlier.arrays, shots, sampler.objects)
            is_kept = yield from find_untouched_job(
                sampler, table, swept, (described, before), earlier.changes
            )
            is_kept[: shots.scene_count] = False
            sweep.keep(swept, is_kept & is_known)
            saw_motion = bool(earlier.arrays["saw_motion"])
        swept = yield from sweep.run_job(shown[-1])
        sampler.posers.restore_frame()
        saw_motion = saw_motion or sweep.saw_motion or sampler.has_seen_motion()
        return build_found(
            groups, shots, table, swept, sampler.objects, shown[-1] + 1, saw_motion, described
        )

    with ExitStack() as undo:
        remembered = _recall_shots(earlier.arrays, planned) if earlier else None
        if remembered:
            try:
                return (yield from sweep_shots_job(remembered))
            except SceneShotsNeededError:
                # The note reaches one of the artist's own shots, so those are read after all.
                pass
        shots = ShotSet(given, blocked, planned, undo)
        undo.callback(sampler.posers.restore_frame)
        begun = yield from _rehearse_job(shots, sampler, shown)
        return (yield from scale_progress_job(sweep_shots_job(shots), begun, 1))


def hash_shots_job(sampler: Sampler, stored: ShotHashes) -> Job[ShotHashes]:
    """Read the artist's own shots as a sweep did, and return their hashes on the same frames."""
    hashes = stored._replace(by_frame={})
    with ExitStack() as undo:
        shots = ShotSet(stored.objects, set(), [], undo)
        undo.callback(sampler.posers.restore_frame)
        yield from _rehearse_job(shots, sampler, stored.rehearsed)
        sampler.follow_shots(shots, hashes)
        undo.callback(sampler.follow_shots, ShotSet([], set(), [], undo))
        for _ in sampler.posers.real.run_up_job(stored.rehearsed[-1] + 2):
            yield 0.0
        for frame in stored.by_frame if shots.scene_count else ():
            sampler.shots_at(frame)
            yield 1.0
    return hashes


def pack_found(found: Found) -> dict[str, Array]:
    """Return what a sweep found as plain arrays, which know objects only by their names."""
    shots = [found.shots.get_shot(number) for number in range(found.shots.count)]
    return {
        **found.swept._asdict(),
        "described": found.described,
        "saw_motion": np.array(found.saw_motion),
        "targets": np.array([obj.name for obj in found.targets], str),
        "owners": np.array([shot.object.name for shot in shots], str),
        "indices": np.array([_NO_INDEX if s.index is None else s.index for s in shots], np.int64),
        "names": np.array([shot.name for shot in shots], str),
        "lives": found.shots.get_lives(),
    }


def recall_found(
    arrays: Mapping[str, Array], groups: Sequence[Group], planned: Sequence[Shots]
) -> Found | None:
    """Return what `pack_found` stored, with no sweep; or None if one of its objects is gone."""
    shots = _recall_shots(arrays, planned)
    if not shots:
        return None
    targets = deduplicate(obj for group in groups for obj in group.targets)
    swept, is_known, described = _recall_sweep(arrays, shots, targets)
    if not is_known.all():
        return None
    table: ShotTable = tabulate_shots(groups, shots)
    end = _list_shown_frames(groups)[-1] + 1
    saw_motion = bool(arrays["saw_motion"])
    return build_found(groups, shots, table, swept, targets, end, saw_motion, described)


def _list_shown_frames(groups: Sequence[Group]) -> range:
    """Beyond the sweep, a replay must still show its particles, and what stuck must ride on."""
    frames = span_groups(groups)
    scene = bpy.context.scene
    if not any(group.search.blocks for group in groups):
        return frames
    return find_spanning_frames([frames[0], frames[-1], scene.frame_start, scene.frame_end])


def _recall_shots(arrays: Mapping[str, Array], planned: Sequence[Shots]) -> ShotSet | None:
    """Return the `planned` shots, after the artist's own as they were; None if one is gone."""
    objects = bpy.context.scene.objects
    owners = {name: objects.get(name) for name in set(arrays["owners"].tolist())}
    if not all(owners.values()):
        return None
    rows = []
    own_shots = []
    columns = [arrays[key].tolist() for key in ("owners", "indices", "names")]
    for row, (owner_name, index, name) in enumerate(zip(*columns, strict=True)):
        owner = owners[owner_name]
        if owner and is_artists(owner):
            rows.append(row)
            own_shots.append(Shot(owner, None if index == _NO_INDEX else index, name))
    remembered = RememberedShots(own_shots, arrays["lives"][rows])
    shots = ShotSet([], set(), [remembered, *planned], ExitStack())
    shots.settle()
    return shots


def _recall_sweep(
    arrays: Mapping[str, Array], shots: ShotSet, targets: Sequence[Object]
) -> tuple[Swept, Array, Array]:
    """Return the earlier sweep in today's numbers, the shots that it has, and their description."""
    shot_rows = {name: row for row, name in enumerate(arrays["names"].tolist())}
    names = [shots.get_shot(number).name for number in range(shots.count)]
    sources = np.array([shot_rows.get(name, -1) for name in names], int)
    numbers = {obj.name: number for number, obj in enumerate(targets)}
    today = np.array([numbers.get(name, -1) for name in arrays["targets"].tolist()], int)
    swept, is_known = renumber(Swept(*[arrays[key] for key in Swept._fields]), sources, today)
    # The row of zeros is for shots that are new.
    return swept, is_known, np.pad(arrays["described"], [(0, 1), (0, 0)])[sources]


def _rehearse_job(shots: ShotSet, sampler: Sampler, frames: range) -> Job[float]:
    """Play the whole frames for the kinds of shot that need that. Returns the progress so far."""
    kinds = shots.list_kinds_to_rehearse()
    poser = sampler.posers.real
    rehearsed = range(frames[0] - 1, frames[-1] + 2) if kinds else range(0)
    for done, frame in enumerate(rehearsed, start=1):
        for _ in poser.run_up_job(frame):
            yield _REHEARSAL_SHARE * (done - 1) / len(rehearsed)
        depsgraph = poser.go_to(frame)
        for kind in kinds:
            kind.rehearse(frame, depsgraph)
        yield _REHEARSAL_SHARE * done / len(rehearsed)
    shots.settle()
    return _REHEARSAL_SHARE if kinds else 0.0
