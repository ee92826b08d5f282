"""The mesh and the materials of the built-in arrow."""

from functools import partial

import bpy
from bpy.types import Material, Object

from ....solvers.export.tubes import join_tubes
from ....solvers.look.arrows import build_arrow_parts
from ...common.animation import drive, make_property_input
from ...common.arrays import Triple
from ...common.helpers import ensure_shared, new_helper
from ...common.metadata import Role
from ...common.nodes import ShaderTree
from .bolt_shape import read_shot_colour

FEATHERS = "ARROW_FEATHERS"
"""The purpose of the material that takes the colour of its shot."""
WOOD_COLOUR = (0.62, 0.42, 0.2)
_IRON_COLOUR = (0.2, 0.2, 0.22)


def add_arrow_shape(volley: Object) -> Object:
    """Return a new helper that shows an arrow along +Z, whose scale is the volley's Size."""
    tubes = []
    material_indices = []
    for index, part in enumerate(build_arrow_parts()):
        tubes += part
        material_indices += [index] * len(join_tubes(part)[1])
    vertices, faces = join_tubes(tubes)
    mesh = bpy.data.meshes.new("Arrow")
    mesh.from_pydata(vertices, [], faces)
    mesh.polygons.foreach_set("material_index", material_indices)
    mesh.materials.append(ensure_matte_material("ARROW_HEAD", "Arrow Head", _IRON_COLOUR))
    mesh.materials.append(ensure_matte_material("ARROW_SHAFT", "Arrow Shaft", WOOD_COLOUR))
    mesh.materials.append(ensure_matte_material(FEATHERS, "Arrow Feathers", None))

    helper = new_helper(f"Arrow {volley.name}", mesh)
    # Appending links a helper into the scene, where it must draw nothing.
    helper.hide_viewport = True
    helper.scale = [volley["size"]] * 3
    for axis in range(3):
        drive(helper, "scale", axis, "size", {"size": make_property_input(volley, '["size"]')})
    return helper


def ensure_matte_material(purpose: str, name: str, colour: Triple | None) -> Material:
    """Return the file's material for this purpose, or else `build_matte_material`."""
    build = partial(build_matte_material, name, colour)
    return ensure_shared(bpy.data.materials, Role.MATERIAL, purpose, 1, build)


def build_matte_material(name: str, colour: Triple | None) -> Material:
    """Return a new material that does not glow. With no `colour`, it has that of its shot."""
    material, tree = ShaderTree.new_material(name, (*(colour or (0.8, 0.2, 0.1)), 1.0))
    material.surface_render_method = "DITHERED"
    base_colour = (*colour, 1.0) if colour else read_shot_colour(tree)
    inputs = {"Base Color": base_colour, "Roughness": 0.7}
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    return material
