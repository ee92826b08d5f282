"""Running one command: open, work, save, report."""

import io
import sys
from pathlib import Path
from typing import Any

import bpy

from ..demo import build_demo, build_showcase, render_picture
from ..errors import ShieldCastError, n_
from ..scene.blender.lookup import by_name, listed
from ..scene.controls import commands
from ..scene.controls.options import (
    AddShieldsOptions,
    AddVolleyOptions,
    BakeOptions,
    CharacterName,
    ExportOptions,
    FindImpactsOptions,
    GuardCommandOptions,
    PlaceShieldOptions,
    RaycastOptions,
)
from ..scene.controls.selection import character_in_hand
from ..scene.controls.settings import chosen, settings_of
from ..scene.controls.volume_options import ForceFieldOptions, force_field
from ..scene.core.choices import require_frame
from ..scene.core.stamps import Role, objects_with
from ..scene.core.timeline import Job, T, finish, walk
from ..scene.core.values import Outcome
from ..scene.guard.commands import Guarded, clear_guard
from ..scene.impacts.commands import Impacts
from ..scene.impacts.recipe import BODY
from .arguments import parse
from .paths import checked_output
from .report import write_report

REFUSED = 1
BODY_REACHED = 3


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
    command = given["command"].removeprefix("find-")
    if not bpy.data.filepath:
        raise ShieldCastError(n_("No file is open: name a .blend before the command"))
    output = checked_output(given)
    outcome = _work(command, given)
    through = _through(outcome) if given.get("fail_on_body") else []
    print(outcome.summary)
    for warning in outcome.warnings:
        _say(f"Warning: {warning}")
    if output and command != "export":
        bpy.ops.wm.save_as_mainfile(filepath=str(output), copy=True)
    if "report" in given:
        write_report(given["report"], command, outcome)
    elif not output:
        _say("Nothing was saved: add --output or --report to keep the result")
    if through:
        _say(f"Error: The shot is not blocked: {listed(through)} reached the body")
        return BODY_REACHED
    return 0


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


def _work(command: str, given: dict[str, Any]) -> Outcome:
    context = bpy.context
    panel = settings_of(bpy.context)
    names = given.get("results") or given.get("objects") or ()
    named = [by_name(context.scene.objects, name, n_("object")) for name in names]
    if "frame" in given:
        require_frame("frame", given["frame"])
        _play_to(given["frame"])
    if command == "add-shields":
        return finish(commands.add_shields(context, chosen(AddShieldsOptions, given, panel)))
    if command == "add-force-field":
        return force_field(context, chosen(ForceFieldOptions, given, None))
    if command in {"add-volley", "volley"}:
        options = chosen(AddVolleyOptions, given, panel.volley)
        return _with_progress("Firing", commands.add_volley(context, options))
    if command == "guard":
        options = chosen(GuardCommandOptions, given, panel.guard)
        return _with_progress("Guarding", commands.guard(context, options))
    if command == "clear-guard":
        return clear_guard(character_in_hand(context, chosen(CharacterName, given, None)))
    if command == "place":
        return commands.place_shield(context, chosen(PlaceShieldOptions, given, panel))
    if command == "raycast":
        return commands.raycast(context, chosen(RaycastOptions, given, panel))
    if command == "bake":
        results = named or objects_with(Role.RESULT)
        return _with_progress(
            "Baking", commands.bake(results, chosen(BakeOptions, given, panel.bake))
        )
    if command == "impacts":
        options = chosen(FindImpactsOptions, given, panel.impacts)
        return _with_progress("Finding impacts", commands.find_impacts(context, options))
    options = chosen(ExportOptions, given, None)
    return finish(
        commands.export(given["output"].absolute(), named, options, given.get("actions", ()))
    )


def _play_to(frame: int) -> None:
    """A jump would leave simulations wrong."""
    finish(walk([frame], lambda *_: None))
    bpy.context.scene.frame_set(frame)


def _with_progress(label: str, job: Job[T]) -> T:
    shown = set()

    def show(progress: float) -> None:
        # Whole lines, a tenth at a time, so that a CI log stays readable.
        if (tenths := int(progress * 10)) and tenths not in shown:
            shown.add(tenths)
            _say(f"{label}: {tenths * 10}%")

    return finish(job, show)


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
