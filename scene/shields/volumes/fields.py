"""Force fields: draw a volume as one, and add one in the shape that suits an object."""

import math
from dataclasses import replace

import bpy
import numpy as np
from bpy.types import Object

from ....errors import n_
from ....solvers.checks import Array
from ....solvers.vectors import transform_points
from ....solvers.volumes.core import Core
from ....solvers.volumes.ellipsoid import find_enclosing_ellipsoid
from ....solvers.volumes.fitting import sample_silhouette
from ...common.choices import FieldShape, require_size
from ...common.data import add_bool_property, add_factor_property
from ...common.helpers import find_modifiers, get_purpose
from ...common.lookup import (
    Objects,
    as_objects,
    format_names,
    get_mesh,
    get_metres_per_unit,
    get_original,
    require_local,
    rpt_,
)
from ...common.metadata import METADATA_KEY, STRENGTH, Role, find_objects, is_field, update_metadata
from ...common.modifiers import remove_modifier
from ...common.options import option, optional, with_options
from ...common.values import DEFAULT_LOOK, Look, Outcome
from ...common.visibility import find_character, gather_family_meshes
from ...raycast.hits import raycast
from ...raycast.meshes import read_positions
from ...rigs.measure import measure_lowest_height
from ..look.shaping import SHAPING, SKIN, give_look, raise_transparent_bounces, renew_shaping
from ..objects import check_look
from .commands import DEFORM, MARGIN_AS_LENGTH, add_volume_around
from .fit import read_body_points
from .hull_skin import build_core
from .kinds import build_volume_target, find_volume_kind_by_name
from .traits import (
    CELL_SIZE,
    CELL_SIZE_RANGE,
    DOME,
    FLOOR,
    GROUND,
    find_volume_owner,
    set_drawn,
    set_floor,
)

_ELLIPSOID_FILL = 0.8
"""A body that fills less than this share of its ellipsoid gets a hull."""
_ROUND_RATIO = 1.25
"""A body counts as round while its longest radius over its shortest is less than this."""
_VAN_RADIUS = 4.0
"""This is in metres. Anything larger than a van gets finer cells."""
_LEGGY_FILL = 0.7
"""Seen from the side, a creature on its legs fills less of its outline than this."""
_SILHOUETTE_RAYS = 300


@with_options
def add_force_field(
    around: Objects,
    *,
    shape: str = option(FieldShape.AUTO, "Shape", "The shape of the force field"),
    margin: float | None = MARGIN_AS_LENGTH,
    deform: bool = DEFORM,
    look: Look = DEFAULT_LOOK,
) -> Outcome:
    """Add a force field around any objects, which holds them all through their animation.

    `shape` is AUTO, SPHERE, ELLIPSOID, HULL or CYLINDER. `margin` is a length, and by default suits
    their size. With `deform`, a hull fits every frame's pose.
    """
    objects = as_objects(around)
    shape = FieldShape.named(shape, "shape")
    check_look(look)
    if margin is not None:
        require_size("margin", margin, at_least=0)
    # A character's mesh stands for the whole character.
    if objects:
        objects[0] = find_character(objects[0])
    core = build_core(read_body_points(objects, gather_family_meshes(objects), faces_only=True))
    if shape == FieldShape.AUTO:
        shape = FieldShape.HULL if deform else _choose_shape(objects, core)
    kind = find_volume_kind_by_name(shape)
    if margin is not None and not kind.HUGS_BODY:
        # These kinds take their margin as a share of the radius.
        margin /= core.radius
    deform = deform and shape == FieldShape.HULL
    volume = add_volume_around(
        kind, objects, margin=margin, whole_clip=True, deform=deform, children=True
    )
    if not objects[0].pose:
        radius_in_metres = core.radius * get_metres_per_unit()
        volume[CELL_SIZE] = min(math.sqrt(_VAN_RADIUS / radius_in_metres), 1.0)
    outcome = show_field(volume, look=look)
    return replace(outcome, summary=rpt_("Added {}").format(format_names([volume.name])))


def _choose_shape(objects: list[Object], core: Core) -> FieldShape:
    """Return a sphere for a person, an ellipsoid for a creature, and a hull for a boxy thing."""
    _, axes, radii = find_enclosing_ellipsoid(core.points, np.eye(3))
    across, along, upward = radii
    is_round = radii.max() < _ROUND_RATIO * radii.min()
    if objects[0].pose:
        is_upright = upward > 0.8 * max(across, along)
        return FieldShape.SPHERE if is_upright or is_round else FieldShape.ELLIPSOID
    is_leggy = (
        upward > across
        and _measure_fill(gather_family_meshes(objects), core, axes[:, 0]) < _LEGGY_FILL
    )
    ellipsoid_volume = 4 / 3 * math.pi * radii.prod()
    if not is_leggy and core.enclosed_volume < _ELLIPSOID_FILL * ellipsoid_volume:
        return FieldShape.HULL
    return FieldShape.SPHERE if is_round else FieldShape.ELLIPSOID


def _measure_fill(meshes: list[Object], core: Core, direction: Array) -> float:
    """Return the share of their core's outline that the meshes fill, seen along `direction`."""
    points = sample_silhouette(core.points[core.triangles], direction, _SILHOUETTE_RAYS)
    origins = points - 2 * core.radius * direction
    return raycast(origins, direction, objects=meshes, backfaces=True).hit.mean()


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
    volume = get_original(volume)
    target = build_volume_target(volume)
    require_local(volume)
    check_look(look or DEFAULT_LOOK)
    matrix = target.matrix()
    for modifier in find_modifiers(volume, SHAPING):
        remove_modifier(volume, modifier)
    update_metadata(volume, field=visible or None)
    _set_wear_visible(volume, visible)
    target.assign_mesh(drawn=visible)
    set_drawn(volume, visible)
    if visible:
        if look or STRENGTH not in volume:
            give_look(volume, look or DEFAULT_LOOK, grows=False)
        else:
            renew_shaping(volume, grows=False)
        floor = _ensure_floor(volume)
        if dome is None:
            dome = volume.get(DOME)
        if dome is None:
            dome = _is_cut_by_floor(volume, matrix, floor)
        if until_struck is None:
            until_struck = volume.get("until_struck")
        _add_field_settings(volume, bool(dome), target.cell_size, bool(until_struck))
    bpy.context.view_layer.update()
    summary = rpt_('"{}" is a force field') if visible else rpt_('"{}" is wire again')
    raise_transparent_bounces()
    return Outcome((volume,), summary.format(volume.name))


def _add_field_settings(volume: Object, dome: bool, cell_size: float, until_struck: bool) -> None:
    add_bool_property(volume, DOME, dome, n_("End at the floor"))
    add_factor_property(volume, CELL_SIZE, cell_size, n_("The size of its cells, from the usual"))
    smallest, largest = CELL_SIZE_RANGE
    volume.id_properties_ui(CELL_SIZE).update(min=smallest, max=largest, soft_max=2)
    add_bool_property(volume, "until_struck", until_struck, n_("Show only around impacts"))


def _set_wear_visible(volume: Object, visible: bool) -> None:
    """Show or hide a field's ripples, cracks and shards, which are kept while it is wire."""
    for modifier in volume.modifiers:
        if get_purpose(getattr(modifier, "node_group", None)) not in {None, SKIN}:
            modifier.show_viewport = visible
            modifier.show_render = visible
    for effect in find_objects(Role.EFFECT):
        if effect[METADATA_KEY].get("follows") == volume:
            effect.hide_viewport = not visible
            effect.hide_render = not visible


def _ensure_floor(volume: Object) -> float:
    """Return the world Z of a volume's floor.

    One that has no floor gets its character's lowest point, or the world's ground plane.
    """
    if FLOOR in volume:
        return volume.get(GROUND)
    owner = find_volume_owner(volume)
    floor = measure_lowest_height(
        gather_family_meshes([owner]) if owner and owner.users_scene else []
    )
    set_floor(volume, floor, None)
    return floor


def _is_cut_by_floor(volume: Object, matrix: Array, floor: float) -> bool:
    """Return whether the floor is above a volume's bottom, and clearly below its centre."""
    bottom = transform_points(matrix, read_positions(get_mesh(volume)))[:, 2].min()
    return bottom + 1e-5 < floor < 0.95 * matrix[2, 3] + 0.05 * bottom


def renew_pattern(volume: Object) -> None:
    """Lay a force field's cells out again, if they were made for another size or shape."""
    if not is_field(volume):
        return
    target = build_volume_target(volume)
    if target.needs_new_cells():
        target.assign_mesh(drawn=True)
