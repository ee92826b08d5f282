"""The shot that the README shows."""

import bpy
from fights import body_hits_listed
from scenes import go_to
from shield_cast import api
from shield_cast.demo import build_showcase


def test_the_demo_opens_with_nothing_marked_as_changed(demo_file):
    assert len(api.impacts()) >= 8 and not api.is_out_of_date()


def test_nothing_reaches_the_guard_and_the_dome_is_up_until_it_breaks():
    scene = build_showcase()
    assert not body_hits_listed() and {"Flashes", "Sparks"} < set(scene.objects.keys())
    behind, near = (0, 4, 1.2), (0, 0.6, 1.2)
    blocked = []
    for frame in (20, 50, 72):
        go_to(frame)
        blocked.append(bool(api.is_blocked(behind, near)[0]))
    assert blocked == [False, True, False] and bpy.context.scene == scene
