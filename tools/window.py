"""Runs inside Blender, and plays a scenario in its window with simulated input.

A scenario is a generator that takes a `Window`; each `yield` lets Blender handle events and draw.
"""

import os
import runpy
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy_extras.view3d_utils import location_3d_to_region_2d

Steps = Iterator[None]


class Window:
    """Drives Blender's first window. Pixels are the window's, counted from its lower left."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mouse = 0, 0

    @property
    def window(self) -> Any:
        """Return the window. It is looked up each time, as loading a file replaces it."""
        return bpy.context.window_manager.windows[0]

    @property
    def area(self) -> Any:
        """Return the 3D viewport."""
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    def region(self, kind: str = "WINDOW", index: int = -1) -> Any:
        """Return a region of the viewport. Quad View has four of the kind WINDOW."""
        return [region for region in self.area.regions if region.type == kind][index]

    def override_context(self) -> Any:
        """Return a context manager that makes operators act in the viewport."""
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region())

    def project(self, point: Any, index: int = -1) -> tuple[int, int]:
        """Return the pixel at which a point in world space is seen in the region `index`."""
        region = self.region(index=index)
        x, y = location_3d_to_region_2d(region, region.data, point)
        return round(region.x + x), round(region.y + y)

    def send(self, kind: str, value: str = "PRESS", **keys: bool) -> Steps:
        """Send one event at the mouse's position. `keys` are modifiers, such as `ctrl`."""
        self.window.event_simulate(kind, value, x=self.mouse[0], y=self.mouse[1], **keys)
        yield

    def move(self, pixel: tuple[int, int]) -> Steps:
        """Move the mouse to the pixel."""
        # Blender finds the region under the mouse on one move, and acts in it on the next.
        for x in (pixel[0] + 1, pixel[0]):
            self.mouse = x, pixel[1]
            yield from self.send("MOUSEMOVE", "NOTHING")

    def tap(self, key: str, **keys: bool) -> Steps:
        """Press a key or a mouse button, and release it."""
        yield from self.send(key, **keys)
        yield from self.send(key, "RELEASE", **keys)

    def click(self, pixel: tuple[int, int]) -> Steps:
        """Move the mouse to the pixel, and click there."""
        yield from self.move(pixel)
        yield from self.tap("LEFTMOUSE")

    def redraw(self) -> Steps:
        """Wait until the viewport has been drawn again."""
        self.area.tag_redraw()
        yield
        yield

    def wait_for_job(self) -> Steps:
        """Wait until the job that a button started is done."""
        yield
        while self.window.modal_operators:
            yield

    def open_tab(self, unfolded: tuple[str, ...] = (), folded: tuple[str, ...] = ()) -> Steps:
        """Show the sidebar's tab, and unfold or fold the panels whose names end in these ways."""
        if unfolded:
            names = [name for name in dir(bpy.types) if name.startswith("SHIELD_CAST_PT")]
            for name in names:
                if name.endswith(folded):
                    getattr(bpy.types, name).bl_options = {"DEFAULT_CLOSED"}
                elif name.endswith(unfolded):
                    getattr(bpy.types, name).bl_options = set()
            # Blender reads a panel's options only when it is registered.
            ui = sys.modules["bl_ext.user_default.shield_cast.ui"]
            ui.unregister()
            ui.register()
        self.area.spaces.active.show_region_ui = True
        yield from self.redraw()
        self.region("UI").active_panel_category = "Shield Cast"
        yield from self.redraw()

    def screenshot(self) -> np.ndarray:
        """Return the screen as (height, width, 3) bytes, with the top row first."""
        # Blender's own screenshot is black on a virtual screen, so read Xvfb's buffer.
        dump = (self.folder / "Xvfb_screen0").read_bytes()
        width, height = np.frombuffer(dump, ">u4", 6)[4:].tolist()
        bgra = np.frombuffer(dump[-4 * width * height :], np.uint8)
        return bgra.reshape(height, width, 4)[..., 2::-1]


def play(script: str, scenario: str, folder: str) -> None:
    """Run the named scenario of a script, one step on each tick of a timer, and then quit."""
    window = Window(Path(folder))
    sys.path.append(str(Path(script).parent))
    steps = runpy.run_path(script)[scenario](window)

    def advance() -> float | None:
        try:
            with window.override_context():
                next(steps)
        except StopIteration:
            print("Scenario finished", flush=True)
            bpy.ops.wm.quit_blender()
            return None
        except Exception:
            traceback.print_exc()
            os._exit(1)
        return 0.02

    bpy.app.timers.register(advance, first_interval=0.5, persistent=True)


if __name__ == "__main__":
    play(*sys.argv[sys.argv.index("--") + 1 :])
