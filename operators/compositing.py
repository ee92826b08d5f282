"""The operators that prepare a fight for compositing and editing: view layers and sounds."""

from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.fight.outputs.cues import set_sounds
from ..scene.fight.outputs.layers import add_effect_layer, remove_effect_layer
from .base import CommandOperator
from .options import call_with_options, gather_options


class SHIELD_CAST_OT_add_effect_layer(CommandOperator):
    bl_idname = "shield_cast.add_effect_layer"
    bl_label = "Add Effect Layer"
    bl_description = "Add a view layer with the effect alone over transparent film, for compositing"

    declared_options = gather_options(add_effect_layer)

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Add the effect's view layer to the scene."""
        return call_with_options(add_effect_layer, values)


class SHIELD_CAST_OT_remove_effect_layer(CommandOperator):
    bl_idname = "shield_cast.remove_effect_layer"
    bl_label = "Remove Effect Layer"
    bl_description = "Take the effect's view layers and its light group out"

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Remove the effect's view layers from the scene."""
        return remove_effect_layer()


class SHIELD_CAST_OT_set_sounds(CommandOperator):
    bl_idname = "shield_cast.set_sounds"
    bl_label = "Set Sounds"
    bl_description = (
        "Put these sounds into the Sequencer at each such event, now and after every Update"
    )

    declared_options = gather_options(set_sounds)
    settings_group = "sounds"

    @classmethod
    def run(cls, values: Arguments) -> Outcome:
        """Set the sounds of the scene's fight."""
        return call_with_options(set_sounds, values)
