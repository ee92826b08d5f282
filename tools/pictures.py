"""Makes the pictures in docs/images: screenshots from a real window, and the README's animation."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from executable import ROOT, Blender
from mathutils import Matrix, Vector
from picture_renders import RENDERS
from PIL import Image
from shield_cast import api
from shield_cast.demo import build_showcase, build_stage, render_picture
from shield_cast.demo.character import build_character
from shield_cast.scene.common.choices import Preset

IMAGES = ROOT / "docs" / "images"
SCREENSHOTS = ("first_fight", "place_tool", "solver", "impacts")

_FRAME_STEP = 2


def main(names: list[str]) -> int:
    names = names or ["presets", *SCREENSHOTS, *RENDERS, "animation"]
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as folder:
        if "presets" in names:
            render_presets(Path(folder))
        if wanted := [name for name in names if name in SCREENSHOTS]:
            take_screenshots(Path(folder), wanted)
        for name in RENDERS.keys() & names:
            stills = [*RENDERS[name](Path(folder))]
            Image.fromarray(np.hstack(stills)).save(IMAGES / f"{name}.webp", quality=85)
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


def render_presets(folder: Path) -> None:
    """The pictures in the Look panel."""
    for preset in Preset:
        bpy.ops.wm.read_homefile(use_empty=True)
        scene = bpy.context.scene
        build_stage(scene).hide_render = True
        rig = build_character(scene.collection)
        rig.animation_data_clear()
        rig.children[0].hide_render = True
        (shield,) = api.add_shields(rig, hands="LEFT").results
        api.apply_preset(preset)
        pose = shield.matrix_world.copy()
        gun = api.Source(origin=(pose @ Vector((5, 3, 6)))[:])
        (impact, *_) = api.add_volley(rig, guns=gun, count=1, frame_end=30, sparks=25).impacts
        api.add_bloom()
        scene.frame_set(round(impact.frame) + 3)
        scene.camera.matrix_world = pose.normalized() @ Matrix.Translation((0, 0, 1.1))
        scene.render.resolution_x = scene.render.resolution_y = 128
        render_picture(scene, str(folder / "preset.png"), samples=32)
        Image.open(folder / "preset.png").convert("RGB").save(
            ROOT / "ui" / "presets" / f"{preset.lower()}.png"
        )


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
