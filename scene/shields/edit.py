"""Add Shields, and changing what was chosen for results that are already placed."""

from collections.abc import Iterable, Mapping, Sequence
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
from ..blender.lookup import Objects, as_list, counted, listed, original_of, require_local
from ..core.choices import AXES, LARGEST_NUMBER, Aim, Caps, Hands, Shape, Spawn, Volume
from ..core.stamps import is_beam, is_field
from ..core.timeline import Job, finish
from ..core.values import DEFAULT_LOOK, Look, Outcome, Placed, Poses, Source
from ..look.meshes import Curve, reshape, shape_of
from ..rigs.hands import find_hands
from ..rigs.skeleton import Skeleton
from ..volumes.commands import add_around, bones_on, follows_hands, own_volumes, volume_for_reach
from ..volumes.kinds import VOLUMES, volume_kind, volume_kind_named
from ..volumes.reach import measuring_reach
from ..volumes.traits import is_anothers, owner_of
from .copies import width_of
from .motion import Recipe
from .objects import bend_for, check_result_look, remove_made, set_poses
from .place import place_shield
from .recipes import editable_recipes, read_recipe, recipes_on, rig_of, settle
from .solving import grouped
from .switching import start, stop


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
    depsgraph = bpy.context.evaluated_depsgraph_get()
    solved = {}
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


def adding_shields(
    character: Object,
    *,
    hands: str = Hands.BOTH,
    volume: str = Volume.CYLINDER,
    look: Look = DEFAULT_LOOK,
    bones: Sequence[str] = (),
) -> Job[Placed]:
    """Give a character a live shield for each hand, on a volume fitted to their reach.

    `character` is an armature, or anything that it carries. `hands` is BOTH, LEFT or RIGHT, unless
    `bones` names the bones to use. `volume` is CYLINDER or SPHERE. A hand that has such a shield
    already keeps it, and the volume is fitted again.
    """
    side = Hands.named(hands, "hands")
    kind = Volume.named(volume, "volume")
    check_result_look(look)
    rig = rig_of(original_of(character))
    if rig.mode == "EDIT":
        raise ShieldCastError(
            n_('"{}" is in Edit Mode, so it has no pose: leave Edit Mode'), rig.name
        )
    bones = [Source(rig, bone).bone for bone in as_list(bones)] or _hands(rig, side)
    earlier = _earlier_shields(rig)
    kept = {bone: earlier[bone] for bone in bones if bone in earlier}
    recipes = {shield: read_recipe(shield) for shield in kept.values()}
    for shield, recipe in recipes.items():
        require_solvable_again(shield, recipe)

    reach = yield from measuring_reach(rig, list(dict.fromkeys([*bones, *earlier])))

    fitted = volume_for_reach(reach, kind, look.size)
    move_to_volume(recipes, dict.fromkeys(recipes, fitted))
    if look.spawn != Spawn.OBJECT and not look.size:
        look = replace(look, size=reach.shield_width)
    sources = {
        bone: Source(rig, bone, Aim.RADIAL, steady=kind == Volume.CYLINDER) for bone in bones
    }
    shields = dict(kept)
    if new := [source for bone, source in sources.items() if bone not in kept]:
        placed = place_shield(new, cylinder=fitted, caps=Caps.WALL, look=look, live=True)
        shields |= {source.bone: shield for source, shield in placed.rays if shield}

    warnings = []
    if kept:
        warnings.append(
            rpt_("Kept the shields of {}, and fitted their volume again").format(listed(list(kept)))
        )
    if kind == Volume.CYLINDER and reach.suits_a_sphere():
        warnings.append(
            rpt_(
                "A sphere suits this clip better, as the character is not always upright or "
                "its hands cross the axis: choose Sphere"
            )
        )
    return Placed(
        tuple(shields[bone] for bone in sources),
        rpt_("Added {} to {}").format(counted(len(new), "shield"), listed([rig.name])),
        tuple(warnings),
        rays=tuple((source, shields[bone]) for bone, source in sources.items()),
    )


def _hands(rig: Object, side: Hands) -> list[str]:
    found = find_hands(Skeleton(rig))
    wanted = [Hands.LEFT, Hands.RIGHT] if side == Hands.BOTH else [side]
    if not found.keys() >= set(wanted):
        raise ShieldCastError(
            n_(
                '"{}" has only one hand that can be found, {}: '
                "in Pose Mode, select the bones to use"
            ),
            rig.name,
            listed(list(found.values())),
        )
    return [found[hand] for hand in wanted]


def _earlier_shields(rig: Object) -> dict[str, Object]:
    """What Add Shields gave this character before, by bone."""
    volumes = [volume for kind in VOLUMES for volume in own_volumes(rig, kind)]
    return {
        recipe.source.bone: shield
        for volume in filter(follows_hands, volumes)
        for shield, recipe in recipes_on(volume).items()
        if recipe.source.object == rig and recipe.source.bone and not shield.library
    }
