"""`pip install`, from a wheel and from a git URL, used from outside the checkout."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest
from checkout import ROOT

USE_THE_API = """
from shield_cast import api
import bpy
print(api.raycast((0, 0, 9), (0, 0, -1)).distance[0])
print(api.place_shield(api.Source(bpy.data.objects["Cube"]), live=True).summary)
"""


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_install(origin, tmp_path):
    def run(program, *arguments, status=0):
        command = [tmp_path / "env" / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    venv.create(tmp_path / "env", with_pip=True)
    # Borrowing this environment's bpy tests its version, and saves a download of 400 MB.
    packages = Path(sysconfig.get_path("purelib"))
    (tmp_path / "env" / packages.relative_to(sys.prefix) / "bpy.pth").write_text(str(packages))
    if origin == "wheel":
        run("pip", "wheel", "--no-deps", ROOT)
    run("pip", "install", next(tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}"))

    assert "8.0\nPlaced 1 shield" in run("python", "-c", USE_THE_API)
    assert "impacts" in run("shield-cast", "--help")
    run("shield-cast", "missing.blend", "bake", status=1)
    if origin == "wheel":
        run("shield-cast", "demo")
        assert (tmp_path / "shield_cast_demo.png").stat().st_size > 10_000
        for clip in ("clip.glb", "clip.fbx"):
            run("shield-cast", "shield_cast_demo.blend", "export", "--output", clip)
        run("shield-cast", "shield_cast_demo.blend", "impacts", "--fail-on-body", status=3)
