"""Draws sparks: streaks that leave each impact, slow, fall and cool.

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
from ..projectiles.base import get_gravity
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


class Sparks(Output):
    """One object that draws the sparks of all impacts."""

    PURPOSE = "SPARKS"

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

        indices = np.flatnonzero(amounts)
        tints = [found.colours[index] or find_shot_tint(found.impacts[index]) for index in indices]
        group = ensure_node_group(self.PURPOSE, 4, _build_sparks_group)
        show_table(pool, "Sparks", group, sprays[indices], tints)


def _build_sparks_group() -> NodeTree:
    tree, sprays, tint = start_table_group("Shield Cast Sparks")
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("second")
    sprays = tree.delete(sprays, (age < 0) + (age > _LONGEST_LIFE))
    sparks, number = tree.duplicate_points(sprays, tree.attribute("amount"))
    key = tree.attribute("first") + number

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
