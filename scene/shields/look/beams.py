"""Draws a beam: a tube that thins with its Strength, and burns where it ends.

The tube runs along +Z from the object's origin, which is the hit. The delta scale gives its length.
"""

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.outlines import bridge_rings, make_circle
from ...common.animation import make_custom_property_inputs, make_property_input
from ...common.helpers import ensure_node_group, find_modifiers
from ...common.metadata import STRENGTH, update_metadata
from ...common.modifiers import add_modifier, drive_input, remove_modifier
from ...common.nodes import GeometryTree, Value
from ...common.values import Look
from .bursts import HEAT, TINT, instance_bursts, instance_streaks, realize_glints
from .materials import ensure_beam_material, show_colour
from .shaping import add_look_properties

BEAM = "BEAM"
"""The purpose of the modifier's node group."""
BEAM_SHARE = 0.25
"""A beam's default width, as a share of a shield's."""

_FLARE_RADIUS = 3.2
"""The radius of the flash at its end, in widths of the beam."""
_SIDES = 16
TUBE_VERTICES = 2 * _SIDES
"""How many vertices the tube has. In an older beam, those of a ball come after them."""
_COLOUR_INPUTS = ("Red", "Green", "Blue")
_SPARK_COUNT = 48
_SPARK_FRAMES = 7
"""How long each spark lives."""


def build_beam_mesh() -> bpy.types.Mesh:
    """Return a new tube that is 1 wide and 1 long, with the material of beams."""
    points = np.concatenate([make_circle(_SIDES), make_circle(_SIDES, 2)]) / 2
    faces = bridge_rings(np.arange(len(points)).reshape(-1, _SIDES))
    mesh = bpy.data.meshes.new("Beam")
    mesh.from_pydata(points.tolist(), [], faces.tolist(), shade_flat=False)
    mesh.materials.append(ensure_beam_material())
    return mesh


def give_beam_look(beam: Object, look: Look, width: float) -> None:
    """Make an object a beam that is `width` scene units wide, with its properties and nodes."""
    update_metadata(beam, beam=True)
    beam.scale = (width, width, 1)
    beam.lock_scale = (False, False, True)  # pyright: ignore[reportAttributeAccessIssue]
    add_look_properties(beam, look)
    renew_beam(beam, look.reach)


def renew_beam(beam: Object, reach: float) -> None:
    """Give a beam today's modifier. At a length of `reach` it has missed, and does not burn."""
    for modifier in find_modifiers(beam, BEAM):
        remove_modifier(beam, modifier)
    group = ensure_node_group(BEAM, 3, _build_beam_group)
    modifier = add_modifier(beam, "Beam", group, {"Reach": float(reach)})
    drive_input(beam, modifier, "Strength", STRENGTH, make_custom_property_inputs(beam, STRENGTH))
    glow = make_property_input(beam, '["glow"]')
    for channel, name in enumerate(_COLOUR_INPUTS):
        inputs = {"colour": make_property_input(beam, f"color[{channel}]"), "glow": glow}
        drive_input(beam, modifier, name, "colour*glow", inputs)
    show_colour(beam)


def _build_beam_group() -> NodeTree:
    tree, geometry = GeometryTree.start_modifier_group("Shield Cast Beam")
    strength = tree.input("Strength", "Float", "It thins toward 0", 1.0).min(1)
    reach = tree.input("Reach", "Float", "At this length it has missed, and has no flare")
    width, _, length = abs(tree.itself["Scale"]).xyz()
    channels = [tree.input(name, "Float", "Of the light at its end") for name in _COLOUR_INPUTS]
    end = _add_burning_end(tree, tree.vector(*channels))
    # The end stays round, however long the beam is.
    end = tree.place(end, tree.position * tree.vector(1, 1, width / length))
    has_hit = abs(length - reach) > 1e-4 * reach
    end = tree.place(tree.switch(has_hit, None, end), tree.position * strength)
    tube = tree.place(geometry, tree.position * tree.vector(strength, strength, 1))
    return tree.finish_geometry(tree.switch(strength > 0, None, tree.join([tube, end])))


def _add_burning_end(tree: GeometryTree, tint: Value) -> Value:
    """Return a mesh with a flash that flickers, and sparks that stream over what it strikes."""
    whole_frame = tree.frame.floor()
    spot = tree.store(tree.step("Points", {"Count": 1}), TINT, tint)
    radius = tree.random(0, whole_frame, 0.85, 1.1) * _FLARE_RADIUS
    hot_spot = tree.store(spot, HEAT, 1.0)
    flash = instance_bursts(tree, hot_spot, radius, whole_frame, tree.vector(0, 0, 1))

    # The sparks start one after another, and each flies anew, in a new direction, when it dies.
    sparks, number = tree.duplicate_points(spot, _SPARK_COUNT)
    lives = tree.frame / _SPARK_FRAMES + number / _SPARK_COUNT
    life = lives - lives.floor()
    key = lives.floor() * _SPARK_COUNT + number
    direction = tree.random(1, key, (-1.0, -1.0, 0.05), (1.0, 1.0, 0.7)).unit()
    flight = direction * tree.random(2, key, 7.0, 18.0)
    sparks = tree.place(tree.store(sparks, HEAT, 1 - life), flight * life**0.7)
    tail = flight * (life * -0.2).max(-0.12)
    return realize_glints(tree, tree.join([flash, instance_streaks(tree, sparks, tail, 0.1)]))
