"""A volley as an engine can play it: an object for each shot, for the length of the export."""

from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import ID, Object

from ...solvers.orientation import UP
from ...solvers.outlines import circle, quads_between
from ...solvers.vectors import run_starts
from ..blender.arrays import triple
from ..blender.discarding import discard
from ..blender.keys import write_keys
from ..blender.shader_nodes import ShaderTree
from ..shots.bolts import bolt_outline, bolt_scales, dwindled
from ..shots.kinds.base import numbered
from ..shots.kinds.volleys import shown_legs
from ..shots.legs import points_at

_RINGS, _SIDES = 7, 8
_WIDTH = 1.6
"""With no halo, a bolt is drawn wider."""


def shots_as_objects(volley: Object, frames: range, undo: ExitStack) -> list[Object]:
    legs, model = shown_legs(volley), volley.get("model")
    made: list[ID] = []
    undo.callback(discard, made)
    if model:
        mesh = bpy.data.meshes.new_from_object(
            model.evaluated_get(bpy.context.evaluated_depsgraph_get())
        )
        made += [mesh]
    else:
        mesh = _bolt_mesh(volley)
        made += [mesh, *filter(None, mesh.materials)]
    shots, times = [], np.array(frames, float)
    for own in np.split(legs, np.flatnonzero(run_starts(legs["id"])))[1:]:
        now = own[np.maximum(own["start"].searchsorted(times, "right") - 1, 0)]
        is_there = (now["start"] <= times) & (times < now["end"])
        if not is_there.any():
            continue
        shot = bpy.data.objects.new(numbered(volley.name, int(own["id"][0])), mesh)
        bpy.context.scene.collection.objects.link(shot)
        made.append(shot)
        scales = bolt_scales(now, times, volley["size"])
        if model:
            scales = np.outer(dwindled(now, times), triple(model.matrix_world.to_scale()))
        shot.rotation_mode = "QUATERNION"
        write_keys(
            shot, "location", times, points_at(now, np.clip(times, now["start"], now["end"]))
        )
        write_keys(shot, "rotation_quaternion", times, now["turn"])
        write_keys(shot, "scale", times, scales * is_there[:, None])
        made += filter(None, [shot.animation_data.action])
        shots.append(shot)
    return shots


def _bolt_mesh(volley: Object) -> bpy.types.Mesh:
    alongs = np.linspace(1, 0, _RINGS) ** 2
    points = np.concatenate(
        [circle(_SIDES) * bolt_outline(along) * _WIDTH - UP * along for along in alongs]
    )
    mesh = bpy.data.meshes.new("Bolt")
    faces = quads_between(np.arange(len(points)).reshape(_RINGS, _SIDES))
    mesh.from_pydata(points.tolist(), [], faces.tolist(), shade_flat=False)
    colour = (*np.clip(np.array(volley.color)[:3], 0, 1), 1)
    material, tree = ShaderTree.new_material("Bolt", colour)
    material.surface_render_method = "DITHERED"
    inputs = {
        "Base Color": colour,
        "Emission Color": colour,
        "Emission Strength": 4 * volley["glow"],
    }
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    mesh.materials.append(material)
    return mesh
