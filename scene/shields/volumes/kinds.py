"""List the kinds of target, and find the kind of an object or the volume nearest a source.

A "kind" is a subclass of `Target`.
"""

from collections.abc import Sequence

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.vectors import length
from ....solvers.volumes.fitting import measure_distances_outside
from ....solvers.volumes.solids import Solid
from ...common.arrays import read_world_matrix
from ...common.choices import Volume, VolumeToUse
from ...common.formats import Entries
from ...common.metadata import find_kind, get_role, is_volume
from ...common.values import Source
from ...common.visibility import find_character
from ...rigs.sources import RayReader
from ..mesh_target import MeshTarget
from ..target import Target
from .base import VolumeTarget
from .cylinder import CylinderTarget
from .hull import HullTarget
from .sphere import EllipsoidTarget, SphereTarget
from .traits import find_followed_objects, is_owned_by_another

VOLUMES: tuple[type[VolumeTarget], ...] = (
    CylinderTarget,
    SphereTarget,
    EllipsoidTarget,
    HullTarget,
)
KINDS: tuple[type[Target], ...] = (MeshTarget, *VOLUMES)


def group_by_target_kind(objects: Sequence[Object]) -> dict[type[Target], list[Object]]:
    """Return the objects of each kind of target, for the kinds that have any."""
    groups = {}
    for kind in KINDS:
        claimed = list(filter(kind.claims, objects))
        if claimed:
            groups[kind] = claimed
    return groups


def find_volume_kind(obj: Object) -> type[VolumeTarget]:
    """Return the kind of volume that an object is. Any other object is refused."""
    for kind in VOLUMES:
        if kind.claims(obj):
            return kind
    raise ShieldCastError(
        n_('"{}" is not a Shield Cast cylinder or other volume: add one under New Volume'),
        obj.name,
    )


def find_volume_kind_by_name(name: str) -> type[VolumeTarget]:
    """Return the kind of volume with a name such as "SPHERE". An unknown name is refused."""
    return find_kind({"kind": Volume.named(name, "volume")}, VOLUMES)


def build_volume_target(volume: Object) -> VolumeTarget:
    """Return a target on a volume, with the default settings."""
    return find_volume_kind(volume)(volume)


def restore_target(entries: Entries) -> Target:
    """Return the target that was stored as `entries`, with any targets inside it."""
    inner_targets = {}
    for name, entry in entries.items():
        if isinstance(entry, dict) and "kind" in entry:
            inner_targets[name] = restore_target(entry)
    return find_kind(entries, KINDS).restored(entries, **inner_targets)


def read_volume_solid(volume: Object, depsgraph: Depsgraph | None = None) -> Solid:
    """Return a volume's shape in its own space: in that pose, or with none as it was fitted."""
    return build_volume_target(volume).solid(depsgraph)


def find_nearest_volumes(
    sources: Sequence[Source], kind: str = VolumeToUse.AUTO
) -> list[Object | None]:
    """Return the nearest volume to each source, or None where there is none to use.

    Of several around a source, the one that follows its character wins, and then the one whose
    centre is nearest. A character never gets the volume of another.
    """
    depsgraph = bpy.context.evaluated_depsgraph_get()
    origins = RayReader(sources, depsgraph).read_aimed(depsgraph)[:, 0]
    characters = [find_character(source.object) if source.object else None for source in sources]
    volumes = _gather_usable_volumes(kind, depsgraph)
    if not volumes:
        return [None] * len(sources)
    # Each has a row for each volume, and a column for each source.
    surface_distances = []
    is_unrelated = []
    centre_distances = []
    for volume in volumes:
        matrix = read_world_matrix(volume, depsgraph)
        outside = measure_distances_outside(read_volume_solid(volume, depsgraph), matrix, origins)
        followed = find_followed_objects(volume)
        barred = {other for other in set(characters) if is_owned_by_another(volume, other)}
        is_barred = [character in barred for character in characters]
        surface_distances.append(np.where(is_barred, np.inf, outside))
        is_unrelated.append([character not in followed for character in characters])
        centre_distances.append(length((origins - matrix[:3, 3]).T))
    # The last key counts most.
    best = np.lexsort([centre_distances, is_unrelated, surface_distances], axis=0)[0]
    has_volume = np.isfinite(np.min(surface_distances, axis=0))
    return [volumes[index] if has else None for index, has in zip(best, has_volume, strict=True)]


def _gather_usable_volumes(kind: str, depsgraph: Depsgraph) -> list[Object]:
    """Return the scene's evaluated volumes of one kind, or for AUTO of any."""
    volumes = []
    for obj in bpy.context.scene.objects:
        is_wanted = is_volume(obj) and kind in {VolumeToUse.AUTO, get_role(obj)}
        if is_wanted and obj.evaluated_get(depsgraph).is_evaluated:
            volumes.append(obj)
    return volumes
