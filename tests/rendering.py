"""Rendering a saved scene with the add-on off, and measuring the picture."""

import math

import bpy
import numpy as np
from farm import without_the_add_on

SIDE = 96
"""In pixels. The camera sees 1.2 units, along -X, with +Y to the right."""


def render_apart_from_the_add_on(folder, frames, engine="CYCLES"):
    """RGBA arrays, bottom row first."""
    scene = bpy.context.scene
    lens = bpy.data.cameras.new("Camera")
    lens.type, lens.ortho_scale = "ORTHO", 1.2
    scene.camera = bpy.data.objects.new("Camera", lens)
    scene.collection.objects.link(scene.camera)
    scene.camera.location, scene.camera.rotation_euler = (5, 0, 0), (math.pi / 2, 0, math.pi / 2)
    render = scene.render
    render.engine, render.resolution_x, render.resolution_y = engine, SIDE, SIDE
    render.resolution_percentage, render.dither_intensity = 100, 0
    scene.view_settings.view_transform, scene.world = "Standard", None
    scene.cycles.samples, scene.cycles.use_denoising, scene.eevee.taa_render_samples = 16, False, 8
    with without_the_add_on(folder):
        return [_picture(folder, frame) for frame in frames]


def _picture(folder, frame):
    bpy.context.scene.frame_set(frame)
    bpy.context.scene.render.filepath = str(folder / f"{frame}.png")
    bpy.ops.render.render(write_still=True)
    return np.reshape(bpy.data.images.load(str(folder / f"{frame}.png")).pixels[:], (SIDE, SIDE, 4))


def struck_shield(api):
    """A disc 1 wide in the plane x = 1, struck at (y, z) = (0.2, -0.1) on frame 5, gone by 30."""
    bpy.data.batch_remove(bpy.data.objects[:])
    bpy.ops.mesh.primitive_cube_add(size=2**0.5)
    volume = api.add_cylinder(bpy.context.object, margin=0)
    bpy.context.object.hide_render = True
    look = api.Look(size=1)
    (shield,) = api.place_shield(
        api.Source(direction=(1, 0, 0)), cylinder=volume, look=look
    ).results
    shot = bpy.data.objects.new("Shot", None)
    bpy.context.collection.objects.link(shot)
    for frame in (1, 9):
        shot.location = (6 - frame, 0.2, -0.1)
        shot.keyframe_insert("location", frame=frame)
    api.find_impacts(shot, shield, look=api.Look("NONE"), sparks=0, lights=False)
    bpy.context.scene.frame_set(22)
    api.key_strength(shield)


def assert_the_ripple_is_right(folder, engine):
    late, idle, early, down, edge = render_apart_from_the_add_on(folder, [9, 20, 7, 30, 13], engine)
    z, y = (np.indices((SIDE, SIDE)) + 0.5) / SIDE * 1.2 - 0.6
    from_hit, outside = np.hypot(y - 0.2, z + 0.1), np.hypot(y, z) > 0.53
    radii = []
    for picture in (early, late):
        ring = (picture[..., 0] > 0.8) & (picture[..., 0] > picture[..., 2]) & (from_hit > 0.08)
        assert ring.sum() > 40 and from_hit[ring].std() < 0.012, "it is a circle around the hit"
        radii.append(from_hit[ring].mean())
    assert radii[1] > 1.5 * radii[0]
    assert edge[..., 0].max() > 0.8 and edge[outside, :3].max() < 0.02, "it ends at the outline"
    assert idle[..., 2].max() > 0.9 and idle[..., 0].max() < 0.75 and down[..., :3].max() == 0
    return idle
