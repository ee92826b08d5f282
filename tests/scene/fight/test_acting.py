"""How the body acts under a guard, on rigs of many kinds, checked by plain playback."""

import math
import re
from itertools import pairwise

import bpy
import numpy as np
import pytest
from bodies import block_at, degrees_between, figures, joints_of, played
from farm import without_the_add_on
from fights import (
    assert_plays_as_listed,
    at_the_chest,
    fighter,
    firsts,
    impacts_of,
    post,
    short_fighter,
)
from flying import shot
from mathutils import Euler, Matrix
from oracles import close
from rigs import head, rigify
from scenes import (
    animate,
    axis,
    change,
    cube,
    go_to,
    guard,
    link,
    matrix,
    modify,
    reopen,
    select,
    track,
)
from shield_cast import api
from shield_cast.scene.rigs.skeleton import Skeleton
from shield_cast.scene.shields.characters import gather_character_barriers

FRAMES = range(-8, 56)
LEFT_ARM = joints_of("Mixamo")[:3]


def edited(rig, edit):
    select(rig), bpy.ops.object.mode_set(mode="EDIT")
    edit(rig.data.edit_bones)
    bpy.ops.object.mode_set(mode="OBJECT")


def added(bones, name, at, parent=None, **settings):
    bone = bones.new(name)
    bone.head, bone.tail, bone.parent = at, np.add(at, (0, 0.1, 0)), parent
    return change(bone, **settings)


def without(*names):
    return lambda rig: edited(rig, lambda bones: [bones.remove(bones[name]) for name in names])


def no_fingers(rig):
    without(*(name for name in rig.data.bones.keys() if name[-2] == "_"))(rig)  # noqa: SIM118


def split_bones(rig):
    def split(bones):
        for side in ("Left", "Right"):
            arm = [bones[f"mixamorig:{side}{part}"] for part in ("Arm", "ForeArm", "Hand")]
            for bone, child in pairwise(arm):
                child.parent = added(bones, f"{bone.name}02", (bone.head + child.head) / 2, bone)

    edited(rig, split)


def held_by_ik(rig, pole, on_objects=False):
    """With the left hand drawn in and down."""
    goal, aim = (0.45, -0.15, 1.15), (0.45, 0.6, 1.3)

    def add_controls(bones):
        for bone, child in pairwise(bones[name] for name in LEFT_ARM):
            bone.tail = child.head
            bone.align_roll((0, 0, 1))
        for name, at in (("goal", goal), ("aim", aim)):
            added(bones, name, at, bones["root"], use_deform=False)

    edited(rig, add_controls)
    solver = change(rig.pose.bones[LEFT_ARM[1]].constraints.new("IK"), chain_count=2)
    if on_objects:
        change(solver, target=link("Goal", location=goal), pole_target=link("Aim", location=aim))
    else:
        change(solver, target=rig, subtarget="goal")
        change(solver, pole_target=rig if pole else None, pole_subtarget="aim" * pole)
    change(solver, pole_angle=math.pi)


RIGS = {
    "plain": lambda rig: None,
    "split bones": split_bones,
    "uneven scale": lambda rig: change(rig, scale=(1.3, 1.3, 0.8)),
    "mirrored": lambda rig: change(rig, scale=(-1, 1, 1)),
    "IK": lambda rig: held_by_ik(rig, pole=False),
    "IK with a pole": lambda rig: held_by_ik(rig, pole=True),
    "IK on empties": lambda rig: held_by_ik(rig, pole=True, on_objects=True),
    "hinged": lambda rig: change(rig.data.bones[LEFT_ARM[0]], use_inherit_rotation=False),
    "no head": without("trunk3", "trunk4"),
    "no spine": without("trunk1", "trunk2"),
    "no fingers": no_fingers,
}


def rigified(is_fk):
    rig = rigify("human")
    for side in "LR":
        for limb in ("upper_arm", "thigh"):
            rig.pose.bones[f"{limb}_parent.{side}"]["IK_FK"] = float(is_fk)
    # Rigify's own IK squashes a bent limb by 1.5%, for an animator too.
    for bone in rig.pose.bones:
        bone.ik_stretch = 0
    chest = cube(location=(0, 0, 1.3), scale=(0.15, 0.1, 0.35), parent=rig)
    chest.vertex_groups.new(name="DEF-spine.003").add(range(8), 1, "REPLACE")
    modify(chest, "ARMATURE", object=rig), rig.update_tag(), api.add_shields(rig)
    return rig


def in_own_space(rig, frames=FRAMES):
    """Every deforming bone."""
    names = [bone.name for bone in rig.data.bones if bone.use_deform]
    poses = np.linalg.inv(matrix(rig)) @ played(rig, names, frames)
    return dict(zip(names, poses.transpose(1, 0, 2, 3), strict=True))


def lengths(poses, one, other):
    return np.linalg.norm((poses[one] - poses[other])[:, :3, 3], axis=-1)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*RIGS, "Rigify IK", "Rigify FK"])
def test_any_rig_blocks_with_its_palms_and_keeps_its_shape(kind):
    rig = post(RIGS[kind]) if kind in RIGS else rigified("FK" in kind)
    for frame, heading, drop in ((15, 0.4, 0), (21, -0.5, 0.12), (28, 1.2, 0.25)):
        at_the_chest(frame, heading, head(rig, joints_of(rig.name)[0])[2] - 0.05 - drop)
    before = in_own_space(rig)
    guarded = api.guard(rig, bpy.data.collections["Shots"], arms=True)
    after = in_own_space(rig)
    assert not guarded.warnings
    joints = joints_of(rig.name)
    skeleton = Skeleton(rig)
    for name, poses in after.items():
        close(poses[[0, -1]], before[name][[0, -1]], 1e-4)
        axes, own = (rows[:, :3, :3] for rows in (poses, before[name]))
        close(axes.transpose(0, 2, 1) @ axes, own.transpose(0, 2, 1) @ own, 0.01)
        # The hips sink toward the root, which lies on the floor.
        if (parent := skeleton.parent[name]) and parent != "root":
            close(lengths(after, name, parent), lengths(before, name, parent), 2e-3)
        if re.search("root|Foot|Toe|foot|toe", name):
            close(poses, before[name], 2e-3)
    hips = joints[6]
    assert np.linalg.norm((after[hips] - before[hips])[:, :3, 3], axis=-1).max() > 0.02
    for one, other in (*pairwise(joints[:3]), *pairwise(joints[3:6])):
        close(lengths(after, one, other), lengths(before, one, other), 2e-3)
        assert np.linalg.norm(np.diff(after[other][:, :3, 3], axis=0), axis=-1).max() < 0.25
    impacts = impacts_of(bpy.data.collections["Shots"], rig)
    assert [impact.kind for impact in impacts] == ["SHIELD"] * 3
    for impact in impacts:
        block = block_at(rig, rig.name, impact)
        assert block.gap < 0.4 and block.palm_off < 35 and 35 < block.bend < 120, block
        assert block.elbow_drop > 0.04, block

    if kind == "split bones":
        for top, end in pairwise(LEFT_ARM):
            halves = lengths(after, top, f"{top}02") + lengths(after, f"{top}02", end)
            close(halves, lengths(after, top, end), 1e-4)


def heading_of(poses):
    """In degrees to the left, of bones that rest with the world's axes."""
    return np.degrees(np.arctan2(-poses[..., 0, 1], poses[..., 1, 1]))


def hanging(rig):
    for side, way in (("Left", 1), ("Right", -1)):
        turn = Euler((0, 1.3 * way, 0)).to_quaternion()
        rig.pose.bones[f"mixamorig:{side}Arm"].rotation_quaternion = turn


@pytest.mark.slow
@pytest.mark.parametrize("degrees", [135, -160, 5])
def test_the_head_leads_the_chest_turns_and_the_near_arm_keeps_its_shield(degrees):
    rig, flying = post(hanging), at_the_chest(22, math.radians(degrees))
    joints = joints_of("Mixamo")
    own = played(rig, joints, FRAMES)
    assert not api.guard(rig, flying).warnings
    (impact,) = impacts_of(flying, rig)
    body = figures(rig, "Mixamo", own, FRAMES, [impact])
    assert not body.in_torso and body.added_speed <= 6 and body.wrist_to_shield < 0.4, body
    side = block_at(rig, "Mixamo", impact).side
    wrist = joints[3 * side + 2]
    chest, skull, hand = played(rig, ["trunk2", "trunk4", wrist], FRAMES).transpose(1, 0, 2, 3)
    gaps = np.linalg.norm((track(impact.target, FRAMES) - hand)[:, :3, 3], axis=-1)
    assert gaps.max() <= gaps[0] + 0.01, "the shield never leaves its hand"
    if abs(degrees) > 90:
        assert side == (degrees < 0)
        turns = np.sign(degrees) * heading_of(np.array([chest, skull]))
        hips = np.sign(degrees) * heading_of(played(rig, ["trunk0"], FRAMES)[:, 0])
        assert turns[0].max() > 40 and (turns[0] - hips).max() < 70 and turns[1].max() > 100
        setting_off = (np.linalg.norm((hand - hand[0])[:, :3, 3], axis=-1) > 0.02).argmax()
        assert turns[1, setting_off] > 25


def test_the_head_holds_through_a_burst():
    rig = post(hanging)
    for frame in (16, 19, 22, 25, 28):
        at_the_chest(frame, 0.9)
    api.guard(rig, bpy.data.collections["Shots"], recoil=0)
    close(heading_of(played(rig, ["trunk4"], range(12, 30))), math.degrees(0.9), 3)


def test_influence_fades_the_body_and_can_be_keyed():
    rig = post(hanging)
    (guard_object,) = api.guard(rig, at_the_chest(20, 0.9), recoil=0).results
    animate(guard_object, '["influence"]', {17: 1.0, 19: 0.5, 21: 0.0})
    whole, half, none = heading_of(played(rig, ["trunk4"], [17, 19, 21]))[:, 0]
    close([whole, half, none], np.array([1, 0.5, 0]) * math.degrees(0.9), 3)


def test_curled_fingers_open_for_a_block():
    rig = post(hanging)
    finger = rig.pose.bones[LEFT_ARM[2]].children[0]
    finger.rotation_quaternion = Euler((0, 1, 0)).to_quaternion()
    api.guard(rig, at_the_chest(20, 0.5))
    hand, tip = played(rig, [LEFT_ARM[2], finger.name], [1, 19]).transpose(1, 0, 2, 3)
    curls = [Matrix(pose).to_quaternion().angle for pose in np.linalg.inv(hand) @ tip]
    close(curls, [1, 0.2], 0.02)


def test_a_bone_that_is_scaled_to_nothing_does_not_stop_a_guard():
    rig, flying = post(hanging), at_the_chest(20, 0.5)
    rig.pose.bones[LEFT_ARM[2]].children[0].scale = (0, 0, 0)
    assert not api.guard(rig, flying).warnings
    assert np.isfinite(played(rig, rig.pose.bones.keys(), [19])).all()


def test_every_given_gun_fires_and_one_hand_sees_a_burst_out():
    rig = post(hanging)
    guns = [link("Gun", location=at) for at in ((0.4, -6, 1.4), (-0.4, -6, 1.4), (5, 4, 1.4))]
    volley = api.add_volley(rig, guns=guns, at="BODY", count=9, frame_end=60, lights=False).shots
    assert len({shot.gun for shot in api.shots_of(volley)}) == 3
    api.remove(volley)
    burst = [at_the_chest(18 + 2.5 * n, 0.15 * (-1) ** n) for n in range(4)]
    api.guard(rig, burst)
    assert len({hit.target for hit in impacts_of(burst, rig)}) == 1


def test_a_shot_out_of_reach_is_met_by_the_shield_alone_and_named():
    rig = post(hanging)
    cube(name="Legs", location=(0, 0, 0.45), scale=(0.15, 0.1, 0.45), parent=rig)
    flying = at_the_chest(22, 0.3, height=0.4)
    (warning,) = api.guard(rig, flying, legs=False).warnings
    assert "alone" in warning and flying.name in warning
    (impact,) = impacts_of(flying, rig)
    assert impact.kind == "SHIELD" and block_at(rig, "Mixamo", impact).gap > 0.4
    assert np.abs(np.diff(track(impact.target, FRAMES)[:, :3, 3], 2, axis=0)).max() < 0.1


def pushed(rig, shots, bones, **options):
    """(frames, bones, 3) what recoil adds."""
    paths = []
    for recoil in (0, options.pop("recoil", 1)):
        api.guard(rig, shots, recoil=recoil, **options)
        paths.append(played(rig, bones, FRAMES)[..., :3, 3])
    return paths[1] - paths[0]


@pytest.mark.slow
def test_a_hit_has_weight():
    rig, flying = post(hanging), at_the_chest(15, 0.4)
    bones = [LEFT_ARM[2], "trunk3"]
    way = -np.array([math.sin(0.4), -math.cos(0.4), 0])
    wrist, neck = (pushed(rig, flying, bones) @ way).T
    hit = FRAMES.index(math.ceil(impacts_of(flying, rig)[0].frame))
    assert wrist.max() > 0.05 and 0.01 < neck.max() < 0.05 and wrist.argmax() < neck.argmax()
    for give in (wrist, neck):
        close(give[: hit + 1], 0, 1e-5), close(give[hit + 23 :], 0, 1e-5)
    for harder in ({"recoil": 2}, {"radius": 0.08}):
        assert (pushed(rig, flying, bones, **harder) @ way)[:, 1].max() > 1.5 * neck.max()
    api.find_impacts(flying, rig, damage=0.6)
    assert (pushed(rig, flying, bones) @ way)[:, 1].max() > 1.5 * neck.max()
    api.find_impacts(flying, rig, damage=1)
    assert np.linalg.norm(pushed(rig, flying, bones)[:, 0], axis=-1).max() > 0.25, "it is thrown"


def test_a_hit_on_the_body_flinches_away_from_its_spot():
    rig = post(hanging)
    for shield in gather_character_barriers(rig):
        shield["strength"] = 0.0
    flying = shot((0.14, 0, 1.45), 15, (0, 0.8, 0))
    left, right = pushed(rig, flying, joints_of("Mixamo")[::3][:2], legs=False)[..., 1].max(axis=0)
    assert left > 0.04 and left > 1.5 * right


@pytest.mark.slow
def test_shots_land_on_their_spots_on_recoiling_shields():
    rig = short_fighter()
    neck = played(rig, ["neck"], range(1, 41))
    volley = api.add_volley(rig, count=6, at="SHIELDS").shots
    close(played(rig, ["neck"], range(1, 41)), neck, 1e-6)
    spots = [(hit.frame, *hit.local) for hit in firsts(api.update_fight())]
    assert not api.guard(rig, volley).warnings
    assert np.abs(played(rig, ["neck"], range(1, 41)) - neck)[..., :3, 3].max() > 0.01
    close([(hit.frame, *hit.local) for hit in firsts(api.update_fight())], spots, 0.01)
    assert_plays_as_listed()


def test_an_override_keeps_its_layers_and_their_slider(tmp_path):
    rig, cast = guard(), bpy.data.collections.new("Cast")
    bpy.context.scene.collection.children.link(cast)
    for obj in (rig, *rig.children):
        cast.objects.link(obj)
    select(rig), reopen(tmp_path / "library.blend")
    bpy.ops.wm.read_homefile(use_empty=True)
    with bpy.data.libraries.load(str(tmp_path / "library.blend"), link=True) as (_, wanted):
        wanted.collections = ["Cast"]
    bpy.context.scene.collection.children.link(wanted.collections[0])
    place = bpy.context.scene, bpy.context.view_layer
    wanted.collections[0].override_hierarchy_create(*place, do_fully_editable=True)
    for linked in [own for own in place[0].collection.children if own.library]:
        place[0].collection.children.unlink(linked)
    (rig,) = (obj for obj in bpy.context.scene.objects if obj.pose and not obj.library)
    api.add_shields(rig)
    joints, frames = joints_of("demo"), [22, 3, 19, 40]
    own = played(rig, joints, frames)
    guarded = api.guard(rig, at_the_chest(20, 1.5))
    moved, slider = played(rig, joints, frames), guarded.results[0].name
    assert not guarded.warnings and np.abs(moved - own).max() > 0.2
    with without_the_add_on(tmp_path):
        (rig,) = (obj for obj in bpy.context.scene.objects if obj.pose and not obj.library)
        close(played(rig, joints, frames), moved, 1e-5)
        animate(bpy.data.objects[slider], '["influence"]', {1: 0})
        close(played(rig, joints, frames), own, 1e-5)


def test_a_volley_puts_its_guns_where_the_character_can_face_them():
    rig = post(hanging)
    change(bpy.context.scene, frame_end=48), change(rig, rotation_mode="XYZ")
    animate(rig, "rotation_euler", {1: (0, 0, 1), 48: (0, 0, 5)})
    hits = firsts(api.add_volley(rig, at="BODY", count=8))
    assert len(hits) == 8
    for hit in hits:
        go_to(hit.frame)
        assert degrees_between(hit.velocity, axis(rig, 1)) < 80


def test_a_shield_is_angled_to_deflect():
    rig, goal = post(hanging), cube(name="Goal", location=(4, -1, 1.5), scale=[0.3] * 3)
    gun = link("Gun", location=(0, -6, 1.4))
    volley = api.add_volley(rig, guns=gun, at="BODY", guard=True, count=1, frame_end=30).shots
    api.edit_shot(volley, api.shots_of(volley)[0].name, deflect_to=goal)
    block, landing = api.impacts()
    assert landing.target == goal and block_at(rig, "Mixamo", block).palm_off < 35
    ways = -block.velocity, landing.location - block.location
    close(*(degrees_between(way, axis(block.target)) for way in ways), 5)


@pytest.mark.slow
def test_a_change_to_one_shot_moves_nothing_that_is_far_from_it():
    rig, frames = fighter(), range(1, 74, 2)
    volley = api.add_volley(rig, at="BODY", guard=True, count=9, frame_end=73, lights=False)
    before, blocks = played(rig, joints_of("demo"), frames), firsts(volley)
    first = api.shots_of(volley.shots)[0]
    after = firsts(api.edit_shot(volley.shots, first.name, frame=first.frame + 2))
    close([hit.location for hit in after[3:]], [hit.location for hit in blocks[3:]], 0.005)
    far = np.array(frames) > first.frame + 30
    close(played(rig, joints_of("demo"), frames)[far, :, :3, 3], before[far, :, :3, 3], 0.005)
