"""What gives a shield or a force field its look: its fields, and the nodes that shape it."""

import math
from collections.abc import Mapping

import bpy
from bpy.types import Modifier, NodeTree, Object

from ...common.animation import (
    Input,
    drive,
    drive_field,
    fields_of,
    remove_drivers,
    value_of,
    world_channel,
)
from ...common.choices import Pattern
from ...common.data import add_choice, add_field, add_share, set_colour
from ...common.helpers import ensure_node_group, modifiers_for
from ...common.lookup import rpt_
from ...common.metadata import STRENGTH, is_beam, is_field, role_of
from ...common.nodes import (
    VECTOR,
    GeometryTree,
    add_modifier,
    drive_input,
    input_path,
    inputs_of,
    remove_modifier,
    set_input,
)
from ...common.values import FLATTENED, Look
from .materials import PATTERN_NUMBER, RISE, TILE, show_colour
from .meshes import CELLS_ACROSS, Curve, mesh_roll

_MOST_BOUNCES = 1024

SHAPING = "SHAPING"
SKIN = "SKIN"
"""The nodes that make a hull follow its meshes. They come before all others."""


def give_look(obj: Object, look: Look, *, grows: bool) -> None:
    """One that `grows` also shrinks as its Strength falls."""
    add_look_fields(obj, look)
    pattern = Pattern.named(look.pattern, "pattern")
    add_choice(obj, "pattern", pattern.number, "What is drawn on the surface", Pattern.items())
    drive_field(obj, PATTERN_NUMBER, "pattern", fields_of(obj, "pattern"))
    renew_shaping(obj, grows=grows)


def renew_shaping(obj: Object, *, grows: bool) -> None:
    for modifier in modifiers_for(obj, SHAPING):
        remove_modifier(obj, modifier)
    modifier = add_modifier(obj, "Shield", ensure_node_group(SHAPING, 4, _build), {"Grows": grows})
    obj.modifiers.move(len(obj.modifiers) - 1, len(modifiers_for(obj, SKIN)))
    drive_input(obj, modifier, "Strength", STRENGTH, fields_of(obj, STRENGTH))
    _run_only_if(obj, modifier, "0", {})
    show_colour(obj)


def add_look_fields(obj: Object, look: Look) -> None:
    set_colour(obj, look.colour)
    obj.visible_shadow = False
    add_share(obj, STRENGTH, 1, "Raises and lowers it. At 0 it is invisible, and blocks nothing")
    add_field(obj, "glow", look.glow, "How bright it is", "NONE", least=0.0)


def has_look(obj: Object) -> bool:
    return bool(role_of(obj)) and bool(modifiers_for(obj, SHAPING))


def seen_up_to(volume: Object) -> float:
    """The height in its own space above which a force field has dissolved."""
    strength = volume.get(STRENGTH, 1) if is_field(volume) else 1
    return strength / RISE - 1 if strength < 2 * RISE else math.inf


def keep_curve(shield: Object, volume: Object | None, curve: Curve) -> None:
    """Have the nodes bend it to the volume, whatever its scale and its roll come to be."""
    for modifier in modifiers_for(shield, SHAPING):
        inputs = {
            "width": value_of(shield, "scale[0]"),
            "height": value_of(shield, "scale[1]"),
            "thickness": value_of(shield, "scale[2]"),
            "depth": value_of(shield, "delta_scale[2]"),
            "roll": value_of(shield, '["roll"]'),
        }
        expressions = {
            "Bend": f"min(abs(width/r),2*pi) if r else {curve.bend:.7g}",
            "Depth": "depth",
            "Roll": "roll",
            "Height": "abs(height)/max(abs(width),1e-15)",
            "Thickness": "abs(thickness*depth)/max(abs(width),1e-15)",
        }
        # Earlier editions have fewer inputs.
        expressions = {
            name: expressions[name] for name in inputs_of(modifier) if name in expressions
        }
        remove_drivers(shield, {input_path(modifier, name) for name in expressions})
        set_input(modifier, "Bend", 0.0)
        set_input(modifier, "Domed", curve.domed)
        is_off_its_mesh = "0"
        if volume and curve.bend:
            inputs["r"] = world_channel(volume, "SCALE_X")
            for name, expression in expressions.items():
                drive_input(shield, modifier, name, expression, inputs)
            # The mesh is right only while all three sizes are the one that it was bent for.
            sizes = f"abs(width),abs(height),abs(thickness*depth),abs(r)*{curve.bend:.7g}"
            is_scaled = f"max({sizes})>1.0001*min({sizes})"
            is_off_its_mesh = f"{is_scaled} or abs(roll-{mesh_roll(shield):.7g})>1e-5"
        _run_only_if(shield, modifier, is_off_its_mesh, inputs)


def _run_only_if(
    obj: Object, modifier: Modifier, condition: str, inputs: Mapping[str, Input]
) -> None:
    """Blender would run the nodes on every frame of a live shield, mostly to change nothing."""
    path = modifier.path_from_id("show_viewport")
    remove_drivers(obj, {path})
    drive(obj, path, -1, f"strength<1 or {condition}", {**inputs, **fields_of(obj, STRENGTH)})


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Shape")
    strength = tree.input("Strength", "Float", "At 0 nothing is left", 1.0)
    grows = tree.input("Grows", "Bool", "Shrink with the Strength")
    bend = tree.input(
        "Bend", "Float", "The width over the volume's radius; 0 leaves the mesh as it is"
    )
    domed = tree.input("Domed", "Bool", "Bend in every direction")
    roll = tree.input("Roll", "Float", "It bends about the axis that this roll leaves up")
    depth = tree.input("Depth", "Float", "The object's delta scale in Z", 1.0)

    size = tree.mix(grows, 1, 1 - (1 - strength.min(1)) ** 2)
    # It is bent as the world sees it. Asking the object would run this whenever that moves.
    height, thickness = (
        tree.input(n, "Float", "Over the width", 1.0) for n in ("Height", "Thickness")
    )
    aspect = tree.vector(1, height, thickness)
    flat = tree.attribute(TILE, VECTOR) * aspect * (size / CELLS_ACROSS)
    level = tree.vector(tree.math("COSINE", roll), 0 - tree.math("SINE", roll), 0)
    way = tree.mix(domed, level, flat.unit())
    across = flat.dot(way)
    drop = (tree.math("COSINE", across * bend) - 1) / bend
    drawn_in = tree.math("SINE", across * bend) / bend - across
    wrapped = flat + way * drawn_in + tree.vector(0, 0, drop)
    # A shield that lies on a cap is flattened by its delta scale.
    curved = tree.switch(depth > 2 * FLATTENED, flat, wrapped) / aspect
    shaped = tree.place(geometry, tree.switch(bend > 0, tree.position * size, curved))
    # What has dissolved must not stop a ray.
    is_dissolving = (1 - grows) * (strength < 2 * RISE)
    above = tree.position.xyz()[2] > strength / RISE - 1
    shaped = tree.switch(is_dissolving, shaped, tree.delete(shaped, above, "FACE"))
    untouched = (1 - (bend > 0)) * (size > 0.99999) * (1 - is_dissolving)
    return tree.give(tree.switch(strength > 0, None, tree.switch(untouched, shaped, geometry)))


def allow_for_layers(more: int = 0) -> list[str]:
    """Raise Cycles' limit for our surfaces and `more`, all in a row. Returns what to say of it."""
    scene = bpy.context.scene
    # A field has two sides and a shield has its rim. A beam has a tube and a ball.
    layers = sum(2 * has_look(obj) + 4 * is_beam(obj) for obj in scene.objects) + more
    cycles = getattr(scene, "cycles", None)
    needed = min(8 * math.ceil(layers / 8), _MOST_BOUNCES)
    if not cycles or cycles.transparent_max_bounces >= needed:
        return []
    cycles.transparent_max_bounces = needed
    text = rpt_("Raised the transparent bounces of Cycles to {}, so that nothing renders black")
    return [text.format(needed)]
