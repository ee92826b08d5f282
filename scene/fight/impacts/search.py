"""One pass over the timeline, in which shots and targets are read and swept against each other."""

from collections.abc import Callable, Container, Iterable, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import n_
from ....solvers.checks import require_number
from ....solvers.wear import DamageEvent
from ...common.choices import DEFAULT_SUBSTEPS, MOST_SHOT_FRAMES, require_within
from ...common.lookup import deduplicate, frames_per_second
from ...common.metadata import is_artists
from ...common.timeline import Clock, Job, Updates, frames_spanning, scale_progress
from ..projectiles.base import Shots
from ..projectiles.gather import ShotSet
from .charges import Charges
from .found import Found, Impact
from .groups import Group, Precedence
from .obstacles import Obstacle
from .responses import Sweeper
from .steps import Moment, Step, Stepper, Whirls
from .targets import TargetReader

_REHEARSAL_SHARE = 0.2
"""Of the progress, where there is a rehearsal."""


def sweeping(
    groups: Sequence[Group],
    planned: Iterable[Shots] = (),
    spared: Container[Object] = (),
    watch: Callable[[float, Depsgraph, list[Obstacle]], None] = lambda *_: None,
    roughly: bool = False,
) -> Job[Found]:
    """All the groups' shots together, in time order. It leaves the scene as it was.

    `planned` are the volleys' shots. Shields that are `spared` never break. `watch` is called on
    each whole frame, with the artist's meshes as they were read. `roughly` is enough for a plan:
    all moves straight from frame to frame.
    """
    scene = bpy.context.scene
    frames = shown = frames_spanning(
        end for group in groups for end in (group.frames[0], group.frames[-1])
    )
    substeps = max(group.search.substeps for group in groups)
    given = deduplicate(obj for group in groups for obj in group.shots)
    if blocked := {obj for group in groups if group.search.blocks for obj in group.shots}:
        # Beyond the sweep, a replay must still show its particles, and what stuck must ride on.
        shown = frames_spanning([frames[0], frames[-1], scene.frame_start, scene.frame_end])
    with ExitStack() as undo:
        shots = ShotSet(given, blocked, planned, undo)
        everything = dict.fromkeys(obj for group in groups for obj in group.targets)
        targets = TargetReader(list(everything), Updates(undo))
        clock = undo.enter_context(Clock(shown[-1] + 1))
        begun = yield from _rehearsing(shots, clock, shown)
        way_out = n_("use fewer shots, or a shorter range")
        require_within(shots.count * len(frames), MOST_SHOT_FRAMES, n_("frames of shots"), way_out)

        def read_at(time: float, resplit: bool = False) -> Moment:
            depsgraph = clock.go_to(time)
            obstacles = targets.read(depsgraph, resplit)
            if not time % 1 and time <= frames[-1]:
                owners = targets.parts.owners
                watch(time, depsgraph, [o for p, o in obstacles.items() if is_artists(owners[p])])
            return Moment(time, shots.read(time, depsgraph), obstacles)

        rules = Precedence(groups, shots, targets.parts)
        blows = shots.for_each(partial(blow_of, groups)).reshape(-1, 4)
        blows[:, 1] = np.where(np.isnan(own := shots.damages()), blows[:, 1], own)
        sweeper = Sweeper(shots, targets, rules, Charges(blows, targets.parts.owners, spared))
        stepper = Stepper(read_at, shots.can_jump(), targets.parts)
        exactly = _sweeping_frames(sweeper, stepper, frames, substeps)
        yield from scale_progress(
            _skimming(sweeper, stepper, frames) if roughly else exactly, begun, 1
        )
        beyond = frames[-1] + np.arange(1, (shown[-1] - frames[-1]) * substeps + 1) / substeps
        for time in filter(sweeper.spots.are_wanted, beyond.tolist()):
            sweeper.spots.follow(read_at(time))
            yield 1.0
    rows = sweeper.impacts()
    rows = rows[np.lexsort((rows["shot"], rows["time"]))]
    return Found(
        groups=groups,
        frames=frames,
        shots=shots,
        members=rules.members,
        blows=blows,
        rows=rows,
        covers=np.concatenate(sweeper.covers)[rows["number"]],
        impacts=tuple(_public(row, shots, groups, targets.parts.owners) for row in rows),
        trails=sweeper.spots.trails(),
        paths=sweeper.paths(shown[-1] + 1),
        gone=sweeper.gone,
        turned_away=frozenset(sweeper.turned_away),
        wedged=tuple(sweeper.wedged),
        saw_motion=stepper.saw_motion and shots.count > 0,
    )


def blow_of(groups: Sequence[Group], shot: Object) -> DamageEvent:
    """At frame 0. It is that of the shot's first group that does damage."""
    own = [group.search for group in groups if shot in group.shots]
    search = next((search for search in own if search.damage), own[0])
    damage = shot.get("damage", search.damage)
    require_number(f'damage of "{shot.name}"', damage, at_least=0)
    second = frames_per_second()
    return DamageEvent(0.0, damage, search.recharge / second, search.recharge_delay * second)


def _sweeping_frames(sweeper: Sweeper, stepper: Stepper, frames: range, substeps: int) -> Job[None]:
    """Frame by frame, with substeps only where they can change the answer."""
    end = stepper.read_at(frames[0], True)
    whirls = Whirls(stepper.read_at)
    yield 0.0
    for done, frame in enumerate(frames[1:]):
        start = end
        end = stepper.read_at(frame, substeps == 1)
        whole = Step(start, end, np.zeros(len(sweeper.flying), bool), set())
        needed = whirls.substeps(whole, sweeper.moves) if substeps > 1 else 0
        # Whoever asks for more than usual gets them on every frame.
        if not needed and substeps <= DEFAULT_SUBSTEPS and sweeper.takes_whole(whole):
            stepper.skip(whole)
            yield (done + 1) / (len(frames) - 1)
            continue
        count = max(needed, substeps)
        for number in range(1, count + 1):
            share = number / count
            moment = end if share == 1 else stepper.read_at(frame - 1 + share, number == 1)
            for step in stepper.steps(start, moment, sweeper.flying):
                sweeper.advance(step)
            start = moment
            yield (done + share) / (len(frames) - 1)


def _skimming(sweeper: Sweeper, stepper: Stepper, frames: range) -> Job[None]:
    moments = (stepper.read_at(frame, False) for frame in frames)
    for done, (start, end) in enumerate(pairwise(moments)):
        for step in stepper.steps(start, end, sweeper.flying):
            sweeper.advance(step)
        yield done / len(frames)


def _rehearsing(shots: ShotSet, clock: Clock, frames: range) -> Job[float]:
    """Plays the whole frames first, as simulations give subframes only from their caches.

    Returns the progress so far.
    """
    kinds = shots.rehearsing()
    wanted = range(frames[0] - 1, frames[-1] + 2) if kinds else range(0)
    everything = sorted({*clock.run_up(frames[-1] + 2), *wanted})
    for done, frame in enumerate(everything, start=1):
        depsgraph = clock.go_to(frame)
        for kind in kinds if frame in wanted else ():
            kind.rehearse(frame, depsgraph)
        yield _REHEARSAL_SHARE * done / len(everything)
    shots.settle()
    return _REHEARSAL_SHARE if everything else 0.0


def _public(row: Any, shots: ShotSet, groups: Sequence[Group], owners: list[Object]) -> Impact:
    shot = shots.shot(int(row["shot"]))
    target = owners[row["part"]]
    return Impact(
        shot.object,
        target,
        groups[row["group"]].kinds[target],
        float(row["time"]),
        row["point"].copy(),
        row["normal"].copy(),
        shot.index,
        shot.name,
        row["velocity"] * frames_per_second(),
        float(row["size"]),
        local=row["local"].copy(),
        local_normal=row["local_normal"].copy(),
    )
