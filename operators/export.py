"""Export for Engine."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event

from ..scene.export import SUFFIXES, export
from ..scene.options import FrameOptions
from ..scene.recipes import Outcome
from ..solvers.checks import ShieldCastError
from .base import Command, form


class SHIELD_CAST_OT_export(Command, FrameOptions):
    """Export the characters, their shields and the selection as one glTF or FBX clip"""

    bl_idname = "shield_cast.export"
    bl_label = "Export for Engine"
    # The scene is left as it was, so there is nothing to undo.
    bl_options = set()
    settings_group = "bake"

    filepath: StringProperty(name="File Path", description="The file to write", subtype="FILE_PATH")
    filter_glob: StringProperty(default=";".join(f"*{s}" for s in SUFFIXES), options={"HIDDEN"})
    format: EnumProperty(
        name="Format",
        description="The format, for a file name that does not end in one",
        items=(("GLB", "glTF Binary", "One .glb file"), ("FBX", "FBX", "One .fbx file")),
    )

    def invoke(self, context: Context, event: Event) -> set[Any]:
        self.filepath = self.filepath or f"{Path(bpy.data.filepath).stem or 'untitled'}.glb"
        self.check(context)
        context.window_manager.fileselect_add(self)
        return {"RUNNING_MODAL"}

    def check(self, context: Context) -> bool:
        """In the file browser, the name follows the format."""
        stem, _, suffix = self.filepath.rpartition(".")
        before = self.filepath
        self.filepath = f"{stem if f'.{suffix}' in SUFFIXES else before}.{self.format.lower()}"
        return self.filepath != before

    def draw(self, context: Context) -> None:
        form(self.layout).prop(self, "format")

    def run(self, context: Context) -> Outcome:
        if not self.filepath:
            raise ShieldCastError("No file is named: give a path that ends in .glb or .fbx")
        if not Path(self.filepath).suffix:
            self.check(context)
        options = self.chosen_options(context)
        return export(
            self.filepath,
            context.selected_objects,
            frame_start=options.frame_start,
            frame_end=options.frame_end,
        )
