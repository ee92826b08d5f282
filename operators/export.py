"""Export for Engine."""

from pathlib import Path

from bpy.props import EnumProperty, StringProperty
from bpy.types import Context
from bpy_extras.io_utils import ExportHelper

from ..errors import ShieldCastError, n_
from ..scene.actions.export import SUFFIXES, export
from ..scene.controls.declaring import with_options
from ..scene.controls.layouts import form
from ..scene.controls.options import FrameOptions
from ..scene.controls.settings import settings_of
from ..scene.model.choices import FileFormat
from ..scene.model.outcomes import Outcome
from .base import Command


@with_options(FrameOptions)
class SHIELD_CAST_OT_export(Command, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Export the characters, their shields and the selection as one glTF or FBX clip"""

    bl_idname = "shield_cast.export"
    bl_label = "Export for Engine"
    # The scene is left as it was, so there is nothing to undo.
    bl_options = set()

    filepath: StringProperty(name="File Path", description="The file to write", subtype="FILE_PATH")
    filter_glob: StringProperty(default=";".join(f"*{s}" for s in SUFFIXES), options={"HIDDEN"})
    format: EnumProperty(
        name="Format",
        description="The format, for a file name that does not end in one",
        items=FileFormat.items(),
    )

    @property
    def filename_ext(self) -> str:
        return f".{self.format.lower()}"

    def draw(self, context: Context) -> None:
        form(self.layout).prop(self, "format")

    def run(self, context: Context) -> Outcome:
        if not self.filepath:
            raise ShieldCastError(n_("No file is named: give a path that ends in .glb or .fbx"))
        if not Path(self.filepath).suffix:
            self.filepath += self.filename_ext
        frames = self.chosen(FrameOptions, settings_of(context).bake)
        return export(
            self.filepath,
            context.selected_objects,
            frame_start=frames.frame_start,
            frame_end=frames.frame_end,
        )
