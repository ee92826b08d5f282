"""Files of every stored format open whole.

format-1.blend is the demo scene, saved by Blender 4.2, with a baked shield on the right hand and
some settings changed. It is never made again: a new format adds a file.
"""

from pathlib import Path

import bpy
import pytest
from scenes import close, go_to, ops, place, pointer, refused, track, where
from shield_cast import api


@pytest.fixture(params=[1])
def objects(request):
    path = Path(__file__).with_name("data") / f"format-{request.param}.blend"
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects


def test_settings_and_cylinders(objects):
    settings = bpy.context.scene.shield_cast
    assert (settings.aim, settings.caps, settings.shape) == ("NEG_Y", "WALL", "DISC")
    assert (settings.bake.on_miss, settings.impacts.projectiles.name) == ("HIDE", "Volley")
    assert settings.cylinder == objects["Cylinder Guard"]
    close(api.cylinder_of(settings.cylinder).radius, settings.cylinder["radius"])


@pytest.mark.parametrize("name", ["Shield hand.L", "Shield hand.R", "Shield Point"])
def test_live_baked_and_pinned_results_move_as_a_new_bake_does(objects, name):
    stored = track(objects[name], range(1, 25))
    assert (stored[0] != stored[-1]).any()
    api.bake([objects[name]])
    close(track(objects[name], range(1, 25)), stored, 2e-4)


def test_a_still_result_is_solved_again(objects):
    marker = objects["Marker shin.R"]
    stored, marker.location = where(marker), (9, 9, 9)
    go_to(1)
    api.update([marker])
    close(where(marker), stored)


def test_impacts_are_replaced_with_their_markers(objects):
    before = sorted(objects.keys()), len(bpy.context.scene.timeline_markers)
    ops.find_impacts(markers=True)
    assert (sorted(objects.keys()), len(bpy.context.scene.timeline_markers)) == before


def test_a_newer_format_is_refused():
    pointer()
    place()["shield_cast"]["format"] = 2
    with refused("newer Shield Cast"):
        ops.update()
