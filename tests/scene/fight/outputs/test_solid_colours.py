"""Solid shading shows each shot in its own colour."""

import bpy
import numpy as np
import pytest
from fights import post
from oracles import close
from scenes import change, go_to
from shield_cast import api


def read_solid_colours(volley, index):
    """Return the (materials, 3) colours in which the viewport draws a shot."""
    go_to(api.shots_of(volley)[index].frame - 1)
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.parent and item.parent.original == volley and item.persistent_id[1] == index:
            return np.array([each.diffuse_color[:3] for each in item.object.data.materials if each])
    raise AssertionError("The shot is not drawn")


@pytest.mark.parametrize("ammunition", ["BOLT", pytest.param("ARROW", marks=pytest.mark.slow)])
def test_a_shot_has_its_own_colour_or_else_the_volleys(ammunition):
    bpy.context.scene.frame_end = 40
    volley = api.add_volley(post(), count=3, ammunition=ammunition).shots
    assert len(volley.modifiers) == 1
    materials = set(bpy.data.materials)
    for index, colour in ((1, (0, 0, 1)), (1, (1, 0, 0)), (2, (0, 1, 0))):
        api.edit_shot(volley, f"Volley #{index}", colour=colour)
    change(volley, color=(1, 0, 1, 1))
    for index, colour in enumerate([(1, 0, 1), (1, 0, 0), (0, 1, 0)]):
        close(read_solid_colours(volley, index)[-1], colour)
    assert not api.is_out_of_date() and len(set(bpy.data.materials) - materials) <= 6
    api.remove(volley)
    assert set(bpy.data.materials) == materials


@pytest.mark.slow
def test_a_preset_shows_with_no_update():
    bpy.context.scene.frame_end = 40
    volley = api.add_volley(post(), count=1).shots
    api.apply_preset("MAGIC")
    bpy.context.view_layer.update()
    for colour in read_solid_colours(volley, 0):
        close(colour, volley.color[:3])
    assert not api.is_out_of_date()
