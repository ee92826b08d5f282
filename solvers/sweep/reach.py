"""A table of where each moving target may be on each frame, which fills as frames are sampled."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..checks import Array
from ..vectors import length
from .boxes import BULGE, grow_boxes, measure_boxes, sweep_boxes, transform_each_box
from .obstacles import Parts
from .targets import Reach

_ROW = np.dtype(
    [
        ("is_known", bool),
        ("has_moved", bool),
        ("box", float, (2, 3)),
        ("spin_substeps", np.int32),
    ]
)
_SPARE_FRAMES = 32


class Stride(NamedTuple):
    """One target, on a frame and on the next."""

    frame: int
    target: int
    before: Parts
    after: Parts
    spin_substeps: int = 0
    spin_reach: float = 0.0
    """As `measure_spin` gives them."""


class ReachTable:
    """It has a row for each frame, which stands for the time from there to the next."""

    def __init__(self, targets: Array) -> None:
        """`targets` are the numbers of all that move."""
        self._columns = {target: column for column, target in enumerate(targets.tolist())}
        self._first_frame = 0
        self._table = np.zeros((0, len(targets)), _ROW)

    def are_known(self, frames: Array, targets: Array) -> Array:
        """Return (frames, targets) flags for what has been noted."""
        return self._pick(frames, targets.tolist())["is_known"]

    def note(self, strides: Sequence[Stride]) -> None:
        """Work out the reach of some strides, all at once."""
        if not strides:
            return
        rows = np.zeros(len(strides), _ROW)
        rows["is_known"] = True
        rows["spin_substeps"] = [stride.spin_substeps for stride in strides]
        boxes, travels = _bound_strides(strides)
        rows["has_moved"] = travels > 0
        margins = BULGE * travels + [stride.spin_reach for stride in strides]
        rows["box"] = grow_boxes(boxes, margins).transpose(2, 0, 1)
        frames = np.array([stride.frame for stride in strides])
        columns = [self._columns[stride.target] for stride in strides]
        self._make_room(int(frames.min()), int(frames.max()))
        self._table[frames - self._first_frame, columns] = rows

    def look_up(self, frames: Array, targets: Array) -> Reach:
        """Return the reach of the targets on frames that were noted."""
        rows = self._pick(frames, targets.tolist())
        return Reach(np.moveaxis(rows["box"], (2, 3), (0, 1)), rows["spin_substeps"])

    def has_motion(self) -> bool:
        """Return whether anything was seen to move."""
        return bool(self._table["has_moved"].any())

    def forget(self, targets: Array, frames: Array | None = None) -> None:
        """Drop what was noted of these targets, on some frames or on all."""
        all_frames = self._first_frame + np.arange(len(self._table))
        rows = np.flatnonzero(np.isin(all_frames, all_frames if frames is None else frames))
        columns = np.array([self._columns[target] for target in targets.tolist()], int)
        self._table["is_known"][np.ix_(rows, columns)] = False

    def pack(self, targets: Array) -> dict[str, Array]:
        """Return the columns of some targets as plain arrays."""
        columns = [self._columns[target] for target in targets.tolist()]
        return {"first_frame": np.array(self._first_frame), "reach": self._table[:, columns]}

    def unpack(self, arrays: Mapping[str, Array], targets: Array) -> None:
        """Take in what `pack` gave. `targets` has the number that each of its columns has now."""
        first = int(arrays["first_frame"])
        reach = arrays["reach"]
        self._make_room(first, first + len(reach))
        rows = slice(first - self._first_frame, first - self._first_frame + len(reach))
        for packed_column, target in enumerate(targets.tolist()):
            if target in self._columns:
                self._table[rows, self._columns[target]] = reach[:, packed_column]

    def _pick(self, frames: Array, targets: list[int]) -> Array:
        if len(frames):
            self._make_room(int(frames.min()), int(frames.max()))
        columns = np.array([self._columns[target] for target in targets], int)
        return self._table[frames[:, None] - self._first_frame, columns]

    def _make_room(self, first: int, last: int) -> None:
        if not len(self._table):
            self._first_frame = first
        earlier = max(self._first_frame - first, 0)
        later = max(last + 1 - self._first_frame - len(self._table), 0)
        if earlier or later:
            table = np.zeros(
                (earlier + len(self._table) + later + _SPARE_FRAMES, len(self._columns)), _ROW
            )
            table[earlier : earlier + len(self._table)] = self._table
            self._table = table
            self._first_frame -= earlier


def _bound_strides(strides: Sequence[Stride]) -> tuple[Array, Array]:
    """Return the (2, 3, N) boxes around both ends of each stride, and how far its points travel."""
    boxes = np.empty((2, 3, len(strides)))
    travels = np.empty(len(strides))
    rows = []
    pairs: list[Any] = []
    for row, (_, _, before, after, *_) in enumerate(strides):
        ends: Any = before.get(0), after.get(0)
        if before.count == after.count == 1 and ends[1].continues(ends[0]):
            rows.append(row)
            pairs.append(ends)
            continue
        # Of instances, or a mesh that is rebuilt, any may have gone across the whole.
        boxes[..., row] = sweep_boxes(before.box, after.box)
        travels[row] = measure_boxes(boxes[..., row])
    if not pairs:
        return boxes, travels
    matrices = np.array([[end.matrix for end in pair] for pair in pairs]).swapaxes(0, 1)
    bounds = np.array([[end.bounds for end in pair] for pair in pairs]).swapaxes(0, 1)
    first, last = map(transform_each_box, matrices, bounds)
    boxes[..., rows] = sweep_boxes(first, last)
    # A box looks the same after half a turn, though its corners have swung far out.
    change = transform_each_box(matrices[1] - matrices[0], bounds[1])
    deformations = [after.measure_deformation(before) for before, after in pairs]
    stretches = np.abs(matrices[1, :, :3, :3]).sum(axis=2).max(axis=1)
    travels[rows] = length(np.abs(change).max(axis=0)) + stretches * deformations
    return boxes, travels
