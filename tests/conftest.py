import importlib.util
import shutil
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


@pytest.fixture(scope="session", autouse=True)
def nodes_built_once(tmp_path_factory):
    """Building these groups is half of a short test. Later files get a copy of the first."""
    helpers = importlib.import_module("shield_cast.scene.common.helpers")
    folder = tmp_path_factory.mktemp("nodes")
    shared = helpers.ensure_shared

    def built_once(blocks, role, purpose, edition, build):
        path = folder / f"{purpose}.blend"

        def load():
            if not path.exists():
                group = build()
                bpy.data.libraries.write(str(path), {group})
                return group
            with bpy.data.libraries.load(str(path)) as (stored, wanted):
                wanted.node_groups = [name for name in stored.node_groups if name[0] != "."]
            bpy.data.libraries.remove(bpy.data.libraries[path.name])
            return wanted.node_groups[0]

        is_heavy = purpose in {"ENERGY", "RIPPLES", "SHAPING", "WEAR"}
        return shared(blocks, role, purpose, edition, load if is_heavy else build)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(helpers, "ensure_shared", built_once)
        yield


@pytest.fixture(autouse=True)
def empty_scene(capfd):
    bpy.ops.wm.read_homefile(use_empty=True)
    yield
    assert "Dependency cycle" not in "".join(capfd.readouterr())


@pytest.fixture(scope="session")
def saved_demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "shot.blend"
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.ops.shield_cast.demo()
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    return path


@pytest.fixture
def demo_file(saved_demo, tmp_path, monkeypatch):
    """The demo scene, open, and saved as shot.blend in the working directory."""
    monkeypatch.chdir(tmp_path)
    path = Path(shutil.copy(saved_demo, tmp_path))
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return path
