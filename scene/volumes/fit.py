"""Measuring what a volume has to hold: the meshes of a body, now or over its clip."""

from collections.abc import Sequence
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.arrays import moved
from ..blender.lookup import Objects, as_objects, evaluated, require_finite
from ..core.choices import DEFAULT_MARGIN, require_size
from ..core.timeline import finish, frame_range, walk
from ..core.visibility import Visibility, bodies, character_of, meshes_of
from ..raycast.meshes import Snapshot
from ..rigs.skeleton import Skeleton, middle_of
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
) -> Fit:
    if margin is not None:
        require_size("margin", margin, at_least=0)
    objects = as_objects(around)
    points = body_points(objects, kind.HUGS)
    owner, anchors = _leader(objects[0])
    parts = _parts(objects, kind.HUGS)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    start = _carrier(owner, anchors, kind.HUGS)
    core = core_of(points) if kind.HUGS else None
    farthest = [_farthest(points, centre)]

    def visit(*_: object) -> None:
        nonlocal core
        back = start @ np.linalg.inv(_carrier(owner, anchors, kind.HUGS)) if follow else np.eye(4)
        points = moved(back, _points_of(objects[0], parts, loose=not kind.HUGS))
        core = core and core_of(points, core)
        farthest.append(_farthest(points, centre))

    if whole_clip and not deform:
        finish(walk(frame_range([*objects, *parts], None, None), visit))
    if margin is None:
        margin = DEFAULT_MARGIN * (0.7 * core.radius if core else 1)
    axes = np.array(owner.matrix_world.to_quaternion().to_matrix(), float)
    outermost = core.points if core else np.concatenate(farthest)
    cloud = Cloud(outermost, centre, axes, parts if deform else ())
    return Fit(owner, kind.form_around(cloud, margin), anchors if follow else None, kind.HUGS)


def body_points(objects: list[Object], hugs: bool) -> Array:
    """(N, 3) in the world, as they are now. What no volume could be fitted to is refused."""
    if not objects:
        raise ShieldCastError(n_("There is nothing to fit a volume around: select an object"))
    for obj in objects:
        evaluated(obj, bpy.context.evaluated_depsgraph_get())
    points = _points_of(objects[0], _parts(objects, hugs), loose=not hugs)
    if not np.ptp(points, axis=0).any():
        raise ShieldCastError(
            n_('"{}" has no size to fit a volume to: scale it up'), objects[0].name
        )
    return points


def _parts(objects: list[Object], hugs: bool) -> list[Object]:
    return meshes_of(objects) if hugs else bodies(objects)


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


def _points_of(around: Object, parts: list[Object], *, loose: bool) -> Array:
    """`loose` admits meshes with no faces."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    posed = around.evaluated_get(depsgraph)
    with Snapshot(depsgraph, Visibility(parts).shown() or parts, loose=loose) as snapshot:
        clouds = [points for _, points in snapshot.points()]
    if not clouds and posed.pose:
        ends = [end for bone in posed.pose.bones for end in (bone.head, bone.tail)]
        clouds = [np.array([posed.matrix_world @ end], float) for end in ends]
    if not clouds:
        raise ShieldCastError(
            n_(
                '"{}" has no faces to fit a volume around, as it has no mesh or an empty one: '
                "make the character active and use Add Cylinder"
            ),
            around.name,
        )
    points = np.concatenate(clouds)
    require_finite(around, points)
    return points
