"""What the operators share: options from the panel, reports, and long jobs."""

import inspect
import time
from typing import Any, TypeVar

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Context, Event, Object, Operator, PropertyGroup

from ..errors import ShieldCastError, n_
from ..scene.blender.lookup import translated
from ..scene.controls.selection import selected_results
from ..scene.controls.settings import Arguments, as_arguments, chosen
from ..scene.core.timeline import Job, finish
from ..scene.core.values import Outcome

_T = TypeVar("_T")

_SECONDS_BETWEEN_EVENTS = 0.05
_BEFORE_DATA_IS_FREED = (
    bpy.app.handlers.undo_pre,
    bpy.app.handlers.redo_pre,
    bpy.app.handlers.load_pre,
)


def refuse(operator: Any, reason: str) -> bool:
    """For `poll`: disables the button, and gives its tooltip the reason."""
    operator.poll_message_set(rpt_(reason))
    return False


class Command(Operator):
    """Runs, and reports the outcome or the refusal. One undo step."""

    bl_options = {"REGISTER", "UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.scene.is_editable or refuse(
            cls, n_("This scene is linked from another file")
        )

    def run(self, context: Context) -> Outcome:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        try:
            if self.options.is_invoke or self.options.is_repeat:
                self.require_undoable(context)
            return self.conclude(self.run(context))
        except ShieldCastError as error:
            return self.fail(error)

    def require_undoable(self, context: Context) -> None:
        """Edit and Sculpt Mode undo only their own mesh, so a redo would place a second result."""
        if "UNDO" in self.bl_options and context.mode not in {"OBJECT", "POSE", "PAINT_WEIGHT"}:
            raise ShieldCastError(
                n_(
                    "Blender cannot undo this in Edit, Sculpt or a paint mode: "
                    "switch to Object or Pose Mode"
                )
            )

    def fail(self, error: ShieldCastError) -> set[Any]:
        self.report({"ERROR"}, translated(error))
        return {"CANCELLED"}

    def conclude(self, outcome: Outcome) -> set[Any]:
        self.report({"INFO"}, outcome.summary)
        for warning in outcome.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def given(self) -> dict[str, Any]:
        """The arguments that the caller set."""
        names = [prop.identifier for prop in self.properties.bl_rna.properties[1:]]
        return {
            name: getattr(self, name) for name in names if self.properties.is_property_set(name)
        }

    def chosen(self, kind: type[_T], panel: PropertyGroup | None) -> _T:
        """The arguments, completed from the panel and written back for the redo panel to show."""
        given = self.given()
        options = chosen(kind, given, panel)
        self.show(
            {name: value for name, value in as_arguments(options).items() if name not in given}
        )
        return options

    def show(self, arguments: Arguments) -> None:
        for name, value in arguments.items():
            setattr(self, name, value)


class ResultCommand(Command):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(cls.results(context)) or refuse(cls, n_("Select a shield or a marker first"))

    @staticmethod
    def results(context: Context) -> list[Object]:
        return selected_results(context)


class LongCommand(Command):
    """From a button it shows progress and Esc cancels; from a script it runs to the end."""

    _job: Job[Any]
    _timer: bpy.types.Timer

    def start(self, context: Context) -> Job[Any]:
        raise NotImplementedError

    def show_frames(self, frames: range) -> None:
        self.show({"frame_start": frames[0], "frame_end": frames[-1]})

    def run(self, context: Context) -> Outcome:
        return finish(self.start(context))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        try:
            self.require_undoable(context)
        except ShieldCastError as error:
            return self.fail(error)
        job = self._job = self.start(context)

        def stop(*_: object) -> None:
            job.close()

        # Another window can still undo or load, which frees the data that the job holds.
        self._stop = stop
        for handlers in _BEFORE_DATA_IS_FREED:
            handlers.append(stop)
        manager = context.window_manager
        self._timer = manager.event_timer_add(0.001, window=context.window)
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Other input is swallowed: an edit would pull the data from under the job."""
        if event.type == "ESC" or inspect.getgeneratorstate(self._job) == inspect.GEN_CLOSED:
            return self._give_up(context)
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}
        try:
            deadline = time.monotonic() + _SECONDS_BETWEEN_EVENTS
            progress = next(self._job)
            while time.monotonic() < deadline:
                progress = next(self._job)
        except StopIteration as done:
            self.cancel(context)
            return self.conclude(done.value)
        except ShieldCastError as error:
            self.cancel(context)
            return self.fail(error)
        except ReferenceError:
            # Something that it needs was deleted in another window.
            return self._give_up(context)
        context.workspace.status_text_set(
            iface_("{}: {:.0%}    Esc: Cancel").format(iface_(self.bl_label), progress)
        )
        return {"RUNNING_MODAL"}

    def _give_up(self, context: Context) -> set[Any]:
        self.cancel(context)
        self.report({"INFO"}, rpt_("{} cancelled").format(iface_(self.bl_label)))
        return {"CANCELLED"}

    def cancel(self, context: Context) -> None:
        self._job.close()
        for handlers in _BEFORE_DATA_IS_FREED:
            if self._stop in handlers:
                handlers.remove(self._stop)
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)
