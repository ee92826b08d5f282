"""The Add Shields command, which gives a character a live shield for each hand."""

from collections.abc import Sequence
from dataclasses import replace

import bpy
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ..common.choices import Aim, Appear, Caps, Hands, Spawn, Volume
from ..common.jobs import Job, for_each_job
from ..common.lookup import (
    Objects,
    as_list,
    as_objects,
    deduplicate,
    format_count,
    format_names,
    is_linked,
    require_local,
    rpt_,
    warn_about,
)
from ..common.options import option, with_options
from ..common.values import DEFAULT_LOOK, Look, Placed, Source, format_result_count
from ..rigs.anatomy import find_anatomy
from ..rigs.hands import find_hands
from ..rigs.skeleton import Skeleton
from .adopting import adopt_shield, can_adopt, find_placed_shields
from .appear import read_appear, set_appear
from .characters import find_owning_character
from .edit import edit, require_unbaked
from .objects import check_result_look
from .place import place_shield
from .rollback import roll_back_on_failure
from .settings import gather_results_on, read_settings
from .stranded import find_stranded_shields, restore_volumes
from .strap import find_strapped_arms
from .volumes.commands import ensure_reach_volume, find_character_volumes
from .volumes.kinds import VOLUMES
from .volumes.reach import SlideOn, measure_reach_job
from .volumes.traits import is_fitted_to_hands


@with_options
def add_shields_job(
    character: Objects,
    *,
    hands: str = option(Hands.BOTH, "Hands", "Which hands get a shield"),
    volume: str = option(SlideOn.AUTO, "Slide On", "The volume that the shields move on"),
    appear: str = option(Appear.ALWAYS, "Appear", "When the shields are seen"),
    look: Look = DEFAULT_LOOK,
    bones: Sequence[str] = (),
) -> Job[Placed]:
    """Give a character a live shield for each hand, on a volume fitted to their reach.

    `character` is an armature, or anything that it carries; or several, which each get a fit of
    their own. `hands` is BOTH, LEFT or RIGHT, unless `bones` names the bones to use. A hand that
    has a shield on a volume already keeps it: that shield becomes live, and moves to the fitted
    volume. `appear` is ALWAYS or WHEN_NEEDED, which also goes for the shields that are kept. For
    `volume`, AUTO keeps the kind of an earlier call, and else takes the one that suits the clip.
    """
    side = Hands.named(hands, "hands")
    choice = SlideOn.named(volume, "volume")
    when = Appear.named(appear, "appear")
    check_result_look(look)
    characters = deduplicate(find_owning_character(obj) for obj in as_objects(character))
    outcomes, refusals = yield from for_each_job(
        characters, lambda obj: _shield_character_job(obj, side, choice, when, look, bones)
    )
    return Placed.joined(outcomes).with_warnings(*refusals)


def _shield_character_job(
    character: Object,
    side: Hands,
    choice: SlideOn,
    appear: Appear,
    look: Look,
    bones: Sequence[str],
) -> Job[Placed]:
    """Fit one character's volume, and place a shield for each bone that does not have one yet."""
    rig = _find_posable_rig(character)
    # Making a source checks that the bone is given by its name.
    bones = [Source(rig, bone).bone for bone in as_list(bones)] or _find_hand_bones(rig, side)
    stranded = find_stranded_shields(rig)
    with roll_back_on_failure(stranded):
        restore_volumes(stranded)
        earlier_shields = _find_earlier_shields(rig)
        kept_shields = {bone: earlier_shields[bone] for bone in bones if bone in earlier_shields}
        if choice == SlideOn.AUTO and earlier_shields:
            choice = SlideOn(read_settings(next(iter(earlier_shields.values()))).target.KIND)
        for shield in kept_shields.values():
            settings = read_settings(shield)
            require_unbaked(shield, settings)
            if choice != settings.target.KIND or appear not in {Appear.ALWAYS, read_appear(shield)}:
                require_local(shield)

        # The volume must also go on holding the hands that were not asked for this time.
        reach = yield from measure_reach_job(rig, deduplicate([*bones, *earlier_shields]))

    kind = reach.choose_volume() if choice == SlideOn.AUTO else Volume(choice)
    volume = ensure_reach_volume(reach, kind, look.size)
    local_shields = [shield for shield in kept_shields.values() if not is_linked(shield)]
    if local_shields:
        edit(local_shields, volume=volume)
    if look.spawn != Spawn.OBJECT and not look.size:
        look = replace(look, size=reach.shield_width)
    steady = kind == Volume.CYLINDER
    sources = [Source(rig, bone, Aim.RADIAL, steady=steady) for bone in deduplicate(bones)]
    bare_bones = [source.bone for source in sources if source.bone not in kept_shields]
    placed_shields = find_placed_shields(rig, bare_bones, set(earlier_shields.values()))
    adopted = list(filter(can_adopt, placed_shields.values()))
    for source in sources:
        if placed_shields.get(source.bone) in adopted:
            adopt_shield(placed_shields[source.bone], source, volume)
    shield_by_bone = kept_shields | placed_shields
    new_sources = [source for source in sources if source.bone not in shield_by_bone]
    if new_sources:
        placed = place_shield(new_sources, cylinder=volume, caps=Caps.WALL, look=look, live=True)
        shield_by_bone |= {source.bone: shield for source, shield in placed.rays if shield}
    results = tuple(shield_by_bone[source.bone] for source in sources)

    warnings = []
    # Fitting the volume again must not undo the artist's choice, so Always is left to Edit.
    if appear == Appear.WHEN_NEEDED:
        warnings += set_appear([shield for shield in results if not is_linked(shield)], appear)
    if kept_shields:
        message = rpt_("Kept the shields of {}, and fitted their volume again")
        warnings.append(message.format(format_names(list(kept_shields))))
    message = rpt_(
        "Kept {} in place of a new shield. "
        "It is baked, keyed, parented or linked, so it moves as before"
    )
    warnings += warn_about(message, [obj for obj in placed_shields.values() if obj not in adopted])
    if kind == Volume.CYLINDER and reach.suits_a_sphere():
        warnings.append(
            rpt_(
                "A sphere suits this clip better, as the character is not always upright or "
                "its hands cross the axis: choose Sphere"
            )
        )
    added = [shield_by_bone[source.bone] for source in new_sources]
    summary = rpt_("Added {} to {}").format(
        format_result_count(added) if added else format_count(0, "shield"), format_names([rig.name])
    )
    if adopted:
        names = format_names([shield.name for shield in adopted])
        kept = rpt_("Made {} live, on a volume that fits the hands").format(names)
        summary = f"{summary}. {kept}" if added else kept
    if appear == Appear.WHEN_NEEDED:
        summary = rpt_("{}. Each is out of sight until a shot comes").format(summary)
    bpy.context.view_layer.update()
    return Placed(results, summary, tuple(warnings), rays=tuple(zip(sources, results, strict=True)))


def _find_posable_rig(obj: Object) -> Object:
    """Return the armature of the character that `obj` belongs to, or raise if it has no pose."""
    rig = find_owning_character(obj)
    if not rig.pose:
        raise ShieldCastError(
            n_(
                '"{}" is not part of one rigged character: '
                "make an armature or its mesh active, or use Place Shield"
            ),
            rig.name,
        )
    if rig.mode == "EDIT":
        raise ShieldCastError(
            n_('"{}" is in Edit Mode, so it has no pose: leave Edit Mode'), rig.name
        )
    return rig


def _find_hand_bones(rig: Object, side: Hands) -> list[str]:
    """Return the names of the hand bones on `side`, left first, or raise if one is not found."""
    bone_by_hand = find_hands(Skeleton(rig))
    hands = [Hands.LEFT, Hands.RIGHT] if side == Hands.BOTH else [side]
    if any(hand not in bone_by_hand for hand in hands):
        raise ShieldCastError(
            n_(
                '"{}" has only one hand that can be found, {}: '
                "in Pose Mode, select the bones to use"
            ),
            rig.name,
            format_names(list(bone_by_hand.values())),
        )
    bones = [bone_by_hand[hand] for hand in hands]
    return _leave_out_strapped(rig, bones) if side == Hands.BOTH else bones


def _leave_out_strapped(rig: Object, bones: list[str]) -> list[str]:
    """Return those of the hand bones whose arms carry no prop, or raise if there is none."""
    anatomy = find_anatomy(rig)
    if not anatomy:
        return bones
    taken = set(find_strapped_arms(anatomy).values()) - {None}
    free = [bone for bone in bones if anatomy.find_arm_index(bone) not in taken]
    if not free:
        raise ShieldCastError(
            n_('"{}" has a shield strapped to each arm: choose one hand to add another'), rig.name
        )
    return free


def _find_earlier_shields(rig: Object) -> dict[str, Object]:
    """Return the shields that Add Shields gave this character before, by the name of their bone."""
    volumes = []
    for kind in VOLUMES:
        volumes += find_character_volumes(rig, kind)
    shield_by_bone = {}
    for volume in filter(is_fitted_to_hands, volumes):
        for shield, settings in gather_results_on(volume).items():
            source = settings.source
            # One that stands still is from Place Shield.
            moves = settings.motion.get_status()
            if source.object == rig and source.bone and moves and not shield.library:
                shield_by_bone[source.bone] = shield
    return shield_by_bone
