"""The commands and flags, made from the same table as the operators, and the check of paths."""

import argparse
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NoReturn

import bpy

from ..errors import ShieldCastError, n_
from ..operators.commands import COMMANDS
from ..operators.options import Command
from ..scene.common.choices import Choice
from ..scene.common.options import Option

USAGE_ERROR = 2
_CHECKS_THE_BODY = {"add_volley", "guard", "find_impacts", "update_fight"}
_BLEND = ".blend"
_REPORT = ".json"
# How each kind of file begins. A .blend may be compressed, with Zstandard or with gzip.
_BEGINNINGS = {
    _BLEND: (b"BLENDER", b"\x28\xb5\x2f\xfd", b"\x1f\x8b"),
    _REPORT: (b"{",),
    ".glb": (b"glTF",),
    ".gltf": (b"{",),
    ".fbx": (b"Kaydara FBX", b"; FBX"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"Error: {message} (see {self.prog} --help)\n")


def parse(program: str, argv: list[str]) -> dict[str, Any]:
    """Only what was given: the rest comes from the file's panel and selection."""
    parser = _Parser(prog=program, description="Shields, raycasts and impacts, without a window.")
    parsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str) -> argparse.ArgumentParser:
        return parsers.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )

    for command in COMMANDS.values():
        if command.cli is not None:
            _add_flags(add(command.cli or command.name.replace("_", "-"), command.tooltip), command)
    demo = add("demo", "Build the demo and the showcase, and render a picture")
    demo.add_argument("-o", "--output", type=Path, help="the folder for them")

    # Blender takes the file before the command, and so can this.
    if argv and argv[0].lower().endswith(".blend"):
        argv = [*argv[1:2], argv[0], *argv[2:]]
    return vars(parser.parse_args(argv))


def _add_flags(parser: argparse.ArgumentParser, command: Command) -> None:
    parser.epilog = "An option that is left out comes from the file's panel and selection."
    parser.set_defaults(declaration=command)
    add = parser.add_argument
    add("blend", nargs="?", help="the file, unless Blender has it open")
    add("--report", type=Path, help="write a JSON report here")
    if "frame" not in command.options:
        add("--frame", dest="go_to", type=int, metavar="FRAME", help="go to this frame first")
    if command.name == "export":
        add("--objects", nargs="+", metavar="NAME", help="export these as well")
        add("--actions", nargs="+", metavar="NAME", help="a clip for each of these")
    if command.writes:
        add("-o", "--output", type=Path, required=True, help=command.writes)
    else:
        add("-o", "--output", type=Path, help="save the result as this .blend")
        add("--overwrite", action="store_true", help="save over the input")
    if "results" in command.picks:
        add("--results", nargs="+", metavar="NAME", help="these, not all in the scene")
    if command.name in _CHECKS_THE_BODY:
        add("--fail-on-body", action="store_true", help="exit with 3 if a shot reaches the body")
    for name, part in command.options.items():
        add(f"--{name.replace('_', '-')}", help=part.settings["description"], **_reading(part))


def _reading(part: Option) -> dict[str, Any]:
    shown = part.shown
    if isinstance(shown, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(shown, Choice):
        return {"type": str.upper, "choices": list(map(str, type(shown)))}
    if isinstance(shown, tuple):
        return {"type": float, "nargs": len(shown), "metavar": "N"}
    if part.settings.get("subtype") == "ANGLE":
        return {"type": degrees, "metavar": "DEGREES"}
    return (
        {"type": type(shown), "metavar": "N"}
        if isinstance(shown, int | float)
        else {"metavar": "NAME"}
    )


def degrees(text: str) -> float:
    return math.radians(float(text))


def checked_output(given: Mapping[str, Any]) -> Path | None:
    """Checks `--output` and `--report`, and returns where to save. It comes before the work."""
    source = Path(bpy.data.filepath)
    output = given.get("output") or (source if given.get("overwrite") else None)
    report = given.get("report")
    if output and report and output.resolve() == report.resolve():
        raise ShieldCastError(n_("--report and --output are the same file: name one for each"))
    if output:
        if output.exists() and output.samefile(source) and not given.get("overwrite"):
            raise ShieldCastError(
                n_("--output is the input file: name another, or add --overwrite")
            )
        _check("output", output, output.suffix.lower() if given["declaration"].writes else _BLEND)
    if report:
        if report.exists() and report.samefile(source):
            raise ShieldCastError(n_("--report is the input file: name another"))
        _check("report", report, _REPORT)
    return output and output.absolute()


def _check(flag: str, path: Path, kind: str) -> None:
    if not path.absolute().parent.is_dir():
        raise ShieldCastError(n_('The folder of --{} "{}" does not exist: create it'), flag, path)
    suffix = path.suffix.lower()
    # Any name will do for a report, as long as it does not promise something else.
    allowed = suffix not in _BEGINNINGS if kind == _REPORT else not suffix
    if suffix != kind and not allowed:
        raise ShieldCastError(
            n_('--{} "{}" would get a {} file: end its name in {}'), flag, path, kind, kind
        )
    if path.is_dir() or (path.is_file() and kind in _BEGINNINGS and not _is_of_kind(path, kind)):
        raise ShieldCastError(
            n_('--{} "{}" exists, and is not a {} file: name another'), flag, path, kind
        )


def _is_of_kind(path: Path, kind: str) -> bool:
    with path.open("rb") as file:
        beginning = file.read(64).lstrip()
    return not beginning or beginning.startswith(_BEGINNINGS[kind])
