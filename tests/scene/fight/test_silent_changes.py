"""No edit changes a fight without a word, and no mere habit makes it out of date."""

import math

import bpy
import numpy as np
import pytest
from fights import looks_out_of_date, short_fighter
from flying import emitter, find, into_shots, shot, wall
from oracles import close
from scenes import animate, change, cube, fingerprint, go_to, link, plane, refused, reopen, select
from shield_cast import api
from shield_cast.operators.active_shot import read_active_shot, read_shot_in_row
from shield_cast.scene.common.compat import get_action_curves, get_played_curves
from shield_cast.scene.fight.commands.breaks import break_here_job
from shield_cast.scene.fight.commands.searches import clear_impacts_job
from shield_cast.scene.fight.commands.update import remove_job
from shield_cast.scene.fight.volley.stored import read_volley
from shield_cast.solvers.anchors import find_common_transform
from shield_cast.solvers.vectors import transform_points

slow = pytest.mark.slow


def small_volley(count=2, **options):
    """A volley from the artist's own gun, which has a key."""
    rig = short_fighter()
    gun = animate(link("Turret"), "location", {1: (1, -5, 1.4), 40: (0.9, -5, 1.4)})
    return rig, gun, api.add_volley(rig, guns=gun, count=count, **options).shots


# Apply Transforms and Set Origin.


def set_origin_to_cursor():
    bpy.context.scene.cursor.location = (0, 0, 1)
    bpy.ops.object.origin_set(type="ORIGIN_CURSOR")


def dent_and_apply():
    bpy.context.object.data.vertices[0].co.z -= 0.3
    bpy.ops.object.transform_apply()


HABITS = {
    "apply all": bpy.ops.object.transform_apply,
    "apply scale": lambda: bpy.ops.object.transform_apply(location=False, rotation=False),
    "set origin": set_origin_to_cursor,
    "dent and apply": dent_and_apply,
}


@slow
@pytest.mark.parametrize(
    ("shape", "habit"),
    [*(("crate", habit) for habit in HABITS), ("sheet", "apply all")],
)
def test_a_placed_shot_keeps_its_spot(shape, habit, tmp_path):
    *_, volley = small_volley(0)
    settings = {"name": "Crate", "location": (3, -2, 1), "scale": (0.5, 0.7, 0.6)}
    crate = (cube if shape == "crate" else plane)(rotation_euler=(1.4, 0.1, 0.3), **settings)
    spot = api.raycast((1, -5, 1.4), np.subtract((3.1, -2, 1.2), (1, -5, 1.4))).location[0]
    go_to(20), api.shoot_here(volley, crate, spot)
    (before,) = api.impacts()
    select(crate), HABITS[habit]()
    reopen(tmp_path / "applied.blend")
    for _ in range(2):
        (after,) = api.update_fight().impacts
        close([after.frame, *after.location], [before.frame, *before.location], 1e-3)
    bpy.data.objects["Crate"].location.z += 0.2
    close(api.update_fight().impacts[0].location - before.location, (0, 0, 0.2), 0.01)


@slow
def test_shots_at_a_body_keep_their_spots_when_its_scale_is_applied():
    rig = short_fighter()
    change(rig, scale=(2, 2, 2))
    volley = api.add_volley(rig, count=4, miss_share=1).shots
    before = np.array([each.spot for each in read_volley(volley).shots])
    select(bpy.data.objects["Guard Body"], rig), HABITS["apply scale"]()
    assert np.abs(before).max() > 0.2
    close([each.spot for each in read_volley(volley).shots], 2 * before, 1e-4)


@pytest.mark.parametrize("seed", range(5))
def test_the_transform_of_most_points_is_found_and_a_dent_is_none(seed):
    random = np.random.default_rng(seed)
    points = random.normal(size=(20, 3))
    matrix = np.vstack([random.normal(size=(3, 4)), [0, 0, 0, 1]])
    dented = points.copy()
    dented[:3] += random.normal(size=(3, 3))
    assert find_common_transform(points, dented) is None
    assert find_common_transform(points, random.normal(size=(20, 3))) is None
    close(find_common_transform(points, transform_points(matrix, dented)), matrix)


# Out of Date.


def add_noise(obj):
    return get_action_curves(obj)[0].modifiers.new("NOISE")


def assert_is_noticed(edit, by_the_panel=True):
    assert not (api.is_out_of_date() or looks_out_of_date())
    edit()
    go_to(bpy.context.scene.frame_current)
    assert api.is_out_of_date() and (looks_out_of_date() or not by_the_panel)
    api.update_fight()
    assert not (api.is_out_of_date() or looks_out_of_date())


@slow
def test_an_edit_to_a_gun_or_to_what_a_shot_is_sent_at_is_noticed():
    _, gun, volley = small_volley()
    mark = link("Mark", location=(1, -6, 2))
    first = api.shots_of(volley)[0]
    api.edit_shot(volley, first.name, deflect_to=mark)
    assert_is_noticed(lambda: change(mark, location=(0.5, -6, 2)))
    assert_is_noticed(lambda: change(mark, delta_location=(0, 0, 0.3)))
    assert_is_noticed(lambda: change(gun, delta_location=(0, 0, 0.1)))
    assert_is_noticed(lambda: add_noise(gun))
    assert_is_noticed(lambda: change(get_action_curves(gun)[0].modifiers[0], phase=7))
    # No checksum reads a custom property of the scene.
    bpy.context.scene["height"] = 2.0
    variable = mark.driver_add("location", 2).driver.variables.new()
    variable.type, variable.targets[0].data_path = "CONTEXT_PROP", '["height"]'
    mark.animation_data.drivers[0].driver.expression = "var"
    api.update_fight()

    def raise_the_mark():
        bpy.context.scene["height"] = 2.5
        bpy.context.scene.update_tag()

    assert_is_noticed(raise_the_mark)
    api.edit_shot(volley, first.name, deflect_to=None)
    assert not api.is_out_of_date()


@slow
def test_an_edit_to_one_of_our_guns_is_noticed():
    api.add_volley(short_fighter(), count=2)
    gun = bpy.data.objects["Gun"]
    assert_is_noticed(lambda: change(gun, delta_location=(0, 0, 0.1)))
    assert_is_noticed(lambda: gun.keyframe_insert("location"))
    assert_is_noticed(lambda: add_noise(gun))
    assert_is_noticed(lambda: change(get_action_curves(gun)[0].modifiers[0], strength=0.2))


@slow
def test_an_edit_to_an_own_shot_is_noticed():
    arrow = shot((0, 0, 0), 10, (-1, 0, 0))
    find([wall()], response="BOUNCE")
    assert_is_noticed(lambda: change(arrow, delta_location=(0, 0.1, 0)))
    assert_is_noticed(lambda: add_noise(arrow))
    assert_is_noticed(lambda: change(get_action_curves(arrow)[0].modifiers[0], strength=0.2))


@slow
@pytest.mark.parametrize("response", ["PASS", "BOUNCE"])
def test_a_wind_that_blows_particles_aside_is_noticed(response):
    into_shots(emitter(6))
    bpy.ops.object.effector_add(type="WIND")
    wind = bpy.context.object
    find([wall()], response=response)
    assert_is_noticed(lambda: change(wind.field, strength=30), by_the_panel=False)


@slow
@pytest.mark.parametrize("is_searched", [False, True])
def test_the_path_of_a_guarded_shot_is_noticed(is_searched):
    rig = short_fighter()
    rail = link("Rail", bpy.data.curves.new("Rail", "CURVE"))
    rail.data.dimensions = "3D"
    points = rail.data.splines.new("POLY").points
    points.add(1)
    points.foreach_set("co", [0, -9, 1.3, 1, 0, 9, 1.3, 1])
    arrow = link("Arrow")
    follow = change(arrow.constraints.new("FOLLOW_PATH"), target=rail, use_fixed_location=True)
    for frame in (1, 40):
        follow.offset_factor = frame / 40
        follow.keyframe_insert("offset_factor", frame=frame)
    api.guard(rig, arrow)
    if is_searched:
        api.find_impacts(arrow, rig, response="VANISH")
    assert_is_noticed(lambda: change(points[0], co=(0.4, -9, 1.3, 1)), by_the_panel=False)


def put_in_a_meta_strip(rig):
    animation = rig.animation_data
    strip = animation.nla_tracks.new().strips.new("Clip", 1, animation.action)
    animation.action = None
    strip.select = True
    area = bpy.context.screen.areas[0]
    area.type = "NLA_EDITOR"
    with bpy.context.temp_override(area=area):
        bpy.ops.nla.meta_add()
    (meta,) = animation.nla_tracks[0].strips
    assert meta.type == "META"
    return meta


@slow
def test_a_clip_in_a_meta_strip_is_not_out_of_date_as_it_plays():
    rig = short_fighter()
    meta = put_in_a_meta_strip(rig)
    api.add_volley(rig, count=2)
    for frame in (9, 31):
        go_to(frame)
        assert not (api.is_out_of_date() or looks_out_of_date())
    key = get_played_curves(meta.strips[0])[0].keyframe_points[0]
    assert_is_noticed(lambda: change(key, co=(key.co.x, key.co.y + 0.1)))


@slow
@pytest.mark.parametrize("is_in_a_strip", [False, True])
def test_a_pose_with_no_key_is_no_edit_and_is_kept(is_in_a_strip):
    rig = short_fighter()
    path = next(c.data_path for c in get_action_curves(rig) if "rotation" in c.data_path)
    if is_in_a_strip:
        put_in_a_meta_strip(rig)
    before = api.add_volley(rig, count=2).impacts
    go_to(12)
    rig.path_resolve(path)[1] += 0.5
    bpy.context.view_layer.update()
    posed = rig.path_resolve(path)[:]
    assert not (api.is_out_of_date() or looks_out_of_date())
    after = api.update_fight().impacts
    assert not (api.is_out_of_date() or looks_out_of_date())
    close([hit.location for hit in after], [hit.location for hit in before], 1e-4)
    assert rig.path_resolve(path)[:] == posed


@slow
def test_edit_mode_is_refused_by_name_unless_it_changes_nothing():
    rig, _, volley = small_volley()
    before = api.impacts()
    for obj in (rig, volley, bpy.data.objects["Guard Body"], bpy.data.objects["Shield hand.L"]):
        select(obj), bpy.ops.object.mode_set(mode="EDIT")
        for command in (api.update_fight, api.is_out_of_date, lambda: api.deal_again(volley)):
            with refused(f'"{obj.name}" is in Edit Mode', api.ShieldCastError):
                command()
    select(volley), bpy.ops.object.mode_set(mode="EDIT")
    with refused("Edit Mode", api.ShieldCastError):
        api.shots_of(volley)
    assert not read_active_shot(volley) and not read_shot_in_row(volley, 0), "panels still draw"
    select(), cube(location=(9, 9, 0)), bpy.ops.object.mode_set(mode="EDIT")
    close([hit.location for hit in api.update_fight().impacts], [h.location for h in before], 1e-4)


# Bad input.


@slow
def test_a_number_that_cannot_be_used_is_refused_by_name():
    *_, volley = small_volley()
    shield = bpy.data.objects["Shield hand.L"]
    for holder, name, value, cause in [
        (volley, "size", math.nan, 'The Size of "Volley" is nan'),
        (volley, "size", -1.0, "The Size of"),
        (volley, "glow", math.inf, "The Glow of"),
        (volley, "speed", 0.0, "speed must be greater than 0"),
        (volley, "speed", 0.01, r"would fly for \d+ seconds"),
        (volley, "count", -3, "count must be at least 0"),
        (shield, "glow", math.nan, 'The Glow of "Shield hand.L"'),
    ]:
        sound, holder[name] = holder[name], value
        with refused(cause, api.ShieldCastError):
            api.update_fight()
        holder[name] = sound
    volley["size"] = math.nan
    api.remove(volley)
    assert not api.impacts()


def test_a_frame_far_outside_the_scene_and_a_shot_at_its_own_gun_are_refused():
    rig = short_fighter()
    gun = cube(name="Turret", location=(1, -5, 1.4), scale=(0.2,) * 3)
    volley = api.add_volley(rig, guns=gun, count=2).shots
    first = api.shots_of(volley)[0]
    for frame in (12000, -12000):
        with refused(f'Frame {frame} for "{first.name}" is far outside frames 1-40'):
            api.edit_shot(volley, first.name, frame=frame)
    with refused("far outside"):
        api.break_here(first.target, 12000)
    with refused('cannot land on "Turret", which fires it'):
        api.edit_shot(volley, first.name, target=gun)
    with refused("which fires it"):
        api.edit_shot(volley, first.name, gun=first.target)
    with refused("which fires it"):
        api.shoot_here(volley, gun, (1, -4.8, 1.4))
    key = get_action_curves(volley)[0].keyframe_points[0]
    key.co.x = 12000
    with refused("far outside"):
        api.update_fight()


# Esc.


@slow
@pytest.mark.parametrize("command", ["break", "volley", "guard", "shield", "search"])
def test_a_break_or_a_removal_shows_progress_and_can_be_cancelled(command):
    rig, _, volley = small_volley(3, at="BODY", guard=True)
    api.add_volley(rig, count=2)
    api.find_impacts(shot((0, 0, 1.3), 30, (0, 0.8, 0)), rig, response="BOUNCE")
    shield = bpy.data.objects["Shield hand.L"]
    guard = next(
        obj for obj in bpy.data.objects if obj.get("shield_cast", {}).get("role") == "GUARD"
    )
    start = {
        "break": lambda: break_here_job(shield, 20),
        "volley": lambda: remove_job(volley),
        "guard": lambda: remove_job(guard),
        "shield": lambda: remove_job(shield),
        "search": clear_impacts_job,
    }[command]
    before = fingerprint()
    job = start()
    assert any(done > 0.7 for done in job)
    job.close()
    assert fingerprint() == before and not api.is_out_of_date()
    assert len(list(start())) > 20
    assert fingerprint() != before and not api.is_out_of_date()
