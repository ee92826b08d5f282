"""How shields move over a clip, measured by plain playback."""

import math
from dataclasses import dataclass

import bpy
import numpy as np
from drawn import world_triangles
from rigs import head
from scenes import go_to, matrix


@dataclass
class Measured:
    """Lengths are scaled to a character 1.8 m tall."""

    jumps: float
    """The share of frames, for the worse hand."""
    distance: float
    """The median from wrist to shield, for the worse hand."""
    behind: float
    """The least depth of a wrist behind its shield."""
    above_floor: float


def height_of(rig):
    heights = world_triangles()[..., 2]
    if not heights.size:
        heights = [end.z for bone in rig.data.bones for end in (bone.head_local, bone.tail_local)]
    return np.ptp(heights)


def measure(rig, placed, height):
    first, last = rig.animation_data.action.frame_range
    wrists, shields, lowest = [], [], []
    for frame in range(math.ceil(first), math.floor(last) + 1):
        go_to(frame)
        wrists.append([head(rig, source.bone) for source, _ in placed.rays])
        shields.append([matrix(shield) for shield in placed.results])
        lowest.append(min((rig.matrix_world @ bone.head).z for bone in rig.pose.bones))
    scale, shields = 1.8 / height, np.array(shields)
    wrists, centres = np.array(wrists) * scale, shields[..., :3, 3] * scale
    normals = shields[..., :3, 2] / np.linalg.norm(shields[..., :3, 2], axis=-1, keepdims=True)
    steps, hand_steps = (np.linalg.norm(np.diff(p, axis=0), axis=-1) for p in (centres, wrists))
    allowance = 0.1 * 30 / bpy.context.scene.render.fps
    return Measured(
        jumps=(steps > 3 * hand_steps + allowance).mean(axis=0).max(),
        distance=np.median(np.linalg.norm(centres - wrists, axis=-1), axis=0).max(),
        behind=((centres - wrists) * normals).sum(axis=-1).min(),
        above_floor=centres[..., 2].min() - np.percentile(lowest, 25) * scale,
    )
