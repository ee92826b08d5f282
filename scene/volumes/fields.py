"""Force fields: drawing a volume as one, and adding one in the shape that suits an object."""

import math
from dataclasses import replace

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Object

from ...solvers.volumes.ellipsoid import ellipsoid_around
from ..blender.arrays import moved
from ..blender.data import add_switch
from ..blender.lookup import Objects, as_objects, listed, mesh_of, original_of, require_local
from ..blender.nodes import remove_modifier
from ..core.choices import FieldShape, require_size
from ..core.helpers import modifiers_for
from ..core.options import option, with_options
from ..core.stamps import restamp
from ..core.values import DEFAULT_LOOK, Look, Outcome
from ..core.visibility import character_of, meshes_of
from ..effects.ripple_nodes import remove_ripples
from ..look.shaping import SHAPING, allow_for_layers, give_look
from ..raycast.meshes import read_positions
from ..rigs.skeleton import lowest_point
from ..shields.objects import check_look
from ..wear.state import CUE, remove_wear
from .base import set_drawn
from .commands import DEFORM, MARGIN, add_around
from .fit import body_points
from .hull import Core, core_of
from .kinds import target_on, volume_kind_named
from .traits import DOME, FLOOR, GROUND, owner_of, set_floor

_FILLS_AN_ELLIPSOID = 0.8
_ROUND = 1.25


@with_options
def add_force_field(
    around: Objects,
    *,
    shape: str = option(FieldShape.AUTO, "Shape", "The shape of the force field"),
    margin: float | None = MARGIN,
    deform: bool = DEFORM,
    look: Look = DEFAULT_LOOK,
) -> Outcome:
    """A force field around any objects, which holds them all through their animation.

    `shape` is AUTO, SPHERE, ELLIPSOID, HULL or CYLINDER. `margin` is a length, and by default suits
    their size. With `deform`, a hull fits every frame's pose.
    """
    objects = as_objects(around)
    shape = FieldShape.named(shape, "shape")
    check_look(look)
    if margin is not None:
        require_size("margin", margin, at_least=0)
    # A character's mesh stands for the whole character.
    objects[:1] = map(character_of, objects[:1])
    core = core_of(body_points(objects, hugs=True))
    if shape == FieldShape.AUTO:
        shape = FieldShape.HULL if deform else _shape_for(core, bool(objects[0].pose))
    kind = volume_kind_named(shape)
    if margin is not None and not kind.HUGS:
        margin /= core.radius
    deform = deform and shape == FieldShape.HULL
    volume = add_around(kind, objects, margin=margin, whole_clip=True, deform=deform)
    shown = show_field(volume, look=look)
    return replace(shown, summary=rpt_("Added {}").format(listed([volume.name])))


def _shape_for(core: Core, is_rigged: bool) -> FieldShape:
    across, along, upward = radii = ellipsoid_around(core.points, np.eye(3)).radii
    is_round = radii.max() < _ROUND * radii.min()
    if is_rigged:
        stands = upward > 0.8 * max(across, along)
        return FieldShape.SPHERE if stands or is_round else FieldShape.ELLIPSOID
    if core.space < _FILLS_AN_ELLIPSOID * 4 / 3 * math.pi * radii.prod():
        return FieldShape.HULL
    return FieldShape.SPHERE if is_round else FieldShape.ELLIPSOID


@with_options
def show_field(
    volume: Object,
    visible: bool = option(True, "Visible", "Draw the volume as a force field, or as wire again"),
    *,
    look: Look = DEFAULT_LOOK,
    dome: bool | None = None,
    until_struck: bool = option(False, "Until Struck", "Show the field only around impacts"),
) -> Outcome:
    """Draw a volume as a force field, which then blocks like a shield; or stop.

    A `dome` ends at the floor. By default it is one if it reaches below its character's feet. With
    `until_struck` it shows only around impacts.
    """
    volume = original_of(volume)
    target = target_on(volume)
    require_local(volume)
    check_look(look)
    matrix = target.matrix()
    floor = volume.get(GROUND) if FLOOR in volume else _floor_under(volume)
    remove_ripples(volume)
    volume.pop(CUE, None)
    remove_wear(volume)
    for modifier in modifiers_for(volume, SHAPING):
        remove_modifier(volume, modifier)
    target.show_mesh(drawn=visible)
    set_drawn(volume, visible)
    restamp(volume, field=True if visible else None)
    if visible:
        give_look(volume, look, grows=False)
        if FLOOR not in volume:
            set_floor(volume, floor, None)
        bottom = moved(matrix, read_positions(mesh_of(volume)))[:, 2].min()
        is_cut = bottom + 1e-5 < floor < matrix[2, 3] - 0.05 * (matrix[2, 3] - bottom)
        add_switch(volume, DOME, bool(is_cut if dome is None else dome), "End at the floor")
        add_switch(volume, "until_struck", bool(until_struck), "Show only around impacts")
    else:
        volume.pop(DOME, None)
    bpy.context.view_layer.update()
    summary = rpt_('"{}" is a force field') if visible else rpt_('"{}" is wire again')
    return Outcome((volume,), summary.format(volume.name), tuple(allow_for_layers()))


def _floor_under(volume: Object) -> float:
    """The lowest point of its character; with none, the world's ground plane."""
    owner = owner_of(volume)
    return lowest_point(meshes_of([owner]) if owner and owner.users_scene else [])
