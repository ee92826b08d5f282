"""The viewport overlay: the ray, its hit and the cylinder, before anything is placed."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, SpaceView3D

from ..scene.preview import Preview, previews
from ..scene.settings import settings_of
from ..solvers.checks import Array, ShieldCastError
from . import drawing
from .panels import CATEGORY

_MISS_LENGTH = 12
"""How far a ray that hits nothing is drawn, in result widths."""

_handlers: list[Any] = []


def _draw() -> None:
    context = bpy.context
    if not _is_wanted(context):
        return
    try:
        found = previews(context)
    except ShieldCastError:
        return  # There is no outcome to show, and the button will say why.
    with drawing.blended():
        for preview in found:
            _draw_preview(preview, settings_of(context))


def _is_wanted(context: Context) -> bool:
    """Only beside the open tab: in all other work, a ray from every selection is clutter."""
    space: Any = context.space_data
    sidebar = next(region for region in context.area.regions if region.type == "UI")
    tab_is_open = space.show_region_ui and sidebar.active_panel_category == CATEGORY
    return tab_is_open and space.overlay.show_overlays


def _draw_preview(preview: Preview, settings: Any) -> None:
    solution = preview.solution
    poses = solution.poses.adjusted(settings.offset, settings.roll)
    if preview.cylinder is not None:
        _draw_cylinder(preview.cylinder, drawing.colour_of(poses[0]))
    for row, (start, direction) in enumerate(zip(solution.start, solution.direction, strict=True)):
        pose, colour = poses[row], drawing.colour_of(poses[row])
        missed = start + direction * preview.size * _MISS_LENGTH
        drawing.lines([start, solution.poses.location[row] if pose.hit else missed], colour)
        if pose.hit:
            drawing.draw_result(drawing.result_shape(pose, settings.shape, preview.size), colour)
    if preview.steps is not None:
        _draw_steps(preview.steps, poses.up[0] * preview.size)


def _draw_cylinder(matrix: Array, colour: drawing.Colour) -> None:
    angles = np.arange(64) * math.tau / 64
    rim = np.outer(np.cos(angles), matrix[:3, 0]) + np.outer(np.sin(angles), matrix[:3, 1])
    low, high = rim + matrix[:3, 3] - matrix[:3, 2], rim + matrix[:3, 3] + matrix[:3, 2]
    drawing.lines([drawing.loop(low), drawing.loop(high)], colour, 0.7)
    drawing.lines(np.stack([low, high], axis=1)[::8], colour, 0.25, 1)


def _draw_steps(steps: Array, up: Array) -> None:
    """An arc from each guess to the next, every one half the length of the last."""
    along = np.linspace(0, 1, 17)[:, None]
    for here, there in zip(steps, steps[1:], strict=False):  # noqa: RUF007 - arrays, not lists
        rise = up / np.linalg.norm(up) * np.linalg.norm(there - here) * 0.3
        arc = here + (there - here) * along + rise * np.sin(along * math.pi)
        drawing.lines(drawing.loop(arc)[:-1], drawing.NEUTRAL, 0.8, 1)
    drawing.lines(np.stack([steps - up / 16, steps + up / 16], axis=1), drawing.NEUTRAL, 0.8, 1)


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
