from contextlib import ExitStack

import bpy
import checkout
import pytest


class RootIsNoPackage:
    """pytest would import the root's __init__.py, and fail if the clone's name has a hyphen."""

    def pytest_collect_directory(self, path, parent):
        is_root = path.resolve() == checkout.ROOT
        return pytest.Dir.from_parent(parent, path=path) if is_root else None


def pytest_configure(config):
    config.pluginmanager.register(RootIsNoPackage())
    session = ExitStack()
    config.add_cleanup(session.close)
    session.enter_context(checkout.enabled())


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
