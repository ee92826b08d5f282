"""Add Shields: a choice of good settings over Place Shield."""

from collections.abc import Sequence
from dataclasses import replace

from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..blender.lookup import as_list, original_of
from ..blender.wording import counted, listed
from ..model.choices import Aim, Caps, Hands, Spawn, Volume
from ..model.outcomes import Placed
from ..model.values import DEFAULT_LOOK, Look, Source
from ..motion.owners import rig_of
from ..motion.recipes import read_recipe, recipes_on
from ..reading.hands import find_hands
from ..reading.skeleton import Skeleton
from ..reading.timeline import Job
from ..results.objects import check_result_look
from ..targets.kinds import VOLUMES
from .editing import move_to_volume, require_solvable_again
from .placing import place_shield
from .reach import measuring_reach
from .volumes import follows_hands, own_volumes, volume_for_reach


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
    side, kind = Hands.named(hands, "hands"), Volume.named(volume, "volume")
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
