"""One pass over the timeline, in which shots and targets are read and swept against each other."""

from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import n_
from ...solvers.checks import Array
from ..blender.lookup import frames_per_second
from ..core.changes import checksum_of
from ..core.choices import (
    DEFAULT_SUBSTEPS,
    MOST_SAMPLES,
    MOST_SHOT_FRAMES,
    Response,
    require_within,
)
from ..core.timeline import (
    Clock,
    Job,
    Updates,
    animated_range,
    blocked_drivers,
    frame_range,
    part_of,
)
from ..guard.layers import all_layers
from ..shots.base import Shots
from ..shots.gather import ShotSet, shot_objects
from ..wear.charges import Wearing
from .found import Found, Impact
from .recipe import Search
from .responses import Sweeper
from .steps import Moment, Step, Stepper
from .targets import TargetReader, targets_of

_REHEARSAL_SHARE = 0.2
"""Of the progress, where there is a rehearsal."""


class Setting(NamedTuple):
    """What a search takes in, as the scene is now."""

    shots: list[Object]
    targets: list[Object]
    frames: range

    def checksum(self) -> str:
        scene = bpy.context.scene
        return checksum_of(
            [*self.shots, *self.targets, *all_layers()],
            self.frames,
            scene.frame_start,
            scene.frame_end,
        )


def setting_of(search: Search) -> Setting:
    shots = shot_objects(search.projectiles)
    targets = targets_of(search, shots)
    # The shots' animation if all have one; else the scene's range.
    moving = all(animated_range([obj]) for obj in shots if obj.parent not in shots)
    frames = frame_range(shots if moving else (), search.frame_start, search.frame_end)
    if search.frame_end is None and Response.BOUNCE in search.responses:
        # A shot flies on after its own keys end.
        frames = frame_range((), frames[0], max(frames[-1], bpy.context.scene.frame_end))
    way_out = n_("use fewer substeps, or a shorter range")
    require_within(len(frames) * search.substeps, MOST_SAMPLES, n_("samples"), way_out)
    return Setting(shots, targets, frames)


def sweeping(
    search: Search,
    setting: Setting,
    trail: float = 0,
    planned: Shots | None = None,
    wearing: Wearing | None = None,
) -> Job[Found]:
    """It leaves the scene as it was. Struck spots are followed for `trail` frames.

    `planned` are shots that are not in the scene yet. Without `wearing`, no shield breaks.
    """
    scene = bpy.context.scene
    frames = setting.frames
    substeps = search.substeps
    shown = frames
    if search.blocks:
        # Beyond the search, a replay must still show its particles, and what stuck must ride on.
        shown = frame_range((), min(frames[0], scene.frame_start), max(frames[-1], scene.frame_end))
    with ExitStack() as undo:
        shots = ShotSet(setting.shots, search.blocks, undo, planned)
        targets = TargetReader(setting.targets, search.body, Updates(undo))
        clock = undo.enter_context(Clock(shown[-1] + 1))
        begun = yield from _rehearsing(shots, clock, shown)
        way_out = n_("use fewer shots, or a shorter range")
        require_within(shots.count * len(frames), MOST_SHOT_FRAMES, n_("frames of shots"), way_out)

        def read_at(time: float, resplit: bool = False) -> Moment:
            depsgraph = clock.go_to(time)
            return Moment(time, shots.read(time, depsgraph), targets.read(depsgraph, resplit))

        sweeper = Sweeper(shots, targets, search, trail, wearing)
        stepper = Stepper(read_at, shots.can_jump(), targets.parts)
        yield from part_of(_sweeping_frames(sweeper, stepper, frames, substeps), begun, 1)
        beyond = frames[-1] + np.arange(1, (shown[-1] - frames[-1]) * substeps + 1) / substeps
        for time in filter(sweeper.spots.are_wanted, beyond.tolist()):
            sweeper.spots.follow(read_at(time))
            yield 1.0
    rows = sweeper.impacts()
    rows = rows[np.lexsort((rows["shot"], rows["time"]))]
    impacts = tuple(_public(row, shots, targets) for row in rows)
    paths = sweeper.paths(shown[-1] + 1)
    blind_spots = _blind_spots(frames, bool(shots.count) and stepper.saw_motion)
    return Found(
        search,
        frames,
        shots,
        rows,
        impacts,
        sweeper.spots.trails(),
        paths,
        sweeper.gone,
        tuple(sweeper.wedged),
        blind_spots,
    )


def _sweeping_frames(sweeper: Sweeper, stepper: Stepper, frames: range, substeps: int) -> Job[None]:
    """Frame by frame, with substeps only where they can change the answer."""
    end = stepper.read_at(frames[0], True)
    yield 0.0
    for done, frame in enumerate(frames[1:]):
        start = end
        end = stepper.read_at(frame, substeps == 1)
        whole = Step(start, end, np.zeros(len(sweeper.flying), bool), set())
        # Whoever asks for more than usual has motion that whole frames do not show.
        if substeps <= DEFAULT_SUBSTEPS and sweeper.takes_whole(whole):
            stepper.skip(whole)
            yield (done + 1) / (len(frames) - 1)
            continue
        for count in range(1, substeps + 1):
            share = count / substeps
            moment = end if share == 1 else stepper.read_at(frame - 1 + share, count == 1)
            for step in stepper.steps(start, moment, sweeper.flying):
                sweeper.advance(step)
            start = moment
            yield (done + share) / (len(frames) - 1)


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


def _public(row: Array, shots: ShotSet, targets: TargetReader) -> Impact:
    shot = shots.shot(int(row["shot"]))
    part = int(row["part"])
    return Impact(
        shot.object,
        targets.parts.owners[part],
        targets.kind_of(part),
        float(row["time"]),
        row["point"].copy(),
        row["normal"].copy(),
        shot.index,
        shot.name,
        row["velocity"] * frames_per_second(),
        float(row["size"]),
    )


def _blind_spots(frames: range, saw_motion: bool) -> tuple[str, ...]:
    if len(frames) == 1:
        return (rpt_("One frame holds no motion: search a range of frames"),)
    still = rpt_("Nothing moved on frames {}-{}: check the shots and the range")
    return (*([] if saw_motion else [still.format(frames[0], frames[-1])]), *blocked_drivers())
