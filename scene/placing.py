"""Placing results at the current frame, and solving them again."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import bpy
import numpy as np
from bpy.types import Collection, Object

from ..solvers.checks import ShieldCastError
from ..solvers.cylinder import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from . import following
from .characters import bodies, character_of
from .cylinders import add_cylinder, cylinders_nearest
from .keys import is_baked
from .live import check_source
from .lookup import Objects, as_objects, original_of
from .meshes import Snapshot
from .pins import pin_poses
from .poses import Poses
from .recipes import (
    CylinderTarget,
    Look,
    MeshTarget,
    Outcome,
    Placed,
    Recipe,
    Source,
    Target,
    as_sources,
    require_few_enough,
)
from .records import Role, role_of
from .results import bend_for, check_look, remove, set_poses, spawn
from .solve import default_size, solve, target_objects
from .sources import RayReader
from .wording import counted, listed

_DEFAULT_LOOK = Look()


def place_shield(
    sources: Source | Iterable[Source],
    *,
    cylinder: Object | None = None,
    caps: str = "FLAT",
    look: Look = _DEFAULT_LOOK,
    live: bool = False,
    tolerance: float = DEFAULT_TOLERANCE,
    max_iterations: int = DEFAULT_MAX_ITERATIONS,
) -> Placed:
    """A result where each source's line leaves `cylinder`.

    With no `cylinder`, each source uses the nearest; if the scene has none, one is fitted.
    """
    sources = _checked(sources, look)
    for source in sources if live else ():
        check_source(source)
    chosen = (
        nearest_cylinders(sources) if cylinder is None else [original_of(cylinder)] * len(sources)
    )
    fitted: dict[Object, Object] = {}
    try:
        groups = defaultdict(list)
        for source, obj in zip(sources, chosen, strict=True):
            if obj is None:
                character = character_to_fit(source)
                obj = fitted[character] = fitted.get(character) or add_cylinder(character)
            groups[CylinderTarget(obj, caps, tolerance, max_iterations)].append(source)
        return _place(groups, look, bool(live))
    except ShieldCastError:
        remove(fitted.values())
        raise


def place_on_meshes(
    sources: Source | Iterable[Source],
    *,
    objects: Objects | None = None,
    backfaces: bool = False,
    smooth: bool = False,
    skip_limb: bool = True,
    look: Look = _DEFAULT_LOOK,
    pin: bool = False,
) -> Placed:
    """A result where each source's ray first meets `objects`, or anything visible."""
    sources = _checked(sources, look)
    target = mesh_target(sources, objects, backfaces=backfaces, smooth=smooth, skip_limb=skip_limb)
    with Snapshot(bpy.context.evaluated_depsgraph_get(), target_objects(target)) as snapshot:
        if not snapshot.owners:
            raise ShieldCastError(
                "The targets have no faces to hit: make a mesh active, or choose other targets"
            )
    outcome = _place({target: sources}, look, live=False)
    if not (pin and outcome.results):
        return outcome
    try:
        return replace(outcome, warnings=outcome.warnings + following.pin(outcome.results).warnings)
    except ShieldCastError:
        remove(outcome.results)
        raise


def mesh_target(
    sources: Sequence[Source],
    objects: Objects | None,
    **options: bool,
) -> MeshTarget:
    if objects is not None:
        members = tuple(as_objects(objects))
        if not isinstance(objects, Collection):
            objects = members
        elif objects.is_embedded_data:
            # A scene's own collection cannot be stored.
            objects = tuple(bodies(objects))
    radial = [source for source in sources if source.aim == "RADIAL"]
    cylinder = nearest_cylinders(radial[:1])[0] if radial else None
    return MeshTarget(objects, cylinder=cylinder, **options)


def nearest_cylinders(sources: Sequence[Source]) -> list[Object | None]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    origins = RayReader(sources, depsgraph).read_aimed(depsgraph)[:, 0]
    owners = [source.object and character_of(source.object) for source in sources]
    return cylinders_nearest(origins, owners, depsgraph)


def character_to_fit(source: Source) -> Object:
    """The source's own character; for a bare empty or the cursor, the active object's."""
    nearby = (source.object, source.object and source.object.parent, bpy.context.active_object)
    for obj in nearby:
        if obj and not role_of(obj) and ((rig := character_of(obj)).pose or bodies([rig])):
            return rig
    raise ShieldCastError(
        f'There is no cylinder, and "{source.label}" has no character to fit one around: '
        "make the character active and use Add Cylinder"
    )


def _checked(sources: Source | Iterable[Source], look: Look) -> list[Source]:
    sources = as_sources(sources)
    if not sources:
        raise ShieldCastError("There is no source: select a bone or an object")
    require_few_enough(len(sources))
    check_look(look)
    return sources


def _place(groups: dict[Target, list[Source]], look: Look, live: bool) -> Placed:
    """Everything is solved before anything is made, so a refusal leaves nothing behind."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    plans = []
    for target, sources in groups.items():
        solution = solve(sources, target, depsgraph)
        size = default_size(sources[0], target, solution.struck)
        plans.append((target, sources, solution.poses, size))

    rays: list[tuple[Source, Object | None]] = []
    for target, sources, poses, size in plans:
        hitting = list(compress(sources, poses.hit))
        bend = bend_for(look, size, poses.radius[0])
        made = spawn(look, Role.RESULT, [source.label for source in hitting], size, bend)
        set_poses(made, poses[poses.hit], [bend] * len(made))
        for result, source in zip(made, hitting, strict=True):
            following.restart(result, Recipe(source, target, live=live, bend=bend))
        rays += [
            (s, made.pop(0) if hit else None) for s, hit in zip(sources, poses.hit, strict=True)
        ]
    results, labels = [result for _, result in rays if result], [source.label for source, _ in rays]
    outcome = _outcome("Placed", results, labels, [plan[2] for plan in plans])
    return Placed(**vars(outcome), rays=tuple(rays))


def update(results: Objects) -> Outcome:
    """Solve results again at the current frame, from the sources and targets they remember."""
    recipes = following.editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    baked = [result.name for result in recipes if is_baked(result)]
    groups = defaultdict(list)
    for result, recipe in recipes.items():
        if not is_baked(result):
            groups[None if recipe.pin else recipe.target].append(result)
    solved = [
        solve([recipes[result].source for result in group], target, depsgraph).poses
        if target
        else pin_poses([pin for result in group if (pin := recipes[result].pin)], depsgraph)
        for target, group in groups.items()
    ]
    moved = []
    for group, poses in zip(groups.values(), solved, strict=True):
        found = [result for result, hit in zip(group, poses.hit, strict=True) if hit]
        for result in found:
            following.stop(result)
        set_poses(found, poses[poses.hit], [recipes[result].bend for result in found])
        for result in found:
            following.restart(result, recipes[result])
        moved += found
    labels = [result.name for group in groups.values() for result in group]
    outcome = _outcome("Updated", moved, labels, solved)
    note = (f"Baked, so left alone: {listed(baked)}. Bake again, or Clear Bake",) if baked else ()
    return replace(outcome, warnings=outcome.warnings + note)


def _outcome(verb: str, results: list[Object], labels: list[str], parts: list[Poses]) -> Outcome:
    bpy.context.view_layer.update()
    summary = f"{verb} {counted(len(results), 'result')}"
    if not parts:
        return Outcome((), summary)
    poses = Poses.joined(parts)

    def named(rows: np.ndarray) -> str:
        return listed(list(dict.fromkeys(labels[row] for row in np.flatnonzero(rows))))

    warnings = []
    if missed := int((~poses.hit).sum()):
        warnings.append(
            f"{counted(missed, 'ray')} missed the targets, from {named(~poses.hit)}: "
            "change the aim, or allow back faces"
        )
    if poses.outside.any():
        warnings.append(
            f"Outside the cylinder, so cast from the nearest point inside: {named(poses.outside)}"
        )
    warnings += poses.convergence_warnings()
    iterations, error = int(poses.iterations.max()), float(poses.error.max())
    return Outcome(tuple(results), summary, tuple(warnings), iterations, error)
