"""The operators that write files for other programs: Export for Engine and Write Cues."""

from pathlib import Path
from typing import Any, ClassVar

import bpy
from bpy.props import EnumProperty, StringProperty
from bpy.types import Context, Event
from bpy_extras.io_utils import ExportHelper

from ..errors import ShieldCastError, n_
from ..scene.common.choices import Clips, FileFormat
from ..scene.common.compat import RELATIVE_PATHS
from ..scene.common.jobs import Job
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.export.clips import find_fitting_actions
from ..scene.export.commands import SUFFIXES, export_job, write_cues_job
from .base import CommandOperator
from .checklist import build_checklist_property
from .layouts import draw_options, use_form_layout
from .options import call_with_options, gather_options


class FileOperator(CommandOperator, ExportHelper):  # pyright: ignore[reportIncompatibleMethodOverride]
    """Asks for a path in the file browser, and gives it to `run` as `values["filepath"]`."""

    # It may solve a fight that is out of date. With no redo panel, it is safe in Edit Mode too.
    bl_options = {"UNDO_GROUPED"}

    filepath: StringProperty(
        name="File Path",
        description="The file to write",
        subtype="FILE_PATH",
        options=RELATIVE_PATHS,
    )
    filename_ext = ""
    output_help: ClassVar[str] = ""
    """The kind of file, as the command line's help for `--output` names it."""

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Open the file browser."""
        return ExportHelper.invoke(self, context, event)  # pyright: ignore[reportReturnType]

    def read_own_properties(self) -> Arguments:
        """Return the path, with the usual suffix if it has none."""
        if not self.filepath:
            raise ShieldCastError(
                n_("No file is named: give a path that ends in {}"), self.filename_ext
            )
        if not Path(self.filepath).suffix:
            self.filepath += self.filename_ext
        return {"filepath": self.filepath}


class SHIELD_CAST_OT_export(FileOperator):
    bl_idname = "shield_cast.export"
    bl_label = "Export for Engine"
    bl_description = (
        "Export the characters, their shields and the selection as clips, in glTF or FBX"
    )

    filter_glob: StringProperty(
        default=";".join(f"*{suffix}" for suffix in SUFFIXES), options={"HIDDEN"}
    )
    format: EnumProperty(
        name="Format",
        description="The format, for a file name that does not end in one",
        items=FileFormat.items(),
    )
    actions: build_checklist_property("Actions", "The actions to choose from")
    declared_options = gather_options(export_job)
    settings_group = "bake"
    output_help = "a .glb, .gltf or .fbx"

    @property
    def filename_ext(self) -> str:  # pyright: ignore[reportIncompatibleVariableOverride]
        """Return the suffix of the chosen format, which the file browser keeps the name to."""
        return f".{self.format.lower()}"

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Export the characters with the selected objects, or with those of `--objects`."""
        objects = values.get("objects", bpy.context.selected_objects)
        clips = values["clips"]
        # Naming actions is enough to choose them.
        if values["actions"] or clips == Clips.CHOSEN:
            clips = list(values["actions"])
        return call_with_options(export_job, values, objects=objects, clips=clips)

    def read_own_properties(self) -> Arguments:
        """Return the path, and the names of the ticked actions."""
        ticked = [action.name for action in self._get_offered_actions() if action.use]
        return {**super().read_own_properties(), "actions": ticked}

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """List the actions of the scene's rigs, and open the file browser."""
        if not self.actions:
            rigs = [obj for obj in context.scene.objects if obj.pose]
            for name in find_fitting_actions(rigs):
                self.actions.add().name = name
        return super().invoke(context, event)

    def draw(self, context: Context) -> None:
        """Draw the options in the file browser's side panel."""
        layout = use_form_layout(self.layout)
        layout.prop(self, "format")
        layout.prop(self, "clips")
        for action in self._get_offered_actions():
            layout.prop(action, "use", text=action.name, translate=False)
        draw_options(layout, self, "from_zero", "deform_only", "skinned", "effects")

    def _get_offered_actions(self) -> Any:
        """Return the checklist of actions, which counts only while Clips is set to Chosen."""
        if self.properties.path_resolve("clips") == Clips.CHOSEN:
            return self.actions
        return ()


class SHIELD_CAST_OT_write_cues(FileOperator):
    bl_idname = "shield_cast.write_cues"
    bl_label = "Write Cues"
    bl_description = (
        "Write each firing, hit, ricochet and break to a spreadsheet, for a sound editor"
    )

    filename_ext = ".csv"
    output_help = "a .csv"

    @classmethod
    def run(cls, values: Arguments) -> Job[Outcome]:
        """Write the cues of the scene's fight."""
        return write_cues_job(values["filepath"])
