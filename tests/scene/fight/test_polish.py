"""What an animator keys on top of a guard stays as they saw it, and the shot still lands."""

import bpy
import numpy as np
import pytest
from fights import assert_plays_as_listed
from polishing import ARM_CONTROLS, guarded, key_on_top, start_layer, states, watch
from scenes import refused, reopen
from shield_cast import api
from shield_cast.scene.common.compat import get_action_curves

FRAMES = range(1, 71, 2)


def polish(rig, kind, shot, angle=0.5):
    """Raise the arm that takes a shot. Returns the frames that it changes."""
    name = ARM_CONTROLS[kind][shot.hand == "RIGHT"]
    if kind == "Rigify IK":
        key_on_top(rig, name, shot.frame, move=(angle / 2, 0, 0.1))
    else:
        key_on_top(rig, name, shot.frame, turn=("X", angle))
    return np.abs(np.array(FRAMES) - shot.frame) < 4


def spot_of(name):
    return next(hit.local for hit in api.impacts() if hit.name == name)


@pytest.mark.parametrize(
    ("kind", "on_layer"),
    [
        ("post", False),
        pytest.param("Mannequiny", True, marks=pytest.mark.slow),
        pytest.param("Rigify IK", False, marks=pytest.mark.slow),
    ],
)
def test_polish_outlives_notes_and_updates_until_it_is_handed_back(kind, on_layer):
    rig, volley = guarded(kind)
    first, shot, last = api.shots_of(volley)
    planned, spot = watch(rig, FRAMES), spot_of(shot.name)
    if on_layer:
        start_layer(rig)
    rows = polish(rig, kind, shot)
    keyed = watch(rig, FRAMES)
    assert np.linalg.norm(keyed.shields - planned.shields, axis=-1).max() > 0.1, "it goes along"

    api.edit_shot(volley, last.name, frame=last.frame + 2)
    assert watch(rig, FRAMES).gap(keyed, rows) < 1e-5
    assert states(volley) == ["", "POLISHED", ""]
    api.edit_shot(volley, last.name, frame=last.frame)
    assert not api.update_fight().warnings
    updated = watch(rig, FRAMES)
    assert updated.gap(keyed, rows) < 1e-5
    assert np.linalg.norm(spot_of(shot.name) - spot) < 0.005
    for other in (first, last):
        assert np.linalg.norm(updated.hits[other.name][1] - planned.hits[other.name][1]) < 0.005
    assert [each.hand for each in api.shots_of(volley)] == [first.hand, shot.hand, last.hand]

    keys = [len(curve.keyframe_points) for curve in get_action_curves(rig)]
    bpy.ops.shield_cast.hand_back(name=shot.name)
    assert states(volley) == [""] * 3
    assert np.linalg.norm(watch(rig, FRAMES).hits[shot.name][1] - planned.hits[shot.name][1]) < 0.05
    assert [len(curve.keyframe_points) for curve in get_action_curves(rig)] == keys


@pytest.mark.slow
def test_an_update_changes_no_frame_and_polish_is_saved(tmp_path):
    rig, volley = guarded("post")
    shot = api.shots_of(volley)[1]
    key_on_top(rig, "trunk2", shot.frame, turn=("X", 0.25))
    keyed, names = watch(rig, FRAMES), (rig.name, volley.name)
    reopen(tmp_path / "polished.blend")
    rig, volley = (bpy.data.objects[name] for name in names)
    api.update_fight()
    assert watch(rig, FRAMES).gap(keyed) < 1e-5 and not api.is_out_of_date()
    assert_plays_as_listed()

    with refused("is polished: hand it back"):
        api.edit_shot(volley, shot.name, defence="DODGE")
    api.edit_shot(volley, shot.name, frame=shot.frame + 1, size=0.04)
    assert watch(rig, FRAMES).gap(keyed) < 1e-5
    assert api.shots_of(volley)[1].fate == "BLOCKED"


@pytest.mark.slow
def test_a_new_list_keeps_a_polished_shot_until_the_polish_is_taken_out():
    rig, volley = guarded("post")
    shot = api.shots_of(volley)[1]
    polish(rig, "post", shot), api.deal_again(volley)
    (kept,) = (each for each in api.shots_of(volley) if each.name == shot.name)
    assert (kept.frame, kept.block, kept.fate) == (shot.frame, "POLISHED", "BLOCKED")
    polish(rig, "post", shot, -0.5), api.update_fight()
    assert states(volley) == [""] * 3


@pytest.mark.slow
@pytest.mark.parametrize("change", ["clip", "place"])
def test_a_new_performance_is_planned_again(change):
    rig, volley = guarded("post", count=2, last=50)
    polish(rig, "post", api.shots_of(volley)[0]), api.update_fight()
    assert states(volley)[0] == "POLISHED"
    if change == "clip":
        rig.animation_data.action = None
        bone = rig.pose.bones["trunk1"]
        bone.rotation_quaternion = 0.995, 0.1, 0, 0
        bone.keyframe_insert("rotation_quaternion", frame=1)
    else:
        rig.location.x += 0.05
    api.update_fight()
    assert states(volley) == ["", ""]
    assert [shot.fate for shot in api.shots_of(volley)] == ["BLOCKED"] * 2
