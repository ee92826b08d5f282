"""Selected Result changes a result into what placing it anew would give."""

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import close
from scenes import (
    animate,
    cube,
    go_to,
    guard,
    made_by,
    ops,
    place,
    pointer,
    refused,
    select,
    track,
    where,
)
from shield_cast import api
from shield_cast.scene.shields.look.meshes import find_shield_shape


@pytest.mark.parametrize("live", [False, True])
@pytest.mark.parametrize(
    "changes",
    [
        {"size": 0.3},
        {"shape": "HEXAGON"},
        {"curved": False},
        {"aim": "NEG_X"},
        {"caps": "WALL", "aim": "Z"},
        {"volume": "SPHERE"},
    ],
    ids=str,
)
def test_an_edit_is_like_a_new_placement(changes, live):
    guard()
    options = {"live": live, "curved": True, "size": 0.5, "roll": 0.3, "count": 2, "spread": 1}
    edited = made_by(ops.place_shield, **options)
    ops.edit(**changes)
    fresh = made_by(ops.place_shield, **options | changes)
    assert len(edited) == 2
    for frame in (1, 30):
        go_to(frame)
        for one, other in zip(edited, fresh, strict=True):
            close(world_triangles([one]), world_triangles([other]), 3e-4)
    assert all(mesh.users for mesh in bpy.data.meshes)


def test_the_panels_size_sets_all_the_selected_and_no_others():
    pointer()
    other = place(size=1)
    selected = made_by(ops.place_shield, count=2, size=2)
    settings = bpy.context.scene.shield_cast
    assert settings.selected_size == 2
    settings.selected_size = 0.25
    assert [obj.scale.x for obj in (other, *selected)] == [1, 0.25, 0.25]


def test_a_new_shape_keeps_the_material_and_a_bake():
    guard()
    shield = place()
    shield.data.materials[0] = mine = bpy.data.materials.new("Mine")
    ops.bake(frame_end=5)
    expected = track(shield, [2, 4])
    ops.edit(shape="RECTANGLE")
    close(track(shield, [2, 4]), expected, 0)
    assert find_shield_shape(shield) == "RECTANGLE" and shield.data.materials[:] == [mine]
    with refused("is baked"):
        ops.edit(aim="X")


def test_what_does_not_apply_is_said_and_a_refusal_leaves_no_volume():
    rig = guard()
    marker = api.place_on_meshes(
        api.Source(origin=(0, -2, 1.3), direction=(0, 1, 0)), look=api.Look("EMPTY")
    )
    assert len(api.edit(marker.results, shape="DISC", caps="WALL").warnings) == 2
    hips = api.place_shield(api.Source(rig, "hips")).results
    with refused("Limb aim"):
        api.edit(hips, aim="LIMB", volume="SPHERE")


@pytest.mark.parametrize("spins", [False, True])
def test_a_template_comes_with_its_children_and_their_animation(spins):
    pointer(rotation_euler=(0, 0, 0))
    model = animate(cube(scale=[0.5] * 3), "location", {1: (9, 9, 9), 11: (20, 9, 9)})
    if spins:
        animate(model, "rotation_euler", {1: (0, 0, 0), 11: (0, 0, 2)})
    gem = animate(cube(parent=model), "location", {1: (2, 0, 0), 11: (4, 0, 1)})
    select(bpy.data.objects["Pointer"])
    (result,) = api.place_shield(
        api.Source(bpy.context.object), look=api.Look("OBJECT", template=model), live=True
    ).results
    (copy,) = (obj for obj in result.children_recursive if obj.data == gem.data)
    for frame in (1, 6):
        go_to(frame)
        close(where(copy) - where(result), where(gem) - where(model))
    assert api.is_blocked(where(copy), where(copy) + np.array([0, 0, 9]))[0]
    api.remove(result)
    assert len(bpy.data.objects) == 4 and len(track(model, [11])) and where(model)[0] == 20
