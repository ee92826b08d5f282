"""The operator that runs a command: its arguments, its progress and its report."""

import inspect
import time
from typing import Any, ClassVar

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import ID, Context, Event, Operator

from ..errors import ShieldCastError, n_
from ..scene.common.lookup import rpt_, translate_error
from ..scene.common.options import Arguments
from ..scene.common.timeline import Job, run_job
from ..scene.common.values import Outcome
from .options import Command, Options

_SECONDS_BETWEEN_EVENTS = 0.05
_LONGEST_WAIT = 0.5
_BEFORE_DATA_IS_FREED = (
    bpy.app.handlers.undo_pre,
    bpy.app.handlers.redo_pre,
    bpy.app.handlers.load_pre,
)


def refuse(operator: Any, reason: str) -> bool:
    """For `poll`: disables the button, and gives its tooltip the reason."""
    operator.poll_message_set(rpt_(reason))
    return False


class CommandOperator(Operator):
    """One undo step. From a button, a long one shows its progress and Esc cancels it."""

    bl_options = {"REGISTER", "UNDO"}
    command: ClassVar[Command]
    declared: ClassVar[Options]
    drawn: ClassVar[list[str]]
    _timer = None

    @classmethod
    def poll(cls, context: Context) -> bool:
        try:
            cls.command.poll()
        except ShieldCastError as error:
            return refuse(cls, error.template)
        return True

    def show(self, arguments: Arguments) -> None:
        for name, value in arguments.items():
            if value is not None:
                setattr(self, name, value.name if isinstance(value, ID) else value)

    def running(self, **ready: object) -> Job[Outcome]:
        """What the caller left out is written back, for the redo panel to show."""
        if self.options.is_invoke or self.options.is_repeat:
            self._require_undoable()
        given = {
            name: getattr(self, name)
            for name in self.declared
            if self.properties.is_property_set(name)
        }
        values = self.command.completed(given)
        self.show({name: value for name, value in values.items() if name not in given})
        return (yield from self.command.running(values, **ready))

    def _require_undoable(self) -> None:
        """Edit and Sculpt Mode undo only their own mesh, so a redo would place a second result."""
        if "UNDO" in self.bl_options and bpy.context.mode not in {"OBJECT", "POSE", "PAINT_WEIGHT"}:
            raise ShieldCastError(
                n_(
                    "Blender cannot undo this in Edit, Sculpt or a paint mode: "
                    "switch to Object or Pose Mode"
                )
            )

    def execute(self, context: Context) -> set[Any]:
        try:
            return self._conclude(run_job(self.running()))
        except ShieldCastError as error:
            return self.fail(error)

    def fail(self, error: ShieldCastError) -> set[Any]:
        self.report({"ERROR"}, translate_error(error))
        return {"CANCELLED"}

    def _conclude(self, outcome: Outcome) -> set[Any]:
        if self.command.found:
            self.show(self.command.found(outcome))
        self.report({"INFO"}, outcome.summary)
        for warning in outcome.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def invoke(self, context: Context, event: Event) -> set[Any]:
        job = self._job = self.running()
        try:
            next(job)
        except StopIteration as done:
            return self._conclude(done.value)
        except ShieldCastError as error:
            return self.fail(error)

        def stop(*_: object) -> None:
            job.close()

        # Another window can still undo or load, which frees the data that the job holds.
        self._stop = stop
        self._paused = time.monotonic()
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
            # A heavy viewport would otherwise spend most of the wait on drawing.
            drawing = time.monotonic() - self._paused
            deadline = time.monotonic() + min(_SECONDS_BETWEEN_EVENTS + 4 * drawing, _LONGEST_WAIT)
            progress = next(self._job)
            while time.monotonic() < deadline:
                progress = next(self._job)
        except StopIteration as done:
            self.cancel(context)
            return self._conclude(done.value)
        except ShieldCastError as error:
            self.cancel(context)
            return self.fail(error)
        except ReferenceError:
            # Something that it needs was deleted in another window.
            return self._give_up(context)
        self._paused = time.monotonic()
        context.workspace.status_text_set(
            iface_("{}: {:.0%}    Esc: Cancel").format(iface_(self.bl_label), progress)
        )
        return {"RUNNING_MODAL"}

    def _give_up(self, context: Context) -> set[Any]:
        self.cancel(context)
        self.report({"INFO"}, rpt_("{} cancelled").format(iface_(self.bl_label)))
        return {"CANCELLED"}

    def cancel(self, context: Context) -> None:
        # A file dialog is cancelled before any job has begun.
        if not self._timer:
            return
        self._job.close()
        for handlers in _BEFORE_DATA_IS_FREED:
            if self._stop in handlers:
                handlers.remove(self._stop)
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)
