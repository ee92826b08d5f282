"""Results on a volume, over many frames."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Protocol

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.vectors import batches, last_true
from ...solvers.volumes.shield import Effort, Volumes
from ...solvers.volumes.solids import Solid
from ..blender.arrays import as_array
from ..model.poses import Poses
from ..reading.rays import RayReader
from .base import Solution, Track
from .floors import lowest_on

_RESULTS_AT_ONCE = 32


class Tracked(Protocol):
    def solid(self, depsgraph: Depsgraph) -> Solid: ...

    def has_size(self, matrices: Array) -> Array: ...
    def solve_at(self, volumes: Volumes, rays: Array, turns: Array, effort: Effort) -> Solution: ...


class VolumeTrack(Track):
    """Only reads matrices on each frame; the bisection then solves all frames at once."""

    def __init__(self, target: Tracked, volume: Object, reader: RayReader, effort: Effort) -> None:
        self._target, self._volume, self._reader, self._effort = target, volume, reader, effort
        self._rays: list[Array] = []
        self._matrices: list[Matrix] = []
        self._lowest: list[float] = []
        self._solids: list[Solid] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        self._rays.append(self._reader.read(depsgraph))
        posed = self._volume.evaluated_get(depsgraph)
        self._matrices.append(posed.matrix_world.copy())
        self._solids.append(self._target.solid(depsgraph))
        self._lowest.append(lowest_on(posed))

    def poses(self) -> Iterable[Poses]:
        target, matrices = self._target, as_array(self._matrices)
        sized = target.has_size(matrices)
        held = last_true(sized)
        matrices = matrices[held] if sized.any() else np.broadcast_to(np.eye(4), matrices.shape)
        rays = np.stack(self._rays, axis=1)[:, held]  # (results, frames, 2, 3)
        frames = len(held)
        for part in batches(len(rays), _RESULTS_AT_ONCE):
            count = part.stop - part.start
            solved = target.solve_at(
                Volumes(
                    np.tile(matrices, (count, 1, 1)),
                    np.tile(self._lowest, count),
                    self._solids * count,
                ),
                np.concatenate(rays[part]),
                self._reader.turns[part].repeat(frames),
                replace(self._effort, tracks=count),
            )
            for rows in batches(count * frames, frames):
                yield replace(solved.poses[rows], hit=sized)
