"""The manual's snippets and commands run, and its links lead somewhere."""

import json
import re
import shlex

import bpy
import pytest
from checkout import ROOT
from shield_cast.cli import run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert found
    return "".join(found)


def run_commands(page, capfd):
    for line in blocks(page, "sh").splitlines():
        program, *arguments = shlex.split(line.replace(" -c shield_cast", ""))
        # The demo command renders, which is left to tests/install and tests/executable.
        if program != "make" and arguments[0] != "demo":
            assert run("shield-cast", arguments) == 0, line
            assert "missed the targets" not in capfd.readouterr().err


@pytest.mark.slow
def test_the_scripts_run(demo_file):
    exec(blocks("docs/scripting.md", "python"), {})
    assert demo_file.with_name("clip.glb").exists() and "Marker shin.L" in bpy.data.objects


@pytest.mark.slow
def test_the_commands_succeed(demo_file, capfd):
    bpy.ops.object.mode_set(mode="OBJECT")
    bpy.ops.mesh.primitive_cylinder_add(radius=0.3, depth=0.03, location=(0, 3, 0))
    bpy.context.object.name = "Buckler"
    bpy.context.object.select_set(False)
    bpy.context.view_layer.objects.active = bpy.data.objects["Guard"]
    bpy.ops.wm.save_mainfile()
    run_commands("docs/command-line.md", capfd)


@pytest.mark.slow
def test_the_first_example_places_a_shield_and_hits_the_body(demo_file, capfd):
    shields = set(bpy.data.objects)
    bpy.ops.shield_cast.place_shield()
    bpy.ops.shield_cast.raycast()
    assert len(set(bpy.data.objects) - shields) == 2

    demo_file.rename("shield_cast_demo.blend")
    run_commands("README.md", capfd)
    (ray,) = json.loads(demo_file.with_name("hit.json").read_text())["rays"]
    assert ray["hit"] and demo_file.with_name("shield.blend").exists()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), link
