"""Pins: spots of a deforming surface, found under results and followed over time."""

import zlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import bpy
import numpy as np
from bpy.types import Constraint, Depsgraph, NodeTree, Object
from mathutils import Euler, Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.orientation import rolled, triangle_frames
from ...solvers.rays.raycast import cast, joined
from ..blender.animation import constraints_to, remove_constraints, remove_drivers
from ..blender.arrays import as_array, read_attribute, triple
from ..blender.data import set_until
from ..blender.lookup import mesh_of
from ..blender.nodes import Value, add_modifier
from ..core.helpers import borrow_rest_position, helpers_of
from ..core.stamps import unpacked
from ..core.timeline import with_all_that_moves
from ..core.values import Pin, Poses
from ..older.stamps import Entries
from ..raycast.meshes import Snapshot, is_only_subdivided, renders_as_shown
from .live import DRIVEN
from .motion import Motion, Recipe, Status
from .slots import (
    VERTICES,
    SharedHelper,
    Slot,
    drive_offset_and_roll,
    fill_slots,
    leave_helpers,
    slot_group,
    slot_mesh,
)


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


_VECTOR = "FLOAT_VECTOR"


@dataclass(frozen=True)
class PinHelper(SharedHelper):
    skin: Object

    def plan(self, children: list[Object]) -> Entries:
        return {"skin": self.skin}

    def build(self, slots: list[Slot]) -> list[tuple[Object, list[Slot]]]:
        spots = [slot.wish.spot for slot in slots]
        rests = np.array([slot.wish.rest or [0.0] * 9 for slot in slots]).reshape(-1, 3, 3)
        columns = {
            "weights": np.array([spot.weights for spot in spots]),
            # Zero says that the pin has no rest positions to fall back on.
            "count": np.array(
                [vertex_count(slot.wish.spot) * bool(slot.wish.rest) for slot in slots]
            ),
        }
        for corner in range(3):
            columns[f"vertex {corner}"] = np.array([spot.vertices[corner] for spot in spots])
            columns[f"rest {corner}"] = rests[:, corner]
        helper = slot_mesh(f"Pins {self.skin.name}", np.zeros((len(slots) * VERTICES, 3)), columns)
        if columns["count"].any():
            borrow_rest_position(helper, self.skin)
        add_modifier(helper, "Pins", self._group(len(slots), set(columns["count"].tolist()) - {0}))
        return [(helper, slots)]

    def _group(self, count: int, vertex_counts: set[int]) -> NodeTree:
        tree, mesh = slot_group("Shield Cast Pins")
        info = tree.object_info(self.skin)
        skin = info["Geometry"]

        def wish(name: str, kind: str) -> Value:
            return tree.look_up(mesh, name, tree.index, kind)

        def between(corners: list[Value]) -> Value:
            a, b, c = wish("weights", _VECTOR).xyz()
            return corners[0] * a + corners[1] * b + corners[2] * c

        def poses(point: Value, corners: list[Value]) -> Value:
            point, a, b, c = (
                tree.function("TransformPoint", p, info["Transform"]).first
                for p in (point, *corners)
            )
            points = tree.step("Points", {"Count": count, "Position": point})
            points = tree.store(points, "across", (b - a).unit(), _VECTOR)
            return tree.store(
                points, "normal", (b - a).unit().cross((c - a).unit()).unit(), _VECTOR
            )

        corners = [
            tree.sample(skin, tree.position, wish(f"vertex {n}", "INT"), _VECTOR) for n in range(3)
        ]
        found = poses(between(corners), corners)
        if vertex_counts:
            # At another level of Subdivision, as in a render, the spot is found by where it rests.
            at_rest = tree.place(
                tree.store(skin, "posed", tree.position, _VECTOR),
                tree.attribute("rest_position", _VECTOR),
            )

            def posed(rest: Value) -> Value:
                inputs = {
                    "Mesh": at_rest,
                    "Value": tree.attribute("posed", _VECTOR),
                    "Sample Position": rest,
                }
                return tree.step("SampleNearestSurface", inputs, data_type=_VECTOR)

            rests = [wish(f"rest {n}", _VECTOR) for n in range(3)]
            is_as_pinned = (abs(tree.count(skin) - max(vertex_counts)) < 0.5) * float(
                len(vertex_counts) == 1
            )
            found = tree.switch(
                is_as_pinned, poses(posed(between(rests)), list(map(posed, rests))), found
            )
        return fill_slots(tree, mesh, found, max(1.0, max(triple(self.skin.dimensions)) / 10))


@dataclass(frozen=True)
class Pinned(Motion):
    KIND = "PINNED"

    spot: Pin
    follows: bool
    """Whether Blender follows the spot by itself. If not, it takes a bake."""
    rest: tuple[float, ...] | None = None
    """Under Subdivision, the rest positions of the spot's corners."""

    def start(self, result: Object, recipe: Recipe) -> Self:
        if self.follows:
            result.rotation_mode = "XYZ"
            drive_offset_and_roll(result, Euler(self.spot.rotation))
        return self

    def stop(self, result: Object, recipe: Recipe) -> None:
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        leave_helpers(result)

    def constraints(self, result: Object, recipe: Recipe) -> list[Constraint]:
        """In format 1, a pin copies the transform of the first of three empties."""
        return constraints_to(result, {"COPY_TRANSFORMS"}, [*helpers_of(result), None])

    def channels(self, result: Object, recipe: Recipe) -> set[str]:
        return set(DRIVEN) if self.follows else set()

    def shared_helper(self, result: Object, recipe: Recipe) -> tuple[SharedHelper, Slot] | None:
        if not self.follows or self._has_own_empties(result):
            return None
        return PinHelper(self.spot.object), Slot(result, self)

    def status(self) -> Status:
        return Status(n_("Pinned") if self.follows else n_("Pinned: bake to follow"), "PINNED")

    @property
    def pin(self) -> Pin:
        return self.spot

    @classmethod
    def restored(cls, entries: Entries, restore: Callable[[Entries], Motion]) -> Self:
        return unpacked(
            cls, entries, spot=unpacked(Pin, entries["spot"]), follows=bool(entries["follows"])
        )

    def _has_own_empties(self, result: Object) -> bool:
        """Those of format 1, unless they are on the mesh that this one was duplicated from."""
        empties = [helper for helper in helpers_of(result) if helper.type == "EMPTY"]
        return bool(empties) and self.spot.object in with_all_that_moves(empties)


def pinned_to(spots: Sequence[Pin]) -> list[Pinned]:
    """The motions, live wherever Blender can follow the vertices in viewports and in renders."""
    rests = {obj: _rest_positions(obj) for obj in {spot.object for spot in spots}}
    depsgraph = bpy.context.evaluated_depsgraph_get()
    motions = []
    for spot in spots:
        obj = spot.object
        rest = rests[spot.object]
        is_plain = obj.type == "MESH" and obj.mode != "EDIT" and not spot.instance
        is_plain = is_plain and len(mesh_of(obj.evaluated_get(depsgraph)).vertices) == vertex_count(
            spot
        )
        if is_plain and rest is not None:
            motions.append(Pinned(spot, True, tuple(rest[list(spot.vertices)].ravel().tolist())))
        else:
            motions.append(Pinned(spot, is_plain and renders_as_shown(obj)))
    return motions


def _rest_positions(obj: Object) -> Array | None:
    if obj.type != "MESH" or obj.mode == "EDIT" or obj.library or not is_only_subdivided(obj):
        return None
    with ExitStack() as undo:
        set_until(undo, obj, "add_rest_position_attribute", True)
        return read_attribute(
            obj.evaluated_get(bpy.context.evaluated_depsgraph_get()).data, "rest_position"
        )
