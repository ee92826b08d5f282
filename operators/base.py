"""The base class of the operators, which gives them properties, progress, Esc and reports."""

import inspect
import time
from collections.abc import Callable, Container, Generator
from typing import Any, ClassVar

import bpy
from bpy.app.translations import pgettext_iface as iface_
from bpy.types import ID, Context, Event, Operator

from ..errors import ShieldCastError, n_
from ..scene.common.jobs import Job, run_job
from ..scene.common.lookup import rpt_, translate_error
from ..scene.common.metadata import require_known_format
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.versioning.fights import upgrade_fight
from .context import get_settings, require_editable_scene
from .layouts import draw_options, use_form_layout
from .options import Options, build_property, read_option_values

_SECONDS_BETWEEN_EVENTS = 0.05
_MAX_SECONDS_BETWEEN_EVENTS = 0.5
_UNDOABLE_MODES = {"OBJECT", "POSE", "PAINT_WEIGHT"}
_BEFORE_DATA_IS_FREED = (
    bpy.app.handlers.undo_pre,
    bpy.app.handlers.redo_pre,
    bpy.app.handlers.load_pre,
)


def fail_poll(operator: type[Operator], reason: str) -> bool:
    """Return False for a `poll`, and show the reason in the disabled button's tooltip."""
    operator.poll_message_set(rpt_(reason))
    return False


def poll_with(operator: type[Operator], check: Callable[[], object]) -> bool:
    """Return whether `check` passes. If it refuses, its message explains the disabled button."""
    try:
        check()
    except ShieldCastError as error:
        return fail_poll(operator, error.template)
    return True


class CommandOperator(Operator):
    """Runs one command as one undo step. From a button, a long one shows progress and Esc cancels.

    A subclass names its options in `declared_options`, and does its work in `run`. The command
    line calls `resolve_options` and `command_job` too. They are class methods because only Blender
    can make an instance of an operator.
    """

    bl_options = {"REGISTER", "UNDO"}

    declared_options: ClassVar[Options] = {}
    """Each of these becomes a property of the operator, and a flag of the command line."""
    hidden_options: ClassVar[Container[str]] = ()
    """The options that the redo panel leaves out."""
    drawn_options: ClassVar[list[str]] = []
    """The options that the redo panel shows. This is worked out from the two above."""
    settings_group: ClassVar[str | None] = None
    """The group of `scene.shield_cast` that supplies what the caller leaves out. "" is its top."""
    remembers_options: ClassVar[bool] = False
    """Whether Blender keeps the properties' values from one run to the next."""
    cli_name: ClassVar[str | None] = ""
    """Its name on the command line, if that differs. With None it is not offered there."""
    changes_results: ClassVar[bool] = False
    """Whether it acts on the selected results. The command line then takes `--results`."""

    _timer = None

    def __init_subclass__(cls) -> None:
        """Add a property for each declared option, as if the class had annotated it."""
        super().__init_subclass__()
        annotations = inspect.get_annotations(cls)
        cls.drawn_options = []
        for name, option in cls.declared_options.items():
            flags = set() if cls.remembers_options else {"SKIP_SAVE"}
            if name in cls.hidden_options or option.is_name:
                flags.add("HIDDEN")
            else:
                cls.drawn_options.append(name)
            annotations[name] = build_property(option, flags)
        cls.__annotations__ = annotations
        # Any `draw` method makes Blender show a redo panel, even one with nothing in it.
        if cls.drawn_options and "draw" not in vars(cls):
            cls.draw = cls._draw_redo_panel  # pyright: ignore[reportAttributeAccessIssue]

    # What a subclass overrides.

    @classmethod
    def poll(cls, context: Context) -> bool:
        return poll_with(cls, require_editable_scene)

    @classmethod
    def run(cls, values: Arguments) -> Outcome | Job[Outcome]:
        """Read the selection and do the work. `values` has a value for each declared option.

        Long work returns a job, which yields its progress and then returns the outcome.
        """
        raise NotImplementedError

    @classmethod
    def suggest_options(cls, values: Arguments) -> Arguments:
        """Return values that suit the scene. They replace the sidebar's, but not the caller's."""
        return {}

    def read_own_properties(self) -> Arguments:
        """Return further values for `run`, from properties that are not declared options."""
        return {}

    def store_outcome(self, outcome: Any) -> None:
        """Set the properties that the work has settled, for the redo panel to show."""

    # What the command line shares with the operator.

    @classmethod
    def resolve_options(cls, passed: Arguments) -> dict[str, Any]:
        """Return a value for each declared option, given those that the caller `passed`."""
        settings = None
        if cls.settings_group is not None:
            require_known_format(bpy.context.scene, get_settings().format)
            settings = get_settings(cls.settings_group)
        values = read_option_values(cls.declared_options, passed, settings)
        for name, value in cls.suggest_options(values).items():
            if name not in passed:
                values[name] = value
        return values

    @classmethod
    def command_job(cls, values: Arguments) -> Job[Outcome]:
        """Convert a fight of an earlier release, and call `run`."""
        upgrade_fight()
        outcome = cls.run(values)
        if isinstance(outcome, Generator):
            outcome = yield from outcome
        return outcome

    # Running as an operator.

    def execute(self, context: Context) -> set[Any]:
        """Run the command to its end, as a script or the redo panel does."""
        try:
            return self._report_outcome(run_job(self._operator_job()))
        except ShieldCastError as error:
            return self.report_error(error)

    def invoke(self, context: Context, event: Event) -> set[Any]:
        """Start the command from a button, and go modal if it does not finish at once."""
        job = self._operator_job()
        try:
            next(job)
        except StopIteration as finished:
            return self._report_outcome(finished.value)
        except ShieldCastError as error:
            return self.report_error(error)

        def close_job(*_: object) -> None:
            job.close()

        self._job = job
        self._paused_at = time.monotonic()
        # Another window can still undo or load, which frees the data that the job holds.
        self._close_job = close_job
        for handlers in _BEFORE_DATA_IS_FREED:
            handlers.append(close_job)
        window_manager = context.window_manager
        self._timer = window_manager.event_timer_add(0.001, window=context.window)
        window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> set[Any]:
        """Advance the job on each timer event, and stop it on Esc."""
        is_closed = inspect.getgeneratorstate(self._job) == inspect.GEN_CLOSED
        if event.type == "ESC" or is_closed:
            return self._report_cancelled(context)
        # Other input is swallowed: an edit would pull the data from under the job.
        if event.type != "TIMER":
            return {"RUNNING_MODAL"}
        try:
            progress = self._advance_job()
        except StopIteration as finished:
            self.cancel(context)
            return self._report_outcome(finished.value)
        except ShieldCastError as error:
            self.cancel(context)
            return self.report_error(error)
        except ReferenceError:
            # Something that the job needs was deleted in another window.
            return self._report_cancelled(context)
        status = iface_("{}: {:.0%}    Esc: Cancel").format(iface_(self.bl_label), progress)
        context.workspace.status_text_set(status)
        return {"RUNNING_MODAL"}

    def cancel(self, context: Context) -> None:
        """Close the job, and remove the timer, the handlers and the status text."""
        # A dialog is cancelled before any job has begun.
        if not self._timer:
            return
        self._job.close()
        for handlers in _BEFORE_DATA_IS_FREED:
            if self._close_job in handlers:
                handlers.remove(self._close_job)
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)

    def set_properties(self, **values: Any) -> None:
        """Set these properties, giving a data-block by its name. A value of None is skipped."""
        for name, value in values.items():
            if isinstance(value, ID):
                setattr(self, name, value.name)
            elif value is not None:
                setattr(self, name, value)

    def report_error(self, error: ShieldCastError) -> set[Any]:
        """Report a refusal in the artist's language, and return {"CANCELLED"}."""
        self.report({"ERROR"}, translate_error(error))
        return {"CANCELLED"}

    def _operator_job(self) -> Job[Outcome]:
        """Run the command with the values of this operator's properties."""
        own_values = self.read_own_properties()
        if self.options.is_invoke or self.options.is_repeat:
            self._require_undoable_mode()
        passed = {}
        for name in self.declared_options:
            if self.properties.is_property_set(name):
                passed[name] = getattr(self, name)
        values = self.resolve_options(passed)
        # What the caller left out is written back, for the redo panel to show.
        filled_in = {name: value for name, value in values.items() if name not in passed}
        self.set_properties(**filled_in)
        return (yield from self.command_job({**values, **own_values}))

    def _require_undoable_mode(self) -> None:
        # Edit and Sculpt Mode undo only their own mesh, so a redo would place a second result.
        if "UNDO" in self.bl_options and bpy.context.mode not in _UNDOABLE_MODES:
            raise ShieldCastError(
                n_(
                    "Blender cannot undo this in Edit, Sculpt or a paint mode: "
                    "switch to Object or Pose Mode"
                )
            )

    def _advance_job(self) -> float:
        """Work until Blender should handle events again, and return the progress, from 0 to 1."""
        # Work longer after a slow redraw, or a heavy viewport would spend most of the wait drawing.
        seconds_drawing = time.monotonic() - self._paused_at
        seconds = min(_SECONDS_BETWEEN_EVENTS + 4 * seconds_drawing, _MAX_SECONDS_BETWEEN_EVENTS)
        deadline = time.monotonic() + seconds
        progress = next(self._job)
        while time.monotonic() < deadline:
            progress = next(self._job)
        self._paused_at = time.monotonic()
        return progress

    def _report_outcome(self, outcome: Outcome) -> set[Any]:
        self.store_outcome(outcome)
        self.report({"INFO"}, outcome.summary)
        for warning in outcome.warnings:
            self.report({"WARNING"}, warning)
        return {"FINISHED"}

    def _report_cancelled(self, context: Context) -> set[Any]:
        self.cancel(context)
        self.report({"INFO"}, rpt_("{} cancelled").format(iface_(self.bl_label)))
        return {"CANCELLED"}

    def _draw_redo_panel(self, context: Context) -> None:
        draw_options(use_form_layout(self.layout), self, *self.drawn_options)
