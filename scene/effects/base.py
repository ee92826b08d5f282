"""What sparks, flashes and lights share: their size, their colours, and their object."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, ClassVar

import bpy
import numpy as np
from bpy.app.translations import pgettext_rpt as rpt_
from bpy.types import Curve, NodeTree, Object

from ...solvers.checks import Array
from ...solvers.vectors import dot
from ..blender.animation import drive, value_of
from ..blender.arrays import Triple, column, table_mesh
from ..blender.data import lock_in_place, set_until
from ..blender.lookup import frames_per_second
from ..blender.nodes import GeometryTree, Value, add_modifier
from ..core.choices import MOST_FLARES
from ..core.helpers import hold_helpers, new_helper, purpose_of
from ..core.stamps import Role, is_volume, objects_with, role_of, stamp
from ..core.values import COLOUR, Look, Outcome
from ..impacts.found import Found, Impact
from ..impacts.recipe import Search
from ..impacts.records import search_name
from ..look.shaping import has_look
from ..shields.objects import put_in_scene, remove_made
from ..shots.gather import shot_objects

Tint = Object | Triple
"""A colour, or the object whose colour it follows."""

SPARK_COLOUR = (1.0, 0.3, 0.04)
FLASH_SHARE = 0.4
"""Of a search's Duration, for which a flash lasts."""
_SHIELD_WIDTH, _FIELD_RADIUS = 0.6, 1.2
"""Around a person, in metres."""


def metre_of(found: Found) -> float:
    """A metre, as the effects take it: a giant's shield throws a giant's sparks."""
    sizes = [
        column(obj.matrix_world, 0).length / (_FIELD_RADIUS if is_volume(obj) else _SHIELD_WIDTH)
        for obj in dict.fromkeys(impact.target for impact in found.impacts)
        if has_look(obj)
    ]
    return min(filter(None, sizes), default=1 / bpy.context.scene.unit_settings.scale_length)


def hardness_of(found: Found) -> Array:
    """For each impact; about 1 for a volley's shot that lands square on."""
    rows = found.rows
    metre = metre_of(found)
    closing = dot((rows["target_velocity"] - rows["velocity"]).T, rows["normal"].T)
    speed = np.abs(closing) * frames_per_second() / metre
    return np.clip((speed / 20) ** 0.5 * (0.9 + 6 * rows["size"] / metre) ** 0.5, 0.2, 2.5)


def room_for(found: Found) -> Array:
    """A share of a flash's area and glow: those that crowd one target would burn it to white."""
    rows = found.rows
    frames = found.search.duration * FLASH_SHARE
    crowds = np.ones(len(rows))
    for part in np.unique(rows["part"]):
        own = rows["part"] == part
        times = rows["time"][own]
        crowds[own] = times.searchsorted(times + frames) - times.searchsorted(times - frames)
    return 1 / np.clip(crowds - 2, 1, 16)


def shot_tint(shot: Object) -> Tint:
    return shot if role_of(shot) == Role.VOLLEY else SPARK_COLOUR


def flash_tint(look: Look, impact: Impact) -> Tint:
    if math.dist(look.colour, COLOUR) > 1e-6:
        return look.colour
    return impact.target if has_look(impact.target) else shot_tint(impact.projectile)


def colour_now(tint: Tint) -> Array:
    return np.array(tint.color if isinstance(tint, Object) else tint, float)[:3]


def volleys_in(found: Found) -> list[Object]:
    return objects_with(Role.VOLLEY, shot_objects(found.search.projectiles))


def add_effect(name: str, search: str, purpose: str, data: Any) -> Object:
    effect = bpy.data.objects.new(name, data)
    stamp(effect, Role.EFFECT, search=search, purpose=purpose)
    lock_in_place(effect)
    put_in_scene([effect], Role.EFFECT)
    return effect


def add_table_effect(
    name: str, search: str, group: NodeTree, table: Array, tints: Sequence[Tint]
) -> Object:
    """One object that draws every row of `table`, which has a `point`, in its tint."""
    palette = {tint: number for number, tint in enumerate(dict.fromkeys(tints))}
    columns = {name: table[name] for name in table.dtype.names or () if name != "point"}
    columns["tint"] = np.array([palette[tint] for tint in tints])
    effect = add_effect(
        name, search, str(purpose_of(group)), table_mesh(name, table["point"], columns)
    )
    effect.visible_shadow = False
    helper = new_helper(f"Colours {name}", _palette_curve(f".{name}", list(palette)))
    hold_helpers(effect, [helper])
    add_modifier(effect, name, group, {"Colours": helper})
    return effect


def _palette_curve(name: str, tints: Sequence[Tint]) -> Curve:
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
    """A group for `add_table_effect`, the table, and each row's colour."""
    tree, table = GeometryTree.modifier_group(name)
    colours = tree.object_info(tree.input("Colours", "Object", "A point for each"))["Geometry"]
    return (
        tree,
        table,
        tree.sample(colours, tree.position, tree.attribute("tint", "INT"), "FLOAT_VECTOR"),
    )


class Output(ABC):
    def trail(self, search: Search) -> float:
        """For how many frames it needs each struck spot followed."""
        return 0

    @abstractmethod
    def write(self, found: Found) -> Outcome | None: ...

    @abstractmethod
    def clear(self, name: str) -> None:
        """Take back what it wrote for the search of this name."""

    def suspend(self, undo: ExitStack) -> None:
        """Keep what it wrote from being read by a search, until `undo` closes."""

    def exported(self) -> list[Object]:
        """What it adds to an export of the scene's clip."""
        return []

    def losses(self, exported: list[Object]) -> list[str]:
        """What of it an export cannot carry."""
        return []


class EffectOutput(Output):
    """One whose objects only show the impacts, and stay behind in an export."""

    PURPOSE: ClassVar[str]
    LOSS: ClassVar[str]

    def made(self) -> list[Object]:
        return [
            obj
            for obj in objects_with(Role.EFFECT, editable_objects())
            if purpose_of(obj) == self.PURPOSE
        ]

    def clear(self, name: str) -> None:
        remove_made(
            [obj for obj in self.made() if search_name(obj) == name and not obj.override_library]
        )

    def suspend(self, undo: ExitStack) -> None:
        for modifier in (modifier for obj in self.made() for modifier in obj.modifiers):
            set_until(undo, modifier, "show_viewport", False)

    def losses(self, exported: list[Object]) -> list[str]:
        return [rpt_(self.LOSS)] if self.made() else []


def editable_objects() -> list[Object]:
    return [obj for obj in bpy.context.scene.objects if not obj.library]


def made_by(name: str, role: Role) -> list[Object]:
    return [obj for obj in objects_with(role, editable_objects()) if search_name(obj) == name]


def warning(text: str) -> Outcome:
    return Outcome((), "", (text,))


def too_many(found: Found) -> Outcome | None:
    """For an output that takes a datablock for each impact."""
    if len(found.impacts) <= MOST_FLARES:
        return None
    text = rpt_(
        "With over {:,} impacts, none gets an object or a marker: "
        "the list, the flashes and the ripples have them all"
    )
    return warning(text.format(MOST_FLARES))
