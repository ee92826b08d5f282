"""Beams. One is a tube from its origin, the hit, along +Z. Its delta scale gives the length."""

import math

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ...solvers.outlines import circle, quads_between
from ..blender.attributes import write_attribute
from ..blender.drivers import value_of
from ..blender.geometry_nodes import GeometryTree, add_modifier, drive_input
from ..model.stamps import STRENGTH, restamp
from ..model.values import Look
from .materials import beam_material, show_colour
from .shaping import add_look_fields
from .shared import shared_group

BEAM = "BEAM"
BEAM_SHARE = 0.25
"""A beam's default width, as a share of a shield's."""

_FLARE = "beam_flare"
_FLARE_RADIUS = 2.4
"""In widths."""
_SIDES = 16
TUBE_VERTICES = 2 * _SIDES
"""They come first, and the flare's after them."""


def beam_mesh() -> bpy.types.Mesh:
    ring = circle(_SIDES)
    latitudes = np.linspace(0.02, math.pi - 0.02, 9)[::-1]
    ball = [
        (ring * math.sin(angle) + (0, 0, math.cos(angle))) * _FLARE_RADIUS for angle in latitudes
    ]
    points = np.concatenate([ring / 2, ring / 2 + (0, 0, 1), *ball])
    rings = np.arange(len(points)).reshape(-1, _SIDES)
    faces = [*quads_between(rings[:2]).tolist(), *quads_between(rings[2:]).tolist()]
    mesh = bpy.data.meshes.new("Beam")
    mesh.from_pydata(points.tolist(), [], faces, shade_flat=False)
    write_attribute(mesh, _FLARE, (np.arange(len(points)) >= TUBE_VERTICES).astype(float))
    mesh.materials.append(beam_material(_FLARE))
    return mesh


def give_beam_look(beam: Object, look: Look, width: float) -> None:
    restamp(beam, beam=True)
    beam.scale, beam.lock_scale = (width, width, 1), (False, False, True)  # pyright: ignore[reportAttributeAccessIssue]
    add_look_fields(beam, look)
    modifier = add_modifier(
        beam, "Beam", shared_group(BEAM, 1, _build), {"Reach": float(look.reach)}
    )
    drive_input(beam, modifier, "Strength", STRENGTH, {STRENGTH: value_of(beam, f'["{STRENGTH}"]')})
    show_colour(beam)


def _build() -> NodeTree:
    tree, geometry = GeometryTree.modifier_group("Shield Cast Beam")
    strength = tree.input("Strength", "Float", "It thins toward 0", 1.0).min(1)
    reach = tree.input("Reach", "Float", "At this length it has missed, and has no flare")
    width, _, length = abs(tree.itself["Scale"]).xyz()
    flare = tree.attribute(_FLARE)
    geometry = tree.delete(geometry, flare * (abs(length - reach) < 1e-4 * reach))
    # The flare stays round, however long the beam is.
    depth = tree.mix(flare, 1, strength * width / length)
    shaped = tree.place(geometry, tree.position * tree.vector(strength, strength, depth))
    return tree.give(tree.switch(strength > 0, None, shaped))
