"""Add Force Field: a volume that suits the object, drawn."""

import math
from dataclasses import replace

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.volumes.ellipsoid import ellipsoid_around
from ..blender.lookup import Objects, as_objects, listed
from ..core.choices import FieldShape, require_size
from ..core.timeline import animatable_parts, animated_range
from ..core.values import DEFAULT_LOOK, Look, Outcome
from ..core.visibility import character_of, meshes_of
from ..look.commands import show_field
from ..shields.objects import check_look
from .fit import add_around, points_of, require_extent
from .hull import Core, core_of
from .kinds import volume_kind_named

_FILLS_AN_ELLIPSOID = 0.8
_ROUND = 1.25


def add_force_field(
    around: Objects,
    *,
    shape: str = FieldShape.AUTO,
    margin: float | None = None,
    deform: bool = False,
    look: Look = DEFAULT_LOOK,
) -> Outcome:
    """A force field around any objects, which holds them all through their animation.

    `shape` is AUTO, SPHERE, ELLIPSOID, HULL or CYLINDER. `margin` is a length, and by default suits
    their size. With `deform`, a hull fits every frame's pose.
    """
    objects = as_objects(around)
    shape = FieldShape.named(shape, "shape")
    check_look(look)
    if not objects:
        raise ShieldCastError(n_("There is nothing to fit a volume around: select an object"))
    if margin is not None:
        require_size("margin", margin, at_least=0)
    objects[0] = character_of(objects[0]) if character_of(objects[0]).pose else objects[0]
    depsgraph = bpy.context.evaluated_depsgraph_get()
    parts = meshes_of(objects)
    points = points_of(objects[0], parts, depsgraph, loose=False)
    require_extent(objects[0], points)
    core = core_of(points)
    if shape == FieldShape.AUTO:
        shape = FieldShape.HULL if deform else _shape_for(core, bool(objects[0].pose))
    kind = volume_kind_named(shape)
    if margin is not None and not kind.HUGS:
        margin /= core.radius
    # What only rides on the owner needs no walk through the clip.
    moving = [part for part in parts if animatable_parts(part) and part != objects[0]]
    whole_clip = bool(animated_range(parts)) and bool(moving or objects[0].pose or _deforms(parts))
    deform = deform and shape == FieldShape.HULL
    volume = add_around(kind, objects, margin=margin, whole_clip=whole_clip, deform=deform)
    shown = show_field(volume, look=look)
    return replace(shown, summary=rpt_("Added {}").format(listed([volume.name])))


def _deforms(parts: list[Object]) -> bool:
    return any(part.modifiers or getattr(part.data, "shape_keys", None) for part in parts)


def _shape_for(core: Core, is_rigged: bool) -> FieldShape:
    across, along, upward = radii = ellipsoid_around(core.points, np.eye(3)).radii
    is_round = radii.max() < _ROUND * radii.min()
    if is_rigged:
        stands = upward > 0.8 * max(across, along)
        return FieldShape.SPHERE if stands or is_round else FieldShape.ELLIPSOID
    if core.space < _FILLS_AN_ELLIPSOID * 4 / 3 * math.pi * radii.prod():
        return FieldShape.HULL
    return FieldShape.SPHERE if is_round else FieldShape.ELLIPSOID
