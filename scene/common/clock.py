"""Change the frame to sample a scene, and leave the artist's frame and caches as they were."""

import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any, Self

import bpy
from bpy.types import Depsgraph, Scene

from ...errors import n_
from .animation import UnkeyedValues
from .choices import MOST_FRAMES, require_within
from .data import set_if_changed, set_temporarily
from .jobs import Job, run_job
from .simulations import empty_cache, find_unbaked_simulations


class Clock:
    """Goes to any time and shows what playback from the start would. Use it in `with`.

    Afterwards the frame is back, with the changes that were not keyed, and simulations hold what
    playback would have left. Time Stretching is off meanwhile, so frames are those of the keys.
    """

    def __init__(self, last: float) -> None:
        """Refuse at once if too many frames must be simulated to get as far as `last`."""
        scene = bpy.context.scene
        self._scene = scene
        self._playhead = scene.frame_current + scene.frame_subframe
        self._simulations = find_unbaked_simulations()
        self._time = self._playhead
        self._simulated_until = -math.inf
        # Simulations must get as far as the playhead too, or going back to it would be a jump.
        self.list_run_up_frames(math.ceil(max(last, scene.frame_current_final)) + 1)
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        scene = self._scene
        # The callbacks run in reverse order.
        undo = self._undo
        undo.callback(bpy.context.view_layer.update)
        undo.callback(UnkeyedValues().restore)
        # Markers switch cameras.
        undo.callback(set_if_changed, scene, "camera", scene.camera)
        for simulation in self._simulations:
            if getattr(simulation.owner, "use_simulation_cache", True) is False:
                set_temporarily(undo, simulation.owner, "use_simulation_cache", True)
            empty_cache(simulation)
        undo.callback(self._jump, self._playhead)
        undo.callback(set_if_changed, scene.render, "frame_map_new", scene.render.frame_map_new)
        undo.callback(self._simulate_to, scene.frame_current_final)
        set_if_changed(scene.render, "frame_map_new", scene.render.frame_map_old)
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def go_to(self, time: float) -> Depsgraph:
        """Evaluate the scene at this time, after any simulation up to it. Return its depsgraph."""
        if self._simulate_to(time) != time:
            self._jump(time)
        return bpy.context.evaluated_depsgraph_get()

    def list_run_up_frames(self, before: float) -> list[int]:
        """Return the frames that are still to be simulated before that time.

        A job that goes to each in turn can show its progress.
        """
        frames = set[int]()
        for simulation in self._simulations:
            first = max(simulation.first, self._simulated_until + 1)
            span = range(int(first), min(simulation.last + 1, math.ceil(before)))
            way_out = n_("bake the simulations, or start them later")
            require_within(len(span), MOST_FRAMES, n_("frames of simulation"), way_out)
            frames.update(span)
        return sorted(frames)

    def _simulate_to(self, time: float) -> int | None:
        """Step the simulations up to this time. Return the last frame stepped to, if any."""
        frame = None
        for frame in self.list_run_up_frames(math.ceil(time) + 1):
            # Cloth simulates a frame only straight after it has shown the one before.
            previous = frame - 1
            if self._simulated_until == previous and self._time != previous:
                self._jump(previous)
            self._simulated_until = frame
            self._jump(frame)
        return frame

    def _jump(self, time: float) -> None:
        self._time = time
        set_time(self._scene, time)


def set_time(scene: Scene, time: float) -> None:
    """Have Blender evaluate a scene at any time. No other code changes the frame to sample it."""
    scene.frame_set(math.floor(time), subframe=time % 1)


def refresh_frame() -> None:
    """Evaluate the current frame again, as a change of frame would, with the same camera."""
    scene = bpy.context.scene
    camera = scene.camera
    set_time(scene, scene.frame_current + scene.frame_subframe)
    set_if_changed(scene, "camera", camera)


def walk_frames_job(frames: Sequence[float], visit: Callable[[float, Depsgraph], Any]) -> Job[None]:
    """Go to each of these rising frames with a `Clock`, and call `visit` there."""
    with Clock(frames[-1]) as clock:
        run_up_frames = clock.list_run_up_frames(frames[0])
        all_frames = [*run_up_frames, *frames]
        for index, frame in enumerate(all_frames):
            depsgraph = clock.go_to(frame)
            if index >= len(run_up_frames):
                visit(frame, depsgraph)
            yield (index + 1) / len(all_frames)


def has_changes_between(first: int, last: int, read: Callable[[Depsgraph], bytes]) -> bool:
    """Return whether `read` gives different answers on a few frames from `first` to `last`."""
    if first >= last:
        return False
    # The gaps are uneven, so that they fall in with no cycle of the animation.
    frames = {round(first + (last - first) * (step / 7) ** 2) for step in range(8)}
    answers = set()
    run_job(walk_frames_job(sorted(frames), lambda _, depsgraph: answers.add(read(depsgraph))))
    return len(answers) > 1
