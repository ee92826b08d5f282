"""Plain materials and bolts in place of ours, whose nodes no engine can read."""

import math
from contextlib import ExitStack
from pathlib import Path

import bpy
import numpy as np
from bpy.types import ID, Material, Object

from ...solvers.checks import Array
from ...solvers.orientation import UP
from ...solvers.outlines import circle, quads_between
from ...solvers.vectors import run_starts
from ..blender.animation import write_keys
from ..blender.arrays import read_attribute, triple
from ..blender.data import discard
from ..blender.nodes import ShaderTree
from ..core.choices import Pattern, Shape
from ..core.helpers import purpose_of
from ..core.stamps import Role, is_beam, is_volume, role_of
from ..look.materials import TILE
from ..look.meshes import CELLS_ACROSS, outline, shape_of
from ..older.looks import is_first_look
from ..shots.base import numbered
from ..volley.bolts import bolt_outline, bolt_scales, dwindled
from ..volley.legs import points_at
from ..volley.shots import shown_legs

_PIXELS = 256
_FLARE_COLOUR = (1.0, 0.5, 0.15)
_HEXAGON_TILE = np.array([2, 2 * math.sqrt(3)])
"""In cells. A field's picture repeats after this."""


def use_plain_look(
    original: Object, mesh: bpy.types.Mesh, folder: Path, made: dict[tuple, Material], is_fbx: bool
) -> None:
    """`made` gathers the materials, which the caller removes. Their pictures go into `folder`."""
    for slot, material in enumerate(slot.material for slot in original.material_slots):
        if not purpose_of(material) or is_first_look(material):
            mesh.materials[slot] = material
            continue
        kind = role_of(original)
        colour = triple(np.array(original.color)[:3])
        if is_volume(original):
            kind = "FIELD"
        elif is_beam(original):
            kind = "BEAM"
        elif kind == Role.FLARE:
            colour = _FLARE_COLOUR
        shape = shape_of(original) if kind == Role.RESULT else None
        picture = kind, shape, original.get("pattern", 0)
        if (picture, colour) not in made:
            name = f"Shield Cast {len(made) + 1}"
            made[picture, colour] = _material(name, colour, _opacity(*picture), folder, is_fbx)
        mesh.materials[slot] = made[picture, colour]
        if kind == "FIELD":
            across, up, high = read_attribute(mesh, TILE).T
            uvs = np.column_stack([across, up + high * _tallness(original)]) / _HEXAGON_TILE
            mesh.uv_layers.new().uv.foreach_set("vector", uvs.ravel())
        elif not mesh.uv_layers:
            mesh.uv_layers.new()


def _tallness(volume: Object) -> float:
    x, _, z = np.abs(triple(volume.matrix_world.to_scale()))
    return z / x if x else 1.0


def _opacity(kind: str | None, shape: Shape | None, pattern: int) -> Array:
    """(rows, columns) over the unit square of UVs."""
    v, u = (np.indices((_PIXELS, _PIXELS)) + 0.5) / _PIXELS
    flat = np.stack([u, v], axis=-1) - 0.5
    if kind == "BEAM":
        return np.full_like(u, 0.8)
    if kind == Role.FLARE:
        return np.clip(1 - np.linalg.norm(flat, axis=-1) / 0.43, 0, 1) ** 3
    if kind == "FIELD":
        return 0.15 + 0.4 * _marks((flat + 0.5) * _HEXAGON_TILE, pattern)
    rim = outline(shape or Shape.DISC)
    angles = np.arctan2(flat[..., 1], flat[..., 0])
    rim_angles = np.arctan2(rim[:, 1], rim[:, 0])
    reach = np.interp(angles, rim_angles, np.linalg.norm(rim, axis=1), period=math.tau)
    from_edge = reach - np.linalg.norm(flat, axis=-1)
    halo = np.clip(1 - from_edge / 0.2, 0, 1) ** 2
    body = 0.15 + 0.5 * halo + _marks(flat * CELLS_ACROSS, pattern) * (0.3 + 0.5 * halo)
    return np.where(from_edge < 0.015, 1, np.minimum(body, 1))


def _marks(cells: Array, pattern: int) -> Array:
    if pattern == Pattern.NOISE.number:
        x, y = np.moveaxis(cells / _HEXAGON_TILE * math.tau, -1, 0)
        waves = np.sin(x + 1.3 * np.sin(y)) + np.sin(y + np.cos(x)) / 2
        return np.clip(1 - 5 * np.abs(waves), 0, 1)
    row = _HEXAGON_TILE / 2
    offsets = [np.abs(((cells / row + shift) % 1 - 0.5) * row) for shift in (0, 0.5)]
    from_middles = [np.maximum(o[..., 0], o @ (0.5, math.sqrt(0.75))) for o in offsets]
    borders = np.clip((np.min(from_middles, axis=0) - 0.445) / 0.04, 0, 1)
    return borders * (pattern == Pattern.HEXAGONS.number)


def _material(
    name: str, colour: tuple[float, ...], opacity: Array, folder: Path, is_fbx: bool
) -> Material:
    image = bpy.data.images.new(name, _PIXELS, _PIXELS, alpha=True)
    # The pixels of an 8-bit picture are in sRGB.
    shown = np.broadcast_to(np.clip(colour, 0, 1) ** (1 / 2.2), (_PIXELS, _PIXELS, 3))
    image.pixels.foreach_set(np.dstack([shown, opacity]).ravel().tolist())
    image.filepath_raw = str(folder / f"{name}.png")
    image.file_format = "PNG"
    image.save()
    material, tree = ShaderTree.new_material(name, (colour[0], colour[1], colour[2], 0.5))
    picture = tree.node("ShaderNodeTexImage", image=image)
    inputs = {
        "Base Color": picture["Color"],
        # glTF takes it from the picture anyway, and its exporter complains of a second link.
        "Alpha": picture["Alpha"] if is_fbx else 0.999,
        "Emission Color": (*np.clip(colour, 0, 1), 1),
        "Emission Strength": 1.0,
    }
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    return material


_RINGS = 7
_SIDES = 8
_WIDTH = 1.6
"""With no halo, a bolt is drawn wider."""


def shots_as_objects(volley: Object, frames: range, undo: ExitStack) -> list[Object]:
    legs = shown_legs(volley)
    model = volley.get("model")
    made: list[ID] = []
    undo.callback(discard, made)
    if model:
        mesh = bpy.data.meshes.new_from_object(
            model.evaluated_get(bpy.context.evaluated_depsgraph_get())
        )
        made += [mesh]
    else:
        mesh = _bolt_mesh(volley)
        made += [mesh, *filter(None, mesh.materials)]
    shots = []
    times = np.array(frames, float)
    for own in np.split(legs, np.flatnonzero(run_starts(legs["id"])))[1:]:
        now = own[np.maximum(own["start"].searchsorted(times, "right") - 1, 0)]
        is_there = (now["start"] <= times) & (times < now["end"])
        if not is_there.any():
            continue
        shot = bpy.data.objects.new(numbered(volley.name, int(own["id"][0])), mesh)
        bpy.context.scene.collection.objects.link(shot)
        made.append(shot)
        scales = bolt_scales(now, times, volley["size"])
        if model:
            scales = np.outer(dwindled(now, times), triple(model.matrix_world.to_scale()))
        shot.rotation_mode = "QUATERNION"
        write_keys(
            shot, "location", times, points_at(now, np.clip(times, now["start"], now["end"]))
        )
        write_keys(shot, "rotation_quaternion", times, now["turn"])
        write_keys(shot, "scale", times, scales * is_there[:, None])
        made += filter(None, [shot.animation_data.action])
        shots.append(shot)
    return shots


def _bolt_mesh(volley: Object) -> bpy.types.Mesh:
    alongs = np.linspace(1, 0, _RINGS) ** 2
    points = np.concatenate(
        [circle(_SIDES) * bolt_outline(along) * _WIDTH - UP * along for along in alongs]
    )
    mesh = bpy.data.meshes.new("Bolt")
    faces = quads_between(np.arange(len(points)).reshape(_RINGS, _SIDES))
    mesh.from_pydata(points.tolist(), [], faces.tolist(), shade_flat=False)
    colour = (*np.clip(np.array(volley.color)[:3], 0, 1), 1)
    material, tree = ShaderTree.new_material("Bolt", colour)
    material.surface_render_method = "DITHERED"
    inputs = {
        "Base Color": colour,
        "Emission Color": colour,
        "Emission Strength": 4 * volley["glow"],
    }
    tree.show(tree.node("ShaderNodeBsdfPrincipled", inputs).first)
    mesh.materials.append(material)
    return mesh
