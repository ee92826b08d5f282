"""A shot is spent in a shield that it shatters, a flash rides on its shield, and a duel is fair."""

import bpy
import numpy as np
import pytest
from bodies import degrees_between
from fights import drawn, fighter, firsts, short_fighter
from flying import shot
from oracles import close
from scenes import change, cube, go_to, guard, link, matrix, select
from shield_cast import api
from shield_cast.scene.common.metadata import METADATA_KEY
from shield_cast.scene.fight.volley.bolts import read_shown_arcs


def list_flying_on(volley):
    """For each shot's first hit, whether its bolt is still drawn three frames later."""
    flags = []
    for hit in {hit.name: hit for hit in reversed(api.impacts())}.values():
        go_to(hit.frame + 3)
        flags.append(hit.index in drawn(volley))
    return flags[::-1]


def add_volley_at_one_shield(count, **options):
    rig = fighter(hands="LEFT")
    return api.add_volley(rig, count=count, frame_end=60, recharge=0, **options).shots


def test_only_the_shot_that_shatters_a_shield_is_spent_and_a_note_passes_that_on():
    volley = add_volley_at_one_shield(3, damage=0.4)
    assert [hit.broke for hit in api.impacts()] == [False, False, True]
    assert list_flying_on(volley) == [True, True, False]
    api.edit_shot(volley, api.shots_of(volley)[0].name, damage=0)
    assert list_flying_on(volley) == [True, True, True]


@pytest.mark.slow
def test_a_shot_is_spent_in_a_break_that_was_set_on_it_unless_it_is_deflected():
    volley = add_volley_at_one_shield(2)
    hit = api.impacts()[1]
    api.break_here(hit.target, hit.frame)
    assert list_flying_on(volley) == [True, False]
    goal = link("Goal", location=hit.location + 5 * hit.normal)
    api.edit_shot(volley, hit.name, deflect_to=goal)
    assert list_flying_on(volley) == [True, True]


@pytest.mark.slow
def test_a_stored_list_bounces_as_it_did_until_it_is_generated_again():
    volley = add_volley_at_one_shield(1, damage=1)
    del volley[METADATA_KEY]["is_lively"]
    (hit,) = api.update_fight().impacts
    assert list_flying_on(volley) == [True]
    mirrored = hit.velocity - 2 * (hit.velocity @ hit.normal) * hit.normal
    assert degrees_between(read_shown_arcs(volley)["velocity"][1], mirrored) < 10
    api.deal_again(volley)
    assert list_flying_on(volley) == [False]


@pytest.mark.slow
@pytest.mark.parametrize("response", ["BOUNCE", "STOP", "PASS"])
def test_the_artists_own_shot_is_spent_too_unless_it_is_to_pass(response):
    crate = cube(location=(0, 0, 1))
    api.show_field(api.add_sphere(crate))
    rock = shot((0, 0, 1), 20, np.array([0.5, 0, 0]))
    hit = api.find_impacts(rock, [], response=response, damage=1).impacts[0]
    go_to(hit.frame + 3)
    is_shown = not rock.hide_render and np.linalg.det(matrix(rock)) > 1e-12
    assert hit.broke and is_shown == (response == "PASS")


def test_a_flash_rides_on_its_recoiling_shield():
    volley = api.add_volley(short_fighter(), count=1, guard=True, lights=False)
    hit = volley.impacts[0]
    flashes = bpy.data.objects["Flashes"]
    moves = []
    for age in (1, 2, 3):
        go_to(hit.frame + age)
        mesh = flashes.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
        ball = [
            face.center
            for face in mesh.polygons
            if "Flash" in mesh.materials[face.material_index].name
        ]
        spot = (matrix(hit.target) @ [*hit.local, 1])[:3]
        close(np.mean(ball, axis=0), spot, 1e-3)
        moves.append(np.linalg.norm(spot - hit.location))
    assert max(moves) > 0.03


def face_off(distance=3.0):
    """Return a character at the origin, and another that faces it."""
    shooter = change(guard(), location=(0, -distance, 0), rotation_mode="XYZ")
    change(shooter, rotation_euler=(0, 0, np.pi))
    return guard(), shooter


@pytest.mark.slow
@pytest.mark.parametrize("barrier", ["guard", "shields", "field"])
def test_in_a_duel_at_three_metres_ricochets_glance_away(barrier):
    rig, shooter = face_off()
    select(rig)
    if barrier == "field":
        api.show_field(api.add_sphere(rig))
    else:
        api.add_shields(rig)
    found = api.add_volley(rig, guns=shooter, count=8, guard=barrier == "guard")
    assert len(firsts(found)) == len(found.impacts) == 8
    arcs = read_shown_arcs(found.shots)
    for hit in found.impacts:
        first, ricochet = arcs[arcs["id"] == hit.index][:2]
        assert degrees_between(ricochet["velocity"], first["point"] - hit.location) > 25
        assert ricochet["velocity"] @ hit.normal > 0

    hit = found.impacts[3]
    api.edit_shot(found.shots, hit.name, deflect_to=shooter)
    (back,) = [each for each in api.impacts() if each.target.parent == shooter]
    assert (back.name, back.kind) == (hit.name, "BODY")


@pytest.mark.slow
def test_a_bystander_is_a_body_and_is_not_shot_through():
    rig, bystander = face_off()
    gun = link("Gun", location=(0, -6, 1.2))
    volley = api.add_volley(
        rig, guns=[gun, link("Other", location=(4, -4, 1.2))], at="BODY", count=4
    )
    assert [hit.target.parent for hit in volley.impacts] == [rig] * 4
    name = api.shots_of(volley.shots)[0].name
    api.edit_shot(volley.shots, name, target=bystander)
    hit = next(hit for hit in api.impacts() if hit.name == name)
    assert (hit.target.parent, hit.kind) == (bystander, "BODY")
