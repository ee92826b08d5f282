"""The showcase's fighter, checked by plain playback."""

import bpy
import numpy as np
from oracles import close
from scenes import go_to
from shield_cast.demo.character import build_character
from shield_cast.demo.fighter import build_fighter
from shield_cast.scene.rigs.anatomy import Anatomy


def locate_joints(rig, frame, names):
    go_to(frame)
    return np.array([(rig.pose.bones[name].head, rig.pose.bones[name].tail) for name in names])


def test_it_has_the_mannequins_bones_and_a_guard_finds_its_fingers_and_legs():
    mannequin = build_character(bpy.context.scene.collection)
    fighter = build_fighter(bpy.context.scene.collection)
    assert set(mannequin.pose.bones.keys()) < set(fighter.pose.bones.keys())
    anatomy = Anatomy(fighter)
    assert [len(limb.fingers) for limb in anatomy.limbs] == [15, 15] and len(anatomy.legs) == 2
    for skin in fighter.children:
        assert set(skin.vertex_groups.keys()) <= set(fighter.pose.bones.keys())
        assert all(vertex.groups for vertex in skin.data.vertices)


def test_its_stance_loops_over_planted_feet():
    rig = build_fighter(bpy.context.scene.collection)
    names = ["foot.L", "foot.R", "head", "index.3.L"]
    joints = np.array([locate_joints(rig, frame, names) for frame in range(1, 98, 6)])
    close(joints[:, :2] - joints[0, :2], 0, 1e-4)
    close(joints[8:], joints[:9], 1e-5)
    assert np.ptp(joints[:, 2:, 0], axis=0).max(axis=-1).min() > 0.03
