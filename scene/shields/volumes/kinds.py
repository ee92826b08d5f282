"""The table of target kinds, and finding the kind of an object or of a stored target."""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.vectors import length, unit
from ....solvers.volumes.solids import Solid
from ...common.arrays import read_world_matrix
from ...common.choices import Volume, VolumeToUse
from ...common.formats import Entries
from ...common.metadata import is_volume, kind_named, role_of
from ...common.values import Source
from ...common.visibility import character_of
from ...rigs.sources import RayReader
from ..mesh_target import MeshTarget
from ..target import Target
from .base import VolumeTarget
from .cylinder import CylinderTarget
from .hull import HullTarget
from .sphere import EllipsoidTarget, SphereTarget
from .traits import is_anothers, leaders_of

VOLUMES: tuple[type[VolumeTarget], ...] = (
    CylinderTarget,
    SphereTarget,
    EllipsoidTarget,
    HullTarget,
)
KINDS: tuple[type[Target], ...] = (MeshTarget, *VOLUMES)


def kind_of(obj: Object) -> type[Target]:
    return next(kind for kind in KINDS if kind.claims(obj))


def by_kind(objects: Sequence[Object]) -> dict[type[Target], list[Object]]:
    """The objects that each kind claims, for the kinds that claim any."""
    claimed = {kind: list(filter(kind.claims, objects)) for kind in KINDS}
    return {kind: group for kind, group in claimed.items() if group}


def volume_kind(obj: Object) -> type[VolumeTarget]:
    for kind in VOLUMES:
        if kind.claims(obj):
            return kind
    raise ShieldCastError(
        n_('"{}" is not a Shield Cast cylinder or other volume: add one in the Volume panel'),
        obj.name,
    )


def target_on(volume: Object) -> VolumeTarget:
    return volume_kind(volume)(volume)


def volume_kind_named(name: str) -> type[VolumeTarget]:
    return kind_named({"kind": Volume.named(name, "volume")}, VOLUMES)


def restore_target(entries: Entries) -> Target:
    inner = {
        name: restore_target(entry)
        for name, entry in entries.items()
        if isinstance(entry, dict) and "kind" in entry
    }
    return kind_named(entries, KINDS).restored(entries, **inner)


def solid_of(volume: Object, depsgraph: Depsgraph | None = None) -> Solid:
    """Its shape in that pose; with none, as it was fitted."""
    return target_on(volume).solid(depsgraph)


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
    gaps = []
    strangers = []
    distances = []
    for volume in usable:
        matrix = read_world_matrix(volume, depsgraph)
        offsets = origins - matrix[:3, 3]
        half_sizes = np.maximum(length(matrix[:3, :3]), 1e-30)
        local = offsets @ unit(matrix[:3, :3])
        outside, _ = solid_of(volume, depsgraph).nearest(local.T, half_sizes)
        followed = leaders_of(volume)
        taken = {owner: is_anothers(volume, owner) for owner in set(owners)}
        gap = np.maximum(outside, 0)
        gaps.append(np.where([taken[owner] for owner in owners], np.inf, gap))
        strangers.append([owner not in followed for owner in owners])
        distances.append(length(offsets.T))
    best = np.lexsort([distances, strangers, gaps], axis=0)[0]
    free = np.isfinite(np.min(gaps, axis=0))
    return [usable[index] if found else None for index, found in zip(best, free, strict=True)]
