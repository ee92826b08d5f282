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
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.mouse = 0, 0

    @property
    def window(self) -> Any:
        return bpy.context.window_manager.windows[0]

    @property
    def area(self) -> Any:
        return next(area for area in self.window.screen.areas if area.type == "VIEW_3D")

    def region(self, kind: str = "WINDOW", index: int = -1) -> Any:
        return [region for region in self.area.regions if region.type == kind][index]

    def context(self) -> Any:
        return bpy.context.temp_override(window=self.window, area=self.area, region=self.region())

    def pixel_of(self, point: Any, index: int = -1) -> tuple[int, int]:
        region = self.region(index=index)
        x, y = location_3d_to_region_2d(region, region.data, point)
        return round(region.x + x), round(region.y + y)

    def send(self, kind: str, value: str = "PRESS", **keys: bool) -> Steps:
        self.window.event_simulate(kind, value, x=self.mouse[0], y=self.mouse[1], **keys)
        yield

    def move(self, pixel: tuple[int, int]) -> Steps:
        # Blender finds the region under the mouse on one move, and acts in it on the next.
        for x in (pixel[0] + 1, pixel[0]):
            self.mouse = x, pixel[1]
            yield from self.send("MOUSEMOVE", "NOTHING")

    def tap(self, key: str, **keys: bool) -> Steps:
        yield from self.send(key, **keys)
        yield from self.send(key, "RELEASE", **keys)

    def click(self, pixel: tuple[int, int]) -> Steps:
        yield from self.move(pixel)
        yield from self.tap("LEFTMOUSE")

    def redraw(self) -> Steps:
        self.area.tag_redraw()
        yield
        yield

    def finished(self) -> Steps:
        """Until a button's job is done."""
        yield
        while self.window.modal_operators:
            yield

    def open_tab(self, unfolded: tuple[str, ...] = (), folded: tuple[str, ...] = ()) -> Steps:
        """Shows the sidebar's tab, with the panels whose names end as in `unfolded` open."""
        names = [name for name in dir(bpy.types) if name.startswith("SHIELD_CAST_PT")]
        if unfolded:
            ui = sys.modules["bl_ext.user_default.shield_cast.ui"]
            for panel in (getattr(bpy.types, name) for name in names if name.endswith(unfolded)):
                panel.bl_options = set()
            for panel in (getattr(bpy.types, name) for name in names if name.endswith(folded)):
                panel.bl_options = {"DEFAULT_CLOSED"}
            ui.unregister()
            ui.register()
        self.area.spaces.active.show_region_ui = True
        yield from self.redraw()
        self.region("UI").active_panel_category = "Shield Cast"
        yield from self.redraw()

    def screenshot(self) -> np.ndarray:
        """(height, width, 3), top row first. Blender's own comes out black on a virtual screen."""
        dump = (self.folder / "Xvfb_screen0").read_bytes()
        width, height = np.frombuffer(dump, ">u4", 6)[4:].tolist()
        pixels = np.frombuffer(dump[-4 * width * height :], np.uint8)
        return pixels.reshape(height, width, 4)[..., 2::-1]


def play(script: str, scenario: str, folder: str) -> None:
    window = Window(Path(folder))
    sys.path.append(str(Path(script).parent))
    steps = runpy.run_path(script)[scenario](window)

    def advance() -> float | None:
        try:
            with window.context():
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
