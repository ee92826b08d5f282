"""Loads this checkout the way Blender loads an installed extension."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import bpy

ROOT = Path(__file__).resolve().parents[1]
EXTENSION = "bl_ext.checkout.shield_cast"
NODE_CLIENT = ROOT / ".venvs" / "node"


@contextmanager
def enabled() -> Iterator[None]:
    """While this lasts, the extension is on and `import shield_cast` finds it."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "shield_cast").symlink_to(ROOT)
        repositories = bpy.context.preferences.extensions.repos
        repositories.new(name="Checkout", module="checkout", custom_directory=folder)
        bpy.ops.preferences.addon_enable(module=EXTENSION)
        for name in [name for name in sys.modules if name.startswith(EXTENSION)]:
            sys.modules[name.replace(EXTENSION, "shield_cast")] = sys.modules[name]
        try:
            yield
        finally:
            # Classes left registered at exit crash or hang bpy 4.2 and 4.5.
            bpy.ops.preferences.addon_disable(module=EXTENSION)
            bpy.app.driver_namespace.clear()
