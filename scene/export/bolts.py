"""Making a plain object for each shot of a volley, in place of the bolts that its nodes draw."""

from functools import cache

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.export.tracks import find_current, hide_by_scale
from ...solvers.export.tubes import lathe
from ...solvers.quaternions import compose
from ...solvers.sweep.flights import points_at, rotations_at
from ...solvers.vectors import mark_run_starts
from ...solvers.volley.bolts import compute_bolt_outline, compute_bolt_scales
from ..common.arrays import Triple, as_triple
from ..common.helpers import get_purpose
from ..fight.outputs.tables import Tint, read_tint_colour
from ..fight.projectiles.base import format_shot_name
from ..fight.volley.arrow_shape import FEATHERS, build_matte_material
from ..fight.volley.bolts import (
    find_arc_radii,
    find_arc_tints,
    find_remaining_size,
    read_bolt_inputs,
    read_shown_arcs,
)
from .looks import add_checksum, build_glowing_mesh

_RINGS = 7
_SIDES = 8
_WIDENING = 1.6
"""With no halo, a bolt is drawn this much wider."""


def build_bolts(volley: Object, frames: range) -> dict[Object, Array]:
    """Return a new object for each shot that flies in `frames`, with its (F, 4, 4) world matrices.

    The objects are in no collection, and the caller removes them.
    """
    arcs = read_shown_arcs(volley)
    model = read_bolt_inputs(volley).get("Model")
    if model:
        model = model.evaluated_get(bpy.context.evaluated_depsgraph_get())

    @cache
    def ensure_mesh(tint: Tint) -> bpy.types.Mesh | None:
        colour = as_triple(read_tint_colour(tint))
        return _copy_model(model, colour) if model else _build_bolt_mesh(colour, volley["glow"])

    bolts = {}
    times = np.array(frames, float)
    first_rows = np.flatnonzero(mark_run_starts(arcs["id"]))
    # The first shot starts at row 0, so the piece before it is empty.
    for shot_arcs in np.split(arcs, first_rows)[1:]:
        current_arcs = shot_arcs[find_current(shot_arcs["start"], times)]
        is_flying = (current_arcs["start"] <= times) & (times < current_arcs["end"])
        if not is_flying.any():
            continue
        (tint,) = find_arc_tints(volley, shot_arcs[:1])
        name = format_shot_name(volley.name, int(shot_arcs["id"][0]))
        bolt = bpy.data.objects.new(name, ensure_mesh(tint))
        # Before and after its flight, it waits at that end.
        flight_times = np.clip(times, current_arcs["start"], current_arcs["end"])
        bolts[bolt] = compose(
            points_at(current_arcs, flight_times),
            rotations_at(current_arcs, flight_times),
            hide_by_scale(_find_scales(volley, model, current_arcs, times), is_flying),
        )
    return bolts


def _find_scales(volley: Object, model: Object | None, arcs: Array, times: Array) -> Array:
    """Return a shot's (F, 3) scale at `times`, (F,) in frames, when it is on `arcs`, (F,)."""
    radii = find_arc_radii(volley, arcs) * find_remaining_size(arcs, times)
    if not model:
        return compute_bolt_scales(arcs, times, radii)
    # The artist's model has its own scale when the shot has the volley's size.
    factors = radii / (volley["size"] or 1)
    return np.outer(factors, as_triple(model.matrix_world.to_scale()))


def _copy_model(model: Object, colour: Triple) -> bpy.types.Mesh:
    """Return a new mesh of an evaluated model. Our arrow's feathers get a plain `colour`."""
    mesh = bpy.data.meshes.new_from_object(model)
    assert mesh
    for index, material in enumerate(mesh.materials):
        if get_purpose(material) == FEATHERS:
            name = add_checksum("Feathers", np.array(colour))
            mesh.materials[index] = build_matte_material(name, colour)
    return mesh


def _build_bolt_mesh(colour: Triple, glow: float) -> bpy.types.Mesh:
    """Return a new mesh of a bolt of length 1, with its head at the origin and its tail on -Z."""
    from_head = np.linspace(1, 0, _RINGS) ** 2
    profile = np.column_stack([compute_bolt_outline(from_head) * _WIDENING, -from_head])
    return build_glowing_mesh("Bolt", [lathe(_SIDES, profile)], colour, 1, glow)
