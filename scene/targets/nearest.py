"""Which volume a source uses when none is named."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.vectors import length, unit
from ..blender.arrays import matrix_now
from ..model.stamps import is_volume
from ..model.values import Source
from ..reading.characters import character_of
from ..reading.rays import RayReader
from .volume import leaders_of


def nearest_volumes(sources: Sequence[Source]) -> list[Object | None]:
    """For each source. Of several around it, the one that follows its owner or is most central."""
    depsgraph = bpy.context.evaluated_depsgraph_get()
    origins = RayReader(sources, depsgraph).read_aimed(depsgraph)[:, 0]
    owners = [source.object and character_of(source.object) for source in sources]
    volumes = [obj for obj in bpy.context.scene.objects if is_volume(obj)]
    usable = [volume for volume in volumes if volume.evaluated_get(depsgraph).is_evaluated]
    if not usable:
        return [None] * len(sources)
    gaps, strangers, distances = [], [], []
    for volume in usable:
        matrix = matrix_now(volume, depsgraph)
        offsets = origins - matrix[:3, 3]
        distance = length(offsets.T)
        height = np.abs(offsets @ unit(matrix[:3, 2]))
        across = np.sqrt(np.maximum(distance**2 - height**2, 0))
        beyond = [across - length(matrix[:3, 0]), height - length(matrix[:3, 2])]
        followed = leaders_of(volume)
        gaps.append(np.hypot(*np.maximum(beyond, 0)))
        strangers.append([owner not in followed for owner in owners])
        distances.append(distance)
    best = np.lexsort([distances, strangers, gaps], axis=0)[0]
    return [usable[index] for index in best]
