"""Cycles draws black behind too many see-through surfaces."""

import math

import bpy
from bpy.app.translations import pgettext_rpt as rpt_

from ..model.stamps import is_beam
from .shaping import has_look

_MOST = 1024


def allow_for_layers(more: int = 0) -> list[str]:
    """Raise its limit for our surfaces and `more`, all in a row. Returns what to say of it."""
    scene = bpy.context.scene
    # A field has two sides and a shield has its rim. A beam has a tube and a ball.
    layers = sum(2 * has_look(obj) + 4 * is_beam(obj) for obj in scene.objects) + more
    cycles, needed = getattr(scene, "cycles", None), min(8 * math.ceil(layers / 8), _MOST)
    if not cycles or cycles.transparent_max_bounces >= needed:
        return []
    cycles.transparent_max_bounces = needed
    return [
        rpt_(
            "Raised the transparent bounces of Cycles to {}, so that nothing renders black"
        ).format(needed)
    ]
