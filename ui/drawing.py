"""Draws lines and the outlines of results with the gpu module, for the overlays and the tool."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import bpy
import gpu
import numpy as np
from bpy.types import Context, SpaceView3D
from gpu_extras.batch import batch_for_shader

from ..scene.common.values import Poses
from ..scene.shields.look.meshes import build_outline
from ..solvers.checks import Array
from ..solvers.outlines import close_outline
from .layouts import is_tab_open

Colour = tuple[float, float, float]

BLUE: Colour = (0.45, 0.78, 1.0)
AMBER: Colour = (1.0, 0.78, 0.4)
RED: Colour = (0.95, 0.45, 0.45)
GREY: Colour = (0.9, 0.9, 0.9)


def should_draw_overlays(context: Context) -> bool:
    """Return whether this viewport has the Shield Cast tab open, shows overlays and is not playing.

    In all other work, a ray from every selected object would be clutter.
    """
    space = context.space_data
    assert isinstance(space, SpaceView3D)
    is_shown = is_tab_open(context) and space.overlay.show_overlays
    return is_shown and not context.screen.is_animation_playing


@contextmanager
def use_alpha_blending() -> Iterator[None]:
    """Blend what is drawn inside the `with` block by its alpha."""
    gpu.state.blend_set("ALPHA")
    try:
        yield
    finally:
        gpu.state.blend_set("NONE")


def choose_hit_colour(pose: Poses) -> Colour:
    """Return the colour for one pose: red for a miss, amber on a volume's cap, and else blue."""
    if not pose.hit:
        return RED
    return AMBER if pose.on_cap else BLUE


def draw_lines(ends: Any, colour: Colour, alpha: float = 0.9, width: float = 1.5) -> None:
    """Draw separate lines, `width` pixels wide. `ends` is (N, 2, 3): two points for each line."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * bpy.context.preferences.system.pixel_size)
    _draw_batch(shader, "LINES", ends, (*colour, alpha))


def draw_polyline(points: Array, colour: Colour, alpha: float, width: float) -> None:
    """Draw an open line through (N, 3) points."""
    draw_lines(np.stack([points[:-1], points[1:]], axis=1), colour, alpha, width)


def build_result_points(pose: Poses, shape: str, size: float) -> Array:
    """Return the tip of a result's normal, its centre and its rim, as (N, 3) in world space."""
    x_axis, y_axis, normal = pose.rotation.T * size
    rim = build_outline(shape) @ [x_axis, y_axis]
    return pose.location + np.array([normal / 2, np.zeros(3), *rim])


def draw_result(points: Array, colour: Colour) -> None:
    """Draw a result from its `build_result_points`, given in the space that is being drawn in."""
    normal_line = points[:2]
    centre = points[1]
    rim_edges = close_outline(points[2:])
    triangles = np.insert(rim_edges, 0, centre, axis=1)
    _draw_batch(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", triangles, (*colour, 0.18))
    # A spoke to the top of the outline shows the roll.
    spoke = (centre, rim_edges[len(rim_edges) // 4, 0])
    draw_lines([*rim_edges, normal_line, spoke], colour)


def _draw_batch(
    shader: Any, primitive: Literal["LINES", "TRIS"], points: Any, colour: tuple[float, ...]
) -> None:
    shader.uniform_float("color", colour)
    positions: Any = np.array(points, np.float32, order="C").reshape(-1, 3)
    batch_for_shader(shader, primitive, {"pos": positions}).draw(shader)
