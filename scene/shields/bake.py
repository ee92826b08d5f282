"""Baking results to keys, all of them in one pass over the timeline."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, partial

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_choice, require_number
from ...solvers.orientation import quaternions, without_flips
from ...solvers.vectors import last_true, runs
from ..common.animation import MOTION_PATHS, animated_paths
from ..common.changes import checksum_of
from ..common.choices import MOST_BAKED_POSES, MOST_SMOOTHING, OnMiss, require_within
from ..common.data import discarding_together
from ..common.guard_constraints import suspend_guard_constraints
from ..common.lookup import Objects, format_count, format_spans, rpt_
from ..common.options import FRAME_END, FRAME_START, option, with_options
from ..common.timeline import Job, blocked_drivers, moving_range, walk_frames
from ..common.values import Outcome, Poses
from ..rigs.sources import RayReader
from .motion import Keyed, ResultSettings
from .older_results import checksum_like
from .pins import pin_poses
from .settings import by_target, editable_recipes
from .switching import require_free_to_move, switch
from .target import FrameByFrame

Spans = list[tuple[int, int]]
_FIELD_PATHS = {'["offset"]', '["roll"]', "scale"}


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
        OnMiss.HOLD, "On a Miss", "What a result does on frames where its ray hits nothing"
    ),
) -> Job[Baked]:
    """Solve results on every frame, and write their motion as keys.

    The frames default to the animation of the sources and the targets. `smoothing` steadies
    shields on a volume over that many frames to each side. Where a ray misses, `on_miss` holds
    the last hit (HOLD) or scales the result to nothing (HIDE).
    """
    recipes = editable_recipes(results)
    require_number("smoothing", smoothing, at_least=0, at_most=MOST_SMOOTHING)
    require_choice("on_miss", on_miss, list(OnMiss))
    movers = [obj for recipe in recipes.values() for obj in recipe.members()]
    frames = moving_range(movers, frame_start, frame_end)
    require_within(
        len(recipes) * len(frames),
        MOST_BAKED_POSES,
        n_("poses"),
        n_("bake fewer results or frames at a time"),
    )
    for result, recipe in recipes.items():
        scaled = {"delta_scale"} if recipe.bend or recipe.reach or on_miss == OnMiss.HIDE else set()
        require_free_to_move(result, recipe, MOTION_PATHS | scaled)
    solver = Solver(recipes, smoothing)

    # Nothing is written until every frame is solved, so cancelling has nothing to undo.
    # A guard stays a layer over the keys.
    with suspend_guard_constraints():
        yield from walk_frames(frames, lambda _, depsgraph: solver.sample(depsgraph))

    solved = solver.poses()
    if not any(poses.hit.any() for poses in solved.values()):
        raise ShieldCastError(
            n_("Nothing was hit on any frame from {} to {}: check the aim"), frames[0], frames[-1]
        )
    checksum_for = cache(checksum_of)
    with discarding_together():
        for result, poses in solved.items():
            if poses.hit.any():
                recipe = recipes[result]
                keyed = Keyed(
                    recipe.motion.unbaked,
                    made_for=checksum_for(tuple(recipe.members())),
                    smoothing=float(smoothing),
                    on_miss=on_miss,
                    frames=frames,
                    to_write=solver.channels(result, poses, on_miss),
                )
                switch(result, recipe, keyed)
    bpy.context.view_layer.update()
    return _report(solved, frames)


def is_stale(recipe: ResultSettings) -> bool:
    """Whether what it follows was edited since it was baked."""
    made_for = getattr(recipe.motion, "made_for", "")
    return made_for != checksum_like(made_for, recipe.members())


class Solver:
    """Call `sample` on each frame. Then it has every result's poses, and the channels for them."""

    def __init__(self, recipes: Mapping[Object, ResultSettings], smoothing: float) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        self._recipes = recipes
        self._tracks = {}
        for target, group in by_target(recipes).items():
            wanted = list(group.values())
            self._tracks[tuple(group)] = (
                target.track(RayReader(wanted, depsgraph), smoothing)
                if target
                else FrameByFrame(partial(pin_poses, wanted))
            )
        # Blender does not move a source while keys hide it in viewports, so its rays miss then.
        self._posed = {recipe.source.object: [] for recipe in recipes.values()}
        # Offset, roll and width may be keyed, and then the poses must follow them.
        self._keyed = {result: [] for result in recipes if animated_paths(result) & _FIELD_PATHS}

    def sample(self, depsgraph: Depsgraph) -> None:
        for track in self._tracks.values():
            track.sample(depsgraph)
        for source, flags in self._posed.items():
            flags.append(not (source and source.hide_viewport))
        for result, samples in self._keyed.items():
            samples.append(_fields(result.evaluated_get(depsgraph)))

    def poses(self) -> dict[Object, Poses]:
        solved = {}
        for results, track in self._tracks.items():
            for result, poses in zip(results, track.poses(), strict=True):
                recipe = self._recipes[result]
                if not recipe.motion.pin:
                    poses = poses.as_beams(recipe.reach)
                    poses = replace(poses, hit=poses.hit & self._posed[recipe.source.object])
                solved[result] = poses
        return solved

    def channels(self, result: Object, poses: Poses, on_miss: str) -> dict[str, Array]:
        recipe = self._recipes[result]
        offset, roll, width = np.transpose(self._keyed.get(result) or [_fields(result)])
        # Frames that missed take the pose of the last hit.
        held = poses[last_true(poses.hit)]
        if not recipe.motion.pin:
            held = replace(held, rotation=without_flips(held.rotation, held.up))
        held = held.adjusted(offset, roll)
        channels = {"location": held.location, "rotation_quaternion": quaternions(held.rotation)}

        # The delta scale hides and flattens, which leaves the scale to the artist.
        scale = np.ones_like(held.location)
        if recipe.bend:
            scale[:, 2] = held.depth(recipe.bend, width)
        if recipe.reach:
            scale[:, 2] = held.length
        if on_miss == OnMiss.HIDE:
            scale[~poses.hit] = 0
        if recipe.reach or (scale != 1).any():
            channels["delta_scale"] = scale
        return channels


def _fields(result: Object) -> tuple[float, float, float]:
    return result.get("offset", 0.0), result.get("roll", 0.0), result.scale.x


def _report(solved: dict[Object, Poses], frames: range) -> Baked:
    templates = (
        rpt_("missed on frames {}"),
        rpt_("touched a cap on frames {}"),
        rpt_("had its source outside the volume on frames {}"),
    )
    notes = []
    warnings = []
    for result, poses in solved.items():
        found = [
            [(frames[first], frames[stop - 1]) for first, stop in runs(flags)]
            for flags in (~poses.hit, poses.on_cap, poses.outside)
        ]
        notes.append(BakeNotes(*found))
        remarks = [
            template.format(format_spans(spans))
            for template, spans in zip(templates, found, strict=True)
            if spans
        ]
        if remarks:
            warnings.append(f'"{result.name}" {"; ".join(remarks)}')
    everything = Poses.joined(solved.values())
    written = sum(bool(poses.hit.any()) for poses in solved.values())
    return Baked(
        tuple(solved),
        rpt_("Baked {} over frames {}-{}").format(
            format_count(written, "result"), frames[0], frames[-1]
        ),
        (*warnings, *everything.convergence_warnings(), *blocked_drivers()),
        int(everything.iterations.max()),
        float(everything.error.max()),
        frames=frames,
        notes=tuple(notes),
    )
