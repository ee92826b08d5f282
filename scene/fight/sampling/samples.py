"""Where rigs, shields and guns are on each frame, read once, so that planning needs no timeline."""

from collections.abc import Callable, Iterable

import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ...common.depsgraph import get_depsgraph
from ...common.jobs import Job
from ...common.lookup import deduplicate, require_finite
from ...common.metadata import STRENGTH, is_volume
from ...common.values import Source
from ...common.visibility import Visibility
from ...rigs.skeleton import Skeleton
from ...rigs.sources import RayReader
from ...shields.volumes.kinds import build_volume_target
from ...shields.volumes.traits import read_lowest_shield_height
from .posing import RIGS, Posers

_UP = 0.9
"""The Strength from which a shield is worth aiming at, or sending."""


class Samples:
    """Some objects and guns. Each array has a row for each of `frames`, and is in the world."""

    def __init__(self, frames: range, objects: Iterable[Object], guns: Iterable[Source]) -> None:
        """The arrays are filled by `read_job`."""
        self.frames = frames
        self._objects = deduplicate(objects)
        self._guns = RayReader(deduplicate(guns), get_depsgraph())
        self.poses: dict[Object, Array] = {}
        """(frames, 4, 4)"""
        self.are_up: dict[Object, Array] = {}
        """Whether it is there, and strong enough to block."""
        self.bones: dict[Object, Array] = {}
        """(frames, bones, 4, 4) for each rig."""
        self.muzzles: dict[Source, Array] = {}
        """(frames, 3) for each gun."""
        volumes = list(filter(is_volume, self._objects))
        self.lowest = {volume: np.empty(len(frames)) for volume in volumes}
        """The height that shields on a volume stay above."""
        self.solids = {volume: np.empty(len(frames), object) for volume in volumes}
        """A volume's shape, which for a hull may be another on each frame."""
        rigs = [obj for obj in self._objects if obj.pose]
        self._chests = {rig: rig.pose.bones.find(Skeleton(rig).find_chest() or "") for rig in rigs}

    def read_job(
        self,
        posers: Posers,
        also_posed: Iterable[Object] = (),
        also_read: Callable[[int, Depsgraph], None] | None = None,
    ) -> Job[None]:
        """Sample every frame. `also_read` is called with each row, while `also_posed` are posed."""
        if not self._objects:
            return
        count = len(self.frames)
        guns = [gun.object for gun in self._guns.sources if gun.object]
        poser = posers.choose(RIGS, [*self._objects, *guns, *also_posed])
        visibility = Visibility(self._objects)
        volumes = {volume: build_volume_target(volume) for volume in self.solids}
        # Blender lists a matrix column by column.
        columns = {rig: np.empty((count, len(rig.pose.bones) * 16), "f4") for rig in self._chests}
        matrices = []
        strengths = []
        shown = []
        muzzles = []
        for _ in poser.run_up_job(self.frames[0]):
            yield 0.0
        for row, frame in enumerate(self.frames):
            depsgraph = poser.go_to(frame)
            for obj in self._objects:
                posed = obj.evaluated_get(depsgraph)
                matrix = posed.matrix_world
                matrices += matrix[0][:], matrix[1][:], matrix[2][:], matrix[3][:]
                strengths.append(posed.get(STRENGTH, 1) >= _UP)
                if obj in volumes:
                    self.lowest[obj][row] = read_lowest_shield_height(posed)
                    self.solids[obj][row] = volumes[obj].solid(depsgraph)
                if obj in columns:
                    posed.pose.bones.foreach_get("matrix", columns[obj][row])
            shown.append(visibility.read_flags(depsgraph))
            muzzles.append(self._guns.read(depsgraph)[:, 0])
            if also_read:
                also_read(row, depsgraph)
            yield (row + 1) / count
        posers.restore_frame()

        poses = np.array(matrices, float).reshape(count, -1, 4, 4).swapaxes(0, 1)
        are_strong = np.reshape(strengths, (count, -1)) & shown
        for obj, pose, is_strong in zip(self._objects, poses, are_strong.T, strict=True):
            require_finite(obj, pose)
            self.poses[obj] = pose
            self.are_up[obj] = is_strong & (np.linalg.det(pose) != 0)
        for rig, bones in columns.items():
            self.bones[rig] = self.poses[rig][:, None] @ bones.reshape(count, -1, 4, 4).swapaxes(
                2, 3
            )
        self.muzzles = dict(zip(self._guns.sources, np.swapaxes(muzzles, 0, 1), strict=True))

    def trace(self) -> Array:
        """Return a number for each frame, which changes when anything is posed otherwise on it."""
        trace = np.zeros(len(self.frames))
        for matrices in [*self.poses.values(), *self.bones.values()]:
            values = matrices.reshape(len(self.frames), -1)
            trace += values @ np.cos(np.arange(values.shape[1]))
        return trace

    def row(self, frame: float) -> int:
        """Return the row of the nearest frame that was read."""
        return min(max(round(frame) - self.frames[0], 0), len(self.frames) - 1)

    def get_muzzles(self, gun: Source) -> Array:
        """Return the (frames, 3) places of a gun, which may be a fixed point."""
        return self.muzzles[gun] if gun.object else np.tile(gun.origin, (len(self.frames), 1))

    def get_anchor_matrices(self, obj: Object) -> Array:
        """Return the matrices that a spot on it is fixed to: a character's chest's, or its own."""
        chest = self._chests.get(obj, -1)
        return self.bones[obj][:, chest] if chest >= 0 else self.poses[obj]
