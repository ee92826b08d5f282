"""The command line's flags, generated from the operators' own properties."""

import argparse
import math
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from typing import Any, NoReturn

import bpy

from ..scene.controls.options import ExportOptions

USAGE_ERROR = 2

_TYPES = {"INT": int, "FLOAT": float, "STRING": str}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(USAGE_ERROR, f"Error: {message} (see {self.prog} --help)\n")


def parse(program: str, argv: list[str]) -> dict[str, Any]:
    """Only what was given: the rest comes from the file's panel and selection."""
    parser = _Parser(prog=program, description="Shields, raycasts and impacts, without a window.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def add(name: str, summary: str, output: str, **settings: Any) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, argument_default=argparse.SUPPRESS, **settings
        )
        required = name in {"export", "demo"}
        command.add_argument("-o", "--output", type=Path, required=name == "export", help=output)
        if name != "demo":
            command.add_argument("blend", nargs="?", help="the file, unless Blender has it open")
            command.add_argument("--report", type=Path, help="write a JSON report here")
        if not required:
            command.add_argument("--overwrite", action="store_true", help="save over the input")
        return command

    def add_operator(name: str, operator: str, **settings: Any) -> argparse.ArgumentParser:
        rna = attrgetter(f"shield_cast.{operator}")(bpy.ops).get_rna_type()
        command = add(name, rna.description, "save the result as this .blend", **settings)
        command.epilog = "An option that is left out comes from the file's panel and selection."
        for prop in rna.properties[1:]:
            _add_flag(command, prop)
        return command

    add_operator("add-shields", "add_shields")
    add_operator("add-force-field", "add_force_field")
    volley = add_operator("add-volley", "add_volley", aliases=["volley"])
    for command in (add_operator("place", "place_shield"), add_operator("raycast", "raycast")):
        command.add_argument("--frame", type=int, help="go to this frame first")
    add_operator("clear-guard", "clear_guard")
    bake = add_operator("bake", "bake")
    bake.add_argument("--results", nargs="+", metavar="NAME", help="these, not all in the scene")
    impacts = add_operator("impacts", "find_impacts", aliases=["find-impacts"])
    for command in (impacts, volley, add_operator("guard", "guard")):
        command.add_argument(
            "--fail-on-body", action="store_true", help="exit with 3 if a shot reaches the body"
        )
    export = add("export", "Export characters and shields as clips", "a .glb, .gltf or .fbx")
    export.add_argument("--objects", nargs="+", metavar="NAME", help="export these as well")
    export.add_argument("--actions", nargs="+", metavar="NAME", help="a clip for each of these")
    for part in fields(ExportOptions):
        _add_flag(
            export, attrgetter("shield_cast.export")(bpy.ops).get_rna_type().properties[part.name]
        )
    add("demo", "Build the demo and the showcase, and render a picture", "the folder for them")

    # Blender takes the file before the command, and so can this.
    if argv and argv[0].lower().endswith(".blend"):
        argv = [*argv[1:2], argv[0], *argv[2:]]
    return vars(parser.parse_args(argv))


def _add_flag(command: argparse.ArgumentParser, prop: Any) -> None:
    settings: dict[str, Any] = {"help": prop.description}
    if prop.type == "BOOLEAN":
        settings["action"] = argparse.BooleanOptionalAction
    elif prop.type == "ENUM":
        settings |= {"type": str.upper, "choices": prop.enum_items.keys()}
    elif getattr(prop, "is_array", False):
        settings |= {"type": float, "nargs": prop.array_length, "metavar": "N"}
    elif prop.subtype == "ANGLE":
        settings |= {"type": degrees, "metavar": "DEGREES"}
    else:
        metavar = "NAME" if prop.type == "STRING" else "N"
        settings |= {"type": _TYPES[prop.type], "metavar": metavar}
    command.add_argument(f"--{prop.identifier.replace('_', '-')}", **settings)


def degrees(text: str) -> float:
    return math.radians(float(text))
