"""Builds the showcase's set: a lit platform in a round hall, and the drones that attack it."""

import math
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ..scene.common.arrays import Triple
from ..scene.common.compat import ensure_node_tree
from .models import ROUND, Shell, build_model, loft, loft_ball, loft_box
from .stage import add_glossy_material, add_glowing_material, add_object, add_sun, point_z_along

_FLOOR_HEIGHT = -0.16
_HALL_RADIUS = 8.0
_BAYS = 20


def build_arena(scene: Any, radius: float = 1.5) -> None:
    """Add the set, its lights and a camera. The top of the platform, of this radius, is at 0."""
    materials = {
        "Floor": add_glossy_material("Floor", (0.025, 0.035, 0.055), 0.55),
        "Deck": add_glossy_material("Deck", (0.06, 0.075, 0.105), 0.5),
        "Wall": add_glossy_material("Wall", (0.04, 0.06, 0.1), 0.7),
        "Strip": add_glowing_material("Strip", (1.0, 0.42, 0.1), 1.3),
        "Window": add_glowing_material("Window", (0.07, 0.17, 0.42), 0.22),
    }
    parts = {"Floor": _list_tiles(), "Platform": _list_platform(radius), "Wall": _list_bays()}
    for name, shells in parts.items():
        scene.collection.objects.link(build_model(name, shells, materials))
    _add_lights(scene)

    scene.camera = add_object("Camera", bpy.data.cameras.new("Camera"))
    scene.render.resolution_x = 960
    scene.render.resolution_y = 540
    scene.view_settings.view_transform = "Standard"
    # Light that bounces more often adds little here but grain.
    scene.cycles.diffuse_bounces = 0
    scene.cycles.glossy_bounces = 1
    scene.cycles.sample_clamp_indirect = 2
    scene.cycles.caustics_reflective = False


def _list_tiles() -> list[Shell]:
    ground = loft_box((0, 0, _FLOOR_HEIGHT - 0.08), (9, 9, 0.05))
    shells = [Shell(ground, "Floor")]
    for x in range(-4, 5):
        for y in range(-4, 5):
            tile = loft_box((2 * x, 2 * y, _FLOOR_HEIGHT - 0.04), (0.99, 0.99, 0.04), 0.012)
            shells.append(Shell(tile, "Floor"))
    return shells


def _list_platform(radius: float) -> list[Shell]:
    # The material, and the height and the added radius of each ring.
    discs = (
        ("Deck", ((_FLOOR_HEIGHT, 0.3), (-0.1, 0.3), (-0.08, 0.27))),
        ("Deck", ((-0.08, 0.14), (-0.02, 0.14), (-0.004, 0.11))),
        ("Strip", ((-0.01, 0.025), (-0.002, 0.025))),
        ("Deck", ((-0.01, 0), (0, 0))),
    )
    shells = []
    for material, profile in discs:
        rings = [(0, 0, height, radius + more, radius + more) for height, more in profile]
        shells.append(Shell(loft("Z", rings, ROUND, sides=72), material))
    return shells


def _list_bays() -> list[Shell]:
    """Return the wall. Each of its bays has a pillar with a lamp, and three tall windows."""
    bay = [
        Shell(loft_box((0, 0.3, 2.3), (1.4, 0.1, 2.5)), "Wall"),
        Shell(loft_box((0, 0.05, 0.1), (1.3, 0.25, 0.3), 0.06), "Wall"),
        Shell(loft_box((0, 0.1, 3.3), (1.3, 0.2, 0.16), 0.05), "Wall"),
        Shell(loft_box((1.25, -0.1, 2.3), (0.26, 0.35, 2.5), 0.08), "Wall"),
        Shell(loft_box((1.25, -0.18, 0.2), (0.36, 0.45, 0.4), 0.1), "Wall"),
        Shell(loft_box((1.25, -0.45, 1.05), (0.025, 0.02, 0.2), 0.005), "Strip"),
    ]
    for x in (-0.5, 0, 0.5):
        bay.append(Shell(loft_box((x, 0.2, 1.9), (0.17, 0.03, 1.1), 0.01), "Window"))
    shells = []
    for index in range(_BAYS):
        turn = Matrix.Rotation(index * math.tau / _BAYS, 4, "Z")
        shells += [part.transform(turn @ Matrix.Translation((0, _HALL_RADIUS, 0))) for part in bay]
    return shells


def _add_lights(scene: Any) -> None:
    """Add a warm pool of light on the platform, a cool rim from behind, and a dim blue fill."""
    for name, location, watts, colour in (
        ("Key", (-2.6, -4.2, 5.2), 1650, (1.0, 0.9, 0.78)),
        ("Rim", (3.2, 4.2, 3.8), 1500, (0.4, 0.68, 1.0)),
    ):
        light: Any = bpy.data.lights.new(name, "SPOT")
        light.energy = watts
        light.color = colour
        light.spot_size = 1.1
        light.spot_blend = 0.8
        light.shadow_soft_size = 0.4
        spot = add_object(name, light)
        spot.location = location
        spot.rotation_euler = point_z_along((location[0], location[1], location[2] - 0.9))
    add_sun("Fill", strength=0.9, direction=(0.55, 0.2, -1), colour=(0.45, 0.65, 1.0))
    world: Any = bpy.data.worlds.new("Night")
    scene.world = world
    nodes = ensure_node_tree(world).nodes
    sky: Any = next(node for node in nodes if node.type == "BACKGROUND")
    sky.inputs["Color"].default_value = (0.04, 0.07, 0.14, 1)


def add_drone(name: str, location: Triple, size: float = 1) -> Object:
    """Add a winged gun that points along its -Y, and return it."""
    materials = {
        "Hull": add_glossy_material("Hull", (0.2, 0.21, 0.24), 0.35, metal=0.3),
        "Fin": add_glossy_material("Fin", (0.45, 0.02, 0.02), 0.35),
        "Eye": add_glowing_material("Eye", (1.0, 0.1, 0.03), 5),
    }
    barrel = [(0, -0.26, 0, 0.05, 0.05), (0, -0.2, 0, 0.055, 0.055), (0, -0.1, 0, 0.1, 0.09)]
    band = [(0, -0.05, 0, 0.16, 0.132), (0, -0.03, 0, 0.164, 0.136)]
    shells = [
        Shell(loft_ball((0, 0.02, 0), (0.16, 0.21, 0.13), 2.4), "Hull"),
        Shell(loft("Y", barrel, ROUND), "Hull"),
        Shell(loft("Y", band, 2.4), "Eye"),
        Shell(loft_ball((0, -0.26, 0), (0.038, 0.025, 0.038)), "Eye"),
    ]
    fin = loft(
        "Z",
        [(0, 0.07, 0.1, 0.025, 0.1), (0, 0.14, 0.24, 0.014, 0.075), (0, 0.27, 0.34, 0.005, 0.025)],
    )
    for angle in (0, 2.0, -2.0):
        shells.append(Shell(fin, "Fin").transform(Matrix.Rotation(angle, 4, "Y")))
    drone = build_model(name, [part.transform(Matrix.Scale(size, 4)) for part in shells], materials)
    bpy.context.scene.collection.objects.link(drone)
    drone.location = location
    drone.rotation_euler.z = math.atan2(-location[0], location[1])
    return drone
