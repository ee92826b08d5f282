"""Draws sparks: streaks that leave each impact, slow, fall and cool. An arrow throws chips instead.

They depend on the frame alone, so nothing is simulated.
"""

import math

import numpy as np
from bpy.types import NodeTree

from ....solvers.look.hits import compute_spray
from ...common.helpers import ensure_node_group
from ...common.lookup import get_frame_rate
from ...common.nodes import VECTOR, GeometryTree, Value
from ...shields.look.bursts import HEAT, TINT, instance_streaks, realize_glints
from ...shields.look.node_savings import capture_fields, scale_vector
from ..impacts.found import Found
from ..impacts.settings import BODY
from ..projectiles.base import get_gravity
from ..volley.arrow_shape import WOOD_COLOUR, ensure_matte_material
from .base import ObjectPool, Output
from .tables import (
    find_shot_tint,
    hash_labels,
    measure_effect_scales,
    remove_columns,
    show_table,
    start_table_group,
)

_SPRAY = np.dtype(
    [
        ("point", float, 3),
        ("normal", float, 3),
        ("glance", float, 3),  # The shot's direction along the surface.
        ("pull", float, 3),  # Gravity, in units a second squared.
        ("frame", float),
        ("speed", float),  # In units a second.
        ("second", float),  # The frames in a second.
        ("width", float),
        ("amount", int),
        ("first", int),  # The random seed of its first spark.
    ]
)
"""The sparks of one impact, in the world's space."""
_DRAG = 4.5
"""The rate at which a spark slows, for each second."""
_SHORTEST_LIFE = 0.16
_LONGEST_LIFE = 0.8
"""Both are in seconds."""
_EXPOSURE = 0.04
"""How many seconds of a spark's path are seen at once."""
_SPARKS_TO_A_CHIP = 8
_CHIP_LIFE = 0.5
"""The longest, in seconds."""
_CHIP_SIZE = (0.5, 0.2, 1.4)
"""The half sizes of the largest chip, in the shot's radii."""
_CHIP_SPEED = 180
"""In the shot's radii a second."""


class Sparks(Output):
    """One object that draws the sparks of all impacts, and one for the chips."""

    PURPOSE = "SPARKS"
    CHIPS = "CHIPS"

    def write(self, found: Found, pool: ObjectPool) -> None:
        """Write a row for each impact whose settings ask for sparks."""
        amounts = found.read_setting("sparks")
        if not amounts.any():
            return
        impacts = found.rows
        metres = measure_effect_scales(found)[impacts["group"]]
        hardness, glances = compute_spray(impacts, metres, get_frame_rate())
        sprays = np.zeros(len(impacts), _SPRAY)
        sprays["point"] = impacts["point"]
        sprays["normal"] = impacts["normal"]
        sprays["frame"] = impacts["time"]
        sprays["glance"] = glances
        sprays["second"] = get_frame_rate()
        sprays["width"] = 0.005 * metres
        sprays["pull"] = get_gravity() * get_frame_rate() ** 2
        sprays["speed"] = 9 * metres * hardness**0.5
        sprays["amount"] = np.ceil(amounts * hardness)
        sprays["first"] = hash_labels(found.labels) * 8

        are_arrows = np.array([group.has_arrows for group in found.groups])[impacts["group"]]
        indices = np.flatnonzero(amounts * ~are_arrows)
        if len(indices):
            tints = [found.colours[row] or find_shot_tint(found.impacts[row]) for row in indices]
            group = ensure_node_group(self.PURPOSE, 4, _build_sparks_group)
            show_table(pool, "Sparks", group, sprays[indices], tints)

        indices = [
            row for row in np.flatnonzero(amounts * are_arrows) if found.impacts[row].kind != BODY
        ]
        if indices:
            chips = sprays[indices]
            chips["width"] = impacts["size"][indices]
            chips["speed"] = _CHIP_SPEED * chips["width"]
            chips["amount"] = np.ceil(chips["amount"] / _SPARKS_TO_A_CHIP)
            group = ensure_node_group(self.CHIPS, 1, _build_chips_group)
            show_table(pool, "Chips", group, chips, [WOOD_COLOUR] * len(chips))


def _throw_particles(
    tree: GeometryTree, sprays: Value, seconds: float
) -> tuple[Value, Value, Value, Value]:
    """Add nodes that make a point for each particle of the sprays that are up to `seconds` old.

    Return those sprays, the points, and fields of their random keys and their ages in seconds.
    """
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("second")
    sprays = tree.delete(sprays, (age < 0) + (age > seconds))
    particles, number = tree.duplicate_points(sprays, tree.attribute("amount"))
    return sprays, particles, tree.attribute("first") + number, age


def _build_chips_group() -> NodeTree:
    tree, sprays, _ = start_table_group("Shield Cast Chips")
    _, chips, key, age = _throw_particles(tree, sprays, _CHIP_LIFE)
    location, _ = _add_flight(tree, _add_launch_velocity(tree, key), age)
    life = age / tree.random(2, key, _CHIP_LIFE / 2, _CHIP_LIFE)
    size = tree.attribute("width") * tree.random(3, key, 0.5, 1.0) * (1 - life**4).max(0)
    # They are already tumbling on the frame of the hit.
    rotation = scale_vector(tree.random(4, key, (-25.0,) * 3, (25.0,) * 3), age + 1)

    chips, (location, size, rotation) = capture_fields(tree, chips, [location, size, rotation])
    chips = tree.place(remove_columns(tree, chips, _SPRAY), location)
    splinter = tree.step("MeshUVSphere", {"Segments": 3, "Rings": 2})
    splinter = tree.place(splinter, tree.position * _CHIP_SIZE)
    material = ensure_matte_material("CHIP", "Chip", WOOD_COLOUR)
    inputs = {
        "Points": chips,
        "Instance": tree.set_material(splinter, material),
        "Rotation": rotation,
        "Scale": size,
    }
    return tree.finish_geometry(realize_glints(tree, tree.step("InstanceOnPoints", inputs)))


def _build_sparks_group() -> NodeTree:
    tree, sprays, tint = start_table_group("Shield Cast Sparks")
    sprays, sparks, key, age = _throw_particles(tree, sprays, _LONGEST_LIFE)

    lifetime = _SHORTEST_LIFE + (_LONGEST_LIFE - _SHORTEST_LIFE) * tree.random(2, key) ** 2
    heat = 1 - age / lifetime
    head, tail = _add_flight(tree, _add_launch_velocity(tree, key), age)
    width = tree.attribute("width") * (0.35 + 0.65 * heat) * tree.random(3, key, 0.6, 1.2)
    # As an ember does, a spark starts paler than its shot, and deepens as it cools.
    paling = 1 - 0.5 * heat
    red, green, blue = tint.xyz()
    tint = tree.vector(red**paling, green**paling, blue**paling)

    fields = [heat, head, tail, width, tint]
    sparks, (heat, head, tail, width, tint) = capture_fields(tree, sparks, fields)
    sparks = remove_columns(tree, sparks, _SPRAY)
    sparks = tree.store(sparks, HEAT, heat)
    sparks = tree.store(sparks, TINT, tint, VECTOR)
    sparks = tree.place(sparks, head)
    streaks = instance_streaks(tree, sparks, tail, width, hidden=heat < 0)
    streaks = tree.switch(tree.count(sprays), None, streaks)
    return tree.finish_geometry(realize_glints(tree, streaks))


def _add_launch_velocity(tree: GeometryTree, key: Value) -> Value:
    """Return a field with the velocity at which each spark leaves, in scene units a second."""
    normal = tree.attribute("normal", VECTOR)
    scatter = tree.random(0, key, (-1.0,) * 3, (1.0,) * 3)
    # They skim the surface, onward if the shot came at a slant, and none goes through it.
    rise = scatter.dot(normal)
    lift = scale_vector(normal, 0.15 + 0.8 * abs(rise) - rise)
    direction = (tree.attribute("glance", VECTOR) * 1.5 + scatter + lift).unit()
    return scale_vector(direction, tree.attribute("speed") * tree.random(1, key, 0.22, 1.0))


def _add_flight(tree: GeometryTree, velocity: Value, age: Value) -> tuple[Value, Value]:
    """Return fields with the position of each streak's head, and the vector to its tail."""
    terminal_velocity = tree.attribute("pull", VECTOR) / _DRAG
    # How far the launch takes a spark in the end, beyond a steady fall.
    throw = (velocity - terminal_velocity) / _DRAG

    def add_travel(seconds: Value) -> Value:
        spent = 1 - tree.math("POWER", math.exp(-_DRAG), seconds)
        return scale_vector(throw, spent) + scale_vector(terminal_velocity, seconds)

    # The head is a little ahead, so that they are seen on the frame of the hit.
    head = add_travel(age + _EXPOSURE / 2)
    tail = add_travel((age - _EXPOSURE / 2).max(0))
    return tree.position + head, tail - head
