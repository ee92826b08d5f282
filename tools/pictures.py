"""Makes the manual's pictures: screenshots, renders, the README's animation and the presets."""

import tempfile
from pathlib import Path

import bpy
import numpy as np
from executable import ROOT, Blender
from mathutils import Matrix, Vector
from picture_renders import RENDERS
from PIL import Image
from shield_cast import api
from shield_cast.demo import build_showcase, render_picture
from shield_cast.demo.character import build_character
from shield_cast.demo.stage import build_stage
from shield_cast.scene.common.choices import Preset

IMAGES = ROOT / "docs" / "images"
SCREENSHOTS = ("place", "raycast", "first_fight", "place_tool", "impacts")


def main(names: list[str]) -> int:
    """Make the named pictures, or all of them, and return the exit status."""
    names = names or ["presets", *SCREENSHOTS, *RENDERS, "animation"]
    IMAGES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "presets" in names:
            for preset in Preset:
                render_preset(folder, preset)
        scenarios = [name for name in names if name in SCREENSHOTS]
        if scenarios:
            take_screenshots(folder, scenarios)
        for name, render in RENDERS.items():
            if name in names:
                side_by_side = np.hstack(render(folder))
                Image.fromarray(side_by_side).save(IMAGES / f"{name}.webp", quality=90)
        if "animation" in names:
            render_animation(folder)
    return 0


def take_screenshots(folder: Path, scenarios: list[str]) -> None:
    """Play these scenarios of picture_scenarios.py in a real window, and save their pictures."""
    blender = Blender(folder)
    for scenario in scenarios:
        process = blender.play(ROOT / "tools" / "picture_scenarios.py", scenario)
        if process.returncode:
            raise SystemExit(process.stdout + process.stderr)
    for path in folder.glob("*.npy"):
        Image.fromarray(np.load(path)).save(IMAGES / f"{path.stem}.webp", quality=88)


def render_preset(folder: Path, preset: Preset) -> None:
    """Render a preset's picture for the Look panel: one shield, just after a hit."""
    bpy.ops.wm.read_homefile(use_empty=True)
    scene = bpy.context.scene
    floor = build_stage(scene)
    floor.hide_render = True
    rig = build_character(scene.collection)
    rig.animation_data_clear()
    rig.children[0].hide_render = True

    (shield,) = api.add_shields(rig, hands="LEFT").results
    api.apply_preset(preset)
    shield_matrix = shield.matrix_world.copy()
    gun = api.Source(origin=tuple(shield_matrix @ Vector((5, 3, 6))))
    volley = api.add_volley(rig, guns=gun, count=1, frame_end=30, sparks=25)
    api.add_bloom()

    scene.frame_set(round(volley.impacts[0].frame) + 3)
    scene.camera.matrix_world = shield_matrix.normalized() @ Matrix.Translation((0, 0, 1.1))
    scene.render.resolution_x = 128
    scene.render.resolution_y = 128
    render_picture(scene, str(folder / "preset.png"), samples=32)
    picture = Image.open(folder / "preset.png").convert("RGB")
    picture.save(ROOT / "ui" / "presets" / f"{preset.lower()}.png")


def render_animation(folder: Path) -> None:
    """Render the showcase as the README's animation. WebP has all the colours that a GIF lacks."""
    scene = build_showcase()
    scene.render.resolution_x = 720
    scene.render.resolution_y = 405
    scene.render.use_persistent_data = True
    scene.cycles.denoising_prefilter = "FAST"
    pictures = []
    for frame in range(scene.frame_start, scene.frame_end + 1):
        scene.frame_set(frame)
        path = folder / f"frame-{frame}.png"
        render_picture(scene, str(path), samples=8)
        pictures.append(Image.open(path).convert("RGB"))
    save_animation(pictures, scene.render.fps)


def save_animation(pictures: list[Image.Image], fps: float) -> None:
    """Save the README's animation, which loops."""
    first, *others = pictures
    first.save(
        IMAGES / "demo.webp",
        save_all=True,
        append_images=others,
        duration=round(1000 / fps),
        quality=88,
        method=6,
        # A frame that is stored as changes to the one before keeps faint trails of it.
        kmax=1,
    )
