"""Walking the timeline, as jobs that can be watched and cancelled, and leaving it as it was."""

import math
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_number
from ...solvers.vectors import runs
from ..blender.arrays import read
from .characters import ancestors, character_of

T = TypeVar("T")
Job = Generator[float, None, T]
"""Yields its progress from 0 to 1 and returns its result. Closing it early changes nothing."""

_LAST_FRAME = 1_048_574
"""Blender stays on this frame when asked for a later one."""
_CHANNELS = {"location": 3, "rotation_euler": 3, "rotation_quaternion": 4, "scale": 3}


def finish(job: Job[T], on_progress: Callable[[float], Any] = bool) -> T:
    try:
        while True:
            on_progress(next(job))
    except StopIteration as done:
        return done.value
    finally:
        job.close()


def walk(times: Sequence[float], visit: Callable[[float, Depsgraph], Any]) -> Job[None]:
    """Calls `visit` at each time, in rising order, then puts the frame and the pose back."""
    run_up = _simulation_frames(times)
    with time_restored():
        for done, time in enumerate([*run_up, *times]):
            _go_to(time)
            if done >= len(run_up):
                visit(time, bpy.context.evaluated_depsgraph_get())
            yield (done + 1) / (len(run_up) + len(times))


def _simulation_frames(times: Sequence[float]) -> range:
    """Rigid bodies advance only by whole frames from their start; subframes come from the cache."""
    world = bpy.context.scene.rigidbody_world
    if not world or not world.enabled or world.point_cache.is_baked:
        return range(0)
    last = times[-1] if any(time % 1 for time in times) else times[0] - 1
    return range(world.point_cache.frame_start, math.ceil(last) + 1)


@contextmanager
def time_restored() -> Iterator[None]:
    """Restores the frame, and any posing that was not keyed, which a change of frame discards.

    Time Stretching is off meanwhile, so that a frame is the one on which keys stand.
    """
    scene = bpy.context.scene
    now, stretched = scene.frame_current + scene.frame_subframe, scene.render.frame_map_new
    groups = [scene.objects, *(obj.pose.bones for obj in scene.objects if obj.pose)]
    poses = [
        (group, name, read(group, name, width))
        for group in groups
        for name, width in _CHANNELS.items()
    ]
    try:
        _stretch_to(scene.render.frame_map_old)
        yield
    finally:
        _stretch_to(stretched)
        _go_to(now)
        for group, name, before in poses:
            moved = (read(group, name, _CHANNELS[name]) != before).any(axis=1)
            for index in np.flatnonzero(moved).tolist():
                setattr(group[index], name, before[index])
        bpy.context.view_layer.update()


def _go_to(time: float) -> None:
    bpy.context.scene.frame_set(math.floor(time), subframe=time % 1)


def _stretch_to(length: int) -> None:
    render = bpy.context.scene.render
    # Setting it makes Blender evaluate the whole scene again.
    if render.frame_map_new != length:
        render.frame_map_new = length


def frame_range(objects: Iterable[Object], start: int | None, end: int | None) -> range:
    """The frames from `start` to `end`. Either defaults to the animation of `objects`."""
    scene = bpy.context.scene
    # An imported clip leaves the scene at 1-250, so the scene's range is only the last resort.
    first, last = animated_range(objects) or (scene.frame_start, scene.frame_end)
    return _checked_range(first if start is None else start, last if end is None else end)


def _checked_range(start: int, end: int) -> range:
    for name, frame in (("frame_start", start), ("frame_end", end)):
        require_number(name, frame, at_least=-_LAST_FRAME, at_most=_LAST_FRAME)
    if end < start:
        raise ShieldCastError(
            n_("The range ends at frame {}, before its start {}: swap them"), end, start
        )
    return range(int(start), int(end) + 1)


def animated_range(objects: Iterable[Object]) -> tuple[int, int] | None:
    """The first and the last frame on which anything moves them; None if nothing does."""
    scene = bpy.context.scene
    movers = {o for obj in objects for o in (obj, character_of(obj), *ancestors(obj))}
    ends = []
    for obj in movers:
        if obj.rigid_body and obj.rigid_body.type == "ACTIVE":
            ends += [scene.frame_start, scene.frame_end]
        for block in (obj, getattr(obj.data, "shape_keys", None)):
            if animation := block and block.animation_data:
                ends += animation.action.frame_range[:] if animation.action else ()
                tracks = [track for track in animation.nla_tracks if not track.mute]
                strips = [strip for track in tracks for strip in track.strips if not strip.mute]
                ends += [end for strip in strips for end in (strip.frame_start, strip.frame_end)]
    if not ends or min(ends) == max(ends):
        return None
    return math.floor(min(ends) + 1e-3), math.ceil(max(ends) - 1e-3)


def spans(frames: Sequence[int], chosen: Array) -> list[tuple[int, int]]:
    """The first and last frame of each run of chosen frames."""
    return [(frames[first], frames[stop - 1]) for first, stop in runs(chosen)]
