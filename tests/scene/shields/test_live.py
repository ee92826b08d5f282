"""Live shields, against the bisection solver."""

import itertools
import math
from contextlib import ExitStack

import bpy
import numpy as np
import pytest
from checkout import EXTENSION
from drawn import world_triangles
from mathutils import Quaternion
from oracles import close
from scenes import (
    AIM_X,
    HANDS,
    animate,
    axis,
    change,
    cylinder,
    go_to,
    guard,
    link,
    load_asset,
    made_by,
    matrix,
    ops,
    plane,
    pose,
    refused,
    reopen,
    select,
    the_cylinder,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.common.choices import Aim
from shield_cast.scene.common.updates import Updates
from shield_cast.scene.shields.settings import read_settings

FRAMES = [30, 3, 47, 12, 21]


def place_twins(**arguments):
    """Place a live shield, and a still one that Update solves by bisection."""
    return [made_by(ops.place_shield, live=live, **arguments)[-1] for live in (True, False)]


def assert_agree(live, still, within=1e-4):
    api.update([still])
    close(where(live), where(still), within)
    close(matrix(live)[:3, :3] / live.scale.x, matrix(still)[:3, :3] / still.scale.x, 5e-3)
    drivers = live.animation_data.drivers
    assert drivers and all(curve.is_valid and curve.driver.is_valid for curve in drivers)


@pytest.mark.slow
@pytest.mark.parametrize(("aim", "caps"), list(itertools.product(Aim, ["FLAT", "WALL"])))
def test_agrees_with_bisection_over_seeded_poses(aim, caps):
    rig = guard()
    rig.animation_data_clear()
    live, still = place_twins(aim=aim, caps=caps, offset=0.03, roll=0.4, count=3, spread=1)
    assert all(curve.driver.is_simple_expression for curve in live.animation_data.drivers)
    random = np.random.default_rng(aim.number)
    for step in range(30):
        for bone in rig.pose.bones:
            bone.rotation_quaternion = Quaternion(random.normal(size=3))
        mirror = -1 if step % 5 == 0 else 1
        change(rig, rotation_euler=random.normal(size=3), scale=(mirror, 1, 1))
        girth, height = random.uniform(0.5, 2, 2)
        change(the_cylinder(), rotation_euler=random.normal(size=3), scale=(girth, girth, height))
        assert_agree(live, still)


@pytest.mark.parametrize("name", HANDS)
def test_follows_public_rigs(name):
    pose(load_asset(name), HANDS[name])
    live, still = place_twins()
    # Fox is 80 units tall, and float32 coordinates scale with it.
    within = 1e-4 * max(api.cylinder_of(the_cylinder()).height / 5, 1)
    for frame in FRAMES:
        go_to(frame)
        assert_agree(live, still, within)


@pytest.mark.parametrize("caps", ["FLAT", "WALL"])
def test_no_pose_kills_it(caps):
    around = cylinder()
    source = link("Source", rotation_euler=AIM_X)
    live, still = place_twins(source="Source", caps=caps)
    locations = [(0, 0, 0), (0.5, 0, 0), (1, 0, 1), (7, 0, 0), (0, 0, 7), (-7, 3, -7)]
    aims = [(0, 0, 0), (math.pi, 0, 0), AIM_X, (0, -1, 0)]
    for location, rotation in itertools.product(locations, aims):
        change(source, location=location, rotation_euler=rotation)
        assert_agree(live, still)
        assert caps == "FLAT" or axis(live, 1)[2] > 0.9999
    for obj in (source, around):
        change(obj, scale=(0, 0, 0))
        assert np.abs(matrix(live)).max() <= 1.001
        change(obj, scale=(1, 1, 1))
        assert_agree(live, still)


@pytest.mark.parametrize("caps", ["FLAT", "WALL"])
def test_fixed_rays_of_any_length_and_along_a_tilted_axis(caps):
    around = change(cylinder(), rotation_euler=(0.3, -0.7, 2))
    awkward = (-1.23456789e-101,) * 3
    for origin, direction in [
        (awkward, awkward),
        (awkward, (1e200, -3e200, 0)),
        ((0.2, 0.1, 0), axis(around, 2)),
        ((0.2, 0.1, 0), -axis(around, 2)),
    ]:
        source = api.Source(origin=origin, direction=tuple(direction), turn=-1e3)
        live, still = (api.place_shield(source, caps=caps, live=on) for on in (True, False))
        assert_agree(*live.results, *still.results)


@pytest.mark.slow
def test_no_frame_is_stale_whatever_the_threads_do():
    """Unless drivers wait (see `drive_field`), Blender 4.5 and 5 get some ten of these wrong."""
    cylinder()
    animate(link("Source"), "rotation_euler", {1: AIM_X, 4: (0, math.pi / 2, 3)})
    (shield,) = made_by(ops.place_shield, source="Source", live=True)
    angles = np.random.default_rng(0).uniform(0, 3, 100_000)
    locations = [
        go_to(1 + angle) or shield.matrix_world.translation[:2] for angle in angles.tolist()
    ]
    close(locations, np.column_stack([np.cos(angles), np.sin(angles)]))


def test_a_fitted_cylinder_follows_the_hips_upright_and_can_hold_the_whole_clip():
    rig = guard()
    animate(rig, "rotation_euler", {1: (0, 0, 0), 73: (0.5, 0, 2)})
    animate(rig, "location", {1: (0, 0, 0), 73: (9, 0, 1)})
    ops.add_cylinder(whole_clip=True, margin=0.001)
    gaps = []
    for frame in FRAMES:
        go_to(frame)
        around = api.cylinder_of(the_cylinder())
        close(around.axis, (0, 0, 1), 1e-6)
        assert around.radius < 1.2 and api.is_in_cylinder(around, world_triangles()[:, 0]).all()
        gaps.append(around.centre - rig.matrix_world @ rig.pose.bones["hips"].head)
    close(gaps, gaps[0])


def test_radius_height_offset_and_size_can_be_keyed():
    around = cylinder()
    link("Source", rotation_euler=(0, math.pi / 4, 0))
    shield, _ = place_twins(source="Source", size=1, caps="WALL")
    animate(around, '["radius"]', {1: 1, 11: 3})
    animate(around, '["height"]', {1: 1, 11: 2})
    animate(shield, '["offset"]', {1: 0, 11: 1})
    animate(shield, "scale", {1: (1, 1, 1), 11: (3, 3, 3)})
    go_to(6)
    close([*where(shield), *shield.matrix_world.to_scale()], [2.5, 0, 0.75, 2, 2, 2])


def test_a_curved_live_shield_flattens_on_a_cap():
    guard()
    live, still = place_twins(curved=True, aim="Z")
    for rotation in [(0, 0, 0), (1.5, 0, 0), (0, 1.5, 0)]:
        change(bpy.data.objects["Guard"], rotation_euler=rotation)
        assert_agree(live, still)


def test_renders_in_any_order_without_the_add_on(tmp_path):
    cylinder(20, 20)
    animate(link("Source"), "location", {1: (1, 0, 0), 11: (11, 0, 0)})
    made_by(ops.place_shield, source="Source", live=True, size=1.9, shape="RECTANGLE")
    lens = change(bpy.data.cameras.new("Camera"), type="ORTHO", ortho_scale=16)
    scene = bpy.context.scene
    scene.camera = link("Camera", lens, location=(8.5, 0, 20))
    change(scene.render, engine="CYCLES", resolution_x=16, resolution_y=4, film_transparent=True)
    change(scene.render, filepath=str(tmp_path / "#"), use_motion_blur=True)
    change(scene.cycles, samples=32, use_denoising=False, filter_width=0.01)
    change(scene, frame_start=7, frame_end=8)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "farm.blend"))
    bpy.ops.preferences.addon_disable(module=EXTENSION)
    try:
        bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "farm.blend"), use_scripts=False)
        bpy.ops.render.render(animation=True)
    finally:
        bpy.ops.preferences.addon_enable(module=EXTENSION)
    for frame in (7, 8):
        image = bpy.data.images.load(str(tmp_path / f"{frame}.png"))
        alpha = np.reshape(image.pixels, (4, 16, 4))[..., 3].sum(axis=0)
        close(np.average(np.arange(1, 17), weights=alpha), frame, 0.15)
        assert np.count_nonzero(alpha) > 1, "motion blur should spread it"


@pytest.mark.parametrize("aim", ["LIMB", "X"])
def test_survives_renaming_undo_and_reopening(aim, tmp_path):
    rig = guard()
    shield, _ = place_twins(aim=aim)
    expected = track(shield, FRAMES)
    rig.data.bones["hand.L"].name = 'a"]\\b'
    rig.name = "Hero"
    shield.name = "Aegis"
    the_cylinder().name = "Ward"
    bpy.ops.ed.undo_push()
    bpy.data.objects.remove(shield)
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo()
    shield = reopen(tmp_path / "scene.blend")["Aegis"]
    close(track(shield, FRAMES), expected, 1e-6)
    api.update([shield])
    close(track(shield, FRAMES), expected, 1e-6)


def test_a_duplicated_character_has_its_own_live_shield():
    guard()
    (shield,) = made_by(ops.place_shield, live=True)
    expected = track(shield, FRAMES)
    select(*bpy.data.objects)
    bpy.ops.object.duplicate()
    change(bpy.data.objects["Guard.001"], location=(5, 0, 0))
    copy = bpy.data.objects["Shield hand.L.001"]
    close(track(shield, FRAMES), expected)
    expected[:, 0, 3] += 5
    close(track(copy, FRAMES), expected)
    api.bake([copy])
    close(track(copy, FRAMES), expected, 1e-3)


@pytest.mark.parametrize("linking", [False, True])
def test_appending_and_linking(linking, tmp_path):
    guard()
    (shield,) = made_by(ops.place_shield, live=True)
    expected = track(shield, FRAMES)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "kit.blend"))
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "kit.blend"), link=linking) as (_, loaded):
        loaded.objects = ["Shield hand.L"]
    bpy.context.collection.objects.link(loaded.objects[0])
    close(track(loaded.objects[0], FRAMES), expected, 1e-6)
    if linking:
        with refused("linked from another file"):
            api.bake(loaded.objects)


def test_make_live():
    guard()
    (shield,) = made_by(ops.place_shield)
    (still,) = made_by(ops.place_shield)
    select(shield)
    ops.make_live()
    ops.make_live()
    go_to(40)
    assert_agree(shield, still)
    assert len(shield.constraints) == 2
    still.keyframe_insert("location")
    with refused("your own keys on location"):
        api.make_live([still])
    marker = api.place_on_meshes(
        api.Source(origin=(0, 0, 9), direction=(0, 0, -1)), objects=[plane()]
    )
    assert api.make_live(marker.results).results[0].parent


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["CYLINDER", "SPHERE", "HULL", "ray", "pin"])
def test_parenting_everything_to_an_empty_moves_each_thing_once(kind):
    rig = guard()
    if kind.isupper():
        results = api.add_shields(rig, hands="LEFT", volume=kind).results
    else:
        gun = link("Gun", location=(0, -2, 1.3))
        source = api.Source(gun, aim="Y")
        results = api.place_on_meshes(source, objects=[rig], live=True, pin=kind == "pin").results
    before = track(results[0], [20, 3])
    select(*bpy.context.scene.objects)
    root = link("Root", location=(1, 2, 0))
    bpy.context.view_layer.objects.active = root
    bpy.ops.object.parent_set()
    change(root, location=(6, 2, 1))
    before[:, :3, 3] += (5, 0, 1)
    close(track(results[0], [20, 3]), before, 1e-3)


@pytest.mark.parametrize("kind", ["CYLINDER", "SPHERE"])
def test_the_longest_drivers_fit_blenders_limit(kind):
    """The longest come from long numbers, on a volume with a floor."""
    rig = guard()
    volume = read_settings(api.add_shields(rig, hands="LEFT", volume=kind).results[0]).volume
    fixed = {"origin": (-1.23456789e-5,) * 3, "direction": (-1, -1.1, -1.2)}
    sources = [api.Source(**fixed, aim=aim, turn=-1.234567) for aim in ("AUTO", "RADIAL")]
    for aim in ("LIMB", "NEG_X", "NEG_Y", "NEG_Z", "RADIAL"):
        sources.append(api.Source(rig, "hand.R", aim, turn=-1.234567, steady=True))
    look = api.Look(curved=True, size=1.23456789e-2, roll=-1.234567e-5)
    live, solved = (
        api.place_shield(sources, cylinder=volume, look=look, live=live).results
        for live in (True, False)
    )
    close([where(shield) for shield in live], [where(shield) for shield in solved], 1e-3)


@pytest.mark.skipif(bpy.app.version >= (5, 3), reason="It shapes all that has nodes and moves")
def test_a_flat_shield_that_only_moves_is_not_shaped_again():
    (shield,) = api.add_shields(guard(), hands="LEFT").results
    go_to(2)
    with ExitStack() as undo:
        updates = Updates(undo)
        go_to(3)
        reshaped, moved = updates.pop_updated()
    assert shield in moved - reshaped
