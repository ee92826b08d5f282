"""A fight is made for the render, so hiding something to work changes nothing."""

import bpy
import numpy as np
import pytest
from fights import looks_out_of_date, short_fighter
from flying import emitter, find, into_shots, shot, wall
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    fingerprint,
    go_to,
    link,
    modify,
    plane,
    reopen,
    scatter,
    select,
)
from shield_cast import api
from shield_cast.scene.common.rendered import walk_layer_collections
from shield_cast.scene.fight.solve import update_fight_job

slow = pytest.mark.slow


def put_in_collection(*objects, name="Set", parent=None):
    collection = bpy.data.collections.new(name)
    (parent or bpy.context.scene.collection).children.link(collection)
    for obj in objects:
        for other in obj.users_collection:
            other.objects.unlink(obj)
        collection.objects.link(obj)
    return collection


def layer_of(collection):
    paths = walk_layer_collections(bpy.context.view_layer.layer_collection)
    return next(path[-1] for path in paths if path[-1].collection == collection)


def move_to_another_view_layer(collection):
    bpy.context.scene.view_layers.new("Background")
    layer_of(collection).exclude = True


def drive_the_monitor(obj):
    obj.driver_add("hide_viewport").driver.expression = "1"
    go_to(bpy.context.scene.frame_current)


HIDING = {
    "eye": lambda obj: obj.hide_set(True),
    "monitor": lambda obj: change(obj, hide_viewport=True),
    "collection's eye": lambda obj: change(layer_of(put_in_collection(obj)), hide_viewport=True),
    "collection's monitor": lambda obj: change(put_in_collection(obj), hide_viewport=True),
    "outer collection": lambda obj: change(
        put_in_collection(name="Outer"), hide_viewport=True
    ).children.link(detach(put_in_collection(obj))),
    "another view layer": lambda obj: move_to_another_view_layer(put_in_collection(obj)),
    "a driver": drive_the_monitor,
}


def detach(collection):
    bpy.context.scene.collection.children.unlink(collection)
    return collection


def read_switches():
    """Every switch that hides something, and those of the modifiers."""
    bpy.context.view_layer.update()
    layer = bpy.context.view_layer
    paths = walk_layer_collections(layer.layer_collection)
    artists = [obj for obj in bpy.data.objects if "shield_cast" not in obj or "strength" in obj]
    return (
        [(p[-1].exclude, p[-1].hide_viewport, p[-1].collection.hide_viewport) for p in paths],
        [(obj.name, obj.hide_viewport, obj.visible_get(), obj.select_get()) for obj in artists],
        [(m.show_viewport, getattr(m, "levels", 0)) for obj in artists for m in obj.modifiers],
        [c.mute for obj in artists if obj.animation_data for c in obj.animation_data.drivers],
    )


def describe(hits):
    return [(hit.name, hit.target.name, hit.kind) for hit in hits], [hit.location for hit in hits]


def assert_same(hits, expected):
    names, places = describe(hits)
    assert names == expected[0] and names
    close(places, expected[1], 1e-4)


def fire(y=0.0):
    """A shot along -X, which crosses x = 0 on frame 10."""
    return shot((0, y, 0), 10, (-1, 0, 0))


def struck():
    return [hit.target.name for hit in find(response="VANISH").impacts]


@pytest.mark.parametrize(
    "kind", ["still", *(pytest.param(k, marks=slow) for k in ("moving", "instances"))]
)
@pytest.mark.parametrize("way", HIDING)
def test_a_wall_that_is_hidden_to_work_keeps_its_hits_and_marks(way, kind, tmp_path):
    target = wall(name="Wall", location=(-0.5, 0, 0))
    if kind == "moving":
        animate(target, "location", {1: (-2, 0, 0), 20: (1, 0, 0)})
    if kind == "instances":
        scatter(target, 2, 1)
    fire()
    before = describe(find(scorch=True).impacts)
    marks = len(bpy.data.objects["Scorches Wall"].data.polygons)
    HIDING[way](target)
    if kind == "instances":
        reopen(tmp_path / "hidden.blend")
    switches = read_switches()
    # The driver is the first animation of a still wall, which is an edit.
    assert way == "a driver" or not (looks_out_of_date() or api.is_out_of_date())
    assert_same(api.update_fight().impacts, before)
    assert len(bpy.data.objects["Scorches Wall"].data.polygons) == marks
    assert not (looks_out_of_date() or api.is_out_of_date())
    assert read_switches() == switches
    assert not api.raycast((5, 0, 0), (-1, 0, 0)).hit[0], "a ray goes by the viewport"


@slow
@pytest.mark.parametrize("way", ["eye", "monitor"])
def test_hiding_all_that_fights_changes_no_cue(way, tmp_path):
    rig = short_fighter()
    gun = animate(link("Turret"), "location", {1: (1, -5, 1.4), 40: (-1, -5, 1.4)})
    volley = api.add_volley(rig, guns=gun, count=4, at="BODY", guard=True).shots
    api.write_cues(tmp_path / "shown.csv")
    before = describe(api.impacts())
    for obj in bpy.context.scene.objects[:]:
        HIDING[way](obj)
    reopen(tmp_path / "hidden.blend")
    volley = bpy.data.objects["Volley"]
    switches = read_switches()
    assert not (looks_out_of_date() or api.is_out_of_date())
    api.write_cues(tmp_path / "hidden.csv")
    assert (tmp_path / "hidden.csv").read_text() == (tmp_path / "shown.csv").read_text()
    assert_same(api.update_fight().impacts, before)
    first = api.shots_of(volley)[0]
    for note in ({"frame": first.frame + 1}, {"frame": first.frame}, {"colour": (1, 0, 0)}):
        api.edit_shot(volley, first.name, **note)
    assert_same(api.impacts(), before)
    assert read_switches() == switches and not api.is_out_of_date()


def test_a_cancelled_update_hides_everything_again():
    target = wall()
    modify(target, "ARRAY", show_viewport=False)
    fire(), find()
    HIDING["collection's monitor"](target), HIDING["a driver"](target)
    before = fingerprint(), read_switches()
    job = update_fight_job()
    next(job)
    assert target.visible_get()
    job.close()
    assert (fingerprint(), read_switches()) == before


def cut_a_doorway(**settings):
    """A wall across the X axis, with a hole of 1 m around it."""
    solid = cube(name="Wall", scale=(0.1, 3, 3))
    cutter = cube(name="Cutter", scale=(0.5, 0.5, 0.5), display_type="WIRE", **settings)
    modify(solid, "BOOLEAN", object=cutter)
    return solid, cutter


NEVER_RENDERED = {
    "camera icon": lambda obj: change(obj, hide_render=True),
    "collection": lambda obj: change(put_in_collection(obj), hide_render=True),
    "no camera rays": lambda obj: change(obj, visible_camera=False),
    "excluded": lambda obj: change(layer_of(put_in_collection(obj)), exclude=True),
}


@pytest.mark.parametrize("way", NEVER_RENDERED)
def test_shots_pass_a_cutter_that_never_renders(way):
    _, cutter = cut_a_doorway()
    fire(), fire(y=2)
    assert sorted(struck()) == ["Cutter", "Wall"]
    NEVER_RENDERED[way](cutter)
    assert api.is_out_of_date() and looks_out_of_date()
    assert struck() == ["Wall"]


def test_shots_pass_a_cutter_in_an_instanced_collection():
    solid, cutter = cut_a_doorway(hide_render=True)
    kit = detach(put_in_collection(solid, cutter))
    link("House", instance_type="COLLECTION", instance_collection=kit)
    fire(), fire(y=2)
    (hit,) = find(response="VANISH").impacts
    close(hit.location, (0.1, 2, 0))
    assert not cutter.hide_viewport and not (api.is_out_of_date() or looks_out_of_date())


@slow
@pytest.mark.parametrize("reason", ["named", "in a named collection", "collision", "rigid body"])
def test_a_mesh_that_never_renders_stops_shots_if_it_is_meant_to(reason):
    wall(name="Behind", location=(-3, 0, 0))
    collider = cube(name="Collider")
    fire()
    targets = {"named": collider, "in a named collection": put_in_collection(collider)}.get(reason)
    if reason == "collision":
        modify(collider, "COLLISION")
    if reason == "rigid body":
        select(collider), bpy.ops.rigidbody.object_add(type="PASSIVE")
    change(collider, hide_render=True, hide_viewport=True)
    assert [hit.target for hit in find(targets, response="VANISH").impacts] == [collider]


@slow
def test_a_volley_is_fired_through_a_doorway_at_a_stand_in():
    rig = short_fighter()
    body = change(bpy.data.objects["Guard Body"], hide_render=True)
    solid, cutter = cut_a_doorway(hide_render=True)
    change(solid, location=(0, -3, 1.3), scale=(4, 0.1, 3))
    change(cutter, location=(0, -3, 1.3), scale=(0.8, 0.5, 1))
    gun = link("Turret", location=(0, -6, 1.3))
    volley = api.add_volley(rig, guns=gun, count=4, at="BODY").shots
    assert len(api.shots_of(volley)) == 4
    assert {shot.fate for shot in api.shots_of(volley)} <= {"BODY", "BLOCKED"}
    assert body in {hit.target for hit in api.impacts()}
    dummy = cube(location=(1.5, -5, 1.3), scale=(0.2, 0.2, 0.2), hide_render=True)
    go_to(20), api.shoot_here(volley, dummy, (1.3, -5, 1.3))
    assert dummy in {hit.target for hit in api.impacts()} and not api.is_out_of_date()


@pytest.mark.parametrize("is_rendered", [True, False])
def test_a_fence_is_as_long_as_it_renders(is_rendered):
    post = cube(name="Fence", scale=(0.1, 0.5, 1))
    array = modify(post, "ARRAY", count=4, relative_offset_displace=(0, 1, 0))
    change(array, show_viewport=not is_rendered, show_render=is_rendered)
    fire(y=3)
    assert struck() == ["Fence"] * is_rendered and array.show_viewport != is_rendered
    assert not (api.is_out_of_date() or looks_out_of_date())
    change(array, show_viewport=is_rendered)
    assert not (api.is_out_of_date() or looks_out_of_date())
    change(array, show_render=not is_rendered)
    assert api.is_out_of_date()


def test_a_boulder_is_as_round_as_it_renders():
    boulder = cube()
    subdivision = modify(boulder, "SUBSURF", levels=3, render_levels=3)
    fire(y=0.5)
    expected = api.raycast((5, 0.5, 0), (-1, 0, 0), objects=boulder).location[0]
    change(subdivision, levels=0)
    found = find(response="VANISH")
    close(found.impacts[0].location, expected)
    assert subdivision.levels == 0 and not (api.is_out_of_date() or looks_out_of_date())
    assert not any("another shape" in warning for warning in found.warnings)


@slow
def test_a_shape_that_only_a_render_has_is_named():
    modify(cube(name="Odd"), "ARRAY").keyframe_insert("show_render")
    fire(), plane(location=(0, 0, -9))
    (warning,) = [text for text in find().warnings if "another shape" in text]
    assert '"Odd"' in warning and "Plane" not in warning


def test_a_shot_that_is_disabled_in_viewports_flies_as_it_renders():
    target, arrow = wall(), fire()
    change(arrow, hide_viewport=True)
    (hit,) = find([target]).impacts
    close([hit.frame, *hit.location], [10, *np.zeros(3)])
    assert arrow.hide_viewport


@slow
def test_particles_that_the_viewport_thins_out_or_switches_off_all_fly():
    gun, target = into_shots(emitter(12)), wall()
    before = describe(find([target]).impacts)
    settings = change(gun.particle_systems[0].settings, display_percentage=25)
    change(gun.modifiers[0], show_viewport=False)
    assert len(before[0]) == 12 and not api.is_out_of_date()
    assert_same(api.update_fight().impacts, before)
    assert settings.display_percentage == 25 and not gun.modifiers[0].show_viewport


@slow
def test_a_volley_that_is_added_to_a_hidden_skin_and_shields_is_the_same():
    rig = short_fighter()
    shown = api.add_volley(rig, count=3, at="BODY", guard=True)
    before, size = describe(shown.impacts), shown.shots["size"]
    api.remove(shown.shots)
    HIDING["monitor"](bpy.data.objects["Guard Body"])
    HIDING["eye"](bpy.data.objects["Shield hand.L"])
    hidden = api.add_volley(rig, count=3, at="BODY", guard=True)
    assert_same(hidden.impacts, before)
    assert hidden.shots["size"] == size


def test_the_scenes_own_collection_stands_for_what_renders():
    target, cutter = wall(name="Wall"), cube(location=(3, 0, 0), hide_render=True)
    target.hide_set(True)
    fire()
    hits = find(bpy.context.scene.collection).impacts
    assert {hit.target for hit in hits} == {target} and cutter.visible_get()
