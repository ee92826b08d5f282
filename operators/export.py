"""Export for Engine."""

from pathlib import Path
from typing import Any

from bpy.props import BoolProperty, CollectionProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, PropertyGroup
from bpy_extras.io_utils import ExportHelper

from ..errors import ShieldCastError, n_
from ..scene.blender.compat import RELATIVE_PATHS
from ..scene.controls import commands
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import draw_switches, form
from ..scene.controls.options import ExportOptions
from ..scene.controls.settings import settings_of
from ..scene.core.choices import Clips, FileFormat
from ..scene.core.timeline import finish
from ..scene.core.values import Outcome
from ..scene.export.clips import actions_for
from ..scene.export.commands import SUFFIXES
from .base import Command


class ShieldCastClipChoice(PropertyGroup):
    use: BoolProperty(name="Export", description="Write this action as a clip", default=True)


@with_options(ExportOptions)
class SHIELD_CAST_OT_export(Command, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Export the characters, their shields and the selection as clips, in glTF or FBX"""

    bl_idname = "shield_cast.export"
    bl_label = "Export for Engine"
    # The scene is left as it was, so there is nothing to undo.
    bl_options = set()

    filepath: StringProperty(
        name="File Path",
        description="The file to write",
        subtype="FILE_PATH",
        options=RELATIVE_PATHS,
    )
    filter_glob: StringProperty(default=";".join(f"*{s}" for s in SUFFIXES), options={"HIDDEN"})
    format: EnumProperty(
        name="Format",
        description="The format, for a file name that does not end in one",
        items=FileFormat.items(),
    )
    actions: CollectionProperty(
        name="Actions",
        description="The actions to choose from",
        type=ShieldCastClipChoice,
        options={"SKIP_SAVE"},
    )

    @property
    def filename_ext(self) -> str:
        return f".{self.format.lower()}"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """The dialog starts with what a game wants. A script's defaults stay as they were."""
        self.show({name: True for name in ("from_zero", "deform_only") if name not in self.given()})
        if not self.actions:
            for name in actions_for([obj for obj in context.scene.objects if obj.pose]):
                self.actions.add().name = name
        return ExportHelper.invoke(self, context, event)  # pyright: ignore[reportReturnType]

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        clips = self.given().get("clips", Clips.SCENE)
        layout.prop(self, "format")
        layout.prop(self, "clips")
        for action in self.actions if clips == Clips.CHOSEN else ():
            layout.prop(action, "use", text=action.name, translate=False)
        draw_switches(
            layout, self, *["from_zero"] * (clips == Clips.SCENE), "deform_only", "skinned"
        )

    def run(self, context: Context) -> Outcome:
        if not self.filepath:
            raise ShieldCastError(n_("No file is named: give a path that ends in .glb or .fbx"))
        if not Path(self.filepath).suffix:
            self.filepath += self.filename_ext
        options = self.chosen(ExportOptions, settings_of(context).bake)
        names = [
            action.name for action in self.actions if action.use and options.clips == Clips.CHOSEN
        ]
        return finish(commands.export(self.filepath, context.selected_objects, options, names))
