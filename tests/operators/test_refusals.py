"""Bad input to the placing operators gets a message, and the scene stays as it was."""

import math

import bpy
import pytest
from scenes import (
    change,
    guard,
    made_by,
    mesh,
    ops,
    place,
    pointer,
    pose,
    refused,
    select,
    the_cylinder,
)
from shield_cast import api


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"bone": "hnad.L"}, 'no bone named "hnad.L".*"hand.L"'),
        ({"source": "Gaurd"}, 'nearest names are "Guard"'),
        ({"cylinder": "Guard Body"}, "not a Shield Cast cylinder"),
        ({"bone": "hips", "aim": "LIMB"}, "Limb aim needs"),
        ({"count": 10_001}, "limit is 10,000"),
        ({"spawn": "OBJECT"}, "No object to copy"),
        ({"offset": math.nan}, "offset must be a finite"),
        ({"source_type": "VERTEX_GROUP"}, "no vertex group"),
        ({"spawn": "BEAM", "live": True}, "cannot be live"),
        ({"spawn": "NONE"}, "only for impacts"),
    ],
)
def test_bad_arguments(arguments, cause):
    guard()
    with refused(cause):
        ops.place_shield(**arguments)


@pytest.mark.parametrize(
    ("name", "settings", "cause"),
    [
        ("Cylinder", {"scale": (1, 2, 1)}, '"Cylinder" has an uneven scale'),
        ("Cylinder", {"scale": (1, 1, 0)}, "zero radius or height"),
        ("Pointer", {"scale": (0, 0, 0)}, "zero direction"),
        ("Pointer", {"hide_viewport": True}, "disabled in viewports"),
    ],
)
def test_bad_scenes(name, settings, cause):
    pointer()
    change(bpy.data.objects[name], **settings)
    with refused(cause):
        ops.place_shield(source="Pointer")


def test_nothing_to_work_with():
    with refused("no source"):
        ops.place_shield()
    select(mesh([], []))
    for operator in (ops.add_cylinder, ops.place_shield):
        with refused("empty one"):
            operator()
    pose(guard())
    with refused("No bone is selected"):
        ops.place_shield()


def test_an_edited_cylinder_is_refused():
    pointer()
    the_cylinder().data.vertices[0].co.x = 3
    with refused("was changed"):
        ops.place_shield()


@pytest.mark.parametrize("for_good", [False, True])
def test_update_refuses_a_deleted_source(for_good):
    source = pointer()
    shield = place()
    select(source)
    if for_good:
        bpy.data.objects.remove(source)
    else:
        bpy.ops.object.delete()
    select(shield)
    with refused("deleted"):
        ops.update()


def test_work_past_the_limits_is_refused_at_once():
    source = pointer()
    shields = made_by(ops.place_shield, count=200)
    for call, cause in (
        (lambda: api.bake(shields, frame_end=1_000_000), "frames and the limit is 100,000"),
        (lambda: api.bake(shields, frame_end=90_000), "poses and the limit is 5,000,000"),
        (lambda: api.bake(shields, smoothing=10**9), "at most 1,000"),
        (
            lambda: api.find_impacts(source, frame_end=100_000, substeps=1000),
            "samples and the limit",
        ),
    ):
        with refused(cause):
            call()
