"""A real Blender executable, with the built zip installed in a profile of its own."""

import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ZIP = ROOT / "build" / "shield_cast.zip"
SCREEN = 1400, 900

_QUIET_START = """
import bpy
bpy.context.preferences.view.show_splash = False
bpy.context.preferences.view.smooth_view = 0
bpy.context.preferences.system.viewport_aa = "FXAA"
bpy.ops.wm.save_userpref()
"""


class Blender:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.run("-c", "extension", "install-file", "-r", "user_default", "-e", ZIP, check=True)
        self.run("-b", "--python-expr", _QUIET_START, check=True)

    def run(
        self, *arguments: object, before: tuple[str, ...] = (), check: bool = False
    ) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [*before, os.environ.get("BLENDER", "blender"), *map(str, arguments)],
            env=os.environ | {"BLENDER_USER_RESOURCES": str(self.folder / "profile")},
            cwd=ROOT,
            capture_output=True,
            text=True,
            timeout=300,
            check=check,
        )

    def play(self, script: Path, scenario: str) -> subprocess.CompletedProcess[str]:
        """Runs a scenario of `script` in a window on a virtual screen. See window.py."""
        width, height = SCREEN
        screen = f"-screen 0 {width}x{height}x24 -fbdir {self.folder}"
        return self.run(
            *("-p", 0, 0, width, height, "--enable-event-simulate"),
            *("--python", ROOT / "tools" / "window.py", "--", script, scenario, self.folder),
            # Two that start at once would pick the same free number.
            before=("xvfb-run", "-n", str(os.getpid()), "-a", "-s", screen),
        )
