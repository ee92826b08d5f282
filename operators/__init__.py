"""An operator for each command, and the few that only the viewport needs."""

from typing import Any

import bpy
from bpy.app.translations import pgettext_tip as tip_
from bpy.types import Context, Event

from ..demo import build_demo
from ..errors import ShieldCastError, n_
from ..scene.common.choices import Preset
from ..scene.common.lookup import rpt_
from ..scene.common.values import Outcome
from .active_shot import settings_of_shot
from .base import CommandOperator
from .commands import COMMANDS
from .export import Export, FileDialog
from .layouts import draw_options, form
from .options import Command, as_property
from .place_tool import (
    PlaceAtMouse,
    SHIELD_CAST_OT_adjust_tool,
    SHIELD_CAST_OT_find_shot,
    SHIELD_CAST_OT_resize_cylinder,
    ShootHere,
)
from .ticks import AddVolley, ShieldCastTick


def _add_demo() -> Outcome:
    return Outcome(
        (), rpt_('Added the scene "{}": press Space to play it').format(build_demo().name)
    )


def _require_no_editing() -> None:
    if bpy.context.mode not in {"OBJECT", "POSE"}:
        raise ShieldCastError(n_("Switch to Object Mode first"))


_DEMO = Command(
    "demo",
    "Add Demo Scene",
    "Add a scene with an animated character, a live shield and a volley",
    _add_demo,
    poll=_require_no_editing,
)


class _Edit(CommandOperator):
    # A redo panel would show defaults for all that was left as it is.
    bl_options = {"UNDO"}

    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        is_toggle = properties.is_property_set("curved")
        return tip_(cls.declared["curved"].settings["description"]) if is_toggle else ""


class _EditShot(CommandOperator):
    def invoke(self, context: Context, event: Event) -> set[Any]:
        """The arrows give a frame, and act at once. The other button asks what to change."""
        if self.properties.is_property_set("frame"):
            return super().invoke(context, event)
        try:
            self.show(settings_of_shot(None, ""))
        except ShieldCastError as error:
            return self.fail(error)
        return context.window_manager.invoke_props_dialog(self)

    def cancel(self, context: Context) -> None:
        """Closing the dialog ends no job."""
        if hasattr(self, "_job"):
            super().cancel(context)


class _ApplyPreset(CommandOperator):
    @classmethod
    def description(cls, context: Context, properties: Any) -> str:
        return Preset.named(properties.preset, "preset").description


class _Question(CommandOperator):
    bl_options = set()


_BASES = {
    "impacts": _Question,
    "is_out_of_date": _Question,
    "add_volley": AddVolley,
    "edit": _Edit,
    "edit_shot": _EditShot,
    "apply_preset": _ApplyPreset,
    "export": Export,
    "write_cues": FileDialog,
    "place_at_mouse": PlaceAtMouse,
    "shoot_here": ShootHere,
}


def _operator(command: Command) -> type:
    base = _BASES.get(command.name, CommandOperator)
    # Drop to Surface has no panel to keep its options, so Blender keeps them from run to run.
    flags = set() if command.name == "drop_to_surface" else {"SKIP_SAVE"}
    drawn = [
        name
        for name, part in command.options.items()
        if name not in command.hidden and not part.is_name
    ]
    members = {
        "bl_idname": f"shield_cast.{command.name}",
        "bl_label": command.label,
        "bl_description": command.tooltip,
        "command": command,
        "declared": command.options,
        "drawn": drawn,
        "__annotations__": {
            name: as_property(part, options=flags if name in drawn else {*flags, "HIDDEN"})
            for name, part in command.options.items()
        },
    }
    if drawn and "draw" not in vars(base):
        members["draw"] = lambda self, _: draw_options(form(self.layout), self, *drawn)
    return type(f"SHIELD_CAST_OT_{command.name}", (base,), members)


register, unregister = bpy.utils.register_classes_factory(
    [
        ShieldCastTick,
        SHIELD_CAST_OT_adjust_tool,
        SHIELD_CAST_OT_find_shot,
        SHIELD_CAST_OT_resize_cylinder,
        *map(_operator, [*COMMANDS.values(), _DEMO]),
    ]
)
