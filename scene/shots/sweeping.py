"""One pass over the timeline, in which shots and targets are read and swept against each other."""

from contextlib import ExitStack
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object

from ...errors import n_
from ...solvers.checks import Array
from ..blender.unkeyed import UnkeyedValues
from ..model.choices import Response
from ..model.limits import MOST_SHOT_FRAMES, require_within
from ..reading.ranges import frame_range
from ..reading.timeline import Clock, Job
from ..reading.visibility import Visibility
from ..targets.kinds import by_kind
from ..targets.obstacles import Parts
from .clearing import suspend_responses
from .courses import Courses
from .flares import FlareTracks
from .gathering import Volley
from .moments import Moment, Stepper
from .search import Rules, Search

_REHEARSAL_SHARE = 0.2
"""Of the progress, where there is a rehearsal."""


@dataclass(frozen=True)
class Sweep:
    volley: Volley
    parts: Parts
    strikes: Array
    courses: Courses
    saw_motion: bool


def sweeping(
    given: list[Object],
    targets: list[Object],
    frames: range,
    substeps: int,
    rules: Rules,
    tracks: FlareTracks,
) -> Job[Sweep]:
    """It leaves the scene as it was, earlier responses included."""
    responds = rules.response != Response.PASS
    scene = bpy.context.scene
    # Beyond the search, a replay must still show its particles, and what stuck must ride on.
    shown = (
        frame_range((), min(frames[0], scene.frame_start), max(frames[-1], scene.frame_end))
        if responds
        else frames
    )
    with ExitStack() as undo:
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        suspend_responses(undo)
        volley = Volley(given, responds, undo)
        clock = undo.enter_context(Clock(shown[-1] + 1))
        begun = yield from _rehearsing(volley, clock, shown)
        require_within(
            volley.count * len(frames),
            MOST_SHOT_FRAMES,
            n_("frames of shots"),
            n_("use fewer shots, or a shorter range"),
        )

        parts, search = Parts(), Search(volley, rules)
        watches = [
            (kind.watch(parts), Visibility(objects)) for kind, objects in by_kind(targets).items()
        ]

        def read_at(time: float) -> Moment:
            depsgraph, obstacles = clock.go_to(time), {}
            for watch, visibility in watches:
                obstacles |= watch(visibility.shown(), depsgraph)
            return Moment(time, volley.read(time, depsgraph), obstacles)

        stepper = Stepper(read_at, volley.can_jump(), parts)
        times = (frames[0] + np.arange((len(frames) - 1) * substeps + 1) / substeps).tolist()
        moment = read_at(times[0])
        yield begun
        for done, time in enumerate(times[1:], start=2):
            earlier, moment = moment, read_at(time)
            for step in stepper.steps(earlier, moment, search.flying):
                tracks.add(search.advance(step))
            tracks.follow(moment)
            yield begun + (1 - begun) * done / len(times)
        if search.riders.are_any():
            for step in range(1, (shown[-1] - frames[-1]) * substeps + 1):
                search.ride(read_at(frames[-1] + step / substeps))
                yield 1.0
    return Sweep(volley, parts, search.strikes(), search.courses(shown[-1] + 1), stepper.saw_motion)


def _rehearsing(volley: Volley, clock: Clock, frames: range) -> Job[float]:
    """Plays the whole frames first, as simulations give subframes only from their caches.

    Returns the progress so far.
    """
    kinds = volley.rehearsing()
    wanted = range(frames[0] - 1, frames[-1] + 2) if kinds else range(0)
    everything = sorted({*clock.run_up(frames[-1] + 2), *wanted})
    for done, frame in enumerate(everything, start=1):
        depsgraph = clock.go_to(frame)
        for shots in kinds if frame in wanted else ():
            shots.rehearse(frame, depsgraph)
        yield _REHEARSAL_SHARE * done / len(everything)
    volley.settle()
    return _REHEARSAL_SHARE if everything else 0.0
