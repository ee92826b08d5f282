"""The viewport overlay: the ray, its hit and the volume, before anything is placed."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from typing import Any, Literal

import bpy
import gpu
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, SpaceView3D
from gpu_extras.batch import batch_for_shader

from ..errors import ShieldCastError
from ..operators.options import panel_settings
from ..operators.picking import Preview, previews
from ..scene.common.metadata import is_volume
from ..scene.common.values import Poses
from ..scene.shields.look.meshes import outline
from ..scene.shields.volumes.kinds import target_on
from ..solvers.checks import Array
from ..solvers.outlines import loop

CATEGORY = "Shield Cast"
Colour = tuple[float, float, float]

WALL: Colour = (0.45, 0.78, 1.0)
CAP: Colour = (1.0, 0.78, 0.4)
MISS: Colour = (0.95, 0.45, 0.45)
NEUTRAL: Colour = (0.9, 0.9, 0.9)
_MISS_LENGTH = 12
"""How far a ray that hits nothing is drawn, in result widths."""

_handlers: list[Any] = []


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
    _send(shader, "LINES", ends, (*colour, alpha))


def result_shape(pose: Poses, shape: str, size: float) -> Array:
    """The tip of the normal, the centre, and then the outline of a result."""
    x, y, z = pose.rotation.T * size
    return pose.location + np.array([z / 2, 0 * z, *(outline(shape) @ [x, y])])


def draw_result(points: Array, colour: Colour) -> None:
    """`points` is a `result_shape`, in the space being drawn in."""
    centre = points[1]
    rim = loop(points[2:])
    wedges = np.insert(rim, 0, centre, axis=1)
    _send(gpu.shader.from_builtin("UNIFORM_COLOR"), "TRIS", wedges, (*colour, 0.18))
    # The spoke to the top of the outline shows the roll.
    lines([*rim, points[:2], (centre, rim[len(rim) // 4, 0])], colour)


def _send(
    shader: Any, kind: Literal["LINES", "TRIS"], points: Any, colour: tuple[float, ...]
) -> None:
    shader.uniform_float("color", colour)
    positions: Any = np.array(points, np.float32, order="C").reshape(-1, 3)
    batch_for_shader(shader, kind, {"pos": positions}).draw(shader)


def _draw() -> None:
    context = bpy.context
    if not is_wanted(context):
        return
    # After a refusal there is no outcome to show, and the button will say why.
    with blended(), suppress(ShieldCastError):
        for volume in filter(is_volume, context.selected_objects):
            lines(target_on(volume).guides(context.evaluated_depsgraph_get()), WALL, 0.5)
        for preview in previews():
            _draw_preview(preview, panel_settings())


def is_wanted(context: Context) -> bool:
    """Only beside the open tab: in all other work, a ray from every selection is clutter."""
    space = context.space_data
    assert isinstance(space, SpaceView3D)
    sidebar = next(region for region in context.area.regions if region.type == "UI")
    tab_is_open = space.show_region_ui and sidebar.active_panel_category == CATEGORY
    return tab_is_open and space.overlay.show_overlays and not context.screen.is_animation_playing


def _draw_preview(preview: Preview, settings: Any) -> None:
    solution = preview.solution
    poses = solution.poses.adjusted(settings.offset, settings.roll)
    if len(preview.guides):
        lines(preview.guides, colour_of(poses[0]), 0.5)
    for row, (start, direction) in enumerate(zip(solution.start, solution.direction, strict=True)):
        pose = poses[row]
        colour = colour_of(poses[row])
        missed = start + direction * preview.size * _MISS_LENGTH
        lines([start, solution.poses.location[row] if pose.hit else missed], colour)
        if pose.hit:
            draw_result(result_shape(pose, settings.shape, preview.size), colour)
    if len(preview.steps):
        _draw_steps(preview.steps, poses.up[0] * preview.size)


def _draw_steps(steps: Array, up: Array) -> None:
    """An arc from each guess to the next, every one half the length of the last."""
    along = np.linspace(0, 1, 17)[:, None]
    for here, there in pairwise(steps):
        rise = up / np.linalg.norm(up) * np.linalg.norm(there - here) * 0.3
        arc = here + (there - here) * along + rise * np.sin(along * math.pi)
        lines(loop(arc)[:-1], NEUTRAL, 0.8, 1)
    lines(np.stack([steps - up / 16, steps + up / 16], axis=1), NEUTRAL, 0.8, 1)


def _switch(_: Any, on: bool) -> None:
    """When it is off there is no handler at all."""
    if on and not _handlers:
        _handlers.append(SpaceView3D.draw_handler_add(_draw, (), "WINDOW", "POST_VIEW"))
    elif not on and _handlers:
        SpaceView3D.draw_handler_remove(_handlers.pop(), "WINDOW")


def register() -> None:
    switch = BoolProperty(
        name="Preview",
        description="While this tab is open, show the ray and where its result would be",
        get=lambda _: bool(_handlers),
        set=_switch,
    )
    setattr(bpy.types.WindowManager, "shield_cast_overlay", switch)  # noqa: B010
    _switch(None, True)


def unregister() -> None:
    _switch(None, False)
    delattr(bpy.types.WindowManager, "shield_cast_overlay")
