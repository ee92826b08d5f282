"""Add Cylinder, Place Shield and Update, through the operators."""

import math

import bpy
import numpy as np
import pytest
from drawn import world_triangles
from oracles import close, closed_form
from scenes import (
    AIM_X,
    HANDS,
    axis,
    change,
    cube,
    cylinder,
    go_to,
    guard,
    link,
    load_asset,
    made_by,
    matrix,
    modify,
    ops,
    place,
    plane,
    pointer,
    pose,
    reopen,
    select,
    the_cylinder,
    where,
)
from shield_cast import api


def find_limb_exit(rig, hand):
    bone = rig.pose.bones[hand]
    start, elbow = (np.array([rig.matrix_world @ b.head], float) for b in (bone, bone.parent))
    around = api.cylinder_of(the_cylinder())
    _, location, normal, _ = closed_form(around, start, start + (start - elbow) * 1e3)
    return location[0], normal[0]


@pytest.mark.parametrize("name", ["guard", *HANDS])
def test_one_click_on_a_hand(name):
    hand = HANDS.get(name, "hand.L")
    rig = guard() if name == "guard" else pose(load_asset(name), hand)
    shield = place()
    location, normal = find_limb_exit(rig, hand)
    close(where(shield), location)
    close(axis(shield), normal, 1e-3)
    assert (bpy.context.mode, bpy.context.active_object) == ("POSE", rig)
    assert shield.users_collection[0].name == "Shields" and shield.select_get()

    around = api.cylinder_of(the_cylinder())
    points = world_triangles().reshape(-1, 3)
    assert api.is_in_cylinder(around, points).all()
    close(around.axis, (0, 0, 1), 1e-6)
    size = np.linalg.norm(np.ptp(points, axis=0))
    assert around.radius < 0.6 * size and 0.1 * size < shield.scale.x < 0.5 * size


def test_a_cylinder_is_wire_unrendered_and_follows_its_fields_and_transform():
    cube(location=(3, 0, 1))
    ops.add_cylinder(margin=0)
    obj = the_cylinder()
    assert obj.display_type == "WIRE" and obj.hide_render
    fitted = api.cylinder_of(obj)
    close([*fitted.low, *fitted.high, fitted.radius], [3, 0, 0, 3, 0, 2, math.sqrt(2)])
    obj["radius"] = 2.0
    obj["height"] = 6.0
    change(obj, scale=(2, 2, 0.5), rotation_euler=AIM_X, location=(0, 1, 0))
    moved = api.cylinder_of(obj)
    close([*moved.low, *moved.high, moved.radius], [1.5, 1, 1, 4.5, 1, 1, 4])


def test_a_flat_object_and_a_bare_armature_get_solid_cylinders():
    bpy.ops.object.armature_add()
    for obj in (bpy.context.object, plane()):
        fitted = api.cylinder_of(api.add_cylinder(obj))
        assert fitted.height > 0.1 and fitted.radius > 0.01


@pytest.mark.parametrize("scale", [0.01, 100])
def test_rig_scale_does_not_change_the_shield(scale):
    rig = guard()
    plain = matrix(place())
    bpy.data.objects.remove(the_cylinder())
    select(rig, rig.children[0])
    rig.scale = [1 / scale] * 3
    go_to(1)
    bpy.ops.object.transform_apply()
    change(rig, scale=[scale] * 3)
    close(
        np.linalg.norm(matrix(place(source="Guard", bone="hand.L"))[:3, :3]),
        np.linalg.norm(plain[:3, :3]),
    )


@pytest.mark.parametrize(
    ("aim", "location"),
    [
        ("AUTO", (0.6, 0, 1)),
        ("X", (1, 0, 0.5)),
        ("NEG_X", (-1, 0, 0.5)),
        ("Y", (0.6, 0.8, 0.5)),
        ("NEG_Y", (0.6, -0.8, 0.5)),
        ("NEG_Z", (0.6, 0, -1)),
        ("RADIAL", (1, 0, 0.5)),
    ],
)
def test_aims(aim, location):
    pointer(location=(0.6, 0, 0.5))
    close(where(place(aim=aim)), location)


def test_auto_aims_cameras_lights_and_root_bones():
    cylinder(height=4)
    for data in (bpy.data.cameras.new("Camera"), bpy.data.lights.new("Spot", "SPOT")):
        close(where(place(source=link("Viewer", data).name)), (0, 0, -2))
    bpy.ops.object.armature_add(rotation=AIM_X)
    close(where(place(bone="Bone")), (1, 0, 0))


def test_each_selected_source_and_the_cursor():
    pose(guard(), "hand.L", "hand.R")
    assert sorted(s.name for s in made_by(ops.place_shield)) == ["Shield hand.L", "Shield hand.R"]
    select(link("A", location=(0, 0, 1)), link("B", location=(0, 0, 1)))
    assert len(made_by(ops.place_shield)) == 2
    bpy.context.scene.cursor.location = (0, 0, 1.2)
    close(where(place(source_type="CURSOR", aim="X"))[1:], (0, 1.2))


def test_armature_edit_mode_uses_the_bones_as_drawn():
    rig = guard()
    cylinder(2, 6)
    bpy.ops.object.mode_set(mode="EDIT")
    close(where(place(bone="hand.L")), (2, 0, 1.42))
    assert rig.mode == "EDIT"


def test_a_vertex_group_casts_along_evaluated_normals():
    cylinder(5, 10)
    sheet = plane(rotation_euler=AIM_X)
    sheet.vertex_groups.new(name='Em"it').add(range(4), 1, "REPLACE")
    modify(sheet, "SUBSURF", subdivision_type="SIMPLE", levels=1)
    select(sheet)
    locations = sorted(
        where(s).round(3).tolist() for s in made_by(ops.place_shield, vertex_group='Em"it')
    )
    close(
        locations,
        sorted([math.sqrt(25 - y * y), y, z] for y in (-1, 0, 1) for z in (-1, 0, 1)),
        2e-3,
    )


@pytest.mark.parametrize(("spread", "degrees"), [(360, [0, 90, 180, 270]), (90, [-45, 0, 45])])
def test_rings_and_fans(spread, degrees):
    pointer(rotation_euler=AIM_X)
    shields = made_by(ops.place_shield, count=len(degrees), spread=math.radians(spread))
    angles = np.radians(degrees)
    close(
        [where(s) for s in shields], np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    )


def test_caps_lie_flat_or_stay_on_the_wall():
    pointer(rotation_euler=(0, 0.3, 0))
    flat = place()
    upright = place(caps="WALL")
    close([*where(flat), *axis(flat)], [math.tan(0.3), 0, 1, 0, 0, 1])
    close([*where(upright), *axis(upright), *axis(upright, 1)], [1, 0, 1, 1, 0, 0, 0, 0, 1])


def test_straight_up_from_the_axis_stays_on_the_wall_in_front():
    pointer()
    close(where(place(caps="WALL")), (0, -1, 1))


def test_a_source_outside_casts_from_inside_and_warns():
    source = pointer(location=(5, 0, 0.5), rotation_euler=AIM_X)
    outward, inward = (api.place_shield(api.Source(source, aim=aim)) for aim in ("Z", "NEG_Z"))
    close([where(outward.results[0]), where(inward.results[0])], [(1, 0, 0.5), (-1, 0, 0.5)])
    assert "Outside the volume" in outward.warnings[0]


def test_the_iteration_cap_warns_with_the_error_and_reaches_the_panel():
    source = pointer(rotation_euler=(0, 1.2, 0))
    outcome = api.place_shield(api.Source(source), max_iterations=3)
    assert "iteration cap" in outcome.warnings[0] and "25 cm" in outcome.warnings[0]
    rough = place(max_iterations=3)
    assert bpy.context.scene.shield_cast.selected_max_iterations == 3
    assert 0.01 < np.linalg.norm(where(rough) - where(place())) <= 0.25


def test_the_nearest_or_the_named_cylinder():
    pointer(rotation_euler=AIM_X)
    far = cylinder(location=(10, 0, 0), name="Far")
    close(where(place()), (1, 0, 0))
    close(where(place(cylinder=far.name)), (11, 0, 0))
    bpy.context.scene.shield_cast.cylinder = far
    far.name = "Renamed"
    close(where(place()), (11, 0, 0))


def test_left_out_arguments_come_from_the_panel_not_the_last_run():
    pointer()
    bpy.context.scene.shield_cast.aim = "X"
    close([where(place(aim="Y")), where(place())], [(0, 1, 0), (1, 0, 0)])


@pytest.mark.parametrize(("shape", "area"), [("RECTANGLE", 1), ("DISC", 0.783), ("HEXAGON", 0.65)])
def test_shapes_have_their_area_uvs_and_one_material(shape, area):
    pointer(rotation_euler=AIM_X)
    flat, curved = (place(shape=shape, curved=c, size=0.5) for c in (False, True))
    for shield in (flat, curved):
        front = [face for face in shield.data.polygons if face.normal.z > 0.5]
        close(sum(face.area for face in front), area, 5e-3)
        uvs = np.array([corner.vector for corner in shield.data.uv_layers[0].uv])
        close([uvs[:, 1].min(), uvs[:, 1].max()], [0, 1])
    assert flat.data.materials[:] == curved.data.materials[:] == bpy.data.materials[:]
    close(max(flat.dimensions), 0.5)


def test_a_curved_shield_hugs_the_wall_and_lies_flat_on_a_cap():
    pointer(rotation_euler=AIM_X)
    points = world_triangles([place(curved=True, size=1.2, roll=0.5)]).reshape(-1, 3)
    close(np.hypot(points[:, 0], points[:, 1]), 1)
    close(world_triangles([place(curved=True, aim="X")])[..., 2], -1, 2e-4)


def test_offset_roll_empties_and_linked_copies():
    pointer(rotation_euler=AIM_X)
    marker = place(spawn="EMPTY", offset=0.25, roll=math.pi / 2)
    assert marker.type == "EMPTY"
    close([*where(marker), *axis(marker, 0)], [1.25, 0, 0, 0, 0, 1])
    model = cube(scale=(1, 2, 0.1), location=(9, 9, 9))
    model.keyframe_insert("location")
    unsized, sized = (place(source="Pointer", template=model.name, size=s) for s in (0, 1))
    go_to(5)
    assert unsized.data == model.data
    close(
        [*unsized.dimensions, *sized.dimensions, *where(unsized)],
        [2, 4, 0.2, 0.5, 1, 0.05, 1, 0, 0],
    )


def test_update_follows_the_pose_through_renames_and_reopening(tmp_path):
    rig = guard()
    place().scale = (2, 2, 2)
    rig.data.bones["hand.L"].name = 'ha"nd\\ %s'
    rig.name = "Hero"
    objects = reopen(tmp_path / "scene.blend")
    go_to(30)
    ops.update()
    shield = objects["Shield hand.L"]
    close(where(shield), find_limb_exit(objects["Hero"], 'ha"nd\\ %s')[0])
    assert shield.scale[:] == (2, 2, 2)


def test_remove_leaves_nothing_behind():
    pointer()
    select(place(live=True), the_cylinder())
    ops.remove()
    assert bpy.data.objects.keys() == ["Pointer"]
    assert not bpy.data.meshes and not bpy.data.collections


def test_each_placement_is_one_undo_step():
    guard()
    bpy.ops.ed.undo_push()
    ops.place_shield("EXEC_DEFAULT", True)
    bpy.ops.ed.undo()
    assert sorted(bpy.data.objects.keys()) == ["Guard", "Guard Body"]


def test_the_selected_bone_is_the_source_in_weight_paint_mode():
    rig = guard()
    expected = where(place())
    select(rig, rig.children[0])
    bpy.ops.object.mode_set(mode="WEIGHT_PAINT")
    close(where(place()), expected)
    assert bpy.context.mode == "PAINT_WEIGHT"
