"""Starts and stops a result's motion, and has the commands Make Live, Pin to Skin and Clear Bake.

Every change of motion goes through a still result: `stop_motion` leaves it where it stands, and
`start_motion` sets the next motion going from there.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.animation import MOTION_PATHS, get_drivers, get_playing_strips
from ..common.choices import OnMiss
from ..common.compat import get_action_curves, get_played_curves
from ..common.data import batch_discards
from ..common.guard_constraints import keep_guard_constraints_last
from ..common.lookup import Objects, deduplicate, require_local, rpt_, warn_about
from ..common.options import option, with_options
from ..common.values import Outcome
from .live import Live
from .look.meshes import Curvature
from .look.shaping import drive_curvature
from .motion import Motion, ResultSettings
from .objects import set_pose
from .pins import build_pinned_motions, find_pins
from .repairs import repair_results
from .settings import read_editable_settings, read_settings, write_settings
from .slots import find_slot

ON_MISS = option(OnMiss.HIDE, "On a Miss", "What it does while it is live and its ray hits nothing")


# Commands.


@with_options
def make_live(results: Objects, *, on_miss: str = ON_MISS) -> Outcome:
    """Make results follow their sources and their targets, with no Python running per frame.

    While its ray misses the meshes, a result vanishes (HIDE) or waits where it is now (HOLD).
    """
    settings_by_result = read_editable_settings(results)
    live = Live(OnMiss.named(on_miss, "on_miss"))
    for result, settings in settings_by_result.items():
        require_free_to_move(result, settings)
    _switch_motions(settings_by_result, dict.fromkeys(settings_by_result, live))
    outcome = Outcome.of(rpt_("Made {} live"), settings_by_result)
    return outcome.with_warnings(*gather_limitations(live, settings_by_result.values()))


def pin(results: Objects) -> Outcome:
    """Keep results on the spot of the mesh where they stand. Those not live need a bake."""
    settings_by_result = read_editable_settings(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    results_by_target = defaultdict(list)
    for result, settings in settings_by_result.items():
        require_local(result)
        if settings.reach:
            raise ShieldCastError(
                n_('"{}" is a beam, which follows its ray: use Make Live'), result.name
            )
        require_free_to_move(result, settings)
        results_by_target[settings.target].append(result)

    motions = {}
    for target, group in results_by_target.items():
        pins = find_pins(group, target.skin(group[0].name), depsgraph)
        motions.update(zip(group, build_pinned_motions(pins), strict=True))
    _switch_motions(settings_by_result, motions)

    message = rpt_(
        "Blender cannot follow that mesh live, as modifiers or instances rebuild it: "
        "Bake {} to follow it"
    )
    need_bake = [result for result, motion in motions.items() if not motion.follows]
    return Outcome.of(rpt_("Pinned {}"), settings_by_result).with_warnings(
        *warn_about(message, need_bake)
    )


def clear_bake(results: Objects) -> Outcome:
    """Remove baked keys. A result that was live is live again; others stay where they are."""
    settings_by_result = read_editable_settings(results)
    motions = {}
    for result, settings in settings_by_result.items():
        if settings.is_baked:
            motions[result] = settings.motion.unbaked
    _switch_motions(settings_by_result, motions)
    return Outcome.of(rpt_("Cleared {}"), motions, "bake")


# Checks.


def require_free_to_move(
    result: Object, settings: ResultSettings, paths: frozenset[str] = MOTION_PATHS
) -> None:
    """Raise `ShieldCastError` if the artist has taken over the result's motion on any `paths`."""
    if find_slot(result):
        require_local(result)
    elif result.parent:
        raise ShieldCastError(n_('"{}" has a parent: clear it with Alt P first'), result.name)
    settings.motion.require_untouched(result, settings)

    keyed_paths = find_artist_keyed_paths(result, settings) & paths
    if keyed_paths:
        raise ShieldCastError(
            n_('"{}" has your own keys on {}, in its action or an NLA strip: delete them first'),
            result.name,
            min(keyed_paths),
        )

    driven_paths = {curve.data_path for curve in get_drivers(result) if not curve.mute} & paths
    if not settings.is_baked:
        driven_paths -= settings.motion.find_data_paths(result, settings)
    if driven_paths:
        raise ShieldCastError(
            n_('"{}" has your own driver on {}: delete it first'), result.name, min(driven_paths)
        )

    animation = result.animation_data
    if animation and (animation.action_influence != 1 or animation.action_blend_type != "REPLACE"):
        raise ShieldCastError(
            n_('"{}" blends its action in the NLA editor: set that to Replace, at full influence'),
            result.name,
        )


def find_artist_keyed_paths(result: Object, settings: ResultSettings) -> set[str]:
    """Return the data paths that have keys other than a bake's, in the action or in NLA strips."""
    paths = {curve.data_path for curve in get_action_curves(result)}
    if settings.is_baked:
        paths -= settings.motion.find_data_paths(result, settings)
    for strip in get_playing_strips(result):
        paths |= {curve.data_path for curve in get_played_curves(strip)}
    return paths


def gather_limitations(motion: Motion, all_settings: Iterable[ResultSettings]) -> list[str]:
    """Return each warning that `motion` has for results with these settings, once."""
    # The warnings depend only on the target, and on whether the result is a beam.
    examples = {(settings.target, bool(settings.reach)): settings for settings in all_settings}
    warnings = []
    for settings in examples.values():
        warnings += motion.list_limitations(settings)
    return deduplicate(warnings)


# Starting and stopping.


def start_motion(result: Object, settings: ResultSettings) -> None:
    """Set a still result going by the motion in `settings`, and store those on it."""
    if _is_moved_by_library(result, settings):
        _enable_library_motion(result, settings, True)
    else:
        settings = replace(settings, motion=settings.motion.start(result, settings))
        if not result.override_library:
            drive_curvature(
                result, settings.volume, Curvature(settings.bend, settings.target.DOMED)
            )
            keep_guard_constraints_last(result)
    write_settings(result, settings)


def stop_motion(result: Object, settings: ResultSettings) -> None:
    """Remove what moves the result now, and leave it where it is."""
    if not settings.motion.find_data_paths(result, settings):
        return
    location, rotation, scale = result.matrix_world.decompose()
    # Keys that hide a result scale it to nothing, and its matrix then has no rotation.
    if result.rotation_mode == "QUATERNION" and not result.matrix_world.determinant():
        rotation = result.rotation_quaternion.copy()
    if _is_moved_by_library(result, settings):
        _enable_library_motion(result, settings, False)
    else:
        settings.motion.stop(result, settings)
    result.delta_rotation_euler = (0, 0, 0)
    result.rotation_mode = "XYZ"
    if settings.reach:
        # The beam keeps the length that it has now.
        result.delta_scale.z = scale.z
    set_pose(result, location, rotation.to_matrix())


def switch_motion(result: Object, settings: ResultSettings, motion: Motion) -> None:
    """Stop the motion in `settings`, and start `motion` in its place."""
    stop_motion(result, settings)
    start_motion(result, replace(settings, motion=motion))


def _switch_motions(
    settings_by_result: Mapping[Object, ResultSettings], motions: Mapping[Object, Motion]
) -> None:
    """Give each result its one of `motions`. All are checked before any is changed."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for result, motion in motions.items():
        if result.override_library:
            # An override can only go back to the kind of motion that it has in its library.
            library_motion = read_settings(_get_library_original(result)).motion
            if motion.KIND != library_motion.KIND:
                require_local(result)
        motion.require_possible(result.name, settings_by_result[result], depsgraph)
    with batch_discards():
        for result, motion in motions.items():
            switch_motion(result, settings_by_result[result], motion)
    repair_results()
    bpy.context.view_layer.update()


# Library overrides. They cannot lose their drivers and constraints, only switch them off.


def _is_moved_by_library(result: Object, settings: ResultSettings) -> bool:
    """Return whether the result is an override with its library's motion, not a local bake."""
    return bool(result.override_library) and not settings.is_baked


def _get_library_original(override: Object) -> Object:
    reference = override.override_library.reference
    assert isinstance(reference, Object)
    return reference


def _enable_library_motion(result: Object, settings: ResultSettings, enabled: bool) -> None:
    """Switch the drivers and the constraints of an override's motion on or off."""
    paths = settings.motion.find_data_paths(result, settings)
    for curve in get_drivers(result):
        if curve.data_path in paths:
            curve.mute = not enabled
    for constraint in settings.motion.find_constraints(result, settings):
        constraint.enabled = enabled
    if enabled and paths:
        # Stopping wrote the still pose over these, and the drivers do not set every component.
        result.rotation_euler = (0, 0, 0)
        result.delta_rotation_euler = _get_library_original(result).delta_rotation_euler
