"""Characters to shoot at, and rooms for them."""

import math

import bpy
import numpy as np
from bodies import add_fingers
from flying import shot
from mathutils.bvhtree import BVHTree
from rigs import humanoid
from scenes import (
    change,
    cube,
    fingerprint,
    go_to,
    guard,
    load_asset,
    matrix,
    mesh,
    modify,
    primitive,
    select,
)
from shield_cast import api
from shield_cast.demo.character import build_skin
from shield_cast.scene.common.jobs import run_job
from shield_cast.scene.fight.freshness import glance_job
from shield_cast.scene.fight.volley.bolts import read_shown_arcs
from shield_cast.scene.rigs.skeleton import Skeleton
from shield_cast.scene.shields.look.shaping import has_look
from shield_cast.solvers.vectors import mark_run_starts

CLIPS = ["demo", "CesiumMan", "RiggedFigure", "RobotExpressive", "cmu_01_01", "cmu_01_03"]


def fighter(name="demo", last=None, fingers=False, **options):
    """A character with shields, at rest on its first frame. Motion capture gets a skin."""
    rig = guard() if name == "demo" else load_asset(name)
    if name.startswith("cmu"):
        if fingers:
            add_fingers(rig)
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
            ("Finger", 0.01 if name[-1].isdigit() else 0.04),
            ("Palm", 0.016),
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


def short_fighter():
    """The demo's character with shields, in a scene of 40 frames."""
    rig = fighter()
    bpy.context.scene.frame_end = 40
    return select(rig) or rig


def drawn(volley):
    """The world matrix of each shot that is drawn now, by its id."""
    items = bpy.context.evaluated_depsgraph_get().object_instances
    own = ((item, item.parent) for item in items)
    return {
        item.persistent_id[1]: np.array(item.matrix_world, float)
        for item, parent in own
        if parent and parent.original == volley
    }


def assert_plays_as_listed():
    """In plain playback, each impact lies on its target, and its shot is there."""
    for hit in api.impacts():
        go_to(hit.frame - 1e-3)
        own = np.linalg.solve(matrix(hit.target), [*hit.location, 1])[:3]
        tree = BVHTree.FromObject(hit.target, bpy.context.evaluated_depsgraph_get())
        nearest = matrix(hit.target) @ [*tree.find_nearest(own)[0], 1]
        # An earlier hit may still dent a shield.
        assert math.dist(nearest[:3], hit.location) < (0.05 if has_look(hit.target) else 0.005), hit
        assert hit.kind != "SHIELD" or math.dist(own, hit.local) < 0.01
        is_bolt = hit.index is not None
        pose = drawn(hit.projectile)[hit.index] if is_bolt else matrix(hit.projectile)
        assert math.dist(pose[:3, 3], hit.location) < 0.005


def assert_nothing_left(before):
    """Since that fingerprint. Materials and node groups stay in a file, for the next use."""
    now = fingerprint()
    for part in (0, 1, 3, 4, 6):
        assert now["blocks"][part] == before["blocks"][part], set(now["blocks"][part]) ^ set(
            before["blocks"][part]
        )
    assert now["rigs"] == before["rigs"] and not api.impacts() and not bpy.data.lights


def departures(volley):
    """Each shot's first arc."""
    arcs = read_shown_arcs(volley)
    return arcs[mark_run_starts(arcs["id"])]


def breaking():
    """The places of the hits that broke a shield."""
    return [place for place, hit in enumerate(api.impacts()) if hit.broke]


def body_hits_listed():
    return [hit.name for hit in api.impacts() if hit.kind == "BODY"]


def post(prepare=lambda rig: None):
    """A still character, which faces -Y."""
    rig, _ = humanoid("Mixamo")
    chest = cube(name="Chest", location=(0, 0, 1.2), scale=(0.16, 0.11, 0.35), parent=rig)
    prepare(rig)
    chest.vertex_groups.new(name=Skeleton(rig).find_chest()).add(range(8), 1, "REPLACE")
    modify(chest, "ARMATURE", object=rig)
    api.add_shields(rig)
    return rig


def at_the_chest(frame, heading, height=1.3):
    velocity = -0.8 * np.array([math.sin(heading), -math.cos(heading), 0])
    return shot((0, 0, height), frame, velocity)


def impacts_of(shots, rig):
    """Each shot's first, by a search of its own."""
    return firsts(api.find_impacts(shots, rig, look=api.Look("NONE"), name="Check"))


def looks_out_of_date():
    """As the panel sees it, from the current frame."""
    return run_job(glance_job())
