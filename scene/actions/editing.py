"""Changing what was chosen for results that are already placed."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cache

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number
from ..blender.arrays import Triple, triple
from ..blender.compat import action_curves
from ..blender.lookup import Objects, original_of, require_local
from ..blender.wording import counted, listed
from ..model.choices import AXES, Aim, Caps, Shape, Volume
from ..model.limits import LARGEST_NUMBER
from ..model.outcomes import Outcome
from ..model.poses import Poses
from ..model.stamps import is_beam, is_field
from ..model.values import Look, Source
from ..motion.base import Recipe
from ..motion.groups import grouped
from ..motion.recipes import editable_recipes, recipes_on
from ..motion.sharing import settle
from ..motion.switching import start, stop
from ..reading.timeline import finish
from ..results.objects import bend_for, remove_made, set_poses
from ..results.shapes import Curve, reshape, shape_of
from ..results.sizes import width_of
from ..targets.kinds import volume_kind, volume_kind_named
from ..targets.owners import is_anothers, owner_of
from .fitting import add_around
from .reach import measuring_reach
from .volumes import bones_on, follows_hands, own_volumes, volume_for_reach


def edit(
    results: Objects,
    *,
    size: float | None = None,
    shape: str | None = None,
    curved: bool | None = None,
    aim: str | None = None,
    caps: str | None = None,
    volume: Object | str | None = None,
) -> Outcome:
    """Change some choices of results, and solve them again. What is left out stays.

    `volume` is a volume, or CYLINDER or SPHERE for the character's own of that kind.
    """
    recipes = editable_recipes(results)
    if size is not None:
        require_number("size", size, above=0, at_most=LARGEST_NUMBER)
    for name, value, choices in (("shape", shape, Shape), ("caps", caps, Caps)):
        if value is not None:
            choices.named(value, name)
    moves = any(choice is not None for choice in (curved, aim, caps, volume))
    for result, recipe in recipes.items():
        if moves or shape or recipe.bend:
            require_local(result)
        if moves or (size is not None and recipe.bend):
            require_solvable_again(result, recipe)

    warnings = []
    on_meshes = [result.name for result, recipe in recipes.items() if not recipe.volume]
    if on_meshes and (curved or caps or volume):
        warnings.append(
            rpt_("Curve, caps and volume do not apply on a mesh: {}").format(listed(on_meshes))
        )
    models = [result.name for result in recipes if not shape_of(result)]
    if models and (shape or curved):
        warnings.append(
            rpt_("Shape and curve do not apply to empties and your own models: {}").format(
                listed(models)
            )
        )
    pinned = [result.name for result, recipe in recipes.items() if recipe.motion.pin]
    if pinned and aim:
        warnings.append(rpt_("Aim does not apply to what is pinned: {}").format(listed(pinned)))

    before = set(bpy.context.scene.objects)
    try:
        volumes = _volumes_for(recipes, volume) if volume is not None else {}
        changed = {r: _changed(recipe, aim, caps, volumes.get(r)) for r, recipe in recipes.items()}
        solved = _solved(changed) if moves or size is not None else {}
    except ShieldCastError:
        remove_made(set(bpy.context.scene.objects) - before)
        raise
    for result, recipe in recipes.items():
        if size is not None:
            _resize(result, size)
        _rebuild(result, recipe, changed[result], solved.get(result), shape, curved)
    settle()
    _remove_unused([recipe.volume for recipe in recipes.values()] if volumes else [])
    bpy.context.view_layer.update()
    if missed := [result.name for result, pose in solved.items() if not pose.hit.all()]:
        warnings.append(rpt_("Missed the targets, so left where it was: {}").format(listed(missed)))
    return Outcome(
        tuple(recipes), rpt_("Changed {}").format(counted(len(recipes), "result")), tuple(warnings)
    )


def require_solvable_again(result: Object, recipe: Recipe) -> None:
    if recipe.is_baked:
        raise ShieldCastError(
            n_('"{}" is baked: use Clear Bake, change it, and bake again'), result.name
        )


def move_to_volume(recipes: Mapping[Object, Recipe], volumes: Mapping[Object, Object]) -> None:
    changed = {r: _changed(recipe, None, None, volumes[r]) for r, recipe in recipes.items()}
    for result, pose in _solved(changed).items():
        _rebuild(result, recipes[result], changed[result], pose, None, None)
    settle()
    _remove_unused([recipe.volume for recipe in recipes.values()])
    bpy.context.view_layer.update()


def _resize(result: Object, size: float) -> None:
    width = width_of(result)
    result.scale = result.scale * (size / width) if width else (size, size, size)
    if is_beam(result):
        result.scale.z = 1


def _volumes_for(recipes: Mapping[Object, Recipe], wanted: Object | str) -> dict[Object, Object]:
    if not isinstance(wanted, str):
        return dict.fromkeys(recipes, original_of(wanted))
    kind = volume_kind_named(wanted)

    @cache
    def in_place_of(volume: Object) -> Object:
        if kind.claims(volume):
            return volume
        owner = owner_of(volume)
        if not owner:
            raise ShieldCastError(
                n_('"{}" belongs to no character: add the other volume, and choose it by name'),
                volume.name,
            )
        if follows_hands(volume) and (bones := bones_on(volume, owner)):
            reach = finish(measuring_reach(owner, bones))
            return volume_for_reach(reach, Volume.named(wanted, "volume"))
        return next(iter(own_volumes(owner, kind)), None) or add_around(kind, owner)

    return {result: in_place_of(r.volume) for result, r in recipes.items() if r.volume}


def _changed(recipe: Recipe, aim: str | None, caps: str | None, volume: Object | None) -> Recipe:
    source = recipe.source
    if aim is not None and not recipe.motion.pin:
        if not source.object and aim != Aim.RADIAL:
            source = replace(source, direction=_fixed_direction(source, aim))
        source = replace(source, aim=aim)
    place = volume_kind(volume)(volume) if volume else None
    if place and type(place) is not type(recipe.target) and source.bone:
        source = replace(source, steady=source.aim == Aim.RADIAL and not place.DOMED)
    target = recipe.target.changed(caps=caps, volume=place) or recipe.target
    borrowed = is_anothers(volume, source.object) if volume else recipe.borrowed
    return replace(recipe, source=source, target=target, borrowed=borrowed)


def _fixed_direction(source: Source, aim: str) -> Triple:
    """A ray from the cursor or the mouse has no axes of its own, so it takes the world's."""
    if aim not in AXES or aim == source.aim:
        return source.direction
    index, sign = AXES[aim]
    return triple(np.eye(3)[index] * sign)


def _solved(recipes: Mapping[Object, Recipe]) -> dict[Object, Poses]:
    depsgraph, solved = bpy.context.evaluated_depsgraph_get(), {}
    for group in grouped({r: recipe for r, recipe in recipes.items() if not recipe.is_baked}):
        poses = group.poses_now(depsgraph)
        solved |= {result: poses[row : row + 1] for row, result in enumerate(group.recipes)}
    return solved


def _rebuild(
    result: Object,
    old: Recipe,
    new: Recipe,
    pose: Poses | None,
    shape: str | None,
    curved: bool | None,
) -> None:
    """Give the result the mesh and the motion of its `new` recipe."""
    if pose is not None:
        stop(result, old)
    if outline := shape_of(result):
        if pose is not None:
            look = Look(curved=bool(old.bend) if curved is None else curved)
            new = replace(new, bend=bend_for(look, abs(result.scale.x), pose.radius[0]))
            if old.bend:
                result.delta_scale.z = 1
        if shape or old.bend or new.bend:
            reshape(result, shape or outline, Curve(new.bend, new.target.DOMED))
    if pose is not None:
        if pose.hit.all():
            set_poses([result], pose, [new.bend])
        start(result, new)


def _remove_unused(volumes: Iterable[Object | None]) -> None:
    """Only what Add Shields made for them, and that the artist has not keyed."""
    ours = [v for v in set(volumes) if v and follows_hands(v) and not (v.library or is_field(v))]
    remove_made([volume for volume in ours if not recipes_on(volume) and not action_curves(volume)])
