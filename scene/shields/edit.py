"""The Edit command, which changes results that are already placed, and Add Shields."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

import bpy
from bpy.types import Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number
from ...solvers.volumes.bisection import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, check_limits
from ..common.arrays import as_triple
from ..common.choices import AXES, LARGEST_NUMBER, Aim, Appear, Caps, Shape, Volume
from ..common.compat import get_action_curves
from ..common.jobs import run_job
from ..common.lookup import (
    Objects,
    get_original,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import is_beam, is_field
from ..common.options import optional, with_options
from ..common.values import Look, Outcome, Poses
from ..rigs.sources import get_aim_axis
from .aiming import aim_again, aim_at_volume
from .appear import set_appear
from .look.meshes import Curvature, find_shield_shape, reshape_shield
from .motion import ResultSettings
from .objects import compute_bend, measure_result_width, remove_our_objects, set_poses
from .repairs import repair_results
from .rollback import roll_back_on_failure
from .settings import gather_results_on, read_editable_settings, solve_current_poses
from .switching import start_motion, stop_motion
from .volumes.commands import (
    add_volume_around,
    ensure_reach_volume,
    find_character_volumes,
    find_shield_bones,
)
from .volumes.kinds import find_volume_kind, find_volume_kind_by_name
from .volumes.reach import measure_reach_job
from .volumes.traits import find_volume_owner, is_fitted_to_hands, is_owned_by_another


@with_options
def edit(
    results: Objects,
    *,
    size: float | None = optional(
        0.0, "Size", "The width of what is selected", min=0, subtype="DISTANCE"
    ),
    shape: str | None = optional(Shape.DISC, "Shape", "The outline of the shields"),
    curved: bool | None = optional(
        False, "Curved", "Bend the shields to the surface of their volume"
    ),
    aim: str | None = optional(Aim.AUTO, "Aim", "Which way the rays point"),
    caps: str | None = optional(Caps.FLAT, "Caps", "What the shields do at the top and the bottom"),
    appear: str | None = optional(Appear.ALWAYS, "Appear", "When the shields are seen"),
    volume: Object | str | None = optional(
        Volume.CYLINDER, "Volume", "The character's volume to stand on"
    ),
    tolerance: float | None = optional(
        DEFAULT_TOLERANCE,
        "Tolerance",
        "How near to the true crossing the solver must come",
        min=1e-12,
        subtype="DISTANCE",
    ),
    max_iterations: int | None = optional(
        DEFAULT_MAX_ITERATIONS, "Iteration Cap", "Stop after this many halvings", min=0
    ),
) -> Outcome:
    """Change some choices of results, and solve them again. What is left out stays.

    `volume` is a volume, or CYLINDER or SPHERE for the character's own of that kind.
    `tolerance` and `max_iterations` limit the bisection. A live result is solved exactly, and keeps
    them for a bake.
    """
    old_settings = read_editable_settings(results)
    if size is not None:
        require_number("size", size, above=0, at_most=LARGEST_NUMBER)
    if shape is not None:
        Shape.named(shape, "shape")
    if caps is not None:
        Caps.named(caps, "caps")
    if appear is not None:
        Appear.named(appear, "appear")
    check_limits(
        DEFAULT_TOLERANCE if tolerance is None else tolerance,
        DEFAULT_MAX_ITERATIONS if max_iterations is None else max_iterations,
    )
    fields = {"caps": caps, "tolerance": tolerance, "max_iterations": max_iterations}
    changes_target = any(choice is not None for choice in (volume, *fields.values()))
    changes_motion = changes_target or curved is not None or aim is not None
    for result, settings in old_settings.items():
        if changes_motion or shape or appear or settings.bend:
            require_local(result)
        # The width of a curved shield is baked into its depth.
        if changes_motion or (size is not None and settings.bend):
            require_unbaked(result, settings)

    on_meshes = []
    models = []
    pinned = []
    for result, settings in old_settings.items():
        if (curved or changes_target) and not settings.volume:
            on_meshes.append(result)
        if (shape or curved) and not find_shield_shape(result):
            models.append(result)
        if aim and settings.motion.pin:
            pinned.append(result)

    # Choosing a kind of volume may add one, which a refusal must not leave behind.
    with roll_back_on_failure():
        new_volumes = {} if volume is None else _ensure_volumes(old_settings, volume)
        new_settings = {}
        for result, settings in old_settings.items():
            new_settings[result] = _change_settings(settings, aim, fields, new_volumes.get(result))
        needs_solving = changes_motion or size is not None
        poses = solve_current_poses(new_settings) if needs_solving else {}

    for result, settings in old_settings.items():
        if size is not None:
            _resize(result, size)
        rebuild_result(result, settings, new_settings[result], poses.get(result), shape, curved)
    unfit = set_appear(old_settings, appear) if appear else []
    repair_results()
    old_volumes = [settings.volume for settings in old_settings.values()] if new_volumes else []
    _remove_unused_volumes(old_volumes)
    bpy.context.view_layer.update()

    missed = [result for result, pose in poses.items() if not pose.hit.all()]
    still = [result for result in poses if not new_settings[result].motion.get_status()]
    bisected = Poses.joined(poses[result] for result in still)
    outcome = Outcome.of(rpt_("Changed {}"), old_settings).with_figures(bisected)
    not_on_meshes = rpt_("Curve, caps, volume and the solver's limits do not apply on a mesh: {}")
    not_for_models = rpt_("Shape and curve do not apply to empties and your own models: {}")
    return outcome.with_warnings(
        *warn_about(not_on_meshes, on_meshes),
        *warn_about(not_for_models, models),
        *unfit,
        *warn_about(rpt_("Aim does not apply to what is pinned: {}"), pinned),
        *warn_about(rpt_("Missed the targets, so left where it was: {}"), missed),
    )


def require_unbaked(result: Object, settings: ResultSettings) -> None:
    """Raise `ShieldCastError` if the result is baked, as its keys would not follow a change."""
    if settings.is_baked:
        raise ShieldCastError(
            n_('"{}" is baked: use Clear Bake, change it, and bake again'), result.name
        )


def _resize(result: Object, size: float) -> None:
    """Scale a result to the width `size`. A beam keeps its length."""
    width = measure_result_width(result)
    if width:
        result.scale = result.scale * (size / width)
    else:
        result.scale = (size, size, size)
    if is_beam(result):
        result.scale.z = 1


def _ensure_volumes(
    settings_by_result: Mapping[Object, ResultSettings], choice: Object | str
) -> dict[Object, Object]:
    """Return the volume that each result is to move to. `choice` is a volume, or a kind's name.

    A character that has no volume of that kind is given one.
    """
    if not isinstance(choice, str):
        return dict.fromkeys(settings_by_result, get_original(choice))
    kind = find_volume_kind_by_name(choice)

    @cache
    def ensure_replacement(volume: Object) -> Object:
        if kind.claims(volume):
            return volume
        owner = find_volume_owner(volume)
        if not owner:
            raise ShieldCastError(
                n_('"{}" belongs to no character: add the other volume, and choose it by name'),
                volume.name,
            )
        bones = find_shield_bones(volume, owner) if is_fitted_to_hands(volume) else []
        if bones:
            reach = run_job(measure_reach_job(owner, bones))
            return ensure_reach_volume(reach, Volume.named(choice, "volume"))
        existing = find_character_volumes(owner, kind)
        return existing[0] if existing else add_volume_around(kind, owner)

    volume_by_result = {}
    for result, settings in settings_by_result.items():
        if settings.volume:
            volume_by_result[result] = ensure_replacement(settings.volume)
    return volume_by_result


def _change_settings(
    settings: ResultSettings, aim: str | None, fields: Mapping[str, object], volume: Object | None
) -> ResultSettings:
    """Return a copy of `settings` with those of the choices that are given, and that apply.

    `fields` are those of a volume's target.
    """
    source = settings.source
    if aim is not None and not settings.motion.pin:
        if not source.object and aim in AXES and aim != source.aim:
            # A ray from the cursor or the mouse has no axes of its own, so it takes the world's.
            source = replace(source, direction=as_triple(get_aim_axis(Matrix(), aim)))
        source = replace(source, aim=aim)
        if not settings.target.as_mesh_target():
            source = aim_at_volume(source)

    volume_target = None
    borrowed = settings.borrowed
    if volume:
        volume_target = find_volume_kind(volume)(volume)
        borrowed = is_owned_by_another(volume, source.object)
        if source.bone and type(volume_target) is not type(settings.target):
            # Only a cylinder has an axis that a hand's ray must be steadied against.
            source = replace(source, steady=source.aim == Aim.RADIAL and not volume_target.DOMED)
    target = settings.target.changed(volume=volume_target, **fields) or settings.target
    settings = replace(settings, source=source, target=target, borrowed=borrowed)
    return aim_again(settings, bpy.context.evaluated_depsgraph_get()) if aim else settings


def rebuild_result(
    result: Object,
    old: ResultSettings,
    new: ResultSettings,
    pose: Poses | None,
    shape: str | None = None,
    curved: bool | None = None,
) -> None:
    """Give the result the mesh of its `new` settings, and with a `pose` their motion too."""
    # Empties and copies of the artist's models have no shape.
    current_shape = find_shield_shape(result)
    if pose:
        stop_motion(result, old)
    if pose and current_shape:
        look = Look(curved=bool(old.bend) if curved is None else curved)
        new = replace(new, bend=compute_bend(look, abs(result.scale.x), pose.radius[0]))
        if old.bend:
            result.delta_scale.z = 1
    if current_shape and (shape or old.bend or new.bend):
        reshape_shield(result, shape or current_shape, Curvature(new.bend, new.target.DOMED))
    if pose:
        if pose.hit.all():
            set_poses([result], pose, [new.bend])
        start_motion(result, new)


def _remove_unused_volumes(volumes: Iterable[Object | None]) -> None:
    """Delete those that Add Shields made, if they carry no result and the artist has no keys."""
    unused = []
    for volume in set(volumes):
        if not volume or not is_fitted_to_hands(volume) or volume.library or is_field(volume):
            continue
        if not gather_results_on(volume) and not get_action_curves(volume):
            unused.append(volume)
    remove_our_objects(unused)
