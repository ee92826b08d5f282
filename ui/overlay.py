"""The viewport overlay: the ray, its hit and the volume, before anything is placed."""

import math
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import Context, SpaceView3D

from ..errors import ShieldCastError
from ..scene.controls.settings import settings_of
from ..scene.controls.view import Preview, previews
from ..solvers.checks import Array
from ..solvers.outlines import loop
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
    space = context.space_data
    assert isinstance(space, SpaceView3D)
    sidebar = next(region for region in context.area.regions if region.type == "UI")
    tab_is_open = space.show_region_ui and sidebar.active_panel_category == CATEGORY
    return tab_is_open and space.overlay.show_overlays and not context.screen.is_animation_playing


def _draw_preview(preview: Preview, settings: Any) -> None:
    solution = preview.solution
    poses = solution.poses.adjusted(settings.offset, settings.roll)
    if len(preview.guides):
        drawing.lines(preview.guides, drawing.colour_of(poses[0]), 0.5)
    for row, (start, direction) in enumerate(zip(solution.start, solution.direction, strict=True)):
        pose = poses[row]
        colour = drawing.colour_of(poses[row])
        missed = start + direction * preview.size * _MISS_LENGTH
        drawing.lines([start, solution.poses.location[row] if pose.hit else missed], colour)
        if pose.hit:
            drawing.draw_result(drawing.result_shape(pose, settings.shape, preview.size), colour)
    if len(preview.steps):
        _draw_steps(preview.steps, poses.up[0] * preview.size)


def _draw_steps(steps: Array, up: Array) -> None:
    """An arc from each guess to the next, every one half the length of the last."""
    along = np.linspace(0, 1, 17)[:, None]
    for here, there in pairwise(steps):
        rise = up / np.linalg.norm(up) * np.linalg.norm(there - here) * 0.3
        arc = here + (there - here) * along + rise * np.sin(along * math.pi)
        drawing.lines(loop(arc)[:-1], drawing.NEUTRAL, 0.8, 1)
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
