"""Shield Cast: shields on a cylinder around a character, and raycasts on posed meshes."""

import importlib
import sys
from types import ModuleType

_PARTS = ("operators.settings", "operators.watching", "operators", "ui", "cli")

# Reload Scripts reads only this file again. Python lists each module after those that it imports,
# which is the order in which to reload them.
if "register" in globals():
    for _name, _module in list(sys.modules.items()):
        if _name.startswith(f"{__name__}."):
            importlib.reload(_module)


def _parts() -> list[ModuleType]:
    return [importlib.import_module(f".{part}", __name__) for part in _PARTS]


def register() -> None:
    importlib.import_module(".api", __name__)
    for part in _parts():
        part.register()


def unregister() -> None:
    for part in reversed(_parts()):
        part.unregister()
