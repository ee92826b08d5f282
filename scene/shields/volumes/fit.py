"""Fit a volume around the meshes of a body, in its present pose or over its whole clip."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.vectors import transform_points
from ....solvers.volumes.fitting import find_deciding_points
from ...common.arrays import stack_matrices
from ...common.choices import DEFAULT_MARGIN, require_size
from ...common.clock import walk_frames_job
from ...common.jobs import run_job
from ...common.lookup import Objects, as_objects, get_evaluated, require_finite
from ...common.timeline import find_frame_range
from ...common.updates import Updates
from ...common.visibility import Visibility, find_character, gather_family_meshes, gather_meshes
from ...raycast.meshes import Snapshot, is_one_mesh
from ...rigs.measure import read_bones_middle
from ...rigs.skeleton import Skeleton
from .base import BodyPoints, Form, VolumeTarget
from .hull_skin import build_core


class Fit(NamedTuple):
    """Says where a volume goes, and what it follows."""

    owner: Object
    form: Form
    """Its place and size in the world, at the current pose."""
    anchors: Sequence[str] | None
    """It moves with the middle of these bones, or if empty with the owner. With None it stays."""
    rotates: bool = False
    """It also rotates with its one anchor, or with the owner."""


def fit_to_body(
    kind: type[VolumeTarget],
    around: Objects,
    *,
    margin: float | None = None,
    follow: bool = True,
    whole_clip: bool = False,
    deform: bool = False,
    children: bool = False,
) -> Fit:
    """Work out a volume of this kind around some objects, without adding it to the scene.

    The options are those of `add_hull`. With `children` it holds the objects' children too, as a
    kind that hugs the body always does.
    """
    if margin is not None:
        require_size("margin", margin, at_least=0)
    hugs = kind.HUGS_BODY
    objects = as_objects(around)
    meshes = gather_family_meshes(objects) if hugs or children else gather_meshes(objects)
    points = read_body_points(objects, meshes, faces_only=hugs)
    owner, anchors = _find_owner_and_anchors(objects[0])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    present_anchor = _read_anchor_matrix(owner, anchors, rotates=hugs)
    # An ellipsoid or a hull needs the whole convex hull, and the others only a few points.
    core = build_core(points) if hugs else None
    deciding_points = [find_deciding_points(points, centre)]

    def read_matrix_to_present() -> Array:
        """Return the matrix that undoes how far the volume has followed by this frame."""
        if not follow:
            return np.eye(4)
        return present_anchor @ np.linalg.inv(_read_anchor_matrix(owner, anchors, rotates=hugs))

    def add_pose(to_present: Array) -> None:
        nonlocal core
        points = transform_points(to_present, _read_points(objects[0], meshes, hugs))
        # The body may be yet to appear, as with a Build modifier.
        if not len(points):
            return
        if core:
            core = build_core(points, core)
        deciding_points.append(find_deciding_points(points, centre))

    if whole_clip and not deform:
        _visit_each_pose(objects, meshes, read_matrix_to_present, add_pose)
    if margin is None:
        margin = DEFAULT_MARGIN * (0.7 * core.radius if core else 1)
    axes = np.array(owner.matrix_world.to_quaternion().to_matrix(), float)
    outermost = core.points if core else np.concatenate(deciding_points)
    body = BodyPoints(outermost, centre, axes, meshes if deform else ())
    return Fit(owner, kind.fit_form(body, margin), anchors if follow else None, rotates=hugs)


def read_body_points(objects: list[Object], meshes: list[Object], *, faces_only: bool) -> Array:
    """Return the (N, 3) points of the `meshes` of `objects` in the world, as they are now.

    What no volume could be fitted to is refused.
    """
    if not objects:
        raise ShieldCastError(n_("There is nothing to fit a volume around: select an object"))
    for obj in objects:
        get_evaluated(obj, bpy.context.evaluated_depsgraph_get())
    points = _read_points(objects[0], meshes, faces_only)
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


def _visit_each_pose(
    objects: list[Object],
    meshes: list[Object],
    read_matrix_to_present: Callable[[], Array],
    add_pose: Callable[[Array], None],
) -> None:
    """Play the scene's frames and the clip's, so that it does not matter what moves the meshes.

    As a mesh may be heavy, `add_pose` is called only where Blender has reshaped one, or one has
    moved within the volume.
    """
    scene = bpy.context.scene
    frames = set(find_frame_range([*objects, *meshes], None, None))
    frames.update(range(scene.frame_start, scene.frame_end + 1))
    has_no_instances = bool(meshes) and all(map(is_one_mesh, meshes))
    last_matrices = np.inf

    def visit(_: float, depsgraph: Depsgraph) -> None:
        nonlocal last_matrices
        to_present = read_matrix_to_present()
        world_matrices = stack_matrices(
            mesh.evaluated_get(depsgraph).matrix_world for mesh in meshes
        )
        matrices = to_present @ world_matrices
        reshaped, _moved = updates.pop_updated()
        has_same_shape = has_no_instances and reshaped.isdisjoint(meshes)
        if has_same_shape and np.allclose(matrices, last_matrices, atol=1e-4):
            return
        last_matrices = matrices
        add_pose(to_present)

    with ExitStack() as cleanup:
        updates = Updates(cleanup)
        run_job(walk_frames_job(sorted(frames), visit))


def _read_anchor_matrix(owner: Object, anchors: Sequence[str], *, rotates: bool) -> Array:
    """Return the (4, 4) world matrix that moves a volume which follows, with no scale."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    matrix = np.eye(4)
    matrix[:3, 3] = read_bones_middle(owner, anchors, depsgraph)
    if rotates:
        evaluated = owner.evaluated_get(depsgraph)
        world = evaluated.matrix_world
        if anchors:
            world = world @ evaluated.pose.bones[anchors[0]].matrix
        matrix[:3, :3] = np.array(world.to_quaternion().to_matrix())
    return matrix


def _find_owner_and_anchors(around: Object) -> tuple[Object, list[str]]:
    """Return what a volume around an object follows: a rig and its hips, or else the object."""
    rig = find_character(around)
    # A prop that merely hangs from a bone leads its own volume.
    if rig.type == "ARMATURE" and not around.parent_bone:
        hips = Skeleton(rig).find_hips()
        if hips:
            return rig, [hips]
    return around, []


def _read_points(around: Object, meshes: list[Object], faces_only: bool) -> Array:
    """Return the (N, 3) vertices of the meshes in the world, or for a bare rig its bones' ends."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    evaluated = around.evaluated_get(depsgraph)
    shown = Visibility(meshes).list_shown() or meshes

    def read_vertices(loose: bool) -> list[Array]:
        with Snapshot(depsgraph, shown, loose=loose) as snapshot:
            return [points for _, points in snapshot.points()]

    clouds = read_vertices(loose=False)
    # Vertices with no faces are not seen, so they count only where there is nothing else.
    if not clouds and not faces_only:
        clouds = read_vertices(loose=True)
    if not clouds and evaluated.pose:
        world = evaluated.matrix_world
        for bone in evaluated.pose.bones:
            clouds.append(np.array([world @ bone.head, world @ bone.tail], float))
    points = np.concatenate([np.empty((0, 3)), *clouds])
    require_finite(around, points)
    return points
