import importlib.util
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

if importlib.util.find_spec("bpy"):
    import bpy
    import checkout
else:
    checkout = None


class RootIsNoPackage:
    """pytest would import the root's __init__.py, and fail if the clone's name has a hyphen."""

    def pytest_collect_directory(self, path, parent):
        is_root = path.resolve() == ROOT
        return pytest.Dir.from_parent(parent, path=path) if is_root else None


def pytest_configure(config):
    config.pluginmanager.register(RootIsNoPackage())
    if checkout:
        session = ExitStack()
        config.add_cleanup(session.close)
        session.enter_context(checkout.enabled())
    else:
        # With no Blender only tests/solvers can run, and they need just the package's folder.
        spec = importlib.util.spec_from_file_location("shield_cast", ROOT / "__init__.py")
        sys.modules["shield_cast"] = importlib.util.module_from_spec(spec)


@pytest.fixture(autouse=True)
def empty_scene(capfd):
    bpy.ops.wm.read_homefile(use_empty=True)
    yield
    assert "Dependency cycle" not in "".join(capfd.readouterr())


@pytest.fixture
def demo_file(tmp_path, monkeypatch):
    """The demo scene, open, and saved as shot.blend in the working directory."""
    monkeypatch.chdir(tmp_path)
    bpy.ops.shield_cast.demo()
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    return tmp_path / "shot.blend"
