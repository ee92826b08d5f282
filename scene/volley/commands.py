"""Add Volley, Shoot Here, and firing a volley again."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import ID, Object
from numpy.typing import ArrayLike

from ...errors import ShieldCastError, n_
from ...solvers.checks import as_point
from ...solvers.orientation import UP
from ..blender.animation import UnkeyedValues
from ..blender.arrays import matrix_now, moved, triple
from ..blender.data import add_field, lock_in_place, set_colour
from ..blender.lookup import (
    as_objects,
    counted,
    evaluated,
    is_linked,
    listed,
    original_of,
    require_editable,
    require_local,
)
from ..core.changes import checksum_of
from ..core.choices import Rhythm
from ..core.stamps import Role, objects_with, restamp, stamp, stamp_of
from ..core.timeline import Job, finish
from ..core.values import Outcome
from ..core.visibility import barriers, has_surface, scenery
from ..fight.outputs import outputs_suspended, write_outputs
from ..guard.commands import guarding, remove_guard
from ..guard.layers import layers_suspended
from ..guard.plan import movable_shields
from ..guard.recipe import TOP_SPEED, GuardRecipe, guard_of, guard_recipe, guarded_shots
from ..guard.threats import body_of
from ..impacts.commands import Impacts, clear_impacts, reported, searching, settle_wear
from ..impacts.records import artists_markers, records_of, search_name
from ..look.commands import style_of
from ..look.meshes import swap_mesh
from ..rigs.skeleton import PERSON, Build
from ..shields.objects import put_in_scene, remove_made
from ..shields.recipes import barriers_of
from ..shots.gather import ShotSet
from ..wear.state import is_worn
from .bolts import add_bolts
from .guns import add_guns, release_guns, turn_guns
from .legs import leg_table
from .plan import Plan, frames_for, planning
from .recipe import AddedShot, VolleyRecipe, added_to, recipe_in, size_for, store_volley
from .shots import set_shots_input


@dataclass(frozen=True, kw_only=True)
class Volley(Impacts):
    """Its `results` hold the volley's own object."""

    shots: Object
    """That object, as `find_impacts`, `guard`, `update` and `remove` take it."""


def adding_volley(recipe: VolleyRecipe) -> Job[Volley]:
    return _firing(recipe, [], None)


def updating_volley(volley: Object) -> Job[Volley]:
    return _firing(recipe_in(volley), added_to(volley), volley)


def shooting_here(volley: Object, target: Object, point: ArrayLike) -> Job[Volley]:
    """Add a shot to a volley, which lands on the current frame at `point` on `target`."""
    volley = original_of(volley)
    target = original_of(target)
    place = as_point("point", point)
    recipe = recipe_in(volley)
    depsgraph = bpy.context.evaluated_depsgraph_get()
    posed = evaluated(target, depsgraph)
    if not has_surface(target):
        raise ShieldCastError(
            n_('"{}" has no surface to land on: click a shield or a mesh'), target.name
        )
    local = triple(moved(np.linalg.pinv(matrix_now(target, depsgraph)), place))
    is_found, _, normal, _ = (
        posed.closest_point_on_mesh(local) if target.type == "MESH" else [None] * 4
    )
    frame = round(bpy.context.scene.frame_current_final)
    shot = AddedShot(target, local, triple(normal if is_found else UP), frame)
    return _firing(recipe, [*added_to(volley), shot], volley)


def remove_volley(volley: Object) -> Outcome:
    require_local(volley)
    name = volley.name
    for search, record in records_of(bpy.context.scene).items():
        if _is_search_of(record, volley):
            clear_impacts(search)
    guards = [g for g in objects_with(Role.GUARD) if volley in as_objects(guarded_shots(g))]
    release_guns(volley)
    remove_made([volley, *objects_with(Role.GUN, volley.children)])
    for guard in guards:
        if not as_objects(guarded_shots(guard)):
            remove_guard(guard)
    return Outcome((), rpt_("Removed {}").format(listed([name])))


def volley_checksum(volley: Object) -> str:
    recipe = recipe_in(volley)
    guns = [gun.object for gun in recipe.guns if gun.object]
    markers = artists_markers() if recipe.rhythm == Rhythm.MARKERS else ()
    everything = [volley, recipe.character, *guns, *scenery(), *barriers()]
    return checksum_of(everything, frames_for(recipe), markers, recipe.model)


def _firing(recipe: VolleyRecipe, added: Sequence[AddedShot], volley: Object | None) -> Job[Volley]:
    if volley:
        require_local(volley)
    for gun in recipe.guns if recipe.turn_guns else ():
        require_editable(gun.object or recipe.character)
    guard = guard_of(recipe.character)
    is_guarded = recipe.guard or bool(guard and volley in as_objects(guarded_shots(guard)))
    if is_guarded:
        movable_shields(recipe.character)
        body_of(recipe.character)
    # Nothing is written until the plan is whole, so cancelling has nothing to undo.
    with outputs_suspended(), layers_suspended([guard] if guard and is_guarded else []):
        plan = yield from planning(recipe, added, volley["size"] if volley else None)
    unkeyed = UnkeyedValues()
    volley = volley or _new_volley(plan.stage.build)
    recipe = _load(volley, recipe, added, plan)
    with ExitStack() as nothing:
        shots = ShotSet([volley], True, nothing)
    shots.settle()
    search = replace(plan.found.search, projectiles=volley, name=_search_name(volley))
    found = replace(plan.found.only(plan.tries, shots), search=search)
    unkeyed.restore()
    # The plan was tried on whole shields.
    if search.damage or any(map(is_worn, barriers())):
        found = finish(searching(search))
    written = write_outputs(found)
    again, unsettled = settle_wear()
    outcome = again.get(search.name, reported(found, written)).warned(*unsettled)
    restamp(volley, search=search.name, checksum=volley_checksum(volley))
    if is_guarded:
        guarded = finish(guarding(_guard_with(volley, guard, plan.stage.build)))
        outcome = guarded.searches.get(search.name, outcome).warned(*guarded.warnings)
    summary = rpt_("Fired {} from {}").format(
        counted(shots.count, "shot"), counted(len(recipe.guns), "gun")
    )
    warnings = (*plan.warnings, *outcome.warnings, *_remarks(recipe, plan.stage.frames))
    return Volley(
        **vars(replace(outcome, results=(volley,), summary=summary, warnings=warnings)),
        shots=volley,
    ).noted(written.summary)


def _guard_with(volley: Object, guard: Object | None, build: Build) -> GuardRecipe:
    """The character's guard, against this volley too. A new one suits the character's size."""
    if not guard:
        metres = build.stature * bpy.context.scene.unit_settings.scale_length
        top_speed = TOP_SPEED * max(metres / PERSON, 1)
        has_arms = not is_linked(build.character)
        return GuardRecipe(build.character, volley, top_speed=top_speed, arms=has_arms)
    recipe = guard_recipe(guard)
    shots = as_objects(recipe.shots)
    return recipe if volley in shots else replace(recipe, shots=[*shots, volley])


def _new_volley(build: Build) -> Object:
    volley = bpy.data.objects.new("Volley", bpy.data.meshes.new("Volley"))
    stamp(volley, Role.VOLLEY)
    lock_in_place(volley)
    set_colour(volley, style_of(barriers_of(build.character)).bolts)
    volley.visible_shadow = False
    add_field(volley, "size", size_for(build), "The radius of each shot", "DISTANCE", least=0.0)
    add_field(volley, "glow", 1, "How bright the shots are", "NONE", least=0.0)
    add_bolts(volley)
    put_in_scene([volley], Role.RESULT)
    return volley


def _load(
    volley: Object, recipe: VolleyRecipe, added: Sequence[AddedShot], plan: Plan
) -> VolleyRecipe:
    """Give the object its shots, its guns and its recipe."""
    build = plan.stage.build
    legs = plan.legs
    guns = recipe.guns or add_guns(volley, plan.new_guns, 0.05 * build.stature)
    recipe = replace(recipe, guns=guns, speed=recipe.speed_for(build))
    swap_mesh(volley, leg_table(volley.name, legs))
    store_volley(volley, recipe, added)
    restamp(volley, flying=[float(legs["start"].min()), float(legs["end"].max())])
    set_shots_input(volley, "Blocked", None)
    set_shots_input(volley, "Model", recipe.model)
    set_shots_input(volley, "Use Model", bool(recipe.model))
    release_guns(volley)
    if recipe.turn_guns:
        turn_guns(volley, recipe.guns, legs, plan.fired_by)
    bpy.context.view_layer.update()
    return recipe


def _is_search_of(record: ID, volley: Object) -> bool:
    shots = stamp_of(record).get("options", {}).get("projectiles")
    return isinstance(shots, dict) and list(shots.values()) == [volley]


def _search_name(volley: Object) -> str:
    """Its own, or else a new one: a duplicate has its original's."""
    records = records_of(bpy.context.scene)
    name = search_name(volley) or volley.name
    while name in records and not _is_search_of(records[name], volley):
        name = volley.name if name != volley.name and volley.name not in records else f"{name}+"
    return name


def _remarks(recipe: VolleyRecipe, frames: range) -> Iterator[str]:
    scene = bpy.context.scene
    if frames[-1] > scene.frame_end + 1:
        yield rpt_(
            "The volley runs to frame {}, and the scene ends at {}: "
            "lengthen the scene to see it all"
        ).format(frames[-1], scene.frame_end)
    if recipe.model and recipe.model.children:
        yield rpt_('The children of "{}" are no part of a shot: join them to it').format(
            recipe.model.name
        )
