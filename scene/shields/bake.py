"""The Bake command, which solves results in one pass over the timeline and keys their motion."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_choice, require_number
from ...solvers.orientation import remove_flips, to_quaternions
from ...solvers.vectors import find_last_true, find_runs
from ..common.animation import MOTION_PATHS, find_animated_paths
from ..common.changes import compute_checksum
from ..common.choices import MOST_BAKED_POSES, MOST_SMOOTHING, OnMiss, require_within
from ..common.clock import walk_frames_job
from ..common.data import batch_discards
from ..common.guard_constraints import suspend_guard_constraints
from ..common.jobs import Job
from ..common.lookup import Objects, format_spans, rpt_
from ..common.options import FRAME_END, FRAME_START, option, with_options
from ..common.timeline import find_moving_range, warn_about_blocked_drivers
from ..common.values import Outcome, Poses, format_result_count
from ..rigs.sources import RayReader
from .motion import Keyed, ResultSettings
from .older_results import compute_comparable_checksum
from .pins import read_pin_poses
from .settings import group_by_target, read_editable_settings
from .switching import require_free_to_move, switch_motion
from .target import FrameByFrame, Track

Spans = list[tuple[int, int]]
"""Ranges of frames, each as its first and its last."""
_ADJUSTMENT_PATHS = {'["offset"]', '["roll"]', "scale"}


@dataclass(frozen=True)
class BakeNotes:
    """The frame ranges of one result that deserve a look."""

    missed: Spans
    on_cap: Spans
    outside: Spans


@dataclass(frozen=True, kw_only=True)
class Baked(Outcome):
    """What a bake wrote."""

    frames: range
    notes: tuple[BakeNotes, ...]
    """One for each of `results`."""


@with_options
def bake_job(
    results: Objects,
    *,
    frame_start: int | None = FRAME_START,
    frame_end: int | None = FRAME_END,
    smoothing: float = option(
        0,
        "Smoothing",
        "Steady shields on a volume over this many frames to each side",
        min=0,
        max=MOST_SMOOTHING,
        soft_max=24,
    ),
    on_miss: str = option(
        OnMiss.HOLD, "On a Miss", "What it does on frames where its ray hits nothing"
    ),
) -> Job[Baked]:
    """Solve results on every frame, and write their motion as keys.

    The frames default to the animation of the sources and the targets. `smoothing` steadies
    shields on a volume over that many frames to each side. Where a ray misses, `on_miss` holds
    the last hit (HOLD) or scales the result to nothing (HIDE).
    """
    settings_by_result = read_editable_settings(results)
    require_number("smoothing", smoothing, at_least=0, at_most=MOST_SMOOTHING)
    require_choice("on_miss", on_miss, list(OnMiss))
    moving_objects = []
    for settings in settings_by_result.values():
        moving_objects += settings.list_members()
    frames = find_moving_range(moving_objects, frame_start, frame_end)
    require_within(
        len(settings_by_result) * len(frames),
        MOST_BAKED_POSES,
        n_("poses"),
        n_("bake fewer objects or frames at a time"),
    )
    for result, settings in settings_by_result.items():
        paths = MOTION_PATHS
        if settings.bend or settings.reach or on_miss == OnMiss.HIDE:
            paths = paths | {"delta_scale"}
        require_free_to_move(result, settings, paths)
    solver = BakeSolver(settings_by_result, smoothing)

    # Nothing is written until every frame is solved, so cancelling has nothing to undo.
    # A guard's constraints go on acting over the keys, so their effect must not be baked in.
    with suspend_guard_constraints():
        yield from walk_frames_job(frames, lambda _, depsgraph: solver.sample(depsgraph))

    poses_by_result = solver.poses()
    if not any(poses.hit.any() for poses in poses_by_result.values()):
        raise ShieldCastError(
            n_("Nothing was hit on any frame from {} to {}: check the aim"), frames[0], frames[-1]
        )
    cached_checksum = cache(compute_checksum)
    with batch_discards():
        for result, poses in poses_by_result.items():
            if not poses.hit.any():
                continue
            settings = settings_by_result[result]
            keyed = Keyed(
                resumes=settings.motion.unbaked,
                made_for=cached_checksum(tuple(settings.list_members())),
                smoothing=float(smoothing),
                on_miss=on_miss,
                frames=frames,
                to_write=solver.channels(result, poses, on_miss),
            )
            switch_motion(result, settings, keyed)
    bpy.context.view_layer.update()
    return _build_report(poses_by_result, frames)


def is_bake_stale(settings: ResultSettings) -> bool:
    """Return whether the animation that a result follows was edited since the result was baked."""
    stored = getattr(settings.motion, "made_for", "")
    return stored != compute_comparable_checksum(stored, settings.list_members())


class BakeSolver:
    """Solves results over a range of frames, and changes nothing in the scene.

    Call `sample` on each frame. Then ask for the poses, and for the values to key from them.
    """

    def __init__(
        self, settings_by_result: Mapping[Object, ResultSettings], smoothing: float
    ) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self._settings = settings_by_result
        self._tracks: dict[tuple[Object, ...], Track] = {}
        for target, group in group_by_target(settings_by_result).items():
            if target:
                track = target.track(RayReader(group.values(), depsgraph), smoothing)
            else:
                track = FrameByFrame(partial(read_pin_poses, list(group.values())))
            self._tracks[tuple(group)] = track
        # Blender does not move a source while keys hide it in viewports, so its rays miss then.
        self._is_source_posed = {
            settings.source.object: [] for settings in settings_by_result.values()
        }
        # Offset, roll and width may be keyed, and then the poses must follow them.
        self._keyed_adjustments = {
            result: []
            for result in settings_by_result
            if find_animated_paths(result) & _ADJUSTMENT_PATHS
        }

    def sample(self, depsgraph: Depsgraph) -> None:
        """Read the current frame."""
        for track in self._tracks.values():
            track.sample(depsgraph)
        for source_object, flags in self._is_source_posed.items():
            flags.append(not (source_object and source_object.hide_viewport))
        for result, samples in self._keyed_adjustments.items():
            samples.append(_read_adjustments(result.evaluated_get(depsgraph)))

    def poses(self) -> dict[Object, Poses]:
        """Return each result's poses, with a row for each frame that was sampled."""
        poses_by_result = {}
        for results, track in self._tracks.items():
            for result, poses in zip(results, track.poses(), strict=True):
                settings = self._settings[result]
                if not settings.motion.pin:
                    is_source_posed = self._is_source_posed[settings.source.object]
                    poses = poses.make_beams(settings.reach)
                    poses = replace(poses, hit=poses.hit & is_source_posed)
                poses_by_result[result] = poses
        return poses_by_result

    def channels(self, result: Object, poses: Poses, on_miss: str) -> dict[str, Array]:
        """Return the (frames, components) values to key for a result, by data path."""
        settings = self._settings[result]
        adjustments = self._keyed_adjustments.get(result) or [_read_adjustments(result)]
        offset, roll, width = np.transpose(adjustments)
        # Frames that missed take the pose of the last hit.
        held = poses[find_last_true(poses.hit)]
        if not settings.motion.pin:
            held = replace(held, rotation=remove_flips(held.rotation, held.up))
        held = held.lift_and_roll(offset, roll)
        channels = {"location": held.location, "rotation_quaternion": to_quaternions(held.rotation)}

        # The delta scale hides and flattens, which leaves the scale to the artist.
        delta_scale = np.ones_like(held.location)
        if settings.bend:
            delta_scale[:, 2] = held.depth(settings.bend, width)
        if settings.reach:
            delta_scale[:, 2] = held.length
        if on_miss == OnMiss.HIDE:
            delta_scale[~poses.hit] = 0
        if settings.reach or (delta_scale != 1).any():
            channels["delta_scale"] = delta_scale
        return channels


def _read_adjustments(result: Object) -> tuple[float, float, float]:
    """Return the offset, the roll and the width that the artist has given a result."""
    return result.get("offset", 0.0), result.get("roll", 0.0), result.scale.x


def _build_report(poses_by_result: dict[Object, Poses], frames: range) -> Baked:
    """Return a bake's outcome, with a warning for each result that has frames to look at."""
    notes = []
    warnings = []
    for result, poses in poses_by_result.items():
        note = BakeNotes(
            missed=_find_spans(~poses.hit, frames),
            on_cap=_find_spans(poses.on_cap, frames),
            outside=_find_spans(poses.outside, frames),
        )
        notes.append(note)
        remarks = _format_remarks(note)
        if remarks:
            warnings.append(f'"{result.name}" {remarks}')
    all_poses = Poses.joined(poses_by_result.values())
    baked = [result for result, poses in poses_by_result.items() if poses.hit.any()]
    return Baked(
        results=tuple(poses_by_result),
        summary=rpt_("Baked {} over frames {}-{}").format(
            format_result_count(baked), frames[0], frames[-1]
        ),
        warnings=(*warnings, *all_poses.warn_if_not_converged(), *warn_about_blocked_drivers()),
        iterations=int(all_poses.iterations.max()),
        error=float(all_poses.error.max()),
        frames=frames,
        notes=tuple(notes),
    )


def _find_spans(flags: Array, frames: range) -> Spans:
    """Return the ranges of `frames` on which the (frames,) `flags` are set."""
    return [(frames[first], frames[stop - 1]) for first, stop in find_runs(flags)]


def _format_remarks(note: BakeNotes) -> str:
    """Return one result's notes in words, or an empty string if it has none."""
    remarks = []
    if note.missed:
        remarks.append(rpt_("missed on frames {}").format(format_spans(note.missed)))
    if note.on_cap:
        remarks.append(rpt_("touched a cap on frames {}").format(format_spans(note.on_cap)))
    if note.outside:
        template = rpt_("had its source outside the volume on frames {}")
        remarks.append(template.format(format_spans(note.outside)))
    return "; ".join(remarks)
