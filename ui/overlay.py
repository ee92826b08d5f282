"""The viewport overlay, which shows the ray, its hit and the volume before anything is placed."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import Any

import bpy
import numpy as np
from bpy.props import BoolProperty
from bpy.types import SpaceView3D

from ..errors import ShieldCastError
from ..operators.context import get_settings
from ..scene.common.metadata import is_volume
from ..scene.shields.volumes.kinds import build_volume_target
from ..solvers.checks import Array
from .drawing import (
    BLUE,
    GREY,
    build_result_points,
    choose_hit_colour,
    draw_lines,
    draw_polyline,
    draw_result,
    should_draw_overlays,
    use_alpha_blending,
)
from .preview import Preview, build_previews, build_selected_steps

_MISS_LENGTH = 12
"""How far a ray that hits nothing is drawn, in result widths."""

_draw_handlers: list[Any] = []


def _draw_overlay() -> None:
    context = bpy.context
    if not should_draw_overlays(context):
        return
    # After a refusal there is no outcome to show, and the button will say why.
    with use_alpha_blending(), suppress(ShieldCastError):
        for obj in context.selected_objects:
            if is_volume(obj):
                guides = build_volume_target(obj).build_guide_lines(
                    context.evaluated_depsgraph_get()
                )
                draw_lines(guides, BLUE, alpha=0.5)
        placed = build_selected_steps()
        if placed:
            draw_lines(placed.guides, BLUE)
            _draw_bisection_steps(placed.steps, placed.solution.poses.up[0] * placed.size)
        for preview in build_previews():
            _draw_preview(preview)


def _draw_preview(preview: Preview) -> None:
    settings = get_settings()
    solution = preview.solution
    poses = solution.poses.lift_and_roll(settings.offset, settings.roll)
    if len(preview.guides):
        draw_lines(preview.guides, choose_hit_colour(poses[0]), alpha=0.5)
    for ray, start in enumerate(solution.start):
        pose = poses[ray]
        colour = choose_hit_colour(pose)
        if pose.hit:
            draw_lines([start, solution.poses.location[ray]], colour)
            draw_result(build_result_points(pose, settings.shape, preview.size), colour)
        else:
            end = start + solution.direction[ray] * preview.size * _MISS_LENGTH
            draw_lines([start, end], colour)
    if len(preview.steps):
        _draw_bisection_steps(preview.steps, poses.up[0] * preview.size)


def _draw_bisection_steps(steps: Array, up: Array) -> None:
    """Draw a tick at each of the (N, 3) guesses, and an arc to the next that rises toward `up`."""
    fractions = np.linspace(0, 1, 17)[:, None]
    for start, end in pairwise(steps):
        rise = up / np.linalg.norm(up) * np.linalg.norm(end - start) * 0.3
        arc = start + (end - start) * fractions + rise * np.sin(fractions * math.pi)
        draw_polyline(arc, GREY, alpha=0.8, width=1)
    ticks = np.stack([steps - up / 16, steps + up / 16], axis=1)
    draw_lines(ticks, GREY, alpha=0.8, width=1)


def _set_enabled(enabled: bool) -> None:
    """Add or remove the draw handler, so that an overlay which is off costs nothing."""
    if enabled and not _draw_handlers:
        handler = SpaceView3D.draw_handler_add(_draw_overlay, (), "WINDOW", "POST_VIEW")
        _draw_handlers.append(handler)
    elif not enabled and _draw_handlers:
        SpaceView3D.draw_handler_remove(_draw_handlers.pop(), "WINDOW")


def register() -> None:
    """Add the overlay's switch to the window manager, and turn it on."""
    switch = BoolProperty(
        name="Preview",
        description="While this tab is open, show the ray and where it would land",
        get=lambda _: bool(_draw_handlers),
        set=lambda _, enabled: _set_enabled(enabled),
    )
    setattr(bpy.types.WindowManager, "shield_cast_overlay", switch)  # noqa: B010
    _set_enabled(True)


def unregister() -> None:
    """Turn the overlay off, and remove its switch."""
    _set_enabled(False)
    delattr(bpy.types.WindowManager, "shield_cast_overlay")
