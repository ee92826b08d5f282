"""The manual's renders. Each function returns the pictures that stand side by side in one file."""

from pathlib import Path
from typing import Any

import bpy
import fights
import numpy as np
import scenes
from mathutils import Vector
from PIL import Image
from shield_cast import api
from shield_cast.demo import add_plain_material, build_stage, render_picture
from shield_cast.demo.character import build_character

Pictures = list[np.ndarray]
"""Each is (height, width, 3) bytes, with the top row first."""


def _start_scene(camera_distance: float = 1) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 72
    build_stage(bpy.context.scene, camera_distance)
    api.add_bloom()


def _add_mannequin() -> Any:
    rig = build_character(bpy.context.scene.collection)
    rig.children[0].data.materials.append(add_plain_material("Guard", (0.6, 0.55, 0.48)))
    return rig


def _add_fighter(x: float = 0, y: float = 0, heading: float = 0) -> Any:
    """Add a mannequin with shields, and return its rig. `heading` is in radians."""
    rig = _add_mannequin()
    rig.parent = scenes.link("Place", location=(x, y, 0), rotation_euler=(0, 0, heading))
    api.add_shields(rig)
    return rig


def _add_mannequin_in_dome() -> Any:
    rig = _add_mannequin()
    dome = api.add_sphere(rig, margin=0.45, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    return rig


def _aim_camera(location: tuple[float, ...], target: tuple[float, ...], lens: float) -> None:
    camera = bpy.context.scene.camera
    direction = Vector(target) - Vector(location)
    camera.location = location
    camera.rotation_euler = direction.to_track_quat("-Z", "Y").to_euler()
    camera.data.lens = lens


def _render_frame(folder: Path, frame: float, width: int = 480) -> np.ndarray:
    scene = bpy.context.scene
    scene.frame_set(round(frame))
    scene.render.resolution_x = width
    scene.render.resolution_y = width * 2 // 3
    render_picture(scene, str(folder / "still.png"), samples=24)
    return np.asarray(Image.open(folder / "still.png").convert("RGB"))


def _list_blocked_frames(volley: api.Impacts) -> list[float]:
    """Return the frames on which a shot hits a shield or a force field."""
    return [hit.frame for hit in volley.impacts if hit.kind not in {"BODY", "SCENERY"}]


def render_shields(folder: Path) -> Pictures:
    """Render a character with a shield at each hand."""
    _start_scene()
    _add_fighter()
    return [_render_frame(folder, 30)]


def render_fight(folder: Path) -> Pictures:
    """Render a shot that strikes a shield."""
    _start_scene()
    volley = api.add_volley(_add_fighter())
    return [_render_frame(folder, _list_blocked_frames(volley)[6] + 2)]


def render_guard(folder: Path) -> Pictures:
    """Render an arm that blocks a shot."""
    _start_scene()
    volley = api.add_volley(_add_fighter(), count=6, at="BODY", guard=True)
    return [_render_frame(folder, _list_blocked_frames(volley)[2] + 2, width=720)]


def render_note(folder: Path) -> Pictures:
    """Render one shot that was made big and red."""
    _start_scene()
    volley = api.add_volley(_add_fighter(), count=6, at="BODY", guard=True)
    shot = api.shots_of(volley.shots)[2]
    api.edit_shot(volley.shots, shot.name, size=0.05, colour=(1, 0.02, 0.05))
    return [_render_frame(folder, shot.frame + 1, width=900)]


def render_squad(folder: Path) -> Pictures:
    """Render five characters between three walls, under fire from a turret."""
    _start_scene()
    rigs = [_add_fighter(1.2 * step, 0.9 * abs(step)) for step in range(-2, 3)]
    for centre, half_size in (((-3.7, 0), (0.1, 9)), ((3.7, 0), (0.1, 9)), ((0, 4), (4, 0.1))):
        wall = scenes.cube(location=(*centre, 1.4), scale=(*half_size, 1.4))
        wall.data.materials.append(add_plain_material("Wall", (0.35, 0.35, 0.38)))
    _aim_camera((2.9, -5.5, 1.7), (-0.3, 0.8, 1.2), lens=32)
    turret = scenes.cube(location=(-1, -7, 1.4), scale=(0.2, 0.4, 0.2))
    volley = api.add_volley(rigs, guns=turret, miss_share=0.3, body_share=0.7, guard=True)
    return [_render_frame(folder, _list_blocked_frames(volley)[-3] + 1, width=720)]


def render_duel(folder: Path) -> Pictures:
    """Render two characters who fire at each other."""
    _start_scene()
    left = _add_fighter(-2.2, 0, np.pi / 2)
    right = _add_fighter(2.2, 0, -np.pi / 2)
    _aim_camera((0.6, -7, 1.6), (0, 0, 1.1), lens=38)
    api.apply_preset("MAGIC", api.add_shields(left).results)
    api.add_volley(right, guns=left, count=8, at="BODY", guard=True, seed=0)
    volley = api.add_volley(left, guns=right, count=8, at="BODY", guard=True, seed=1)
    return [_render_frame(folder, _list_blocked_frames(volley)[3] + 1, width=720)]


def render_looks(folder: Path) -> Pictures:
    """Render the same hit with each preset."""
    pictures = []
    for preset in ("ENERGY", "MAGIC", "HARD_LIGHT"):
        _start_scene()
        rig = _add_fighter()
        api.apply_preset(preset)
        volley = api.add_volley(rig, count=8)
        pictures.append(_render_frame(folder, _list_blocked_frames(volley)[2] + 2))
    return pictures


def _render_car_in_field(folder: Path, shape: str) -> np.ndarray:
    _start_scene(camera_distance=2.2)
    body, *wheels = fights.car()
    body.rotation_euler.z = -1.0
    body.data.materials.append(add_plain_material("Paint", (0.25, 0.02, 0.02)))
    for wheel in wheels:
        wheel.data.materials.append(add_plain_material("Tyre", (0.01, 0.01, 0.01)))
    api.add_force_field(body, shape=shape)
    volley = api.add_volley(body, count=4)
    return _render_frame(folder, _list_blocked_frames(volley)[1] + 3)


def render_hull(folder: Path) -> Pictures:
    """Render a force field that hugs a car."""
    return [_render_car_in_field(folder, "HULL")]


def render_fields(folder: Path) -> Pictures:
    """Render the car in each shape of force field."""
    return [_render_car_in_field(folder, shape) for shape in ("SPHERE", "ELLIPSOID", "HULL")]


def render_beam(folder: Path) -> Pictures:
    """Render a beam that a dome stops."""
    _start_scene(camera_distance=1.3)
    source = api.Source(origin=(-3.6, -2.6, 2.6), direction=(3.6, 2.6, -1.4))
    look = api.Look(spawn="BEAM", colour=(1.0, 0.08, 0.1))
    api.place_on_meshes(source, objects=[_add_mannequin_in_dome()], look=look)
    return [_render_frame(folder, 10)]


def _render_breaking_dome(folder: Path, frames_after_break: list[int]) -> Pictures:
    """Render a dome that holds until the last shot, at these offsets from the frame of that hit."""
    _start_scene(camera_distance=1.3)
    volley = api.add_volley(_add_mannequin_in_dome(), count=9, seed=3, frame_end=50)
    break_frame = _list_blocked_frames(volley)[-1]
    api.break_here(next(hit for hit in volley.impacts if hit.frame == break_frame))
    return [_render_frame(folder, break_frame + offset) for offset in frames_after_break]


def render_shatter(folder: Path) -> Pictures:
    """Render a dome that flies apart."""
    return _render_breaking_dome(folder, [4])


def render_wear(folder: Path) -> Pictures:
    """Render a dome that is worn, then cracked, and then broken."""
    return _render_breaking_dome(folder, [-25, -4, 4])


RENDERS = {
    "shields": render_shields,
    "fight": render_fight,
    "guard": render_guard,
    "note": render_note,
    "squad": render_squad,
    "duel": render_duel,
    "looks": render_looks,
    "hull": render_hull,
    "fields": render_fields,
    "beam": render_beam,
    "shatter": render_shatter,
    "wear": render_wear,
}
"""Maps the name of each file in docs/images to the function that renders it."""
