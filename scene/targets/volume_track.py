"""Results on a volume, over many frames."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import bpy
import numpy as np
from bpy.types import Depsgraph
from mathutils import Matrix

from ...solvers.checks import Array
from ...solvers.shield import Effort, Volumes
from ...solvers.vectors import batches, last_true
from ..blender.arrays import as_array
from ..model.poses import Poses
from ..reading.rays import RayReader
from .base import Track
from .floors import lowest_on

if TYPE_CHECKING:
    from .volume import VolumeTarget

_RESULTS_AT_ONCE = 32


class VolumeTrack(Track):
    """Only reads matrices on each frame; the bisection then solves all frames at once."""

    def __init__(self, target: "VolumeTarget", reader: RayReader, smoothing: float) -> None:
        self._volume = target.checked(bpy.context.evaluated_depsgraph_get())
        self._target, self._reader, self._smoothing = target, reader, smoothing
        self._rays: list[Array] = []
        self._matrices: list[Matrix] = []
        self._lowest: list[float] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        self._rays.append(self._reader.read(depsgraph))
        posed = self._volume.evaluated_get(depsgraph)
        self._matrices.append(posed.matrix_world.copy())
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
                Volumes(np.tile(matrices, (count, 1, 1)), np.tile(self._lowest, count)),
                np.concatenate(rays[part]),
                self._reader.turns[part].repeat(frames),
                Effort(target.tolerance, target.max_iterations, self._smoothing, count),
            )
            for rows in batches(count * frames, frames):
                yield replace(solved.poses[rows], hit=sized)
