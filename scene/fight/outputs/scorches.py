"""Leaves scorch marks on the set. Each is a thin mesh on its target that glows, cools and stays."""

from functools import partial

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.look.scorches import (
    DISC_VERTICES,
    build_texture_coordinates,
    measure_discs,
    project_discs,
)
from ....solvers.sweep.rules import MOST_FLARES
from ....solvers.vectors import transform_points, unit
from ...common.animation import constrain, remove_constraints
from ...common.arrays import read_rows, read_world_matrix, write_attribute
from ...common.helpers import ensure_node_group, ensure_shared
from ...common.lookup import get_frame_rate, get_mesh
from ...common.metadata import Role, get_role
from ...common.modifiers import add_modifier
from ...common.nodes import GeometryTree, ShaderTree
from ...raycast.hits import raycast
from ...raycast.meshes import is_one_mesh
from ...shields.look.bursts import HEAT
from ...shields.look.meshes import swap_mesh
from ..impacts.found import Found
from ..impacts.targets import is_rigged
from .base import ObjectPool, Output
from .tables import measure_effect_scales

_COOLING_SECONDS = 1.3


class Scorches(Output):
    """An object for each part of the set that is struck, with all the marks on that part."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Mark the impacts that have Scorch on. Characters and our own objects get no marks."""
        is_wanted = found.read_setting("scorch")
        metres = measure_effect_scales(found)[found.rows["group"]]
        radii = 0.09 * metres + 2.5 * found.rows["size"]
        for target, all_indices in found.group_by_target().items():
            indices = [index for index in all_indices if is_wanted[index]][:MOST_FLARES]
            if indices and not get_role(target) and not is_rigged(target):
                _show_marks(target, found.rows[indices], radii[indices], pool)


def _show_marks(target: Object, impacts: Array, radii: Array, pool: ObjectPool) -> None:
    """Give `target` an object with a mark of each of (N,) `radii` at its (N,) IMPACT rows."""
    name = f"Scorches {target.name}"
    marks = pool.ensure_effect(name, "SCORCHES", partial(bpy.data.meshes.new, name), target)
    mesh = _build_marks_mesh(target, impacts, radii)
    swap_mesh(marks, mesh)
    mesh.name = name
    if not marks.modifiers:
        add_modifier(marks, "Scorches", ensure_node_group("SCORCHES", 1, _build_scorches_group))
    remove_constraints(marks, list(marks.constraints))
    # The spots on an instance are in its own space, which no constraint can follow.
    if is_one_mesh(target):
        constrain(marks, "COPY_TRANSFORMS", target)


def _build_marks_mesh(target: Object, impacts: Array, radii: Array) -> bpy.types.Mesh:
    """Return discs that lie on the target: in its own space if it is one mesh, else the world's."""
    matrix = np.eye(4)
    centres = impacts["point"]
    normals = impacts["normal"]
    if is_one_mesh(target):
        matrix = read_world_matrix(target, bpy.context.evaluated_depsgraph_get())
        centres = transform_points(matrix, impacts["local"])
        normals = unit(matrix[:3, :3] @ impacts["local_normal"].T).T

    def cast_rays(origins: Array, directions: Array) -> tuple[Array, Array]:
        hits = raycast(origins, directions, objects=[target], backfaces=True)
        return hits.location, hits.distance

    frames = impacts["time"]
    points, faces = project_discs(centres, normals, radii, frames, cast_rays)
    mesh = bpy.data.meshes.new("Scorches")
    mesh.from_pydata(transform_points(np.linalg.pinv(matrix), points).tolist(), [], faces.tolist())
    write_attribute(mesh, "across", build_texture_coordinates(frames))
    write_attribute(mesh, "frame", frames.repeat(DISC_VERTICES))
    write_attribute(mesh, "frames", np.full(len(points), _COOLING_SECONDS * get_frame_rate()))
    return mesh


def read_scorch_discs(marks: Object, dtype: np.dtype) -> Array:
    """Return a row of `dtype` for each mark of a Scorches object.

    It has the mark's `frame`, and in the world its `point`, `normal` and `radius`.
    """
    vertices = read_rows(get_mesh(marks), dtype)
    points = transform_points(np.array(marks.matrix_world), vertices["point"])
    discs = vertices[::DISC_VERTICES]
    discs["point"], discs["normal"], discs["radius"] = measure_discs(points)
    return discs


def _build_scorches_group() -> NodeTree:
    tree, marks = GeometryTree.start_modifier_group("Shield Cast Scorches")
    cooled = (tree.frame - tree.attribute("frame")) / tree.attribute("frames")
    marks = tree.store(tree.delete(marks, cooled < 0), HEAT, (1 - cooled).max(0))
    material = ensure_shared(bpy.data.materials, Role.MATERIAL, "SCORCH", 1, _build_material)
    return tree.finish_geometry(tree.set_material(marks, material))


def _build_material() -> Material:
    """Build soot with a ragged edge, around embers that shrink as the heat falls."""
    material, tree = ShaderTree.new_material("Scorch", (0.02, 0.015, 0.01, 0.8))
    across = tree.attribute("across")["Vector"]
    heat = tree.attribute(HEAT)["Fac"]
    noise = tree.node("ShaderNodeTexNoise", {"Vector": across, "Scale": 2.6, "Detail": 4.0})["Fac"]
    ragged = (across * (1.0, 1.0, 0.0)).length() * (0.35 + 1.6 * noise).max(0.9)
    embers = (ragged / (0.12 + 0.45 * heat)).ramp(1.0, 0.2) * heat**2
    light = tree.mix(embers, (1.0, 0.06, 0.0), (1.0, 0.45, 0.08)) * embers * 9
    tree.show(tree.add_glow_shader(light, ragged.ramp(0.9, 0.25) * 0.93))
    return material
