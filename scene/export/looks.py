"""Making plain materials in place of ours, whose nodes no game engine can read."""

import zlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Material, Object

from ...solvers.checks import Array
from ...solvers.export.pictures import (
    PIXELS,
    build_pixels,
    draw_field,
    draw_flare,
    draw_shield,
    unwrap_field,
)
from ...solvers.export.tubes import join_tubes
from ..common.arrays import Triple, as_triple, read_attribute
from ..common.choices import Pattern, Shape
from ..common.helpers import get_purpose
from ..common.metadata import Role, get_role, is_beam, is_volume
from ..common.nodes import ShaderTree
from ..fight.outputs.tables import read_tint_colour
from ..shields.look.materials import TILE
from ..shields.look.meshes import CELLS_ACROSS, build_outline, find_shield_shape
from ..shields.upgrade_look import is_first_look

_FLARE_COLOUR = (1.0, 0.5, 0.15)
_BEAM_OPACITY = 0.8
_PATTERNS_BY_NUMBER = {pattern.number: pattern for pattern in Pattern}


class PlainLooks:
    """Makes a material with a picture for each look, once. The caller removes them."""

    def __init__(self, folder: Path, is_fbx: bool, looks: Mapping[Object, Array]) -> None:
        """Start with no materials. Their pictures will be saved in `folder`.

        `looks` are those of the `Samples`.
        """
        self.recoloured: dict[Object, Material] = {}
        """A white material of its own for each shield whose colour a glTF file is to animate."""
        self._looks = looks
        self._folder = folder
        self._is_fbx = is_fbx
        self._ensure_material = cache(self._build_material)

    def assign_materials(self, mesh: bpy.types.Mesh, original: Object) -> None:
        """Give `mesh` the materials of `original`, with plain ones and UVs in place of ours."""
        for index, slot in enumerate(original.material_slots):
            material = slot.material
            if not get_purpose(material) or is_first_look(material):
                mesh.materials[index] = material
                continue
            mesh.materials[index] = self._choose_material(original)
            if is_volume(original):
                uvs = unwrap_field(read_attribute(mesh, TILE), _measure_tallness(original))
                mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
            elif not mesh.uv_layers:
                mesh.uv_layers.new()

    def _choose_material(self, original: Object) -> Material:
        """Return the plain material that looks most like the object."""
        if is_volume(original):
            kind = "FIELD"
        elif is_beam(original):
            kind = "BEAM"
        else:
            kind = get_role(original)
        if original in self._looks:
            colours = self._looks[original][:, :3]
        else:
            colours = np.array(
                [_FLARE_COLOUR if kind == Role.FLARE else read_tint_colour(original)]
            )
        shape = find_shield_shape(original) if kind == Role.RESULT else None
        if original.get("until_struck"):
            kind = "UNSEEN"
        look = kind, shape, original.get("pattern", 0)
        if self._is_fbx or not np.ptp(colours, axis=0).any():
            return self._ensure_material(as_triple(colours[0].clip(0, 1)), *look)
        material = self._ensure_material((1.0, 1.0, 1.0), *look).copy()
        assert material
        material.name = add_checksum(material.name.rpartition(".")[0], colours)
        self.recoloured[original] = material
        return material

    def _build_material(
        self, colour: Triple, kind: str | None, shape: Shape | None, pattern_number: int
    ) -> Material:
        pixels = build_pixels(colour, _draw_opacity(kind, shape, pattern_number))
        name = add_checksum("Shield Cast", pixels)
        image = bpy.data.images.new(name, PIXELS, PIXELS, alpha=True)
        image.pixels.foreach_set(pixels.ravel().tolist())
        image.filepath_raw = str(self._folder / f"{image.name}.png")
        image.save()
        material, tree = ShaderTree.new_material(image.name, (*colour, 0.5))
        picture = tree.node("ShaderNodeTexImage", image=image)
        inputs = {
            "Base Color": picture["Color"],
            # glTF takes it from the picture anyway, and its exporter complains of a second link.
            "Alpha": picture["Alpha"] if self._is_fbx else 0.999,
            "Emission Color": (*colour, 1),
            "Emission Strength": 1.0,
        }
        tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
        return material


def build_glowing_mesh(
    name: str, tubes: list[Array], colour: Triple, opacity: float, glow: float
) -> bpy.types.Mesh:
    """Return a new mesh of `tubes`, each (rings, sides, 3), with a new emissive material."""
    vertices, faces = join_tubes(tubes)
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(vertices, [], faces, shade_flat=False)
    rgba = (*np.clip(colour, 0, 1), 1)
    material, tree = ShaderTree.new_material(add_checksum(name, np.append(rgba, glow)), rgba)
    inputs = {
        "Base Color": rgba,
        "Alpha": opacity,
        "Emission Color": rgba,
        "Emission Strength": 2 * glow,
    }
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    mesh.materials.append(material)
    return mesh


def _draw_opacity(kind: str | None, shape: Shape | None, pattern_number: int) -> Array | float:
    """Return the opacity of a look's picture: one number, or (PIXELS, PIXELS)."""
    pattern = _PATTERNS_BY_NUMBER.get(pattern_number, Pattern.PLAIN)
    if kind == "UNSEEN":
        return 0.0
    if kind == "BEAM":
        return _BEAM_OPACITY
    if kind == Role.FLARE:
        return draw_flare()
    if kind == "FIELD":
        return draw_field(pattern)
    return draw_shield(build_outline(shape or Shape.DISC), CELLS_ACROSS, pattern)


def add_checksum(name: str, look: Array) -> str:
    """Return a name for a material that differs whenever the numbers in `look` do.

    Godot 3 shares a material among all the files of a folder that have its name.
    """
    return f"{name} {zlib.crc32(look.tobytes()):08x}"


def _measure_tallness(volume: Object) -> float:
    """Return the volume's scale in Z over that in X."""
    x, _, z = volume.matrix_world.to_scale()[:]
    return z / x if x else 1.0
