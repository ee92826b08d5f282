"""The settings of cameras and lamps: reading them in glTF's terms, and copying them plainly."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.types import Camera, Light, Object

from ...solvers.checks import Array
from ..common.animation import find_animated_paths
from ..common.lookup import get_metres_per_unit

CAMERA_SETTINGS = np.dtype(
    [(name, float) for name in ("lens", "focus", "yfov", "xmag", "ymag", "znear", "zfar")]
)
"""`lens` and `focus` are as Blender has them. The rest are glTF's, in radians and metres."""
LAMP_SETTINGS = np.dtype(
    [("color", float, 3)]
    + [(name, float) for name in ("intensity", "range", "innerConeAngle", "outerConeAngle")]
)
"""These are glTF's, but `color` and `intensity` are factors on those of `copy_as_unit_lamp`."""

_WIDEST_CONE = 1.5707
"""glTF allows a right angle, but the nearest 32-bit float is above that."""
_NEUTRAL_LAMP = {"energy": 1, "color": (1, 1, 1), "exposure": 0, "use_temperature": False}
"""Older versions of Blender lack the last two."""
_GLTF_PATHS = {
    *_NEUTRAL_LAMP,
    *("temperature", "spot_size", "spot_blend", "cutoff_distance"),
    *("lens", "sensor_width", "sensor_height", "ortho_scale", "clip_start", "clip_end"),
}
_FBX_PATHS = {"lens", "dof.focus_distance"}
"""The settings whose keys each format carries."""


def read_optics(data: Camera | Light, is_shown: bool) -> Array:
    """Return one row of CAMERA_SETTINGS or LAMP_SETTINGS. A lamp that is not shown is dark."""
    if isinstance(data, Camera):
        return _read_camera(data)
    return _read_lamp(data, is_shown)


def copy_as_unit_lamp(light: Any) -> Light:
    """Return a white copy of one watt, whose nodes are left for Blender's glTF exporter to read."""
    copy = light.copy()
    copy.animation_data_clear()
    for name, value in _NEUTRAL_LAMP.items():
        if hasattr(copy, name):
            setattr(copy, name, value)
    # glTF has no area lights.
    if copy.type == "AREA":
        copy.type = "SPOT"
    return copy.type_recast()


def has_lost_keys(obj: Object, is_fbx: bool) -> bool:
    """Return whether this is a camera or a lamp with keys that the format has no place for."""
    data = obj.data
    if not isinstance(data, Camera | Light):
        return False
    paths = find_animated_paths(data)
    if isinstance(data, Light):
        if data.node_tree:
            paths |= find_animated_paths(data.node_tree)
        if is_fbx:
            paths |= find_animated_paths(obj) & {"hide_render", "hide_viewport"}
    # A custom property only feeds drivers.
    settings = {path for path in paths if not path.startswith("[")}
    return not settings <= (_FBX_PATHS if is_fbx else _GLTF_PATHS)


def _read_camera(camera: Camera) -> Array:
    render = bpy.context.scene.render
    width = render.resolution_x * render.pixel_aspect_x
    height = render.resolution_y * render.pixel_aspect_y
    # The sensor and the orthographic scale both span one side of the picture.
    side = {"HORIZONTAL": width, "VERTICAL": height}.get(camera.sensor_fit, max(width, height))
    sensor = camera.sensor_height if camera.sensor_fit == "VERTICAL" else camera.sensor_width
    metres = get_metres_per_unit()
    row = np.zeros((), CAMERA_SETTINGS)
    row["lens"] = camera.lens
    row["focus"] = camera.dof.focus_distance if camera.dof else 0
    row["yfov"] = 2 * math.atan(sensor * height / side / 2 / camera.lens)
    row["xmag"] = camera.ortho_scale * width / side / 2 * metres
    row["ymag"] = camera.ortho_scale * height / side / 2 * metres
    row["znear"] = camera.clip_start * metres
    row["zfar"] = camera.clip_end * metres
    return row


def _read_lamp(light: Any, is_shown: bool) -> Array:
    colour = np.array(light.color)
    if getattr(light, "use_temperature", False):
        colour *= light.temperature_color
    # A colour in glTF goes up to 1.
    peak = max(colour.max(), 1)
    power = max(light.energy, 0) * 2 ** getattr(light, "exposure", 0) * peak * is_shown
    metres = get_metres_per_unit()
    if light.type != "SUN":
        # Blender's light falls off over scene units, and glTF's over metres.
        power *= metres**2
    half_angle = getattr(light, "spot_size", math.pi) / 2
    row = np.zeros((), LAMP_SETTINGS)
    row["color"] = colour / peak
    # Ahead of itself, an area light is four times as bright as a spot.
    row["intensity"] = power * (4 if light.type == "AREA" else 1)
    row["range"] = max(light.cutoff_distance * metres, 1e-6)
    row["outerConeAngle"] = min(half_angle, _WIDEST_CONE)
    # The inner cone has to be the narrower.
    row["innerConeAngle"] = row["outerConeAngle"] * min(1 - getattr(light, "spot_blend", 1), 0.999)
    return row
