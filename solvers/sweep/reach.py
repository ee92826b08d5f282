"""A table of where each moving target may be on each frame, which fills as frames are sampled."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..checks import Array
from .boxes import BULGE, grow_boxes, measure_boxes, sweep_boxes
from .obstacles import Parts
from .targets import Reach

_ROW = np.dtype(
    [
        ("is_known", bool),
        ("before", float, (2, 3)),
        ("after", float, (2, 3)),
        ("spin_substeps", np.int32),
        ("spin_reach", float),
    ]
)
_SPARE_FRAMES = 32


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

    def may_have_spun(self, frame: int, targets: list[int]) -> bool:
        """Return whether any of the targets spun on a frame, or was not looked at then."""
        rows = self._pick(np.array([frame]), targets)
        return bool(rows["spin_substeps"].any() or not rows["is_known"].all())

    def note(
        self,
        frame: int,
        targets: list[int],
        before: Sequence[Parts],
        after: Sequence[Parts],
        spins: Sequence[tuple[int, float]],
    ) -> None:
        """Note the targets at both ends of a frame, with what `measure_spin` found for each."""
        self._make_room(frame, frame)
        row = self._table[frame - self._first_frame]
        for target, first, last, spin in zip(targets, before, after, spins, strict=True):
            row[self._columns[target]] = True, first.box, last.box, *spin

    def look_up(self, frames: Array, targets: Array) -> Reach:
        """Return the reach of the targets. A thing can turn or bend within much the same box."""
        rows = self._pick(frames, targets.tolist())
        before = np.moveaxis(rows["before"], (2, 3), (0, 1))
        after = np.moveaxis(rows["after"], (2, 3), (0, 1))
        margins = BULGE * np.fmax(measure_boxes(before), measure_boxes(after)) + rows["spin_reach"]
        return Reach(grow_boxes(sweep_boxes(before, after), margins), rows["spin_substeps"])

    def has_motion(self) -> bool:
        """Return whether any box was seen to change."""
        return bool((np.abs(self._table["after"] - self._table["before"]) > 0).any())

    def forget(self, targets: list[int]) -> None:
        """Drop all that was noted of these targets."""
        self._table["is_known"][:, [self._columns[target] for target in targets]] = False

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
