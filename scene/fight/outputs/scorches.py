"""Leaves scorch marks on the set. Each is a thin mesh on its target that glows, cools and stays."""

from dataclasses import replace
from functools import cache, partial
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.look.scorches import (
    DISC_VERTICES,
    LaidDiscs,
    build_texture_coordinates,
    lay_discs,
    lay_discs_on_mesh,
    measure_discs,
)
from ....solvers.matrices import invert_matrices
from ....solvers.sweep.rules import MOST_FLARES
from ....solvers.vectors import transform_each, transform_points, unit
from ...common.animation import (
    constrain,
    find_animated_paths,
    find_constraints_to,
    get_drivers,
    get_playing_curves,
    make_property_input,
    remove_constraints,
    remove_drivers,
)
from ...common.arrays import read_rows, read_world_matrix, write_attribute
from ...common.helpers import (
    borrow_rest_position,
    find_modifiers,
    get_purpose,
    hold_helpers,
    new_helper,
)
from ...common.lookup import get_frame_rate, get_mesh, rpt_
from ...common.metadata import Role, find_objects, get_role
from ...common.modifiers import add_modifier, drive_input, get_input_path, set_input
from ...common.timeline import CLOCKED_MODIFIERS, find_animated_range, moves_without_keys
from ...common.visibility import find_character
from ...raycast.meshes import Snapshot, is_one_mesh
from ...rigs.creatures import gather_creatures
from ...shields.look.meshes import swap_mesh
from ...shields.pins import read_rest_positions
from ..impacts.found import Found
from ..impacts.settings import BODY
from ..impacts.targets import is_rigged
from .base import ObjectPool, Output
from .scorch_nodes import HIDING_INPUTS, SCORCHES, SURFACE, ensure_scorches_group
from .tables import measure_effect_scales

_COOLING_SECONDS = 1.3
_STILL_SPEED = 1e-4
"""In units a frame."""
_BENDING_MODIFIERS = CLOCKED_MODIFIERS | {
    "ARMATURE",
    "CURVE",
    "HOOK",
    "LATTICE",
    "MESH_DEFORM",
    "SIMPLE_DEFORM",
    "SURFACE_DEFORM",
    "WARP",
}
_LIFT = "lift"
"""An attribute that only the marks on a target that bends have."""


class Scorches(Output):
    """An object for each part of the set that is struck, with all the marks on that part."""

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Mark the impacts that have Scorch on. Characters and our own objects get no marks."""
        is_wanted = found.read_setting("scorch")
        metres = measure_effect_scales(found)[found.rows["group"]]
        radii = 0.09 * metres + 2.5 * found.rows["size"]
        creatures = cache(gather_creatures)
        for target, all_indices in found.group_by_target().items():
            indices = [index for index in all_indices if is_wanted[index]][:MOST_FLARES]
            if indices and not (is_one_mesh(target) or _bends(target) or _moves_as_one(target)):
                # No mark can follow one instance, so on one that moves it would stay in the air.
                speeds = np.linalg.norm(found.rows["target_velocity"], axis=1)
                indices = [index for index in indices if speeds[index] < _STILL_SPEED]
            if not indices or get_role(target):
                continue
            # A search takes any rigged mesh for a body, and a volley only that of a character.
            first = found.impacts[indices[0]]
            if first.kind == BODY and get_role(first.projectile):
                continue
            if not (is_rigged(target) and find_character(target) in creatures()):
                _show_marks(target, found.rows[indices], radii[indices], pool)

    def describe_losses(self, exported: list[Object]) -> list[str]:
        """Name the marks that bend, as a mark in an exported file is stiff."""
        for effect in find_objects(Role.EFFECT):
            if get_purpose(effect) == SCORCHES and _LIFT in get_mesh(effect).attributes:
                return [rpt_("scorch marks on meshes that bend")]
        return []


def _show_marks(target: Object, impacts: Array, radii: Array, pool: ObjectPool) -> None:
    """Give `target` an object with a mark of each of (N,) `radii` at its (N,) IMPACT rows."""
    name = f"Scorches {target.name}"
    marks = pool.ensure_effect(name, SCORCHES, partial(bpy.data.meshes.new, name), target)
    rest_positions = read_rest_positions(target) if _bends(target) else None
    discs, is_riding = _lay_marks(target, impacts, radii, rest_positions)
    mesh = _build_marks_mesh(discs, impacts["time"], is_at_rest=rest_positions is not None)
    swap_mesh(marks, mesh)
    mesh.name = name

    group = ensure_scorches_group()
    modifiers = find_modifiers(marks, SCORCHES)
    modifier: Any = modifiers[0] if modifiers else add_modifier(marks, "Scorches", group)
    # One from an older file may have an earlier edition.
    if modifier.node_group != group:
        modifier.node_group = group
    set_input(modifier, SURFACE, target if discs.spots else None)
    if rest_positions is not None:
        borrower = new_helper(f"Rest {name}", None)
        borrow_rest_position(borrower, target)
        hold_helpers(marks, [borrower])
    _hide_with_target(marks, modifier, target)
    constraints = find_constraints_to(marks, {"COPY_TRANSFORMS"}, [target])
    if not is_riding:
        remove_constraints(marks, constraints)
    elif not constraints:
        constrain(marks, "COPY_TRANSFORMS", target)


def _hide_with_target(marks: Object, modifier: Any, target: Object) -> None:
    """Have the marks go on the frames on which keys or drivers hide their target."""
    # Muted curves count too, as a solve mutes those that hide a target in viewports.
    keyed = {curve.data_path for curve in [*get_playing_curves(target), *get_drivers(target)]}
    for path, name in HIDING_INPUTS.items():
        remove_drivers(marks, {get_input_path(modifier, name)})
        set_input(modifier, name, 0.0)
        if path in keyed:
            hidden = make_property_input(target, path)
            drive_input(marks, modifier, name, "hidden", {"hidden": hidden})


def _bends(target: Object) -> bool:
    """Return whether the target is a mesh that shape keys or its modifiers may deform."""
    if target.type != "MESH":
        return False
    types = {modifier.type for modifier in target.modifiers if modifier.show_render}
    return bool(get_mesh(target).shape_keys or types & _BENDING_MODIFIERS)


def _moves_as_one(target: Object) -> bool:
    """Return whether all of a target's instances keep their places in its own space."""
    if any(path.startswith("modifiers") for path in find_animated_paths(target)):
        return False
    members = target.instance_collection.all_objects if target.instance_collection else ()
    return not (moves_without_keys(target) or find_animated_range(members))


def _lay_marks(
    target: Object, impacts: Array, radii: Array, rest_positions: Array | None
) -> tuple[LaidDiscs, bool]:
    """Return the marks, and whether they are in the target's own space and not in the world's."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    matrix = read_world_matrix(target, depsgraph)
    with Snapshot(depsgraph, [target]) as snapshot:
        instances = snapshot.instances
        if snapshot.objects == [target] and np.allclose(instances.matrices[0], matrix):
            mesh = snapshot.read_mesh_arrays(0)
            if rest_positions is not None:
                mesh = replace(mesh, positions=rest_positions)
            return lay_discs_on_mesh(mesh, impacts, radii, bends=_bends(target)), True
        times = impacts["time"]
        is_there = impacts["instance"].max() < len(snapshot.objects) and np.linalg.det(matrix)
        if not (is_there and _moves_as_one(target)):
            return lay_discs(instances, impacts["point"], impacts["normal"], radii, times), False
        struck = instances.matrices[impacts["instance"]]
        centres = transform_each(struck, impacts["local"])
        normals = unit(np.einsum("nij,nj->in", struck[:, :3, :3], impacts["local_normal"])).T
        discs = lay_discs(instances, centres, normals, radii, times)
    return discs._replace(points=transform_points(invert_matrices(matrix), discs.points)), True


def _build_marks_mesh(discs: LaidDiscs, frames: Array, is_at_rest: bool) -> bpy.types.Mesh:
    """Return the discs as a mesh, with all that the nodes need to know of each vertex."""
    mesh = bpy.data.meshes.new("Scorches")
    mesh.from_pydata(discs.points.tolist(), [], discs.faces.tolist())
    count = len(discs.points)
    attributes = {
        "across": build_texture_coordinates(frames),
        "frame": frames.repeat(DISC_VERTICES),
        "frames": np.full(count, _COOLING_SECONDS * get_frame_rate()),
    }
    spots = discs.spots
    if spots:
        attributes |= {f"corner {corner}": spots.corners[:, corner] for corner in range(3)}
        attributes["weights"] = spots.weights
        attributes[_LIFT] = spots.lifts
        attributes["vertex count"] = np.full(count, float(spots.vertex_count))
        attributes["is_at_rest"] = np.full(count, float(is_at_rest))
    for name, values in attributes.items():
        write_attribute(mesh, name, values)
    return mesh


def read_scorch_discs(marks: Object, dtype: np.dtype) -> Array:
    """Return a row of `dtype` for each mark of a Scorches object, or none if they bend.

    It has the mark's `frame`, and in the world its `point`, `normal` and `radius`.
    """
    if _LIFT in get_mesh(marks).attributes:
        return np.zeros(0, dtype)
    vertices = read_rows(get_mesh(marks), dtype)
    points = transform_points(np.array(marks.matrix_world), vertices["point"])
    discs = vertices[::DISC_VERTICES]
    discs["point"], discs["normal"], discs["radius"] = measure_discs(points)
    return discs
