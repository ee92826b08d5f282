"""How a volley's shots are drawn: as bolts, or as the artist's own object."""

from typing import Any

import bpy
import numpy as np
from bpy.types import Material, NodeTree, Object

from ....solvers.checks import Array
from ....solvers.sweep.flights import points_at
from ....solvers.vectors import length, mark_run_starts
from ...common.animation import constrain, make_property_input, make_render_input
from ...common.arrays import Triple, as_triple, build_table_from_rows, read_rows, write_attribute
from ...common.choices import LAST_FRAME
from ...common.helpers import ensure_node_group, ensure_shared, find_modifiers, new_helper
from ...common.lookup import get_frame_rate, get_mesh
from ...common.metadata import Role, get_role, write_metadata
from ...common.modifiers import (
    add_modifier,
    drive_input,
    read_modifier_inputs,
    remove_modifier,
    set_input,
)
from ...common.nodes import VECTOR, GeometryTree, ShaderTree, Value
from ...common.visibility import gather_family_meshes

BOLTS = "BOLTS"
LONGEST = 48
"""A bolt's length, in its radii."""
_HALO = 3.4
"""The halo's radius, likewise."""
_ALONG = "bolt_along"
"""From 0 at the head to 1 at the end of the tail."""
_RATES = ("fps", "fps_base", "frame_map_old", "frame_map_new")


ARC = np.dtype(
    [
        *((name, float, 3) for name in ("point", "velocity", "pull", "colour")),
        *((name, float) for name in ("start", "end", "fades", "size", "tinted")),
        ("turn", float, 4),
        ("id", np.int32),
    ]
)
"""A shot's path from one key to the next. It leaves `point` at `start`, with +Z along its flight,
and it dwindles before the time `fades`.
Unless it is `tinted` and has a `size`, those are the volley's."""


def fade_frames() -> float:
    return get_frame_rate() / 6


def show_bolts(volley: Object, arcs: Array, model: Object | None) -> list[Object]:
    """Returns the helpers that its nodes read."""
    group = ensure_node_group(BOLTS, 3, _build)
    modifier = next(iter(find_modifiers(volley, BOLTS)), None)
    if not modifier or "Paths" not in read_modifier_inputs(modifier):
        if modifier:
            remove_modifier(volley, modifier)
        modifier = add_modifier(volley, "Shots", group)
        drive_input(
            volley, modifier, "Size", "size", {"size": make_property_input(volley, '["size"]')}
        )
        rates = {name: make_render_input(name) for name in _RATES}
        drive_input(volley, modifier, "Rate", "fps/fps_base*frame_map_old/frame_map_new", rates)
    name = f"Paths {volley.name}"
    helpers = [new_helper(name, build_table_from_rows(name, arcs), Role.PATH)]
    _write_holds(get_mesh(helpers[0]), arcs)
    if model and model.children:
        helpers.append(model := _joined(model))
    inputs = {"Paths": helpers[0], "Model": model, "Use Model": bool(model), "Fade": fade_frames()}
    for input_name, value in inputs.items():
        set_input(modifier, input_name, value)
    return helpers


def _write_holds(table: bpy.types.Mesh, arcs: Array) -> None:
    """EEVEE blurs no mesh whose vertices come or go while the shutter is open.

    So a shot that starts or ends near a whole frame is there for all of it, if with no size.
    """
    is_first = mark_run_starts(arcs["id"])
    for name, is_outer, way in (("start", is_first, -0.5), ("end", np.roll(is_first, -1), 0.5)):
        times = arcs[name].clip(-LAST_FRAME, LAST_FRAME)
        is_held = is_outer & (np.abs(times - times.round()) < 0.3)
        write_attribute(table, f"held_{name}", np.where(is_held, times.round() + way, times))


def bolt_inputs(volley: Object) -> dict[str, Any]:
    return next(map(read_modifier_inputs, find_modifiers(volley, BOLTS)), {})


def shown_arcs(volley: Object) -> Array:
    """As playback has them, by shot and then by time."""
    tables = (
        v
        for v in bolt_inputs(volley).values()
        if isinstance(v, Object) and get_role(v) == Role.PATH
    )
    return read_rows(next(map(get_mesh, tables), None), ARC)


def sizes_of(volley: Object, arcs: Array) -> Array:
    return np.where(arcs["size"] > 0, arcs["size"], volley["size"])


def tints_of(volley: Object, arcs: Array) -> list[Object | Triple]:
    return [as_triple(arc["colour"]) if arc["tinted"] else volley for arc in arcs]


def dwindled(arcs: Array, time: Array) -> Array:
    return np.clip((arcs["fades"] - time) / fade_frames(), 0, 1)


def bolt_scales(arcs: Array, time: Array, size: Array) -> Array:
    """(N, 3) as the nodes have them. The tail never reaches back through a gun or a shield."""
    width = size * dwindled(arcs, time)
    flown = length((points_at(arcs, time) - arcs["point"]).T)
    return np.column_stack([width, width, np.clip(flown, 2 * width, LONGEST * width)])


def bolt_outline(along: Any) -> Any:
    """The radius along a bolt: a round head, and a tail that runs to a point."""
    return along**0.5 * (1 - along) ** 1.2 * 2.8


def _joined(model: Object) -> Object:
    """A helper that shows the model and its children as one mesh, at the model's scale."""
    tree, _ = GeometryTree.modifier_group("Shield Cast Model")
    write_metadata(tree.tree, Role.NODES)
    to_own = tree.function("InvertMatrix", tree.object_info(model)["Transform"]).first
    infos = map(tree.object_info, gather_family_meshes([model]))
    parts = [tree.transform(info["Geometry"], info["Transform"]) for info in infos]
    helper = new_helper(f"Model {model.name}", bpy.data.meshes.new("Model"))
    add_modifier(helper, "Model", tree.finish_geometry(tree.transform(tree.join(parts), to_own)))
    constrain(helper, "COPY_SCALE", model)
    return helper


def _build() -> NodeTree:
    tree, _ = GeometryTree.modifier_group("Shield Cast Shots")
    size = tree.input("Size", "Float", "A bolt's radius")
    fade = tree.input("Fade", "Float", "The frames in which a shot dwindles")
    model = tree.object_info(tree.input("Model", "Object", "Your own object, in place of a bolt"))
    has_model = tree.input("Use Model", "Bool")
    arcs = tree.object_info(tree.input("Paths", "Object", "A vertex for each arc"))["Geometry"]
    rate = tree.input("Rate", "Float", "The frames of the keys in a second of film")
    is_viewport = tree.step("IsViewport")

    def is_within(first: str, last: str) -> Value:
        return (1 - (tree.attribute(first) > tree.frame)) * (tree.attribute(last) > tree.frame)

    is_flying = is_within("start", "end")
    arcs = tree.delete(
        arcs, 1 - tree.switch(is_viewport, is_within("held_start", "held_end"), is_flying)
    )
    age = tree.frame.min(tree.attribute("end")) - tree.attribute("start")
    velocity, pull = (tree.attribute(name, VECTOR) for name in ("velocity", "pull"))
    flown = (velocity + pull * (age / 2)) * age
    onward = velocity + pull * age
    left = ((tree.attribute("fades") - tree.frame) / fade).min(1) * is_flying
    grown = tree.switch(tree.attribute("size") > 0, 1.0, tree.attribute("size") / size)
    width = size * grown * left
    stretched = tree.vector(width, width, flown.length().max(2 * width).min(LONGEST * width))
    along = {
        "Rotation": tree.attribute("turn", "QUATERNION"),
        "Factor": pull.length() > 0,
        "Vector": onward,
    }
    inputs = {
        # Motion blur pairs instances by the arcs' ids.
        "Points": tree.place(arcs, tree.position + flown),
        "Instance": tree.switch(has_model, _bolt(tree), model["Geometry"]),
        "Rotation": tree.node("FunctionNodeAlignRotationToVector", along).first,
        "Scale": tree.switch(has_model, stretched, model["Scale"] * (grown * left)),
    }
    # The paths are in the world, wherever the artist has put the volley.
    to_own = tree.function("InvertMatrix", tree.itself["Transform"]).first
    shots = tree.transform(tree.step("InstanceOnPoints", inputs), to_own)
    # Alembic and USD lose instances that come and go. Cycles blurs a mesh by its velocity, which
    # must not carry it through a shield.
    share = (age.min(tree.attribute("end") - tree.frame) * 4).max(0).min(1)
    moving = tree.store(
        shots, "velocity", onward.transform_direction(to_own) * (rate * share), domain="INSTANCE"
    )
    mesh = tree.pad_empty_mesh(tree.step("RealizeInstances", [moving]))
    return tree.finish_geometry(tree.switch(is_viewport, mesh, shots))


def _bolt(tree: GeometryTree) -> Value:
    """Its head is at the origin, and its tail runs back to Z = -1."""
    ball = tree.step("MeshUVSphere", {"Segments": 12, "Rings": 12})
    x, y, z = tree.position.xyz()
    along = ((1 - z) / 2).max(0).min(1)
    ball = tree.step("SetShadeSmooth", [tree.store(ball, _ALONG, along)])
    around = tree.vector(x, y, 0).unit() * bolt_outline(along)
    shells = []
    for radius, reach, material in ((0.75, 0.7, _core_material()), (_HALO, 1.0, _halo_material())):
        shell = tree.place(
            ball, around * radius + tree.vector(0, 0, along * -reach + 0.012 * (radius - 0.75))
        )
        shells.append(tree.set_material(shell, material))
    return tree.join(shells)


def _colour(tree: ShaderTree) -> Value:
    """The shot's own, or else the volley's. A bolt that was made real has it on its mesh."""
    kinds = ("INSTANCER", "GEOMETRY")
    tinted, on_mesh = (tree.attribute("tinted", kind)["Fac"] for kind in kinds)
    colour, real = (tree.attribute("colour", kind)["Vector"] for kind in kinds)
    return tree.mix(tinted + on_mesh, tree.node("ShaderNodeObjectInfo")["Color"], colour + real)


def _core_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Bolt Core", (1.0, 0.9, 0.7, 1.0))
        # Opaque, so that EEVEE blurs it.
        material.surface_render_method = "DITHERED"
        colour = _colour(tree)
        white = tree.attribute(_ALONG)["Fac"].ramp(0.9, 0.2)
        light = tree.mix(white * 0.55, colour, (1.0, 1.0, 1.0)) * tree.field("glow") * 24
        tree.show(tree.node("ShaderNodeEmission", [light, 1.0]).first)
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, "BOLT_CORE", 2, build)


def _halo_material() -> Material:
    def build() -> Material:
        material, tree = ShaderTree.new_material("Bolt Halo", (1.0, 0.4, 0.1, 0.35))
        colour = _colour(tree)
        fading = (1 - tree.attribute(_ALONG)["Fac"]).max(0) ** 1.3
        opacity = tree.facing() ** 3 * fading * 0.6
        tree.show(
            tree.add_glow_shader(colour * tree.field("glow") * 5, opacity, colour * 0.7 + 0.3)
        )
        return material

    return ensure_shared(bpy.data.materials, Role.MATERIAL, "BOLT_HALO", 2, build)
