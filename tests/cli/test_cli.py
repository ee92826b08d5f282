"""The command line: its reports, exit statuses and care for files."""

import json
import os
import subprocess
import sys

import bpy
import pytest
from checkout import ROOT
from flying import into_shots, shot, wall
from oracles import close
from scenes import animate, link, plane, where
from shield_cast import api
from shield_cast.cli import run


def run_line(line):
    """Run a command line, and return its exit status."""
    return run("shield-cast", line.split())


def run_for_report(demo_file, line, status=0):
    """Run a command on shot.blend, check its exit status, and return its report."""
    assert run_line(f"shot.blend {line} --report report.json") == status
    report = json.loads(demo_file.with_name("report.json").read_text(), parse_constant=pytest.fail)
    assert report["version"] == 1
    return report


@pytest.mark.slow
def test_place_saves_a_new_file_and_leaves_the_input(demo_file):
    before = demo_file.read_bytes()
    report = run_for_report(
        demo_file, "place --bone hand.L --count 2 --spread 90 --frame 9 -o out.blend"
    )
    assert demo_file.read_bytes() == before and len(report["rays"]) == 2
    bpy.ops.wm.open_mainfile(filepath=str(demo_file.with_name("out.blend")))
    hit = report["rays"][1]["hit"]
    close(where(bpy.data.objects[hit["result"]]), hit["location"])
    close(hit["normal"][2], 0)


def test_add_shields_and_a_sphere(demo_file):
    report = run_for_report(demo_file, "add-shields --character Guard --hands left --volume sphere")
    assert [ray["source"] for ray in report["rays"]] == ["hand.L"]


@pytest.mark.slow
def test_a_guard_and_clearing_it(demo_file):
    assert run_line("shot.blend add-shields --character Guard --overwrite -o shot.blend") == 0
    volley = "add-volley --character Guard --at body --count 4 --frame-end 30"
    assert run_line(f"shot.blend {volley} -o a.blend") == 0
    assert (
        run_line("a.blend guard --character Guard --fail-on-body -o b.blend --report b.json") == 0
    )
    assert json.loads(demo_file.with_name("b.json").read_text())["unblocked"] == []
    assert run_line("b.blend guard --character Guard --top-speed 0.01 --fail-on-body") == 3
    assert run_line("b.blend clear-guard --character Guard") == 0


def test_a_miss_is_null(demo_file):
    report = run_for_report(demo_file, "raycast --bone head --aim Y --target Floor")
    assert report["rays"] == [{"source": "head", "hit": None}]


def test_bake_shows_progress(demo_file, capfd):
    report = run_for_report(demo_file, "bake --frame-end 30")
    assert report["frames"] == [1, 30] and len(report["results"]) == 3
    assert "Bake: 50%" in capfd.readouterr().err


@pytest.mark.slow
def test_impacts_can_fail_the_run(demo_file, capfd):
    report = run_for_report(demo_file, "impacts --fail-on-body", status=3)
    kinds = [projectile["impact"]["kind"] for projectile in report["projectiles"]]
    assert sorted(kinds) == ["BODY"] + ["SHIELD"] * 7
    assert "reached the body" in capfd.readouterr().err.splitlines()[-1]
    early = run_for_report(demo_file, "impacts --fail-on-body --frame-end 25")
    late = [projectile["impact"]["frame"] > 25 for projectile in report["projectiles"]]
    missed = [projectile["impact"] for projectile in early["projectiles"]].count(None)
    assert 0 < missed == sum(late) < 8


def test_export(demo_file):
    assert "Guard Body" in run_for_report(demo_file, "export -o clip.glb")["objects"]
    assert demo_file.with_name("clip.glb").read_bytes().startswith(b"glTF")


def test_overwriting_must_be_asked_for(demo_file):
    before = demo_file.read_bytes()
    assert run_line("shot.blend place -o shot.blend") == 1 and demo_file.read_bytes() == before
    assert run_line("shot.blend place --overwrite") == 0 and demo_file.read_bytes() != before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "status", "cause"),
    [
        ("shot.blend place --bone hand.l.", 1, 'nearest names are "hand.L"'),
        ("shot.blend bake --results Sheild_hand.L", 1, '"Shield hand.L"'),
        ("shot.blend place --tolerance nan", 1, "tolerance"),
        ("shot.blend place --count 0", 1, "count"),
        ("shot.blend place --report shot.blend", 1, "is the input file"),
        ("shot.blend place -o nowhere/out.blend", 1, "does not exist"),
        ("shot.blend place --report other.blend", 1, "end its name in .json"),
        ("shot.blend place --report a.blend -o a.blend", 1, "the same file"),
        ("shot.blend place -o x.glb", 1, "end its name in .blend"),
        ("shot.blend place --frame 99999999999", 1, "at most 1,048,574"),
        ("shot.blend place --offset 1e39", 1, "offset must be at most"),
        ("shot.blend bake --smoothing 1000000000", 1, "at most 1,000"),
        ("shot.blend impacts --frame-end 99999 --substeps 1000", 1, "the limit is 1,000,000"),
        ("missing.blend place", 1, "missing.blend"),
        ("shot.blend place --aim up", 2, "invalid choice"),
        ("shot.blend dance", 2, "invalid choice"),
    ],
)
def test_failures_give_one_line(demo_file, capfd, line, status, cause):
    assert run_line(line) == status
    (message,) = capfd.readouterr().err.splitlines()
    assert cause in message


@pytest.mark.parametrize("name", ["place", "raycast", "bake", "impacts", "export", "demo"])
def test_help(name, capfd):
    assert run_line(f"{name} --help") == 0
    assert "--output" in capfd.readouterr().out


def test_a_file_of_another_kind_is_never_replaced(demo_file):
    for name, line in (
        ("notes", "place --report notes"),
        ("a.blend", "place -o a.blend"),
        ("a.glb", "export -o a.glb"),
    ):
        demo_file.with_name(name).write_text("mine")
        assert run_line(f"shot.blend {line}") == 1
        assert demo_file.with_name(name).read_text() == "mine"


def test_a_check_over_one_frame_does_not_pass(demo_file, capfd):
    assert run_line("shot.blend impacts --frame-start 3 --frame-end 3 --fail-on-body") == 1
    assert "Nothing was checked" in capfd.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(bool(bpy.app.binary_path), reason="this is about the bpy module")
def test_a_blocked_python_driver_and_a_name_that_the_console_cannot_show(tmp_path):
    wall()
    shot((0, 5, 0), 5, (1, 0, 0))
    driver = into_shots(link("Driven")).driver_add("location", 0).driver
    driver.expression = "__import__('math').e - frame"
    bpy.context.scene.collection.children.link(bpy.data.collections["Shots"])
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "shot.blend"))
    (tmp_path / "shield_cast").symlink_to(ROOT)

    def status(line):
        program = [sys.executable, "-c", "import sys, shield_cast.cli as cli; sys.exit(cli.main())"]
        environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
        return subprocess.run(
            [*program, *line.split()],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            timeout=60,
        ).returncode

    assert status("shot.blend impacts --projectiles Shots --target Plane --fail-on-body") == 1
    assert status("shot.blend export --objects Plane --frame-end 2 -o 盾.glb") == 0
    assert (tmp_path / "盾.glb").exists()


def test_a_stale_fight_is_solved_first_and_only_a_question_leaves_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "shot.blend"
    floor = plane(name="Floor")
    api.find_impacts(animate(link("Shot"), "location", {1: (0, 0, 2), 5: (0, 0, -2)}), floor)
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    assert run_for_report(path, "is-out-of-date")["out_of_date"] is False
    assert not run_for_report(path, "list-impacts")["warnings"]
    bpy.data.objects["Floor"].location.z = 1
    bpy.ops.wm.save_mainfile()
    assert run_for_report(path, "is-out-of-date", status=4)["out_of_date"] is True
    for line, says_so in (("list-impacts", True), ("update-fight", False)):
        report = run_for_report(path, line)
        assert any("solved first" in warning for warning in report["warnings"]) == says_so
        close([shot["impact"]["frame"] for shot in report["projectiles"]], [2], 1e-4)
