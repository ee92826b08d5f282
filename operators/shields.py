"""The operators that add shields and edit them: Add Shields, Place Shield and Edit."""

from typing import Any

from bpy.app.translations import pgettext_tip as tip_
from bpy.types import Context, Event, Object

from ..scene.common.choices import Spawn
from ..scene.common.jobs import Job
from ..scene.common.lookup import rpt_
from ..scene.common.options import Arguments, Rules, option, pointer_option, with_options
from ..scene.common.values import Outcome
from ..scene.shields.add_shields import add_shields_job
from ..scene.shields.edit import edit
from ..scene.shields.place import is_usable_volume, place_shield
from ..scene.shields.settings import is_still_with_animated_source, read_settings
from .base import CommandOperator, poll_with
from .limits import read_shown_limits
from .options import call_with_options, gather_options
from .selection import (
    CHARACTER_OPTION,
    find_results_to_change,
    find_selected_characters,
    find_selected_pose_bones,
    require_active_character,
    require_selected_results,
    select_new_results,
)
from .sources import find_shield_sources


@with_options
def _find_bones_to_shield(
    character: Object | None,
    bone: str = option(
        "", "Bone", "A bone to shield, in place of the hands", Rules(in_panel=False)
    ),
) -> list[str]:
    """Return the named bone, or else the selected ones. With none, Add Shields finds the hands."""
    if bone:
        return [bone]
    if character:
        return []
    return find_selected_pose_bones(require_active_character())


@with_options
def _find_characters_to_shield(character: Object | None = CHARACTER_OPTION) -> list[Object]:
    """Return the named or selected characters, less lights and cameras unless that is all."""
    characters = find_selected_characters(character)
    bodies = [obj for obj in characters if obj.type not in {"LIGHT", "CAMERA"}]
    return bodies or characters


class SHIELD_CAST_OT_add_shields(CommandOperator):
    bl_idname = "shield_cast.add_shields"
    bl_label = "Add Shields"
    bl_description = (
        "Give the character a live shield for each hand, or in Pose Mode for each selected bone"
    )

    declared_options = gather_options(
        _find_bones_to_shield, _find_characters_to_shield, add_shields_job
    )
    settings_group = ""

    @classmethod
    def resolve_options(cls, passed: Arguments) -> dict[str, Any]:
        """Leave the sidebar's Type out, as that is for Place Shield and Raycast."""
        spawn = Spawn.OBJECT if passed.get("template") else Spawn.SHIELD
        return super().resolve_options({"spawn": spawn, **passed})

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Add shields to each selected character, and select them."""
        bones = _find_bones_to_shield(values["character"], values["bone"])
        characters = _find_characters_to_shield(values["character"])
        job = call_with_options(add_shields_job, values, character=characters, bones=bones)
        outcome = yield from job
        # Place Shield leaves the artist in Pose Mode, with one hand selected.
        if len(bones) == 1 and not values["bone"]:
            remark = rpt_("That is for the selected bone alone: use Object Mode for both hands")
            outcome = outcome.with_remark(remark)
        select_new_results(outcome)
        return outcome


class SHIELD_CAST_OT_place_shield(CommandOperator):
    bl_idname = "shield_cast.place_shield"
    bl_label = "Place Shield"
    bl_description = (
        "Place a shield where the line from each selected bone or object leaves its volume"
    )

    declared_options = gather_options(find_shield_sources, place_shield)
    hidden_options = ("source_type", "vertex_group", "cylinder")
    settings_group = ""
    cli_name = "place"

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Place a shield for each selected bone or object, and select the shields."""
        sources = call_with_options(find_shield_sources, values)
        outcome = call_with_options(place_shield, values, sources=sources)
        if outcome.results and is_still_with_animated_source(read_settings(outcome.results[0])):
            warning = rpt_("Its source is animated, but it is still: press Make Live, or Bake")
            outcome = outcome.with_warnings(warning)
        select_new_results(outcome)
        return outcome

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Start from a button, with the limits that the sidebar shows beside it."""
        for name, value in read_shown_limits().items():
            if not self.properties.is_property_set(name):
                setattr(self, name, value)
        return super().invoke(context, event)


@with_options
def _choose_volume(
    volume: str | None,
    cylinder: Object | None = pointer_option(
        Object, "Use", "A volume to stand on", is_usable_volume
    ),
) -> Object | str | None:
    """Return the volume object that was named, or else the kind of volume that was chosen."""
    return cylinder or volume


class SHIELD_CAST_OT_edit(CommandOperator):
    bl_idname = "shield_cast.edit"
    bl_label = "Edit"
    bl_description = "Change this for all that is selected"
    # A redo panel would show defaults for all that was left as it is.
    bl_options = {"UNDO"}

    declared_options = gather_options(_choose_volume, edit)
    changes_results = True

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_selected_results)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        """Return the Curved option's tooltip for its toggle. Other buttons keep the usual one."""
        if properties.is_property_set("curved"):
            return tip_(cls.declared_options["curved"].settings["description"])
        return ""

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Change the options that were passed, on all the selected results."""
        results = find_results_to_change(values)
        volume = _choose_volume(values["volume"], values["cylinder"])
        return call_with_options(edit, values, results=results, volume=volume)
