"""The manual's renders. Each gives the pictures that stand side by side in one file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bpy
import fights
import numpy as np
import scenes
from mathutils import Vector
from PIL import Image
from shield_cast import api
from shield_cast.demo import build_stage, plain_material, render_picture
from shield_cast.demo.character import build_character

Stills = Iterator[np.ndarray]


def _stage(distance: float = 1) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 72
    build_stage(bpy.context.scene, distance)
    api.add_bloom()


def _mannequin() -> Any:
    rig = build_character(bpy.context.scene.collection)
    rig.children[0].data.materials.append(plain_material("Guard", (0.6, 0.55, 0.48)))
    return rig


def _character(x: float = 0, y: float = 0, heading: float = 0) -> Any:
    rig = _mannequin()
    rig.parent = scenes.link("Place", location=(x, y, 0), rotation_euler=(0, 0, heading))
    api.add_shields(rig)
    return rig


def _fighter() -> Any:
    _stage()
    return _character()


def _look_from(place: tuple[float, ...], at: tuple[float, ...], lens: float) -> None:
    camera = bpy.context.scene.camera
    camera.location = place
    camera.rotation_euler = (Vector(at) - Vector(place)).to_track_quat("-Z", "Y").to_euler()
    camera.data.lens = lens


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
    yield _still(folder, _on_shields(api.add_volley(_fighter()))[6] + 2)


def guard(folder: Path) -> Stills:
    volley = api.add_volley(_fighter(), count=6, at="BODY", guard=True)
    yield _still(folder, _on_shields(volley)[2] + 2, 720)


def note(folder: Path) -> Stills:
    volley = api.add_volley(_fighter(), count=6, at="BODY", guard=True)
    shot = api.shots_of(volley.shots)[2]
    api.edit_shot(volley.shots, shot.name, size=0.05, colour=(1, 0.02, 0.05))
    yield _still(folder, shot.frame + 1, 900)


def squad(folder: Path) -> Stills:
    _stage()
    rigs = [_character(1.2 * place, 0.9 * abs(place)) for place in range(-2, 3)]
    for place, size in (((-3.7, 0), (0.1, 9)), ((3.7, 0), (0.1, 9)), ((0, 4), (4, 0.1))):
        wall = scenes.cube(location=(*place, 1.4), scale=(*size, 1.4))
        wall.data.materials.append(plain_material("Wall", (0.35, 0.35, 0.38)))
    _look_from((2.9, -5.5, 1.7), (-0.3, 0.8, 1.2), 32)
    turret = scenes.cube(location=(-1, -7, 1.4), scale=(0.2, 0.4, 0.2))
    volley = api.add_volley(rigs, guns=turret, miss_share=0.3, body_share=0.7, guard=True)
    yield _still(folder, _on_shields(volley)[-3] + 1, 720)


def duel(folder: Path) -> Stills:
    _stage()
    rigs = [_character(-2.2, 0, np.pi / 2), _character(2.2, 0, -np.pi / 2)]
    _look_from((0.6, -7, 1.6), (0, 0, 1.1), 38)
    api.apply_preset("MAGIC", api.add_shields(rigs[0]).results)
    for seed, (own, other) in enumerate((rigs, rigs[::-1])):
        volley = api.add_volley(other, guns=own, count=8, at="BODY", guard=True, seed=seed)
    yield _still(folder, _on_shields(volley)[3] + 1, 720)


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


def _dome() -> Any:
    """It holds until the last shot."""
    _stage(1.3)
    rig = _mannequin()
    dome = api.add_sphere(rig, margin=0.45, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    return rig


def beam(folder: Path) -> Stills:
    source = api.Source(origin=(-3.6, -2.6, 2.6), direction=(3.6, 2.6, -1.4))
    look = api.Look(spawn="BEAM", colour=(1.0, 0.08, 0.1))
    api.place_on_meshes(source, objects=[_dome()], look=look)
    yield _still(folder, 10)


def shatter(folder: Path, offsets: tuple[int, ...] = (4,)) -> Stills:
    frames = _on_shields(volley := api.add_volley(_dome(), count=9, seed=3, frame_end=50))
    api.break_here(next(hit for hit in volley.impacts if hit.frame == frames[-1]))
    yield from (_still(folder, frames[-1] + offset) for offset in offsets)


def wear(folder: Path) -> Stills:
    return shatter(folder, (-25, -4, 4))


RENDERS = {
    each.__name__: each
    for each in (shields, fight, guard, note, squad, duel, looks, hull, fields, beam, shatter, wear)
}
