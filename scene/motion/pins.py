"""Pins: spots of a deforming surface, found under results and followed over time."""

import zlib
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import rolled, triangle_frames
from ...solvers.rays.raycast import cast, joined
from ..blender.arrays import as_array, triple
from ..blender.lookup import mesh_of
from ..model.poses import Poses
from ..model.values import Pin
from ..reading.meshes import Snapshot


def find_pins(
    results: Sequence[Object], skin: list[Object] | None, depsgraph: Depsgraph
) -> list[Pin]:
    """The spot of the surface that each result now stands on."""
    matrices = as_array(result.evaluated_get(depsgraph).matrix_world for result in results)
    sizes = np.linalg.norm(matrices[:, :3, :3], axis=1)
    axes = matrices[:, :3, :3] / np.maximum(sizes[:, None], 1e-30)
    rotations = rolled(axes, -np.array([result.get("roll", 0.0) for result in results]))
    reach, down = sizes.max(axis=1) / 2, -axes[..., 2]
    heights = reach - [result.get("offset", 0.0) for result in results]
    pins = []
    with Snapshot(depsgraph, skin) as snapshot:
        starts = matrices[:, :3, 3] - down * heights[:, None]
        hits = joined(
            cast(snapshot.instances, starts, down, 2 * reach, backfaces=True, every_hit=True)
        )
        topology = cache(partial(_topology, snapshot))
        by_ray = np.split(hits, hits["ray"].searchsorted(np.arange(1, len(results))))
        for row, (result, own) in enumerate(zip(results, by_ray, strict=True)):
            if not len(own):
                raise ShieldCastError(
                    n_('"{}" is not on the surface at this frame: Update it, then pin it'),
                    result.name,
                )
            hit = own[np.abs(own["distance"] - reach[row]).argmin()]
            instance = int(hit["instance"])
            owner = snapshot.owners[instance]
            # The heaviest corner comes first, and the first edge gives the frame its X.
            order = (np.arange(3) + hit["weights"].argmax()) % 3
            vertices = snapshot.mesh_of(instance).vertices_of(hit["triangle"])[order]
            frame = triangle_frames(_corners(snapshot, instance, vertices))[0]
            angles = Matrix((frame.T @ rotations[row]).tolist()).to_euler()
            pin = Pin(
                owner,
                snapshot.instances_of(owner).index(instance),
                tuple(vertices.tolist()),
                tuple(hit["weights"][order].tolist()),
                triple(angles),
                topology(instance),
            )
            pins.append(pin)
    return pins


def pin_poses(pins: Sequence[Pin], depsgraph: Depsgraph) -> Poses:
    """Where the pins are now. A mesh that is no longer the one pinned to is refused."""
    corners = []
    with Snapshot(depsgraph, [pin.object for pin in pins]) as snapshot:
        checked: dict[tuple[Object, int, str], int] = {}
        for pin in pins:
            key = pin.object, pin.instance, pin.topology
            if key not in checked:
                found = snapshot.instances_of(pin.object)[pin.instance :]
                if not found or _topology(snapshot, found[0]) != pin.topology:
                    raise ShieldCastError(
                        n_(
                            'The topology of "{}" at frame {} is not the one that was pinned to: '
                            "undo what changed it, or pin again"
                        ),
                        pin.object.name,
                        depsgraph.scene.frame_current,
                    )
                checked[key] = found[0]
            corners.append(_corners(snapshot, checked[key], np.array(pin.vertices)))
    corners = np.concatenate(corners)
    location = np.einsum("nk,nkc->nc", [pin.weights for pin in pins], corners)
    turns = np.array([Euler(pin.rotation).to_matrix() for pin in pins], float)
    return Poses.of(location, triangle_frames(corners) @ turns)


def _corners(snapshot: Snapshot, instance: int, vertices: Array) -> Array:
    points = snapshot.mesh_of(instance).positions[vertices]
    return snapshot.instances.to_world(np.array([instance]), points[None])


def _topology(snapshot: Snapshot, instance: int) -> str:
    mesh = snapshot.mesh_of(instance)
    instances = len(snapshot.instances_of(snapshot.owners[instance]))
    return f"{len(mesh.positions)} {instances} {zlib.crc32(mesh.corner_vertices.data):08x}"


def looks_outdated(pin: Pin, depsgraph: Depsgraph) -> bool:
    """A check cheap enough for a panel: the vertex count alone."""
    obj = pin.object.evaluated_get(depsgraph)
    if obj.type != "MESH" or obj.mode == "EDIT" or pin.topology.split()[1] != "1":
        return False
    return len(mesh_of(obj).vertices) not in {0, vertex_count(pin)}


def vertex_count(pin: Pin) -> int:
    return int(pin.topology.split()[0])
