"""The shot that the README shows."""

import bpy
from scenes import go_to
from shield_cast import api
from shield_cast.demo import build_showcase
from shield_cast.scene.core.stamps import Role, objects_with
from shield_cast.scene.fight.stored import has_changed
from shield_cast.scene.impacts.records import impact_list, records_of


def test_the_demo_opens_with_nothing_marked_as_changed(demo_file):
    scene = bpy.context.scene
    stored = [*records_of(scene).values(), *objects_with(Role.VOLLEY)]
    assert len(stored) == 2 and not any(map(has_changed, stored))


def test_nothing_reaches_the_guard_and_the_dome_is_up_until_it_breaks():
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
