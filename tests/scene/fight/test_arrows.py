"""Arrows fly point first, stick, quiver and ride along, and glance off energy.

Each is measured on the mesh that the volley draws.
"""

import bpy
import numpy as np
import props
import pytest
from farm import without_the_add_on
from fights import fighter
from oracles import close
from scenes import (
    animate,
    change,
    cube,
    go_to,
    guard,
    link,
    matrix,
    plane,
    primitive,
    select,
    where,
)
from shield_cast import api
from shield_cast.scene.fight.volley.bolts import read_shown_arcs
from shield_cast.solvers.look.arrows import find_smooth_times

LAST = 50


def shoot(rig, **options):
    change(bpy.context.scene, frame_end=LAST)
    options = {"count": 3, "frame_start": 1, "frame_end": 25} | options
    return api.add_volley(rig, ammunition="ARROW", **options)


def arm_with_a_disc():
    rig = guard()
    select(rig)
    disc = props.shield_prop()
    api.strap_shield(rig, disc)
    return rig, disc


def read_arrows(volley, time):
    """Return the (N, 2, 3) tips and tails of the arrows that are drawn then, in order of id."""
    go_to(time)
    arrows = []
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.is_instance and instance.parent.original == volley:
            heights = [vertex.co.z for vertex in instance.object.data.vertices]
            ends = np.array([(0, 0, max(heights), 1), (0, 0, min(heights), 1)])
            arrows.append((ends @ np.array(instance.matrix_world).T)[:, :3])
    return np.reshape(arrows, (-1, 2, 3))


def to_space_of(obj, points):
    inverse = np.linalg.inv(matrix(obj))
    return points @ inverse[:3, :3].T + inverse[:3, 3]


def direction(vector):
    return vector / np.linalg.norm(vector)


def test_an_arrow_flies_point_first_on_a_slight_arc_and_sticks_in_a_prop():
    rig, disc = arm_with_a_disc()
    fired = shoot(rig, count=1, frame_start=12)
    volley = fired.shots
    (hit,) = fired.impacts
    assert (hit.target, hit.kind) == (disc, "SHIELD")
    assert 30 < np.linalg.norm(hit.velocity) < 40

    (before,), (now,), (after,) = (read_arrows(volley, hit.frame + gap) for gap in (-2, -1.5, -1))
    close(direction(now[0] - now[1]), direction(after[0] - before[0]), 0.01)
    assert 0 < now[0, 2] - (before[0, 2] + after[0, 2]) / 2 < 0.04

    ((tip, tail),) = read_arrows(volley, hit.frame + 0.002)
    close(direction(tip - tail), direction(hit.velocity), 0.02)
    assert 0.02 < (tip - hit.location) @ direction(hit.velocity) < 0.06
    stuck = to_space_of(disc, np.array([tip, tail]))

    # The disc's own space is three times as large as the world's.
    def measure_slip(time):
        (arrow,) = read_arrows(volley, time)
        return np.linalg.norm(to_space_of(disc, arrow) - stuck, axis=1) / 3

    quiver = np.array([measure_slip(round(hit.frame) + age) for age in range(1, 5)])
    assert quiver[:, 0].max() < 0.01 and 0.04 < quiver[:, 1].max() < 0.12
    places = []
    for frame in (LAST, 42, 47):
        assert measure_slip(frame).max() < 0.003
        places.append(where(disc))
    assert np.ptp(places, axis=0).max() > 0.03


def test_arrows_have_chips_and_no_light():
    rig, _ = arm_with_a_disc()
    plane(30)
    before = {obj.name for obj in bpy.context.scene.objects}
    fired = shoot(rig, miss_share=0.34)
    added = {obj.name for obj in bpy.context.scene.objects} - before
    assert {name for name in added if "Gun" not in name} == {"Volley", "Fight", "Chips"}
    for material in bpy.data.materials:
        if material.name.startswith(("Arrow", "Chip")):
            shaders = [node for node in material.node_tree.nodes if "BSDF" in node.outputs]
            assert [node.inputs["Emission Strength"].default_value for node in shaders] == [0]
    assert fired.shots.visible_shadow
    hit = fired.impacts[0]
    go_to(hit.frame + 1)
    chips = props.read_vertices(bpy.data.objects["Chips"])
    # A chip has five vertices.
    assert 3 <= len(chips) / 5 <= 12
    assert np.linalg.norm(chips - hit.location, axis=1).max() < 0.4


def test_one_that_hits_the_body_rides_with_the_skin_and_a_miss_stays_in_the_set():
    rig = guard()
    select(rig)
    change(primitive("uv_sphere", radius=9), name="Cave")
    fired = shoot(
        rig, body_share=0.5, miss_share=0.5, count=2, guns=link("Bow", location=(0, -6, 1.4))
    )
    by_id = sorted(fired.impacts, key=lambda hit: hit.index)
    kinds = [hit.kind for hit in by_id]
    assert sorted(kinds) == ["BODY", "SCENERY"]
    body = by_id[kinds.index("BODY")].target
    entries = []
    for frame in (LAST, 41, 46):
        tips, tails = read_arrows(fired.shots, frame).swapaxes(0, 1)
        entry = tips + (tails - tips) * 0.06
        assert props.build_tree(body).find_nearest(entry[kinds.index("BODY")])[3] < 1e-3
        entries.append(entry)
    moves = np.ptp(entries, axis=0).max(axis=1)
    assert moves[kinds.index("SCENERY")] < 1e-5 and moves[kinds.index("BODY")] > 0.005


def test_an_arrow_glances_off_energy_with_its_tail_clear_and_lands_in_the_floor():
    rig = fighter()
    floor = plane(30)
    fired = shoot(rig, count=1)
    glance, landing = fired.impacts
    assert (glance.kind, landing.target) == ("SHIELD", floor)
    earlier = None
    for age in np.arange(0.05, 6, 0.25):
        ((tip, tail),) = read_arrows(fired.shots, glance.frame + age)
        assert (tail - glance.location) @ glance.normal > 0
        # It turns over smoothly.
        assert earlier is None or direction(tip - tail) @ earlier > 0.95
        earlier = direction(tip - tail)
    ((tip, tail),) = read_arrows(fired.shots, LAST)
    assert tip[2] < 0 < tail[2]


@pytest.mark.slow
def test_the_artists_own_arrow_strikes_with_its_tip_wherever_its_origin_is():
    rig, _ = arm_with_a_disc()
    model = cube(location=(0, 9, 0), scale=(0.01, 0.01, 0.5))
    for vertex in model.data.vertices:
        vertex.co.z += 3
    fired = shoot(rig, count=1, model=model)
    (hit,) = fired.impacts
    ((tip, tail),) = read_arrows(fired.shots, hit.frame + 0.002)
    close(np.linalg.norm(tip - tail), 1, 1e-4)
    close(tip, hit.location + 0.06 * direction(hit.velocity), 0.003)


@pytest.mark.slow
def test_a_deflected_arrow_reaches_its_mark_though_it_falls():
    rig = fighter()
    fired = shoot(rig, count=1)
    hit = fired.impacts[0]
    mark = cube(location=hit.location + hit.normal * 9, scale=[0.1] * 3)
    api.edit_shot(fired.shots, hit.name, deflect_to=mark)
    assert [impact.target for impact in api.impacts()] == [hit.target, mark]


@pytest.mark.slow
def test_changing_the_ammunition_changes_all_that_the_artist_left_alone():
    volley = api.add_volley(fighter(), count=2, frame_end=25).shots
    bolt_speed = volley["speed"]
    volley["ammunition"] = 1
    api.update_fight()
    close(volley["speed"], bolt_speed * 35 / 20, 1e-4)
    assert volley.visible_shadow and not bpy.data.lights and not api.is_out_of_date()
    volley["ammunition"] = 0
    api.update_fight()
    close(volley["speed"], bolt_speed, 1e-4)
    assert not volley.visible_shadow and "Chips" not in bpy.data.objects
    volley["ammunition"] = 1
    volley["speed"] = 12.0
    api.update_fight()
    assert volley["speed"] == 12


@pytest.mark.slow
def test_a_note_gives_the_arrows_that_an_update_does_and_they_need_no_add_on(tmp_path):
    rig, _ = arm_with_a_disc()
    volley = shoot(rig, at="BODY", guard=True).shots
    first, second, _ = api.shots_of(volley)
    api.edit_shot(volley, second.name, frame=second.frame + 1)
    api.edit_shot(volley, first.name, colour=(0, 0, 1))
    frames = (LAST, 27, 40)
    noted = [read_arrows(volley, frame) for frame in frames]
    assert len(noted[0]) == 3
    api.update_fight()
    with without_the_add_on(tmp_path):
        volley = bpy.data.objects["Volley"]
        close([read_arrows(volley, frame) for frame in frames], noted, 1e-3)


@pytest.mark.slow
def test_arrows_go_with_a_prop_that_keys_hide():
    rig, disc = arm_with_a_disc()
    animate(disc, "hide_render", {1: False, 35: True})
    volley = shoot(rig).shots
    assert [len(read_arrows(volley, frame)) for frame in (34, 35, LAST)] == [3, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Barbarian", "Mannequiny"])
def test_eight_guarded_arrows_are_spread_over_a_real_shield(name):
    if name == "Barbarian":
        rig = props.character(name, "Idle", ["Barbarian_Round_Shield", "1H_Axe"])
        prop = bpy.data.objects["Barbarian_Round_Shield"]
    else:
        rig = props.character(name, "idle")
        prop = props.shield_prop()
    api.strap_shield(rig, prop)
    change(bpy.context.scene, frame_end=90)
    hits = api.add_volley(rig, ammunition="ARROW", count=8, frame_end=90, guard=True).impacts
    assert [hit.target for hit in hits] == [prop] * 8
    vertices = np.array([vertex.co for vertex in prop.data.vertices])
    width = np.linalg.norm(vertices[:, None] - vertices, axis=2).max()
    spots = np.array([hit.local for hit in hits]) / width
    gaps = np.linalg.norm(spots[:, None] - spots, axis=2)
    nearest = np.sort(gaps)[:, 1]
    assert nearest.min() > 0.06 and nearest.mean() > 0.09 and gaps.max() > 0.4


def test_motion_blur_reaches_across_a_ride_but_not_across_the_hit():
    rig, _ = arm_with_a_disc()
    fired = shoot(rig, count=1)
    arcs = read_shown_arcs(fired.shots)
    starts, ends = find_smooth_times(arcs)
    hit_frame = fired.impacts[0].frame
    assert len(arcs) > 50
    close([starts[0], ends[0]], [arcs["start"][0], hit_frame], 1e-3)
    close(starts[1:], hit_frame, 1e-3)
    assert ends[1:].min() > LAST
