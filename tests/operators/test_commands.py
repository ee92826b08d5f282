"""The function, the operator, the panel and the command line are one command."""

import inspect

import bpy
import pytest
from fights import fighter
from oracles import close
from scenes import link, made_by, ops, place, plane, pointer, refused, select, where
from shield_cast import api
from shield_cast.cli import run
from shield_cast.cli.arguments import gather_commands
from shield_cast.operators import CLASSES, base
from shield_cast.operators.context import get_settings
from shield_cast.operators.export import FileOperator
from shield_cast.operators.volleys import SIDEBAR_DEFAULTS
from shield_cast.scene.common.metadata import Role, find_objects
from shield_cast.scene.fight.commands.notes import KEEP

OPERATORS = [cls for cls in CLASSES if issubclass(cls, base.CommandOperator)]


def run_on_saved_file(line, path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    assert run("shield-cast", [str(path), *line.split(), "--overwrite"]) == 0


@pytest.mark.slow
@pytest.mark.parametrize("is_operator", [True, False], ids=["operator", "command line"])
def test_a_second_volley_has_the_next_seed_and_a_guard_keeps_its_settings(is_operator, tmp_path):
    rig = fighter(last=20)
    first = api.add_volley(rig, count=1, at="BODY").shots
    api.guard(rig, first, top_speed=30, arms=False)
    select(rig)
    if is_operator:
        ops.add_volley(count=1)
        ops.guard()
    else:
        run_on_saved_file("add-volley --count 1", tmp_path / "fight.blend")
        run_on_saved_file("guard", tmp_path / "fight.blend")
    (guarded,) = find_objects(Role.GUARD)
    assert (guarded["top_speed"], guarded["arms"]) == (30, False)
    assert sorted(volley["seed"] for volley in find_objects(Role.VOLLEY)) == [0, 1]


def test_an_option_has_one_default():
    compared = 0
    for operator in OPERATORS:
        name = operator.bl_idname.removeprefix("shield_cast.")
        function = getattr(api, "place_on_meshes" if name == "raycast" else name, None)
        if not function:
            continue
        properties = getattr(ops, name).get_rna_type().properties
        settings = {}
        if operator.settings_group is not None:
            settings = get_settings(operator.settings_group).bl_rna.properties
        for key, parameter in inspect.signature(function).parameters.items():
            if not isinstance(parameter.default, int | float | str) or parameter.default is KEEP:
                continue
            assert properties[key].default == pytest.approx(parameter.default), (name, key)
            if key in settings and operator.declared_options[key].rules.in_panel:
                expected = properties[key].default
                if name == "add_volley":
                    expected = SIDEBAR_DEFAULTS.get(key, expected)
                assert settings[key].default == expected, (name, key)
            compared += 1
    assert compared > 70


def test_every_command_refuses_or_works_in_an_empty_file(tmp_path, capfd):
    path = tmp_path / "empty.blend"
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    commands = gather_commands()
    assert len(commands) > 35
    for name, operator in commands.items():
        if not issubclass(operator, FileOperator):
            status = run("shield-cast", [str(path), name])
            lines = capfd.readouterr().err.splitlines()
            assert status == 0 or (status == 1 and len(lines) == 1), name


def test_every_operator_converts_an_older_fight_before_its_work(monkeypatch):
    calls = []

    def record_run(values):
        calls.append("run")
        raise api.ShieldCastError("Stop here")

    monkeypatch.setattr(base, "upgrade_fight", lambda: calls.append("upgrade"))
    assert len(OPERATORS) > 35
    for operator in OPERATORS:
        calls.clear()
        monkeypatch.setattr(operator, "run", record_run)
        with pytest.raises(api.ShieldCastError, match="Stop here"):
            next(operator.command_job({}))
        assert calls == ["upgrade", "run"], operator.bl_idname


def test_update_and_remove_take_a_name_or_the_selection():
    source = pointer(rotation_euler=(0, 0, 0))
    named = place()
    selected = place()
    before = where(named)
    source.rotation_euler.x = 1.2
    ops.update(name=named.name)
    close(where(selected), before)
    ops.update()
    close(where(selected), where(named))
    assert abs(where(named) - before).max() > 0.1
    for operator in (ops.update, ops.remove):
        with refused("Pointer"):
            operator(name="Pointer")
    ops.remove(name=named.name)
    assert find_objects(Role.RESULT) == [selected]
    ops.remove()
    assert not find_objects(Role.RESULT)


@pytest.mark.parametrize(
    ("spawn", "options", "height"),
    [("BEAM", {}, 1), ("EMPTY", {}, -3), ("EMPTY", {"shields": True}, 1)],
)
def test_by_default_shields_stop_only_a_beam(spawn, options, height):
    pointer(location=(0, 0, 0), rotation_euler=(0, 0, 0))
    place(aim="Z")
    floor = plane(location=(0, 0, -3))
    source = api.Source(link("Above", location=(0, 0, 5)), aim="NEG_Z")
    (placed,) = api.place_on_meshes(source, objects=floor, look=api.Look(spawn), **options).results
    (cast,) = made_by(
        ops.raycast, source="Above", aim="NEG_Z", target=floor.name, spawn=spawn, **options
    )
    close([where(placed)[2], where(cast)[2]], height, 0.02)
