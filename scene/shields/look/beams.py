"""Beams. One is a tube from its origin, the hit, along +Z. Its delta scale gives the length."""

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.outlines import circle, quads_between
from ...common.animation import fields_of, value_of
from ...common.helpers import ensure_node_group, modifiers_for
from ...common.metadata import STRENGTH, update_metadata
from ...common.nodes import GeometryTree, Value, add_modifier, drive_input, remove_modifier
from ...common.values import Look
from .bursts import HEAT, TINT, bursts, realize, streaks
from .materials import beam_material, show_colour
from .shaping import add_look_fields

BEAM = "BEAM"
BEAM_SHARE = 0.25
"""A beam's default width, as a share of a shield's."""

_FLARE_RADIUS = 3.2
"""In widths."""
_SIDES = 16
TUBE_VERTICES = 2 * _SIDES
"""In an older beam, those of a ball come after them."""
_PARTS = ("Red", "Green", "Blue")
_SPARKS = 48
_SPARK_FRAMES = 7


def beam_mesh() -> bpy.types.Mesh:
    points = np.concatenate([circle(_SIDES), circle(_SIDES, 2)]) / 2
    faces = quads_between(np.arange(len(points)).reshape(-1, _SIDES))
    mesh = bpy.data.meshes.new("Beam")
    mesh.from_pydata(points.tolist(), [], faces.tolist(), shade_flat=False)
    mesh.materials.append(beam_material())
    return mesh


def give_beam_look(beam: Object, look: Look, width: float) -> None:
    update_metadata(beam, beam=True)
    beam.scale = (width, width, 1)
    beam.lock_scale = (False, False, True)  # pyright: ignore[reportAttributeAccessIssue]
    add_look_fields(beam, look)
    renew_beam(beam, look.reach)


def renew_beam(beam: Object, reach: float) -> None:
    for modifier in modifiers_for(beam, BEAM):
        remove_modifier(beam, modifier)
    modifier = add_modifier(
        beam, "Beam", ensure_node_group(BEAM, 3, _build), {"Reach": float(reach)}
    )
    drive_input(beam, modifier, "Strength", STRENGTH, fields_of(beam, STRENGTH))
    for part, name in enumerate(_PARTS):
        inputs = {"colour": value_of(beam, f"color[{part}]"), "glow": value_of(beam, '["glow"]')}
        drive_input(beam, modifier, name, "colour*glow", inputs)
    show_colour(beam)


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Beam")
    strength = tree.input("Strength", "Float", "It thins toward 0", 1.0).min(1)
    reach = tree.input("Reach", "Float", "At this length it has missed, and has no flare")
    width, _, length = abs(tree.itself["Scale"]).xyz()
    tint = tree.vector(*(tree.input(name, "Float", "Of the light at its end") for name in _PARTS))
    # The end stays round, however long the beam is.
    end = tree.place(_burning_end(tree, tint), tree.position * tree.vector(1, 1, width / length))
    has_hit = abs(length - reach) > 1e-4 * reach
    end = tree.place(tree.switch(has_hit, None, end), tree.position * strength)
    tube = tree.place(geometry, tree.position * tree.vector(strength, strength, 1))
    return tree.give(tree.switch(strength > 0, None, tree.join([tube, end])))


def _burning_end(tree: GeometryTree, tint: Value) -> Value:
    """A flash that flickers, and sparks that stream over what it strikes."""
    beat = tree.frame.floor()
    spot = tree.store(tree.step("Points", {"Count": 1}), TINT, tint)
    radius = tree.random(0, beat, 0.85, 1.1) * _FLARE_RADIUS
    flash = bursts(tree, tree.store(spot, HEAT, 1.0), radius, beat, tree.vector(0, 0, 1))

    sparks, number = tree.copies(spot, _SPARKS)
    lives = tree.frame / _SPARK_FRAMES + number / _SPARKS
    life = lives - lives.floor()
    key = lives.floor() * _SPARKS + number
    way = tree.random(1, key, (-1.0, -1.0, 0.05), (1.0, 1.0, 0.7)).unit()
    way *= tree.random(2, key, 7.0, 18.0)
    sparks = tree.place(tree.store(sparks, HEAT, 1 - life), way * life**0.7)
    tail = way * (life * -0.2).max(-0.12)
    return realize(tree, tree.join([flash, streaks(tree, sparks, tail, 0.1)]))
