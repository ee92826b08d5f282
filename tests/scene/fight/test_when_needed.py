"""Shields that appear When Needed open from the hand for their hits, and fold away afterwards."""

import bpy
import numpy as np
import pytest
from farm import without_the_add_on
from fights import fighter, firsts
from oracles import close
from rigs import head
from scenes import animate, fingerprint, go_to, link, matrix, refused
from shield_cast import api
from shield_cast.scene.shields.characters import gather_character_barriers


def read_points(shield):
    """The vertices that are shown now, in the world."""
    mesh = shield.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    points = np.reshape([vertex.co for vertex in mesh.vertices if mesh.polygons], (-1, 3))
    return points @ matrix(shield)[:3, :3].T + matrix(shield)[:3, 3]


def measure_size(shield, frame):
    """Its width on this frame, as a share of the full one."""
    go_to(frame)
    points = read_points(shield)
    if not len(points):
        return 0
    across = matrix(shield)[:3, 0]
    return np.ptp(points @ across) / (across @ across)


def start_fight(frames=(30,), appear="WHEN_NEEDED", **options):
    """Return a character, its one shield, and a guarded volley whose shots land on these frames."""
    rig = fighter(hands="LEFT", appear=appear)
    bpy.context.scene.frame_end = 72
    gun = link("Gun", location=(2, -5, 1.5))
    volley = api.add_volley(rig, guns=gun, guard=True, count=len(frames), **options).shots
    for shot, frame in zip(api.shots_of(volley), frames, strict=True):
        api.edit_shot(volley, shot.name, frame=frame)
    return rig, gather_character_barriers(rig)[0], volley


def test_it_opens_from_the_hand_for_its_block_and_follows_a_note():
    rig, shield, volley = start_fight()
    hit = api.impacts()[0]
    assert hit.target == shield and not shield.animation_data.action
    close(
        [measure_size(shield, hit.frame + age) for age in (-8, -1, 0, 4, 12)], [0, 1, 1, 1, 0], 0.03
    )

    size = measure_size(shield, hit.frame - 5.5)
    assert 0.1 < size < 0.5
    hand = head(rig, "hand.L")
    middle = hand + size * (matrix(shield)[:3, 3] - hand)
    close(read_points(shield).mean(axis=0), middle, 0.02)

    api.edit_shot(volley, hit.name, frame=55)
    moved = api.impacts()[0]
    assert moved.target == shield and not api.is_out_of_date()
    close([measure_size(shield, hit.frame), measure_size(shield, moved.frame)], [0, 1], 0.03)


@pytest.mark.slow
def test_it_stays_up_through_a_burst_and_strength_and_its_lamp_go_along():
    _, shield, _ = start_fight((15, 22, 30, 66))
    assert min(measure_size(shield, frame) for frame in range(14, 33)) > 0.97
    lamp = bpy.data.objects[f"Glow {shield.name}"].data
    assert lamp.energy > 0
    assert measure_size(shield, 48) == 0 and lamp.energy == 0
    animate(shield, '["strength"]', {1: 0.5})
    close([measure_size(shield, 20), measure_size(shield, 48)], [0.75, 0], 0.03)


@pytest.mark.slow
def test_it_can_be_changed_afterwards_and_the_fight_stays_the_same():
    _, shield, volley = start_fight(appear="ALWAYS")
    before = [(hit.frame, *hit.location) for hit in api.impacts()]
    lamp = bpy.data.objects[f"Glow {shield.name}"].data
    names = set(bpy.data.objects.keys())
    api.edit(shield, appear="WHEN_NEEDED")
    assert measure_size(shield, 60) == lamp.energy == 0 and measure_size(shield, 30) > 0.97
    assert not api.is_out_of_date()
    close([(hit.frame, *hit.location) for hit in api.update_fight().impacts], before, 1e-4)

    api.edit(shield, appear="ALWAYS")
    assert measure_size(shield, 60) > 0.97 and lamp.energy > 0
    assert set(bpy.data.objects.keys()) == names and not api.is_out_of_date()
    api.edit(shield, appear="WHEN_NEEDED")
    api.remove(volley)
    assert measure_size(shield, 30) == 0
    api.remove(shield)
    assert not [obj for obj in bpy.data.objects if "Opening" in obj.name]


@pytest.mark.slow
def test_it_is_aimed_at_like_any_shield_and_opens_for_a_break():
    rig = fighter(appear="WHEN_NEEDED")
    hits = firsts(api.add_volley(rig, count=2, frame_end=30))
    assert [hit.kind for hit in hits] == ["SHIELD"] * 2
    assert min(measure_size(hit.target, hit.frame) for hit in hits) > 0.97
    api.break_here(hits[0].target, 70)
    assert measure_size(hits[0].target, 55) == 0 and measure_size(hits[0].target, 69) > 0.97


@pytest.mark.slow
def test_it_plays_in_any_order_without_the_add_on(tmp_path):
    _, shield, _ = start_fight((20, 55))
    name, frames = shield.name, np.arange(1, 73, 1.5)

    def look(frame):
        """Its size, its middle and the power of its lamp."""
        shield = bpy.data.objects[name]
        size = measure_size(shield, frame)
        lamp = bpy.data.objects[f"Glow {name}"].evaluated_get(bpy.context.evaluated_depsgraph_get())
        middle = read_points(shield).mean(axis=0) if size else np.zeros(3)
        return size, *middle, lamp.data.energy

    in_order = np.array([look(frame) for frame in frames])
    close([look(frame)[0] for frame in (2, 20, 38, 55, 71)], [0, 1, 0, 1, 0], 0.03)
    assert ((in_order[:, 0] > 0.1) & (in_order[:, 0] < 0.9)).sum() >= 4, "it is seen to open"
    order = np.random.default_rng(0).permutation(len(frames))
    with without_the_add_on(tmp_path):
        assert not hasattr(bpy.context.scene, "shield_cast")
        close([look(frame) for frame in frames[order]], in_order[order], 1e-4)
        assert not bpy.app.autoexec_fail


def test_a_wrong_choice_is_refused_and_a_model_is_warned_of():
    rig = fighter(look=api.Look("EMPTY"))
    before = fingerprint()
    with refused("appear"):
        api.add_shields(rig, appear="NEVER")
    assert fingerprint() == before
    assert "Appear does not apply" in api.add_shields(rig, appear="WHEN_NEEDED").warnings[0]
