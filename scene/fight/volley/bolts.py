"""Drawing a volley's shots from a table of flights: as bolts, arrows or the artist's model."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Modifier, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.look.arrows import ARROW_LENGTH, SUNK_SHARE, animate_arrows, find_smooth_times
from ....solvers.sweep.flights import FLIGHT
from ....solvers.volley.bolts import LONGEST_BOLT, compute_fading, find_held_times
from ...common.animation import constrain, make_property_input, make_render_input
from ...common.arrays import Triple, as_triple, build_table_from_rows, read_rows, write_attribute
from ...common.choices import LAST_FRAME
from ...common.helpers import ensure_node_group, find_modifiers, new_helper
from ...common.lookup import get_frame_rate, get_mesh
from ...common.metadata import Role, get_role, write_metadata
from ...common.modifiers import (
    add_modifier,
    drive_input,
    read_modifier_inputs,
    remove_modifier,
    set_input,
)
from ...common.nodes import GeometryTree, Value
from ...common.visibility import gather_family_meshes
from ...shields.look.node_savings import scale_vector
from ..projectiles.flight_nodes import is_outside, measure_age, play_flights, read_flight_columns
from .ammunition import follow_ammunition, has_arrows
from .arrow_shape import add_arrow_shape
from .bolt_shape import add_bolt_shape

_BOLTS = "BOLTS"
"""The purpose of the volley's node group, as files store it."""
_RATE_SETTINGS = ("fps", "fps_base", "frame_map_old", "frame_map_new")

ARC = np.dtype(
    [
        *FLIGHT.descr,
        ("colour", float, 3),
        ("tinted", float),  # 0 if it has the volley's colour.
        ("size", float),  # Its radius, or 0 for the volley's.
        ("fades", float),  # The frame by which it has shrunk to nothing.
        ("id", np.int32),  # The shot's number in the volley.
    ]
)
"""An arc is a flight of one of a volley's shots, with its looks. The shot's +Z points ahead."""


def get_fade_frames() -> float:
    """Return the number of frames in which a shot shrinks to nothing."""
    return get_frame_rate() / 6


def show_bolts(volley: Object, arcs: Array, model: Object | None) -> list[Object]:
    """Make the volley draw (N,) ARC rows, and return the helpers that its nodes read."""
    modifier = _ensure_modifier(volley)
    follow_ammunition(volley)
    are_arrows = has_arrows(volley)
    if are_arrows:
        arcs = animate_arrows(arcs, _measure_arrows(volley, arcs, model), get_frame_rate())
    name = f"Paths {volley.name}"
    mesh = build_table_from_rows(name, arcs)
    held_starts, held_ends = find_held_times(arcs, LAST_FRAME)
    write_attribute(mesh, "held_start", held_starts)
    write_attribute(mesh, "held_end", held_ends)
    blur_starts, blur_ends = find_smooth_times(arcs) if are_arrows else (arcs["start"], arcs["end"])
    write_attribute(mesh, "blur_start", blur_starts)
    write_attribute(mesh, "blur_end", blur_ends)
    table = new_helper(name, mesh, Role.PATH)

    helpers = [table]
    bolt = None
    if model and (are_arrows or model.children):
        model = _add_joined_model(model, are_arrows)
        helpers.append(model)
    elif are_arrows:
        model = add_arrow_shape(volley)
        helpers.append(model)
    elif not model:
        bolt = add_bolt_shape(f"Bolt {volley.name}")
        helpers.append(bolt)
    set_input(modifier, "Paths", table)
    set_input(modifier, "Bolt", bolt)
    set_input(modifier, "Model", model)
    set_input(modifier, "Use Model", bool(model))
    set_input(modifier, "Fade", get_fade_frames())
    return helpers


def _ensure_modifier(volley: Object) -> Modifier:
    """Return the volley's modifier. One of an older edition is replaced, at its place."""
    index = len(volley.modifiers)
    modifiers = find_modifiers(volley, _BOLTS)
    if modifiers:
        if "Bolt" in read_modifier_inputs(modifiers[0]):
            return modifiers[0]
        index = volley.modifiers.find(modifiers[0].name)
        remove_modifier(volley, modifiers[0])
    modifier = add_modifier(volley, "Shots", ensure_node_group(_BOLTS, 5, _build_group))
    volley.modifiers.move(len(volley.modifiers) - 1, index)
    drive_input(volley, modifier, "Size", "size", {"size": make_property_input(volley, '["size"]')})
    rates = {name: make_render_input(name) for name in _RATE_SETTINGS}
    drive_input(volley, modifier, "Rate", "fps/fps_base*frame_map_old/frame_map_new", rates)
    return modifier


def read_bolt_inputs(volley: Object) -> dict[str, Any]:
    """Return the inputs of the volley's modifier by name, or nothing if it has none."""
    modifiers = find_modifiers(volley, _BOLTS)
    return read_modifier_inputs(modifiers[0]) if modifiers else {}


def read_shown_arcs(volley: Object) -> Array:
    """Return the (N,) ARC rows that playback draws, by shot and then by time."""
    # Older editions have the table in an input of another name.
    for value in read_bolt_inputs(volley).values():
        if isinstance(value, Object) and get_role(value) == Role.PATH:
            return read_rows(get_mesh(value), ARC)
    return np.zeros(0, ARC)


def find_arc_radii(volley: Object, arcs: Array) -> Array:
    """Return the (N,) radius on each arc: its shot's own, or else the volley's."""
    return np.where(arcs["size"] > 0, arcs["size"], volley["size"])


def find_arc_tints(volley: Object, arcs: Array) -> list[Object | Triple]:
    """Return for each arc its shot's own colour, or else the volley, whose colour it has."""
    return [as_triple(arc["colour"]) if arc["tinted"] else volley for arc in arcs]


def find_remaining_size(arcs: Array, times: Array) -> Array:
    """Return the (N,) share of its size that the shot on each arc still has at `times`."""
    return compute_fading(arcs, times, get_fade_frames())


def _measure_arrows(volley: Object, arcs: Array, model: Object | None) -> Array:
    """Return about how long the arrow on each of (N,) arcs is."""
    radii = find_arc_radii(volley, arcs)
    if not model:
        return ARROW_LENGTH * radii
    length = max(max(as_triple(obj.dimensions)) for obj in gather_family_meshes([model]))
    return length * radii / (volley["size"] or 1)


def _add_joined_model(model: Object, is_arrow: bool) -> Object:
    """Return a new helper that shows the model and its children as one mesh, at its scale.

    An arrow strikes with its tip, wherever its origin is.
    """
    tree, _ = GeometryTree.start_modifier_group("Shield Cast Model")
    write_metadata(tree.tree, Role.NODES)
    to_local = tree.object_info(model)["Transform"].inverse()
    parts = []
    for obj in gather_family_meshes([model]):
        info = tree.object_info(obj)
        parts.append(tree.transform(info["Geometry"], info["Transform"]))
    joined = tree.transform(tree.join(parts), to_local)
    if is_arrow:
        joined = tree.step("RealizeInstances", [joined])
        bounds = tree.measure_positions(joined)
        middle = (bounds["Min"] + bounds["Max"]) / 2
        striking_point = middle + bounds["Range"] * (0.0, 0.0, 0.5 - SUNK_SHARE)
        joined = tree.place(joined, tree.position - striking_point)
    helper = new_helper(f"Model {model.name}", bpy.data.meshes.new("Model"))
    add_modifier(helper, "Model", tree.finish_geometry(joined))
    constrain(helper, "COPY_SCALE", model)
    return helper


def _build_group() -> NodeTree:
    """Return a new group that puts an instance on each arc that is flown on this frame."""
    tree, _ = GeometryTree.start_modifier_group("Shield Cast Shots")
    size = tree.input("Size", "Float", "A bolt's radius")
    fade = tree.input("Fade", "Float", "The frames in which a shot dwindles")
    model = tree.object_info(tree.input("Model", "Object", "Your own object, in place of a bolt"))
    has_model = tree.input("Use Model", "Bool")
    arcs = tree.object_info(tree.input("Paths", "Object", "A vertex for each arc"))["Geometry"]
    rate = tree.input("Rate", "Float", "The frames of the keys in a second of film")
    bolt = tree.object_info(tree.input("Bolt", "Object", "The shape of a bolt"))["Geometry"]
    is_viewport = tree.step("IsViewport")

    flights = read_flight_columns(tree)
    is_idle = is_outside(tree, flights["start"], flights["end"])
    is_unheld = is_outside(tree, tree.attribute("held_start"), tree.attribute("held_end"))
    arcs = tree.delete(arcs, tree.switch(is_viewport, is_unheld, is_idle))

    age = measure_age(tree, flights)
    motion = play_flights(tree, flights, age)
    velocity = flights["velocity"] + scale_vector(flights["pull"], age)
    # A shot that falls points along its arc.
    falls = flights["pull"].length() > 0
    align_inputs = {"Rotation": motion.rotation, "Factor": falls, "Vector": velocity}

    fading = ((tree.attribute("fades") - tree.frame) / fade).min(1)
    # An arc that a render only holds has no size.
    fading = tree.switch(is_viewport, fading * (1 - is_idle), fading)
    own_size = tree.attribute("size")
    has_own_size = own_size > 0
    radius = tree.switch(has_own_size, size, own_size) * fading
    tail = motion.offset.length().max(2 * radius).min(LONGEST_BOLT * radius)
    model_scale = model["Scale"] * (tree.switch(has_own_size, 1.0, own_size / size) * fading)

    inputs = {
        # Motion blur pairs instances by the arcs' ids.
        "Points": tree.step("SetPosition", {"Geometry": arcs, "Offset": motion.offset}),
        "Instance": tree.switch(has_model, bolt, model["Geometry"]),
        "Rotation": tree.node("FunctionNodeAlignRotationToVector", align_inputs).first,
        "Scale": tree.switch(has_model, tree.vector(radius, radius, tail), model_scale),
    }
    # The paths are in the world, wherever the artist has put the volley.
    to_local = tree.itself["Transform"].inverse()
    shots = tree.transform(tree.step("InstanceOnPoints", inputs), to_local)

    # Cycles blurs a mesh by its velocity, which must not carry it through a shield.
    since_impact = tree.frame - tree.attribute("blur_start")
    until_impact = tree.attribute("blur_end") - tree.frame
    blur_share = (since_impact.min(until_impact) * 4).max(0).min(1)
    blur_velocity = velocity.transform_direction(to_local) * (rate * blur_share)
    rendered = _realize_shots(tree, shots, blur_velocity)
    return tree.finish_geometry(tree.switch(is_viewport, rendered, shots))


def _realize_shots(tree: GeometryTree, shots: Value, velocity: Value) -> Value:
    """Add nodes that make one mesh of the shots: Alembic and USD lose instances that come and go.

    `velocity` is in units a second.
    """
    shots = tree.store(shots, "velocity", velocity, domain="INSTANCE")
    return tree.pad_empty_mesh(tree.step("RealizeInstances", [shots]))
