"""Lines and fills with `gpu`, and the shapes that the overlay and the tool both draw."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal

import bpy
import gpu
import numpy as np
from gpu_extras.batch import batch_for_shader

from ..scene.core.values import Poses
from ..scene.look.meshes import outline
from ..solvers.checks import Array
from ..solvers.outlines import loop

Colour = tuple[float, float, float]

WALL: Colour = (0.45, 0.78, 1.0)
CAP: Colour = (1.0, 0.78, 0.4)
MISS: Colour = (0.95, 0.45, 0.45)
NEUTRAL: Colour = (0.9, 0.9, 0.9)


@contextmanager
def blended() -> Iterator[None]:
    gpu.state.blend_set("ALPHA")
    try:
        yield
    finally:
        gpu.state.blend_set("NONE")


def colour_of(pose: Poses) -> Colour:
    return MISS if not pose.hit else CAP if pose.on_cap else WALL


def lines(ends: Any, colour: Colour, alpha: float = 0.9, width: float = 1.5) -> None:
    """`ends` holds two points for each line."""
    shader = gpu.shader.from_builtin("POLYLINE_UNIFORM_COLOR")
    shader.uniform_float("viewportSize", gpu.state.viewport_get()[2:])
    shader.uniform_float("lineWidth", width * bpy.context.preferences.system.pixel_size)
    _draw(shader, "LINES", ends, (*colour, alpha))


def result_shape(pose: Poses, shape: str, size: float) -> Array:
    """The tip of the normal, the centre, and then the outline of a result."""
    x, y, z = pose.rotation.T * size
    return pose.location + np.array([z / 2, 0 * z, *(outline(shape) @ [x, y])])


def draw_result(points: Array, colour: Colour) -> None:
    """`points` is a `result_shape`, in the space being drawn in."""
    centre = points[1]
    rim = loop(points[2:])
    wedges = np.insert(rim, 0, centre, axis=1)
    _draw(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", wedges, (*colour, 0.18))
    # The spoke to the top of the outline shows the roll.
    lines([*rim, points[:2], (centre, rim[len(rim) // 4, 0])], colour)


def _draw(
    shader: Any, kind: Literal["LINES", "TRIS"], points: Any, colour: tuple[float, ...]
) -> None:
    shader.uniform_float("color", colour)
    positions: Any = np.array(points, np.float32, order="C").reshape(-1, 3)
    batch_for_shader(shader, kind, {"pos": positions}).draw(shader)
