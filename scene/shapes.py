"""The shield's mesh and its material."""

import math
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Mesh

from ..solvers.checks import Array
from .compat import node_tree_of
from .records import Role, mark, role_of

COLOUR = (0.08, 0.45, 1.0)

_OPACITY = 0.45
_RINGS = 6
_AROUND = 48


def outline(shape: str) -> Array:
    """(48, 2) points around a shape that is 1 wide."""
    angles = np.arange(_AROUND) * math.tau / _AROUND
    radii = np.full(_AROUND, 0.5)
    if shape != "DISC":
        # The middle of a side lies on +X: the rectangle stands square, the hexagon on a corner.
        side = math.tau / (4 if shape == "RECTANGLE" else 6)
        radii /= np.cos((angles + side / 2) % side - side / 2)
        radii *= 0.5 / (radii * np.sin(angles)).max()
    return (radii * np.array([np.cos(angles), np.sin(angles)])).T


def shield_mesh(shape: str, bend: float, roll: float) -> Mesh:
    """A shield 1 wide facing +Z, wrapped `bend` radians about the axis that `roll` leaves up."""
    rim = outline(shape)
    if bend:
        flat = np.concatenate([[[0, 0]], *(rim * ring / _RINGS for ring in range(1, _RINGS + 1))])
        rings = 1 + np.arange(_RINGS * _AROUND).reshape(_RINGS, _AROUND)
        after = np.roll(rings, -1, axis=1)
        faces = [(0, *pair) for pair in zip(rings[0].tolist(), after[0].tolist(), strict=True)]
        quads = np.stack([rings[:-1], rings[1:], after[1:], after[:-1]], axis=-1)
        faces += quads.reshape(-1, 4).tolist()
        level = np.array([math.cos(roll), -math.sin(roll)])
        across = flat @ level
        wrapped = flat + np.outer(np.sin(across * bend) / bend - across, level)
        points = np.column_stack([wrapped, (np.cos(across * bend) - 1) / bend])
    else:
        corners = {
            "DISC": slice(None),
            "RECTANGLE": slice(6, None, 12),
            "HEXAGON": slice(4, None, 8),
        }
        flat = rim[corners[shape]]
        points, faces = np.column_stack([flat, np.zeros(len(flat))]), [range(len(flat))]
    mesh = bpy.data.meshes.new("Shield")
    mesh.from_pydata(points.tolist(), [], faces, shade_flat=not bend)
    uvs = flat[[loop.vertex_index for loop in mesh.loops]] + 0.5
    mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
    mesh.materials.append(shield_material())
    return mesh


def shield_material() -> Material:
    """The one that all shields share. It flashes while an impact is young."""
    for known in bpy.data.materials:
        if role_of(known) == Role.MATERIAL and not known.library:
            return known
    material: Any = bpy.data.materials.new("Shield")
    mark(material, Role.MATERIAL)
    # Solid shading has no glow, so it takes a paler colour.
    material.diffuse_color = (0.35, 0.75, 1.0, 0.7)
    material.surface_render_method = "BLENDED"
    tree = node_tree_of(material)
    shader: Any = next(node for node in tree.nodes if node.type == "BSDF_PRINCIPLED")
    for name, value in {
        "Base Color": (*COLOUR, 1),
        "Emission Color": (*COLOUR, 1),
        "Alpha": _OPACITY,
        "Roughness": 0.3,
    }.items():
        shader.inputs[name].default_value = value

    def node(kind: str, x: int, y: int, *inputs: Any, **settings: Any) -> Any:
        made: Any = tree.nodes.new(kind)
        made.location = x, y
        for name, value in settings.items():
            setattr(made, name, value)
        for socket, value in zip(made.inputs, inputs, strict=False):
            if isinstance(value, float):
                socket.default_value = value
            else:
                tree.links.new(value, socket)
        return made.outputs[2 if kind == "ShaderNodeAttribute" else 0]

    age, duration = (
        node("ShaderNodeAttribute", -900, y, attribute_type="OBJECT", attribute_name=name)
        for y, name in ((200, "impact_age"), (0, "impact_duration"))
    )
    # A plain shield has neither property, and in a shader 0 / 0 is 0: no flash.
    left = node("ShaderNodeMath", -700, 200, duration, age, operation="SUBTRACT")
    youth = node("ShaderNodeMath", -520, 200, left, duration, operation="DIVIDE", use_clamp=True)
    flash = node("ShaderNodeMath", -340, 200, youth, 3.0, operation="POWER")
    glow = node("ShaderNodeMath", -160, 200, flash, 25.0, 0.8, operation="MULTIPLY_ADD")
    tree.links.new(glow, shader.inputs["Emission Strength"])
    return material
