"""Read the scene's active camera, as it moves and as markers cut between cameras."""

from bisect import bisect_right

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array


def list_active_cameras(frames: range) -> list[Object | None]:
    """Return the active camera of each frame."""
    scene = bpy.context.scene
    cameras_by_frame = {}
    for marker in scene.timeline_markers:
        if marker.camera and not marker.camera.hide_render:
            # Of two on one frame, Blender takes the one that was made first.
            cameras_by_frame.setdefault(marker.frame, marker.camera)
    if not cameras_by_frame:
        return [scene.camera] * len(frames)

    cuts = sorted(cameras_by_frame)
    cameras = []
    for frame in frames:
        latest_cut = cuts[max(bisect_right(cuts, frame) - 1, 0)]
        cameras.append(cameras_by_frame[latest_cut])
    return cameras


def read_camera(camera: Object, depsgraph: Depsgraph) -> tuple[Array, Array]:
    """Return a camera's (4, 4) matrix from the world to clip space, and its location."""
    camera = camera.evaluated_get(depsgraph)
    render = bpy.context.scene.render
    lens = camera.calc_matrix_camera(
        depsgraph,
        x=render.resolution_x,
        y=render.resolution_y,
        scale_x=render.pixel_aspect_x,
        scale_y=render.pixel_aspect_y,
    )
    world_to_camera = camera.matrix_world.normalized().inverted_safe()
    return np.array(lens @ world_to_camera), np.array(camera.matrix_world.translation[:])
