"""Measuring what a volume has to hold: the meshes of a body, now or over its clip."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import length
from ...common.arrays import as_array, transform_points
from ...common.choices import DEFAULT_MARGIN, require_size
from ...common.lookup import Objects, as_objects, get_evaluated, require_finite
from ...common.timeline import Updates, frame_range, run_job, walk_frames
from ...common.visibility import Visibility, character_of, gather_meshes, meshes_of
from ...raycast.meshes import Snapshot, is_one_mesh
from ...rigs.skeleton import Skeleton, middle_of
from .base import Cloud, Form, VolumeTarget
from .hull import core_of


class Fit(NamedTuple):
    """Where a volume goes, and what it follows."""

    owner: Object
    form: Form
    """In the world, at the current pose."""
    anchors: Sequence[str] | None
    """It moves with the middle of these bones; with none, with the owner. None stays put."""
    turns: bool = False
    """With its one anchor, or the owner."""


def body_fit(
    kind: type[VolumeTarget],
    around: Objects,
    *,
    margin: float | None = None,
    follow: bool = True,
    whole_clip: bool = False,
    deform: bool = False,
    children: bool = False,
) -> Fit:
    """A kind that hugs always holds the `children` too."""
    if margin is not None:
        require_size("margin", margin, at_least=0)
    objects = as_objects(around)
    parts = meshes_of(objects) if kind.HUGS or children else gather_meshes(objects)
    points = body_points(objects, parts, kind.HUGS)
    owner, anchors = _leader(objects[0])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    start = _carrier(owner, anchors, kind.HUGS)
    core = core_of(points) if kind.HUGS else None
    farthest = [_farthest(points, centre)]

    def way_back() -> Array:
        return start @ np.linalg.inv(_carrier(owner, anchors, kind.HUGS)) if follow else np.eye(4)

    def measure() -> None:
        nonlocal core
        points = transform_points(way_back(), _points_of(objects[0], parts, kind.HUGS))
        # It may be yet to appear, as with a Build modifier.
        if len(points):
            core = core and core_of(points, core)
            farthest.append(_farthest(points, centre))

    if whole_clip and not deform:
        _on_each_change([*objects, *parts], parts, way_back, measure)
    if margin is None:
        margin = DEFAULT_MARGIN * (0.7 * core.radius if core else 1)
    axes = np.array(owner.matrix_world.to_quaternion().to_matrix(), float)
    outermost = core.points if core else np.concatenate(farthest)
    cloud = Cloud(outermost, centre, axes, parts if deform else ())
    return Fit(owner, kind.form_around(cloud, margin), anchors if follow else None, kind.HUGS)


def body_points(objects: list[Object], parts: list[Object], hugs: bool) -> Array:
    """(N, 3) in the world, as they are now. What no volume could be fitted to is refused."""
    if not objects:
        raise ShieldCastError(n_("There is nothing to fit a volume around: select an object"))
    for obj in objects:
        get_evaluated(obj, bpy.context.evaluated_depsgraph_get())
    points = _points_of(objects[0], parts, hugs)
    if not len(points):
        raise ShieldCastError(
            n_(
                '"{}" has no faces to fit a volume around, as it has no mesh or an empty one: '
                "make the character active and use Add Cylinder"
            ),
            objects[0].name,
        )
    if not np.ptp(points, axis=0).any():
        raise ShieldCastError(
            n_('"{}" has no size to fit a volume to: scale it up'), objects[0].name
        )
    return points


def _on_each_change(
    movers: list[Object],
    parts: list[Object],
    way_back: Callable[[], Array],
    measure: Callable[[], None],
) -> None:
    """Plays the scene's frames and the clip's, so that it does not matter what moves the parts.

    A heavy mesh is measured only where Blender has reshaped it, or it has moved within the volume.
    """
    scene = bpy.context.scene
    frames = {*frame_range(movers, None, None), *range(scene.frame_start, scene.frame_end + 1)}
    are_plain = parts and all(map(is_one_mesh, parts))
    last = np.inf

    def visit(_: float, depsgraph: Depsgraph) -> None:
        nonlocal last
        matrices = way_back() @ as_array(p.evaluated_get(depsgraph).matrix_world for p in parts)
        changes = updates.take()
        is_rigid = are_plain and changes and changes[0].isdisjoint(parts)
        if not (is_rigid and np.allclose(matrices, last, atol=1e-4)):
            last = matrices
            measure()

    with ExitStack() as undo:
        updates = Updates(undo)
        run_job(walk_frames(sorted(frames), visit))


def _farthest(points: Array, centre: Array) -> Array:
    """The few that decide the size of a cylinder or a sphere."""
    x, y, z = offsets = (points - centre).T
    return points[[z.argmin(), z.argmax(), np.hypot(x, y).argmax(), length(offsets).argmax()]]


def _carrier(owner: Object, anchors: Sequence[str], turns: bool) -> Array:
    """(4, 4) what a volume that follows is moved by."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    matrix = np.eye(4)
    matrix[:3, 3] = middle_of(owner, anchors, depsgraph)
    if turns:
        posed = owner.evaluated_get(depsgraph)
        world = posed.matrix_world
        if anchors:
            world = world @ posed.pose.bones[anchors[0]].matrix
        matrix[:3, :3] = np.array(world.to_quaternion().to_matrix())
    return matrix


def _leader(around: Object) -> tuple[Object, list[str]]:
    rig = character_of(around)
    # A prop that merely hangs from a bone leads its own volume.
    hips = Skeleton(rig).hips() if rig.type == "ARMATURE" and not around.parent_bone else None
    return (rig, [hips]) if hips else (around, [])


def _points_of(around: Object, parts: list[Object], hugs: bool) -> Array:
    """Points with no faces are not seen, so they count only where there is nothing else."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    posed = around.evaluated_get(depsgraph)
    shown = Visibility(parts).shown() or parts

    def read(loose: bool) -> list[Array]:
        with Snapshot(depsgraph, shown, loose=loose) as snapshot:
            return [points for _, points in snapshot.points()]

    clouds = read(loose=False) or read(loose=not hugs)
    if not clouds and posed.pose:
        ends = [end for bone in posed.pose.bones for end in (bone.head, bone.tail)]
        clouds = [np.array([posed.matrix_world @ end], float) for end in ends]
    points = np.concatenate([np.empty((0, 3)), *clouds])
    require_finite(around, points)
    return points
