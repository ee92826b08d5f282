"""The built zip, in a fresh profile of a real Blender."""

import json
import zipfile

from executable import ZIP
from scenes import close

PLACE = """
import bpy
bpy.ops.shield_cast.place_shield(aim="X")
print("Shield at", *bpy.data.objects["Shield Cube"].matrix_world.translation)
"""


def test_blenders_validator_passes_the_zip(blender):
    done = blender.run("-c", "extension", "validate", ZIP)
    assert done.returncode == 0, done.stdout
    shipped = {name.split("/")[0] for name in zipfile.ZipFile(ZIP).namelist()}
    assert {"LICENSE", "api.py"} <= shipped and not shipped & {"tests", "docs", "tools", ".venvs"}


def test_the_installed_extension_places_a_shield(blender):
    done = blender.run("-b", "--python-exit-code", 1, "--python-expr", PLACE)
    assert done.returncode == 0, done.stderr
    location = done.stdout.partition("Shield at")[2].split()[:3]
    close([float(number) for number in location], (1.1 * 2**0.5, 0, 0))


def test_commands_and_their_exit_statuses(blender, tmp_path):
    scene, report = tmp_path / "shot.blend", tmp_path / "report.json"
    demo = (
        f"import bpy; bpy.ops.shield_cast.demo(); bpy.ops.wm.save_mainfile(filepath={str(scene)!r})"
    )
    blender.run("-b", "--python-exit-code", 1, "--python-expr", demo, check=True)

    def status(*arguments):
        return blender.run(scene, "-c", "shield_cast", *arguments).returncode

    assert status("place", "--bone", "hand.L", "--report", report) == 0
    assert json.loads(report.read_text())["rays"][0]["source"] == "hand.L"
    assert status("raycast", "--targets", "visible", "--output", tmp_path / "cast.blend") == 0
    assert status("bake", "--output", tmp_path / "baked.blend") == 0
    assert status("export", "--output", tmp_path / "clip.glb") == 0
    assert {"cast.blend", "baked.blend", "clip.glb"} <= {path.name for path in tmp_path.iterdir()}
    assert status("demo", "--output", tmp_path / "demo") == 0
    assert status("place", "--help") == 0
    assert status("place", "--bone", "hnad") == 1
    assert status("place", "--aim", "sideways") == 2
    assert status("impacts", "--fail-on-body") == 3
