"""Changing a result from one motion to another."""

from dataclasses import replace

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.compat import action_curves
from ..blender.drivers import drivers_of
from ..blender.keys import MOTION_PATHS
from ..results.objects import set_pose
from .base import Motion, Recipe
from .recipes import write_recipe


def require_free_to_move(
    result: Object, recipe: Recipe, paths: frozenset[str] = MOTION_PATHS
) -> None:
    """Refuse a result whose motion, on any of `paths`, the artist has taken over."""
    if result.parent:
        raise ShieldCastError(n_('"{}" has a parent: clear it with Alt P first'), result.name)
    recipe.motion.require_untouched(result)
    ours = recipe.motion.channels(result, recipe)
    keyed_by_us = ours if recipe.is_baked else set()
    for curve in action_curves(result):
        if curve.data_path in paths - keyed_by_us:
            raise ShieldCastError(
                n_('"{}" has your own keys on {}: delete them first'), result.name, curve.data_path
            )
    driven_by_us = ours - keyed_by_us
    for curve in drivers_of(result):
        if curve.data_path in paths - driven_by_us:
            raise ShieldCastError(
                n_('"{}" has your own driver on {}: delete it first'), result.name, curve.data_path
            )


def start(result: Object, recipe: Recipe) -> None:
    """Set a still result going, and store its recipe."""
    write_recipe(result, replace(recipe, motion=recipe.motion.start(result, recipe)))


def stop(result: Object, recipe: Recipe) -> None:
    """Take away what moves the result now, and leave it where it is."""
    if not recipe.motion.channels(result, recipe):
        return
    location, rotation, _ = result.matrix_world.decompose()
    # Keys that hide a result scale it to nothing, and its matrix then has no rotation.
    if result.rotation_mode == "QUATERNION" and not result.matrix_world.determinant():
        rotation = result.rotation_quaternion.copy()
    recipe.motion.stop(result, recipe)
    result.delta_rotation_euler = (0, 0, 0)
    result.rotation_mode = "XYZ"
    set_pose(result, location, rotation.to_matrix())


def switch(result: Object, recipe: Recipe, motion: Motion) -> None:
    stop(result, recipe)
    start(result, replace(recipe, motion=motion))
