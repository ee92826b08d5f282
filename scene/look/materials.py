"""The materials of shields, flares and beams."""

import bpy
import numpy as np
from bpy.types import Material, Object

from ..blender.animation import drive, drivers_of, remove_drivers, value_of
from ..blender.lookup import mesh_of
from ..blender.nodes import ShaderTree
from ..core.helpers import purpose_of, shared
from ..core.stamps import STRENGTH, Role, restamp, stamp_of
from ..core.values import COLOUR
from .energy import energy_group

SHIELD = "SHIELD"
FLASH = "FLASH"
RAY = "RAY"
SHIELD_EDITION = 3
PATTERN_NUMBER = "_pattern"
"""A shader cannot read a custom property that is a menu, so a driver copies it to this."""

_TINTED = "TINTED"
_WRAPPERS = {SHIELD, RAY, _TINTED}
_SOLID_OPACITY = 0.55


def shield_material() -> Material:
    """The one that shields and force fields share. It hands each object's fields to the group."""
    return shared(bpy.data.materials, Role.MATERIAL, SHIELD, SHIELD_EDITION, _build_shield)


def flash_material() -> Material:
    return shared(bpy.data.materials, Role.MATERIAL, FLASH, 2, _build_flash)


def beam_material() -> Material:
    return shared(bpy.data.materials, Role.MATERIAL, RAY, 2, _build_beam)


def is_first_look(material: Material | None) -> bool:
    """A plain material, which reads none of a shield's fields."""
    return bool(material) and purpose_of(material) == SHIELD and stamp_of(material)["edition"] < 2


def has_old_look(obj: Object) -> bool:
    """By its mesh's material, as a tinted copy of that may stand in for it."""
    material = obj.type == "MESH" and next(iter(mesh_of(obj).materials), None)
    return (
        bool(material)
        and purpose_of(material) == SHIELD
        and stamp_of(material)["edition"] < SHIELD_EDITION
    )


def _build_shield() -> Material:
    material, tree = ShaderTree.new_material("Shield", (*COLOUR, _SOLID_OPACITY))
    inputs = {name.title(): tree.field(name) for name in ("glow", STRENGTH)}
    inputs["Pattern"] = tree.field(PATTERN_NUMBER)
    inputs["Colour"] = tree.node("ShaderNodeObjectInfo")["Color"]
    tree.show(tree.node("ShaderNodeGroup", inputs, node_tree=energy_group()).first)
    return material


def _build_flash() -> Material:
    material, tree = ShaderTree.new_material("Impact Flash", (1.0, 0.7, 0.3, 0.4))
    youth = (1 - tree.field("impact_age") / tree.field("impact_duration")).max(0).min(1)
    from_middle = (tree.node("ShaderNodeTexCoord")["UV"] - (0.5, 0.5, 0.0)).length()
    soft = from_middle.ramp(0.43, 0.0) ** 3
    colour = tree.node("ShaderNodeObjectInfo")["Color"]
    tree.show(
        tree.glowing(
            tree.mix(soft * 0.6, colour, (1.0, 0.9, 0.7)) * tree.field("glow") * 3.5,
            soft * youth**3,
        )
    )
    return material


def _build_beam() -> Material:
    material, tree = ShaderTree.new_material("Beam", (*COLOUR, 0.8))
    colour = tree.node("ShaderNodeObjectInfo")["Color"]
    core = tree.facing() ** 2.5
    light = (
        tree.mix(core**6 * 0.6, colour, (1.0, 1.0, 1.0)) * tree.field("glow") * (2.2 + 5 * core**6)
    )
    tree.show(tree.glowing(light, core * 0.85, colour))
    return material


def show_colour(obj: Object) -> None:
    """Solid shading shows only a material's colour, so another colour takes its own wrapper."""
    for slot in obj.material_slots:
        material = slot.material
        if not material or purpose_of(material) not in _WRAPPERS or is_first_look(material):
            continue
        leaders = {
            curve.driver.variables[0].targets[0].id
            for curve in drivers_of(material)
            if curve.data_path == "diffuse_color" and curve.driver.variables
        }
        if leaders == {obj} or (not leaders and np.allclose(np.array(obj.color)[:3], COLOUR)):
            continue
        own = material.copy()
        assert own
        own.name = obj.name
        restamp(own, purpose=_TINTED)
        remove_drivers(own, {"diffuse_color"})
        for index in range(3):
            drive(
                own, "diffuse_color", index, "colour", {"colour": value_of(obj, f"color[{index}]")}
            )
        slot.link = "OBJECT"
        slot.material = own
