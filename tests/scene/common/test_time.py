"""Every pass over the timeline sees what plain playback shows, and leaves it so."""

import bpy
import flying
import numpy as np
import pytest
from drawn import world_triangles
from flying import SPEED, emitter, find, into_shots, node_object, shot, simulated, wall
from oracles import close
from scenes import (
    AIM_X,
    DOWN,
    animate,
    change,
    cube,
    go_to,
    link,
    modify,
    place,
    plane,
    pointer,
    primitive,
    track,
)
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves


def sinking_sheet():
    return node_object(
        lambda tree, sheet: simulated(
            tree, sheet, lambda g: tree.place(g, tree.position - (0, 0, 0.1))
        )
    )


def falling(kind):
    if kind == "zone":
        return sinking_sheet()
    sheet = primitive("grid", x_subdivisions=3, y_subdivisions=3)
    if kind == "rigid":
        bpy.ops.rigidbody.object_add()
    else:
        modify(sheet, kind)
    if kind == "SOFT_BODY":
        sheet.soft_body.use_goal = False
    return sheet


def heights(obj, frames):
    return [go_to(frame) or world_triangles([obj])[0, 0, 2] for frame in frames]


@pytest.mark.parametrize("visited", [[], [25, 26, 7]], ids=["never played", "jumped about"])
@pytest.mark.parametrize("kind", ["zone", "CLOTH", "SOFT_BODY", "rigid"])
def test_a_bake_sees_simulations_as_playback_does(kind, visited):
    played = heights(falling(kind), range(1, 36))
    bpy.ops.wm.read_homefile(use_empty=True)
    sheet = falling(kind)
    (marker,) = api.place_on_meshes(api.Source(origin=(0.1, 0.2, 5), direction=DOWN)).results
    heights(sheet, visited)
    api.bake(marker, frame_start=20, frame_end=30)
    close(
        heights(sheet, [bpy.context.scene.frame_current]), played[visited[-1] - 1 if visited else 0]
    )
    close(track(marker, range(20, 31))[:, 2, 3], played[19:30])
    close(heights(sheet, range(1, 36)), played)


@pytest.mark.parametrize(
    "visited", [[], [25, 26, 7], range(1, 30)], ids=["never", "jumped", "played"]
)
def test_particles_are_seen_as_playback_shows_them(visited):
    gun, target = emitter(5, speed=10, lifetime=30), wall(half=5)
    gun.particle_systems[0].settings.effector_weights.gravity = 1
    track(gun, visited) if visited else None
    impacts = api.find_impacts(gun, target).impacts
    close([impact.frame for impact in impacts], 1 + np.arange(5) * 3.8 + 7.2, 2e-3)


def test_a_simulated_sheet_meets_a_still_shot():
    sheet, still = sinking_sheet(), link("Still", location=(0, 0, -2.05))
    close(api.find_impacts(still, sheet, frame_end=30).impacts[0].frame, 20.5, 1e-3)


def test_export_and_fitting_see_them_too(tmp_path):
    sheet = sinking_sheet()
    bpy.context.scene.frame_end = 30
    go_to(12)
    close(api.cylinder_of(api.add_cylinder(sheet, whole_clip=True, margin=0)).low[2], -3)
    api.export(tmp_path / "clip.glb", sheet, frame_start=20, frame_end=22, from_zero=False)
    close(heights(sheet, [12, 21]), [-1.2, -2.1])


@pytest.mark.parametrize("playhead", [1, 20])
@pytest.mark.parametrize("path", ["hide_viewport", "hide_render"])
def test_a_target_blocks_only_while_its_keys_show_it(path, playhead):
    body, shield = (
        wall(location=(-1, 0, 0)),
        animate(wall(name="Shield"), path, {1: True, 10: False}),
    )
    (
        shot((0, 0, 0), 5, (-1, 0, 0)),
        shot((0, 0, 0), 9.9, (-1, 0, 0)),
        shot((0, 0, 0), 17, (-1, 0, 0)),
    )
    (marker,) = (
        go_to(20)
        or api.place_on_meshes(
            api.Source(origin=(5, 0, 0), direction=(-1, 0, 0)), look=api.Look("EMPTY")
        ).results
    )
    go_to(playhead)
    # Shots go by the render, and a ray by either.
    early = [(body, 6), (body, 10.9)] if path == "hide_render" else [(shield, 5), (shield, 9.9)]
    hits = [(impact.target, round(impact.frame, 3)) for impact in find().impacts]
    assert hits == [*early, (shield, 17)]
    api.bake(marker, frame_start=9, frame_end=10)
    close(track(marker, [9, 10])[:, 0, 3], [-1, 0])


@pytest.mark.parametrize("path", ["hide_viewport", "hide_render"])
@pytest.mark.parametrize(
    ("meets", "found"), [(17.8, True), (5.05, True), (21.95, True), (4.9, False), (22.1, False)]
)
def test_a_shot_flies_only_while_its_keys_show_it(path, meets, found):
    arrow = animate(shot((0, 0, 0), meets, (-SPEED, 0, 0)), path, {1: True, 5: False, 22: True})
    target = wall()
    track(arrow, [*range(1, 31), 1])
    is_rendered = found or path == "hide_viewport"
    assert [round(impact.frame, 3) for impact in find([target]).impacts] == [meets] * is_rendered


def stepped(obj, *frames):
    for curve in get_action_curves(obj):
        for key in curve.keyframe_points:
            key.interpolation = "CONSTANT" if round(key.co.x, 3) in frames else "LINEAR"
    return obj


@pytest.mark.parametrize("jump", [11, 10.37])
@pytest.mark.parametrize("carried", [False, True])
def test_a_jump_is_no_path(jump, carried):
    keys = {1: (1, 5, 0), 10: (1, -5, 0), jump: (-1, 5, 0), 20: (-1, -5, 0)}
    bullet = stepped(animate(link("Bullet"), "location", keys), 10)
    into_shots(link("Tip", parent=bullet) if carried else bullet)
    assert not find([cube(scale=[0.5] * 3)]).impacts


def test_a_cycle_strikes_just_before_it_jumps_back_and_not_on_the_way_back():
    bullet = into_shots(animate(link("Bullet"), "location", {1: (9.9, 0, 0), 11: (-0.1, 0, 0)}))
    get_action_curves(bullet)[0].modifiers.new("CYCLES")
    bullet.animation_data.action.update_tag()
    close(
        [impact.frame for impact in find([wall()], frame_start=11, frame_end=25).impacts],
        [20.9],
        1e-3,
    )


def test_a_target_that_jumps_sweeps_nothing():
    target = stepped(animate(wall(), "location", {1: (-3, 0, 0), 5: (3, 0, 0)}), 1)
    assert not api.find_impacts(link("Still"), target, frame_end=9).impacts


def test_the_default_range_follows_cycles_constraints_and_drivers():
    bpy.context.scene.frame_end = 100
    leader = animate(link("Leader"), "location", {1: (0, 0, 0), 25: (0.5, 0, 0)})
    source = pointer(rotation_euler=AIM_X)
    source.constraints.new("COPY_LOCATION").target = leader
    shield = place()
    assert api.bake(shield).frames == range(1, 26)
    get_action_curves(leader)[0].modifiers.new("CYCLES")
    assert api.bake(shield).frames == range(1, 101)


def test_under_time_stretching_the_list_and_the_marker_go_to_the_frame_that_shows_it():
    scene = bpy.context.scene
    scene.render.frame_map_new = 200
    shot((0, 0, 0), 10.2, (-SPEED, 0, 0))
    find([wall()], markers=True)
    scene.shield_cast.impacts.shown = 0
    assert (scene.frame_current, scene.timeline_markers[0].frame) == (21, 20)


def mover_in_an_instance():
    collection = bpy.data.collections.new("Set")
    box = animate(cube(), "location", {1: (0, 0, 0), 41: (0, 0, 2)})
    box.users_collection[0].objects.unlink(box)
    collection.objects.link(box)
    return link("Set", instance_type="COLLECTION", instance_collection=collection)


def mover_that_nodes_read():
    leader = animate(link("Leader"), "location", {1: (0, 0, 0), 41: (0, 0, 2)})
    return flying.node_object(
        lambda tree, _: tree.transform(
            tree.step("MeshCube", {"Size": 2}), tree.object_info(leader)["Transform"]
        )
    )


def mover_driven_by_the_scene():
    scene = bpy.context.scene
    scene.frame_end = 41
    animate(scene, '["lift"]', {1: 0, 41: 2})
    box = cube()
    driver = box.driver_add("location", 2).driver
    driver.type = "SUM"
    change(driver.variables.new().targets[0], id_type="SCENE", id=scene, data_path='["lift"]')
    return box


@pytest.mark.parametrize(
    "mover", [mover_in_an_instance, mover_that_nodes_read, mover_driven_by_the_scene]
)
def test_a_bake_lasts_as_long_as_its_target_moves_whatever_moves_it(mover):
    """The source's own keys end on frame 5."""
    target = mover()
    source = animate(link("Source"), "location", {1: (0, 0, 9), 5: (0.2, 0, 9)})
    results = api.place_on_meshes(api.Source(source, aim="NEG_Z"), objects=[target]).results
    assert api.bake(results).frames == range(1, 42)
    close(track(results[0], [41])[0, :3, 3], (0.2, 0, 3))


def test_a_bake_lasts_as_long_as_a_script_moves_its_target():
    box = cube()
    bpy.context.scene.frame_end = 41

    def lift(scene, _):
        box.location.z = scene.frame_current / 41

    source = animate(link("Source"), "location", {1: (0, 0, 9), 5: (0.2, 0, 9)})
    results = api.place_on_meshes(api.Source(source, aim="NEG_Z"), objects=[box]).results
    assert api.bake(results).frames == range(1, 6)
    bpy.app.handlers.frame_change_pre.append(lift)
    try:
        assert api.bake(results).frames == range(1, 42)
    finally:
        bpy.app.handlers.frame_change_pre.remove(lift)
    close(track(results[0], [41])[0, :3, 3], (0.2, 0, 2))


def test_a_shot_that_the_scene_drives_is_followed_beyond_its_keys():
    shot = animate(mover_driven_by_the_scene(), "rotation_euler", {1: (0, 0, 0), 5: (0, 0, 1)})
    (hit,) = api.find_impacts(shot, plane(location=(0, 0, 1.5))).impacts
    close(hit.frame, 31)
