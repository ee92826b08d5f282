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
from shield_cast.demo import render_picture
from shield_cast.demo.arena import add_drone, build_arena
from shield_cast.demo.fighter import build_fighter
from shield_cast.demo.models import ROUND, Shell, build_model, loft
from shield_cast.demo.stage import add_glossy_material, add_glowing_material, add_plain_material

Pictures = list[np.ndarray]
"""Each is (height, width, 3) bytes, with the top row first."""


_CAMERA_TARGET = Vector((0.1, -0.3, 0.9))
_CAMERA_OFFSET = Vector((-1.0, -3.9, 0.55))
_GUNS = (api.Source(origin=(3.8, -5, 1.6)), api.Source(origin=(-5, -3.8, 1.3)))
"""One is to the fighter's left and one to its right, where the camera sees each shot fly."""


def _start_scene(camera_distance: float = 1, platform_radius: float = 1.5) -> None:
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.frame_end = 72
    build_arena(bpy.context.scene, platform_radius)
    _aim_camera(_CAMERA_TARGET + _CAMERA_OFFSET * camera_distance, _CAMERA_TARGET, lens=46)
    api.add_bloom()


def _add_bare_fighter() -> Any:
    rig = build_fighter(bpy.context.scene.collection)
    bpy.context.scene.frame_set(1)
    return rig


def _add_fighter(x: float = 0, y: float = 0, heading: float = 0) -> Any:
    """Add a fighter with shields, and return its rig. `heading` is in radians."""
    rig = _add_bare_fighter()
    rig.parent = scenes.link("Place", location=(x, y, 0), rotation_euler=(0, 0, heading))
    api.add_shields(rig)
    return rig


def _add_fighter_in_dome() -> Any:
    rig = _add_bare_fighter()
    dome = api.add_sphere(rig, margin=0.35, whole_clip=True, follow=False)
    api.show_field(dome, dome=True, look=api.Look(colour=(0.1, 0.9, 0.65), glow=0.7))
    return rig


def _fire_one_shot(rig: Any, gun: api.Source, point: Any, **note: Any) -> float:
    """Fire a guarded shot at a point, give it a note, and return the frame on which it arrives."""
    volley = api.add_volley(rig, guns=gun, count=0, guard=True, speed=12).shots
    bpy.context.scene.frame_set(20)
    api.shoot_here(volley, rig.children[0], point)
    (shot,) = api.shots_of(volley)
    api.edit_shot(volley, shot.name, **note)
    return min([shot.frame, *[hit.frame for hit in api.impacts()]])


def _aim_camera(location: Any, target: Any, lens: float) -> None:
    camera = bpy.context.scene.camera
    direction = Vector(target) - Vector(location)
    camera.location = location
    camera.rotation_euler = direction.to_track_quat("-Z", "Y").to_euler()
    camera.data.lens = lens


def _render_frame(folder: Path, frame: float, width: int = 480, height: int = 0) -> np.ndarray:
    scene = bpy.context.scene
    scene.frame_set(round(frame))
    scene.render.resolution_x = width
    scene.render.resolution_y = height or width * 2 // 3
    render_picture(scene, str(folder / "still.png"), samples=8)
    return np.asarray(Image.open(folder / "still.png").convert("RGB"))


def _list_blocked_frames(volley: api.Impacts) -> list[float]:
    """Return the frames on which a shot hits a shield or a force field."""
    return [hit.frame for hit in volley.impacts if hit.kind not in {"BODY", "SCENERY"}]


def render_core(folder: Path) -> Pictures:
    """Render a shield on a cylinder, and then beams that end on the posed mesh."""
    _start_scene(camera_distance=1.12)
    rig = _add_bare_fighter()
    cylinder = api.add_cylinder(rig, margin=0.35)
    api.place_shield(api.Source(rig, "hand.L", "RADIAL"), look=api.Look(curved=True, size=0.7))
    _draw_cylinder(cylinder)
    pictures = [_render_frame(folder, 1, width=600, height=440)]

    _start_scene()
    _aim_camera((-0.2, -4.4, 1.45), (0.5, -0.3, 0.9), lens=46)
    rig = _add_bare_fighter()
    muzzle = Vector((1.2, -1.4, 1.35))
    sources = []
    for name in ("head", "chest", "forearm.R", "thigh.R", "shin.L"):
        direction = rig.pose.bones[name].center - muzzle
        sources.append(api.Source(origin=muzzle[:], direction=direction[:]))
    look = api.Look(spawn="BEAM", colour=(1.0, 0.08, 0.1), size=0.012)
    api.place_on_meshes(sources, objects=[rig], look=look)
    add_drone("Drone", (muzzle + muzzle.xy.normalized().to_3d() * 0.18)[:], size=0.7)
    return [*pictures, _render_frame(folder, 1, width=600, height=440)]


def _draw_cylinder(cylinder: Any) -> None:
    """Add a cage of thin lines in the place of a cylinder, which itself does not render."""
    location = cylinder.matrix_world.translation
    cage = scenes.primitive(
        "cylinder", vertices=24, radius=cylinder["radius"], depth=cylinder["height"]
    )
    cage.location = location
    cage.data.materials.append(add_glowing_material("Cage", (0.25, 0.5, 0.8), 0.5))
    cage.modifiers.new("Wireframe", "WIREFRAME").thickness = 0.007
    cage.visible_shadow = False


def render_shields(folder: Path) -> Pictures:
    """Render a character with a shield at each hand."""
    _start_scene()
    _add_fighter()
    return [_render_frame(folder, 30)]


def render_fight(folder: Path) -> Pictures:
    """Render a shot that strikes a shield."""
    _start_scene()
    volley = api.add_volley(_add_fighter(), guns=_GUNS, count=8, guard=True)
    return [_render_frame(folder, _list_blocked_frames(volley)[4] + 2)]


def render_guard(folder: Path) -> Pictures:
    """Render a low block, for which the knees bend."""
    _start_scene()
    frame = _fire_one_shot(_add_fighter(), _GUNS[0], (0, -0.1, 0.85))
    return [_render_frame(folder, frame + 2, width=720)]


def render_note(folder: Path) -> Pictures:
    """Render one shot that was made big and red, and that both hands take."""
    _start_scene()
    frame = _fire_one_shot(
        _add_fighter(), _GUNS[0], (0, -0.1, 1.05), size=0.05, colour=(1, 0.02, 0.05), defence="BOTH"
    )
    return [_render_frame(folder, frame + 2, width=900)]


def render_defences(folder: Path) -> Pictures:
    """Render each Defence: Left, Right, Both, Dodge and Take It."""
    # The gun, the point that it aims at, and how many frames after the hit the pose is clearest.
    setups = {
        "LEFT": (_GUNS[0], (0, -0.1, 1.3), 2),
        "RIGHT": (_GUNS[1], (0, -0.1, 1.3), 2),
        "BOTH": (_GUNS[0], (0, -0.1, 1.05), 0),
        "DODGE": (api.Source(origin=(-3.5, -5.6, 1.3)), (-0.09, -0.1, 1.31), -1),
        "TAKE": (_GUNS[0], (0, -0.1, 1.2), 3),
    }
    pictures = []
    for defence, (gun, point, delay) in setups.items():
        _start_scene(camera_distance=0.72)
        frame = _fire_one_shot(_add_fighter(), gun, point, defence=defence, size=0.025)
        pictures.append(_render_frame(folder, frame + delay, width=340, height=340))
    return pictures


def _add_round_shield() -> Any:
    materials = {
        "Wood": add_plain_material("Wood", (0.3, 0.14, 0.05)),
        "Paint": add_plain_material("Paint", (0.03, 0.16, 0.3)),
        "Iron": add_glossy_material("Iron", (0.45, 0.45, 0.48), 0.35, metal=0.6),
    }
    # The material, and the height and the radius of each ring.
    discs = (
        ("Iron", ((-0.004, 0.33), (0.006, 0.338), (0.02, 0.33), (0.02, 0.3))),
        ("Wood", ((-0.008, 0.31), (0.022, 0.31), (0.042, 0.2))),
        ("Paint", ((0.04, 0.2), (0.043, 0.2), (0.054, 0.08))),
        ("Iron", ((0.05, 0.08), (0.075, 0.068), (0.092, 0.042), (0.1, 0.01))),
    )
    shells = []
    for material, profile in discs:
        rings = [(0, 0, height, radius, radius) for height, radius in profile]
        shells.append(Shell(loft("Z", rings, ROUND, sides=48), material))
    prop = build_model("Round Shield", shells, materials)
    bpy.context.scene.collection.objects.link(prop)
    return prop


def render_arrows(folder: Path) -> Pictures:
    """Render a strapped shield with arrows in it, as one more strikes."""
    _start_scene()
    _aim_camera((-0.3, -3.9, 1.4), (0.35, -0.3, 0.92), lens=46)
    rig = _add_bare_fighter()
    api.strap_shield(rig, _add_round_shield())
    volley = api.add_volley(rig, guns=_GUNS[0], count=7, ammunition="ARROW", guard=True)
    return [_render_frame(folder, _list_blocked_frames(volley)[-1] + 1, width=900)]


def render_squad(folder: Path) -> Pictures:
    """Render five characters under fire from a drone."""
    _start_scene(platform_radius=4)
    rigs = [_add_fighter(1.4 * step, 0.9 * abs(step) - 0.5) for step in range(-2, 3)]
    _aim_camera((-1.2, -6.4, 1.9), (-0.15, 0.4, 0.8), lens=35)
    drone = add_drone("Drone", (2.5, -6, 1.6))
    volley = api.add_volley(rigs, guns=drone, count=20, miss_share=0.3, guard=True)
    return [_render_frame(folder, _list_blocked_frames(volley)[-3] + 1, width=900, height=450)]


def render_duel(folder: Path) -> Pictures:
    """Render two characters who fire at each other."""
    _start_scene(platform_radius=3.2)
    left = _add_fighter(-2.2, 0, np.pi / 2)
    right = _add_fighter(2.2, 0, -np.pi / 2)
    _aim_camera((0.6, -6.5, 1.6), (0, 0, 0.95), lens=38)
    api.apply_preset("MAGIC", api.add_shields(left).results)
    api.add_volley(right, guns=left, count=8, at="BODY", guard=True, seed=0)
    volley = api.add_volley(left, guns=right, count=8, at="BODY", guard=True, seed=1)
    return [_render_frame(folder, _list_blocked_frames(volley)[3] + 1, width=900, height=420)]


def render_looks(folder: Path) -> Pictures:
    """Render the same hit with each preset."""
    pictures = []
    for preset in ("ENERGY", "MAGIC", "HARD_LIGHT"):
        _start_scene()
        rig = _add_fighter()
        api.apply_preset(preset)
        frame = _fire_one_shot(rig, api.Source(origin=(2, -6, 1.4)), (0, -0.1, 1.2))
        pictures.append(_render_frame(folder, frame + 3))
    return pictures


def _render_car_in_field(folder: Path, shape: str) -> np.ndarray:
    _start_scene(platform_radius=3.2)
    _aim_camera((-1.6, -6.9, 2.4), (0, 0, 0.8), lens=34)
    body, *wheels = fights.car()
    body.rotation_euler.z = 0.8
    body.data.materials.append(add_plain_material("Paint", (0.4, 0.03, 0.02)))
    for wheel in wheels:
        wheel.data.materials.append(add_plain_material("Tyre", (0.01, 0.01, 0.01)))
    api.add_force_field(body, shape=shape)
    volley = api.add_volley(body, guns=_GUNS, count=4)
    return _render_frame(folder, _list_blocked_frames(volley)[1] + 3)


def render_hull(folder: Path) -> Pictures:
    """Render a force field that hugs a car."""
    return [_render_car_in_field(folder, "HULL")]


def render_fields(folder: Path) -> Pictures:
    """Render the car in each shape of force field."""
    return [_render_car_in_field(folder, shape) for shape in ("SPHERE", "ELLIPSOID", "HULL")]


def render_beam(folder: Path) -> Pictures:
    """Render a beam that a dome stops."""
    _start_scene(camera_distance=1.55)
    source = api.Source(origin=(3.6, -2.6, 2.6), direction=(-3.6, 2.6, -1.6))
    look = api.Look(spawn="BEAM", colour=(1.0, 0.08, 0.1))
    api.place_on_meshes(source, objects=[_add_fighter_in_dome()], look=look)
    return [_render_frame(folder, 10)]


def _render_breaking_dome(folder: Path, frames_after_break: list[int]) -> Pictures:
    """Render a dome that holds until the last shot, at these offsets from the frame of that hit."""
    _start_scene(camera_distance=1.55)
    volley = api.add_volley(_add_fighter_in_dome(), guns=_GUNS, count=9, seed=3, frame_end=50)
    break_frame = _list_blocked_frames(volley)[-1]
    api.break_here(next(hit for hit in volley.impacts if hit.frame == break_frame))
    return [_render_frame(folder, break_frame + offset) for offset in frames_after_break]


def render_shatter(folder: Path) -> Pictures:
    """Render a dome that flies apart."""
    return _render_breaking_dome(folder, [7])


def render_wear(folder: Path) -> Pictures:
    """Render a dome that is worn, then cracked, and then broken."""
    return _render_breaking_dome(folder, [-25, -4, 7])


RENDERS = {
    "core": render_core,
    "shields": render_shields,
    "fight": render_fight,
    "guard": render_guard,
    "note": render_note,
    "defences": render_defences,
    "arrows": render_arrows,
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
