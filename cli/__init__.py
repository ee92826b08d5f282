"""`blender scene.blend -c shield_cast COMMAND`, and `shield-cast` on the bpy module."""

import importlib
import sys
from functools import partial
from typing import Any

import bpy

from ..scene.blender.compat import release_python_drivers
from .run import run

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
