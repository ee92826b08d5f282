"""Compare a solve with the last one, so that a note poses and sweeps only what has changed.

A trace is (frames,), with one number that sums up the poses of each frame.
"""

from collections.abc import Mapping, MutableMapping

import numpy as np
from bpy.types import Object

from ...solvers.checks import Array
from .impacts.search import Earlier
from .record import Arrays, Record
from .sampling.sampler import Sampler
from .sampling.samples import Samples

_SAME_POSE = 1e-5
"""Poses are 32-bit, so two traces of the same motion differ by up to this much."""


class Recall:
    """Tells a sampler what still holds of the `earlier` record, and keeps as much in the new one.

    Its methods are in the order in which they are called.
    """

    def __init__(
        self, sampler: Sampler, earlier: Record | None, record: MutableMapping[str, Arrays]
    ) -> None:
        self._sampler = sampler
        self._earlier = earlier
        self._record = record
        if earlier:
            sampler.unpack_set(earlier["set"])

    def recall_unguarded(self, samples: Samples) -> None:
        """Take the record's word for where the characters are while they do not guard."""
        self._frames = np.array(samples.frames, int)
        # The artist may have changed the animation since, and given the note with no Update.
        (edited_frames,) = self._compare_traces("samples", [samples.trace()])
        self._edit = self._sampler.describe_change(None, edited_frames)
        if self._earlier:
            self._sampler.unpack_followers(self._earlier["unguarded"], [self._edit])

    def keep_unguarded(self) -> None:
        """Record where the characters were seen, before the guards' constraints are added."""
        self._record["unguarded"] = self._sampler.pack_followers()

    def find_changed_frames(self, traces: Mapping[Object, Array]) -> dict[Object, Array]:
        """Return the frames on which each guard or volley poses things unlike the last solve."""
        return dict(zip(traces, self._compare_traces("motion", list(traces.values())), strict=True))

    def recall_guarded(self, changed: Mapping[Object, Array]) -> Earlier | None:
        """Take the record's word but for the `changed` frames, and return its sweep."""
        if not self._earlier:
            return None
        sampler = self._sampler
        changes = [
            sampler.describe_change(holder, frames)
            for holder, frames in changed.items()
            if len(frames)
        ]
        sampler.unpack_followers(self._earlier["guarded"], [*changes, self._edit])
        return Earlier(self._earlier["sweep"], changes)

    def keep_guarded(self) -> None:
        """Record where the characters and the set were seen, once the sweep is done."""
        self._record["guarded"] = self._sampler.pack_followers()
        self._record["set"] = self._sampler.pack_set()

    def _compare_traces(self, section: str, traces: list[Array]) -> list[Array]:
        """Record some traces, and return the frames on which each is unlike before."""
        table = np.reshape(traces, (len(traces), len(self._frames)))
        self._record[section] = {"traces": table, "frames": self._frames}
        if not self._earlier:
            return [self._frames] * len(traces)
        before = self._earlier[section]
        if not np.array_equal(before["frames"], self._frames):
            return [np.union1d(before["frames"], self._frames)] * len(traces)
        return [self._frames[row] for row in np.abs(table - before["traces"]) > _SAME_POSE]
