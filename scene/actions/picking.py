"""What a line of sight points at."""

from collections.abc import Iterable

import bpy
from bpy.types import Object

from ...solvers.checks import Array
from ...solvers.vectors import length
from ..blender.arrays import triple
from ..model.choices import Surface
from ..model.stamps import is_volume
from ..model.values import Source
from ..targets.base import Pick
from ..targets.kinds import by_kind


def pick(
    origin: Array, direction: Array, visible: Iterable[Object], *, surface: str, smooth: bool
) -> Pick | None:
    """The nearest target. A volume is drawn as wire, so it yields to a mesh that it holds."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    sight = Source(origin=triple(origin), direction=triple(direction))
    picks: list[Pick] = []
    for kind, objects in by_kind(list(visible)).items():
        if surface in {Surface.AUTO, kind.SURFACE}:
            picks += kind.picks(sight, objects, smooth, depsgraph)
    solid = [found.pose.location[0] for found in picks if not is_volume(found.object)]

    def is_in_view(found: Pick) -> bool:
        return not any(found.target.encloses(point, depsgraph) for point in solid)

    def distance(found: Pick) -> float:
        return float(length(found.pose.location[0] - origin))

    return min(filter(is_in_view, picks), key=distance, default=None)
