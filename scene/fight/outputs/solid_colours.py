"""Makes Solid shading show the colours of shots. It shows only those of materials, not of shaders.

So a volley with other colours than its materials' gets a second modifier, which swaps in copies of
those materials. It runs in the viewport alone, and the copies are made afresh by each solve.
"""

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ...common.animation import drive, make_property_input
from ...common.data import discard
from ...common.helpers import find_modifiers, get_purpose
from ...common.metadata import Role, find_local_objects, write_metadata
from ...common.modifiers import add_modifier, remove_modifier
from ...common.nodes import VECTOR, GeometryTree, Value
from ..impacts.found import Found
from ..volley.ammunition import has_arrows
from ..volley.arrow_shape import FEATHERS
from ..volley.bolts import find_arc_tints, read_bolt_inputs, read_shown_arcs
from .base import ObjectPool, Output
from .tables import Tint, read_tint_colour

_PURPOSE = "SOLID_COLOURS"
_BOLT_MATERIALS = ("BOLT_HALO", "BOLT_CORE")
_ALIKE = 0.25
"""A volley's colour that is this near to its material's in each channel needs no copy."""


class SolidColours(Output):
    """The colours of all volleys' shots in Solid shading."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Give each volley the modifier that its colours need now, if any."""
        for volley in find_local_objects(Role.VOLLEY):
            _show_colours(volley)


def show_volley_colour(volley: Object) -> None:
    """Have Solid shading follow a volley's colour, if that was changed since the last solve."""
    if not find_modifiers(volley, _PURPOSE) and _has_other_colour(volley, _find_materials(volley)):
        _show_colours(volley)


def discard_unused_copies() -> None:
    """Delete the copies of materials that no modifier swaps in any more."""
    copies = [material for material in bpy.data.materials if get_purpose(material) == _PURPOSE]
    discard(material for material in copies if not material.users and not material.library)


def _show_colours(volley: Object) -> None:
    modifiers = find_modifiers(volley, _PURPOSE)
    materials = _find_materials(volley)
    arcs = read_shown_arcs(volley)
    colours = list(dict.fromkeys(find_arc_tints(volley, arcs[arcs["tinted"] > 0])))
    if not materials or not (colours or _has_other_colour(volley, materials)):
        for modifier in modifiers:
            remove_modifier(volley, modifier)
        return
    group = _build_group(volley, materials, colours)
    if modifiers:
        modifiers[0].node_group = group
    else:
        add_modifier(volley, "Solid Colours", group).show_render = False


def _find_materials(volley: Object) -> list[Material]:
    """Return the materials that take a shot's colour. An artist's model has none."""
    purposes = (FEATHERS,) if has_arrows(volley) else _BOLT_MATERIALS
    inputs = read_bolt_inputs(volley)
    shape = inputs.get("Model" if has_arrows(volley) else "Bolt")
    if not shape or shape.type != "MESH":
        return []
    used = list(shape.data.materials)
    for modifier in shape.modifiers:
        nodes = (
            modifier.node_group.nodes if modifier.type == "NODES" and modifier.node_group else ()
        )
        used += [
            node.inputs["Material"].default_value for node in nodes if node.type == "SET_MATERIAL"
        ]
    by_purpose = {get_purpose(material): material for material in used}
    return [by_purpose[purpose] for purpose in purposes if purpose in by_purpose]


def _has_other_colour(volley: Object, materials: list[Material]) -> bool:
    if not materials:
        return False
    difference = read_tint_colour(volley) - np.array(materials[0].diffuse_color)[:3]
    return bool(np.abs(difference).max() > _ALIKE)


def _build_group(volley: Object, materials: list[Material], colours: list[Tint]) -> NodeTree:
    """Return new nodes that give the shots of each colour, and then all others, their materials."""
    tree, others = GeometryTree.start_modifier_group("Shield Cast Solid Colours")
    write_metadata(tree.tree, Role.NODES, purpose=_PURPOSE, edition=1)

    def swap_materials(shots: Value, tint: Tint) -> Value:
        for material in materials:
            shots = tree.step("ReplaceMaterial", [shots, material, _copy_material(material, tint)])
        return shots

    parts = []
    for colour in colours:
        distance = (tree.attribute("colour", VECTOR) - colour).length()
        is_chosen = (distance < 1e-4) * tree.attribute("tinted")
        split = tree.node("GeometryNodeSeparateGeometry", [others, is_chosen], domain="INSTANCE")
        parts.append(swap_materials(split["Selection"], colour))
        others = split["Inverted"]
    return tree.finish_geometry(tree.join([swap_materials(others, volley), *parts]))


def _copy_material(material: Material, tint: Tint) -> Material:
    """Return a copy that Solid shading shows in this tint. One of an object follows its colour."""
    copy = material.copy()
    assert copy
    copy.name = f".{material.name}"
    write_metadata(copy, Role.MATERIAL, purpose=_PURPOSE, edition=1)
    copy.diffuse_color[:3] = read_tint_colour(tint)  # pyright: ignore[reportIndexIssue]
    if isinstance(tint, Object):
        for channel in range(3):
            colour = make_property_input(tint, f"color[{channel}]")
            drive(copy, "diffuse_color", channel, "colour", {"colour": colour})
    return copy
