"""Characters to shoot at, and rooms for them."""

import math

import bpy
import numpy as np
from scenes import change, cube, go_to, guard, load_asset, mesh, modify, primitive, select
from shield_cast import api
from shield_cast.demo.character import build_skin

CLIPS = ["demo", "CesiumMan", "RiggedFigure", "RobotExpressive", "cmu_01_01", "cmu_01_03"]


def fighter(name="demo", last=None, **options):
    """A character with shields, at rest on its first frame. Motion capture gets a skin."""
    rig = guard() if name == "demo" else load_asset(name)
    if name.startswith("cmu"):
        add_skin(rig)
        crop(rig, 2, last or 150)
    select(rig)
    api.add_shields(rig, **options)
    return rig


def crop(rig, first, last):
    action = rig.animation_data.action
    action.use_frame_range, action.frame_start, action.frame_end = True, first, last
    change(bpy.context.scene, frame_start=first, frame_end=last)
    go_to(first)


def add_skin(rig, detail=2):
    """A capsule for each bone."""

    def radius(name):
        for word, size in (
            ("Back", 0.13),
            ("Spine", 0.14),
            ("Hip", 0.1),
            ("Head", 0.1),
            ("Leg", 0.065),
            ("Arm", 0.045),
        ):
            if word in name:
                return size
        return 0.04

    bones = {
        bone.name: (
            bone.parent.name if bone.parent else "",
            np.array(bone.head_local),
            np.array(bone.tail_local),
            *[radius(bone.name)] * 2,
        )
        for bone in rig.data.bones
    }
    skin = build_skin(bones, detail)
    bpy.context.scene.collection.objects.link(skin)
    modify(change(skin, parent=rig), "ARMATURE", object=rig)
    return skin


def room(half=3.0, centre=(0, 0)):
    """A closed box with its floor at z = 0, and a pillar."""
    x, y = centre
    cube(name="Pillar", location=(x + half / 2, y - half / 2, 1.5), scale=(0.25, 0.25, 1.5))
    return cube(name="Room", location=(x, y, 1.5), scale=(half, half, 1.5))


def firsts(found):
    """Each shot's first impact."""
    return list({impact.name: impact for impact in reversed(found.impacts)}.values())[::-1]


def car():
    """A sports car of 4.5 by 1.9 by 1.2 m: its body, and then its four wheels."""
    outline = [
        (-2.25, 0.25),
        (-2.2, 0.55),
        (-0.9, 0.8),
        (-0.2, 1.2),
        (0.7, 1.17),
        (2.25, 0.85),
        (2.2, 0.25),
    ]
    points = [(side * (0.92 if z < 1 else 0.6), y, z) for side in (-1, 1) for y, z in outline]
    walls = [(n, n + 7, (n + 1) % 7 + 7, (n + 1) % 7) for n in range(7)]
    body = mesh(points, [*walls, range(7), range(13, 6, -1)], name="Car")
    places = [(x, y, 0.34) for x in (-0.83, 0.83) for y in (-1.35, 1.35)]
    upright = {"rotation_euler": (0, math.pi / 2, 0), "parent": body}
    wheels = [
        primitive("cylinder", {"location": at, **upright}, radius=0.34, depth=0.24) for at in places
    ]
    return [body, *wheels]
