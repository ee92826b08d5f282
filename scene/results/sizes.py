"""Default widths that suit a character, whatever the scale of its rig."""

import numpy as np
from bpy.types import Depsgraph, Object

from ...solvers.checks import Array
from ..reading.characters import bodies, character_of
from ..reading.meshes import Snapshot


def size_on_volume(matrix: Array) -> float:
    radius, _, half_height = np.linalg.norm(matrix[:3, :3], axis=0)
    return float(min(radius, 0.6 * half_height))


def size_on(obj: Object, depsgraph: Depsgraph) -> float:
    with Snapshot(depsgraph, bodies([character_of(obj)]) or [obj]) as snapshot:
        low, high = snapshot.instances.boxes
    return 0.12 * float((high.max(axis=1) - low.min(axis=1)).max()) if low.size else 1.0
