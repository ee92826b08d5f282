"""The take: where things are on each frame, read once, so that planning needs no timeline."""

from collections.abc import Callable, Iterable

import bpy
import numpy as np
from bpy.types import Depsgraph, Object

from ....solvers.checks import Array
from ...common.arrays import read_property, read_world_matrix
from ...common.lookup import deduplicate, require_finite
from ...common.metadata import STRENGTH, is_volume
from ...common.timeline import Job, walk_frames
from ...common.values import Source
from ...common.visibility import Visibility
from ...rigs.skeleton import Skeleton
from ...rigs.sources import RayReader
from ...shields.volumes.kinds import solid_of
from ...shields.volumes.traits import lowest_on

_UP = 0.9
"""The Strength from which a shield is worth aiming at, or sending."""


class Take:
    """Each array has a row for each of `frames`, and is in the world."""

    def __init__(self, frames: range, objects: Iterable[Object], guns: Iterable[Source]) -> None:
        self.frames = frames
        self._objects = deduplicate(objects)
        self._guns = RayReader(dict.fromkeys(guns), bpy.context.evaluated_depsgraph_get())
        self._visibility = Visibility(self._objects)
        count = len(frames)
        self.poses = {obj: np.empty((count, 4, 4)) for obj in self._objects}
        self.are_up = {obj: np.empty(count, bool) for obj in self._objects}
        self.lowest = {obj: np.empty(count) for obj in self._objects if is_volume(obj)}
        """The height that shields on a volume stay above."""
        self.solids = {obj: np.empty(count, object) for obj in self.lowest}
        """A volume's shape, which for a hull may be another on each frame."""
        rigs = [obj for obj in self._objects if obj.pose]
        self.bones = {rig: np.empty((count, len(rig.pose.bones), 4, 4)) for rig in rigs}
        self.muzzles = {gun: np.empty((count, 3)) for gun in self._guns.sources}
        self._chests = {rig: rig.pose.bones.find(Skeleton(rig).chest() or "") for rig in rigs}

    def reading(self, also: Callable[[int, Depsgraph], None] = lambda *_: None) -> Job[None]:
        """`also` is called with each row, while its frame is current."""

        def visit(frame: float, depsgraph: Depsgraph) -> None:
            self._read(self.row(frame), depsgraph)
            also(self.row(frame), depsgraph)

        if self._objects:
            yield from walk_frames(self.frames, visit)

    def row(self, frame: float) -> int:
        return int(np.clip(round(frame) - self.frames[0], 0, len(self.frames) - 1))

    def muzzles_of(self, gun: Source) -> Array:
        return self.muzzles[gun] if gun.object else np.tile(gun.origin, (len(self.frames), 1))

    def anchors(self, obj: Object) -> Array:
        """What a spot on it is fixed to: a character's chest, or else the object."""
        chest = self._chests.get(obj, -1)
        return self.bones[obj][:, chest] if chest >= 0 else self.poses[obj]

    def _read(self, row: int, depsgraph: Depsgraph) -> None:
        for obj, is_shown in zip(self._objects, self._visibility.flags(), strict=True):
            posed = obj.evaluated_get(depsgraph)
            pose = self.poses[obj][row] = read_world_matrix(obj, depsgraph)
            require_finite(obj, pose)
            has_size = posed.matrix_world.determinant()
            self.are_up[obj][row] = is_shown and has_size and obj.get(STRENGTH, 1) >= _UP
            if obj in self.lowest:
                self.lowest[obj][row] = lowest_on(posed)
                self.solids[obj][row] = solid_of(obj, depsgraph)
            if obj in self.bones:
                columns = read_property(posed.pose.bones, "matrix", 16).reshape(-1, 4, 4)
                self.bones[obj][row] = pose @ columns.transpose(0, 2, 1)
        for muzzles, ray in zip(self.muzzles.values(), self._guns.read(depsgraph), strict=True):
            muzzles[row] = ray[0]
