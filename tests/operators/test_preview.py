"""The overlay previews what Place Shield and Raycast would do."""

import bpy
from oracles import close
from scenes import guard, made_by, ops, plane, pointer, select, where
from shield_cast import api
from shield_cast.operators.shields import SHIELD_CAST_OT_place_shield
from shield_cast.scene.common.jobs import run_job
from shield_cast.ui.preview import build_previews


def place_shield(**options):
    """Run Place Shield as its button does, and return the outcome, which bpy.ops would not."""
    values = SHIELD_CAST_OT_place_shield.resolve_options(options)
    return run_job(SHIELD_CAST_OT_place_shield.command_job(values))


def test_a_still_shield_on_an_animated_source_says_so_and_has_no_preview():
    guard()
    assert len(build_previews()) == 1
    assert "it is still" in place_shield().warnings[-1]
    assert not build_previews()
    assert not place_shield(live=True).warnings


def test_the_preview_makes_only_the_rays_that_it_shows(monkeypatch):
    pointer()
    sources = []
    post_init = api.Source.__post_init__
    monkeypatch.setattr(api.Source, "__post_init__", lambda self: sources.append(post_init(self)))
    bpy.context.scene.shield_cast.count = 10_000
    (preview,) = build_previews()
    assert len(preview.solution.start) == 256 and len(sources) < 260


def test_raycast_lands_where_its_preview_showed():
    select(plane(location=(0, 0, -3)))
    scene = bpy.context.scene
    scene.cursor.location = (0.2, 0.1, 5)
    scene.shield_cast.preview = "MESH"
    scene.shield_cast.aim = "NEG_Z"
    (preview,) = build_previews()
    close(preview.solution.poses.location[0], (0.2, 0.1, -3))
    (result,) = made_by(ops.raycast, spawn="EMPTY")
    close(where(result), (0.2, 0.1, -3))
