"""With the defaults, a guarded volley keeps both hands busy, from the head down to the thighs."""

from collections import Counter

import bpy
import numpy as np
import pytest
from fights import crop, fighter, firsts, short_fighter
from mathutils import Vector
from rigs import play_clip
from scenes import change, link, load_asset, matrix
from shield_cast import api

EYE = Vector((2.4, -3.9, 1.6))


def load_character(name):
    """A character with shields, in a clip of three or four seconds."""
    if "idle" not in name:
        return fighter(name, last=120)
    rig = load_asset("Mannequiny")
    play_clip(rig, name)
    crop(rig, 1, 90)
    api.add_shields(rig)
    return rig


def add_camera():
    camera = link("Camera", bpy.data.cameras.new("Camera"), location=EYE)
    camera.rotation_euler = (Vector((0, 0, 1)) - EYE).to_track_quat("-Z", "Y").to_euler()
    camera.data.lens = 28
    bpy.context.scene.camera = camera


def assert_scattered_on_both_shields(hits):
    counts = Counter(hit.target for hit in hits)
    assert [hit.kind for hit in hits] == ["SHIELD"] * 12
    assert len(counts) == 2 and min(counts.values()) >= 3
    offsets = [np.linalg.norm(matrix(hit.target)[:3, :2] @ hit.local[:2]) for hit in hits]
    assert np.median(offsets) >= 0.06


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "at", "has_camera", "has_gun"),
    [
        ("idle", "AUTO", True, False),
        ("fight_idle", "BODY", True, True),
        ("cmu_01_01", "AUTO", False, True),
        ("demo", "BODY", False, False),
    ],
)
def test_both_hands_block_high_and_low(name, at, has_camera, has_gun):
    rig = load_character(name)
    if has_camera:
        add_camera()
    gun = link("Gun", location=(2, -6, 1.5)) if has_gun else None
    for seed in (0, 1):
        volley = api.add_volley(rig, guns=gun, at=at, guard=True, count=12, seed=seed)
        hits = volley.impacts
        assert_scattered_on_both_shields(hits)
        assert np.ptp([hit.location[2] for hit in hits]) >= 0.5
        if has_camera:
            assert (
                min(hit.normal @ (EYE - Vector(hit.location)).normalized() for hit in hits) > 0.25
            )
        api.remove(volley.shots)


@pytest.mark.slow
def test_an_unguarded_volley_scatters_over_both_shields():
    assert_scattered_on_both_shields(firsts(api.add_volley(load_character("idle"), count=12)))


@pytest.mark.slow
def test_auto_turns_to_the_body_as_a_volley_is_put_on_a_guard():
    def list_shots(field):
        return [getattr(shot, field) for shot in api.shots_of(volley)]

    rig = short_fighter()
    volley = api.add_volley(rig, count=3).shots
    names, frames, guns = list_shots("name"), list_shots("frame"), set(list_shots("gun"))
    assert rig not in list_shots("target")
    api.guard(rig, volley)
    assert (list_shots("name"), list_shots("frame")) == (names, frames)
    assert list_shots("target") == [rig] * 3 and set(list_shots("gun")) <= guns
    assert not api.is_out_of_date()
    api.remove(volley)

    volley = api.add_volley(rig, count=3, at="SHIELDS").shots
    api.guard(rig, volley)
    assert rig not in list_shots("target")
    api.remove(volley)

    # Shots that the artist has begun to direct stay until Deal Again.
    volley = api.add_volley(rig, count=3).shots
    api.edit_shot(volley, list_shots("name")[0], size=0.03)
    shields = list_shots("target")
    api.guard(rig, volley)
    assert list_shots("target") == shields
    api.deal_again(volley)
    assert list_shots("target").count(rig) == 2


@pytest.mark.parametrize(
    ("fps", "last", "count"), [(24, 48, 8), pytest.param(60, 60, 4, marks=pytest.mark.slow)]
)
def test_with_no_count_a_short_clip_gets_four_shots_a_second(fps, last, count):
    rig = fighter()
    change(bpy.context.scene, frame_end=last).render.fps = fps
    volley = api.add_volley(rig)
    assert len(api.shots_of(volley.shots)) == volley.shots["count"] == count
    assert not volley.warnings
