"""Targets that do not move. Each is read once, and its triangles only if a shot comes near it."""

from collections.abc import Mapping, Sequence

import numpy as np
from bpy.types import Object

from ....solvers.checks import Array
from ....solvers.sweep.obstacles import Parts
from ...common.depsgraph import get_depsgraph
from ...common.metadata import is_artists
from .meshes import bound_simple_meshes, is_simple_mesh
from .reader import TargetReader


class StillTargets:
    """Reads them from the scene as it is. Targets are places in `objects`."""

    def __init__(self, objects: Sequence[Object], reader: TargetReader) -> None:
        self._objects = objects
        self._reader = reader
        self._boxes = np.full((2, 3, len(objects)), np.nan)
        self._is_bounded = np.zeros(len(objects), bool)
        self._is_measured = np.zeros(len(objects), bool)
        """Whether its box took reading its meshes or its instances."""
        self._parts: dict[int, Parts] = {}

    def bound(self, targets: Array) -> Array:
        """Return the (2, 3, N) boxes around the targets."""
        missing = targets[~self._is_bounded[targets]].tolist()
        simple = [target for target in missing if self._is_simple(self._objects[target])]
        if simple:
            boxes = bound_simple_meshes([self._objects[target] for target in simple])
            self._boxes[..., simple] = boxes
            # One with a vertex at infinity needs a closer look.
            self._is_bounded[simple] = np.isfinite(boxes).all(axis=(0, 1))
        self.measure(targets[~self._is_bounded[targets]].tolist())
        return self._boxes[..., targets]

    def measure(self, targets: list[int]) -> None:
        """Read the targets for their boxes and their hashes, and keep nothing else of them."""
        if not targets:
            return
        objects = [self._objects[target] for target in targets]
        all_parts = self._reader.read(objects, get_depsgraph(), None, triangles=False)
        for target, parts in zip(targets, all_parts, strict=True):
            self._boxes[..., target] = parts.box
        self._is_bounded[targets] = self._is_measured[targets] = True

    def load(self, targets: list[int]) -> None:
        """Read the targets whole. Instances are found in one walk for all of them."""
        missing = [target for target in targets if target not in self._parts]
        if missing:
            objects = [self._objects[target] for target in missing]
            all_parts = self._reader.read(objects, get_depsgraph(), None)
            self._parts.update(zip(missing, all_parts, strict=True))

    def get_parts(self, target: int) -> Parts:
        """Return one target, which is read now if it was not loaded."""
        self.load([target])
        return self._parts[target]

    def pack(self, is_wanted: Array) -> dict[str, Array]:
        """Return the boxes of the flagged targets that are slow to measure, with their names."""
        targets = np.flatnonzero(is_wanted & self._is_measured).tolist()
        names = [self._objects[target].name for target in targets]
        return {"still_names": np.array(names, str), "still_boxes": self._boxes[..., targets]}

    def unpack(self, arrays: Mapping[str, Array], numbers: Mapping[str, int]) -> None:
        """Take in what `pack` gave. `numbers` has today's targets by their names."""
        for column, name in enumerate(arrays["still_names"].tolist()):
            if name in numbers:
                self._boxes[..., numbers[name]] = arrays["still_boxes"][..., column]
                self._is_bounded[numbers[name]] = self._is_measured[numbers[name]] = True

    @staticmethod
    def _is_simple(obj: Object) -> bool:
        return is_artists(obj) and is_simple_mesh(obj)
