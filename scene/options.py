"""Every option, declared once. The panels, the operators and the command line inherit these.

Enum numbers are stored in .blend files: add new ones, never renumber.
"""

import math
from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, IntProperty, StringProperty

from ..solvers.cylinder import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from .cylinders import DEFAULT_MARGIN
from .impacts import DEFAULT_DURATION, DEFAULT_SUBSTEPS


def option(kind: Any, name: str, description: str, **settings: Any) -> Any:
    # SKIP_SAVE: an argument left out comes from the panel, never from the operator's last run.
    return kind(name=name, description=description, options={"SKIP_SAVE"}, **settings)


def choice(name: str, description: str, *items: tuple[str, str, str]) -> Any:
    numbered = [(*item, number) for number, item in enumerate(items)]
    return option(EnumProperty, name, description, items=numbered)


def distance(name: str, description: str, **settings: Any) -> Any:
    settings = {"precision": 3, "step": 1} | settings
    return option(FloatProperty, name, description, subtype="DISTANCE", **settings)


class SourceOptions:
    source_type: choice(
        "From",
        "Where the rays start",
        ("SELECTION", "Selection", "Each selected bone; in Object Mode, each selected object"),
        ("CURSOR", "3D Cursor", "The 3D cursor"),
        ("VERTEX_GROUP", "Vertex Group", "Each vertex of a group, along its normal"),
    )
    vertex_group: option(
        StringProperty, "Group", "The vertex group to cast from; if empty, the active one"
    )
    aim: choice(
        "Aim",
        "Which way the ray points",
        ("AUTO", "Auto", "Along the limb for a bone with a parent, else the way the source points"),
        ("LIMB", "Limb", "From the head of the parent bone through the head of this one"),
        ("RADIAL", "Radial", "Straight out from the axis of the cylinder"),
        *((axis, axis, f"Along the {axis} axis of the source") for axis in "XYZ"),
        *((f"NEG_{axis}", f"-{axis}", f"Against the {axis} axis of the source") for axis in "XYZ"),
    )
    count: option(IntProperty, "Count", "Rays from each source", default=1, min=1, soft_max=64)
    spread: option(
        FloatProperty,
        "Spread",
        "The angle that the rays fan out over. A full turn makes a ring",
        default=math.tau,
        min=0,
        max=math.tau,
        step=100,
        subtype="ANGLE",
    )


class SourceNames:
    source: option(StringProperty, "Source", "The object or armature to cast from")
    bone: option(StringProperty, "Bone", "The bone to cast from")


class LookOptions:
    spawn: choice(
        "Type",
        "What appears at each hit",
        ("SHIELD", "Shield", "A translucent plane"),
        ("EMPTY", "Empty", "An empty, to attach other things to"),
        ("OBJECT", "Object", "A linked copy of one of your objects"),
    )
    shape: choice(
        "Shape",
        "The outline of the shield",
        ("DISC", "Disc", "Round"),
        ("HEXAGON", "Hexagon", "Six sides"),
        ("RECTANGLE", "Rectangle", "Four sides"),
    )
    curved: option(BoolProperty, "Curved", "Bend the shield to the wall of the cylinder")
    size: distance("Size", "The width of the result. Zero picks one to suit the character", min=0)
    offset: distance("Offset", "Lift the result off the surface")
    roll: option(
        FloatProperty, "Roll", "Turn the result about the normal", step=100, subtype="ANGLE"
    )


class TemplateName:
    template: option(StringProperty, "Object", "The object to make linked copies of")


class CylinderOptions:
    caps: choice(
        "Caps",
        "What a shield does when the ray leaves through the top or the bottom",
        ("FLAT", "Lie Flat", "Lie flat on the top or the bottom"),
        ("WALL", "Stay on Wall", "Stay upright on the wall, at the rim"),
    )
    live: option(BoolProperty, "Live", "Follow the source as it is posed and animated")
    tolerance: distance(
        "Tolerance",
        "How near to the true crossing the solver must come",
        default=DEFAULT_TOLERANCE,
        min=1e-12,
        soft_min=1e-6,
        soft_max=1,
        precision=5,
        step=0.01,
    )
    max_iterations: option(
        IntProperty,
        "Iteration Cap",
        "Stop after this many halvings, even short of the tolerance",
        default=DEFAULT_MAX_ITERATIONS,
        min=0,
        soft_max=64,
    )


class CylinderName:
    cylinder: option(StringProperty, "Cylinder", "The cylinder to use; if empty, the nearest")


class FitOptions:
    margin: option(
        FloatProperty,
        "Margin",
        "Room around the character, as a share of its radius",
        default=DEFAULT_MARGIN,
        min=0,
        soft_max=1,
        subtype="FACTOR",
    )
    follow: option(BoolProperty, "Follow", "Move with the hips, and stay upright", default=True)
    whole_clip: option(BoolProperty, "Whole Clip", "Fit every frame of the animation")


class TargetOptions:
    targets: choice(
        "Targets",
        "What can be hit",
        ("ACTIVE", "Active", "The active object; for an armature, all of its meshes"),
        ("SELECTED", "Selected", "The selected objects"),
        ("COLLECTION", "Collection", "The objects in a collection"),
        ("VISIBLE", "Visible", "Every visible mesh"),
    )


class TargetNames:
    target: option(StringProperty, "Target", "An object to hit, in place of the active one")
    collection: option(StringProperty, "Collection", "The collection of targets")


class SurfaceOptions:
    smooth: option(BoolProperty, "Smooth Normal", "Face along the shading normal, not the face's")
    pin: option(BoolProperty, "Pin to Skin", "Stay on that spot as the surface deforms")


class MeshOptions(SurfaceOptions, TargetOptions):
    backfaces: option(BoolProperty, "Back Faces", "Hit faces from behind as well")
    skip_limb: option(
        BoolProperty, "Skip Own Limb", "Pass through the skin of the bone's limb", default=True
    )


class FrameOptions:
    frame_start: option(IntProperty, "Start", "The first frame", default=1)
    frame_end: option(IntProperty, "End", "The last frame", default=250)


class BakeOptions:
    smoothing: option(
        IntProperty,
        "Smoothing",
        "Steady shields on a cylinder over this many frames to each side",
        min=0,
        max=1000,
        soft_max=24,
    )
    on_miss: choice(
        "On a Miss",
        "What a result does on frames where its ray hits nothing",
        ("HOLD", "Hold", "Stay at the last hit"),
        ("HIDE", "Vanish", "Scale to nothing"),
    )


class ImpactOptions(LookOptions, TargetOptions):
    shields: option(BoolProperty, "Shields Block", "Add visible shields as targets", default=True)
    radius: distance("Radius", "Stop each projectile this far short along its path", min=0)
    substeps: option(
        IntProperty,
        "Substeps",
        "Samples in each frame. More follow tight curves better",
        default=DEFAULT_SUBSTEPS,
        min=1,
        max=1000,
        soft_max=16,
    )
    duration: option(
        FloatProperty,
        "Duration",
        "Frames from an impact until its result has faded",
        default=DEFAULT_DURATION,
        min=0.1,
        step=100,
        precision=0,
    )
    ride: option(BoolProperty, "Ride on Target", "Move with the spot that was hit", default=True)
    markers: option(BoolProperty, "Timeline Markers", "Add a marker at each impact")


class ProjectilesName:
    projectiles: option(StringProperty, "Projectiles", "The collection of moving objects")


# Blender lists inherited options from the last base to the first, and so does --help.


class PlaceShieldOptions(
    TemplateName, LookOptions, CylinderOptions, CylinderName, SourceOptions, SourceNames
):
    pass


class RaycastOptions(
    TemplateName, LookOptions, MeshOptions, TargetNames, SourceOptions, SourceNames
):
    pass


class FindImpactsOptions(TemplateName, ImpactOptions, FrameOptions, TargetNames, ProjectilesName):
    pass
