"""A volley's nodes draw what its table of flights says, in today's files and in stored ones."""

import bpy
import numpy as np
import pytest
from checkout import ROOT
from flying import drawn_shots
from oracles import close
from scenes import go_to, modify
from shield_cast import api
from shield_cast.scene.export.bolts import build_bolts
from shield_cast.scene.fight.volley.bolts import ARC, read_bolt_inputs, read_shown_arcs, show_bolts
from shield_cast.solvers.quaternions import IDENTITY


@pytest.fixture
def volley():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-4.blend"))
    return bpy.data.objects["Volley"]


def assert_exported_as_drawn(volley, frames):
    exported = np.stack(list(build_bolts(volley, frames).values()), axis=1)
    compared = 0
    for frame, matrices in zip(frames, exported, strict=True):
        go_to(frame)
        for drawn in drawn_shots(volley):
            nearest = np.abs(matrices - drawn).max(axis=(1, 2)).argmin()
            close(matrices[nearest], drawn, 1e-3)
            compared += 1
    assert compared >= 10


def test_a_stored_table_with_no_spin_is_played_and_exported(volley):
    assert "spin" not in read_bolt_inputs(volley)["Paths"].data.attributes
    assert read_shown_arcs(volley)["pull"].any()
    assert_exported_as_drawn(volley, range(1, bpy.context.scene.frame_end))


def test_a_solve_replaces_the_stored_group_and_keeps_the_artists_modifier_after_it(volley):
    modify(volley, "TRIANGULATE")
    api.update_fight()
    assert [modifier.type for modifier in volley.modifiers] == ["NODES", "TRIANGULATE", "NODES"]
    assert volley.modifiers[-1].name == "Solid Colours" and not volley.modifiers[-1].show_render
    assert "spin" in read_bolt_inputs(volley)["Paths"].data.attributes
    assert_exported_as_drawn(volley, range(1, bpy.context.scene.frame_end))


def test_a_shot_spins_about_an_axis_in_the_world(volley):
    arcs = np.zeros(2, ARC)
    arcs["id"] = 0, 1
    arcs["end"] = arcs["fades"] = 40
    arcs["size"] = 0.5
    arcs["turn"] = IDENTITY, (0.5, 0.5, 0.5, 0.5)
    arcs["spin"] = 0, 0, np.pi / 20
    arcs["tumbles"] = 1
    show_bolts(volley, arcs, None)
    go_to(10)
    close(drawn_shots(volley)[:, :3, 0], [(0, 0.5, 0), (-0.5, 0, 0)], 1e-5)
    assert_exported_as_drawn(volley, range(1, 12))
