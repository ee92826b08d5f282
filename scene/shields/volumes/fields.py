"""Force fields: drawing a volume as one, and adding one in the shape that suits an object."""

import math
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.volumes.cells import area_normals
from ....solvers.volumes.ellipsoid import ellipsoid_around
from ...common.arrays import transform_points
from ...common.choices import FieldShape, require_size
from ...common.data import add_share, add_switch
from ...common.helpers import modifiers_for, purpose_of
from ...common.lookup import (
    Objects,
    as_objects,
    format_names,
    mesh_of,
    metres_per_unit,
    original_of,
    require_local,
    rpt_,
)
from ...common.metadata import METADATA_KEY, STRENGTH, Role, is_field, objects_with, update_metadata
from ...common.nodes import remove_modifier
from ...common.options import option, optional, with_options
from ...common.values import DEFAULT_LOOK, Look, Outcome
from ...common.visibility import character_of, meshes_of
from ...raycast.hits import raycast
from ...raycast.meshes import read_positions
from ...rigs.skeleton import lowest_point
from ..look.shaping import SHAPING, SKIN, allow_for_layers, give_look, renew_shaping
from ..objects import check_look
from .base import set_drawn
from .commands import DEFORM, MARGIN, add_around
from .fit import body_points
from .hull import Core, core_of
from .kinds import target_on, volume_kind_named
from .traits import CELL_SIZE, CELL_SIZES, DOME, FLOOR, GROUND, owner_of, set_floor

_FILLS_AN_ELLIPSOID = 0.8
_ROUND = 1.25
_VAN = 4.0
"""Its radius in metres. Anything larger gets finer cells."""
_LEGGY = 0.7
"""Seen from the side, a creature on its legs fills less of its outline than this."""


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
    core = core_of(body_points(objects, meshes_of(objects), hugs=True))
    if shape == FieldShape.AUTO:
        shape = FieldShape.HULL if deform else _shape_for(objects, core)
    kind = volume_kind_named(shape)
    if margin is not None and not kind.HUGS:
        margin /= core.radius
    deform = deform and shape == FieldShape.HULL
    volume = add_around(kind, objects, margin=margin, whole_clip=True, deform=deform, children=True)
    if not objects[0].pose:
        metres = core.radius * metres_per_unit()
        volume[CELL_SIZE] = min(math.sqrt(_VAN / metres), 1.0)
    shown = show_field(volume, look=look)
    return replace(shown, summary=rpt_("Added {}").format(format_names([volume.name])))


def _shape_for(objects: list[Object], core: Core) -> FieldShape:
    _, axes, radii = ellipsoid_around(core.points, np.eye(3))
    across, along, upward = radii
    is_round = radii.max() < _ROUND * radii.min()
    if objects[0].pose:
        stands = upward > 0.8 * max(across, along)
        return FieldShape.SPHERE if stands or is_round else FieldShape.ELLIPSOID
    is_leggy = upward > across and _filled_share(meshes_of(objects), core, axes[:, 0]) < _LEGGY
    if not is_leggy and core.space < _FILLS_AN_ELLIPSOID * 4 / 3 * math.pi * radii.prod():
        return FieldShape.HULL
    return FieldShape.SPHERE if is_round else FieldShape.ELLIPSOID


def _filled_share(parts: list[Object], core: Core, way: Array) -> float:
    """Of the core's outline, seen along `way`."""
    corners = core.points[core.triangles]
    areas = np.abs(way @ area_normals(corners))
    random = np.random.default_rng(0)
    faces = random.choice(corners, 300, p=areas / areas.sum())
    points = (random.dirichlet((1, 1, 1), (300, 1)) @ faces)[:, 0]
    return raycast(points - 2 * core.radius * way, way, objects=parts, backfaces=True).hit.mean()


@with_options
def show_field(
    volume: Object,
    visible: bool = option(True, "Visible", "Draw the volume as a force field, or as wire again"),
    *,
    look: Look | None = None,
    dome: bool | None = None,
    until_struck: bool | None = optional(
        False, "Until Struck", "Show the field only around impacts"
    ),
) -> Outcome:
    """Draw a volume as a force field, which then blocks like a shield; or stop.

    A `dome` ends at the floor. A new field is one if it reaches below its character's feet. With
    `until_struck` it shows only around impacts. One that was a field before keeps all that is not
    given, and its breaks and ripples.
    """
    volume = original_of(volume)
    target = target_on(volume)
    require_local(volume)
    check_look(look or DEFAULT_LOOK)
    matrix = target.matrix()
    for modifier in modifiers_for(volume, SHAPING):
        remove_modifier(volume, modifier)
    update_metadata(volume, field=visible or None)
    _show_wear(volume, visible)
    target.show_mesh(drawn=visible)
    set_drawn(volume, visible)
    if visible:
        if look or STRENGTH not in volume:
            give_look(volume, look or DEFAULT_LOOK, grows=False)
        else:
            renew_shaping(volume, grows=False)
        if dome is None:
            dome = volume.get(DOME)
        if until_struck is None:
            until_struck = volume.get("until_struck")
        is_cut = _reaches_under_the_floor(volume, matrix)
        add_switch(volume, DOME, bool(is_cut if dome is None else dome), "End at the floor")
        add_share(volume, CELL_SIZE, target.cell_size, "The size of its cells, from the usual")
        volume.id_properties_ui(CELL_SIZE).update(min=CELL_SIZES[0], max=CELL_SIZES[1], soft_max=2)
        add_switch(volume, "until_struck", bool(until_struck), "Show only around impacts")
    bpy.context.view_layer.update()
    summary = rpt_('"{}" is a force field') if visible else rpt_('"{}" is wire again')
    return Outcome((volume,), summary.format(volume.name), tuple(allow_for_layers()))


def _show_wear(volume: Object, visible: bool) -> None:
    """Its ripples, cracks and shards wait while it is wire."""
    for modifier in volume.modifiers:
        if purpose_of(getattr(modifier, "node_group", None)) not in {None, SKIN}:
            modifier.show_viewport = modifier.show_render = visible
    for effect in objects_with(Role.EFFECT):
        if effect[METADATA_KEY].get("follows") == volume:
            effect.hide_viewport = effect.hide_render = not visible


def _reaches_under_the_floor(volume: Object, matrix: Array) -> bool:
    """One that has no floor gets its character's lowest point, or the world's ground plane."""
    floor = volume.get(GROUND)
    if FLOOR not in volume:
        owner = owner_of(volume)
        floor = lowest_point(meshes_of([owner]) if owner and owner.users_scene else [])
        set_floor(volume, floor, None)
    bottom = transform_points(matrix, read_positions(mesh_of(volume)))[:, 2].min()
    return bottom + 1e-5 < floor < 0.95 * matrix[2, 3] + 0.05 * bottom


def renew_pattern(volume: Object) -> None:
    """Cells are laid out for one size and one shape, and would stretch with another."""
    if is_field(volume) and (target := target_on(volume)).needs_new_cells():
        target.show_mesh(drawn=True)
