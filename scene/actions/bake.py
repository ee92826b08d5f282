"""Baking results to keys, all of them in one pass over the timeline."""

from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, require_choice, require_number
from ...solvers.orientation import quaternions, without_flips
from ..blender.discarding import discarding_together
from ..blender.keys import MOTION_PATHS, animated_paths
from ..blender.lookup import Objects
from ..blender.wording import counted, spans_text
from ..model.choices import OnMiss
from ..model.limits import MOST_BAKED_POSES, MOST_SMOOTHING, require_within
from ..model.outcomes import Outcome
from ..model.poses import Poses
from ..motion.baked import Keyed
from ..motion.base import Recipe
from ..motion.groups import grouped
from ..motion.recipes import editable_recipes
from ..motion.switching import require_free_to_move, switch
from ..reading.ranges import frame_range
from ..reading.timeline import Job, blocked_drivers, spans, walk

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
    groups, depsgraph = grouped(recipes), bpy.context.evaluated_depsgraph_get()
    tracks = [group.track(smoothing, depsgraph) for group in groups]
    # Offset, roll and width may be keyed, and then the bake must follow them.
    keyed = {result: [] for result in recipes if _may_be_keyed(result)}

    def visit(_: float, depsgraph: Depsgraph) -> None:
        for track in tracks:
            track.sample(depsgraph)
        for result, samples in keyed.items():
            samples.append(_fields(result.evaluated_get(depsgraph)))

    # Nothing is written until every frame is solved, so cancelling has nothing to undo.
    yield from walk(frames, visit)

    solved: dict[Object, Poses] = {}
    for group, track in zip(groups, tracks, strict=True):
        solved.update(zip(group.recipes, track.poses(), strict=True))
    if not any(poses.hit.any() for poses in solved.values()):
        raise ShieldCastError(
            n_("Nothing was hit on any frame from {} to {}: check the aim"), frames[0], frames[-1]
        )
    with discarding_together():
        for result in (result for result, poses in solved.items() if poses.hit.any()):
            recipe = recipes[result]
            fields = np.array(keyed.get(result) or [_fields(result)])
            channels = _channels(recipe, solved[result], fields, on_miss)
            switch(result, recipe, Keyed(recipe.motion.unbaked, frames=frames, to_write=channels))
    bpy.context.view_layer.update()
    return _report(solved, frames)


def _may_be_keyed(result: Object) -> bool:
    return not animated_paths(result).isdisjoint({'["offset"]', '["roll"]', "scale"})


def _fields(result: Object) -> tuple[float, float, float]:
    return result.get("offset", 0.0), result.get("roll", 0.0), result.scale.x


def _channels(recipe: Recipe, poses: Poses, fields: Array, on_miss: str) -> dict[str, Array]:
    offset, roll, width = fields.T
    held = poses.held()
    if not recipe.motion.pin:
        held = replace(held, rotation=without_flips(held.rotation, held.up))
    held = held.adjusted(offset, roll)
    channels = {
        "location": held.location,
        "rotation_quaternion": quaternions(held.rotation),
    }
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


def _report(solved: dict[Object, Poses], frames: range) -> Baked:
    notes, warnings = [], []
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
