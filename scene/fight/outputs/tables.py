"""What sparks, flashes and lights share: their size, their colours, and the table that is drawn."""

import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ...common.animation import drive, value_of
from ...common.arrays import Triple, column, rows_mesh, triple, write_attribute
from ...common.helpers import helpers_of, hold_helpers, modifiers_for, new_helper, purpose_of
from ...common.lookup import metres_per_unit
from ...common.metadata import Role, is_volume, role_of
from ...common.nodes import GeometryTree, Value, add_modifier, set_input
from ...shields.look.meshes import swap_mesh
from ...shields.look.shaping import has_look
from ..impacts.found import Found, Impact
from .base import ObjectPool

Tint = Object | Triple
"""A colour, or the object whose colour it follows."""
SPARK_COLOUR = (1.0, 0.3, 0.04)
FLASH_SHARE = 0.4
"""Of a search's Duration, for which a flash lasts."""
_SHIELD_WIDTH = 0.6
_FIELD_RADIUS = 1.2
"""Around a person, in metres."""


def metres_of(found: Found) -> Array:
    """For each group, a metre as its effects take it: a giant's shield throws a giant's sparks."""
    metres = np.full(len(found.groups), np.inf)
    for obj, places in found.by_target().items():
        if has_look(obj) and (width := column(obj.matrix_world, 0).length):
            usual = _FIELD_RADIUS if is_volume(obj) else _SHIELD_WIDTH
            np.minimum.at(metres, found.rows["group"][places], width / usual)
    return np.where(metres < np.inf, metres, 1 / metres_per_unit())


def seeds_of(labels: Iterable[str]) -> Array:
    """For random looks. Nodes count exactly only up to 2**24, and multiply these by a few."""
    return np.array([zlib.crc32(label.encode()) % 2**20 for label in labels], np.int32)


def shot_tint(impact: Impact) -> Tint:
    return impact.projectile if role_of(impact.projectile) == Role.VOLLEY else SPARK_COLOUR


def show_table(
    stock: ObjectPool,
    name: str,
    group: NodeTree,
    table: Array,
    tints: Sequence[Tint],
    follows: Object | None = None,
    **helpers: Object,
) -> None:
    """One object draws every row of `table`, which has a `point`, in its tint.

    `helpers` are the group's further inputs.
    """
    purpose = str(purpose_of(group))
    effect = stock.effect(name, purpose, partial(bpy.data.meshes.new, name), follows)
    palette = {tint: number for number, tint in enumerate(dict.fromkeys(tints))}
    swap_mesh(effect, mesh := rows_mesh(name, table))
    mesh.name = name
    write_attribute(mesh, "tint", np.array([palette[tint] for tint in tints]))
    helpers["Colours"] = new_helper(f"Colours {name}", _palette_curve(f".{name}", list(palette)))
    hold_helpers(effect, list(helpers.values()))
    modifier: Any = (modifiers_for(effect, purpose) or [add_modifier(effect, name, group)])[0]
    modifier.node_group = group
    for title, helper in helpers.items():
        set_input(modifier, title, helper)


def colour_now(tint: Tint) -> Array:
    return np.array(tint.color if isinstance(tint, Object) else tint, float)[:3]


def palette_of(effect: Object) -> list[Triple]:
    """The colours that its table's `tint` numbers."""
    curves = [
        helper.data for helper in helpers_of(effect) if isinstance(helper.data, bpy.types.Curve)
    ]
    return [triple(point.co.xyz) for curve in curves for point in curve.splines[0].points]


def _palette_curve(name: str, tints: Sequence[Tint]) -> bpy.types.Curve:
    """A point for each colour, so that an edit or a key on a shield's needs no new search.

    Not a mesh: drivers on two of its vertices race to copy its shared positions, and leak.
    """
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    points = curve.splines.new("POLY").points
    points.add(len(tints) - 1)
    for number, tint in enumerate(tints):
        points[number].co = (*colour_now(tint), 1)
        if not isinstance(tint, Object):
            continue
        for part in range(3):
            colour = value_of(tint, f"color[{part}]")
            drive(curve, f"splines[0].points[{number}].co", part, "colour", {"colour": colour})
    return curve


def table_effect_group(name: str) -> tuple[GeometryTree, Value, Value]:
    """A group for `show_table`, the table, and each row's colour."""
    tree, table = GeometryTree.modifier_group(name)
    colours = tree.object_info(tree.input("Colours", "Object", "A point for each"))["Geometry"]
    return (
        tree,
        table,
        tree.sample(colours, tree.position, tree.attribute("tint", "INT")),
    )
