"""`blender scene.blend -c shield_cast COMMAND`, and `shield-cast` on the bpy module."""

import importlib
import io
import sys
from functools import partial
from pathlib import Path
from typing import Any

import bpy

from ..demo import build_demo, build_showcase, render_picture
from ..errors import ShieldCastError, n_
from ..operators.adapters import Freshness
from ..operators.options import Command
from ..scene.common.choices import require_frame
from ..scene.common.compat import release_python_drivers
from ..scene.common.lookup import find_by_name, format_names
from ..scene.common.metadata import Role, objects_with
from ..scene.common.timeline import Job, T, run_job, walk_frames
from ..scene.common.values import Outcome
from ..scene.fight.commands.update import update_if_stale_job
from ..scene.fight.impacts.settings import BODY
from ..scene.fight.reports import Guarded, Impacts
from ..scene.versioning.fights import upgrade_fight
from .arguments import checked_output, parse
from .report import write_report

REFUSED = 1
BODY_REACHED = 3
OUT_OF_DATE = 4
_handles: list[Any] = []


def register() -> None:
    command = partial(run, "blender scene.blend -c shield_cast")
    _handles.append(bpy.utils.register_cli_command("shield_cast", command))


def unregister() -> None:
    bpy.utils.unregister_cli_command(_handles.pop())


def main() -> int:
    """The `shield-cast` command."""
    extension = importlib.import_module("..", __name__)
    extension.register()
    try:
        return run("shield-cast", sys.argv[1:])
    finally:
        # Classes left registered at exit crash or hang bpy 4.2 and 4.5.
        extension.unregister()
        release_python_drivers()


def run(program: str, argv: list[str]) -> int:
    """Returns the exit status."""
    # A name that the console cannot show must not stop the work.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        given = parse(program, argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    try:
        if "blend" in given:
            bpy.ops.wm.open_mainfile(filepath=str(Path(given["blend"]).absolute()))
        # `blender -c` gives no window, and with none there is no selection and no active object.
        with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
            return _demo(given) if given["command"] == "demo" else _run(given)
    # Blender's operators raise RuntimeError for a file that they cannot read or write.
    except (ShieldCastError, OSError, RuntimeError) as error:
        _say(f"Error: {' '.join(str(error).split()).removeprefix('Error: ')}")
        return REFUSED


def _run(given: dict[str, Any]) -> int:
    command = given["command"]
    if not bpy.data.filepath:
        raise ShieldCastError(n_("No file is open: name a .blend before the command"))
    output = checked_output(given)
    outcome = _work(given["declaration"], given)
    through = _through(outcome) if given.get("fail_on_body") else []
    print(outcome.summary)
    for warning in outcome.warnings:
        _say(f"Warning: {warning}")
    if output and not given["declaration"].writes:
        bpy.ops.wm.save_as_mainfile(filepath=str(output), copy=True)
    if "report" in given:
        write_report(given["report"], command, outcome)
    elif not output:
        _say("Nothing was saved: add --output or --report to keep the result")
    if through:
        _say(f"Error: The shot is not blocked: {format_names(through)} reached the body")
        return BODY_REACHED
    return OUT_OF_DATE if isinstance(outcome, Freshness) and outcome.out_of_date else 0


def _through(outcome: Outcome) -> list[str]:
    """The shots that reach the body. It refuses to answer "none" for a search that saw nothing."""
    assert isinstance(outcome, Impacts | Guarded)
    if isinstance(outcome, Guarded):
        names = [shot.name for shot in outcome.unblocked]
    else:
        names = [impact.name for impact in outcome.impacts if impact.kind == BODY]
    if outcome.blind_spots and not names:
        raise ShieldCastError(n_("Nothing was checked. {}"), outcome.blind_spots[0])
    return names


def _work(command: Command, given: dict[str, Any]) -> Outcome:
    scene = bpy.context.scene
    names = given.get("results") or given.get("objects") or ()
    objects = [find_by_name(scene.objects, name, n_("object")) for name in names]
    ready: dict[str, object] = {}
    if "results" in command.picks:
        ready = {"results": objects or objects_with(Role.RESULT)}
    if command.name == "export":
        ready = {"objects": objects, "actions": given.get("actions", ())}
    if command.writes:
        ready["filepath"] = given["output"].absolute()
    values = command.completed(given)
    require_frame("frame", given.get("go_to", 0))
    upgrade_fight()
    remarks = () if command.name in {"update_fight", "is_out_of_date"} else _solve_if_stale()
    if "go_to" in given:
        # A jump would leave simulations wrong.
        run_job(walk_frames([given["go_to"]], lambda *_: None))
        scene.frame_set(given["go_to"])
    return _with_progress(command.label, command.running(values, **ready)).warned(*remarks)


def _solve_if_stale() -> list[str]:
    """A fight that cannot be solved stops nothing here, as the command may be what mends it."""
    try:
        solved = _with_progress("Update", update_if_stale_job())
    except ShieldCastError as error:
        return [f"The fight is out of date, and cannot be solved. {error}"]
    return ["The fight was out of date, so it was solved first", *solved.warnings] if solved else []


def _with_progress(label: str, job: Job[T]) -> T:
    shown = set()

    def show(progress: float) -> None:
        # Whole lines, a tenth at a time, so that a CI log stays readable.
        if (tenths := int(progress * 10)) and tenths not in shown:
            shown.add(tenths)
            _say(f"{label}: {tenths * 10}%")

    return run_job(job, show)


def _demo(given: dict[str, Any]) -> int:
    folder = given.get("output", Path()).absolute()
    builders = {
        folder / "shield_cast_demo.blend": build_demo,
        folder / "shield_cast_showcase.blend": build_showcase,
    }
    if Path(bpy.data.filepath) in builders:
        raise ShieldCastError(n_("The demo would replace the input file: name another --output"))
    folder.mkdir(parents=True, exist_ok=True)
    for blend, build in builders.items():
        scene = build()
        bpy.data.batch_remove([other for other in bpy.data.scenes if other != scene])
        bpy.data.orphans_purge(do_recursive=True)
        bpy.ops.wm.save_as_mainfile(filepath=str(blend), copy=True)
        print(f"Wrote {blend}")
    picture = folder / "shield_cast_demo.png"
    render_picture(bpy.context.scene, str(picture))
    print(f"Wrote {picture}")
    return 0


def _say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
