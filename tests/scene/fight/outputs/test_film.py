"""Sparks, flashes, lights, bloom and presets, as playback and renders show them."""

import math

import bpy
import numpy as np
import pytest
from checkout import ROOT
from drawn import world_triangles
from farm import without_the_add_on
from fights import departures, fighter, firsts
from flying import SPEED, emitter, find, shot, wall
from oracles import close
from rendering import render_apart_from_the_add_on
from scenes import (
    AIM_X,
    animate,
    change,
    go_to,
    link,
    ops,
    place,
    plane,
    pointer,
    refused,
    select,
    sphere,
    where,
)
from shield_cast import api
from shield_cast.demo import add_plain_material
from shield_cast.scene.common.arrays import read_attribute
from shield_cast.scene.common.metadata import get_role
from shield_cast.scene.raycast.meshes import read_positions
from shield_cast.scene.shields.characters import gather_character_barriers
from shield_cast.scene.shields.look.commands import STYLES
from shield_cast.scene.shields.upgrade_look import gather_upgradable


def struck(velocity=(-SPEED, 0, 0), colour=(0, 1, 0), **options):
    """A shield 1 wide in the plane x = 1, struck in its middle on frame 5."""
    pointer(rotation_euler=AIM_X)
    shield = place(size=1, colour=colour)
    shot((1, 0, 0), 5, velocity)
    find([shield], **options)
    return shield


def glints(name, frame):
    """The vertices that an effect draws, and its mesh."""
    go_to(frame)
    mesh = bpy.data.objects[name].evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return read_positions(mesh), mesh


def effects():
    return [obj for obj in bpy.data.objects if get_role(obj) == "EFFECT"]


def test_sparks_glance_off_slow_fall_and_cool(tmp_path):
    struck(velocity=(-0.5, 1, 0), sparks=40)
    played = {frame: glints("Sparks", frame)[0] for frame in range(4, 30)}
    assert not len(played[4]) and not len(played[26])
    assert min(points[:, 0].min() for points in played.values() if len(points)) > 0.99
    assert (played[7][:, 1] > 0).mean() > 0.9
    ahead = [played[frame][:, 1].mean() for frame in (6, 7, 8)]
    assert ahead[1] - ahead[0] > ahead[2] - ahead[1] > 0 and played[17][:, 2].mean() < -0.3
    early, late = (read_attribute(glints("Sparks", f)[1], "glint_heat").mean() for f in (6, 8))
    assert early > late
    with without_the_add_on(tmp_path):
        for frame in (12, 6, 9):
            assert np.array_equal(glints("Sparks", frame)[0], played[frame])


def test_a_harder_hit_throws_more_sparks():
    counts = []
    for speed in (0.2, 20 / 24, 3):
        bpy.ops.wm.read_homefile(use_empty=True)
        struck(velocity=(-speed, 0, 0), sparks=40)
        counts.append(len(glints("Sparks", 6)[0]) / 5)
    assert counts[0] < 25 < counts[1] < 45 < counts[2]


@pytest.mark.slow
def test_ten_thousand_impacts_each_get_a_flash_and_sparks():
    gun, target = emitter(10_000), wall()
    found = api.find_impacts(gun, target, sparks=2, lights=True, response="VANISH")
    assert len(found.impacts) == 10_000 and len(effects()) <= 6
    assert {len(bpy.data.objects[name].data.vertices) for name in ("Sparks", "Flashes")} == {10_000}
    assert len(glints("Sparks", 4)[0]) and len(glints("Flashes", 4)[0])
    api.clear_impacts()
    assert not effects() and not bpy.data.lights and not bpy.data.actions


def test_a_flash_has_the_shields_colour_and_the_shots_size_unless_told():
    def flash():
        points, mesh = glints("Flashes", 6)
        return np.ptp(points[:, 1]), read_attribute(mesh, "glint_tint").mean(axis=0)

    shield = struck()
    small, tint = flash()
    close(tint, (0, 1, 0))
    change(shield, color=(1, 0, 1, 1))
    close(flash()[1], (1, 0, 1))
    find([shield], radius=0.1)
    assert flash()[0] > 1.5 * small
    (flare,) = find([shield], look=api.Look(colour=(1, 0, 0), glow=3)).results
    close(flash()[1], (3, 0, 0))
    assert flare.type == "EMPTY", "the hit draws one flash"
    assert not find([shield], look=api.Look("FLASH")).results and len(glints("Flashes", 6)[0])
    find([shield], look=api.Look("NONE"), sparks=0, lights=False)
    assert not effects()


def test_each_flash_follows_its_own_keyed_colour_and_no_driver_writes_to_a_mesh():
    curves = set(bpy.data.curves)
    rig = fighter()
    hits = api.add_volley(rig, count=4, lights=False).impacts
    shields = list(dict.fromkeys(hit.target for hit in hits))
    assert len(shields) == 2
    for blue, shield in enumerate(shields):
        animate(shield, "color", {0: (0, 1, blue, 1), 100: (1, 0, blue, 1)})
    for hit in reversed(hits):
        frame = int(hit.frame) + 2
        tints = read_attribute(glints("Flashes", frame)[1], "glint_tint")
        wanted = (frame / 100, 1 - frame / 100, shields.index(hit.target))
        close(np.abs(tints - wanted).max(axis=1).min(), 0)
    # Such drivers race on Blender's threads, too seldom for a test to see.
    assert not any(mesh.animation_data for mesh in bpy.data.meshes)
    api.remove(hits[0].projectile)
    assert set(bpy.data.curves) == curves


@pytest.mark.slow
def test_a_small_pool_of_lights_serves_every_hit_gun_and_bolt():
    rig = fighter()
    volley = api.add_volley(rig, count=30)
    lamps = [obj for obj in effects() if obj.type == "LIGHT"]
    assert len(lamps) <= 8

    def lit_near(kind, point, frame):
        go_to(frame)
        depsgraph = bpy.context.evaluated_depsgraph_get()
        lit = [o for o in lamps if kind in o.name and o.evaluated_get(depsgraph).data.energy > 0]
        return any(math.dist(where(lamp), point) < 0.3 for lamp in lit)

    for impact, leg in zip(firsts(volley), departures(volley.shots), strict=True):
        assert lit_near("Flash", impact.location, impact.frame + 0.1)
        assert lit_near("Flash", leg["point"], leg["start"] + 0.02)
        assert lit_near("Bolt", leg["point"], leg["start"] + 0.02)
    go_to(200)
    assert not any(lamp.data.energy for lamp in lamps if "Glow" not in lamp.name)
    shield = gather_character_barriers(rig)[0]
    assert lit_near("Glow", where(shield), 200)
    api.remove(shield)
    assert sum("Glow" in obj.name for obj in effects()) == 1


def test_a_shield_dents_springs_back_and_is_there_edge_on(tmp_path):
    shield = struck(look=api.Look("NONE"))
    depths = [go_to(f) or 1 - world_triangles([shield])[..., 0].min() for f in (4, 6, 20)]
    assert depths[0] == depths[2] < depths[1] - 0.02 < 0.1
    change(shield, location=(0, 0, 0), rotation_euler=(0, 0, 0))
    (picture,) = render_apart_from_the_add_on(tmp_path, [1])
    assert (picture[..., 1] > 0.8).sum() > 120


def test_a_beam_burns_where_it_ends():
    field, source = sphere(), link("Turret", location=(-4, 0, 0), rotation_euler=AIM_X)
    api.show_field(field, dome=False)
    look = api.Look("BEAM", size=0.04)
    (beam,) = api.place_on_meshes(api.Source(source), objects=field, look=look, live=True).results
    one, other = (go_to(frame) or world_triangles([beam]) for frame in (3, 4))
    assert np.ptp(one[..., 1]) > 0.5 and not np.allclose(one, other)
    change(source, location=(-4, 0, 3))
    assert np.ptp(world_triangles([beam])[..., 1]) < 0.041


@pytest.mark.slow
def test_unseen_fields_in_a_row_leave_the_sky(tmp_path):
    cycles, said = bpy.context.scene.cycles, []
    for place_ in range(6):
        field = sphere(0.4, location=(3 - place_, 0, 0))
        said += api.show_field(field, dome=False, until_struck=True).warnings
    assert not said and cycles.transparent_max_bounces == 16
    sky = add_plain_material("Sky", (1, 1, 1))
    sky.node_tree.nodes["Principled BSDF"].inputs["Emission Strength"].default_value = 0.5
    plane(location=(-4, 0, 0), rotation_euler=AIM_X).data.materials.append(sky)
    cycles.transparent_max_bounces += 1
    api.show_field(field, dome=False, until_struck=True)
    assert cycles.transparent_max_bounces == 17
    (picture,) = render_apart_from_the_add_on(tmp_path, [1])
    assert picture[..., :3].min() > 0.6


def test_bloom_spreads_a_flash_in_a_render(tmp_path):
    struck(look=api.Look("FLASH", size=0.2), sparks=0, lights=False).hide_render = True
    (plain,) = render_apart_from_the_add_on(tmp_path, [6])
    api.add_bloom()
    (bloomed,) = render_apart_from_the_add_on(tmp_path, [6])
    assert plain[20:26, 45:51, :3].max() == 0 and 0.03 < bloomed[20:26, 45:51, 1].mean() < 0.7


def test_a_preset_sets_the_whole_effect_and_what_comes_next():
    rig = fighter()
    volley = api.add_volley(rig, count=2, frame_end=20).shots
    ops.apply_preset(preset="MAGIC")
    style = STYLES["MAGIC"]
    assert not api.is_out_of_date()
    select(rig)
    for shield in [*gather_character_barriers(rig), place(source="Guard", bone="head")]:
        close(shield.color[:3], style.colour), close(shield["pattern"], 1)
    for each in (volley, api.add_volley(rig, count=2, frame_end=20).shots):
        close(each.color[:3], style.bolts)
    with refused("preset must be one of"):
        api.apply_preset("PLASMA")


def test_an_older_file_keeps_its_look_until_it_is_upgraded():
    assert bpy.context.scene.shield_cast.impacts.lights
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-2.blend"))
    panel, old = bpy.context.scene.shield_cast.impacts, gather_upgradable(bpy.data.objects)
    assert (panel.sparks, panel.lights) == (0, False) and len(old) >= 5

    def state():
        return [
            go_to(f) or [(*where(o), *o.color, o["strength"]) for o in old] for f in (3, 14, 22)
        ]

    before = state()
    ops.upgrade_look()
    assert not gather_upgradable(bpy.data.objects) and panel.sparks and panel.lights
    close(state(), before)


def test_an_export_names_what_it_leaves(tmp_path):
    struck(sparks=5, lights=True)
    (warning,) = api.export(tmp_path / "clip.glb", frame_end=3).warnings
    assert warning == "Left out: the lights that the effects cast"
