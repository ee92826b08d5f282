"""Default widths that suit a character, whatever the scale of its rig."""

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ..model.stamps import stamp_of
from ..reading.characters import bodies, character_of
from ..reading.meshes import Snapshot
from .copies import family_width


def size_on_volume(matrix: Array) -> float:
    radius, _, half_height = np.linalg.norm(matrix[:3, :3], axis=0)
    return float(min(radius, 0.6 * half_height))


def size_on(obj: Object, depsgraph: Depsgraph) -> float:
    with Snapshot(depsgraph, bodies([character_of(obj)]) or [obj]) as snapshot:
        low, high = snapshot.instances.boxes
    return 0.12 * float((high.max(axis=1) - low.min(axis=1)).max()) if low.size else 1.0


def width_of(result: Object) -> float:
    """As Size counts it: a shield's or an empty's scale, and the longest side of a model."""
    if not stamp_of(result).get("copied"):
        return abs(result.scale.x)
    return family_width(result, result.children_recursive) or abs(result.scale.x)
