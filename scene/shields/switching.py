"""Starting and stopping a result's motion, and so Make Live, Pin to Skin and Clear Bake."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.animation import MOTION_PATHS, drivers_of, strips_of
from ..common.choices import OnMiss
from ..common.compat import action_curves, curves_of
from ..common.data import discarding_together
from ..common.guard_constraints import keep_guard_constraints_last
from ..common.lookup import Objects, require_local, rpt_, warn_about
from ..common.options import option, with_options
from ..common.values import Outcome
from .live import Live
from .look.meshes import Curve
from .look.shaping import keep_curve
from .motion import Motion, ResultSettings
from .objects import set_pose
from .pins import find_pins, pinned_to
from .settings import editable_recipes, read_settings, settle, write_settings
from .slots import slot_of


def require_free_to_move(
    result: Object, recipe: ResultSettings, paths: frozenset[str] = MOTION_PATHS
) -> None:
    """Refuse a result whose motion, on any of `paths`, the artist has taken over."""
    if result.parent and not slot_of(result):
        raise ShieldCastError(n_('"{}" has a parent: clear it with Alt P first'), result.name)
    if slot_of(result):
        require_local(result)
    recipe.motion.require_untouched(result, recipe)
    if keyed := artists_keys(result, recipe) & paths:
        raise ShieldCastError(
            n_('"{}" has your own keys on {}, in its action or an NLA strip: delete them first'),
            result.name,
            min(keyed),
        )
    ours = set() if recipe.is_baked else recipe.motion.channels(result, recipe)
    driven = {curve.data_path for curve in drivers_of(result) if not curve.mute}
    if driven := (driven & paths) - ours:
        raise ShieldCastError(
            n_('"{}" has your own driver on {}: delete it first'), result.name, min(driven)
        )
    animation = result.animation_data
    if animation and (animation.action_influence != 1 or animation.action_blend_type != "REPLACE"):
        raise ShieldCastError(
            n_('"{}" blends its action in the NLA editor: set that to Replace, at full influence'),
            result.name,
        )


def artists_keys(result: Object, recipe: ResultSettings) -> set[str]:
    """The paths that have keys other than a bake's."""
    ours = recipe.motion.channels(result, recipe) if recipe.is_baked else set()
    in_strips = {curve.data_path for strip in strips_of(result) for curve in curves_of(strip)}
    return ({curve.data_path for curve in action_curves(result)} - ours) | in_strips


def start(result: Object, recipe: ResultSettings) -> None:
    """Set a still result going, and store its recipe."""
    if _is_the_librarys(result, recipe):
        _enable(result, recipe, True)
    else:
        recipe = replace(recipe, motion=recipe.motion.start(result, recipe))
        if not result.override_library:
            keep_curve(result, recipe.volume, Curve(recipe.bend, recipe.target.DOMED))
            keep_guard_constraints_last(result)
    write_settings(result, recipe)


def stop(result: Object, recipe: ResultSettings) -> None:
    """Take away what moves the result now, and leave it where it is."""
    if not recipe.motion.channels(result, recipe):
        return
    location, rotation, size = result.matrix_world.decompose()
    # Keys that hide a result scale it to nothing, and its matrix then has no rotation.
    if result.rotation_mode == "QUATERNION" and not result.matrix_world.determinant():
        rotation = result.rotation_quaternion.copy()
    if _is_the_librarys(result, recipe):
        _enable(result, recipe, False)
    else:
        recipe.motion.stop(result, recipe)
    result.delta_rotation_euler = (0, 0, 0)
    result.rotation_mode = "XYZ"
    if recipe.reach:
        result.delta_scale.z = size.z
    set_pose(result, location, rotation.to_matrix())


def switch(result: Object, recipe: ResultSettings, motion: Motion) -> None:
    stop(result, recipe)
    start(result, replace(recipe, motion=motion))


def _switch_all(recipes: Mapping[Object, ResultSettings], motions: Mapping[Object, Motion]) -> None:
    """All are checked before any is changed."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for result, motion in motions.items():
        recipe = recipes[result]
        if (
            result.override_library
            and motion.KIND != read_settings(_in_library(result)).motion.KIND
        ):
            require_local(result)
        motion.require_possible(result.name, recipe, depsgraph)
    with discarding_together():
        for result, motion in motions.items():
            switch(result, recipes[result], motion)
    settle()
    bpy.context.view_layer.update()


ON_MISS = option(OnMiss.HIDE, "On a Miss", "What a live result does while its ray hits nothing")


@with_options
def make_live(results: Objects, *, on_miss: str = ON_MISS) -> Outcome:
    """Make results follow their sources and their targets, with no Python running per frame.

    While its ray misses the meshes, a result vanishes (HIDE) or waits where it is now (HOLD).
    """
    recipes = editable_recipes(results)
    live = Live(OnMiss.named(on_miss, "on_miss"))
    for result, recipe in recipes.items():
        require_free_to_move(result, recipe)
    _switch_all(recipes, dict.fromkeys(recipes, live))
    return Outcome.of(rpt_("Made {} live"), recipes).warned(*shortfalls(live, recipes.values()))


def shortfalls(motion: Motion, recipes: Iterable[ResultSettings]) -> tuple[str, ...]:
    alike = {(recipe.target, bool(recipe.reach)): recipe for recipe in recipes}.values()
    return tuple(dict.fromkeys(warning for recipe in alike for warning in motion.warnings(recipe)))


def pin(results: Objects) -> Outcome:
    """Keep results on the spot of the mesh where they stand. Those not live need a bake."""
    recipes = editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    by_target = defaultdict(list)
    for result, recipe in recipes.items():
        require_local(result)
        if recipe.reach:
            raise ShieldCastError(
                n_('"{}" is a beam, which follows its ray: use Make Live'), result.name
            )
        require_free_to_move(result, recipe)
        by_target[recipe.target].append(result)
    motions = {}
    for target, group in by_target.items():
        spots = find_pins(group, target.skin(group[0].name), depsgraph)
        motions.update(zip(group, pinned_to(spots), strict=True))
    _switch_all(recipes, motions)
    warning = rpt_(
        "Blender cannot follow that mesh live, as modifiers or instances rebuild it: "
        "Bake {} to follow it"
    )
    waiting = [result for result, motion in motions.items() if not motion.follows]
    return Outcome.of(rpt_("Pinned {}"), recipes).warned(*warn_about(warning, waiting))


def clear_bake(results: Objects) -> Outcome:
    """Remove baked keys. A result that was live is live again; others stay where they are."""
    recipes = {obj: recipe for obj, recipe in editable_recipes(results).items() if recipe.is_baked}
    _switch_all(recipes, {result: recipe.motion.unbaked for result, recipe in recipes.items()})
    return Outcome.of(rpt_("Cleared {}"), recipes, "bake")


def _is_the_librarys(result: Object, recipe: ResultSettings) -> bool:
    """An override cannot lose its drivers and constraints, only switch them off."""
    return bool(result.override_library) and not recipe.is_baked


def _in_library(override: Object) -> Object:
    reference = override.override_library.reference
    assert isinstance(reference, Object)
    return reference


def _enable(result: Object, recipe: ResultSettings, enabled: bool) -> None:
    channels = recipe.motion.channels(result, recipe)
    for curve in drivers_of(result):
        if curve.data_path in channels:
            curve.mute = not enabled
    for constraint in recipe.motion.constraints(result, recipe):
        constraint.enabled = enabled
    if enabled and channels:
        result.rotation_euler = (0, 0, 0)
        result.delta_rotation_euler = _in_library(result).delta_rotation_euler
