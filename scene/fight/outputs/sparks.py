"""Sparks: streaks that leave each impact, slow, fall and cool. They depend on the frame alone."""

import math

import numpy as np
from bpy.types import NodeTree

from ....solvers.vectors import dot, unit
from ...common.helpers import ensure_node_group
from ...common.lookup import frames_per_second
from ...common.nodes import VECTOR, GeometryTree, Value
from ...shields.look.bursts import HEAT, TINT, realize, streaks
from ...shields.look.node_savings import capture_fields, scale_vector
from ..impacts.found import Found
from ..projectiles.base import gravity
from .base import ObjectPool, Output
from .tables import metres_of, seeds_of, shot_tint, show_table, table_effect_group

_SPRAY = np.dtype(
    [
        *((name, float, 3) for name in ("point", "normal", "glance", "pull")),
        *((name, float) for name in ("frame", "speed", "second", "width")),
        *((name, int) for name in ("amount", "first")),
    ]
)
"""Those of one impact. Speeds are for each second, and `first` numbers its first spark."""
_DRAG = 4.5
"""For each second."""
_SHORTEST, _LONGEST, _EXPOSURE = 0.16, 0.8, 0.04
"""In seconds: a spark's life, and how much of its path is seen at once."""


class Sparks(Output):
    PURPOSE = "SPARKS"

    def write(self, found: Found, stock: ObjectPool) -> None:
        amounts = found.setting("sparks")
        if not amounts.any():
            return
        rows = found.rows
        metres = metres_of(found)[rows["group"]]
        velocity = (rows["velocity"] - rows["target_velocity"]).T
        normal = rows["normal"].T
        speeds = np.abs(dot(velocity, normal)) * frames_per_second() / metres
        # About 1 for a volley's shot that lands square on.
        hardness = np.clip(np.sqrt(speeds / 20 * (0.9 + 6 * rows["size"] / metres)), 0.2, 2.5)
        way = unit(velocity)
        sprays = np.zeros(len(rows), _SPRAY)
        sprays["point"] = rows["point"]
        sprays["normal"] = rows["normal"]
        sprays["frame"] = rows["time"]
        sprays["glance"] = (way - normal * dot(way, normal)).T
        sprays["second"] = frames_per_second()
        sprays["width"] = 0.005 * metres
        sprays["pull"] = gravity() * frames_per_second() ** 2
        sprays["speed"] = 9 * metres * hardness**0.5
        sprays["amount"] = np.ceil(amounts * hardness)
        sprays["first"] = seeds_of(found.labels) * 8
        tints = [
            found.colours[at] or shot_tint(found.impacts[at]) for at in np.flatnonzero(amounts)
        ]
        show_table(
            stock, "Sparks", ensure_node_group(self.PURPOSE, 3, _build), sprays[amounts > 0], tints
        )


def _build() -> NodeTree:
    tree, sprays, tint = table_effect_group("Shield Cast Sparks")
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("second")
    sprays = tree.delete(sprays, (age < 0) + (age > _LONGEST))
    sparks, number = tree.copies(sprays, tree.attribute("amount"))
    key = tree.attribute("first") + number

    heat = 1 - age / (_SHORTEST + (_LONGEST - _SHORTEST) * tree.random(2, key) ** 2)
    head, tail = _add_flight(tree, _add_launch_velocity(tree, key), age)
    width = tree.attribute("width") * (0.35 + 0.65 * heat) * tree.random(3, key, 0.6, 1.2)
    # As an ember does, a spark starts paler than its shot, and deepens as it cools.
    paling = 1 - 0.5 * heat
    red, green, blue = tint.xyz()
    tint = tree.vector(red**paling, green**paling, blue**paling)

    fields = [heat, head, tail, width, tint]
    sparks, (heat, head, tail, width, tint) = capture_fields(tree, sparks, fields)
    sparks = tree.store(sparks, HEAT, heat)
    sparks = tree.store(sparks, TINT, tint, VECTOR)
    sparks = tree.place(sparks, head)
    return tree.give(realize(tree, streaks(tree, sparks, tail, width, hidden=heat < 0)))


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
