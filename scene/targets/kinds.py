"""The table of target kinds, and finding the kind of an object or of a stored target."""

from collections.abc import Sequence

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.volumes.solids import Solid
from ..model.choices import Volume
from ..model.migrations import Entries
from ..model.packing import kind_named
from .base import Target
from .cylinder import CylinderTarget
from .ellipsoid import EllipsoidTarget
from .hull import HullTarget
from .meshes import MeshTarget
from .sphere import SphereTarget
from .volume import VolumeTarget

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


def volume_kind_named(name: str) -> type[VolumeTarget]:
    return kind_named({"kind": Volume.named(name, "volume")}, VOLUMES)


def restore_target(entries: Entries) -> Target:
    inner = {
        name: restore_target(entry)
        for name, entry in entries.items()
        if isinstance(entry, dict) and "kind" in entry
    }
    return kind_named(entries, KINDS).restored(entries, **inner)


def solid_of(volume: Object) -> Solid:
    """As it was fitted."""
    return volume_kind(volume)(volume).solid()
