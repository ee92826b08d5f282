"""Switching a result between still, live and pinned."""

from collections import defaultdict
from dataclasses import replace

import bpy
from bpy.types import Object

from ..solvers.checks import ShieldCastError
from .cylinders import matrix_of
from .keys import MOTION_PATHS, is_baked, remove_bake, require_no_artist_keys
from .live import SCRATCH_PREFIX, add_live_rig, check_source
from .lookup import Objects, as_objects, require_editable
from .pins import add_pin_rig, can_be_live, find_pins
from .recipes import CylinderTarget, MeshTarget, Outcome, Recipe
from .records import read_recipe, record_of, write_recipe
from .results import remove_helpers, set_pose
from .sources import RayReader
from .wording import counted, listed


def editable_recipes(results: Objects) -> dict[Object, Recipe]:
    results = as_objects(results)
    if not results:
        raise ShieldCastError("No results are selected: select a shield or a marker")
    for result in results:
        require_editable(result)
    return {result: read_recipe(result) for result in results}


def require_free_to_move(result: Object, paths: frozenset[str] = MOTION_PATHS) -> None:
    """Refuse a result whose motion the artist has taken over."""
    if result.parent:
        raise ShieldCastError(f'"{result.name}" has a parent: clear it with Alt P first')
    require_no_artist_keys(result, paths)
    ours = _driven_by_us(result)
    for curve in result.animation_data.drivers if result.animation_data else ():
        if curve.data_path in paths and curve.data_path not in ours:
            raise ShieldCastError(
                f'"{result.name}" has your own driver on {curve.data_path}: delete it first'
            )


def make_live(results: Objects) -> Outcome:
    """Make results on a cylinder follow their sources, with no Python running per frame."""
    recipes = editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for result, recipe in recipes.items():
        if not isinstance(recipe.target, CylinderTarget):
            raise ShieldCastError(f'"{result.name}" is on a mesh: use Pin to Skin, or Bake')
        check_source(recipe.source)
        RayReader([recipe.source], depsgraph)
        matrix_of(recipe.target.cylinder, depsgraph)
        require_free_to_move(result)
    for result, recipe in recipes.items():
        restart(result, replace(recipe, live=True))
    bpy.context.view_layer.update()
    return Outcome(tuple(recipes), f"Made {counted(len(recipes), 'result')} live")


def pin(results: Objects) -> Outcome:
    """Keep results on the spot of the mesh where they stand. Those not live need a bake."""
    recipes = editable_recipes(results)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    by_target = defaultdict(list)
    for result, recipe in recipes.items():
        if not isinstance(recipe.target, MeshTarget):
            raise ShieldCastError(f'"{result.name}" is on a cylinder: use Make Live')
        require_free_to_move(result)
        by_target[recipe.target].append(result)
    for target, group in by_target.items():
        for result, spot in zip(group, find_pins(group, target, depsgraph), strict=True):
            recipes[result] = replace(recipes[result], pin=spot, live=can_be_live(spot, depsgraph))
    for result, recipe in recipes.items():
        restart(result, recipe)
    bpy.context.view_layer.update()
    warnings = ()
    if waiting := [result.name for result, recipe in recipes.items() if not recipe.live]:
        why = "Blender cannot follow that mesh live, as modifiers or instances rebuild it"
        warnings = (f"{why}: Bake {listed(waiting)} to follow it",)
    return Outcome(tuple(recipes), f"Pinned {counted(len(recipes), 'result')}", warnings)


def clear_bake(results: Objects) -> Outcome:
    """Remove baked keys. A result that was live is live again; others stay where they are."""
    recipes = {obj: recipe for obj, recipe in editable_recipes(results).items() if is_baked(obj)}
    for result, recipe in recipes.items():
        restart(result, recipe)
    bpy.context.view_layer.update()
    return Outcome(tuple(recipes), f"Cleared {counted(len(recipes), 'bake')}")


def restart(result: Object, recipe: Recipe) -> None:
    """Store `recipe`, and replace whatever moved the result with what the recipe asks for."""
    stop(result)
    write_recipe(result, recipe)
    if not recipe.live:
        return
    result.rotation_mode = "XYZ"
    if recipe.pin:
        add_pin_rig(result, recipe.pin, bpy.context.view_layer.depsgraph)
    elif isinstance(recipe.target, CylinderTarget):
        add_live_rig(result, recipe.source, recipe.target, recipe.bend)


def stop(result: Object) -> None:
    """Take away the bake or the live rig, and leave the result where it is."""
    driven = _driven_by_us(result)
    if not driven and not is_baked(result):
        return
    location, rotation, _ = result.matrix_world.decompose()
    if "delta_scale" in record_of(result).get("baked", ()):
        result.delta_scale = (1, 1, 1)
        if not result.matrix_world.determinant():
            rotation = result.rotation_quaternion
    remove_bake(result)
    for curve in [c for c in result.animation_data.drivers if c.data_path in driven]:
        result.animation_data.drivers.remove(curve)
    for name in [name for name in result.keys() if name.startswith(SCRATCH_PREFIX)]:  # noqa: SIM118
        del result[name]
    remove_helpers(result)
    result.delta_rotation_euler = (0, 0, 0)
    result.rotation_mode = "XYZ"
    set_pose(result, location, rotation.to_matrix())


def _driven_by_us(result: Object) -> set[str]:
    recipe = record_of(result).get("recipe")
    if not recipe or not recipe["live"] or is_baked(result) or not result.animation_data:
        return set()
    paths = {"location", "rotation_euler", "delta_rotation_euler"}
    driven = (curve.data_path for curve in result.animation_data.drivers)
    paths |= {path for path in driven if path.startswith(f'["{SCRATCH_PREFIX}')}
    return paths | {"delta_scale"} if recipe["bend"] else paths
