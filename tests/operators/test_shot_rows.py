"""The one list, which has a volley's shots and the hits of the artist's own."""

import bpy
import pytest
from fights import at_the_chest, post
from flying import find
from scenes import reopen
from shield_cast import api
from shield_cast.operators.active_shot import read_active_shot
from shield_cast.operators.context import get_settings
from shield_cast.operators.lamp_outlines import hide_lamps, reveal_lamps
from shield_cast.operators.shot_rows import ShotRows

pytestmark = pytest.mark.slow


def test_both_kinds_of_shot_are_in_one_list_in_order_of_time():
    rig = post()
    volley = api.add_volley(rig, count=3, frame_end=40).shots
    at_the_chest(8, 0), at_the_chest(25, 0)
    hits = find(rig, response="VANISH").impacts
    expected = [(shot.frame, shot.name) for shot in api.shots_of(volley)]
    expected = sorted([*expected, *[(hit.frame, None) for hit in hits]], key=lambda row: row[0])
    assert len(ShotRows()) == len(expected) == 5

    settings = get_settings()
    assert settings.shot_row == -1
    for index, (frame, name) in enumerate(expected):
        settings.shot_row = index
        shot = read_active_shot(volley)
        assert settings.shot_row == index and (shot and shot.name) == name
        assert 0 <= bpy.context.scene.frame_current - frame < 1

    api.remove(volley)
    assert [ShotRows().get_row(index).is_own for index in range(len(ShotRows()))] == [True, True]


def test_hiding_the_lamps_keeps_what_the_artist_hid_or_revealed(tmp_path):
    api.add_volley(post(), count=3, frame_end=40)
    layer = bpy.context.view_layer
    hidden, revealed, *others = [obj for obj in layer.objects if obj.type == "LIGHT"]
    hidden.hide_set(True)
    hide_lamps(layer)
    revealed.hide_set(False)
    hide_lamps(layer)
    api.update_fight()
    assert revealed.visible_get() and not any(lamp.visible_get() for lamp in [hidden, *others])
    assert others and not api.is_out_of_date()
    reveal_lamps()
    assert not hidden.visible_get() and all(lamp.visible_get() for lamp in others)

    hide_lamps(layer)
    name = hidden.name
    lamps = [obj for obj in reopen(tmp_path / "fight.blend") if obj.type == "LIGHT"]
    assert [lamp.name for lamp in lamps if not lamp.visible_get()] == [name]
