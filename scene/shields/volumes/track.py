"""Solve where shields stand on a volume over many frames, as a bake needs."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from bpy.types import Depsgraph, Object
from mathutils import Matrix

from ....solvers.checks import Array
from ....solvers.vectors import find_last_true, split_into_batches
from ....solvers.volumes.shield import SolverSettings, Volumes
from ....solvers.volumes.solids import Solid
from ...common.arrays import stack_matrices
from ...common.values import Poses
from ...rigs.sources import RayReader
from ..target import Solution, Track
from .traits import read_lowest_shield_height

_RESULTS_AT_ONCE = 32


class _VolumeSolver(Protocol):
    """Lists the methods of `VolumeTarget` that a track calls."""

    def solid(self, depsgraph: Depsgraph | None = None) -> Solid: ...

    def has_size(self, matrices: Array) -> Array: ...

    def solve_at(
        self, volumes: Volumes, rays: Array, turns: Array, effort: SolverSettings
    ) -> Solution: ...


@dataclass
class VolumeTrack(Track):
    """Only reads on each frame. The bisection then solves all the frames at once."""

    target: _VolumeSolver
    volume: Object
    reader: RayReader
    effort: SolverSettings
    _samples: list[tuple[Array, Matrix, float, Solid]] = field(default_factory=list)

    def sample(self, depsgraph: Depsgraph) -> None:
        """Read the rays and the volume on the current frame."""
        evaluated = self.volume.evaluated_get(depsgraph)
        rays = self.reader.read(depsgraph)
        solid = self.target.solid(depsgraph)
        lowest_height = read_lowest_shield_height(evaluated)
        self._samples.append((rays, evaluated.matrix_world.copy(), lowest_height, solid))

    def poses(self) -> Iterable[Poses]:
        """Yield the poses of each result, with a row for each frame that was sampled."""
        rays, matrices, lowest_heights, solids = zip(*self._samples, strict=True)
        frame_count = len(self._samples)
        matrices = stack_matrices(matrices)
        has_size = self.target.has_size(matrices)
        # A frame on which the volume has no size is a miss, and holds the last pose that had one.
        held_frames = find_last_true(has_size)
        if has_size.any():
            matrices = matrices[held_frames]
        else:
            matrices = np.broadcast_to(np.eye(4), matrices.shape)
        rays = np.stack(rays, axis=1)[:, held_frames]  # (results, frames, 2, 3)
        for results in split_into_batches(len(rays), _RESULTS_AT_ONCE):
            count = results.stop - results.start
            volumes = Volumes(
                np.tile(matrices, (count, 1, 1)), np.array(lowest_heights * count), solids * count
            )
            turns = self.reader.turns[results].repeat(frame_count)
            effort = replace(self.effort, tracks=count)
            solution = self.target.solve_at(volumes, np.concatenate(rays[results]), turns, effort)
            for rows in split_into_batches(count * frame_count, frame_count):
                yield replace(solution.poses[rows], hit=has_size)
