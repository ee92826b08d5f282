"""Renders that need a window. These run inside Blender; see test_window.py."""

import importlib
import sys
from pathlib import Path

import bpy
import numpy as np
from bl_ext.user_default.shield_cast import api


def eevee_draws_the_ripple_as_cycles_does(window):
    sys.path.append(str(Path(__file__).parents[1]))
    rendering = importlib.import_module("rendering")
    engines = bpy.types.RenderSettings.bl_rna.properties["engine"].enum_items.keys()
    pictures = []

    def render_both():
        for engine in (next(name for name in engines if "EEVEE" in name), "CYCLES"):
            # Loading a file leaves a timer with no window.
            with bpy.context.temp_override(window=bpy.context.window_manager.windows[0]):
                rendering.struck_shield(api)
            pictures.append(rendering.assert_the_ripple_is_right(window.folder, engine))

    bpy.app.timers.register(render_both)
    yield from window.redraw()
    assert np.abs(pictures[0] - pictures[1]).mean() < 0.02
