"""The manual's snippets and commands run, and its links lead somewhere."""

import re

import bpy
import pytest
from checkout import ROOT
from shield_cast.cli import run

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert found
    return "".join(found)


@pytest.mark.slow
def test_the_scripts_run(demo_file):
    exec(blocks("scripting.md", "python"), {})
    assert demo_file.with_name("clip.glb").exists() and "Marker shin.L" in bpy.data.objects


@pytest.mark.slow
def test_the_commands_succeed(demo_file, capfd):
    for line in blocks("command-line.md", "sh").splitlines():
        _, *arguments = line.replace(" -c shield_cast", "").split()
        # The demo command renders, which is left to tests/install and tests/executable.
        if arguments[0] != "demo":
            assert run("shield-cast", arguments) == 0, line
            assert "missed the targets" not in capfd.readouterr().err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for link in re.findall(r"\]\(([^)]+)\)", page.read_text()):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        assert target.exists(), link
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), link
