"""The command line: `blender scene.blend -c shield_cast COMMAND`, and `shield-cast` on bpy.

Each command is an operator's class, and runs the same code as its button.
"""

import importlib
import io
import sys
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..demo import build_demo, build_showcase, render_picture
from ..errors import ShieldCastError, n_
from ..operators.base import CommandOperator
from ..operators.export import FileOperator, SHIELD_CAST_OT_export
from ..operators.update import (
    FightCheck,
    SHIELD_CAST_OT_is_out_of_date,
    SHIELD_CAST_OT_update_fight,
)
from ..scene.common.choices import require_frame
from ..scene.common.clock import walk_frames_job
from ..scene.common.compat import release_python_drivers
from ..scene.common.jobs import Job, T, run_job
from ..scene.common.lookup import find_by_name, format_names
from ..scene.common.metadata import Role, find_objects
from ..scene.common.options import Arguments
from ..scene.common.values import Outcome
from ..scene.fight.commands.update import update_if_stale_job
from ..scene.fight.impacts.settings import BODY
from ..scene.fight.reports import Guarded, Impacts
from ..scene.versioning.fights import upgrade_fight
from .arguments import parse_arguments
from .paths import check_output_paths
from .report import write_report

EXIT_REFUSED = 1
EXIT_BODY_REACHED = 3
EXIT_OUT_OF_DATE = 4

_cli_handles: list[Any] = []


def register() -> None:
    """Add `shield_cast` to the commands of `blender -c`."""
    command = partial(run, "blender scene.blend -c shield_cast")
    _cli_handles.append(bpy.utils.register_cli_command("shield_cast", command))


def unregister() -> None:
    """Remove `shield_cast` from the commands of `blender -c`."""
    bpy.utils.unregister_cli_command(_cli_handles.pop())


def main() -> int:
    """Run the `shield-cast` program on the bpy module, and return its exit status."""
    extension = importlib.import_module("..", __name__)
    extension.register()
    try:
        return run("shield-cast", sys.argv[1:])
    finally:
        # Classes left registered at exit crash or hang bpy 4.2 and 4.5.
        extension.unregister()
        release_python_drivers()


def run(program: str, argv: list[str]) -> int:
    """Run one command, and return the exit status. `program` is the name that the help shows."""
    # A name that the console cannot show must not stop the work.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        arguments = parse_arguments(program, argv)
    except SystemExit as parser_exit:
        return int(parser_exit.code or 0)
    try:
        if "blend" in arguments:
            bpy.ops.wm.open_mainfile(filepath=str(Path(arguments["blend"]).absolute()))
        # `blender -c` gives no window, and with none there is no selection and no active object.
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            if arguments["command"] == "demo":
                _write_demo(arguments.get("output", Path()).absolute())
                return 0
            return _run_command(arguments["operator"], arguments)
    # Blender's operators raise RuntimeError for a file that they cannot read or write.
    except (ShieldCastError, OSError, RuntimeError) as error:
        one_line = " ".join(str(error).split()).removeprefix("Error: ")
        _log(f"Error: {one_line}")
        return EXIT_REFUSED


def _run_command(operator: type[CommandOperator], arguments: Arguments) -> int:
    """Run a command on the open file, save and report as asked, and return the exit status."""
    if not bpy.data.filepath:
        raise ShieldCastError(n_("No file is open: name a .blend before the command"))
    saves_blend = not issubclass(operator, FileOperator)
    output = check_output_paths(arguments, saves_blend)
    outcome = _run_operator(operator, arguments)
    body_hits = _list_body_hits(outcome) if arguments.get("fail_on_body") else []

    print(outcome.summary)
    for warning in outcome.warnings:
        _log(f"Warning: {warning}")
    if output and saves_blend:
        bpy.ops.wm.save_as_mainfile(filepath=str(output), copy=True)
    if "report" in arguments:
        write_report(arguments["report"], arguments["command"], outcome)
    elif not output:
        _log("Nothing was saved: add --output or --report to keep what was done")

    if body_hits:
        _log(f"Error: The shot is not blocked: {format_names(body_hits)} reached the body")
        return EXIT_BODY_REACHED
    if isinstance(outcome, FightCheck) and outcome.out_of_date:
        return EXIT_OUT_OF_DATE
    return 0


def _run_operator(operator: type[CommandOperator], arguments: Arguments) -> Outcome:
    """Bring the fight up to date, go to the `--frame`, and do the operator's work."""
    own_values = _read_own_flags(operator, arguments)
    values = operator.resolve_options(arguments) | own_values
    require_frame("frame", arguments.get("go_to", 0))
    upgrade_fight()
    warnings = []
    if operator not in (SHIELD_CAST_OT_update_fight, SHIELD_CAST_OT_is_out_of_date):
        warnings = _solve_if_out_of_date()
    if "go_to" in arguments:
        # Play up to the frame, as a jump would leave simulations wrong.
        run_job(walk_frames_job([arguments["go_to"]], lambda *_: None))
        bpy.context.scene.frame_set(arguments["go_to"])
    outcome = _run_with_progress(operator.bl_label, operator.command_job(values))
    return outcome.with_warnings(*warnings)


def _read_own_flags(operator: type[CommandOperator], arguments: Arguments) -> dict[str, Any]:
    """Return values for `operator.run` from the flags that replace the selection and the dialog."""
    names = arguments.get("results") or arguments.get("objects") or ()
    objects = [find_by_name(bpy.context.scene.objects, name, n_("object")) for name in names]
    values = {}
    if operator.changes_results:
        values["results"] = objects or find_objects(Role.RESULT)
    if operator is SHIELD_CAST_OT_export:
        values["objects"] = objects
        values["actions"] = arguments.get("actions", ())
    if issubclass(operator, FileOperator):
        values["filepath"] = arguments["output"].absolute()
    return values


def _solve_if_out_of_date() -> list[str]:
    """Solve the fight if it is out of date, and return the warnings.

    A fight that cannot be solved stops nothing here, as the command may be what mends it.
    """
    try:
        outcome = _run_with_progress("Update", update_if_stale_job())
    except ShieldCastError as error:
        return [f"The fight is out of date, and cannot be solved. {error}"]
    if not outcome:
        return []
    return ["The fight was out of date, so it was solved first", *outcome.warnings]


def _list_body_hits(outcome: Outcome) -> list[str]:
    """Return the names of the shots that reach the body. Refuse if the search could see nothing."""
    assert isinstance(outcome, Impacts | Guarded)
    if isinstance(outcome, Guarded):
        names = [shot.name for shot in outcome.unblocked]
    else:
        names = [impact.name for impact in outcome.impacts if impact.kind == BODY]
    if outcome.blind_spots and not names:
        raise ShieldCastError(n_("Nothing was checked. {}"), outcome.blind_spots[0])
    return names


def _run_with_progress(label: str, job: Job[T]) -> T:
    """Run a job, and log each tenth of it on a whole line, so that a CI log stays readable."""
    logged_tenths = {0}

    def log_progress(progress: float) -> None:
        tenths = int(progress * 10)
        if tenths not in logged_tenths:
            logged_tenths.add(tenths)
            _log(f"{label}: {tenths * 10}%")

    return run_job(job, log_progress)


def _write_demo(folder: Path) -> None:
    """Write the demo scene, the showcase, and a render of the showcase into the folder."""
    builders = {
        folder / "shield_cast_demo.blend": build_demo,
        folder / "shield_cast_showcase.blend": build_showcase,
    }
    if Path(bpy.data.filepath) in builders:
        raise ShieldCastError(n_("The demo would replace the input file: name another --output"))
    folder.mkdir(parents=True, exist_ok=True)
    for path, build_scene in builders.items():
        scene = build_scene()
        bpy.data.batch_remove([other for other in bpy.data.scenes if other != scene])
        bpy.data.orphans_purge(do_recursive=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True)
        print(f"Wrote {path}")
    picture = folder / "shield_cast_demo.png"
    render_picture(bpy.context.scene, str(picture))
    print(f"Wrote {picture}")


def _log(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
