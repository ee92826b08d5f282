"""Results that keep to one spot of a deforming surface, and turn with it."""

import zlib
from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Euler, Matrix

from ..solvers.checks import Array, ShieldCastError
from ..solvers.orientation import rolled, triangle_frames
from ..solvers.raycast import cast, joined
from .compat import CAN_FOLLOW_EVALUATED_VERTICES, follow_evaluated_vertex
from .drivers import constrain, drive, value_of
from .meshes import Snapshot, as_array, read
from .poses import Poses
from .recipes import MeshTarget, Pin
from .records import Role, mark, record_of
from .solve import target_objects

_KEEP_VERTICES = frozenset(
    """ARMATURE CAST CLOTH COLLISION CORRECTIVE_SMOOTH CURVE DATA_TRANSFER DISPLACE HOOK
    LAPLACIANDEFORM LAPLACIANSMOOTH LATTICE MESH_CACHE MESH_DEFORM NORMAL_EDIT PARTICLE_SYSTEM
    SHRINKWRAP SIMPLE_DEFORM SMOOTH SOFT_BODY SURFACE SURFACE_DEFORM UV_PROJECT UV_WARP
    VERTEX_WEIGHT_EDIT VERTEX_WEIGHT_MIX VERTEX_WEIGHT_PROXIMITY WARP WAVE WEIGHTED_NORMAL
    """.split()  # noqa: SIM905 - a list literal would take thirty lines
)


def find_pins(results: Sequence[Object], target: MeshTarget, depsgraph: Depsgraph) -> list[Pin]:
    """The spot of the surface that each result now stands on."""
    matrices = as_array(result.evaluated_get(depsgraph).matrix_world for result in results)
    sizes = np.linalg.norm(matrices[:, :3, :3], axis=1)
    axes = matrices[:, :3, :3] / np.maximum(sizes[:, None], 1e-30)
    rotations = rolled(axes, -np.array([result.get("roll", 0.0) for result in results]))
    reach, down = sizes.max(axis=1) / 2, -axes[..., 2]
    heights = reach - [result.get("offset", 0.0) for result in results]
    pins = []
    with Snapshot(depsgraph, target_objects(target)) as snapshot:
        starts = matrices[:, :3, 3] - down * heights[:, None]
        hits = joined(
            cast(snapshot.instances, starts, down, 2 * reach, backfaces=True, every_hit=True)
        )
        for row, result in enumerate(results):
            own = hits[hits["ray"] == row]
            if not len(own):
                raise ShieldCastError(
                    f'"{result.name}" is not on the surface at this frame: Update it, then pin it'
                )
            hit = own[np.abs(own["distance"] - reach[row]).argmin()]
            instance = int(hit["instance"])
            owner = snapshot.owners[instance]
            # The heaviest corner comes first, and the first edge gives the frame its X.
            order = (np.arange(3) + hit["weights"].argmax()) % 3
            vertices = snapshot.mesh_of(instance).vertices_of(hit["triangle"])[order]
            frame = triangle_frames(_corners(snapshot, instance, vertices))[0]
            angles: Any = Matrix((frame.T @ rotations[row]).tolist()).to_euler()
            pin = Pin(
                owner,
                snapshot.instances_of(owner).index(instance),
                tuple(vertices.tolist()),
                tuple(hit["weights"][order].tolist()),
                angles[:],
                _topology(snapshot, instance),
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
                        f'The topology of "{pin.object.name}" at frame '
                        f"{depsgraph.scene.frame_current} is not the one that was pinned to: "
                        "undo what changed it, or pin again"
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
    obj: Any = pin.object.evaluated_get(depsgraph)
    vertices, instances, _ = pin.topology.split()
    if obj.type != "MESH" or obj.mode == "EDIT" or instances != "1":
        return False
    return len(obj.data.vertices) not in {0, int(vertices)}


def can_be_live(pin: Pin, depsgraph: Depsgraph) -> bool:
    """Whether Blender can follow the pin's vertices by itself, in the viewport and in renders."""
    obj: Any = pin.object
    if obj.type != "MESH" or obj.mode == "EDIT" or pin.instance:
        return False
    vertices = len(obj.evaluated_get(depsgraph).data.vertices)
    if vertices != int(pin.topology.split()[0]):
        return False
    rebuilders = _rebuilders(obj)
    if any(not m.show_viewport or not m.show_render for m in rebuilders):
        return False
    if any(getattr(m, "levels", 0) != getattr(m, "render_levels", 0) for m in rebuilders):
        return False
    return CAN_FOLLOW_EVALUATED_VERTICES or not _has_new_vertices(pin, depsgraph)


def _rebuilders(obj: Object) -> list[Any]:
    enabled = (m for m in obj.modifiers if m.show_viewport or m.show_render)
    return [modifier for modifier in enabled if modifier.type not in _KEEP_VERTICES]


def _has_new_vertices(pin: Pin, depsgraph: Depsgraph) -> bool:
    """Geometry Nodes may only shade or deform, so for them the edges are compared."""
    obj: Any = pin.object
    kinds = {modifier.type for modifier in _rebuilders(obj)}
    if kinds != {"NODES"}:
        return bool(kinds)
    meshes = obj.data, obj.evaluated_get(depsgraph).data
    before, after = (read(mesh.edges, "vertices", 2, np.int32) for mesh in meshes)
    return not np.array_equal(before, after)


def add_pin_rig(result: Object, pin: Pin, depsgraph: Depsgraph) -> None:
    """An empty on each corner; the first gathers the triangle's frame for the result to ride on.

    The empties are in no collection. Blender evaluates them because the result depends on them,
    and they go with it when it is deleted.
    """
    helpers: list[Any] = [bpy.data.objects.new(f".Pin {result.name}", None) for _ in pin.vertices]
    rebuilt = _has_new_vertices(pin, depsgraph)
    for helper, vertex in zip(helpers, pin.vertices, strict=True):
        mark(helper, Role.HELPER)
        # Appending links them into the scene; even then they draw nothing.
        helper.empty_display_size, helper.hide_select = 0, True
        if rebuilt:
            follow_evaluated_vertex(helper, pin.object, vertex)
        else:
            helper.parent, helper.parent_type = pin.object, "VERTEX"
            helper.parent_vertices = (vertex, 0, 0)
    record_of(result)["helpers"] = {str(i): helper for i, helper in enumerate(helpers)}

    anchor, second, third = helpers
    a, b, c = pin.weights
    constrain(anchor, "DAMPED_TRACK", second, track_axis="TRACK_X")
    constrain(anchor, "LOCKED_TRACK", third, track_axis="TRACK_Y", lock_axis="LOCK_X")
    constrain(anchor, "COPY_LOCATION", second, influence=b / (a + b))
    constrain(anchor, "COPY_LOCATION", third, influence=c)

    turn = Euler(pin.rotation)
    result.rotation_euler, result.delta_rotation_euler = (0, 0, 0), turn
    inputs = {name: value_of(result, f'["{name}"]') for name in ("offset", "roll")}
    for index, part in enumerate(turn.to_matrix().transposed()[2][:]):
        drive(result, "location", index, f"offset*{part:.8f}", inputs)
    drive(result, "rotation_euler", 2, "roll", inputs)
    constrain(result, "COPY_TRANSFORMS", anchor, mix_mode="BEFORE")
