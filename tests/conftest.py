"""Loads the checkout as Blender loads an extension, in the bpy module or in the executable."""

import sys
import tempfile
from pathlib import Path

import bpy
import pytest

ROOT = Path(__file__).resolve().parents[1]
EXTENSION = "bl_ext.checkout.shield_cast"


class RootIsNoPackage:
    """pytest would import the root's __init__.py, and fail if the clone's name has a hyphen."""

    def pytest_collect_directory(self, path, parent):
        return pytest.Dir.from_parent(parent, path=path) if path.resolve() == ROOT else None


def pytest_configure(config):
    config.pluginmanager.register(RootIsNoPackage())
    repository = tempfile.TemporaryDirectory()
    config.add_cleanup(repository.cleanup)
    Path(repository.name, "shield_cast").symlink_to(ROOT)
    repositories = bpy.context.preferences.extensions.repos
    repositories.new(name="Checkout", module="checkout", custom_directory=repository.name)
    bpy.ops.preferences.addon_enable(module=EXTENSION)
    # Classes left registered at exit crash or hang bpy 4.2 and 4.5.
    config.add_cleanup(lambda: bpy.ops.preferences.addon_disable(module=EXTENSION))
    for name in [name for name in sys.modules if name.startswith(EXTENSION)]:
        sys.modules[name.replace(EXTENSION, "shield_cast")] = sys.modules[name]


@pytest.fixture(autouse=True)
def empty_scene():
    bpy.ops.wm.read_homefile(use_empty=True)
