"""Pins: spots of a deforming surface, the motion that follows them, and its helper."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Self

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, NodeTree, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import rolled, triangle_frames
from ...solvers.rays.raycast import cast, joined
from ..common.arrays import as_array, read_attribute, transform_points, triple
from ..common.data import set_until
from ..common.formats import Entries
from ..common.helpers import borrow_rest_position
from ..common.lookup import mesh_of
from ..common.nodes import VECTOR, Value, add_modifier
from ..common.values import Pin, Poses
from ..raycast.meshes import Snapshot, can_be_followed, is_only_deformed
from .motion import DRIVEN, Motion, ResultSettings, Status
from .older_results import constraints_to_empties, has_own_empties
from .slots import VERTICES, SharedHelper, Sharing, Slot, SlotTree, drive_offset_and_roll, slot_mesh


def find_pins(
    results: Sequence[Object], skin: list[Object] | None, depsgraph: Depsgraph
) -> list[Pin]:
    """The spot of the surface that each result now stands on."""
    matrices = as_array(result.evaluated_get(depsgraph).matrix_world for result in results)
    sizes = np.linalg.norm(matrices[:, :3, :3], axis=1)
    axes = matrices[:, :3, :3] / np.maximum(sizes[:, None], 1e-30)
    rotations = rolled(axes, -np.array([result.get("roll", 0.0) for result in results]))
    reach = sizes.max(axis=1) / 2
    down = -axes[..., 2]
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
            frame = triangle_frames(_corners(snapshot, instance, vertices)[None])[0]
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
            corners.append(_corners(snapshot, checked[key], pin.vertices))
    corners = np.array(corners)
    location = np.einsum("nk,nkc->nc", [pin.weights for pin in pins], corners)
    turns = np.array([Euler(pin.rotation).to_matrix() for pin in pins], float)
    return Poses.of(location, triangle_frames(corners) @ turns)


def _corners(snapshot: Snapshot, instance: int, vertices: Any) -> Array:
    """(3, 3) in the world."""
    points = snapshot.mesh_of(instance).positions.take(vertices, axis=0)
    return transform_points(snapshot.instances.matrices[instance], points)


def _topology(snapshot: Snapshot, instance: int) -> str:
    mesh = snapshot.mesh_of(instance)
    instances = len(snapshot.instances_of(snapshot.owners[instance]))
    return f"{len(mesh.positions)} {instances} {zlib.crc32(mesh.corner_vertices.data):08x}"


def looks_outdated(pin: Pin, depsgraph: Depsgraph) -> bool:
    """A check cheap enough for a panel: the vertex count alone."""
    is_only_mesh = pin.topology.split()[1] == "1"
    return is_only_mesh and _vertices_now(pin.object, depsgraph) not in {0, pin.vertex_count}


def _vertices_now(obj: Object, depsgraph: Depsgraph) -> int:
    """0 where that cannot be told at a glance."""
    is_plain = obj.type == "MESH" and obj.mode != "EDIT"
    return len(mesh_of(obj.evaluated_get(depsgraph)).vertices) if is_plain else 0


@dataclass(frozen=True)
class Pinned(Motion):
    KIND = "PINNED"

    spot: Pin
    follows: bool
    """Whether Blender follows the spot by itself. If not, it takes a bake."""
    rest: tuple[float, ...] | None = None
    """The rest positions of the spot's corners. They find it again among other vertices."""

    def start(self, result: Object, recipe: ResultSettings) -> Self:
        if self.follows:
            result.rotation_mode = "XYZ"
            drive_offset_and_roll(result, Euler(self.spot.rotation))
        return self

    def constraints(self, result: Object, recipe: ResultSettings) -> list[Constraint]:
        return constraints_to_empties(result)

    def channels(self, result: Object, recipe: ResultSettings) -> set[str]:
        return DRIVEN if self.follows else set()

    def shared_helper(self, result: Object, recipe: ResultSettings) -> Sharing | None:
        if not self.follows or has_own_empties(result, self.spot.object):
            return None
        return PinHelper(self.spot.object), Slot(result, self)

    def status(self) -> Status:
        return Status(n_("Pinned") if self.follows else n_("Pinned: bake to follow"), "PINNED")

    @property
    def pin(self) -> Pin:
        return self.spot


def pinned_to(spots: Sequence[Pin]) -> list[Pinned]:
    """The motions, live wherever Blender can follow the vertices in viewports and in renders."""
    rests = {obj: _rest_positions(obj) for obj in {spot.object for spot in spots}}
    depsgraph = bpy.context.evaluated_depsgraph_get()
    can_follow = cache(can_be_followed)
    motions = []
    for spot in spots:
        obj = spot.object
        rest = rests[obj]
        is_plain = not spot.instance and _vertices_now(obj, depsgraph) == spot.vertex_count
        if is_plain and rest is not None:
            motions.append(Pinned(spot, True, tuple(rest[list(spot.vertices)].ravel().tolist())))
        else:
            motions.append(Pinned(spot, is_plain and can_follow(obj)))
    return motions


def _rest_positions(obj: Object) -> Array | None:
    if obj.type != "MESH" or obj.mode == "EDIT" or obj.library or not is_only_deformed(obj):
        return None
    with ExitStack() as undo:
        set_until(undo, obj, "add_rest_position_attribute", True)
        posed = obj.evaluated_get(bpy.context.evaluated_depsgraph_get())
        return read_attribute(posed.data, "rest_position")


@dataclass(frozen=True)
class PinHelper(SharedHelper):
    skin: Object

    def plan(self, children: list[Object]) -> Entries:
        return {"skin": self.skin}

    def build(self, slots: list[Slot]) -> dict[Object, list[Slot]]:
        rows = []
        for slot in slots:
            spot = slot.wish.spot
            rests = np.reshape(slot.wish.rest or [0.0] * 9, (3, 3))
            row = {"weights": spot.weights}
            for corner in range(3):
                row |= {f"vertex {corner}": spot.vertices[corner], f"rest {corner}": rests[corner]}
            rows.append(row)
        helper = slot_mesh(f"Pins {self.skin.name}", np.zeros((len(slots), VERTICES, 3)), rows)
        vertex_counts = {slot.wish.spot.vertex_count for slot in slots if slot.wish.rest}
        if vertex_counts:
            borrow_rest_position(helper, self.skin)
        add_modifier(helper, "Pins", self._group(SlotTree("Pins", len(slots)), vertex_counts))
        return {helper: slots}

    def _group(self, tree: SlotTree, vertex_counts: set[int]) -> NodeTree:
        """`vertex_counts` are those at which pins were made that know where their corners rest."""
        info = tree.object_info(self.skin)
        skin = info["Geometry"]

        def poses(corners: list[Value], find: Callable[[Value], Value]) -> Value:
            """`find` takes the corners, and the point between them, to the posed skin."""
            u, v, w = tree.wish("weights", VECTOR).xyz()
            between = corners[0] * u + corners[1] * v + corners[2] * w
            point, a, b, c = (find(each).moved(info["Transform"]) for each in [between, *corners])
            across = (b - a).unit()
            normal = across.cross((c - a).unit()).unit()
            return tree.place(tree.stored(tree.points, across=across, normal=normal), point)

        vertices = [tree.wish(f"vertex {corner}", "INT") for corner in range(3)]
        corners = [tree.sample(skin, tree.position, vertex) for vertex in vertices]
        found = poses(corners, lambda point: point)
        if vertex_counts:
            # After an edit, or at another level of Subdivision, the spot is found where it rests.
            at_rest = tree.stored(skin, posed=tree.position)
            at_rest = tree.place(at_rest, tree.attribute("rest_position", VECTOR))

            def posed(rest: Value) -> Value:
                inputs = {
                    "Mesh": at_rest,
                    "Value": tree.attribute("posed", VECTOR),
                    "Sample Position": rest,
                }
                return tree.step("SampleNearestSurface", inputs, data_type=VECTOR)

            rests = [tree.wish(f"rest {corner}", VECTOR) for corner in range(3)]
            pinned_at = max(vertex_counts) if len(vertex_counts) == 1 else -1
            is_as_pinned = abs(tree.count(skin) - pinned_at) < 0.5
            found = tree.switch(is_as_pinned, poses(rests, posed), found)
        return tree.fill(found, [self.skin])
