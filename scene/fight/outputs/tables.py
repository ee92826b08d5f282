"""What sparks, flashes, shards and lights share: their scale, their colours, and their tables.

A table is a mesh with a loose vertex for each row, which a modifier draws as the frames pass.
"""

import zlib
from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import bpy
import numpy as np
from bpy.types import NodeTree, Object

from ....solvers.checks import Array
from ...common.animation import drive, make_property_input
from ...common.arrays import (
    Triple,
    as_triple,
    build_table_from_rows,
    write_attribute,
)
from ...common.helpers import find_modifiers, get_helpers, get_purpose, hold_helpers, new_helper
from ...common.lookup import get_metres_per_unit
from ...common.metadata import Role, get_role, is_volume
from ...common.modifiers import add_modifier, set_input
from ...common.nodes import GeometryTree, Value
from ...shields.look.meshes import swap_mesh
from ...shields.look.node_savings import remove_attributes
from ...shields.look.shaping import has_look
from ..impacts.found import Found, Impact
from .base import ObjectPool

Tint = Object | Triple
"""A colour, or the object whose colour it follows."""
SPARK_COLOUR = (1.0, 0.3, 0.04)
FLASH_SHARE = 0.4
"""The share of a search's Duration for which a flash lasts."""
_USUAL_SHIELD_WIDTH = 0.6
_USUAL_FIELD_RADIUS = 1.2
"""Both are for a person, in metres."""


def measure_effect_scales(found: Found) -> Array:
    """Return for each group the scene units that its effects take as one metre.

    It goes by the smallest shield that the group strikes: a giant's shield throws a giant's sparks.
    """
    metres = np.full(len(found.groups), np.inf)
    for target, indices in found.group_by_target().items():
        if has_look(target):
            usual_width = _USUAL_FIELD_RADIUS if is_volume(target) else _USUAL_SHIELD_WIDTH
            widths = measure_struck_widths(found.rows[indices])
            widths[widths == 0] = np.inf
            np.minimum.at(metres, found.rows["group"][indices], widths / usual_width)
    return np.where(metres < np.inf, metres, 1 / get_metres_per_unit())


def measure_struck_widths(impacts: Array) -> Array:
    """Return the (N,) X scale of the target of each impact row, at the moment of its hit."""
    return np.linalg.norm(impacts["matrix"][:, :3, 0], axis=1)


def hash_labels(labels: Iterable[str]) -> Array:
    """Return a random seed for each label.

    They stay below 2**20, as nodes count exactly only up to 2**24 and multiply these by a few.
    """
    return np.array([zlib.crc32(label.encode()) % 2**20 for label in labels], np.int32)


def find_shot_tint(impact: Impact) -> Tint:
    """Return the volley that fired the shot, or for any other shot the colour of sparks."""
    return impact.projectile if get_role(impact.projectile) == Role.VOLLEY else SPARK_COLOUR


def show_table(
    pool: ObjectPool,
    name: str,
    group: NodeTree,
    table: Array,
    tints: Sequence[Tint],
    follows: Object | None = None,
    **helpers: Object,
) -> None:
    """Have one object draw every row of `table` with the nodes in `group`.

    The (N,) rows have a `point` in the world, and one of `tints` each. `follows` is the object that
    the effect belongs to, and `helpers` are the group's further inputs.
    """
    purpose = str(get_purpose(group))
    effect = pool.ensure_effect(name, purpose, partial(bpy.data.meshes.new, name), follows)
    mesh = build_table_from_rows(name, table)
    swap_mesh(effect, mesh)
    # The old mesh had the name until now.
    mesh.name = name

    palette = {tint: number for number, tint in enumerate(dict.fromkeys(tints))}
    write_attribute(mesh, "tint", np.array([palette[tint] for tint in tints]))
    palette_curve = _build_palette_curve(f".{name}", list(palette))
    helpers["Colours"] = new_helper(f"Colours {name}", palette_curve)
    hold_helpers(effect, list(helpers.values()))

    modifiers = find_modifiers(effect, purpose)
    modifier: Any = modifiers[0] if modifiers else add_modifier(effect, name, group)
    # One from an older file may have an earlier edition.
    modifier.node_group = group
    for input_name, helper in helpers.items():
        set_input(modifier, input_name, helper)


def read_tint_colour(tint: Tint) -> Array:
    """Return the (3,) colour that a tint has on the current frame."""
    return np.array(tint.color if isinstance(tint, Object) else tint, float)[:3]


def read_palette(effect: Object) -> list[Triple]:
    """Return the colours that the `tint` column of an effect's table numbers."""
    colours = []
    for helper in get_helpers(effect):
        if isinstance(helper.data, bpy.types.Curve):
            colours += [as_triple(point.co.xyz) for point in helper.data.splines[0].points]
    return colours


def _build_palette_curve(name: str, tints: Sequence[Tint]) -> bpy.types.Curve:
    """Return a curve whose points are colours, with drivers on those that follow an object.

    An edit or a key on a shield's colour then needs no new search. It is not a mesh, as drivers on
    two of a mesh's vertices race to copy its shared positions, and leak.
    """
    curve = bpy.data.curves.new(name, "CURVE")
    curve.dimensions = "3D"
    points = curve.splines.new("POLY").points
    points.add(len(tints) - 1)
    for number, tint in enumerate(tints):
        points[number].co = (*read_tint_colour(tint), 1)
        if not isinstance(tint, Object):
            continue
        for channel in range(3):
            colour = make_property_input(tint, f"color[{channel}]")
            drive(curve, f"splines[0].points[{number}].co", channel, "colour", {"colour": colour})
    return curve


def start_table_group(name: str) -> tuple[GeometryTree, Value, Value]:
    """Start a node group for `show_table`. Return it, its table, and a field of rows' colours."""
    tree, table = GeometryTree.start_modifier_group(name)
    palette = tree.object_info(tree.input("Colours", "Object", "A point for each"))["Geometry"]
    tint = tree.sample(palette, tree.position, tree.attribute("tint", "INT"))
    return tree, table, tint


def remove_columns(tree: GeometryTree, table: Value, row: np.dtype) -> Value:
    """Remove the columns that `show_table` wrote for rows of this type, and keep the points."""
    names = [name for name in row.names or () if name != "point"]
    return remove_attributes(tree, table, [*names, "tint"])
