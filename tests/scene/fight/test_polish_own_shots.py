"""The artist's own shots fly as they were keyed, and meet a polished shield where it now is."""

import bpy
import numpy as np
import pytest
from fights import at_the_chest, post
from polishing import LEFT_ARM, key_on_top, sway, watch
from scenes import change, go_to, matrix
from shield_cast import api

pytestmark = pytest.mark.slow
FRAMES = range(1, 41, 2)


def guard_against_one(is_searched):
    rig, flying = post(sway), at_the_chest(18, 0.5)
    change(bpy.context.scene, frame_end=40)
    api.guard(rig, flying)
    if is_searched:
        api.find_impacts(flying, rig)
    return rig


def test_the_impact_is_where_the_flight_crosses_the_polished_shield():
    rig = guard_against_one(True)
    (planned,) = api.impacts()
    key_on_top(rig, LEFT_ARM[0], 17, turn=("X", 0.2), reach=6)
    keyed = watch(rig, FRAMES)
    assert not api.update_fight().warnings
    assert watch(rig, FRAMES).gap(keyed) < 1e-5
    (hit,) = api.impacts()
    assert hit.target == planned.target and np.linalg.norm(hit.local - planned.local) > 0.1

    go_to(hit.frame)
    on_its_line = np.array([0, 0, 1.3]) + 0.8 * np.array([np.sin(0.5), -np.cos(0.5), 0]) * (
        18 - hit.frame
    )
    pose = matrix(hit.target)
    assert np.linalg.norm(hit.location - on_its_line) < 1e-3
    assert abs((on_its_line - pose[:3, 3]) @ pose[:3, 2]) < 1e-3


@pytest.mark.parametrize("is_searched", [True, False])
@pytest.mark.parametrize("steps_aside", [True, False])
def test_a_shot_that_now_misses_its_shield_is_named(is_searched, steps_aside):
    rig = guard_against_one(is_searched)
    key_on_top(rig, LEFT_ARM[0], 17, turn=("X", 0.1), reach=6)
    assert not api.update_fight().warnings
    key_on_top(rig, LEFT_ARM[0], 17, turn=("X", 0.8), reach=6)
    if steps_aside:
        key_on_top(rig, "trunk1", 17, move=(0.5, 0, 0), reach=6)
    keyed = watch(rig, FRAMES)
    assert any(each.startswith('Not blocked: "Shot"') for each in api.update_fight().warnings)
    assert watch(rig, FRAMES).gap(keyed) < 1e-5
    if is_searched:
        assert [hit.kind for hit in api.impacts()] == ([] if steps_aside else ["BODY"])
    assert not api.hand_back(rig).warnings
