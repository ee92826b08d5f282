"""Baking results to keys, all of them in one pass over the timeline."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ..solvers.checks import Array, ShieldCastError, require_choice, require_number
from ..solvers.orientation import quaternions, without_flips
from ..solvers.vectors import batches
from .compat import action_curves
from .cylinders import has_size, leaders_of, posed_cylinder
from .following import editable_recipes, require_free_to_move, stop
from .keys import CONSTANT, LINEAR, MOTION_PATHS, write_bake
from .lookup import Objects
from .meshes import as_array
from .pins import pin_poses
from .poses import Poses
from .recipes import CylinderTarget, MeshTarget, Outcome, Recipe
from .records import write_recipe
from .solve import on_cylinder, on_meshes, target_objects
from .sources import RayReader
from .timeline import Job, frame_range, spans, walk
from .wording import counted

_RESULTS_AT_ONCE = 32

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


class _CylinderTrack:
    """Only reads matrices on each frame; the bisection then solves all frames at once."""

    def __init__(self, target: CylinderTarget, recipes: list[Recipe], smoothing: float) -> None:
        depsgraph = bpy.context.evaluated_depsgraph_get()
        posed_cylinder(target.cylinder, depsgraph)
        self._cylinder, self._rules = target.cylinder, target.rules | {"smoothing": smoothing}
        self._reader = RayReader([recipe.source for recipe in recipes], depsgraph)
        self._rays, self._matrices = [], []

    def sample(self, depsgraph: Depsgraph) -> None:
        self._rays.append(self._reader.read(depsgraph))
        self._matrices.append(self._cylinder.evaluated_get(depsgraph).matrix_world.copy())

    def poses(self) -> Iterable[Poses]:
        matrices = as_array(self._matrices)
        sized = has_size(self._cylinder, matrices)
        held = _last_hit(sized)
        matrices = matrices[held] if sized.any() else np.broadcast_to(np.eye(4), matrices.shape)
        rays, frames = np.stack(self._rays, axis=1)[:, held], len(held)
        for part in batches(len(rays), _RESULTS_AT_ONCE):
            count = part.stop - part.start
            solved = on_cylinder(
                np.tile(matrices, (count, 1, 1)),
                np.concatenate(rays[part]),
                self._reader.turns[part].repeat(frames),
                tracks=count,
                **self._rules,
            )
            for rows in batches(count * frames, frames):
                yield replace(solved.poses[rows], hit=sized)


class _MeshTrack:
    """Casts the rays, or with no target follows the pins, on each frame."""

    def __init__(self, target: MeshTarget | None, recipes: list[Recipe]) -> None:
        self._target, self._count = target, len(recipes)
        self._pins = [recipe.pin for recipe in recipes if recipe.pin]
        sources = [recipe.source for recipe in recipes if not recipe.pin]
        self._reader = RayReader(sources, bpy.context.evaluated_depsgraph_get())
        self._frames: list[Poses] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        if self._target:
            rays = self._reader.read(depsgraph)
            self._frames.append(on_meshes(self._target, self._reader, rays, depsgraph).poses)
        else:
            self._frames.append(pin_poses(self._pins, depsgraph))

    def poses(self) -> Iterable[Poses]:
        joined = Poses.joined(self._frames)
        return (joined[index :: self._count] for index in range(self._count))


def default_frames(recipes: Iterable[Recipe], start: int | None, end: int | None) -> range:
    """The animation of the sources, and of what they are cast against."""
    movers: list[Any] = []
    for recipe in recipes:
        target = recipe.target
        movers += [recipe.pin.object if recipe.pin else recipe.source.object]
        if isinstance(target, CylinderTarget):
            movers += [target.cylinder, *leaders_of(target.cylinder)]
        elif not recipe.pin:
            movers += target_objects(target) or ()
    return frame_range(filter(None, movers), start, end)


def baking(
    results: Objects,
    *,
    frame_start: int | None = None,
    frame_end: int | None = None,
    smoothing: float = 0,
    on_miss: str = "HOLD",
) -> Job[Baked]:
    """Nothing is written until every frame is solved, so cancelling has nothing to undo."""
    recipes = editable_recipes(results)
    require_number("smoothing", smoothing, at_least=0)
    require_choice("on_miss", on_miss, ("HOLD", "HIDE"))
    frames = default_frames(recipes.values(), frame_start, frame_end)
    groups = defaultdict(list)
    for result, recipe in recipes.items():
        scaled = {"delta_scale"} if recipe.bend or on_miss == "HIDE" else set()
        require_free_to_move(result, MOTION_PATHS | scaled)
        groups[None if recipe.pin else recipe.target].append(result)
    tracks = [
        _CylinderTrack(target, [recipes[result] for result in group], smoothing)
        if isinstance(target, CylinderTarget)
        else _MeshTrack(target, [recipes[result] for result in group])
        for target, group in groups.items()
    ]
    ordered = [result for group in groups.values() for result in group]
    # Offset, roll and width may be keyed, and then the bake must follow them.
    keyed = {result: [] for result in ordered if _may_be_keyed(result)}

    def visit(_: float, depsgraph: Depsgraph) -> None:
        for track in tracks:
            track.sample(depsgraph)
        for result, samples in keyed.items():
            samples.append(_fields(result.evaluated_get(depsgraph)))

    yield from walk(frames, visit)

    solved = dict(zip(ordered, (poses for t in tracks for poses in t.poses()), strict=True))
    if not any(poses.hit.any() for poses in solved.values()):
        raise ShieldCastError(
            f"Nothing was hit on any frame from {frames[0]} to {frames[-1]}: check the aim"
        )
    for result, poses in solved.items():
        if poses.hit.any():
            fields = np.array(keyed.get(result) or [_fields(result)])
            _write(result, recipes[result], frames, poses, fields, on_miss)
    bpy.context.view_layer.update()
    return _report(solved, frames)


def _may_be_keyed(result: Object) -> bool:
    animation = result.animation_data
    if not animation:
        return False
    paths = {curve.data_path for curve in (*animation.drivers, *action_curves(result))}
    return bool(animation.nla_tracks or paths & {'["offset"]', '["roll"]', "scale"})


def _fields(result: Object) -> tuple[float, float, float]:
    return result.get("offset", 0.0), result.get("roll", 0.0), result.scale.x


def _last_hit(hit: Array) -> Array:
    """For each frame, the latest one that hit; before the first hit, that one."""
    return np.maximum.accumulate(np.where(hit, np.arange(len(hit)), hit.argmax()))


def _write(
    result: Object, recipe: Recipe, frames: range, poses: Poses, fields: Array, on_miss: str
) -> None:
    offset, roll, width = fields.T
    held = poses[_last_hit(poses.hit)]
    if not recipe.pin:
        held = replace(held, rotation=without_flips(held.rotation, held.up))
    held = held.adjusted(offset, roll)
    tracks = {
        "location": (held.location, LINEAR),
        "rotation_quaternion": (quaternions(held.rotation), LINEAR),
    }
    # The delta scale hides and flattens, which leaves the scale to the artist.
    scale = np.ones((len(frames), 3))
    if recipe.bend:
        scale[:, 2] = held.depth(recipe.bend, width)
    if on_miss == "HIDE":
        scale[~poses.hit] = 0
    if (scale != 1).any():
        tracks["delta_scale"] = scale, CONSTANT
    stop(result)
    write_recipe(result, recipe)
    result.rotation_mode = "QUATERNION"
    write_bake(result, frames, tracks)


def _report(solved: dict[Object, Poses], frames: range) -> Baked:
    notes, warnings = [], []
    for result, poses in solved.items():
        note = BakeNotes(*(spans(frames, f) for f in (~poses.hit, poses.on_cap, poses.outside)))
        notes.append(note)
        remarks = [
            f"{what} on frames {', '.join(f'{a}-{b}' if a < b else str(a) for a, b in ranges)}"
            for what, ranges in (
                ("missed", note.missed),
                ("touched a cap", note.on_cap),
                ("had its source outside the cylinder", note.outside),
            )
            if ranges
        ]
        if remarks:
            warnings.append(f'"{result.name}" {"; ".join(remarks)}')
    everything = Poses.joined(list(solved.values()))
    written = sum(bool(poses.hit.any()) for poses in solved.values())
    return Baked(
        tuple(solved),
        f"Baked {counted(written, 'result')} over frames {frames[0]}-{frames[-1]}",
        (*warnings, *everything.convergence_warnings()),
        int(everything.iterations.max()),
        float(everything.error.max()),
        frames=frames,
        notes=tuple(notes),
    )
