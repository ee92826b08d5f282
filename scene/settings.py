"""What the sidebar stores in each scene, as `scene.shield_cast`."""

import math
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, PointerProperty
from bpy.types import ID, Collection, Context, Object, PropertyGroup

from .compat import release_at_exit
from .options import (
    BakeOptions,
    CylinderOptions,
    FitOptions,
    FrameOptions,
    ImpactOptions,
    LookOptions,
    MeshOptions,
    SourceOptions,
    choice,
    option,
)
from .records import Role, require_known_format, role_of
from .results import find_collection


def _is_cylinder(_: PropertyGroup, obj: Object) -> bool:
    return role_of(obj) == Role.CYLINDER and bool(obj.users_scene)


def _is_artists(_: PropertyGroup, block: ID) -> bool:
    return not role_of(block)


def _pointer(kind: type, name: str, description: str, poll: Any = _is_artists) -> Any:
    return PointerProperty(type=kind, name=name, description=description, poll=poll)


def _jump_to_impact(settings: Any, context: Context) -> None:
    collection = find_collection(Role.IMPACT)
    if collection and 0 <= settings.shown < len(collection.objects):
        flare = collection.objects[settings.shown]
        # The first whole frame on which the flare can be seen.
        context.scene.frame_set(math.ceil(flare.get("impact_frame", context.scene.frame_current)))


class _Pointers:
    """The panel holds on to what the operators take by name, so renaming does no harm."""

    template: _pointer(Object, "Object", "The object to make linked copies of")
    collection: _pointer(Collection, "Collection", "The collection of targets")


class _Range(FrameOptions):
    use_range: option(BoolProperty, "Custom Range", "Use these frames, not the whole animation")


class ShieldCastBakeSettings(PropertyGroup, BakeOptions, _Range):
    pass


class ShieldCastImpactSettings(PropertyGroup, ImpactOptions, _Pointers, _Range):
    projectiles: _pointer(Collection, "Projectiles", "The collection of moving objects")
    shown: option(IntProperty, "Impact", "Click to jump to it", default=-1, update=_jump_to_impact)


class ShieldCastSettings(
    PropertyGroup, SourceOptions, CylinderOptions, MeshOptions, LookOptions, FitOptions, _Pointers
):
    # Blender stores only values that were set, so this default stands for files of format 1.
    format: IntProperty(default=1, options={"HIDDEN"})
    cylinder: _pointer(
        Object, "Cylinder", "The cylinder to use; if empty, the nearest", _is_cylinder
    )
    surface: choice(
        "Surface",
        "What the Place tool puts results on",
        ("AUTO", "Auto", "A mesh in front of or inside a cylinder, else the cylinder"),
        ("MESH", "Meshes", "Meshes only"),
        ("CYLINDER", "Cylinders", "Cylinders only"),
    )
    preview: choice(
        "Preview",
        "Which outcome the overlay shows",
        ("CYLINDER", "Shield", "What Place Shield would do"),
        ("MESH", "Raycast", "What Raycast would do"),
    )
    show_steps: option(BoolProperty, "Show Steps", "Draw each halving of the solver in the overlay")
    last_iterations: IntProperty(default=-1, options={"HIDDEN"})
    last_error: FloatProperty(options={"HIDDEN"})
    bake: PointerProperty(type=ShieldCastBakeSettings)
    impacts: PointerProperty(type=ShieldCastImpactSettings)


def settings_of(context: Context) -> Any:
    scene: Any = context.scene
    return scene.shield_cast


def panel_values(context: Context, group: str = "") -> dict[str, Any]:
    """The settings as operator arguments: names in place of pointers, and frames only if asked."""
    settings = settings_of(context)
    require_known_format(context.scene, settings.format)
    settings = getattr(settings, group) if group else settings
    values = {}
    for prop in settings.bl_rna.properties:
        value = getattr(settings, prop.identifier)
        if prop.type == "POINTER":
            deleted = (
                isinstance(value, Object)
                and prop.identifier == "cylinder"
                and not value.users_scene
            )
            value = value.name if isinstance(value, ID) and not deleted else ""
        values[prop.identifier] = value
    if not values.get("use_range"):
        values |= {"frame_start": None, "frame_end": None}
    return values


_CLASSES = (ShieldCastBakeSettings, ShieldCastImpactSettings, ShieldCastSettings)
_register_classes, _unregister_classes = bpy.utils.register_classes_factory(_CLASSES)
release_at_exit(globals())


def register() -> None:
    _register_classes()
    setattr(bpy.types.Scene, "shield_cast", PointerProperty(type=ShieldCastSettings))  # noqa: B010


def unregister() -> None:
    delattr(bpy.types.Scene, "shield_cast")
    _unregister_classes()
