"""Gives a shield or a force field its look: custom properties, and a modifier that shapes it.

The modifier shrinks or dissolves it as its Strength falls, and keeps a curved shield bent to its
volume.
"""

import math
from collections.abc import Mapping

import bpy
from bpy.types import Modifier, NodeTree, Object

from ....errors import n_
from ...common.animation import (
    DriverInput,
    drive,
    drive_custom_property,
    make_custom_property_inputs,
    make_property_input,
    make_transform_input,
    remove_drivers,
)
from ...common.choices import Pattern
from ...common.data import add_enum_property, add_factor_property, add_float_property, set_colour
from ...common.helpers import ensure_node_group, find_modifiers
from ...common.metadata import STRENGTH, get_role, is_beam, is_field
from ...common.modifiers import (
    add_modifier,
    drive_input,
    get_input_path,
    read_modifier_inputs,
    remove_modifier,
    set_input,
)
from ...common.nodes import VECTOR, GeometryTree, Value
from ...common.values import FLATTENED, Look
from .materials import PATTERN_NUMBER, RISE, TILE, show_colour
from .meshes import CELLS_ACROSS, Curvature, read_mesh_roll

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
    add_enum_property(
        obj, "pattern", pattern.number, n_("What is drawn on the surface"), Pattern.items()
    )
    drive_custom_property(
        obj, PATTERN_NUMBER, "pattern", make_custom_property_inputs(obj, "pattern")
    )
    renew_shaping(obj, grows=grows)


def renew_shaping(obj: Object, *, grows: bool) -> None:
    """Give an object today's shaping modifier, in place of any that it has."""
    for modifier in find_modifiers(obj, SHAPING):
        remove_modifier(obj, modifier)
    group = ensure_node_group(SHAPING, 4, _build_shaping_group)
    modifier = add_modifier(obj, "Shield", group, {"Grows": grows})
    obj.modifiers.move(len(obj.modifiers) - 1, len(find_modifiers(obj, SKIN)))
    drive_input(obj, modifier, "Strength", STRENGTH, make_custom_property_inputs(obj, STRENGTH))
    _run_only_if(obj, modifier, "0", {})
    show_colour(obj)


def add_look_properties(obj: Object, look: Look) -> None:
    """Set the colour, and add the Strength and the Glow that shields, fields and beams share."""
    set_colour(obj, look.colour)
    obj.visible_shadow = False
    add_factor_property(
        obj, STRENGTH, 1, n_("Raises and lowers it. At 0 it is invisible, and blocks nothing")
    )
    add_float_property(obj, "glow", look.glow, n_("How bright it is"), "NONE", least=0.0)


def has_look(obj: Object) -> bool:
    """Return whether this is a shield or a force field that our nodes shape."""
    return bool(get_role(obj)) and bool(find_modifiers(obj, SHAPING))


def find_dissolve_height(volume: Object) -> float:
    """Return the height in its own space above which a force field has dissolved, or infinity."""
    strength = volume.get(STRENGTH, 1) if is_field(volume) else 1
    return strength / RISE - 1 if strength < 2 * RISE else math.inf


def drive_curvature(shield: Object, volume: Object | None, curvature: Curvature) -> None:
    """Have the nodes bend a shield to the volume, whatever its scale and its roll come to be.

    With no volume or no bend, they leave its mesh as it is.
    """
    for modifier in find_modifiers(shield, SHAPING):
        variables = {
            "width": make_property_input(shield, "scale[0]"),
            "height": make_property_input(shield, "scale[1]"),
            "thickness": make_property_input(shield, "scale[2]"),
            "depth": make_property_input(shield, "delta_scale[2]"),
            "roll": make_property_input(shield, '["roll"]'),
        }
        expressions = {
            "Bend": f"min(abs(width/r),2*pi) if r else {curvature.bend:.7g}",
            "Depth": "depth",
            "Roll": "roll",
            "Height": "abs(height)/max(abs(width),1e-15)",
            "Thickness": "abs(thickness*depth)/max(abs(width),1e-15)",
        }
        # Earlier editions have fewer inputs.
        driven_inputs = [name for name in read_modifier_inputs(modifier) if name in expressions]
        remove_drivers(shield, {get_input_path(modifier, name) for name in driven_inputs})
        set_input(modifier, "Bend", 0.0)
        set_input(modifier, "Domed", curvature.domed)
        needs_bending = "0"
        if volume and curvature.bend:
            variables["r"] = make_transform_input(volume, "SCALE_X")
            for name in driven_inputs:
                drive_input(shield, modifier, name, expressions[name], variables)
            # The mesh is right only while all three sizes are the one that it was bent for.
            sizes = f"abs(width),abs(height),abs(thickness*depth),abs(r)*{curvature.bend:.7g}"
            is_scaled = f"max({sizes})>1.0001*min({sizes})"
            needs_bending = f"{is_scaled} or abs(roll-{read_mesh_roll(shield):.7g})>1e-5"
        _run_only_if(shield, modifier, needs_bending, variables)


def _run_only_if(
    obj: Object, modifier: Modifier, condition: str, inputs: Mapping[str, DriverInput]
) -> None:
    """Drive the modifier to be on in the viewport only below full Strength, or on `condition`.

    Blender would run the nodes on every frame of a live shield, mostly to change nothing.
    """
    path = modifier.path_from_id("show_viewport")
    remove_drivers(obj, {path})
    drive(
        obj,
        path,
        -1,
        f"strength<1 or {condition}",
        {**inputs, **make_custom_property_inputs(obj, STRENGTH)},
    )


def _build_shaping_group() -> NodeTree:
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Shape")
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
    return tree.finish_geometry(
        tree.switch(strength > 0, None, tree.switch(is_untouched, shaped, geometry))
    )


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


def raise_transparent_bounces(more_layers: int = 0) -> None:
    """Let Cycles see through all our surfaces in a row, and `more_layers`."""
    scene = bpy.context.scene
    # A field has two sides and a shield has its rim. A beam has a tube and a ball.
    layers = more_layers + sum(2 * has_look(obj) + 4 * is_beam(obj) for obj in scene.objects)
    cycles = getattr(scene, "cycles", None)
    needed = min(8 * math.ceil(layers / 8), _MOST_BOUNCES)
    if cycles and cycles.transparent_max_bounces < needed:
        cycles.transparent_max_bounces = needed
