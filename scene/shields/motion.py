"""The settings that a result is made from, and the interface of the ways in which it can move.

There are four motions: `Motion` itself stands still, `Keyed` plays baked keys, `Live` (live.py)
follows its ray, and `Pinned` (pins.py) keeps to one spot of a mesh. switching.py changes a result
from one to another. The field names of these dataclasses are stored in .blend files.
"""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

from bpy.types import Constraint, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..common.animation import (
    CONSTANT,
    LINEAR,
    checksum_keys,
    find_curves_on,
    is_as_written,
    remove_constraints,
    remove_drivers,
    remove_keys,
    write_keys,
)
from ..common.choices import OnMiss
from ..common.helpers import hold_helpers
from ..common.metadata import is_volume
from ..common.values import Pin, Source
from .slots import SlotRequest, find_slot
from .target import Target

DRIVEN_PATHS = frozenset({"location", "rotation_euler", "delta_rotation_euler"})
"""The data paths that a live result or a live pin takes over."""


class Status(NamedTuple):
    """How the panel shows a motion."""

    label: str
    icon: Literal["DRIVER", "PINNED", "KEYFRAME_HLT"]


@dataclass(frozen=True)
class Motion:
    """The motion of a result that stands still. Each other motion overrides what it needs."""

    KIND: ClassVar[str] = "STILL"
    """The name by which stored settings refer to this class."""

    def start(self, result: Object, settings: "ResultSettings") -> Self:
        """Set a still result going, and return the motion as it is to be stored."""
        return self

    def stop(self, result: Object, settings: "ResultSettings") -> None:
        """Remove all that `start` added, and take the result off its slot."""
        remove_drivers(result, self.find_data_paths(result, settings))
        remove_constraints(result, self.find_constraints(result, settings))
        if find_slot(result):
            result.parent = None
        hold_helpers(result, [])

    def find_data_paths(self, result: Object, settings: "ResultSettings") -> set[str]:
        """Return the data paths of the result that this motion drives or keys."""
        return set()

    def find_constraints(self, result: Object, settings: "ResultSettings") -> list[Constraint]:
        """Return the constraints that this motion added to the result."""
        return []

    def get_status(self) -> Status | None:
        """Return what the panel shows, or None if the result does not move."""

    def require_possible(self, name: str, settings: "ResultSettings", depsgraph: Depsgraph) -> None:
        """Raise `ShieldCastError` if `start` could not work for the result called `name`."""

    def list_limitations(self, settings: "ResultSettings") -> list[str]:
        """Return a warning for each way in which this motion falls short of a bake."""
        return []

    def request_slot(self, result: Object, settings: "ResultSettings") -> SlotRequest | None:
        """Return what the result needs from a shared helper, or None if it needs none."""

    def require_untouched(self, result: Object, settings: "ResultSettings") -> None:
        """Raise `ShieldCastError` if `stop` would discard work of the artist's."""

    @property
    def pin(self) -> Pin | None:
        """The spot that the result keeps to in place of its ray, if it is pinned."""

    @property
    def unbaked(self) -> "Motion":
        """The motion that Clear Bake goes back to. It is this one, unless this is a bake."""
        return self


@dataclass(frozen=True)
class ResultSettings:
    """How a result was made: enough to solve it again."""

    source: Source
    target: Target
    motion: Motion
    bend: float = 0.0
    """The width over the radius for which a curved shield's mesh was made, or 0 if it is flat."""
    borrowed: bool = False
    """Whether the result was put on another character's volume on purpose."""
    reach: float = 0.0
    """How long a beam is when it misses, or 0 for a result that is not a beam."""

    @property
    def is_baked(self) -> bool:
        """Whether baked keys move the result."""
        return self.motion.unbaked is not self.motion

    @property
    def volume(self) -> Object | None:
        """The volume that the result stands on, if its target has one."""
        return next(filter(is_volume, self.target.list_members()), None)

    def list_members(self) -> list[Object]:
        """Return the objects whose animation moves the result."""
        pin = self.motion.pin
        if pin:
            return [pin.object] if pin.object else []
        source_objects = [self.source.object] if self.source.object else []
        return source_objects + self.target.list_members()


def _choose_interpolation(path: str, settings: ResultSettings) -> int:
    """Return the interpolation of baked keys on a data path."""
    # The delta scale hides and flattens, from one frame to the next. But a beam's is its length.
    return CONSTANT if path == "delta_scale" and not settings.reach else LINEAR


@dataclass(frozen=True)
class Keyed(Motion):
    """Moves a result by the keys that Bake wrote."""

    KIND = "BAKED"

    resumes: Motion
    """What moves the result again once the keys are cleared."""
    checksums: dict[str, str] = field(default_factory=dict)
    """A checksum for each keyed data path. They tell the bake's keys from the artist's."""
    made_for: str = ""
    """A checksum of the animation that was baked, to notice when the bake is out of date."""
    smoothing: float = 0.0
    on_miss: str = OnMiss.HOLD
    """The bake's options, with which an export solves the result again for another clip."""
    frames: range = field(default=range(0), metadata={"transient": True})
    to_write: dict[str, Array] = field(default_factory=dict, metadata={"transient": True})
    """For each data path, the (frames, components) values that `start` keys. Neither is stored."""

    def start(self, result: Object, settings: ResultSettings) -> Self:
        """Write the keys, and return the motion with their checksums."""
        result.rotation_mode = "QUATERNION"
        for path, values in self.to_write.items():
            write_keys(result, path, self.frames, values, _choose_interpolation(path, settings))
        return replace(
            self, checksums={path: checksum_keys(result, path) for path in self.to_write}
        )

    def stop(self, result: Object, settings: ResultSettings) -> None:
        """Remove the baked keys, and undo any hiding or flattening that they did."""
        remove_keys(result, set(self.checksums))
        if "delta_scale" in self.checksums:
            result.delta_scale = (1, 1, 1)

    def find_data_paths(self, result: Object, settings: ResultSettings) -> set[str]:
        """Return the data paths that have baked keys."""
        return set(self.checksums)

    def get_status(self) -> Status:
        """Return the label and the icon that the panel shows for a baked result."""
        return Status(n_("Baked"), "KEYFRAME_HLT")

    def require_untouched(self, result: Object, settings: ResultSettings) -> None:
        """Raise `ShieldCastError` if the artist has edited any of the baked curves."""
        for path, stored_checksum in sorted(self.checksums.items()):
            curves = find_curves_on(result, path)
            if not curves:
                continue
            interpolation = _choose_interpolation(path, settings)
            is_plain = all(is_as_written(curve, interpolation) for curve in curves)
            if not is_plain or checksum_keys(result, path) != stored_checksum:
                raise ShieldCastError(
                    n_('"{}" has your own keys on {}: use Clear Bake to discard them'),
                    result.name,
                    path,
                )

    @property
    def pin(self) -> Pin | None:
        """The spot that the keys follow, if a pinned result was baked."""
        return self.resumes.pin

    @property
    def unbaked(self) -> Motion:
        """The motion that the result had before it was baked."""
        return self.resumes
