"""The commands Place Shield, Raycast and Update, and the picking that the Place tool does.

They all work on the current frame. A command solves its rays first and only then makes results, so
that a refusal leaves nothing behind.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ...solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from ..common.animation import MOTION_PATHS
from ..common.arrays import as_triple
from ..common.choices import (
    Aim,
    Caps,
    OnMiss,
    Spawn,
    Surface,
    Volume,
    VolumeToUse,
    require_few_enough,
)
from ..common.data import batch_discards
from ..common.lookup import (
    Objects,
    as_objects,
    deduplicate,
    format_count,
    format_names,
    get_original,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import Role, is_volume
from ..common.options import Rules, distance_option, option, optional, pointer_option, with_options
from ..common.values import DEFAULT_LOOK, Look, Outcome, Placed, Poses, Source, as_sources
from ..common.visibility import find_character, make_storable
from ..raycast.meshes import Snapshot
from . import switching
from .aiming import aim_again, aim_at_target, aim_at_volume
from .live import Live
from .look.meshes import Curvature
from .look.shaping import raise_transparent_bounces
from .mesh_target import MeshTarget
from .motion import Motion, ResultSettings
from .objects import check_result_look, compute_bend, remove_our_objects, set_poses, spawn
from .repairs import repair_results
from .settings import read_editable_settings, solve_current_poses
from .stranded import restore_volumes
from .switching import (
    ON_MISS,
    find_artist_keyed_paths,
    gather_limitations,
    start_motion,
    stop_motion,
)
from .target import Pick, Target
from .volumes.commands import (
    add_volume_around,
    find_character_to_fit,
    is_left_behind,
    switch_to_character_volume,
)
from .volumes.kinds import (
    find_nearest_volumes,
    find_volume_kind,
    find_volume_kind_by_name,
    group_by_target_kind,
)
from .volumes.traits import is_owned_by_another

_LIVE = option(False, "Live", "Follow the source as it is posed and animated")
SMOOTH = option(False, "Smooth Normal", "Face along the shading normal, not the face's")
PIN = option(False, "Pin to Skin", "Stay on that spot as the surface deforms")


def is_usable_volume(obj: Object) -> bool:
    """Return whether `obj` is a volume that is still in a scene."""
    return is_volume(obj) and bool(obj.users_scene)


@with_options
def place_shield(
    sources: Source | Iterable[Source],
    *,
    cylinder: Object | None = pointer_option(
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
    tolerance: float = distance_option(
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
    """Place a result where each source's line leaves `cylinder`, which may be a sphere too.

    With no `cylinder`, each source uses the nearest volume that is not another character's, or
    has one fitted. `volume` limits that to a CYLINDER or a SPHERE.
    """
    sources = [aim_at_volume(source) for source in _check_sources(sources, look)]
    is_any_kind = VolumeToUse.named(volume, "volume") == VolumeToUse.AUTO
    kind_to_fit = find_volume_kind_by_name(Volume.CYLINDER if is_any_kind else volume)
    if cylinder is None:
        volume_objects = find_nearest_volumes(sources, volume)
    else:
        volume_objects = [get_original(cylinder)] * len(sources)

    fitted_by_character: dict[Object, Object] = {}
    try:
        sources_by_target = defaultdict(list)
        for source, volume_object in zip(sources, volume_objects, strict=True):
            if volume_object is None:
                character = find_character_to_fit(source)
                if character not in fitted_by_character:
                    fitted_by_character[character] = add_volume_around(kind_to_fit, character)
                volume_object = fitted_by_character[character]
            target_class = find_volume_kind(volume_object)
            target = target_class(volume_object, caps, tolerance, max_iterations)
            sources_by_target[target].append(source)
        return _place_results(sources_by_target, look, Live() if live else Motion())
    except ShieldCastError:
        remove_our_objects(fitted_by_character.values())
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
    """Place a result where each source's ray first meets `objects`, or anything visible.

    With `shields`, visible shields and force fields stop it too, as they do a beam by default. A
    result follows its ray if it is `live`, with `on_miss` as for `make_live`; with `pin` it keeps
    to its spot instead.
    """
    sources = _check_sources(sources, look)
    if shields is None:
        shields = bool(look.beam_reach)
    target = build_mesh_target(
        sources, objects, backfaces=backfaces, smooth=smooth, skip_limb=skip_limb, shields=shields
    )
    on_miss = OnMiss.named(on_miss, "on_miss")
    with Snapshot(bpy.context.evaluated_depsgraph_get(), target.gather_named_meshes()) as snapshot:
        # A beam needs nothing to hit, as it runs on to its reach.
        if not (snapshot.owners or target.gather_blocking_shields() or look.beam_reach):
            raise ShieldCastError(
                n_("The targets have no faces to hit: make a mesh active, or choose other targets")
            )

    motion = Live(on_miss) if live and not pin else Motion()
    sources_by_target = aim_at_target(target, sources, bpy.context.evaluated_depsgraph_get())
    outcome = _place_results(sources_by_target, look, motion)
    if len(sources_by_target) > 1:
        order = {source: index for index, source in enumerate(sources)}
        rays = sorted(outcome.rays, key=lambda ray: order.get(ray[0], 0))
        results = tuple(result for _, result in rays if result)
        outcome = replace(outcome, rays=tuple(rays), results=results)
    has_misses = len(outcome.results) < len(sources)
    if has_misses and _targets_only_own_character(target, sources):
        outcome = outcome.with_warnings(
            rpt_(
                "Only the character itself is a target: for the room around it, set Targets to "
                "Visible, under Raycast Targets"
            )
        )
    if not pin or not outcome.results:
        return outcome
    try:
        return outcome.with_warnings(*switching.pin(outcome.results).warnings)
    except ShieldCastError:
        remove_our_objects(outcome.results)
        raise


def _targets_only_own_character(target: MeshTarget, sources: Sequence[Source]) -> bool:
    """Return whether every mesh that the target names is part of a source's own character."""
    characters = {find_character(source.object) for source in sources if source.object}
    meshes = target.gather_named_meshes()
    if not meshes:
        return False
    return all(find_character(obj) in characters for obj in meshes)


def build_mesh_target(
    sources: Sequence[Source], objects: Objects | None, **options: Any
) -> MeshTarget:
    """Return a target of `objects`, or of all that is visible, with the other fields as `options`.

    Radial rays aim out of the volume that is nearest to the first of them.
    """
    radial_sources = [source for source in sources if source.aim == Aim.RADIAL]
    volume = find_nearest_volumes(radial_sources[:1])[0] if radial_sources else None
    radial_from = find_volume_kind(volume)(volume) if volume else None
    stored_objects = None if objects is None else make_storable(objects)
    return MeshTarget(stored_objects, radial_from=radial_from, **options)


def _check_sources(sources: Source | Iterable[Source], look: Look) -> list[Source]:
    """Return the sources as a list, or raise if they or the look cannot be placed."""
    sources = as_sources(sources)
    if not sources:
        raise ShieldCastError(n_("There is no source: select a bone or an object"))
    require_few_enough(len(sources))
    check_result_look(look)
    return sources


def _place_results(
    sources_by_target: dict[Target, list[Source]], look: Look, motion: Motion
) -> Placed:
    """Cast each source's ray at its target, and add a result with `motion` at every hit."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    poses_by_target = {}
    size_by_target = {}
    checked_settings = []
    for target, sources in sources_by_target.items():
        solution = target.solve_now(sources, depsgraph)
        poses_by_target[target] = solution.poses.make_beams(look.beam_reach)
        size_by_target[target] = target.find_default_size(sources[0], solution, depsgraph)
        for source in _choose_distinct_sources(sources):
            settings = ResultSettings(source, target, motion, reach=look.beam_reach)
            motion.require_possible(source.label, settings, depsgraph)
            checked_settings.append(settings)

    # Nothing can be refused from here on.
    rays = []
    for target, sources in sources_by_target.items():
        poses = poses_by_target[target]
        rays += _add_results(target, sources, poses, size_by_target[target], look, motion)

    results = [result for _, result in rays if result]
    labels = [source.label for source, _ in rays]
    all_poses = Poses.joined(poses_by_target.values())
    outcome = _finish_command(rpt_("Placed {}"), results, labels, all_poses)
    outcome = outcome.with_warnings(*gather_limitations(motion, checked_settings))
    raise_transparent_bounces()
    return Placed(**vars(outcome), rays=tuple(rays))


def _choose_distinct_sources(sources: list[Source]) -> list[Source]:
    """Return one source to stand for all the rays of each object, bone or set of vertices."""
    distinct = {(source.object, source.bone, source.vertex >= 0): source for source in sources}
    return list(distinct.values())


def _add_results(
    target: Target, sources: list[Source], poses: Poses, size: float, look: Look, motion: Motion
) -> list[tuple[Source, Object | None]]:
    """Add a result for each row of `poses` that hit. Return each source with its result or None."""
    labels = [source.label for source in compress(sources, poses.hit)]
    bend = compute_bend(look, size, poses.radius[0])
    results = spawn(look, Role.RESULT, labels, size, Curvature(bend, target.DOMED))
    set_poses(results, poses[poses.hit], [bend] * len(results))

    volume = next(filter(is_volume, target.list_members()), None)
    remaining_results = iter(results)
    rays = []
    for source, is_hit in zip(sources, poses.hit, strict=True):
        result = next(remaining_results) if is_hit else None
        rays.append((source, result))
        if result:
            borrowed = bool(volume and is_owned_by_another(volume, source.object))
            settings = ResultSettings(source, target, motion, bend, borrowed, look.beam_reach)
            start_motion(result, settings)
    return rays


def update_results(results: Objects) -> Outcome:
    """Solve results again at the current frame, from the sources and targets they remember.

    One whose volume was deleted is given another.
    """
    restore_volumes(as_objects(results))
    old_settings = read_editable_settings(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    new_settings = {result: aim_again(old_settings[result], depsgraph) for result in old_settings}
    pose_by_result = solve_current_poses(new_settings)
    # A character that was duplicated without its volume has shields on the original's volume.
    strays = [result for result in pose_by_result if is_left_behind(old_settings[result])]
    for result in strays:
        require_local(result)
    # They get a volume of their own only now that nothing can be refused any more.
    stray_settings = {result: switch_to_character_volume(old_settings[result]) for result in strays}
    pose_by_result |= solve_current_poses(stray_settings)
    new_settings |= stray_settings

    updated = [result for result, pose in pose_by_result.items() if pose.hit.all()]
    poses = Poses.joined(pose_by_result.values())
    with batch_discards():
        for result in updated:
            stop_motion(result, old_settings[result])
    set_poses(updated, poses[poses.hit], [old_settings[result].bend for result in updated])
    for result in updated:
        start_motion(result, new_settings[result])

    keyed = []
    for result in updated:
        if find_artist_keyed_paths(result, old_settings[result]) & MOTION_PATHS:
            keyed.append(result)
    baked = [result for result in old_settings if result not in pose_by_result]
    labels = [result.name for result in pose_by_result]
    return _finish_command(rpt_("Updated {}"), updated, labels, poses).with_warnings(
        *warn_about(rpt_("Your own keys will move {} back"), keyed),
        *warn_about(rpt_("Baked, so left alone: {}. Bake again, or Clear Bake"), baked),
    )


def _finish_command(
    summary: str, results: list[Object], labels: list[str], poses: Poses
) -> Outcome:
    """Build the helpers that the results need, and return an outcome that warns of bad rays.

    `summary` has a place for the number of results, and `labels` names each row of `poses`.
    """
    repair_results()
    bpy.context.view_layer.update()

    def format_labels(flags: Array) -> str:
        return format_names(deduplicate(compress(labels, flags)))

    warnings = []
    miss_count = int((~poses.hit).sum())
    if miss_count:
        message = rpt_("{} missed the targets, from {}: set Aim to Target, or allow back faces")
        warnings.append(message.format(format_count(miss_count, "ray"), format_labels(~poses.hit)))
    if poses.outside.any():
        message = rpt_("Outside the volume, so cast from the nearest point inside: {}")
        warnings.append(message.format(format_labels(poses.outside)))
    return Outcome.of(summary, results).with_warnings(*warnings).with_figures(poses)


def pick(
    origin: Array, direction: Array, visible: Iterable[Object], *, surface: str, smooth: bool
) -> Pick | None:
    """Return the nearest target among `visible` along a (3,) line of sight, or None.

    A volume is drawn as wire, so it yields to a mesh that it holds.
    """
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sight = Source(origin=as_triple(origin), direction=as_triple(direction))
    candidates: list[Pick] = []
    for kind, objects in group_by_target_kind(list(visible)).items():
        if surface in {Surface.AUTO, kind.SURFACE}:
            candidates += kind.picks(sight, objects, smooth, depsgraph)
    points_on_meshes = []
    for candidate in candidates:
        if not is_volume(candidate.object):
            points_on_meshes.append(candidate.pose.location[0])

    def is_pickable(candidate: Pick) -> bool:
        return not any(candidate.target.encloses(point, depsgraph) for point in points_on_meshes)

    def measure_distance(candidate: Pick) -> float:
        return float(length(candidate.pose.location[0] - origin))

    return min(filter(is_pickable, candidates), key=measure_distance, default=None)
