"""Changing what was chosen for placed results; and Add Shields, which places or changes them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import bpy
from bpy.types import Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number
from ..common.arrays import triple
from ..common.choices import AXES, LARGEST_NUMBER, Aim, Caps, Hands, Shape, Spawn, Volume
from ..common.compat import action_curves
from ..common.lookup import (
    Objects,
    as_list,
    as_objects,
    deduplicate,
    format_count,
    format_names,
    is_linked,
    original_of,
    require_local,
    rpt_,
    warn_about,
)
from ..common.metadata import is_beam, is_field
from ..common.options import option, optional, with_options
from ..common.timeline import Job, for_each, run_job
from ..common.values import DEFAULT_LOOK, Look, Outcome, Placed, Poses, Source
from ..rigs.hands import find_hands
from ..rigs.skeleton import Skeleton
from ..rigs.sources import axis_of
from .look.meshes import Curve, reshape, shape_of
from .motion import ResultSettings
from .objects import bend_for, check_result_look, remove_made, set_poses, width_of
from .place import place_shield
from .settings import (
    character_behind,
    editable_recipes,
    poses_now,
    read_settings,
    recipes_on,
    rig_of,
    settle,
)
from .switching import start, stop
from .volumes.commands import add_around, bones_on, own_volumes, volume_for_reach
from .volumes.kinds import VOLUMES, volume_kind, volume_kind_named
from .volumes.reach import measuring_reach
from .volumes.traits import follows_hands, is_anothers, owner_of


@with_options
def edit(
    results: Objects,
    *,
    size: float | None = optional(
        0.0, "Size", "The width of the results", min=0, subtype="DISTANCE"
    ),
    shape: str | None = optional(Shape.DISC, "Shape", "The outline of the shields"),
    curved: bool | None = optional(
        False, "Curved", "Bend the shields to the surface of their volume"
    ),
    aim: str | None = optional(Aim.AUTO, "Aim", "Which way the rays point"),
    caps: str | None = optional(Caps.FLAT, "Caps", "What the shields do at the top and the bottom"),
    volume: Object | str | None = optional(
        Volume.CYLINDER, "Volume", "The character's volume to stand on"
    ),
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
            _require_unbaked(result, recipe)

    on_meshes = [
        r for r, recipe in recipes.items() if (curved or caps or volume) and not recipe.volume
    ]
    models = [result for result in recipes if (shape or curved) and not shape_of(result)]
    pinned = [result for result, recipe in recipes.items() if aim and recipe.motion.pin]

    before = set(bpy.context.scene.objects)
    try:
        volumes = _volumes_for(recipes, volume) if volume is not None else {}
        changed = {r: _changed(recipe, aim, caps, volumes.get(r)) for r, recipe in recipes.items()}
        solved = poses_now(changed) if moves or size is not None else {}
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
    missed = [result for result, pose in solved.items() if not pose.hit.all()]
    return Outcome.of(rpt_("Changed {}"), recipes).warned(
        *warn_about(rpt_("Curve, caps and volume do not apply on a mesh: {}"), on_meshes),
        *warn_about(
            rpt_("Shape and curve do not apply to empties and your own models: {}"), models
        ),
        *warn_about(rpt_("Aim does not apply to what is pinned: {}"), pinned),
        *warn_about(rpt_("Missed the targets, so left where it was: {}"), missed),
    )


def _require_unbaked(result: Object, recipe: ResultSettings) -> None:
    if recipe.is_baked:
        raise ShieldCastError(
            n_('"{}" is baked: use Clear Bake, change it, and bake again'), result.name
        )


def _resize(result: Object, size: float) -> None:
    width = width_of(result)
    result.scale = result.scale * (size / width) if width else (size, size, size)
    if is_beam(result):
        result.scale.z = 1


def _volumes_for(
    recipes: Mapping[Object, ResultSettings], wanted: Object | str
) -> dict[Object, Object]:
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
            reach = run_job(measuring_reach(owner, bones))
            return volume_for_reach(reach, Volume.named(wanted, "volume"))
        return next(iter(own_volumes(owner, kind)), None) or add_around(kind, owner)

    return {result: in_place_of(r.volume) for result, r in recipes.items() if r.volume}


def _changed(
    recipe: ResultSettings, aim: str | None, caps: str | None, volume: Object | None
) -> ResultSettings:
    source = recipe.source
    if aim is not None and not recipe.motion.pin:
        if not source.object and aim in AXES and aim != source.aim:
            # A ray from the cursor or the mouse has no axes of its own, so it takes the world's.
            source = replace(source, direction=triple(axis_of(Matrix(), aim)))
        source = replace(source, aim=aim)
    place = volume_kind(volume)(volume) if volume else None
    if place and type(place) is not type(recipe.target) and source.bone:
        source = replace(source, steady=source.aim == Aim.RADIAL and not place.DOMED)
    target = recipe.target.changed(caps=caps, volume=place) or recipe.target
    borrowed = is_anothers(volume, source.object) if volume else recipe.borrowed
    return replace(recipe, source=source, target=target, borrowed=borrowed)


def _rebuild(
    result: Object,
    old: ResultSettings,
    new: ResultSettings,
    pose: Poses | None,
    shape: str | None,
    curved: bool | None,
) -> None:
    """Give the result the mesh of its `new` recipe, and with a `pose` its motion too."""
    outline = shape_of(result)
    if pose:
        stop(result, old)
    if pose and outline:
        look = Look(curved=bool(old.bend) if curved is None else curved)
        new = replace(new, bend=bend_for(look, abs(result.scale.x), pose.radius[0]))
        if old.bend:
            result.delta_scale.z = 1
    if outline and (shape or old.bend or new.bend):
        reshape(result, shape or outline, Curve(new.bend, new.target.DOMED))
    if pose:
        if pose.hit.all():
            set_poses([result], pose, [new.bend])
        start(result, new)


def _remove_unused(volumes: Iterable[Object | None]) -> None:
    """Only what Add Shields made for them, and that the artist has not keyed."""
    ours = [v for v in set(volumes) if v and follows_hands(v) and not (v.library or is_field(v))]
    remove_made([volume for volume in ours if not recipes_on(volume) and not action_curves(volume)])


@with_options
def add_shields_job(
    character: Objects,
    *,
    hands: str = option(Hands.BOTH, "Hands", "Which hands get a shield"),
    volume: str = option(Volume.CYLINDER, "Slide On", "The volume that the shields move on"),
    look: Look = DEFAULT_LOOK,
    bones: Sequence[str] = (),
) -> Job[Placed]:
    """Give a character a live shield for each hand, on a volume fitted to their reach.

    `character` is an armature, or anything that it carries; or several, which each get a fit of
    their own. `hands` is BOTH, LEFT or RIGHT, unless `bones` names the bones to use. A hand that
    has such a shield already keeps it, and the volume is fitted again.
    """
    side = Hands.named(hands, "hands")
    kind = Volume.named(volume, "volume")
    check_result_look(look)
    everyone = deduplicate(map(character_behind, as_objects(character)))
    done, refusals = yield from for_each(
        everyone, lambda obj: _shielding(obj, side, kind, look, bones)
    )
    return Placed.joined(done).warned(*refusals)


def _shielding(
    character: Object, side: Hands, kind: Volume, look: Look, bones: Sequence[str]
) -> Job[Placed]:
    rig = rig_of(character)
    if rig.mode == "EDIT":
        raise ShieldCastError(
            n_('"{}" is in Edit Mode, so it has no pose: leave Edit Mode'), rig.name
        )
    bones = [Source(rig, bone).bone for bone in as_list(bones)] or hands_of(rig, side)
    earlier = _earlier_shields(rig)
    kept = {bone: earlier[bone] for bone in bones if bone in earlier}
    for shield in kept.values():
        recipe = read_settings(shield)
        _require_unbaked(shield, recipe)
        if kind != recipe.target.KIND:
            require_local(shield)

    reach = yield from measuring_reach(rig, deduplicate([*bones, *earlier]))

    fitted = volume_for_reach(reach, kind, look.size)
    if local := [shield for shield in kept.values() if not is_linked(shield)]:
        edit(local, volume=fitted)
    if look.spawn != Spawn.OBJECT and not look.size:
        look = replace(look, size=reach.shield_width)
    sources = [
        Source(rig, bone, Aim.RADIAL, steady=kind == Volume.CYLINDER)
        for bone in dict.fromkeys(bones)
    ]
    shields = dict(kept)
    if new := [source for source in sources if source.bone not in kept]:
        placed = place_shield(new, cylinder=fitted, caps=Caps.WALL, look=look, live=True)
        shields |= {source.bone: shield for source, shield in placed.rays if shield}
    results = tuple(shields[source.bone] for source in sources)

    warnings = []
    if kept:
        warnings.append(
            rpt_("Kept the shields of {}, and fitted their volume again").format(
                format_names(list(kept))
            )
        )
    if kind == Volume.CYLINDER and reach.suits_a_sphere():
        warnings.append(
            rpt_(
                "A sphere suits this clip better, as the character is not always upright or "
                "its hands cross the axis: choose Sphere"
            )
        )
    return Placed(
        results,
        rpt_("Added {} to {}").format(format_count(len(new), "shield"), format_names([rig.name])),
        tuple(warnings),
        rays=tuple(zip(sources, results, strict=True)),
    )


def hands_of(rig: Object, side: Hands) -> list[str]:
    found = find_hands(Skeleton(rig))
    wanted = [Hands.LEFT, Hands.RIGHT] if side == Hands.BOTH else [side]
    if not found.keys() >= set(wanted):
        raise ShieldCastError(
            n_(
                '"{}" has only one hand that can be found, {}: '
                "in Pose Mode, select the bones to use"
            ),
            rig.name,
            format_names(list(found.values())),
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
