"""Pins, which keep a result on one spot of a deforming mesh, the skin.

A `Pin` names a triangle, a point in it and a rotation on it. This module finds the pin under a
result, reads where pins are on the current frame, and has the `Pinned` motion. Where Blender can
follow the skin's vertices by itself, a shared helper (pin_helper.py) makes the pin live.
"""

import zlib
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.rays.pins import (
    build_probes,
    choose_probe_hits,
    find_rotation_on_triangle,
    order_corners,
    place_on_triangles,
)
from ...solvers.rays.raycast import cast, join_hits
from ...solvers.vectors import transform_points
from ..common.arrays import as_triple, read_attribute, stack_matrices
from ..common.data import set_temporarily
from ..common.lookup import get_mesh
from ..common.values import Pin, Poses
from ..raycast.meshes import Snapshot, can_be_followed, is_only_deformed
from .motion import DRIVEN_PATHS, Motion, ResultSettings, Status
from .older_results import find_pin_empty_constraints, has_pin_empties
from .pin_helper import PinHelper
from .slots import Slot, SlotRequest, drive_offset_and_roll


def find_pins(
    results: Sequence[Object], skins: list[Object] | None, depsgraph: Depsgraph
) -> list[Pin]:
    """Return the spot that each result now stands on, among `skins` or on anything visible."""
    probes = build_probes(
        stack_matrices(result.evaluated_get(depsgraph).matrix_world for result in results),
        offsets=np.array([result.get("offset", 0.0) for result in results]),
        rolls=np.array([result.get("roll", 0.0) for result in results]),
    )
    pins = []
    with Snapshot(depsgraph, skins) as snapshot:
        batches = cast(
            snapshot.instances,
            probes.starts,
            probes.directions,
            2 * probes.half_lengths,
            backfaces=True,
            every_hit=True,
        )
        hits = choose_probe_hits(probes, join_hits(batches))
        describe_topology = cache(partial(_describe_topology, snapshot))
        for result, hit, world_rotation in zip(results, hits, probes.rotations, strict=True):
            if hit is None:
                raise ShieldCastError(
                    n_('"{}" is not on the surface at this frame: Update it, then pin it'),
                    result.name,
                )
            instance = int(hit["instance"])
            skin = snapshot.owners[instance]
            order = order_corners(hit["weights"])
            vertices = snapshot.read_mesh_arrays(instance).get_triangle_vertices(hit["triangle"])[
                order
            ]
            corners = _read_corners(snapshot, instance, vertices)
            rotation = find_rotation_on_triangle(corners, world_rotation)
            pin = Pin(
                object=skin,
                instance=snapshot.list_instances(skin).index(instance),
                vertices=tuple(vertices.tolist()),
                weights=tuple(hit["weights"][order].tolist()),
                rotation=as_triple(Matrix(rotation.tolist()).to_euler()),
                topology=describe_topology(instance),
            )
            pins.append(pin)
    return pins


def read_pin_poses(pins: Sequence[Pin], depsgraph: Depsgraph) -> Poses:
    """Return a row for each pin on the current frame, or raise if a skin's topology has changed."""
    corners = []
    with Snapshot(depsgraph, [pin.object for pin in pins]) as snapshot:
        checked_instances: dict[tuple[Object, int, str], int] = {}
        for pin in pins:
            key = pin.object, pin.instance, pin.topology
            if key not in checked_instances:
                checked_instances[key] = _find_pinned_instance(snapshot, pin, depsgraph)
            corners.append(_read_corners(snapshot, checked_instances[key], pin.vertices))
    weights = np.array([pin.weights for pin in pins])
    rotations = np.array([Euler(pin.rotation).to_matrix() for pin in pins], float)
    return Poses.of(*place_on_triangles(np.array(corners), weights, rotations))


def _find_pinned_instance(snapshot: Snapshot, pin: Pin, depsgraph: Depsgraph) -> int:
    """Return the snapshot's index of the mesh that was pinned to, or raise if it has changed."""
    instances = snapshot.list_instances(pin.object)
    if pin.instance < len(instances):
        instance = instances[pin.instance]
        if _describe_topology(snapshot, instance) == pin.topology:
            return instance
    raise ShieldCastError(
        n_(
            'The topology of "{}" at frame {} is not the one that was pinned to: '
            "undo what changed it, or pin again"
        ),
        pin.object.name,
        depsgraph.scene.frame_current,
    )


def _read_corners(snapshot: Snapshot, instance: int, vertices: Any) -> Array:
    """Return the (3, 3) world positions of three vertices of one mesh in the snapshot."""
    points = snapshot.read_mesh_arrays(instance).positions.take(vertices, axis=0)
    return transform_points(snapshot.instances.matrices[instance], points)


def _describe_topology(snapshot: Snapshot, instance: int) -> str:
    """Return a mesh's count of vertices, its object's count of meshes, and its faces' checksum."""
    mesh = snapshot.read_mesh_arrays(instance)
    mesh_count = len(snapshot.list_instances(snapshot.owners[instance]))
    return f"{len(mesh.positions)} {mesh_count} {zlib.crc32(mesh.corner_vertices.data):08x}"


def is_pin_outdated(pin: Pin, depsgraph: Depsgraph) -> bool:
    """Return whether the skin's count of vertices has changed: a check cheap enough for a panel."""
    has_one_mesh = pin.topology.split()[1] == "1"
    return has_one_mesh and _count_vertices(pin.object, depsgraph) not in {0, pin.vertex_count}


def _count_vertices(obj: Object, depsgraph: Depsgraph) -> int:
    """Return the evaluated count of vertices, or 0 where that cannot be told at a glance."""
    if obj.type != "MESH" or obj.mode == "EDIT":
        return 0
    return len(get_mesh(obj.evaluated_get(depsgraph)).vertices)


@dataclass(frozen=True)
class Pinned(Motion):
    """Keeps a result on one spot of a mesh, in place of following its ray."""

    KIND = "PINNED"

    spot: Pin
    follows: bool
    """Whether Blender follows the spot by itself. If not, the result is still until it is baked."""
    rest: tuple[float, ...] | None = None
    """The rest positions of the spot's corners, as nine numbers. They find it among new faces."""

    def start(self, result: Object, settings: ResultSettings) -> Self:
        """Add the drivers that a result needs on its slot, if the pin is live."""
        if self.follows:
            result.rotation_mode = "XYZ"
            drive_offset_and_roll(result, Euler(self.spot.rotation))
        return self

    def find_constraints(self, result: Object, settings: ResultSettings) -> list[Constraint]:
        """Return the constraints of a pin from an older release. Today's pins have none."""
        return find_pin_empty_constraints(result)

    def find_data_paths(self, result: Object, settings: ResultSettings) -> set[str]:
        """Return the data paths that a live pin drives."""
        return set(DRIVEN_PATHS) if self.follows else set()

    def request_slot(self, result: Object, settings: ResultSettings) -> SlotRequest | None:
        """Return a request for a slot on the skin's helper, if the pin is live and needs one."""
        if not self.follows or has_pin_empties(result, self.spot.object):
            return None
        return SlotRequest(PinHelper(self.spot.object), Slot(result, self))

    def get_status(self) -> Status:
        """Return the label and the icon that the panel shows for a pinned result."""
        return Status(n_("Pinned") if self.follows else n_("Pinned: bake to follow"), "PINNED")

    @property
    def pin(self) -> Pin:
        """The spot that the result keeps to."""
        return self.spot


def build_pinned_motions(pins: Sequence[Pin]) -> list[Pinned]:
    """Return a motion for each pin, live where Blender can follow it in viewports and renders."""
    skins = {pin.object for pin in pins}
    rest_positions_by_skin = {skin: read_rest_positions(skin) for skin in skins}
    depsgraph = bpy.context.evaluated_depsgraph_get()
    can_follow = cache(can_be_followed)
    motions = []
    for pin in pins:
        skin = pin.object
        rest_positions = rest_positions_by_skin[skin]
        is_on_own_mesh = not pin.instance and _count_vertices(skin, depsgraph) == pin.vertex_count
        if not is_on_own_mesh:
            motions.append(Pinned(pin, follows=False))
        elif rest_positions is None:
            motions.append(Pinned(pin, follows=can_follow(skin)))
        else:
            rest_corners = rest_positions[list(pin.vertices)]
            motions.append(Pinned(pin, follows=True, rest=tuple(rest_corners.ravel().tolist())))
    return motions


def read_rest_positions(obj: Object) -> Array | None:
    """Return the (N, 3) undeformed positions of the evaluated vertices, if they are reliable."""
    if obj.type != "MESH" or obj.mode == "EDIT" or obj.library or not is_only_deformed(obj):
        return None
    with ExitStack() as undo:
        set_temporarily(undo, obj, "add_rest_position_attribute", True)
        evaluated = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return read_attribute(evaluated.data, "rest_position")
