"""Builds the showcase's fighter: the mannequin's kind of body, with fingers and armour."""

from typing import Any

from bpy.types import Collection, Object
from mathutils import Matrix, Vector

from ..scene.common.lookup import get_mesh
from .character import bind_skin, build_rig, build_skin, mirror_left_bones
from .models import BOXY, PADDED, ROUND, Shell, build_model, loft, loft_ball, loft_box
from .stage import add_glossy_material, add_glowing_material
from .stance import animate_stance

# As in character.py. At rest it faces -Y, with its arms out and its palms down.
_BONES = {
    "hips": ("", (0, 0, 0.96), (0, 0, 1.05), 0.105, 0.095),
    "spine": ("hips", (0, 0, 1.05), (0, 0, 1.2), 0.09, 0.095),
    "chest": ("spine", (0, 0, 1.2), (0, 0, 1.42), 0.09, 0.085),
    "neck": ("chest", (0, 0.01, 1.49), (0, 0, 1.59), 0.052, 0.045),
    "head": ("neck", (0, 0, 1.59), (0, 0, 1.72), 0.045, 0.06),
    "shoulder.L": ("chest", (0.04, 0, 1.44), (0.2, 0, 1.44), 0.05, 0.058),
    "upper_arm.L": ("shoulder.L", (0.2, 0, 1.44), (0.48, 0.01, 1.44), 0.056, 0.041),
    "forearm.L": ("upper_arm.L", (0.48, 0.01, 1.44), (0.74, 0, 1.44), 0.042, 0.026),
    "hand.L": ("forearm.L", (0.74, 0, 1.44), (0.83, 0, 1.44), 0.025, 0.012),
    "thigh.L": ("hips", (0.1, 0, 0.93), (0.1, -0.01, 0.51), 0.078, 0.052),
    "shin.L": ("thigh.L", (0.1, -0.01, 0.51), (0.1, 0, 0.09), 0.052, 0.036),
    "foot.L": ("shin.L", (0.1, 0, 0.09), (0.1, -0.13, 0.035), 0.042, 0.02),
}
# Name: the knuckle, the direction and the length.
_FINGERS = {
    "thumb": ((0.768, -0.028, 1.432), (0.6, -0.75, -0.25), 0.108),
    "index": ((0.848, -0.036, 1.44), (1, -0.2, 0), 0.098),
    "middle": ((0.853, -0.012, 1.44), (1, -0.04, 0), 0.108),
    "ring": ((0.849, 0.012, 1.44), (1, 0.12, 0), 0.1),
    "little": ((0.84, 0.035, 1.44), (1, 0.32, 0), 0.08),
}
_FINGER_JOINTS = (0, 0.42, 0.74, 1)
"""Where the joints and the tip lie along a finger."""

# The bone, the material, and the axis, squareness and rings of a shell. ".L" ones are mirrored.
# fmt: off
_PLATES = (
    ("head", "Armour", "Z", 2.3, (
        (0, -0.06, 1.555, 0.022, 0.035), (0, -0.035, 1.58, 0.055, 0.072),
        (0, -0.015, 1.63, 0.078, 0.1), (0, -0.005, 1.69, 0.087, 0.11),
        (0, 0, 1.74, 0.082, 0.108), (0, 0.005, 1.775, 0.064, 0.088),
        (0, 0.01, 1.797, 0.038, 0.055), (0, 0.01, 1.805, 0.008, 0.014))),
    ("head", "Suit", "Z", 2.4, (
        (0, -0.075, 1.615, 0.02, 0.04), (0, -0.048, 1.65, 0.072, 0.076),
        (0, -0.04, 1.69, 0.086, 0.086), (0, -0.038, 1.712, 0.085, 0.086))),
    ("head", "Light", "Z", 2.4, (
        (0, -0.054, 1.672, 0.075, 0.076), (0, -0.05, 1.69, 0.081, 0.08))),
    ("head", "Trim", "Y", PADDED, (
        (0, -0.13, 1.72, 0.008, 0.008), (0, -0.09, 1.75, 0.017, 0.035),
        (0, -0.02, 1.78, 0.018, 0.042), (0, 0.07, 1.78, 0.014, 0.05),
        (0, 0.15, 1.8, 0.005, 0.02))),
    ("head.L", "Trim", "X", ROUND, (
        (0.07, 0.015, 1.67, 0.042, 0.042), (0.096, 0.015, 1.67, 0.036, 0.036),
        (0.102, 0.015, 1.67, 0.022, 0.022))),
    ("chest", "Armour", "Z", PADDED, (
        (0, -0.012, 1.205, 0.1, 0.085), (0, -0.012, 1.22, 0.122, 0.103),
        (0, -0.016, 1.29, 0.156, 0.124), (0, -0.018, 1.36, 0.176, 0.132),
        (0, -0.008, 1.43, 0.172, 0.118), (0, 0.004, 1.48, 0.135, 0.09),
        (0, 0.008, 1.5, 0.085, 0.07))),
    ("chest", "Trim", "Z", ROUND, (
        (0, 0, 1.47, 0.105, 0.098), (0, 0.014, 1.525, 0.082, 0.076),
        (0, 0.014, 1.527, 0.06, 0.055))),
    ("chest", "Suit", "Y", ROUND, (
        (0, -0.158, 1.355, 0.04, 0.04), (0, -0.13, 1.355, 0.056, 0.056))),
    ("chest", "Light", "Y", ROUND, (
        (0, -0.163, 1.355, 0.022, 0.022), (0, -0.15, 1.355, 0.028, 0.028))),
    ("chest", "Trim", "Z", BOXY, (
        (0, 0.1, 1.25, 0.06, 0.03), (0, 0.115, 1.3, 0.09, 0.048),
        (0, 0.11, 1.44, 0.1, 0.048), (0, 0.09, 1.47, 0.08, 0.03))),
    ("spine", "Steel", "Z", PADDED, (
        (0, -0.005, 1.145, 0.104, 0.09), (0, -0.008, 1.2, 0.12, 0.103))),
    ("spine", "Steel", "Z", PADDED, (
        (0, 0, 1.08, 0.102, 0.088), (0, -0.004, 1.135, 0.112, 0.098))),
    ("hips", "Trim", "Z", PADDED, (
        (0, 0, 1.0, 0.15, 0.116), (0, 0, 1.045, 0.138, 0.11), (0, 0, 1.055, 0.12, 0.1))),
    ("hips", "Armour", "Z", PADDED, (
        (0, 0, 0.845, 0.025, 0.06), (0, 0, 0.89, 0.05, 0.1), (0, 0, 0.96, 0.11, 0.113),
        (0, 0, 1.0, 0.143, 0.11))),
    ("upper_arm.L", "Trim", "X", 2.3, (
        (0.15, 0, 1.47, 0.04, 0.03), (0.175, 0, 1.462, 0.07, 0.062),
        (0.225, 0, 1.458, 0.086, 0.076), (0.28, 0, 1.458, 0.08, 0.068),
        (0.325, 0, 1.464, 0.06, 0.048))),
    ("upper_arm.L", "Armour", "X", PADDED, (
        (0.3, 0.003, 1.44, 0.055, 0.054), (0.36, 0.005, 1.44, 0.058, 0.054),
        (0.43, 0.01, 1.44, 0.048, 0.046), (0.44, 0.01, 1.44, 0.04, 0.04))),
    ("forearm.L", "Armour", "X", PADDED, (
        (0.505, 0.014, 1.44, 0.04, 0.042), (0.52, 0.014, 1.44, 0.051, 0.052),
        (0.57, 0.01, 1.44, 0.056, 0.055), (0.69, 0.002, 1.44, 0.04, 0.037),
        (0.725, 0, 1.44, 0.037, 0.033))),
    ("forearm.L", "Light", "X", PADDED, (
        (0.685, 0.002, 1.44, 0.043, 0.04), (0.697, 0.002, 1.44, 0.042, 0.039))),
    ("hand.L", "Armour", "X", 4.0, (
        (0.752, 0, 1.44, 0.028, 0.02), (0.785, 0, 1.44, 0.045, 0.021),
        (0.835, 0, 1.441, 0.05, 0.017), (0.848, 0, 1.441, 0.044, 0.01))),
    ("hand.L", "Light", "Z", ROUND, (
        (0.805, 0, 1.417, 0.015, 0.015), (0.805, 0, 1.43, 0.019, 0.019))),
    ("thigh.L", "Armour", "Z", PADDED, (
        (0.1, -0.014, 0.56, 0.05, 0.052), (0.1, -0.014, 0.575, 0.062, 0.066),
        (0.104, -0.012, 0.7, 0.077, 0.086), (0.108, -0.006, 0.81, 0.083, 0.09),
        (0.125, -0.002, 0.875, 0.068, 0.08))),
    ("shin.L", "Trim", "Z", PADDED, (
        (0.1, -0.05, 0.43, 0.025, 0.02), (0.1, -0.052, 0.48, 0.048, 0.036),
        (0.1, -0.056, 0.53, 0.046, 0.034), (0.1, -0.068, 0.575, 0.022, 0.014))),
    ("shin.L", "Armour", "Z", PADDED, (
        (0.1, 0, 0.115, 0.052, 0.056), (0.1, 0, 0.18, 0.046, 0.05),
        (0.1, 0.006, 0.33, 0.062, 0.072), (0.1, 0.002, 0.41, 0.063, 0.071),
        (0.1, -0.01, 0.46, 0.053, 0.052))),
    ("foot.L", "Armour", "Y", 4.0, (
        (0.1, -0.195, 0.03, 0.028, 0.012), (0.1, -0.165, 0.038, 0.048, 0.024),
        (0.1, -0.08, 0.048, 0.054, 0.036), (0.1, -0.02, 0.062, 0.05, 0.05),
        (0.1, 0.05, 0.055, 0.046, 0.044), (0.1, 0.072, 0.045, 0.034, 0.032))),
)
# fmt: on


def build_fighter(collection: Collection) -> Object:
    """Add the fighter to the collection, in its looping stance, and return its armature.

    Its children are its armour and its body.
    """
    materials = {
        "Armour": add_glossy_material("Armour", (0.62, 0.63, 0.64), 0.35),
        "Trim": add_glossy_material("Trim", (0.72, 0.17, 0.025), 0.35),
        "Steel": add_glossy_material("Steel", (0.16, 0.18, 0.21), 0.4, metal=0.5),
        "Suit": add_glossy_material("Suit", (0.022, 0.026, 0.035), 0.45),
        "Light": add_glowing_material("Light", (0.1, 0.7, 1.0), 3),
    }
    bones = mirror_left_bones(_BONES | _list_finger_bones())
    rig = build_rig(collection, "Fighter", bones)

    body = build_skin(bones, detail=2)
    mesh = get_mesh(body)
    body.name = mesh.name = "Fighter Body"
    mesh.materials.append(materials["Suit"])
    # Pale fingers show against a dark set. Each bone has the same number of faces.
    mesh.materials.append(materials["Armour"])
    faces_per_bone = len(mesh.polygons) // len(bones)
    is_finger = [name.split(".")[0] in _FINGERS for name in bones for _ in range(faces_per_bone)]
    mesh.polygons.foreach_set("material_index", is_finger)
    bind_skin(collection, body, rig)
    bind_skin(collection, build_model("Fighter Armour", _list_armour(), materials), rig)
    animate_stance(rig)
    return rig


def _list_finger_bones() -> dict[str, Any]:
    """Return three bones for each finger of the left hand, with names such as "index.1.L"."""
    bones = {}
    for finger, (knuckle, direction, length) in _FINGERS.items():
        span = Vector(direction).normalized() * length
        joints = [tuple(Vector(knuckle) + span * share) for share in _FINGER_JOINTS]
        thickness = 0.0155 if finger == "thumb" else 0.0122
        parent = "hand.L"
        for index in range(3):
            name = f"{finger}.{index + 1}.L"
            radius = thickness * (1 - 0.08 * index)
            bones[name] = (parent, joints[index], joints[index + 1], radius, 0.85 * radius)
            parent = name
    return bones


def _list_armour() -> list[Shell]:
    """Return the shells of both sides."""
    shells = [
        Shell(loft_box((0.1, -0.06, 0.011), (0.054, 0.135, 0.011), 0.008), "Suit", "foot.L"),
        Shell(loft_ball((0.485, 0.035, 1.44), (0.042, 0.034, 0.038)), "Trim", "forearm.L"),
    ]
    for bone, material, axis, squareness, rings in _PLATES:
        shells.append(Shell(loft(axis, rings, squareness), material, bone))
    mirror = Matrix.Scale(-1, 4, (1, 0, 0))
    for shell in list(shells):
        if shell.bone.endswith(".L"):
            shells.append(shell.transform(mirror)._replace(bone=shell.bone.replace(".L", ".R")))
    # Both ears are on the one head.
    return [s._replace(bone="head") if s.bone.startswith("head") else s for s in shells]
