"""Which volume a source uses when none is named."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Object

from ...solvers.vectors import length, unit
from ..blender.arrays import matrix_now
from ..model.choices import VolumeToUse
from ..model.stamps import is_volume, role_of
from ..model.values import Source
from ..reading.characters import character_of
from ..reading.rays import RayReader
from .kinds import volume_kind
from .owners import is_anothers, leaders_of


def nearest_volumes(sources: Sequence[Source], kind: str = VolumeToUse.AUTO) -> list[Object | None]:
    """For each source. Of several around it, the one that follows its owner or is most central.

    A character never gets the volume of another.
    """
    depsgraph = bpy.context.evaluated_depsgraph_get()
    origins = RayReader(sources, depsgraph).read_aimed(depsgraph)[:, 0]
    owners = [source.object and character_of(source.object) for source in sources]
    volumes = [obj for obj in bpy.context.scene.objects if is_volume(obj)]
    volumes = [volume for volume in volumes if kind in {VolumeToUse.AUTO, role_of(volume)}]
    usable = [volume for volume in volumes if volume.evaluated_get(depsgraph).is_evaluated]
    if not usable:
        return [None] * len(sources)
    gaps, strangers, distances = [], [], []
    for volume in usable:
        matrix = matrix_now(volume, depsgraph)
        offsets = origins - matrix[:3, 3]
        distance = length(offsets.T)
        half_sizes = length(matrix[:3, :3])
        outside, _ = (
            volume_kind(volume)(volume)
            .solid(depsgraph)
            .nearest((offsets @ unit(matrix[:3, :3])).T, np.maximum(half_sizes, 1e-30))
        )
        followed = leaders_of(volume)
        taken = {owner: is_anothers(volume, owner) for owner in set(owners)}
        gap = np.maximum(outside, 0)
        gaps.append(np.where([taken[owner] for owner in owners], np.inf, gap))
        strangers.append([owner not in followed for owner in owners])
        distances.append(distance)
    best = np.lexsort([distances, strangers, gaps], axis=0)[0]
    free = np.isfinite(np.min(gaps, axis=0))
    return [usable[index] if found else None for index, found in zip(best, free, strict=True)]
