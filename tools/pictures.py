"""Makes the pictures in docs/images: screenshots from a real window, and the README's animation."""

import tempfile
from pathlib import Path

import numpy as np
from executable import ROOT, Blender
from PIL import Image
from shield_cast.demo.showcase import build_showcase
from shield_cast.demo.stage import render_picture

IMAGES = ROOT / "docs" / "images"
SCREENSHOTS = ("first_shield", "place_tool", "solver", "impacts")

_FRAME_STEP = 2


def main(names: list[str]) -> int:
    names = names or [*SCREENSHOTS, "animation"]
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        if wanted := [name for name in names if name in SCREENSHOTS]:
            take_screenshots(Path(folder), wanted)
        if "animation" in names:
            render_animation(Path(folder))
    return 0


def take_screenshots(folder: Path, names: list[str]) -> None:
    blender = Blender(folder)
    for name in names:
        done = blender.play(ROOT / "tools" / "picture_scenarios.py", name)
        if done.returncode:
            raise SystemExit(done.stdout + done.stderr)
    for array in folder.glob("*.npy"):
        Image.fromarray(np.load(array)).save(IMAGES / f"{array.stem}.webp", quality=88)


def render_animation(folder: Path) -> None:
    scene = build_showcase()
    scene.render.resolution_percentage, scene.render.dither_intensity = 50, 0
    frames = []
    for frame in range(scene.frame_start, scene.frame_end + 1, _FRAME_STEP):
        scene.frame_set(frame)
        render_picture(scene, str(folder / "frame.png"), samples=12)
        frames.append(Image.open(folder / "frame.png").convert("RGB"))
    # One palette for all frames, so that only what moves is stored again.
    palette = Image.fromarray(np.vstack(frames)).quantize(255, Image.Quantize.FASTOCTREE)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    milliseconds = 1000 * _FRAME_STEP / scene.render.fps
    first.save(
        IMAGES / "demo.gif", save_all=True, append_images=rest, duration=milliseconds, loop=0
    )
