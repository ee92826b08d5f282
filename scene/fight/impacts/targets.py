"""What is in the way of shots. The search and `is_blocked` both ask here."""

import numpy as np
from bpy.types import Object
from numpy.typing import ArrayLike

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, as_point_pairs
from ....solvers.sweep.boxes import Moves
from ....solvers.sweep.lines import cast_lines
from ...common.choices import require_size
from ...common.depsgraph import get_depsgraph
from ...common.lookup import Objects, as_objects, require_posable
from ...common.metadata import Role, find_whole, get_role, is_volume
from ...common.visibility import (
    find_character,
    gather_barriers,
    gather_meshes,
    gather_scenery,
    list_parents,
)
from ...shields.look.wear import is_broken_now
from ...shields.volumes.kinds import find_volume_kind
from ..sampling.sampler import Sampler
from .settings import Search


def is_rigged(obj: Object) -> bool:
    return bool(find_character(obj).pose) and not get_role(obj)


def targets_of(search: Search, shots: list[Object]) -> list[Object]:
    targets = gather_meshes(gather_scenery() if search.targets is None else search.targets)
    if search.shields:
        targets += gather_barriers()
    flying = set(shots)
    ignored = set(as_objects(search.ignore))
    targets = [
        obj
        for obj in dict.fromkeys(targets)
        if flying.isdisjoint([obj, *list_parents(obj)])
        and obj not in ignored
        and get_role(find_whole(obj)) not in {Role.FLARE, Role.REPLAY}
    ]
    if not targets:
        raise ShieldCastError(
            n_("There is nothing to hit: make a character, a shield or a volume active")
        )
    depsgraph = get_depsgraph()
    for target in targets:
        require_posable(target, depsgraph)
        if is_volume(target):
            find_volume_kind(target)(target).checked(depsgraph)
    return targets


def is_blocked(
    starts: ArrayLike, ends: ArrayLike, *, radius: float = 0.0, objects: Objects | None = None
) -> Array:
    """For each move, whether a sphere of `radius` that makes it would strike a surface.

    Surfaces block from both sides. Without `objects`, all that is visible counts, shields too.
    """
    starts, ends = as_point_pairs(starts=starts, ends=ends)
    require_size("radius", radius, at_least=0)
    targets = [*gather_scenery(), *gather_barriers()] if objects is None else gather_meshes(objects)
    targets = [obj for obj in targets if not is_broken_now(obj)]
    depsgraph = get_depsgraph()
    for target in targets:
        require_posable(target, depsgraph)
    sampler = Sampler.frozen(targets)
    lines = Moves.whole(starts, ends, radius)
    shares = cast_lines(sampler, sampler.number_objects(targets), lines, np.zeros(len(starts), int))
    return np.isfinite(shares)
