"""Sparks: streaks that leave each impact, slow, fall and cool. They depend on the frame alone."""

import numpy as np
from bpy.types import NodeTree

from ....solvers.vectors import dot, unit
from ...common.helpers import ensure_node_group
from ...common.lookup import frames_per_second
from ...common.nodes import VECTOR, Value
from ...shields.look.bursts import HEAT, TINT, streaks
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
            stock, "Sparks", ensure_node_group(self.PURPOSE, 2, _build), sprays[amounts > 0], tints
        )


def _build() -> NodeTree:
    tree, sprays, tint = table_effect_group("Shield Cast Sparks")
    normal, glance, pull = (tree.attribute(name, VECTOR) for name in ("normal", "glance", "pull"))
    age = (tree.frame - tree.attribute("frame")) / tree.attribute("second")
    sparks, number = tree.copies(
        tree.delete(sprays, (age < 0) + (age > _LONGEST)), tree.attribute("amount")
    )
    sparks = tree.store(sparks, "key", tree.attribute("first") + number, "INT")
    key = tree.attribute("key", "INT")

    scatter = tree.random(0, key, (-1.0,) * 3, (1.0,) * 3)
    # They skim the surface, onward if the shot came at a slant, and none goes through it.
    way = (
        glance * 1.5
        + scatter
        + normal * (0.15 + 0.8 * abs(scatter.dot(normal)) - scatter.dot(normal))
    )
    velocity = way.unit() * tree.attribute("speed") * tree.random(1, key, 0.22, 1.0)
    heat = 1 - age / (_SHORTEST + (_LONGEST - _SHORTEST) * tree.random(2, key) ** 2)

    def flown(time: Value) -> Value:
        slowed = (1 - tree.math("EXPONENT", time * -_DRAG)) / _DRAG
        return velocity * slowed + pull * ((time - slowed) / _DRAG)

    # The head is a little ahead, so that they are seen on the frame of the hit.
    head = flown(age + _EXPOSURE / 2)
    sparks = tree.store(tree.delete(sparks, heat < 0), HEAT, heat)
    # As an ember does, a spark starts paler than its shot, and deepens as it cools.
    tint = tree.vector(*(part ** (1 - 0.5 * heat) for part in tint.xyz()))
    sparks = tree.store(sparks, TINT, tint, VECTOR)
    width = tree.attribute("width") * (0.35 + 0.65 * heat) * tree.random(3, key, 0.6, 1.2)
    tail = flown((age - _EXPOSURE / 2).max(0)) - head
    return tree.give(streaks(tree, tree.place(sparks, tree.position + head), tail, width))
