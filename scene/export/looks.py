"""Plain materials and bolts in place of ours, whose nodes no engine can read."""

import math
import zlib
from functools import cache
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Material, Object

from ...solvers.checks import Array
from ...solvers.orientation import UP
from ...solvers.outlines import circle, quads_between
from ...solvers.quaternions import compose
from ...solvers.sweep.flights import turns_at
from ...solvers.vectors import run_starts
from ..common.arrays import Triple, read_attribute, triple
from ..common.choices import Pattern, Shape
from ..common.helpers import purpose_of
from ..common.metadata import Role, is_beam, is_volume, role_of
from ..common.nodes import ShaderTree
from ..fight.outputs.tables import Tint, colour_now
from ..fight.projectiles.base import numbered
from ..fight.volley.bolts import (
    bolt_inputs,
    bolt_outline,
    bolt_scales,
    dwindled,
    points_at,
    shown_arcs,
    sizes_of,
    tints_of,
)
from ..shields.look.materials import TILE
from ..shields.look.meshes import CELLS_ACROSS, outline, shape_of
from ..shields.upgrade_look import is_first_look
from .clips import TINY

_PIXELS = 256
_FLARE_COLOUR = (1.0, 0.5, 0.15)
_HEXAGON_TILE = np.array([2, 2 * math.sqrt(3)])
"""In cells. A field's picture repeats after this."""


class PlainLooks:
    """Makes each material once. The caller removes them."""

    def __init__(self, folder: Path, is_fbx: bool) -> None:
        """Their pictures go into `folder`."""
        self._folder = folder
        self._is_fbx = is_fbx
        self._material = cache(self._new_material)

    def dress(self, mesh: bpy.types.Mesh, original: Object) -> None:
        """Give `mesh` the materials of `original`, with plain ones in place of ours."""
        for place, slot in enumerate(original.material_slots):
            material = mesh.materials[place] = slot.material
            if not purpose_of(material) or is_first_look(material):
                continue
            mesh.materials[place] = self._like(original)
            if is_volume(original):
                across, up, high = read_attribute(mesh, TILE).T
                uvs = np.column_stack([across, up + high * _tallness(original)]) / _HEXAGON_TILE
                mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
            elif not mesh.uv_layers:
                mesh.uv_layers.new()

    def _like(self, original: Object) -> Material:
        kind = (
            "FIELD" if is_volume(original) else "BEAM" if is_beam(original) else role_of(original)
        )
        colour = _FLARE_COLOUR if kind == Role.FLARE else triple(colour_now(original).clip(0, 1))
        shape = shape_of(original) if kind == Role.RESULT else None
        if original.get("until_struck"):
            kind = "UNSEEN"
        return self._material(colour, kind, shape, original.get("pattern", 0))

    def _new_material(
        self, colour: Triple, kind: str | None, shape: Shape | None, pattern: int
    ) -> Material:
        pixels = np.empty((_PIXELS, _PIXELS, 4), np.float32)
        # Those of an 8-bit picture are in sRGB.
        pixels[..., :3] = np.power(colour, 1 / 2.2)
        pixels[..., 3] = _opacity(kind, shape, pattern)
        image = bpy.data.images.new(_named("Shield Cast", pixels), _PIXELS, _PIXELS, alpha=True)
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


def _named(name: str, look: Array) -> str:
    """Godot 3 shares a material among all the files of a folder that have its name."""
    return f"{name} {zlib.crc32(look.tobytes()):08x}"


def _tallness(volume: Object) -> float:
    x, _, z = volume.matrix_world.to_scale()[:]
    return z / x if x else 1.0


def _opacity(kind: str | None, shape: Shape | None, pattern: int) -> Array:
    """(rows, columns) over the unit square of UVs."""
    v, u = (np.indices((_PIXELS, _PIXELS)) + 0.5) / _PIXELS - 0.5
    flat = np.dstack([u, v])
    from_middle = np.hypot(u, v)
    if kind == "UNSEEN":
        return np.zeros_like(u)
    if kind == "BEAM":
        return np.full_like(u, 0.8)
    if kind == Role.FLARE:
        return np.clip(1 - from_middle / 0.43, 0, 1) ** 3
    if kind == "FIELD":
        return 0.15 + 0.4 * _marks((flat + 0.5) * _HEXAGON_TILE, pattern)
    x, y = outline(shape or Shape.DISC).T[:2]
    reach = np.interp(np.arctan2(v, u), np.arctan2(y, x), np.hypot(x, y), period=math.tau)
    from_edge = reach - from_middle
    halo = np.clip(1 - from_edge / 0.2, 0, 1) ** 2
    body = 0.15 + 0.5 * halo + _marks(flat * CELLS_ACROSS, pattern) * (0.3 + 0.5 * halo)
    return np.where(from_edge < 0.015, 1, np.minimum(body, 1))


def _marks(cells: Array, pattern: int) -> Array:
    """From 0 to 1: how much of the pattern's lines there is at each place."""
    if pattern == Pattern.NOISE.number:
        x, y = np.moveaxis(cells / _HEXAGON_TILE * math.tau, -1, 0)
        waves = np.sin(x + 1.3 * np.sin(y)) + np.sin(y + np.cos(x)) / 2
        return np.clip(1 - 5 * np.abs(waves), 0, 1)
    row = _HEXAGON_TILE / 2
    offsets = [np.abs(((cells / row + shift) % 1 - 0.5) * row) for shift in (0, 0.5)]
    from_middles = [np.maximum(o[..., 0], o @ (0.5, math.sqrt(0.75))) for o in offsets]
    borders = np.clip((np.min(from_middles, axis=0) - 0.445) / 0.04, 0, 1)
    return borders * (pattern == Pattern.HEXAGONS.number)


_RINGS = 7
_SIDES = 8
_WIDTH = 1.6
"""With no halo, a bolt is drawn wider."""


def shots_as_objects(volley: Object, frames: range) -> dict[Object, Array]:
    """An object for each shot that flies, with its (F, 4, 4) matrices. The caller removes them."""
    arcs = shown_arcs(volley)
    model = bolt_inputs(volley).get("Model")

    @cache
    def mesh_in(tint: Tint) -> bpy.types.Mesh | None:
        if model:
            depsgraph = bpy.context.evaluated_depsgraph_get()
            return bpy.data.meshes.new_from_object(model.evaluated_get(depsgraph))
        return _bolt_mesh(triple(colour_now(tint)), volley["glow"])

    shots = {}
    times = np.array(frames, float)
    for own in np.split(arcs, np.flatnonzero(run_starts(arcs["id"])))[1:]:
        now = own[np.maximum(own["start"].searchsorted(times, "right") - 1, 0)]
        is_there = (now["start"] <= times) & (times < now["end"])
        if not is_there.any():
            continue
        (tint,) = tints_of(volley, own[:1])
        shot = bpy.data.objects.new(numbered(volley.name, int(own["id"][0])), mesh_in(tint))
        scales = bolt_scales(now, times, sizes_of(volley, now))
        if model:
            scales = np.outer(
                dwindled(now, times) * sizes_of(volley, now) / (volley["size"] or 1),
                model.matrix_world.to_scale(),
            )
        flown = np.clip(times, now["start"], now["end"])
        shots[shot] = compose(
            points_at(now, flown),
            turns_at(now, flown),
            np.maximum(scales * is_there[:, None], TINY),
        )
    return shots


def _bolt_mesh(colour: Triple, glow: float) -> bpy.types.Mesh:
    alongs = np.linspace(1, 0, _RINGS) ** 2
    tube = lathed(_SIDES, np.column_stack([bolt_outline(alongs) * _WIDTH, -alongs]))
    return glowing_mesh("Bolt", [tube], colour, 1, glow)


def lathed(sides: int, outline: Any) -> Array:
    """A tube, (rings, sides, 3), from a radius and a height for each ring."""
    return np.array([circle(sides) * radius + UP * height for radius, height in outline])


def glowing_mesh(
    name: str, tubes: list[Array], colour: Triple, opacity: float, glow: float
) -> bpy.types.Mesh:
    points = []
    faces = []
    for tube in tubes:
        faces += (
            quads_between(np.arange(tube.size // 3).reshape(len(tube), -1)) + len(points)
        ).tolist()
        points += tube.reshape(-1, 3).tolist()
    mesh = bpy.data.meshes.new(name)
    mesh.from_pydata(points, [], faces, shade_flat=False)
    shown = (*np.clip(colour, 0, 1), 1)
    material, tree = ShaderTree.new_material(_named(name, np.append(shown, glow)), shown)
    inputs = {
        "Base Color": shown,
        "Alpha": opacity,
        "Emission Color": shown,
        "Emission Strength": 2 * glow,
    }
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    mesh.materials.append(material)
    return mesh
