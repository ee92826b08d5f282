"""Builds the materials of shields, force fields and beams, and names the attributes they read.

Lengths are in the object's own units: a shield is 1 wide, and a field has radius 1.
"""

import math
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import ID, Material, NodeTree, Object

from ...common.animation import drive, get_drivers, make_property_input, remove_drivers
from ...common.arrays import Triple
from ...common.helpers import ensure_node_group, ensure_shared, get_purpose
from ...common.metadata import STRENGTH, Role, update_metadata
from ...common.nodes import BuiltNode, ShaderTree, Tree, Value
from ...common.values import DEFAULT_COLOUR

# The purposes of the materials.
SHIELD = "SHIELD"
RAY = "RAY"
_TINTED = "TINTED"
"""A copy of one of those two, which shows one object's colour in Solid shading."""

PATTERN_NUMBER = "_pattern"
"""A shader cannot read a custom property that is a menu, so a driver copies it to this."""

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


def ensure_shield_material() -> Material:
    """Return the material that shields and force fields share. It reads each one's properties."""
    return ensure_shared(bpy.data.materials, Role.MATERIAL, SHIELD, 4, _build_shield_material)


def ensure_beam_material() -> Material:
    """Return the material that beams share."""
    return ensure_shared(bpy.data.materials, Role.MATERIAL, RAY, 2, _build_beam_material)


def _build_shield_material() -> Material:
    material, tree = ShaderTree.new_material("Shield", (*DEFAULT_COLOUR, _SOLID_OPACITY))
    inputs = {name.title(): tree.field(name) for name in ("glow", STRENGTH)}
    inputs["Pattern"] = tree.field(PATTERN_NUMBER)
    inputs["Colour"] = tree.node("ShaderNodeObjectInfo")["Color"]
    energy = ensure_node_group("ENERGY", 3, _build_energy_group)
    tree.show(tree.node("ShaderNodeGroup", inputs, node_tree=energy).first)
    return material


def _build_beam_material() -> Material:
    material, tree = ShaderTree.new_material("Beam", (*DEFAULT_COLOUR, 0.8))
    colour = tree.node("ShaderNodeObjectInfo")["Color"]
    core = tree.facing() ** 2.5
    hot = core**6
    light = tree.mix(hot * 0.6, colour, _WHITE) * tree.field("glow") * (2.2 + 5 * hot)
    tree.show(tree.add_glow_shader(light, core * 0.85, colour))
    return material


def show_colour(obj: Object) -> None:
    """Make Solid shading show the object's colour.

    It shows only the colour of a material, so an object of another colour gets a driven copy.
    """
    for slot in obj.material_slots:
        material = slot.material
        if not material or get_purpose(material) not in {SHIELD, RAY, _TINTED}:
            continue
        followed = _find_followed_objects(material)
        if followed == {obj}:
            continue
        if not followed and np.allclose(np.array(obj.color)[:3], DEFAULT_COLOUR):
            continue
        tinted = material.copy()
        assert tinted
        tinted.name = obj.name
        update_metadata(tinted, purpose=_TINTED)
        remove_drivers(tinted, {"diffuse_color"})
        for channel in range(3):
            colour = make_property_input(obj, f"color[{channel}]")
            drive(tinted, "diffuse_color", channel, "colour", {"colour": colour})
        slot.link = "OBJECT"
        slot.material = tinted


def _find_followed_objects(material: Material) -> set[ID | None]:
    """Return what the drivers on the material's colour read."""
    followed = set()
    for curve in get_drivers(material):
        if curve.data_path == "diffuse_color" and curve.driver.variables:
            followed.add(curve.driver.variables[0].targets[0].id)
    return followed


# The energy group. docs/look.md describes its inputs.


def name_wave_attributes(slot: int) -> tuple[str, str]:
    """Return the names of the two face attributes that describe the ring in one of `WAVES` slots.

    The first is its centre. The second holds its radius, its share of life gone by, and its power.
    """
    return f"shield_centre_{slot}", f"shield_wave_{slot}"


class _Surface(NamedTuple):
    """What the parts of the shader know of the point that is being shaded."""

    aspect: Value
    """The object's scale over its X scale. It keeps cells and rings round under uneven scale."""
    point: Value
    """Its place in the object's space, times `aspect`."""
    in_cell: Value
    """From 0 on a cell's border to 0.5 in its middle."""
    cell_random: Value
    """A random number for each cell."""


def _build_energy_group() -> NodeTree:
    tree = ShaderTree.group("Shield Cast Energy", "ShaderNodeTree")
    colour = tree.input(
        "Colour", "Color", "Of the rim, the body and the pattern", (*DEFAULT_COLOUR, 1)
    )
    glow = tree.input("Glow", "Float", "How bright it is", 1.0)
    pattern = tree.input("Pattern", "Float", "0 for hexagons, 1 for noise, 2 for plain", 0.0)
    strength = tree.input("Strength", "Float", "It dissolves toward 0", 1.0)
    body = tree.input("Body", "Float", "How opaque the middle is", 0.11)
    hot_colour = tree.input("Ripple Colour", "Color", "Of rings and flashes", (1.0, 0.3, 0.05, 1))
    surface = _add_surface(tree)
    worn, dimmed, unformed = tree.attribute(WORN)["Vector"].xyz()
    colour = add_worn_colour(tree, colour, worn)
    cracks = _add_cracks(tree, surface)
    from_edge, above_floor = _add_edge(tree)

    rim_line = from_edge.ramp(0.02, 0.008)
    halo = from_edge.ramp(0.2, 0.0) ** 2
    geometry = tree.node("ShaderNodeNewGeometry")
    glancing = (1 - abs(geometry["Normal"].dot(geometry["Incoming"]))).max(0) ** 3
    marks = _add_pattern(tree, surface, pattern)
    heat, lit_cells, stirred = _add_ripples(tree, surface, pattern)
    remaining, crumbling = _add_dissolve(tree, surface, strength * (1 - unformed))

    bright = rim_line.max(crumbling)
    resting_opacity = body + 0.5 * halo + 0.6 * glancing + marks * (0.3 + 0.5 * halo)
    resting_opacity = resting_opacity.max(bright) * tree.mix(tree.field("until_struck"), 1, stirred)

    light = tree.mix(bright * 0.04 + lit_cells * 0.12, colour, _WHITE)
    light *= 1.0 + 2.4 * bright + 1.1 * marks + 1.2 * lit_cells
    shot_colour = tree.attribute(RING_COLOUR)["Vector"]
    hot_colour = tree.mix(shot_colour.length() > 0, hot_colour, shot_colour)
    # Rings replace the light and each other, so no number of them adds up to white.
    light = tree.mix(heat, light, tree.mix(heat**4 * 0.1, hot_colour, _WHITE) * 2.4)
    light = tree.mix(cracks, light * (1 - 0.8 * dimmed), tree.mix(0.3 * cracks, colour, _WHITE) * 5)

    # The far side of a field is fainter, so that the two patterns do not tangle.
    far_side = geometry["Backfacing"] * (tree.field("radius") > 0) * (1 - bright)
    opacity = resting_opacity * (1 - 0.7 * far_side) * (1 - 0.7 * dimmed) + 0.9 * lit_cells
    opacity = opacity.max(heat).max(cracks * (1 - 0.6 * far_side)).min(1) * remaining * above_floor
    return tree.finish({"Shader": ("Shader", tree.add_glow_shader(light * glow, opacity, colour))})


def _add_axis_scale(tree: ShaderTree, axis: Triple) -> Value:
    """Return the object's scale in the world along one of its own axes."""
    node = tree.node("ShaderNodeVectorTransform", [axis], convert_from="OBJECT", convert_to="WORLD")
    return node.first.length()


def _add_surface(tree: ShaderTree) -> _Surface:
    x = _add_axis_scale(tree, (1.0, 0.0, 0.0))
    y = _add_axis_scale(tree, (0.0, 1.0, 0.0))
    z = _add_axis_scale(tree, (0.0, 0.0, 1.0))
    aspect = tree.vector(1, y / x, z / x)
    stretch = tree.mix(tree.attribute(FIXED)["Fac"], aspect, 1.0)
    across, up, high = (tree.attribute(TILE)["Vector"] * stretch).xyz()
    tile = tree.vector(across, up + high, 0)

    def add_offset_from_grid(shift: float) -> Value:
        return (tree.math("FRACTION", tile / CELL_GRID + shift) - 0.5) * CELL_GRID

    # The point's hexagon is that of the nearer centre, from either of the two grids.
    first = add_offset_from_grid(0.0)
    second = add_offset_from_grid(0.5)
    from_centre = tree.mix(first.length() > second.length(), first, second)
    sideways = abs(from_centre)
    in_cell = 0.5 - sideways.dot((1.0, 0.0, 0.0)).max(sideways.dot((0.5, math.sqrt(0.75), 0.0)))
    cell = ((tile - from_centre) / CELL_GRID * 2 + 0.5).floor()
    cell_random = tree.node("ShaderNodeTexWhiteNoise", {"Vector": cell})["Value"]
    point = tree.node("ShaderNodeTexCoord")["Object"] * aspect
    return _Surface(aspect, point, in_cell, cell_random)


def _add_edge(tree: ShaderTree) -> tuple[Value, Value]:
    """Return the distance from the rim or a dome's floor, and a mask that is 0 under that floor."""
    _, _, height = tree.node("ShaderNodeNewGeometry")["Position"].xyz()
    over_floor = (height - tree.field("_ground")) / _add_axis_scale(tree, (1.0, 0.0, 0.0))
    over_floor = tree.mix(tree.field("dome"), 1, over_floor)
    return tree.attribute(RIM)["Fac"].min(over_floor), over_floor > 0


def _add_pattern(tree: ShaderTree, surface: _Surface, pattern: Value) -> Value:
    """Return how strongly the pattern marks the point: 0 is hexagons, 1 noise and 2 plain."""
    hexagons = surface.in_cell.ramp(0.055, 0.015).max(surface.cell_random**4 * 0.3)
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


def _add_ripples(tree: ShaderTree, surface: _Surface, pattern: Value) -> tuple[Value, Value, Value]:
    """Return how hot the rings and flashes are, how lit the cells, and how near any ripple is."""
    ring_group = _build_ring_group()
    strongest = tree.vector(0, 0, 0)
    for slot in range(WAVES):
        centre_name, wave_name = name_wave_attributes(slot)
        centre = tree.attribute(centre_name)["Vector"]
        wave = tree.attribute(wave_name)["Vector"]
        inputs = {"Offset": surface.point - centre * surface.aspect, "Wave": wave}
        strongest = strongest.max(tree.node("ShaderNodeGroup", inputs, node_tree=ring_group).first)
    heat, wake, stirred = strongest.min(1).xyz()
    lit = surface.in_cell.ramp(0.04, 0.12) * (0.2 + 0.8 * surface.cell_random)
    return heat, wake * tree.mix(pattern < 0.5, 0.4, lit), stirred


def _build_ring_group() -> NodeTree:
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


def add_worn_colour(tree: Tree, colour: Value, worn: Value) -> Value:
    """Return `colour` shifted toward red, as `worn` goes from 0 to 1."""
    shift = worn.ramp(0.15, 0.95)
    # Half way between two hues is grey and dull, so it is brightened there.
    return tree.mix(shift, colour, _WORN_COLOUR) * (1 + 3.5 * shift * (1 - shift))


def add_crack_cells(tree: Tree, offset: Value, centre: Value, feature: str) -> BuiltNode:
    """Add a Voronoi node whose borders are the cracks at `offset` from a hit at `centre`.

    Its cells are long in the direction from the hit, so their borders run outward and fork.
    """
    inputs = {"Vector": offset.unit() * 1.5 + offset * 5 + centre * 37, "Scale": 1.0}
    return tree.node("ShaderNodeTexVoronoi", inputs, feature=feature)


def _add_cracks(tree: ShaderTree, surface: _Surface) -> Value:
    """Return a mask that is 1 on a crack. Cracks thin out toward the end of their reach."""
    centre = tree.attribute(CRACK_CENTRE)["Vector"]
    reach = tree.attribute(CRACK_REACH)["Fac"]
    offset = surface.point - centre * surface.aspect
    distance = offset.length()
    from_line = add_crack_cells(tree, offset, centre, "DISTANCE_TO_EDGE")["Distance"]
    taper = (1 - distance / reach).max(0) * (reach > 0)
    width = 0.011 * taper**0.6 * (1.5 / distance.max(0.03) + 5)
    return (from_line / width).ramp(0.5, 0.15) * (taper > 0)


def _add_dissolve(tree: ShaderTree, surface: _Surface, strength: Value) -> tuple[Value, Value]:
    """Return masks of what is left at this Strength, and of its bright border.

    A force field rises cell by cell.
    """
    _, _, height = (surface.point / surface.aspect).xyz()
    needed = (RISE * (height + 1)).max(0).min(2 * RISE) * (tree.field("radius") > 0)
    margin = strength - needed - 0.08 * surface.cell_random
    return margin.ramp(0.0, 0.02), margin.ramp(0.05, 0.0) * 0.8
