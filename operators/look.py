"""The operators that change how the effect looks: Strength keys, presets and bloom."""

from contextlib import suppress
from typing import Any

import bpy
from bpy.types import Context, Object

from ..errors import ShieldCastError
from ..scene.common.choices import Preset
from ..scene.common.metadata import Role, find_objects, get_role
from ..scene.common.options import Arguments, get_options, option, with_options
from ..scene.common.values import Outcome
from ..scene.fight.impacts.settings import FilmOptions
from ..scene.fight.volley.stored import read_volley_settings
from ..scene.shields.characters import find_owning_character, gather_character_barriers
from ..scene.shields.look.bloom import add_bloom, remove_bloom
from ..scene.shields.look.commands import STYLES, apply_preset, has_strength, key_strength
from ..scene.shields.look.shaping import has_look
from ..scene.shields.upgrade_look import upgrade_look
from .base import CommandOperator
from .context import get_settings
from .options import call_with_options, gather_options
from .selection import find_selected_artist_objects, require_active_volume


@with_options
def _find_objects_to_key(
    field: bool = option(False, "Force Field", "Key the force field in hand, not the selection"),
) -> list[Object]:
    """Return the sidebar's force field, or else the selected objects that have a Strength."""
    if field:
        return [require_active_volume()]
    return [obj for obj in bpy.context.selected_objects if has_strength(obj)]


class SHIELD_CAST_OT_key_strength(CommandOperator):
    bl_idname = "shield_cast.key_strength"
    bl_label = "Key Strength"
    bl_description = "Key the Strength from this frame on: down if it is up now, else up"

    declared_options = gather_options(_find_objects_to_key, key_strength)
    hidden_options = ("field",)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Key a fade on the selected shields, or on the sidebar's force field."""
        objects = _find_objects_to_key(values["field"])
        return call_with_options(key_strength, values, objects=objects)


def _find_objects_to_restyle() -> list[Object] | None:
    """Return what is selected, with its shields and volleys. None means the whole scene."""
    characters = {find_owning_character(obj) for obj in find_selected_artist_objects()}
    objects = [
        obj for obj in bpy.context.selected_objects if has_look(obj) or get_role(obj) == Role.VOLLEY
    ]
    for character in characters:
        objects += gather_character_barriers(character)
    for volley in find_objects(Role.VOLLEY):
        with suppress(ShieldCastError):
            if read_volley_settings(volley).side in characters:
                objects.append(volley)
    return objects or None


@with_options
def _apply_preset_to_selection(
    preset: Preset = option(Preset.ENERGY, "Preset", "The look of the whole effect"),
) -> Outcome:
    """Apply the preset to what is selected, and to the sidebar's settings for the next shield."""
    settings = get_settings()
    for name in ("colour", "pattern", "glow"):
        setattr(settings, name, getattr(STYLES[preset], name))
    return apply_preset(preset, _find_objects_to_restyle())


class SHIELD_CAST_OT_apply_preset(CommandOperator):
    bl_idname = "shield_cast.apply_preset"
    bl_label = "Apply Preset"
    bl_description = (
        "Give one look to the shields and shots of what is selected, or else of the whole scene"
    )

    declared_options = gather_options(_apply_preset_to_selection)

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        """Return the tooltip of the preset that the button applies."""
        return Preset.named(properties.preset, "preset").description

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Apply the preset to what is selected, or else to the whole scene."""
        return _apply_preset_to_selection(values["preset"])


class SHIELD_CAST_OT_upgrade_look(CommandOperator):
    bl_idname = "shield_cast.upgrade_look"
    bl_label = "Upgrade Look"
    bl_description = (
        "Give this scene's older shields today's look. Their old material stays in the file"
    )

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Upgrade the scene's shields, and give the sidebar today's sparks and lights."""
        settings = get_settings("impacts")
        for name in get_options(FilmOptions):
            settings.property_unset(name)
        return upgrade_look()


class SHIELD_CAST_OT_add_bloom(CommandOperator):
    bl_idname = "shield_cast.add_bloom"
    bl_label = "Add Bloom"
    bl_description = "Make all that is bright glow, in renders and in the viewport"

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add bloom to the scene's compositor."""
        return add_bloom()


class SHIELD_CAST_OT_remove_bloom(CommandOperator):
    bl_idname = "shield_cast.remove_bloom"
    bl_label = "Remove Bloom"
    bl_description = "Take the bloom out of the compositor"

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Remove the bloom from the scene's compositor."""
        return remove_bloom()
