"""The operators that make a character block shots, bake that, and undo it."""

from bpy.types import Collection, Object

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job, for_each_job
from ..scene.common.lookup import Objects, as_objects
from ..scene.common.metadata import Role, find_local_objects, find_objects, is_artists
from ..scene.common.options import (
    Arguments,
    FrameOptions,
    Rules,
    option,
    pointer_option,
    read_stored_options,
    with_options,
)
from ..scene.common.values import Outcome
from ..scene.fight.commands.guards import clear_guard_job, guard_all_job, require_plannable
from ..scene.fight.commands.polish import (
    Names,
    bake_guard_job,
    find_blocking_character,
    hand_back_job,
)
from ..scene.fight.guard.character import find_movable_shields
from ..scene.fight.guard.settings import GuardOptions, GuardSettings, find_guard, read_guarded_shots
from ..scene.fight.impacts.settings import read_search
from ..scene.fight.volley.stored import read_characters
from ..scene.shields.characters import find_owning_character
from .base import CommandOperator
from .context import get_settings
from .options import call_with_options, gather_options
from .selection import (
    CHARACTER_OPTION,
    find_other_selected_objects,
    find_shielded_characters,
    require_active_character,
)


@with_options
def find_shots_to_guard(
    character: Object,
    squad: list[Object],
    shots: Objects | None = pointer_option(
        Collection,
        "Shots",
        "A shot, an emitter or a collection of them, in place of the selection and the volleys",
        is_artists,
        Rules(or_object=True),
    ),
) -> Objects:
    """Return the shots that one character of the squad should block.

    They are the first there are of: the named shots; the other selected objects, with what the
    character already guards against and the volleys fired at it; the shots of earlier searches;
    and those chosen under Your Own Shots.
    """
    volleys = [obj for obj in find_objects(Role.VOLLEY) if character in read_characters(obj)]
    guard = find_guard(character)
    already_guarded = as_objects(read_guarded_shots(guard)) if guard else []
    searched = []
    for search in find_local_objects(Role.SEARCH):
        searched += as_objects(read_search(search).projectiles)

    if not shots:
        shots = [*find_other_selected_objects(squad), *already_guarded, *volleys]
    if not shots:
        settings = get_settings("impacts")
        shots = searched or settings.projectile or settings.projectiles
    if not shots:
        raise ShieldCastError(
            n_("There are no shots to guard against: press Add Volley, or select your own too")
        )
    return shots


class SHIELD_CAST_OT_guard(CommandOperator):
    bl_idname = "shield_cast.guard"
    bl_label = "Guard"
    bl_description = "Move the shields to meet the shots that would reach the body"

    declared_options = gather_options(
        find_shielded_characters, find_shots_to_guard, GuardOptions, FrameOptions
    )
    settings_group = "guard"

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return the options of the character's guard: once there is one, the sidebar shows it."""
        character = find_owning_character(require_active_character(values["character"]))
        guard = find_guard(character)
        return read_stored_options(guard, GuardOptions) if guard else {}

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Guard each selected character that has shields. One that cannot be gets a warning."""
        squad = find_shielded_characters(values["character"])
        options = call_with_options(GuardOptions, values)
        frames = call_with_options(FrameOptions, values)

        def build_settings(character: Object) -> GuardSettings:
            # A character with no shield to move is refused for that, and not for having no shots.
            find_movable_shields(character)
            shots = find_shots_to_guard(character, squad, values["shots"])
            settings = GuardSettings(character, shots, **vars(options), **vars(frames))
            return require_plannable(settings)

        guard_settings, refusals = yield from for_each_job(squad, build_settings)
        outcomes = yield from guard_all_job(guard_settings)
        return Outcome.joined(outcomes).with_warnings(*refusals)


@with_options
def find_chosen_blocks(
    character: Object | None = CHARACTER_OPTION,
    name: str = option("", "Shot", "Only this shot's block, in place of all"),
) -> tuple[Object, Names]:
    """Return the character whose blocks are meant, and the name of the one shot, or None."""
    if name and not character:
        character = find_blocking_character(name)
    return require_active_character(character), name or None


class SHIELD_CAST_OT_bake_guard(CommandOperator):
    bl_idname = "shield_cast.bake_guard"
    bl_label = "Bake Guard"
    bl_description = "Turn the character's blocks into keys on its controls, on an NLA track"

    declared_options = gather_options(find_chosen_blocks)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Bake the blocks of the active character, or that of one shot."""
        return bake_guard_job(*call_with_options(find_chosen_blocks, values))


class SHIELD_CAST_OT_hand_back(CommandOperator):
    bl_idname = "shield_cast.hand_back"
    bl_label = "Hand Back"
    bl_description = "Have the guard plan a polished block again. Your keys stay, underneath it"

    declared_options = gather_options(find_chosen_blocks)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Hand back the polished blocks of the active character, or that of one shot."""
        return hand_back_job(*call_with_options(find_chosen_blocks, values))


class SHIELD_CAST_OT_clear_guard(CommandOperator):
    bl_idname = "shield_cast.clear_guard"
    bl_label = "Clear Guard"
    bl_description = "Give the character's shields and arms their own motion back"

    declared_options = gather_options(require_active_character)

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Clear the guard of the active character."""
        return clear_guard_job(require_active_character(values["character"]))
