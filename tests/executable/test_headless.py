"""The built zip, in a fresh profile of a real Blender."""

import json
import re
import zipfile

from executable import ZIP
from oracles import close

PLACE = """
import bpy
bpy.ops.shield_cast.place_shield(aim="X")
print("Shield at", *bpy.data.objects["Shield Cube"].matrix_world.translation)
"""


def test_blenders_validator_passes_the_zip(blender):
    process = blender.run("-c", "extension", "validate", ZIP)
    assert process.returncode == 0, process.stdout
    archive = zipfile.ZipFile(ZIP)
    shipped = {name.split("/")[0] for name in archive.namelist()}
    assert {"LICENSE", "api.py"} <= shipped and not shipped & {"tests", "docs", "tools", ".venvs"}
    code = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".py"))
    assert not re.search(rb"sys\.modules(\[|\.(pop|update|clear|setdefault))", code)


def test_the_installed_extension_places_a_shield(blender):
    process = blender.run("-b", "--python-exit-code", 1, "--python-expr", PLACE)
    assert process.returncode == 0, process.stderr
    location = process.stdout.partition("Shield at")[2].split()[:3]
    close([float(number) for number in location], (1.1 * 2**0.5, 0, 0))


def test_commands_and_their_exit_statuses(blender, tmp_path):
    scene = tmp_path / "shot.blend"
    report = tmp_path / "report.json"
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


IN_FRENCH = """
import bpy
from bl_ext.user_default.shield_cast import api
words = {"Placed {}": "{} en place", "{:,} shield": "{:,} bouclier", "object": "objet"}
words['There is no {} named "{}": the nearest names are {}'] = 'Aucun {} "{}", mais {}'
bpy.app.translations.register("test", {"fr_FR": {("*", k): v for k, v in words.items()}})
view = bpy.context.preferences.view
view.language, view.use_translate_reports = "fr_FR", True
print(api.place_shield(api.Source(bpy.data.objects["Cube"])).summary)
try:
    bpy.ops.shield_cast.place_shield(source="Cub")
except RuntimeError as error:
    print(error)
"""


def test_reports_and_refusals_can_be_translated(blender):
    """The bpy module is built with no languages, so this takes an executable."""
    process = blender.run("-b", "--python-exit-code", 1, "--python-expr", IN_FRENCH)
    assert "1 bouclier en place" in process.stdout, process.stdout + process.stderr
    assert 'Aucun objet "Cub", mais "Cube"' in process.stdout
