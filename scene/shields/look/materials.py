"""The materials of shields, force fields and beams.

Lengths are in the object's own units: a shield is 1 wide, and a field has radius 1.
"""

import math
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ...common.animation import drive, drivers_of, remove_drivers, value_of
from ...common.arrays import Triple, triple
from ...common.helpers import ensure_node_group, ensure_shared, purpose_of
from ...common.metadata import STRENGTH, Role, update_metadata
from ...common.nodes import Built, ShaderTree, Tree, Value
from ...common.values import COLOUR

SHIELD = "SHIELD"
RAY = "RAY"
PATTERN_NUMBER = "_pattern"
"""A shader cannot read a custom property that is a menu, so a driver copies it to this."""

_TINTED = "TINTED"
_WRAPPERS = {SHIELD, RAY, _TINTED}
_SOLID_OPACITY = 0.55

# Attributes of the mesh.
TILE = "shield_tile"
"""The place in the pattern, counted in cells."""
RIM = "shield_rim"
"""The distance from the edge."""
FIXED = "shield_tiles_fixed"
"""Set where the cells are drawn into the mesh. Elsewhere they stay round under uneven scale."""
RING_COLOUR = "shield_ring_colour"
"""For a face: that of its nearest ring; black where the shot has none of its own."""
WORN = "shield_worn"
"""How worn, how dimmed and how unformed it is."""
CRACK_CENTRE = "shield_crack_centre"
CRACK_REACH = "shield_crack_reach"
"""For a face: where its cracks start, and how far they go."""
RISE = 0.4
"""The Strength that takes a field up by one radius."""
WAVES = 3
"""How many rings can cross one face."""

CELL_GRID = (1.0, math.sqrt(3), 0.0)
"""The hexagons' centres lie on two grids of this spacing, half a step apart."""
_WORN_COLOUR = (1.0, 0.12, 0.03)
_WHITE = (1.0, 1.0, 1.0)


def shield_material() -> Material:
    """The one that shields and force fields share. It hands each object's fields to the group."""
    return ensure_shared(bpy.data.materials, Role.MATERIAL, SHIELD, 4, _build_shield)


def beam_material() -> Material:
    return ensure_shared(bpy.data.materials, Role.MATERIAL, RAY, 2, _build_beam)


def _build_shield() -> Material:
    material, tree = ShaderTree.new_material("Shield", (*COLOUR, _SOLID_OPACITY))
    inputs = {name.title(): tree.field(name) for name in ("glow", STRENGTH)}
    inputs["Pattern"] = tree.field(PATTERN_NUMBER)
    inputs["Colour"] = tree.node("ShaderNodeObjectInfo")["Color"]
    energy = ensure_node_group("ENERGY", 3, _build_energy)
    tree.show(tree.node("ShaderNodeGroup", inputs, node_tree=energy).first)
    return material


def _build_beam() -> Material:
    material, tree = ShaderTree.new_material("Beam", (*COLOUR, 0.8))
    colour = tree.node("ShaderNodeObjectInfo")["Color"]
    core = tree.facing() ** 2.5
    hot = core**6
    light = tree.mix(hot * 0.6, colour, _WHITE) * tree.field("glow") * (2.2 + 5 * hot)
    tree.show(tree.glowing(light, core * 0.85, colour))
    return material


def show_colour(obj: Object) -> None:
    """Solid shading shows only a material's colour, so another colour takes its own wrapper."""
    for slot in obj.material_slots:
        material = slot.material
        if not material or purpose_of(material) not in _WRAPPERS:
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
        update_metadata(own, purpose=_TINTED)
        remove_drivers(own, {"diffuse_color"})
        for index in range(3):
            colour = value_of(obj, f"color[{index}]")
            drive(own, "diffuse_color", index, "colour", {"colour": colour})
        slot.link = "OBJECT"
        slot.material = own


# The energy group. docs/look.md describes its inputs.


def wave_attributes(slot: int) -> tuple[str, str]:
    """For a face: a ring's centre; and its radius, its share of life gone by, and its power."""
    return f"shield_centre_{slot}", f"shield_wave_{slot}"


class _Surface(NamedTuple):
    aspect: Value
    """The object's scale over its X scale. It keeps cells and rings round under uneven scale."""
    point: Value
    in_cell: Value
    """From 0 on a cell's border to 0.5 in its middle."""
    cell_luck: Value
    """A random number for each cell."""


def _build_energy() -> NodeTree:
    tree = ShaderTree.group("Shield Cast Energy", "ShaderNodeTree")
    colour = tree.input("Colour", "Color", "Of the rim, the body and the pattern", (*COLOUR, 1))
    glow = tree.input("Glow", "Float", "How bright it is", 1.0)
    pattern = tree.input("Pattern", "Float", "0 for hexagons, 1 for noise, 2 for plain", 0.0)
    strength = tree.input("Strength", "Float", "It dissolves toward 0", 1.0)
    body = tree.input("Body", "Float", "How opaque the middle is", 0.11)
    hot_colour = tree.input("Ripple Colour", "Color", "Of rings and flashes", (1.0, 0.3, 0.05, 1))
    surface = _surface(tree)
    worn, dimmed, unformed = tree.attribute(WORN)["Vector"].xyz()
    colour = worn_colour(tree, colour, worn)
    cracks = _cracks(tree, surface)
    from_edge, above_floor = _edge(tree)

    line = from_edge.ramp(0.02, 0.008)
    halo = from_edge.ramp(0.2, 0.0) ** 2
    geometry = tree.node("ShaderNodeNewGeometry")
    glancing = (1 - abs(geometry["Normal"].dot(geometry["Incoming"]))).max(0) ** 3
    marks = _pattern(tree, surface, pattern)
    heat, cells, stirred = _ripples(tree, surface, pattern)
    left, crumbling = _dissolve(tree, surface, strength * (1 - unformed))

    bright = line.max(crumbling)
    calm = body + 0.5 * halo + 0.6 * glancing + marks * (0.3 + 0.5 * halo)
    calm = calm.max(bright) * tree.mix(tree.field("until_struck"), 1, stirred)
    light = tree.mix(bright * 0.04 + cells * 0.12, colour, _WHITE)
    light *= 1.0 + 2.4 * bright + 1.1 * marks + 1.2 * cells
    own_colour = tree.attribute(RING_COLOUR)["Vector"]
    hot_colour = tree.mix(own_colour.length() > 0, hot_colour, own_colour)
    # Rings replace the light and each other, so no number of them adds up to white.
    light = tree.mix(heat, light, tree.mix(heat**4 * 0.1, hot_colour, _WHITE) * 2.4)
    light = tree.mix(cracks, light * (1 - 0.8 * dimmed), tree.mix(0.3 * cracks, colour, _WHITE) * 5)
    # The far side of a field is fainter, so that the two patterns do not tangle.
    far_side = geometry["Backfacing"] * (tree.field("radius") > 0) * (1 - bright)
    opacity = calm * (1 - 0.7 * far_side) * (1 - 0.7 * dimmed) + 0.9 * cells
    opacity = opacity.max(heat).max(cracks * (1 - 0.6 * far_side)).min(1) * left * above_floor
    return tree.finish({"Shader": ("Shader", tree.glowing(light * glow, opacity, colour))})


def _scale_along(tree: ShaderTree, axis: Triple) -> Value:
    node = tree.node("ShaderNodeVectorTransform", [axis], convert_from="OBJECT", convert_to="WORLD")
    return node.first.length()


def _surface(tree: ShaderTree) -> _Surface:
    x, y, z = (_scale_along(tree, triple(axis)) for axis in np.eye(3))
    aspect = tree.vector(1, y / x, z / x)
    stretch = tree.mix(tree.attribute(FIXED)["Fac"], aspect, 1.0)
    across, up, high = (tree.attribute(TILE)["Vector"] * stretch).xyz()
    tile = tree.vector(across, up + high, 0)
    one, other = (
        (tree.math("FRACTION", tile / CELL_GRID + shift) - 0.5) * CELL_GRID for shift in (0.0, 0.5)
    )
    from_centre = tree.mix(one.length() > other.length(), one, other)
    sideways = abs(from_centre)
    in_cell = 0.5 - sideways.dot((1.0, 0.0, 0.0)).max(sideways.dot((0.5, math.sqrt(0.75), 0.0)))
    cell = ((tile - from_centre) / CELL_GRID * 2 + 0.5).floor()
    luck = tree.node("ShaderNodeTexWhiteNoise", {"Vector": cell})["Value"]
    return _Surface(aspect, tree.node("ShaderNodeTexCoord")["Object"] * aspect, in_cell, luck)


def _edge(tree: ShaderTree) -> tuple[Value, Value]:
    """The distance from the rim or from a dome's floor; and 0 under that floor, else 1."""
    _, _, height = tree.node("ShaderNodeNewGeometry")["Position"].xyz()
    over_floor = (height - tree.field("_ground")) / _scale_along(tree, (1.0, 0.0, 0.0))
    over_floor = tree.mix(tree.field("dome"), 1, over_floor)
    return tree.attribute(RIM)["Fac"].min(over_floor), over_floor > 0


def _pattern(tree: ShaderTree, surface: _Surface, pattern: Value) -> Value:
    hexagons = surface.in_cell.ramp(0.055, 0.015).max(surface.cell_luck**4 * 0.3)
    # The scene's frame reaches a shader by itself, with no driver.
    time = tree.attribute("frame_current", "VIEW_LAYER")["Fac"]
    inputs = {
        "Vector": surface.point + time * (0.0, -0.012, 0.01),
        "Scale": 3.5,
        "Detail": 1.0,
        "Distortion": 0.8,
    }
    noise = tree.node("ShaderNodeTexNoise", inputs)["Fac"]
    veins = abs(noise - 0.5).ramp(0.035, 0.0).max(noise.ramp(0.45, 0.8) * 0.6)
    return hexagons * (pattern < 0.5) + veins * (abs(pattern - 1) < 0.5)


def _ripples(tree: ShaderTree, surface: _Surface, pattern: Value) -> tuple[Value, Value, Value]:
    """How hot the rings and flashes are, how lit the cells, and how near any ripple is."""
    ring = _ring_group()
    strongest = tree.vector(0, 0, 0)
    for slot in range(WAVES):
        centre, wave = (tree.attribute(name)["Vector"] for name in wave_attributes(slot))
        inputs = {"Offset": surface.point - centre * surface.aspect, "Wave": wave}
        strongest = strongest.max(tree.node("ShaderNodeGroup", inputs, node_tree=ring).first)
    heat, wake, stirred = strongest.min(1).xyz()
    lit = surface.in_cell.ramp(0.04, 0.12) * (0.2 + 0.8 * surface.cell_luck)
    return heat, wake * tree.mix(pattern < 0.5, 0.4, lit), stirred


def _ring_group() -> NodeTree:
    tree = ShaderTree.group(".Shield Cast Ring", "ShaderNodeTree")
    distance = tree.input("Offset", "Vector", "From the ring's centre").length()
    radius, life, power = tree.input("Wave", "Vector", "Radius, share of life, power").xyz()
    ahead = distance - radius
    fading = (1 - life**2) * power
    ring = abs(ahead).ramp(0.024, 0.002) * fading * 1.3
    flash = (distance / power).ramp(0.11, 0.0) ** 2 * life.ramp(0.4, 0.0) * 1.3 * (power > 0)
    wake = ahead.ramp(-0.16, -0.02) * ahead.ramp(0.02, 0.0) * fading
    stirred = ahead.ramp(0.14, 0.0) * fading * 2
    together = tree.vector(ring.max(flash), wake, stirred)
    return tree.finish({"Heat, Wake, Stirred": ("Vector", together)})


def worn_colour(tree: Tree, colour: Value, worn: Value) -> Value:
    shift = worn.ramp(0.15, 0.95)
    # Half way between two hues is grey and dull, so it is brightened there.
    return tree.mix(shift, colour, _WORN_COLOUR) * (1 + 3.5 * shift * (1 - shift))


def crack_cells(tree: Tree, offset: Value, centre: Value, feature: str) -> Built:
    """They are long in the way from the hit, so their borders run outward and fork."""
    inputs = {"Vector": offset.unit() * 1.5 + offset * 5 + centre * 37, "Scale": 1.0}
    return tree.node("ShaderNodeTexVoronoi", inputs, feature=feature)


def _cracks(tree: ShaderTree, surface: _Surface) -> Value:
    centre = tree.attribute(CRACK_CENTRE)["Vector"]
    reach = tree.attribute(CRACK_REACH)["Fac"]
    offset = surface.point - centre * surface.aspect
    distance = offset.length()
    from_line = crack_cells(tree, offset, centre, "DISTANCE_TO_EDGE")["Distance"]
    left = (1 - distance / reach).max(0) * (reach > 0)
    width = 0.011 * left**0.6 * (1.5 / distance.max(0.03) + 5)
    return (from_line / width).ramp(0.5, 0.15) * (left > 0)


def _dissolve(tree: ShaderTree, surface: _Surface, strength: Value) -> tuple[Value, Value]:
    """What is left at this Strength, and the bright border of that. A field rises cell by cell."""
    _, _, height = (surface.point / surface.aspect).xyz()
    needed = (RISE * (height + 1)).max(0).min(2 * RISE) * (tree.field("radius") > 0)
    margin = strength - needed - 0.08 * surface.cell_luck
    return margin.ramp(0.0, 0.02), margin.ramp(0.05, 0.0) * 0.8
