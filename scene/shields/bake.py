"""Baking results to keys, all of them in one pass over the timeline."""

from dataclasses import dataclass

import bpy
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_choice, require_number
from ..blender.animation import MOTION_PATHS
from ..blender.data import discarding_together
from ..blender.lookup import Objects, counted, spans_text
from ..core.changes import checksum_of
from ..core.choices import MOST_BAKED_POSES, MOST_SMOOTHING, OnMiss, require_within
from ..core.timeline import Job, blocked_drivers, frame_range, spans, walk
from ..core.values import Outcome, Poses
from ..guard.layers import layers_suspended
from .motion import Keyed
from .recipes import editable_recipes
from .solving import Solver
from .switching import require_free_to_move, switch

Spans = list[tuple[int, int]]


@dataclass(frozen=True)
class BakeNotes:
    """The frame ranges of one result that deserve a look."""

    missed: Spans
    on_cap: Spans
    outside: Spans


@dataclass(frozen=True, kw_only=True)
class Baked(Outcome):
    frames: range
    notes: tuple[BakeNotes, ...]
    """One for each of `results`."""


def baking(
    results: Objects,
    *,
    frame_start: int | None = None,
    frame_end: int | None = None,
    smoothing: float = 0,
    on_miss: str = OnMiss.HOLD,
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
    frames = frame_range(movers, frame_start, frame_end)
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
    with layers_suspended():
        yield from walk(frames, lambda _, depsgraph: solver.sample(depsgraph))

    solved = solver.poses()
    if not any(poses.hit.any() for poses in solved.values()):
        raise ShieldCastError(
            n_("Nothing was hit on any frame from {} to {}: check the aim"), frames[0], frames[-1]
        )
    checksums: dict[tuple[Object, ...], str] = {}
    with discarding_together():
        for result in (result for result, poses in solved.items() if poses.hit.any()):
            recipe = recipes[result]
            channels = solver.channels(result, solved[result], on_miss)
            members = tuple(recipe.members())
            checksums[members] = checksums.get(members) or checksum_of(members)
            keyed = Keyed(
                recipe.motion.unbaked,
                {},
                checksums[members],
                float(smoothing),
                on_miss,
                frames,
                channels,
            )
            switch(result, recipe, keyed)
    bpy.context.view_layer.update()
    return _report(solved, frames)


def _report(solved: dict[Object, Poses], frames: range) -> Baked:
    notes = []
    warnings = []
    for result, poses in solved.items():
        note = BakeNotes(
            missed=spans(frames, ~poses.hit),
            on_cap=spans(frames, poses.on_cap),
            outside=spans(frames, poses.outside),
        )
        notes.append(note)
        if remarks := _remarks(note):
            warnings.append(f'"{result.name}" {remarks}')
    everything = Poses.joined(list(solved.values()))
    written = sum(bool(poses.hit.any()) for poses in solved.values())
    return Baked(
        tuple(solved),
        rpt_("Baked {} over frames {}-{}").format(
            counted(written, "result"), frames[0], frames[-1]
        ),
        (*warnings, *everything.convergence_warnings(), *blocked_drivers()),
        int(everything.iterations.max()),
        float(everything.error.max()),
        frames=frames,
        notes=tuple(notes),
    )


def _remarks(note: BakeNotes) -> str:
    templates = (
        (rpt_("missed on frames {}"), note.missed),
        (rpt_("touched a cap on frames {}"), note.on_cap),
        (rpt_("had its source outside the volume on frames {}"), note.outside),
    )
    return "; ".join(template.format(spans_text(spans)) for template, spans in templates if spans)
