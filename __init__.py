"""Shield Cast: energy shields, shots and blocks for animated characters, and raycasts on meshes.

This module only registers the extension. It imports its parts late, so that solvers/ can be
imported without bpy.
"""

import importlib
import sys
from types import ModuleType

_MODULES_TO_REGISTER = (
    "operators.settings",
    "operators.watching",
    "operators.lamp_outlines",
    "operators",
    "ui",
    "cli",
)

# Reload Scripts reads only this file again. Python lists each module after those that it imports,
# which is the order in which to reload them.
if "register" in globals():
    for _name, _module in list(sys.modules.items()):
        if _name.startswith(f"{__name__}."):
            importlib.reload(_module)


def _import_modules() -> list[ModuleType]:
    return [importlib.import_module(f".{name}", __name__) for name in _MODULES_TO_REGISTER]


def register() -> None:
    """Register the settings, the handlers, the operators, the interface and the command line."""
    # Scripts reach the API as an attribute of the package.
    importlib.import_module(".api", __name__)
    for module in _import_modules():
        module.register()


def unregister() -> None:
    """Remove all that `register` added."""
    for module in reversed(_import_modules()):
        module.unregister()
