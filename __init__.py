"""Shield Cast: shields on a cylinder around a character, and raycasts on posed meshes."""

import importlib
import sys
from types import ModuleType

_PARTS = ("scene.settings", "operators", "ui", "cli")

# Blender reloads only this file, so its submodules are forgotten in order to be read again.
if "register" in globals():
    for _name in [name for name in sys.modules if name.startswith(f"{__name__}.")]:
        del sys.modules[_name]
        globals().pop(_name.removeprefix(f"{__name__}."), None)


def _parts() -> list[ModuleType]:
    return [importlib.import_module(f".{part}", __name__) for part in _PARTS]


def register() -> None:
    importlib.import_module(".api", __name__)
    for part in _parts():
        part.register()


def unregister() -> None:
    for part in reversed(_parts()):
        part.unregister()
