"""Small scenes, and ways to look at them."""

import math
import os
import re
import subprocess
import sys
from contextlib import contextmanager

import bpy
import numpy as np
import pytest
from checkout import ROOT
from mathutils import Vector
from shield_cast.demo.character import build_character
from shield_cast.scene.common.animation import get_drivers
from shield_cast.scene.common.compat import get_action_curves, select_bone
from shield_cast.scene.common.metadata import Role, get_role
from shield_cast.scene.shields.volumes.base import Form
from shield_cast.scene.shields.volumes.cylinder import CylinderTarget
from shield_cast.scene.shields.volumes.sphere import SphereTarget

ASSETS = ROOT.parent / "shared" / "assets"
HANDS = {
    "CesiumMan": "Skeleton_arm_joint_L__2_",
    "RiggedFigure": "arm_joint_L_3",
    "Fox": "b_LeftHand_011",
    "RobotExpressive": "Palm2.L",
}
DOWN = (0, 0, -1)
AIM_X = (0, math.pi / 2, 0)
"""The rotation that points an empty's Z along world X."""

_NO_RESULTS = {Role.EFFECT, Role.FIGHT, Role.SEARCH}
ops = bpy.ops.shield_cast


def link(name, data=None, **settings):
    obj = bpy.data.objects.new(name, data)
    bpy.context.scene.collection.objects.link(obj)
    return change(obj, **settings)


def change(obj, **settings):
    for name, value in settings.items():
        setattr(obj, name, value)
    bpy.context.view_layer.update()
    return obj


def mesh(points, faces, name="Mesh", edges=(), **settings):
    data = bpy.data.meshes.new(name)
    data.from_pydata(points, edges, faces)
    return link(name, data, **settings)


def plane(half=1.0, **settings):
    corners = [(-half, -half, 0), (half, -half, 0), (half, half, 0), (-half, half, 0)]
    return mesh(corners, [(0, 1, 2, 3)], **{"name": "Plane"} | settings)


def primitive(kind, settings=None, **arguments):
    getattr(bpy.ops.mesh, f"primitive_{kind}_add")(**arguments)
    return change(bpy.context.object, **settings or {})


def cube(**settings):
    return primitive("cube", settings)


def modify(obj, kind, **settings):
    return change(obj.modifiers.new(kind, kind), **settings)


def scatter(obj, count, spacing):
    """Geometry Nodes that instance the object's own mesh along X."""
    tree = bpy.data.node_groups.new("Scatter", "GeometryNodeTree")
    for way in ("INPUT", "OUTPUT"):
        tree.interface.new_socket("Geometry", in_out=way, socket_type="NodeSocketGeometry")
    kinds = "NodeGroupInput GeometryNodeMeshLine GeometryNodeInstanceOnPoints NodeGroupOutput"
    source, line, instancer, output = map(tree.nodes.new, kinds.split())
    line.inputs["Count"].default_value = count
    line.inputs["Offset"].default_value = (spacing, 0, 0)
    tree.links.new(line.outputs[0], instancer.inputs["Points"])
    tree.links.new(source.outputs[0], instancer.inputs["Instance"])
    tree.links.new(instancer.outputs[0], output.inputs[0])
    modify(obj, "NODES", node_group=tree)


def cylinder(radius=1, height=2, **settings):
    return change(
        CylinderTarget.new_volume(Form(np.zeros(3), np.array([radius, radius, height / 2]))),
        **settings,
    )


def sphere(radius=1, **settings):
    return change(SphereTarget.new_volume(Form(np.zeros(3), np.full(3, radius))), **settings)


def guard(detail=2):
    """The demo's character, in Pose Mode with its left hand selected."""
    rig = build_character(bpy.context.scene.collection, detail)
    go_to(1)
    return pose(rig, "hand.L")


def pose(rig, *bones):
    select(rig)
    bpy.ops.object.mode_set(mode="POSE")
    for bone in rig.pose.bones:
        select_bone(bone, bone.name in bones)
    return rig


def select(*objects):
    """The last becomes active."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    bpy.context.view_layer.update()
    for obj in bpy.context.view_layer.objects:
        obj.select_set(obj in objects)
    bpy.context.view_layer.objects.active = objects[-1] if objects else None


def load_asset(name):
    """Returns the armature, if there is one."""
    path = next(ASSETS.glob(f"{name}.*"), None)
    if not path:
        assert not os.environ.get("CI"), f"CI needs the public test models in {ASSETS}"
        pytest.skip("The public test models are not beside the checkout")
    if path.suffix == ".blend":
        bpy.ops.wm.open_mainfile(filepath=str(path))
    elif path.suffix == ".bvh":
        # At 30 frames a second, of the file's 120.
        bpy.context.scene.render.fps = 30
        bpy.ops.import_anim.bvh(filepath=str(path), global_scale=0.06, use_fps_scale=True)
    else:
        bpy.ops.import_scene.gltf(filepath=str(path))
    go_to(1)
    return next((obj for obj in bpy.context.scene.objects if obj.pose), None)


def animate(obj, path, keys):
    """Linear keys, from {frame: value}."""
    for frame, value in keys.items():
        if path.startswith("["):
            obj[path[2:-2]] = float(value)
        else:
            setattr(obj, path, value)
        obj.keyframe_insert(path, frame=frame)
    make_linear(obj)
    go_to(bpy.context.scene.frame_current)
    return obj


def make_linear(obj):
    for curve in get_action_curves(obj):
        for point in curve.keyframe_points:
            point.interpolation = "LINEAR"


def go_to(time):
    bpy.context.scene.frame_set(math.floor(time), subframe=time % 1)


def matrix(obj):
    return np.array(obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).matrix_world, float)


def where(obj):
    return matrix(obj)[:3, 3]


def axis(obj, index=2):
    return np.array(Vector(matrix(obj)[:3, index]).normalized())


def track(obj, frames):
    """World matrices over `frames`."""
    return np.array([go_to(frame) or matrix(obj) for frame in frames])


def made_by(operator, **arguments):
    """The objects that an operator adds, less volumes and effects."""
    before = set(bpy.context.scene.objects)
    assert operator(**arguments) == {"FINISHED"}
    new = [obj for obj in bpy.context.scene.objects if obj not in before]
    return [obj for obj in new if "radius" not in obj and get_role(obj) not in _NO_RESULTS]


def place(**arguments):
    (shield,) = made_by(ops.place_shield, **arguments)
    return shield


def pointer(**settings):
    """An empty inside the cylinder of radius 1 and caps at z = ±1."""
    cylinder()
    source = link("Pointer", **settings)
    select(source)
    return source


def the_cylinder():
    (found,) = (obj for obj in bpy.context.scene.objects if "radius" in obj)
    return found


def reopen(path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path))
    bpy.ops.wm.open_mainfile(filepath=str(path))
    return bpy.data.objects


def fingerprint():
    """All that a refused or cancelled command must leave alone."""
    context, data = bpy.context, bpy.data
    context.view_layer.update()
    blocks = (
        data.objects,
        data.meshes,
        data.materials,
        data.collections,
        data.actions,
        data.node_groups,
        data.curves,
    )
    scene = context.scene
    return {
        "blocks": [sorted(group.keys()) for group in blocks],
        "time": (scene.frame_current, scene.frame_subframe, scene.frame_start, scene.frame_end),
        "focus": (context.mode, context.active_object, set(context.selected_objects)),
        "poses": {obj.name: np.round(obj.matrix_world, 5).tobytes() for obj in scene.objects},
        "keys": {
            obj.name: [
                [key.co[:] for key in curve.keyframe_points] for curve in get_action_curves(obj)
            ]
            for obj in scene.objects
        },
        "markers": len(scene.timeline_markers),
        "rigs": {
            obj.name: [
                (part.name, getattr(part, "show_viewport", getattr(part, "enabled", None)))
                for part in (*obj.constraints, *obj.modifiers)
            ]
            + [(curve.data_path, curve.mute) for curve in get_drivers(obj)]
            for obj in scene.objects
        },
    }


@contextmanager
def refused(cause, error=(ValueError, RuntimeError)):
    """Expects a message that matches `cause`, no traceback, and an untouched scene."""
    before = fingerprint()
    with pytest.raises(error, match=cause) as caught:
        yield
    assert "Traceback" not in str(caught.value)
    assert fingerprint() == before


def run_apart(script):
    """In a Blender of its own, like the one that runs the tests."""
    blender = [bpy.app.binary_path, "-b", "--factory-startup", "--python-exit-code", "1"]
    command = [*blender, "--python-expr"] if bpy.app.binary_path else [sys.executable, "-c"]
    done = subprocess.run([*command, script], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr


def node_name(name):
    """What an export calls the object of this name."""
    return re.sub(r"\W+", "_", name)


def node(name):
    """The imported object that was exported from one of this name."""
    return bpy.data.objects[node_name(name)]


def times_visited(work):
    """The result of `work`, and each time that it went to. This makes it use the real scene."""
    visited = []

    def note(scene, _):
        visited.append(scene.frame_current + scene.frame_subframe)

    bpy.app.handlers.frame_change_pre.append(note)
    try:
        return work(), visited
    finally:
        bpy.app.handlers.frame_change_pre.remove(note)
