"""Fitting a volume around a character's body."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.animation import constrain, constraints_to, remove_constraints
from ..blender.arrays import moved, triple
from ..blender.lookup import Objects, as_objects, evaluated
from ..core.choices import DEFAULT_MARGIN, require_size
from ..core.stamps import as_group, is_field, restamp
from ..core.timeline import finish, frame_range, walk
from ..core.visibility import Visibility, bodies, character_of, meshes_of
from ..look.materials import show_colour
from ..raycast.meshes import Snapshot
from ..rigs.skeleton import Skeleton, middle_of
from ..shields.recipes import settle
from .base import VolumeTarget
from .cylinder import CylinderTarget
from .forms import Cloud, Form
from .hull import Core, HullTarget, core_of
from .kinds import volume_kind
from .sphere import EllipsoidTarget, SphereTarget


class Fit(NamedTuple):
    """Where a volume goes, and what it follows."""

    owner: Object
    form: Form
    """In the world, at the current pose."""
    anchors: Sequence[str] | None
    """It moves with the middle of these bones; with none, with the owner. None stays put."""
    turns: bool = False
    """With its one anchor, or the owner."""


def add_cylinder(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Object:
    """An upright cylinder around an object, or around all the meshes of an armature.

    `margin` is a share of the radius. With `follow` it moves with the hips, or with the object.
    With `whole_clip` it holds the character on every frame of its animation.
    """
    return add_around(CylinderTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


def add_sphere(
    around: Object, *, margin: float = DEFAULT_MARGIN, follow: bool = True, whole_clip: bool = False
) -> Object:
    """Like `add_cylinder`, with a sphere."""
    return add_around(SphereTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


def add_ellipsoid(
    around: Objects, *, margin: float | None = None, follow: bool = True, whole_clip: bool = False
) -> Object:
    """Like `add_sphere`, with three radii along the object's own axes. Children count too.

    `margin` is a length, and by default suits the object's size. With `follow` it also turns.
    """
    return add_around(EllipsoidTarget, around, margin=margin, follow=follow, whole_clip=whole_clip)


def add_hull(
    around: Objects,
    *,
    margin: float | None = None,
    follow: bool = True,
    whole_clip: bool = False,
    deform: bool = False,
) -> Object:
    """Like `add_ellipsoid`, with a smooth convex skin. With `deform` it fits every frame's pose."""
    options = {"margin": margin, "follow": follow, "whole_clip": whole_clip, "deform": deform}
    return add_around(HullTarget, around, **options)


def add_around(kind: type[VolumeTarget], around: Objects, **options: Any) -> Object:
    objects = as_objects(around)
    if not objects:
        raise ShieldCastError(n_("There is nothing to fit a volume around: select an object"))
    volume = add_volume(kind, body_fit(kind, objects, **options), objects[0].name)
    restamp(volume, around=objects[0], also=as_group(objects[1:]) or None)
    if kind.HUGS:
        restamp(volume, fit={name: value for name, value in options.items() if value is not None})
    return volume


def add_volume(kind: type[VolumeTarget], fit: Fit, name: str) -> Object:
    volume = kind.new_volume(fit.form)
    volume.name = f"{kind.NAME} {name}"
    _put_in_place(volume, fit)
    return volume


def apply_fit(volume: Object, fit: Fit) -> None:
    target = volume_kind(volume)(volume)
    target.take_form(fit.form)
    _put_in_place(volume, fit)
    renew_pattern(volume)
    # Live shields read a hull's skin, and that is a new one.
    settle()


def renew_pattern(volume: Object) -> None:
    """Cells are laid out for one shape, and would stretch with another."""
    if is_field(volume) and volume_kind(volume).DOMED:
        volume_kind(volume)(volume).show_mesh(drawn=True)
        show_colour(volume)


def _put_in_place(volume: Object, fit: Fit) -> None:
    ours = constraints_to(volume, {"COPY_LOCATION", "CHILD_OF"}, [fit.owner, None])
    remove_constraints(volume, ours)
    volume.rotation_euler = Matrix(fit.form.axes.tolist()).to_euler()
    volume.scale = (1, 1, 1)
    location = fit.form.centre
    depsgraph = bpy.context.evaluated_depsgraph_get()
    if fit.anchors is not None and fit.turns:
        unscaled = dict.fromkeys(("use_scale_x", "use_scale_y", "use_scale_z"), False)
        bone = next(iter(fit.anchors), "")
        constrain(
            volume, "CHILD_OF", fit.owner, subtarget=bone, set_inverse_pending=True, **unscaled
        )
    elif fit.anchors is not None:
        location = location - middle_of(fit.owner, fit.anchors, depsgraph)
        # Each adds its share of the way to one bone.
        for bone in fit.anchors or [""]:
            share = 1 / max(len(fit.anchors), 1)
            constrain(
                volume, "COPY_LOCATION", fit.owner, subtarget=bone, use_offset=True, influence=share
            )
    volume.location = triple(location)
    restamp(volume, owner=fit.owner)
    bpy.context.view_layer.update()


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
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for obj in objects:
        evaluated(obj, depsgraph)
    owner, anchors = _leader(objects[0])
    parts = meshes_of(objects) if kind.HUGS else bodies(objects)
    points = points_of(objects[0], parts, depsgraph, loose=not kind.HUGS)
    require_extent(objects[0], points)
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    start = _carrier(owner, anchors, kind.HUGS)
    outline = _Outline(centre, kind.HUGS)
    outline.add(points)

    def visit(_: float, depsgraph: Depsgraph) -> None:
        back = start @ np.linalg.inv(_carrier(owner, anchors, kind.HUGS)) if follow else np.eye(4)
        outline.add(moved(back, points_of(objects[0], parts, depsgraph, loose=not kind.HUGS)))

    if whole_clip and not deform:
        finish(walk(frame_range([*objects, *parts], None, None), visit))
    if margin is None:
        margin = DEFAULT_MARGIN * (0.7 * outline.core.radius if outline.core else 1)
    axes = np.array(owner.matrix_world.to_quaternion().to_matrix(), float)
    cloud = Cloud(outline.points, centre, axes, parts if deform else ())
    return Fit(owner, kind.form_around(cloud, margin), anchors if follow else None, kind.HUGS)


class _Outline:
    """The few points that decide a volume's size, of all that it is given."""

    def __init__(self, centre: Array, is_exact: bool) -> None:
        self._centre = centre
        self._is_exact = is_exact
        self.points = np.empty((0, 3))
        self.core: Core | None = None

    def add(self, points: Array) -> None:
        if self._is_exact:
            self.core = core_of(points, self.core)
            self.points = self.core.points
            return
        x, y, z = offsets = (points - self._centre).T
        rows = [z.argmin(), z.argmax(), np.hypot(x, y).argmax(), length(offsets).argmax()]
        self.points = np.concatenate([self.points, points[rows]])


def _carrier(owner: Object, anchors: Sequence[str], turns: bool) -> Array:
    """(4, 4) what a volume that follows is moved by."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    matrix = np.eye(4)
    matrix[:3, 3] = middle_of(owner, anchors, depsgraph)
    if turns:
        posed = owner.evaluated_get(depsgraph)
        world = (
            posed.matrix_world @ posed.pose.bones[anchors[0]].matrix
            if anchors
            else posed.matrix_world
        )
        matrix[:3, :3] = np.array(world.to_quaternion().to_matrix())
    return matrix


def _leader(around: Object) -> tuple[Object, list[str]]:
    rig = character_of(around)
    # A prop that merely hangs from a bone leads its own volume.
    hips = Skeleton(rig).hips() if rig.type == "ARMATURE" and not around.parent_bone else None
    return (rig, [hips]) if hips else (around, [])


def points_of(around: Object, parts: list[Object], depsgraph: Depsgraph, *, loose: bool) -> Array:
    """`loose` admits meshes with no faces."""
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
    if not np.isfinite(points).all():
        raise ShieldCastError(n_('"{}" has NaN or infinite points: repair its mesh'), around.name)
    return points


def require_extent(around: Object, points: Array) -> None:
    if not np.ptp(points, axis=0).any():
        raise ShieldCastError(n_('"{}" has no size to fit a volume to: scale it up'), around.name)
