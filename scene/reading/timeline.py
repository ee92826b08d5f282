"""Walking the timeline, as jobs that can be watched and cancelled, and leaving it as it was."""

import math
from collections import deque
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from typing import Any, Self, TypeVar

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Depsgraph

from ...errors import n_
from ...solvers.checks import Array
from ...solvers.vectors import runs
from ..blender.drivers import drivers_of
from ..blender.temporary import set_if_changed, set_until
from ..blender.unkeyed import UnkeyedValues, animated_blocks
from ..blender.wording import listed
from ..model.limits import MOST_FRAMES, require_within
from .simulations import forget, unbaked_simulations

T = TypeVar("T")
Job = Generator[float, None, T]
"""Yields its progress from 0 to 1 and returns its result. Closing it early changes nothing."""


def finish(job: Job[T], on_progress: Callable[[float], Any] = bool) -> T:
    try:
        while True:
            on_progress(next(job))
    except StopIteration as done:
        return done.value
    finally:
        job.close()


def part_of(job: Job[T], start: float, end: float) -> Job[T]:
    """The job, with its progress running from `start` to `end`."""
    with closing(job):
        try:
            while True:
                yield start + (end - start) * next(job)
        except StopIteration as done:
            return done.value


class Clock:
    """Goes to any time and shows what playback from the start would. Use it in `with`.

    Afterwards the frame is back, with the changes that were not keyed, and simulations hold what
    playback would have left. Time Stretching is off meanwhile, so frames are those of the keys.
    """

    def __init__(self, last: float) -> None:
        self._scene = scene = bpy.context.scene
        self._now = scene.frame_current + scene.frame_subframe
        self._simulations = unbaked_simulations()
        # They must get as far as the playhead too, or going back to it would be a jump.
        stop = math.ceil(max(last, scene.frame_current_final)) + 1
        spans = {range(sim.first, min(sim.last + 1, stop)) for sim in self._simulations}
        require_within(
            max(map(len, spans), default=0),
            MOST_FRAMES,
            n_("frames of simulation"),
            n_("bake the simulations, or start them later"),
        )
        self.to_simulate = deque(sorted(set().union(*spans)))
        """The frames that simulations have not been stepped to yet."""
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        scene, undo = self._scene, self._undo
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        # Markers switch cameras.
        undo.callback(set_if_changed, scene, "camera", scene.camera)
        for simulation in self._simulations:
            if getattr(simulation.owner, "use_simulation_cache", True) is False:
                set_until(undo, simulation.owner, "use_simulation_cache", True)
            forget(simulation)
        undo.callback(self._jump, self._now)
        undo.callback(set_if_changed, scene.render, "frame_map_new", scene.render.frame_map_new)
        undo.callback(self._simulate_to, scene.frame_current_final)
        set_if_changed(scene.render, "frame_map_new", scene.render.frame_map_old)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def go_to(self, time: float) -> Depsgraph:
        if self._simulate_to(time) != time:
            self._jump(time)
        return bpy.context.evaluated_depsgraph_get()

    def run_up(self, before: float) -> list[int]:
        """The frames to simulate before that time. Going to each in turn lets a job be watched."""
        return [frame for frame in self.to_simulate if frame < before]

    def _simulate_to(self, time: float) -> int | None:
        """Returns the last frame that it stepped to."""
        frame = None
        while self.to_simulate and self.to_simulate[0] <= math.ceil(time):
            frame = self.to_simulate.popleft()
            self._jump(frame)
        return frame

    def _jump(self, time: float) -> None:
        self._scene.frame_set(math.floor(time), subframe=time % 1)


def walk(frames: Sequence[float], visit: Callable[[float, Depsgraph], Any]) -> Job[None]:
    """Calls `visit` on each frame, in rising order, with a `Clock`."""
    with Clock(frames[-1]) as clock:
        run_up = clock.run_up(frames[0])
        for done, frame in enumerate([*run_up, *frames]):
            depsgraph = clock.go_to(frame)
            if done >= len(run_up):
                visit(frame, depsgraph)
            yield (done + 1) / (len(run_up) + len(frames))


def seen_at(frame: float) -> float:
    """The frame of the timeline that shows keys which stand on `frame`, under Time Stretching."""
    render = bpy.context.scene.render
    return frame * render.frame_map_new / render.frame_map_old


def blocked_drivers() -> list[str]:
    """A warning if Blender would not run some Python drivers, so that their motion is missing."""
    owners = [
        block.name
        for block in (animated_blocks() if bpy.app.autoexec_fail else ())
        if any(
            not curve.driver.is_simple_expression and not curve.driver.is_valid
            for curve in drivers_of(block)
        )
    ]
    if not owners:
        return []
    return [
        rpt_("The Python drivers of {} did not run: allow scripts in this file").format(
            listed(sorted(owners))
        )
    ]


def spans(frames: Sequence[int], chosen: Array) -> list[tuple[int, int]]:
    """The first and last frame of each run of chosen frames."""
    return [(frames[first], frames[stop - 1]) for first, stop in runs(chosen)]
