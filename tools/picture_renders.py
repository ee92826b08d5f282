"""The manual's renders. Each gives the pictures that stand side by side in one file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import fights
import numpy as np
from PIL import Image
from shield_cast import api
from shield_cast.demo import build_showcase, build_stage, plain_material, render_picture
from shield_cast.demo.character import build_character

Stills = Iterator[np.ndarray]


def _stage(distance: float = 1) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 72
    build_stage(bpy.context.scene, distance)
    api.add_bloom()


def _fighter() -> Any:
    _stage()
    rig = build_character(bpy.context.scene.collection)
    rig.children[0].data.materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    api.add_shields(rig)
    return rig


def _still(folder: Path, frame: float, width: int = 480) -> np.ndarray:
    scene = bpy.context.scene
    scene.frame_set(round(frame))
    scene.render.resolution_x, scene.render.resolution_y = width, width * 2 // 3
    render_picture(scene, str(folder / "still.png"), samples=24)
    return np.asarray(Image.open(folder / "still.png").convert("RGB"))


def _on_shields(found: api.Impacts) -> list[float]:
    return [hit.frame for hit in found.impacts if hit.kind not in {"BODY", "SCENERY"}]


def shields(folder: Path) -> Stills:
    _fighter()
    yield _still(folder, 30)


def fight(folder: Path) -> Stills:
    yield _still(folder, _on_shields(api.add_volley(_fighter()))[6] + 2, 900)


def guard(folder: Path) -> Stills:
    volley = api.add_volley(_fighter(), count=6, at="BODY", guard=True)
    yield _still(folder, _on_shields(volley)[2] + 2, 720)


def looks(folder: Path) -> Stills:
    for preset in ("ENERGY", "MAGIC", "HARD_LIGHT"):
        rig = _fighter()
        api.apply_preset(preset)
        yield _still(folder, _on_shields(api.add_volley(rig, count=8))[2] + 2)


def hull(folder: Path, shape: str = "HULL") -> Stills:
    _stage(2.2)
    body, *wheels = fights.car()
    body.rotation_euler.z = -1.0
    body.data.materials.append(plain_material("Paint", (0.25, 0.02, 0.02)))
    for wheel in wheels:
        wheel.data.materials.append(plain_material("Tyre", (0.01, 0.01, 0.01)))
    api.add_force_field(body, shape=shape)
    yield _still(folder, _on_shields(api.add_volley(body, count=4))[1] + 3)


def fields(folder: Path) -> Stills:
    for shape in ("SPHERE", "ELLIPSOID", "HULL"):
        yield from hull(folder, shape)


def beam(folder: Path) -> Stills:
    build_showcase()
    yield _still(folder, 47)


def shatter(folder: Path, frames: tuple[int, ...] = (72,)) -> Stills:
    build_showcase()
    yield from (_still(folder, frame) for frame in frames)


def wear(folder: Path) -> Stills:
    return shatter(folder, (58, 65, 72))


RENDERS = {
    each.__name__: each
    for each in (shields, fight, guard, looks, hull, fields, beam, shatter, wear)
}
