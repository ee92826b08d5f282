"""Parses the command line. Its commands are the operators, and its flags are their options."""

import argparse
import math
from pathlib import Path
from typing import Any, NoReturn

from ..operators import CLASSES
from ..operators.base import CommandOperator
from ..operators.export import FileOperator, SHIELD_CAST_OT_export
from ..operators.guard import SHIELD_CAST_OT_guard
from ..operators.impacts import SHIELD_CAST_OT_find_impacts
from ..operators.update import SHIELD_CAST_OT_update_fight
from ..operators.volleys import SHIELD_CAST_OT_add_volley
from ..scene.common.choices import Choice
from ..scene.common.options import Option

EXIT_USAGE_ERROR = 2
_CAN_FAIL_ON_BODY = (
    SHIELD_CAST_OT_add_volley,
    SHIELD_CAST_OT_guard,
    SHIELD_CAST_OT_find_impacts,
    SHIELD_CAST_OT_update_fight,
)


class _Parser(argparse.ArgumentParser):
    """Reports wrong usage on one line, where argparse would print all of the usage too."""

    def error(self, message: str) -> NoReturn:
        self.exit(EXIT_USAGE_ERROR, f"Error: {message} (see {self.prog} --help)\n")


def gather_commands() -> dict[str, type[CommandOperator]]:
    """Return the operators that the command line offers, by their names there."""
    commands = {}
    for operator in CLASSES:
        if issubclass(operator, CommandOperator) and operator.cli_name is not None:
            usual_name = operator.bl_idname.removeprefix("shield_cast.").replace("_", "-")
            commands[operator.cli_name or usual_name] = operator
    return commands


def parse_arguments(program: str, argv: list[str]) -> dict[str, Any]:
    """Return the `command`, its `operator`, and only those flags that were passed.

    The other options come later, from the file's sidebar and selection.
    """
    parser = _Parser(prog=program, description="Shields, raycasts and impacts, without a window.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add_command(name: str, summary: str) -> argparse.ArgumentParser:
        return subparsers.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS
        )

    for name, operator in gather_commands().items():
        _add_flags(add_command(name, operator.bl_description), operator)
    demo = add_command("demo", "Build the demo and the showcase, and render a picture")
    demo.add_argument("-o", "--output", type=Path, help="the folder for them")

    # Blender takes the file before the command, and so can this.
    if argv and argv[0].lower().endswith(".blend"):
        argv = [*argv[1:2], argv[0], *argv[2:]]
    return vars(parser.parse_args(argv))


def _add_flags(parser: argparse.ArgumentParser, operator: type[CommandOperator]) -> None:
    parser.epilog = "An option that is left out comes from the file's panel and selection."
    parser.set_defaults(operator=operator)
    add = parser.add_argument
    add("blend", nargs="?", help="the file, unless Blender has it open")
    add("--report", type=Path, help="write a JSON report here")
    if "frame" not in operator.declared_options:
        add("--frame", dest="go_to", type=int, metavar="FRAME", help="go to this frame first")
    if operator is SHIELD_CAST_OT_export:
        add("--objects", nargs="+", metavar="NAME", help="export these as well")
        add("--actions", nargs="+", metavar="NAME", help="a clip for each of these")
    if issubclass(operator, FileOperator):
        add("-o", "--output", type=Path, required=True, help=operator.output_help)
    else:
        add("-o", "--output", type=Path, help="save the scene as this .blend")
        add("--overwrite", action="store_true", help="save over the input")
    if operator.changes_results:
        add("--results", nargs="+", metavar="NAME", help="these, not all in the scene")
    if operator in _CAN_FAIL_ON_BODY:
        add("--fail-on-body", action="store_true", help="exit with 3 if a shot reaches the body")
    for name, option in operator.declared_options.items():
        flag = "--" + name.replace("_", "-")
        add(flag, help=option.settings["description"], **_describe_flag_value(option))


def _describe_flag_value(option: Option) -> dict[str, Any]:
    """Return the keywords that tell argparse how to read the option's value."""
    default = option.shown
    if isinstance(default, bool):
        return {"action": argparse.BooleanOptionalAction}
    if isinstance(default, Choice):
        return {"type": str.upper, "choices": [str(choice) for choice in type(default)]}
    if isinstance(default, tuple):
        return {"type": float, "nargs": len(default), "metavar": "N"}
    if option.settings.get("subtype") == "ANGLE":
        return {"type": degrees, "metavar": "DEGREES"}
    if isinstance(default, int | float):
        return {"type": type(default), "metavar": "N"}
    return {"metavar": "NAME"}


def degrees(text: str) -> float:
    """Read an angle in degrees, and return radians. argparse prints this name for a bad value."""
    return math.radians(float(text))
