"""The demo scene, and the showcase that the README shows."""

import bpy
import pytest
from fights import body_hits_listed, short_fighter
from shield_cast import api
from shield_cast.demo import build_showcase
from shield_cast.demo.showcase import _BREAK_FRAME, _DRONE_HIT_FRAME


def test_the_demo_opens_with_nothing_marked_as_changed(demo_file):
    assert len(api.impacts()) >= 8 and not api.is_out_of_date()


@pytest.mark.slow
def test_each_shot_of_the_showcase_is_met_as_directed():
    scene = build_showcase()
    assert bpy.context.scene == scene and {"Flashes", "Sparks"} < set(scene.objects.keys())
    shots = api.shots_of(bpy.data.objects["Volley"])
    assert [shot.fate for shot in shots] == ["BLOCKED"] * 3 + ["MISSED", "BLOCKED", "BROKE"]
    assert [shot.hand for shot in shots] == ["LEFT", "RIGHT", "LEFT", "", "BOTH", "BOTH"]
    assert not body_hits_listed() and not api.is_out_of_date()
    # The drone's fall and the camera's shake are keyed by hand, and must follow their hits at once.
    (on_drone,) = (hit for hit in api.impacts() if hit.target.name == "Drone")
    (breaking,) = (hit for hit in api.impacts() if hit.broke)
    assert on_drone.name == shots[2].name and 0 <= _DRONE_HIT_FRAME - on_drone.frame < 2
    assert 0 <= _BREAK_FRAME - breaking.frame < 2


def test_a_fight_is_one_collection_and_no_helper_covers_the_character():
    rig = short_fighter()
    api.add_volley(rig, count=3, at="BODY", guard=True)
    (collection,) = bpy.context.scene.collection.children
    roots = {obj.name for obj in collection.objects if not obj.parent}
    assert roots == {
        *("Shield hand.L", "Shield hand.R", "Cylinder Guard"),
        *("Volley", "Guard Guard", "Fight"),
    }
    lamps = [obj for obj in collection.objects if obj.type == "LIGHT"]
    assert lamps and all(lamp.visible_get() and not lamp.hide_render for lamp in lamps)
    assert bpy.data.objects["Cylinder Guard"].dimensions.z < 1e-6
