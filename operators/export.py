"""The file dialogs of Export for Engine and Write Cues."""

from pathlib import Path
from typing import Any

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event
from bpy_extras.io_utils import ExportHelper

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Clips, FileFormat
from ..scene.common.compat import RELATIVE_PATHS
from ..scene.common.timeline import Job
from ..scene.common.values import Outcome
from ..scene.export.clips import actions_for
from ..scene.export.commands import SUFFIXES
from .base import CommandOperator
from .layouts import draw_options, form
from .ticks import ticks


class FileDialog(CommandOperator, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    # It may solve a fight that is out of date. With no redo panel, it is safe in Edit Mode too.
    bl_options = {"UNDO_GROUPED"}

    filepath: StringProperty(
        name="File Path",
        description="The file to write",
        subtype="FILE_PATH",
        options=RELATIVE_PATHS,
    )
    filename_ext = ".csv"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        return ExportHelper.invoke(self, context, event)  # pyright: ignore[reportReturnType]

    def running(self, **ready: object) -> Job[Outcome]:
        if not self.filepath:
            raise ShieldCastError(
                n_("No file is named: give a path that ends in {}"), self.filename_ext
            )
        if not Path(self.filepath).suffix:
            self.filepath += self.filename_ext
        return super().running(filepath=self.filepath, **ready)


class Export(FileDialog):
    filter_glob: StringProperty(default=";".join(f"*{s}" for s in SUFFIXES), options={"HIDDEN"})
    format: EnumProperty(
        name="Format",
        description="The format, for a file name that does not end in one",
        items=FileFormat.items(),
    )
    actions: ticks("Actions", "The actions to choose from")

    @property
    def filename_ext(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        return f".{self.format.lower()}"

    def invoke(self, context: Context, event: Event) -> set[Any]:
        if not self.actions:
            for name in actions_for([obj for obj in context.scene.objects if obj.pose]):
                self.actions.add().name = name
        return super().invoke(context, event)

    def _offered(self) -> Any:
        return self.actions if self.properties.path_resolve("clips") == Clips.CHOSEN else ()

    def draw(self, context: Context) -> None:
        layout = form(self.layout)
        layout.prop(self, "format")
        layout.prop(self, "clips")
        for action in self._offered():
            layout.prop(action, "use", text=action.name, translate=False)
        draw_options(layout, self, "from_zero", "deform_only", "skinned", "effects")

    def running(self, **ready: object) -> Job[Outcome]:
        return super().running(actions=[action.name for action in self._offered() if action.use])
