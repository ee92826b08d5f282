"""The parts of a body are found from where its bones lie, whatever they are called."""

import bpy
import numpy as np
import pytest
from oracles import close
from rigs import STYLES, humanoid
from scenes import cube
from shield_cast.scene.rigs.anatomy import Anatomy, find_anatomy
from shield_cast.scene.rigs.skeleton import Build


@pytest.mark.parametrize("style", STYLES)
def test_the_spine_the_neck_and_the_arms(style):
    rig, hands = humanoid(style)
    anatomy = Anatomy(rig)
    assert (anatomy.hips, anatomy.chest) == ("trunk0", "trunk2")
    assert anatomy.spine == ["trunk1", "trunk2"]
    assert anatomy.neck == ["trunk3", "trunk4"]
    assert [limb.side for limb in anatomy.limbs] == [1, -1]
    for limb, hand in zip(anatomy.limbs, hands, strict=True):
        forearm, upper_arm, collar = rig.data.bones[hand].parent_recursive[:3]
        assert limb.parts == [[collar.name], [upper_arm.name], [forearm.name], [hand]]
        assert len(limb.fingers) == 6
    assert [anatomy.find_arm_index(bone) for bone in (*hands, "trunk2", "missing")] == [
        0,
        1,
        None,
        None,
    ]


def test_a_rig_with_no_skin_gets_a_person_s_proportions():
    rig, _ = humanoid("Mixamo")
    proportions = Anatomy(rig).measure_proportions()
    # The joints span 1.6 m, and the skull adds an eighth of that.
    close(proportions[:3], (1, 0.13, 0.1))
    close(proportions[3:], (0, 0, 1.72))


def test_an_object_with_no_rig_has_a_build_but_no_anatomy():
    box = cube(location=(1, 2, 3), scale=(0.5, 2, 1))
    build = Build(box)
    assert find_anatomy(box) is None
    close(build.stature, 4)
    box.location.x = 5
    close(build.find_chest(bpy.context.evaluated_depsgraph_get()), np.array([(5, 2, 3)] * 2))
