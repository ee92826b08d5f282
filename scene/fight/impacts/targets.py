"""What is in the way of shots. The search and `is_blocked` both ask here."""

import bpy
import numpy as np
from bpy.types import Depsgraph, Object
from numpy.typing import ArrayLike

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array, as_point_pairs
from ....solvers.sweep.impacts import Moves
from ...common.arrays import read_world_matrix
from ...common.choices import require_size
from ...common.lookup import Objects, as_objects, require_posable
from ...common.metadata import Role, is_volume, role_of, whole_of
from ...common.timeline import Updates
from ...common.visibility import (
    Visibility,
    ancestors,
    character_of,
    gather_barriers,
    gather_meshes,
    gather_scenery,
)
from ...shields.look.shaping import seen_up_to
from ...shields.look.wear import is_broken_now
from ...shields.volumes.kinds import volume_kind
from ...shields.volumes.traits import dome_floor
from .obstacles import MeshWatch, Obstacle, Parts, VolumeObstacle, all_impacts
from .settings import Search


class TargetReader:
    """Reads some targets at any moment, by the numbers of their parts."""

    def __init__(self, objects: list[Object], updates: Updates | None = None) -> None:
        self.parts = Parts()
        self._visibility = Visibility(objects)
        self._meshes = MeshWatch(self.parts, objects, updates)
        self._volumes = {obj: volume_kind(obj) for obj in objects if is_volume(obj)}

    def read(self, depsgraph: Depsgraph, resplit: bool = True) -> dict[int, Obstacle]:
        shown = self._visibility.shown()
        meshes = [obj for obj in shown if obj not in self._volumes]
        obstacles: dict[int, Obstacle] = dict(self._meshes(meshes, depsgraph, resplit))
        for volume in filter(self._volumes.__contains__, shown):
            kind = self._volumes[volume]
            matrix = read_world_matrix(volume, depsgraph)
            if kind(volume).has_size(matrix[None]).all():
                ground = dome_floor(volume.evaluated_get(depsgraph))
                obstacles[self.parts.number(volume)] = VolumeObstacle(
                    matrix, kind(volume).solid(depsgraph), ground, seen_up_to(volume)
                )
        return obstacles

    def is_turret(self, part: int, obstacles: dict[int, Obstacle]) -> bool:
        """Whether it is an unrigged mesh, and not a room around what the shots are aimed at."""
        owners = self.parts.owners
        defended = {p for p in obstacles if role_of(owners[p]) or is_rigged(owners[p])}
        others = [
            obstacles[other].box.mean(axis=0) for other in defended or obstacles.keys() - {part}
        ]
        return (
            part not in defended
            and bool(others)
            and not obstacles[part].holds(np.array(others)).any()
        )


def is_rigged(obj: Object) -> bool:
    return bool(character_of(obj).pose) and not role_of(obj)


def targets_of(search: Search, shots: list[Object]) -> list[Object]:
    targets = gather_meshes(gather_scenery() if search.targets is None else search.targets)
    if search.shields:
        targets += gather_barriers()
    flying = set(shots)
    ignored = set(as_objects(search.ignore))
    targets = [
        obj
        for obj in dict.fromkeys(targets)
        if flying.isdisjoint([obj, *ancestors(obj)])
        and obj not in ignored
        and role_of(whole_of(obj)) not in {Role.FLARE, Role.REPLAY}
    ]
    if not targets:
        raise ShieldCastError(
            n_("There is nothing to hit: make a character, a shield or a volume active")
        )
    depsgraph = bpy.context.evaluated_depsgraph_get()
    for target in targets:
        require_posable(target, depsgraph)
        if is_volume(target):
            volume_kind(target)(target).checked(depsgraph)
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
    obstacles = TargetReader(targets).read(bpy.context.evaluated_depsgraph_get())
    moves = Moves.whole(starts, ends, radius)
    pairs = [(part, obstacle, obstacle) for part, obstacle in obstacles.items()]
    return np.isin(np.arange(len(starts)), all_impacts(pairs, moves)["move"])
