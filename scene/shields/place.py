"""Placing results at the current frame, solving them again, and picking a spot for one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ...solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from ..common.animation import MOTION_PATHS
from ..common.arrays import triple
from ..common.choices import Caps, OnMiss, Spawn, Surface, Volume, VolumeToUse, require_few_enough
from ..common.data import discarding_together
from ..common.lookup import (
    Objects,
    deduplicate,
    format_count,
    format_names,
    original_of,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import Role, is_volume, role_of
from ..common.options import Rules, distance, option, optional, reference, with_options
from ..common.values import DEFAULT_LOOK, Look, Outcome, Placed, Poses, Source, as_sources
from ..common.visibility import character_of, gather_meshes, storable
from ..raycast.meshes import Snapshot
from . import switching
from .live import Live
from .look.meshes import Curve
from .look.shaping import allow_for_layers
from .mesh_target import MeshTarget
from .motion import Motion, ResultSettings
from .objects import bend_for, check_result_look, remove_made, set_poses, spawn
from .settings import editable_recipes, poses_now, settle
from .switching import ON_MISS, artists_keys, shortfalls, start, stop
from .target import Pick, Target
from .volumes.commands import add_around, is_left_behind, with_own_volume
from .volumes.kinds import by_kind, nearest_volumes, volume_kind, volume_kind_named
from .volumes.traits import is_anothers

_LIVE = option(False, "Live", "Follow the source as it is posed and animated")
SMOOTH = option(False, "Smooth Normal", "Face along the shading normal, not the face's")
PIN = option(False, "Pin to Skin", "Stay on that spot as the surface deforms")


def is_usable_volume(obj: Object) -> bool:
    return is_volume(obj) and bool(obj.users_scene)


@with_options
def place_shield(
    sources: Source | Iterable[Source],
    *,
    cylinder: Object | None = reference(
        Object, "Volume", "The volume to use; if empty, the nearest", is_usable_volume
    ),
    volume: str = option(
        VolumeToUse.AUTO,
        "Volume",
        "The kind of volume to use, if none is named",
        Rules(in_panel=False),
    ),
    caps: str = option(
        Caps.FLAT, "Caps", "What a shield does when the ray leaves through the top or the bottom"
    ),
    look: Look = DEFAULT_LOOK,
    live: bool = _LIVE,
    tolerance: float = distance(
        "Tolerance",
        "How near to the true crossing the solver must come",
        DEFAULT_TOLERANCE,
        min=1e-12,
        soft_min=1e-6,
        soft_max=1,
        precision=5,
        step=0.01,
    ),
    max_iterations: int = option(
        DEFAULT_MAX_ITERATIONS,
        "Iteration Cap",
        "Stop after this many halvings, even short of the tolerance",
        min=0,
        soft_max=64,
    ),
) -> Placed:
    """A result where each source's line leaves `cylinder`, which may be a sphere too.

    With no `cylinder`, each source uses the nearest volume that is not another character's, or
    has one fitted. `volume` limits that to a CYLINDER or a SPHERE.
    """
    sources = _checked(sources, look)
    is_any = VolumeToUse.named(volume, "volume") == VolumeToUse.AUTO
    kind = volume_kind_named(Volume.CYLINDER if is_any else volume)
    chosen = (
        nearest_volumes(sources, volume)
        if cylinder is None
        else [original_of(cylinder)] * len(sources)
    )
    fitted: dict[Object, Object] = {}
    try:
        groups = defaultdict(list)
        for source, obj in zip(sources, chosen, strict=True):
            if obj is None:
                character = character_to_fit(source)
                obj = fitted[character] = fitted.get(character) or add_around(kind, character)
            groups[volume_kind(obj)(obj, caps, tolerance, max_iterations)].append(source)
        return _place(groups, look, Live() if live else Motion())
    except ShieldCastError:
        remove_made(fitted.values())
        raise


@with_options
def place_on_meshes(
    sources: Source | Iterable[Source],
    *,
    objects: Objects | None = None,
    backfaces: bool = option(False, "Back Faces", "Hit faces from behind as well"),
    smooth: bool = SMOOTH,
    skip_limb: bool = option(True, "Skip Own Limb", "Pass through the skin of the bone's limb"),
    look: Look = DEFAULT_LOOK,
    pin: bool = PIN,
    live: bool = _LIVE,
    shields: bool | None = optional(
        True,
        "Shields Block",
        "Visible shields and force fields stop the ray. By default, only a beam's",
        rules=Rules(needs=("spawn", Spawn.BEAM)),
    ),
    on_miss: str = ON_MISS,
) -> Placed:
    """A result where each source's ray first meets `objects`, or anything visible.

    With `shields`, visible shields and force fields stop it too, as they do a beam by default. A
    result follows its ray if it is `live`, with `on_miss` as for `make_live`; with `pin` it keeps
    to its spot instead.
    """
    sources = _checked(sources, look)
    shields = bool(look.beam_reach) if shields is None else shields
    target = mesh_target(
        sources, objects, backfaces=backfaces, smooth=smooth, skip_limb=skip_limb, shields=shields
    )
    live_motion = Live(OnMiss.named(on_miss, "on_miss"))
    with Snapshot(bpy.context.evaluated_depsgraph_get(), target.meshes()) as snapshot:
        if not (snapshot.owners or target.blockers() or look.beam_reach):
            raise ShieldCastError(
                n_("The targets have no faces to hit: make a mesh active, or choose other targets")
            )
    outcome = _place({target: sources}, look, live_motion if live and not pin else Motion())
    if len(outcome.results) < len(sources) and _is_only_the_source(target, sources):
        outcome = outcome.warned(
            rpt_(
                "Only the character itself is a target: for the room around it, set Raycast > "
                "Targets to Visible"
            )
        )
    if not (pin and outcome.results):
        return outcome
    try:
        return outcome.warned(*switching.pin(outcome.results).warnings)
    except ShieldCastError:
        remove_made(outcome.results)
        raise


def _is_only_the_source(target: MeshTarget, sources: Sequence[Source]) -> bool:
    characters = {character_of(source.object) for source in sources if source.object}
    meshes = target.meshes()
    return bool(meshes) and all(character_of(obj) in characters for obj in meshes or ())


def mesh_target(
    sources: Sequence[Source],
    objects: Objects | None,
    **options: bool,
) -> MeshTarget:
    radial = [source for source in sources if source.aim == "RADIAL"]
    volume = nearest_volumes(radial[:1])[0] if radial else None
    radial_from = volume_kind(volume)(volume) if volume else None
    return MeshTarget(
        None if objects is None else storable(objects), radial_from=radial_from, **options
    )


def character_to_fit(source: Source) -> Object:
    """The source's own character; for a bare empty or the cursor, the active object's."""
    nearby = (source.object, source.object and source.object.parent, bpy.context.active_object)
    for obj in nearby:
        if obj and not role_of(obj) and ((rig := character_of(obj)).pose or gather_meshes([rig])):
            return rig
    raise ShieldCastError(
        n_(
            'There is no cylinder, and "{}" has no character to fit one around: '
            "make the character active and use Add Cylinder"
        ),
        source.label,
    )


def _checked(sources: Source | Iterable[Source], look: Look) -> list[Source]:
    sources = as_sources(sources)
    if not sources:
        raise ShieldCastError(n_("There is no source: select a bone or an object"))
    require_few_enough(len(sources))
    check_result_look(look)
    return sources


def _place(groups: dict[Target, list[Source]], look: Look, motion: Motion) -> Placed:
    """Everything is solved before any result is made, so a refusal leaves none behind."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    solved = {}
    sizes = {}
    examples = []
    for target, sources in groups.items():
        solution = target.solve_now(sources, depsgraph)
        solved[target] = solution.poses.as_beams(look.beam_reach)
        sizes[target] = target.default_size(sources[0], solution, depsgraph)
        for source in {(s.object, s.bone, s.vertex >= 0): s for s in sources}.values():
            examples.append(ResultSettings(source, target, motion, reach=look.beam_reach))
            motion.require_possible(source.label, examples[-1], depsgraph)

    rays = []
    for target, poses in solved.items():
        labels = [source.label for source in compress(groups[target], poses.hit)]
        bend = bend_for(look, sizes[target], poses.radius[0])
        made = spawn(look, Role.RESULT, labels, sizes[target], Curve(bend, target.DOMED))
        set_poses(made, poses[poses.hit], [bend] * len(made))
        volume = next(filter(is_volume, target.members()), None)
        for source, hit in zip(groups[target], poses.hit, strict=True):
            result = made.pop(0) if hit else None
            rays.append((source, result))
            if result:
                borrowed = bool(volume and is_anothers(volume, source.object))
                start(
                    result, ResultSettings(source, target, motion, bend, borrowed, look.beam_reach)
                )

    results = [result for _, result in rays if result]
    labels = [source.label for source, _ in rays]
    outcome = _outcome(rpt_("Placed {}"), results, labels, Poses.joined(solved.values()))
    outcome = outcome.warned(*shortfalls(motion, examples)).noted("".join(allow_for_layers()))
    return Placed(**vars(outcome), rays=tuple(rays))


def update_results(results: Objects) -> Outcome:
    """Solve results again at the current frame, from the sources and targets they remember."""
    recipes = editable_recipes(results)
    solved = poses_now(recipes)
    strays = [result for result in solved if is_left_behind(recipes[result])]
    for result in strays:
        require_local(result)
    # Only now that nothing can be refused any more.
    rehomed = {result: with_own_volume(recipes[result]) for result in strays}
    solved |= poses_now(rehomed)

    updated = [result for result, pose in solved.items() if pose.hit.all()]
    poses = Poses.joined(solved.values())
    with discarding_together():
        for result in updated:
            stop(result, recipes[result])
    set_poses(updated, poses[poses.hit], [recipes[result].bend for result in updated])
    for result in updated:
        start(result, rehomed.get(result, recipes[result]))

    keyed = [result for result in updated if artists_keys(result, recipes[result]) & MOTION_PATHS]
    baked = [result for result in recipes if result not in solved]
    return _outcome(rpt_("Updated {}"), updated, [result.name for result in solved], poses).warned(
        *warn_about(rpt_("Your own keys will move {} back"), keyed),
        *warn_about(rpt_("Baked, so left alone: {}. Bake again, or Clear Bake"), baked),
    )


def _outcome(template: str, results: list[Object], labels: list[str], poses: Poses) -> Outcome:
    settle()
    bpy.context.view_layer.update()

    def named(rows: np.ndarray) -> str:
        return format_names(deduplicate(labels[row] for row in np.flatnonzero(rows)))

    warnings = []
    if missed := int((~poses.hit).sum()):
        warnings.append(
            rpt_("{} missed the targets, from {}: change the aim, or allow back faces").format(
                format_count(missed, "ray"), named(~poses.hit)
            )
        )
    if poses.outside.any():
        warnings.append(
            rpt_(
                "Outside the cylinder or sphere, so cast from the nearest point inside: {}"
            ).format(named(poses.outside))
        )
    warnings += poses.convergence_warnings()
    return replace(
        Outcome.of(template, results).warned(*warnings),
        iterations=int(poses.iterations.max(initial=0)),
        error=float(poses.error.max(initial=0)),
    )


def pick(
    origin: Array, direction: Array, visible: Iterable[Object], *, surface: str, smooth: bool
) -> Pick | None:
    """The nearest target. A volume is drawn as wire, so it yields to a mesh that it holds."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sight = Source(origin=triple(origin), direction=triple(direction))
    picks: list[Pick] = []
    for kind, objects in by_kind(list(visible)).items():
        if surface in {Surface.AUTO, kind.SURFACE}:
            picks += kind.picks(sight, objects, smooth, depsgraph)
    solid = [found.pose.location[0] for found in picks if not is_volume(found.object)]

    def is_in_view(found: Pick) -> bool:
        return not any(found.target.encloses(point, depsgraph) for point in solid)

    def distance(found: Pick) -> float:
        return float(length(found.pose.location[0] - origin))

    return min(filter(is_in_view, picks), key=distance, default=None)
