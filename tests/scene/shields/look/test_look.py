"""The look of shields and force fields: ripples, Strength, bending, colours and older files."""

import bpy
import numpy as np
import pytest
from checkout import ROOT
from drawn import world_triangles
from flying import SPEED, find, shot
from oracles import close
from rendering import assert_the_ripple_is_right, render_apart_from_the_add_on, struck_shield
from scenes import (
    AIM_X,
    animate,
    change,
    cube,
    cylinder,
    go_to,
    guard,
    link,
    ops,
    place,
    pointer,
    select,
    sphere,
)
from shield_cast import api
from shield_cast.scene.common.arrays import read_attribute, read_property
from shield_cast.scene.common.values import DEFAULT_COLOUR
from shield_cast.scene.shields.look.meshes import find_shield_shape
from shield_cast.scene.shields.look.ripples import MOST_AT_ONCE, RING, show_rings
from shield_cast.scene.shields.upgrade_look import gather_upgradable
from shield_cast.solvers.look.hits import compute_ripple_powers


def test_the_ripple_renders_with_the_add_on_off(tmp_path):
    struck_shield(api)
    assert_the_ripple_is_right(tmp_path, "CYCLES")


@pytest.mark.slow
def test_twenty_rings_do_not_burn_to_white_and_the_patterns_differ(tmp_path):
    pointer(rotation_euler=AIM_X)
    shield, random = place(size=1), np.random.default_rng(0)
    for _ in range(20):
        shot((1, *random.uniform(-0.3, 0.3, 2)), random.uniform(3, 10), (-1, 0, 0))
    find([shield], sparks=0, lights=False)
    for frame, number in ((30, 0), (31, 1), (33, 2)):
        shield["pattern"] = number
        shield.keyframe_insert('["pattern"]', frame=frame)
    busy, hexagons, noise, flowed, plain = render_apart_from_the_add_on(
        tmp_path, [10, 30, 31, 32, 33]
    )
    assert (busy[..., :3].min(axis=-1) > 0.9).mean() < 0.03 and (busy[..., 0] > 0.8).mean() > 0.1
    middle = [picture[34:62, 34:62, 2] for picture in (hexagons, noise, flowed, plain)]
    assert min(middle[0].std(), middle[1].std()) > 2 * middle[3].std()
    assert np.abs(middle[1] - middle[2]).mean() > 0.01


def test_a_ring_has_the_colour_of_its_own_shot(tmp_path):
    pointer(rotation_euler=AIM_X)
    shield = place(size=1)
    rings = np.zeros(2, RING)
    rings["place"][:, 0], rings["colour"][0] = (-0.25, 0.25), (0, 1, 0)
    rings["power"], rings["duration"] = 1, 12
    show_rings(shield, rings)
    (picture,) = render_apart_from_the_add_on(tmp_path, [2])
    red, green, blue = picture[..., :3].transpose(2, 0, 1)
    _, own = np.nonzero(green > np.maximum(red, blue) + 0.1)
    _, usual = np.nonzero(red > np.maximum(green, blue) + 0.1)
    assert min(len(own), len(usual)) > 30
    assert own.max() < usual.min() or usual.max() < own.min()


def rings_in_a_row(count):
    """Return rings across a shield, which start together on frame 0."""
    rings = np.zeros(count, RING)
    rings["place"][:, 0] = np.linspace(-0.4, 0.4, count)
    rings["power"], rings["duration"] = 1, 100
    return rings


@pytest.mark.parametrize("count", [2, 3, 6])
def test_each_face_is_told_of_its_three_nearest_rings(count):
    pointer(rotation_euler=AIM_X)
    shield = place(size=1)
    rings = rings_in_a_row(count)
    show_rings(shield, rings)
    go_to(1)
    mesh = shield.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    face_xs = read_property(mesh.polygons, "center", 3)[:, 0]
    for face, nearest in ((face_xs.argmin(), rings[:3]), (face_xs.argmax(), rings[-3:])):
        ring_xs = []
        for slot in range(3):
            _, _, power = read_attribute(mesh, f"shield_wave_{slot}")[face]
            if power:
                ring_xs.append(read_attribute(mesh, f"shield_centre_{slot}")[face, 0])
        assert len(ring_xs) == len(nearest)
        close(sorted(ring_xs), nearest["place"][:, 0])


def test_a_surface_leaves_out_only_the_rings_that_overfill_it():
    pointer(rotation_euler=AIM_X)
    rings = rings_in_a_row(MOST_AT_ONCE + 5)
    rings["frame"][-2:] = 100
    assert show_rings(place(size=1), rings) == 3


def test_a_faster_or_larger_shot_makes_a_stronger_ripple():
    slow, fast, large = compute_ripple_powers(np.array([5, 50, 5]), np.array([0, 0, 0.2]))
    assert slow < min(fast, large)


def test_at_strength_zero_a_shield_and_a_field_block_nothing():
    pointer(rotation_euler=AIM_X)
    shield, body = place(), cube(scale=[0.1] * 3)
    field = sphere(2)
    api.show_field(field, dome=False)
    go_to(8), api.key_strength(field, frames=2), go_to(18), api.key_strength(shield, frames=2)
    for frame in (5, 15, 25):
        shot((0, 0, 0), frame, (-SPEED, 0, 0))
    assert [impact.target for impact in find([body]).impacts] == [field, shield, body]
    go_to(25), api.key_strength(shield)
    close([go_to(frame) or shield["strength"] for frame in (25, 33)], [0, 1])


@pytest.mark.parametrize("volume", [cylinder, sphere])
@pytest.mark.parametrize("live", [False, True])
def test_a_curved_shield_keeps_its_bend_as_it_is_scaled_and_rolled(volume, live):
    volume(), select(link("Pointer", rotation_euler=AIM_X))
    shield = animate(place(curved=True, size=0.4, live=live), "scale", {1: [0.4] * 3, 9: [1.4] * 3})
    if live:
        animate(shield, '["roll"]', {1: 0, 9: 1})
    go_to(7)
    points = world_triangles([shield]).reshape(-1, 3)
    close(np.linalg.norm(points[:, : 3 if volume is sphere else 2], axis=1), 1, 3e-4)


@pytest.mark.parametrize("volume", [cylinder, sphere])
@pytest.mark.parametrize(
    "scale", [(0.8, 0.8, 0.8), (0.8, 0.4, 0.4), (0.4, 0.9, 0.4), (0.4, 0.4, 2)]
)
def test_a_curved_live_shield_lies_on_its_volume_at_any_scale(volume, scale):
    around = volume()
    select(link("Pointer", rotation_euler=AIM_X))
    shield = change(place(curved=True, size=0.4, live=True, roll=0.5), scale=scale)
    for radius in (1, 2):
        change(around, scale=[radius] * 3)
        points = world_triangles([shield]).reshape(-1, 3)
        close(np.linalg.norm(points[:, : 3 if volume is sphere else 2], axis=1), radius, 3e-4)


def test_a_preset_reaches_the_shields_of_the_first_release():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-1.blend"))
    api.apply_preset("MAGIC")
    shield = bpy.data.objects["Shield hand.L"]
    close(shield.active_material.diffuse_color[:3], (0.5, 0.07, 1))


def test_solid_mode_shows_each_shields_own_colour():
    pointer()
    plain, red = place(), place(colour=(1, 0, 0))
    changed = animate(place(), "color", {1: (0, 1, 0, 1), 3: (0, 0, 1, 1)})
    change(changed, name="Changed"), changed.update_tag(), bpy.context.view_layer.update()
    go_to(2)
    close(
        [obj.active_material.diffuse_color[:3] for obj in (plain, red, changed)],
        [DEFAULT_COLOUR, (1, 0, 0), (0, 0.5, 0.5)],
    )
    api.remove([red, changed])
    assert len(bpy.data.materials) == 1


def test_a_dome_ends_at_the_floor_and_turns_back_into_wire():
    field = api.add_sphere(guard(), margin=0.5)
    ops.show_field()
    assert field["dome"] and not field.hide_render and abs(field["floor"]) < 0.03
    select()
    shot((0, 0, -0.2), 10, (-SPEED, 0, 0)), shot((0, 0, 0.2), 10, (-SPEED, 0, 0))
    assert len(find([field]).impacts) == 1
    ops.show_field(visible=False)
    assert (
        field.hide_render
        and not any(m.show_viewport for m in field.modifiers)
        and api.sphere_of(field)
    )


def test_old_shields_render_as_they_did_until_they_are_upgraded():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-1.blend"))
    shield = bpy.data.objects["Shield hand.L"]
    old, expected = shield.active_material, world_triangles([shield])
    old.roughness = 0.125
    new = place(source="Guard", bone="hand.R")
    assert new.active_material != old and shield.active_material == old
    ops.upgrade_look()
    assert (
        shield.active_material != old
        and shield["strength"] == 1
        and find_shield_shape(shield) == "HEXAGON"
    )
    close(
        np.sort(world_triangles([shield]).reshape(-1, 3), axis=0)[[0, -1]],
        np.sort(expected.reshape(-1, 3), axis=0)[[0, -1]],
    )
    assert old.use_fake_user and old.roughness == 0.125 and not gather_upgradable(bpy.data.objects)


def test_the_shields_and_fields_of_format_3_can_be_upgraded_where_they_stand():
    bpy.ops.wm.open_mainfile(filepath=str(ROOT / "tests/data/format-3.blend"))
    old = gather_upgradable(bpy.data.objects)
    before = [world_triangles([obj]) for obj in old]
    assert set(api.upgrade_look().results) == set(old) and len(old) > 2
    assert not gather_upgradable(bpy.data.objects)
    for obj, corners in zip(old, before, strict=True):
        close(world_triangles([obj]).sum(axis=(0, 1)), corners.sum(axis=(0, 1)), 0.05)
