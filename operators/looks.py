"""The operators that change how things look."""

from typing import Any

from bpy.props import BoolProperty
from bpy.types import Context

from ..errors import n_
from ..scene.controls.declaring import with_options
from ..scene.controls.options import FadeOptions, FieldOptions, LookOptions, PresetOptions
from ..scene.controls.selection import volume_in_hand
from ..scene.controls.settings import chosen, settings_of
from ..scene.core.choices import Preset, Spawn
from ..scene.core.options import values_of
from ..scene.core.values import Outcome
from ..scene.impacts.recipe import FilmOptions
from ..scene.look.bloom import add_bloom, remove_bloom
from ..scene.look.commands import STYLES, apply_preset, has_strength, key_strength
from ..scene.older.looks import upgrade_look
from ..scene.volumes.fields import show_field
from .base import Command, refuse


@with_options(FieldOptions)
class SHIELD_CAST_OT_show_field(Command):
    """Draw the volume as a force field, which blocks shots and beams like a shield"""

    bl_idname = "shield_cast.show_field"
    bl_label = "Force Field"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(volume_in_hand(context)) or refuse(cls, n_("Add a cylinder or a sphere first"))

    def run(self, context: Context) -> Outcome:
        volume = volume_in_hand(context)
        options = self.chosen(FieldOptions, None)
        assert volume
        panel = chosen(LookOptions, {"spawn": Spawn.SHIELD}, settings_of(context))
        return show_field(
            volume, options.visible, look=panel.look(), until_struck=options.until_struck
        )


@with_options(FadeOptions)
class SHIELD_CAST_OT_key_strength(Command):
    """Key the Strength from this frame on: down if it is up now, else up"""

    bl_idname = "shield_cast.key_strength"
    bl_label = "Key Strength"

    field: BoolProperty(
        name="Force Field",
        description="Key the force field in hand, not the selection",
        options={"SKIP_SAVE", "HIDDEN"},
    )

    def run(self, context: Context) -> Outcome:
        options = self.chosen(FadeOptions, None)
        objects = (
            filter(None, [volume_in_hand(context)])
            if self.field
            else filter(has_strength, context.selected_objects)
        )
        return key_strength(objects, fade=options.fade, frames=options.frames)


class SHIELD_CAST_OT_upgrade_look(Command):
    """Give this scene's older shields today's look. Their old material stays in the file"""

    bl_idname = "shield_cast.upgrade_look"
    bl_label = "Upgrade Look"

    def run(self, context: Context) -> Outcome:
        outcome = upgrade_look()
        for name in values_of(FilmOptions(), FilmOptions):
            settings_of(context).impacts.property_unset(name)
        return outcome


@with_options(PresetOptions)
class SHIELD_CAST_OT_apply_preset(Command):
    """Give this scene's shields, force fields and volleys one look"""

    bl_idname = "shield_cast.apply_preset"
    bl_label = "Apply Preset"

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return Preset.named(properties.preset, "preset").description

    def run(self, context: Context) -> Outcome:
        preset = self.chosen(PresetOptions, None).preset
        style = STYLES[preset]
        panel = settings_of(context)
        panel.colour = style.colour
        panel.pattern = style.pattern
        panel.glow = style.glow
        return apply_preset(preset)


class SHIELD_CAST_OT_add_bloom(Command):
    """Make all that is bright glow, in renders and in the viewport"""

    bl_idname = "shield_cast.add_bloom"
    bl_label = "Add Bloom"

    def run(self, context: Context) -> Outcome:
        return add_bloom()


class SHIELD_CAST_OT_remove_bloom(Command):
    """Take the bloom out of the compositor"""

    bl_idname = "shield_cast.remove_bloom"
    bl_label = "Remove Bloom"

    def run(self, context: Context) -> Outcome:
        return remove_bloom()
