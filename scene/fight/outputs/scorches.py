"""Scorch marks on the set. Each is a thin mesh on its target, which glows, cools and stays."""

from functools import partial

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.orientation import UP, facing
from ....solvers.outlines import circle, quads_between
from ....solvers.vectors import cross, length, unit
from ...common.animation import constrain, remove_constraints
from ...common.arrays import read_rows, read_world_matrix, transform_points, write_attribute
from ...common.choices import MOST_FLARES
from ...common.helpers import ensure_node_group, ensure_shared
from ...common.lookup import frames_per_second, mesh_of
from ...common.metadata import Role, role_of
from ...common.nodes import GeometryTree, ShaderTree, add_modifier
from ...raycast.hits import raycast
from ...raycast.meshes import is_one_mesh
from ...shields.look.bursts import HEAT
from ...shields.look.meshes import swap_mesh
from ..impacts.found import Found
from ..impacts.targets import is_rigged
from .base import ObjectPool, Output
from .tables import metres_of

_RINGS = np.linspace(0, 1, 6)
_SIDES = 14
_COOLING = 1.3
"""In seconds."""
_LIFT = 0.01
"""Off the surface, as a share of the radius."""


class Scorches(Output):
    def write(self, found: Found, stock: ObjectPool) -> None:
        wanted = found.setting("scorch")
        metres = metres_of(found)[found.rows["group"]]
        radii = 0.09 * metres + 2.5 * found.rows["size"]
        for target, places in found.by_target().items():
            places = [place for place in places if wanted[place]][:MOST_FLARES]
            if not places or role_of(target) or is_rigged(target):
                continue
            name = f"Scorches {target.name}"
            marks = stock.effect(name, "SCORCHES", partial(bpy.data.meshes.new, name), target)
            swap_mesh(marks, mesh := _marks(target, found.rows[places], radii[places]))
            mesh.name = name
            if not marks.modifiers:
                add_modifier(marks, "Scorches", ensure_node_group("SCORCHES", 1, _build))
            remove_constraints(marks, list(marks.constraints))
            # The spots on an instance are in its own space, which no constraint can follow.
            if is_one_mesh(target):
                constrain(marks, "COPY_TRANSFORMS", target)


def _marks(target: Object, hits: Array, radii: Array) -> bpy.types.Mesh:
    """Discs that are laid onto the target, and end where it does."""
    matrix = np.eye(4)
    centres = hits["point"]
    normals = hits["normal"]
    if is_one_mesh(target):
        matrix = read_world_matrix(target, bpy.context.evaluated_depsgraph_get())
        centres = transform_points(matrix, hits["local"])
        normals = unit(matrix[:3, :3] @ hits["local_normal"].T).T
    disc = np.concatenate([circle(_SIDES) * ring for ring in _RINGS])
    offsets = (facing(normals) @ disc.T).transpose(0, 2, 1) * radii[:, None, None]
    ups = np.repeat(normals * radii[:, None], len(disc), axis=0)
    flat = (centres[:, None] + offsets).reshape(-1, 3)
    rays = raycast(flat + ups, -ups - 1e-12, objects=[target], backfaces=True)
    is_on = rays.distance < 2 * length(ups.T)
    # Two that overlap in one plane would flicker.
    lifts = _LIFT * (1 + np.repeat(hits["time"] * 0.37 % 1, len(disc)))
    points = np.where(is_on[:, None], rays.location, flat) + ups * lifts[:, None]
    one = quads_between(np.arange(len(disc)).reshape(len(_RINGS), _SIDES))
    faces = np.concatenate([one + first for first in range(0, len(points), len(disc))])
    # Where the middle finds nothing, the target is in another shape now, and the disc stays flat.
    is_on |= ~is_on[:: len(disc)].repeat(len(disc))
    mesh = bpy.data.meshes.new("Scorches")
    mesh.from_pydata(
        transform_points(np.linalg.pinv(matrix), points).tolist(),
        [],
        faces[is_on[faces].all(axis=1)].tolist(),
    )
    seeds = np.outer(hits["time"].repeat(len(disc)), UP)
    write_attribute(mesh, "across", np.tile(disc, (len(hits), 1)) + seeds)
    write_attribute(mesh, "frame", hits["time"].repeat(len(disc)))
    write_attribute(mesh, "frames", np.full(len(points), _COOLING * frames_per_second()))
    return mesh


def discs_of(marks: Object, dtype: np.dtype) -> Array:
    """For each mark: its `frame`, and in the world `point`, `normal` and `radius`."""
    rows = read_rows(mesh_of(marks), dtype).reshape(-1, len(_RINGS), _SIDES)
    points = transform_points(np.array(marks.matrix_world), rows["point"])
    across, along = (points[:, -1, :2] - points[:, 0, :2]).transpose(1, 2, 0)
    discs = rows[:, 0, 0]
    discs["point"] = points[:, 0, 0]
    discs["normal"] = cross(across, along).T
    discs["radius"] = length(across)
    return discs


def _build() -> NodeTree:
    tree, marks = GeometryTree.modifier_group("Shield Cast Scorches")
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("frames")
    marks = tree.store(tree.delete(marks, age < 0), HEAT, (1 - age).max(0))
    return tree.give(
        tree.painted(
            marks, ensure_shared(bpy.data.materials, Role.MATERIAL, "SCORCH", 1, _material)
        )
    )


def _material() -> Material:
    material, tree = ShaderTree.new_material("Scorch", (0.02, 0.015, 0.01, 0.8))
    across = tree.attribute("across")["Vector"]
    heat = tree.attribute(HEAT)["Fac"]
    noise = tree.node("ShaderNodeTexNoise", {"Vector": across, "Scale": 2.6, "Detail": 4.0})["Fac"]
    ragged = (across * (1.0, 1.0, 0.0)).length() * (0.35 + 1.6 * noise).max(0.9)
    embers = (ragged / (0.12 + 0.45 * heat)).ramp(1.0, 0.2) * heat**2
    light = tree.mix(embers, (1.0, 0.06, 0.0), (1.0, 0.45, 0.08)) * embers * 9
    tree.show(tree.glowing(light, ragged.ramp(0.9, 0.25) * 0.93))
    return material
