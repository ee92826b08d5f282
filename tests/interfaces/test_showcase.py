"""The shot that the README shows."""

import bpy
from scenes import go_to
from shield_cast import api
from shield_cast.demo.showcase import build_showcase
from shield_cast.scene.shots.records import impact_list


def test_nothing_reaches_the_guard_and_the_dome_is_up_only_in_its_turn():
    scene = build_showcase()
    assert impact_list(scene).reached_body == 0 and {"Flashes", "Sparks"} < set(
        scene.objects.keys()
    )
    behind, near = (0, 4, 1.2), (0, 0.6, 1.2)
    blocked = []
    for frame in (20, 50, 72):
        go_to(frame)
        blocked.append(bool(api.is_blocked(behind, near)[0]))
    assert blocked == [False, True, False] and bpy.context.scene == scene
