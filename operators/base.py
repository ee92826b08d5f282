"""What the operators share: options from the panel, reports, and long jobs."""

import time
from typing import Any, ClassVar

from bpy.types import Context, Event, Object, Operator, UILayout

from ..scene.commands import Options, options_from, selected_results
from ..scene.recipes import Outcome
from ..scene.timeline import Job, finish
from ..solvers.checks import ShieldCastError

_SECONDS_BETWEEN_EVENTS = 0.05


def refuse(operator: Any, reason: str) -> bool:
    """For `poll`: disables the button, and gives its tooltip the reason."""
    operator.poll_message_set(reason)
    return False


def form(layout: UILayout | None) -> UILayout:
    assert layout
    layout.use_property_split, layout.use_property_decorate = True, False
    return layout


class Command(Operator):
    """Runs, and reports the outcome or the refusal. One undo step."""

    bl_options = {"REGISTER", "UNDO"}
    settings_group: ClassVar[str] = ""

    @classmethod
    def poll(cls, context: Context) -> bool:
        return context.scene.is_editable or refuse(cls, "This scene is linked from another file")

    def run(self, context: Context) -> Outcome:
        raise NotImplementedError

    def execute(self, context: Context) -> set[Any]:
        try:
            return self.conclude(self.run(context))
        except ShieldCastError as error:
            return self.fail(error)

    def fail(self, error: ShieldCastError) -> set[Any]:
        self.report({"ERROR"}, str(error))
        return {"CANCELLED"}

    def conclude(self, outcome: Outcome) -> set[Any]:
        self.report({"INFO"}, outcome.summary)
        for warning in outcome.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def chosen_options(self, context: Context) -> Options:
        """The arguments, completed from the panel and written back for the redo panel to show."""
        properties: Any = self.properties
        names = [prop.identifier for prop in properties.bl_rna.properties[1:]]
        given = {name: getattr(self, name) for name in names if properties.is_property_set(name)}
        options = options_from(context, given, self.settings_group)
        for name in names:
            if name not in given and (value := getattr(options, name, None)) is not None:
                setattr(self, name, value)
        return options


class ResultCommand(Command):
    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(cls.results(context)) or refuse(cls, "Select a shield or a marker first")

    @staticmethod
    def results(context: Context) -> list[Object]:
        return selected_results(context)


class LongCommand(Command):
    """From a button it shows progress and Esc cancels; from a script it runs to the end."""

    _job: Job[Any]
    _timer: Any

    def start(self, context: Context) -> Job[Any]:
        raise NotImplementedError

    def run(self, context: Context) -> Outcome:
        return finish(self.start(context))

    def invoke(self, context: Context, event: Event) -> set[Any]:
        try:
            self._job = self.start(context)
        except ShieldCastError as error:
            return self.fail(error)
        manager = context.window_manager
        self._timer = manager.event_timer_add(0.001, window=context.window)
        manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Other input is swallowed: an edit or an undo would pull the data from under the job."""
        if event.type == "ESC":
            self.cancel(context)
            self.report({"INFO"}, f"{self.bl_label} cancelled")
            return {"CANCELLED"}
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
        context.workspace.status_text_set(f"{self.bl_label}: {progress:.0%}    Esc: Cancel")
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        self._job.close()
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)
