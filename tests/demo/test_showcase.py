"""The demo scene, and the showcase that the README shows."""

import bpy
import pytest
from fights import body_hits_listed, short_fighter
from shield_cast import api
from shield_cast.demo import build_showcase


def test_the_demo_opens_with_nothing_marked_as_changed(demo_file):
    assert len(api.impacts()) >= 8 and not api.is_out_of_date()


@pytest.mark.slow
def test_all_is_blocked_one_shot_goes_back_to_its_gun_and_the_last_breaks_a_shield():
    scene = build_showcase()
    assert bpy.context.scene == scene and {"Flashes", "Sparks"} < set(scene.objects.keys())
    fates = [shot.fate for shot in api.shots_of(bpy.data.objects["Volley"])]
    assert fates == ["BLOCKED"] * 5 + ["BROKE"] and not body_hits_listed()
    assert ("Volley #3", "Drone") in [(hit.name, hit.target.name) for hit in api.impacts()]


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
    assert lamps and not any(lamp.visible_get() or lamp.hide_render for lamp in lamps)
    assert bpy.data.objects["Cylinder Guard"].dimensions.z < 1e-6
