"""Gives a shield or a force field its look: custom properties, and a modifier that shapes it.

The modifier shrinks or dissolves it as its Strength falls, and keeps a curved shield bent to its
volume.
"""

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
from ...common.modifiers import (
    add_modifier,
    drive_input,
    input_path,
    inputs_of,
    remove_modifier,
    set_input,
)
from ...common.nodes import VECTOR, GeometryTree, Value
from ...common.values import FLATTENED, Look
from .materials import PATTERN_NUMBER, RISE, TILE, show_colour
from .meshes import CELLS_ACROSS, Curve, read_mesh_roll

_MOST_BOUNCES = 1024
"""The highest limit of transparent bounces that Cycles accepts."""

SHAPING = "SHAPING"
"""The purpose of the modifier's node group."""
SKIN = "SKIN"
"""The purpose of the nodes that make a hull follow its meshes. They come before all others."""


def give_look(obj: Object, look: Look, *, grows: bool) -> None:
    """Add the properties and the modifier of a look. With `grows`, the size follows Strength."""
    add_look_properties(obj, look)
    pattern = Pattern.named(look.pattern, "pattern")
    add_choice(obj, "pattern", pattern.number, "What is drawn on the surface", Pattern.items())
    drive_field(obj, PATTERN_NUMBER, "pattern", fields_of(obj, "pattern"))
    renew_shaping(obj, grows=grows)


def renew_shaping(obj: Object, *, grows: bool) -> None:
    """Give an object today's shaping modifier, in place of any that it has."""
    for modifier in modifiers_for(obj, SHAPING):
        remove_modifier(obj, modifier)
    group = ensure_node_group(SHAPING, 4, _build_shaping_group)
    modifier = add_modifier(obj, "Shield", group, {"Grows": grows})
    obj.modifiers.move(len(obj.modifiers) - 1, len(modifiers_for(obj, SKIN)))
    drive_input(obj, modifier, "Strength", STRENGTH, fields_of(obj, STRENGTH))
    _run_only_if(obj, modifier, "0", {})
    show_colour(obj)


def add_look_properties(obj: Object, look: Look) -> None:
    """Set the colour, and add the Strength and the Glow that shields, fields and beams share."""
    set_colour(obj, look.colour)
    obj.visible_shadow = False
    add_share(obj, STRENGTH, 1, "Raises and lowers it. At 0 it is invisible, and blocks nothing")
    add_field(obj, "glow", look.glow, "How bright it is", "NONE", least=0.0)


def has_look(obj: Object) -> bool:
    """Return whether this is a shield or a force field that our nodes shape."""
    return bool(role_of(obj)) and bool(modifiers_for(obj, SHAPING))


def seen_up_to(volume: Object) -> float:
    """Return the height in its own space above which a force field has dissolved, or infinity."""
    strength = volume.get(STRENGTH, 1) if is_field(volume) else 1
    return strength / RISE - 1 if strength < 2 * RISE else math.inf


def keep_curve(shield: Object, volume: Object | None, curvature: Curve) -> None:
    """Have the nodes bend a shield to the volume, whatever its scale and its roll come to be.

    With no volume or no bend, they leave its mesh as it is.
    """
    for modifier in modifiers_for(shield, SHAPING):
        variables = {
            "width": value_of(shield, "scale[0]"),
            "height": value_of(shield, "scale[1]"),
            "thickness": value_of(shield, "scale[2]"),
            "depth": value_of(shield, "delta_scale[2]"),
            "roll": value_of(shield, '["roll"]'),
        }
        expressions = {
            "Bend": f"min(abs(width/r),2*pi) if r else {curvature.bend:.7g}",
            "Depth": "depth",
            "Roll": "roll",
            "Height": "abs(height)/max(abs(width),1e-15)",
            "Thickness": "abs(thickness*depth)/max(abs(width),1e-15)",
        }
        # Earlier editions have fewer inputs.
        driven_inputs = [name for name in inputs_of(modifier) if name in expressions]
        remove_drivers(shield, {input_path(modifier, name) for name in driven_inputs})
        set_input(modifier, "Bend", 0.0)
        set_input(modifier, "Domed", curvature.domed)
        needs_bending = "0"
        if volume and curvature.bend:
            variables["r"] = world_channel(volume, "SCALE_X")
            for name in driven_inputs:
                drive_input(shield, modifier, name, expressions[name], variables)
            # The mesh is right only while all three sizes are the one that it was bent for.
            sizes = f"abs(width),abs(height),abs(thickness*depth),abs(r)*{curvature.bend:.7g}"
            is_scaled = f"max({sizes})>1.0001*min({sizes})"
            needs_bending = f"{is_scaled} or abs(roll-{read_mesh_roll(shield):.7g})>1e-5"
        _run_only_if(shield, modifier, needs_bending, variables)


def _run_only_if(
    obj: Object, modifier: Modifier, condition: str, inputs: Mapping[str, Input]
) -> None:
    """Drive the modifier to be on in the viewport only below full Strength, or on `condition`.

    Blender would run the nodes on every frame of a live shield, mostly to change nothing.
    """
    path = modifier.path_from_id("show_viewport")
    remove_drivers(obj, {path})
    drive(obj, path, -1, f"strength<1 or {condition}", {**inputs, **fields_of(obj, STRENGTH)})


def _build_shaping_group() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Shape")
    strength = tree.input("Strength", "Float", "At 0 nothing is left", 1.0)
    grows = tree.input("Grows", "Bool", "Shrink with the Strength")
    bend = tree.input(
        "Bend", "Float", "The width over the volume's radius; 0 leaves the mesh as it is"
    )
    size = tree.mix(grows, 1, 1 - (1 - strength.min(1)) ** 2)
    curved = _add_bending(tree, bend, size)
    shaped = tree.place(geometry, tree.switch(bend > 0, tree.position * size, curved))

    # What has dissolved must not stop a ray.
    is_dissolving = (1 - grows) * (strength < 2 * RISE)
    _, _, height = tree.position.xyz()
    is_dissolved = height > strength / RISE - 1
    shaped = tree.switch(is_dissolving, shaped, tree.delete(shaped, is_dissolved, "FACE"))
    is_untouched = (1 - (bend > 0)) * (size > 0.99999) * (1 - is_dissolving)
    return tree.give(tree.switch(strength > 0, None, tree.switch(is_untouched, shaped, geometry)))


def _add_bending(tree: GeometryTree, bend: Value, size: Value) -> Value:
    """Add the group's inputs for bending, and return the bent position of each vertex."""
    domed = tree.input("Domed", "Bool", "Bend in every direction")
    roll = tree.input("Roll", "Float", "It bends about the axis that this roll leaves up")
    depth = tree.input("Depth", "Float", "The object's delta scale in Z", 1.0)
    # It is bent as the world sees it. Asking the object would run this whenever that moves.
    height = tree.input("Height", "Float", "Over the width", 1.0)
    thickness = tree.input("Thickness", "Float", "Over the width", 1.0)
    aspect = tree.vector(1, height, thickness)

    # The place in the pattern tells where a vertex was before the mesh was bent.
    flat = tree.attribute(TILE, VECTOR) * aspect * (size / CELLS_ACROSS)
    level = tree.vector(tree.math("COSINE", roll), 0 - tree.math("SINE", roll), 0)
    direction = tree.mix(domed, level, flat.unit())
    across = flat.dot(direction)
    drop = (tree.math("COSINE", across * bend) - 1) / bend
    drawn_in = tree.math("SINE", across * bend) / bend - across
    wrapped = flat + direction * drawn_in + tree.vector(0, 0, drop)
    # A shield that lies on a cap is flattened by its delta scale.
    return tree.switch(depth > 2 * FLATTENED, flat, wrapped) / aspect


def allow_for_layers(more_layers: int = 0) -> list[str]:
    """Let Cycles see through all our surfaces in a row, and `more_layers`. Return any warning."""
    scene = bpy.context.scene
    # A field has two sides and a shield has its rim. A beam has a tube and a ball.
    layers = more_layers + sum(2 * has_look(obj) + 4 * is_beam(obj) for obj in scene.objects)
    cycles = getattr(scene, "cycles", None)
    needed = min(8 * math.ceil(layers / 8), _MOST_BOUNCES)
    if not cycles or cycles.transparent_max_bounces >= needed:
        return []
    cycles.transparent_max_bounces = needed
    text = rpt_("Raised the transparent bounces of Cycles to {}, so that nothing renders black")
    return [text.format(needed)]
