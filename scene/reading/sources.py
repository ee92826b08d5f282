"""Gathering sources from the selection, the cursor and vertex groups."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import require_number, require_whole
from ..blender.arrays import column, triple
from ..blender.compat import is_bone_selected
from ..blender.lookup import by_name, evaluated
from ..model.choices import AXES, Aim
from ..model.limits import require_few_enough
from ..model.values import Source, as_sources
from .meshes import Snapshot


def selected_bones(rig: Any) -> list[str]:
    if rig.mode == "EDIT":
        return [bone.name for bone in rig.data.edit_bones if bone.select and not bone.hide]
    return [bone.name for bone in rig.pose.bones if is_bone_selected(bone) and _is_shown(bone.bone)]


def _is_shown(bone: Any) -> bool:
    return not bone.collections or any(group.is_visible_effectively for group in bone.collections)


def cursor_source(aim: str = Aim.AUTO) -> Source:
    """The 3D cursor as it is now. The ray stays there when the cursor moves on."""
    matrix = bpy.context.scene.cursor.matrix
    index, sign = AXES.get(aim, AXES[Aim.Z])
    direction = column(matrix, index) * sign
    return Source(aim=aim, origin=triple(matrix.translation), direction=triple(direction))


def vertex_sources(obj: Object, group: str, aim: str = Aim.AUTO) -> list[Source]:
    """A source for each vertex of the evaluated mesh that has weight in `group`."""
    return first_vertex_sources(obj, group, aim, None)


def first_vertex_sources(obj: Object, group: str, aim: str, most: int | None) -> list[Source]:
    depsgraph = bpy.context.evaluated_depsgraph_get()
    index = by_name(evaluated(obj, depsgraph).vertex_groups, group, n_("vertex group")).index
    with Snapshot(depsgraph, [obj], loose=True) as snapshot:
        weighted = (
            vertex.index
            for data in snapshot.data[:1]
            for vertex in data.vertices
            if any(entry.group == index and entry.weight > 0 for entry in vertex.groups)
        )
        members = list(islice(weighted, most))
    if not members:
        raise ShieldCastError(
            n_('The vertex group "{}" is empty: assign some vertices to it'), group
        )
    require_few_enough(len(members))
    return [Source(obj, aim=aim, vertex=vertex) for vertex in members]


def fan(sources: Source | Iterable[Source], count: int, spread: float) -> list[Source]:
    """`count` rays for each source, across `spread` radians. A full turn makes an even ring."""
    return first_of_fan(as_sources(sources), count, spread, None)


def first_of_fan(
    sources: list[Source], count: int, spread: float, most: int | None
) -> list[Source]:
    require_whole("count", count, at_least=1)
    require_number("spread", spread, at_least=0)
    require_few_enough(count * len(sources))
    if count == 1:
        return sources[:most]
    if spread > math.tau - 1e-4:
        turns = np.arange(count) * math.tau / count
    else:
        turns = np.linspace(-spread / 2, spread / 2, int(count))
    rays = (replace(source, turn=source.turn + turn) for source in sources for turn in turns)
    return list(islice(rays, most))
