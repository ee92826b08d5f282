"""How a result moves: its recipe, standing still, and baked keys. See also live.py and pins.py."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, NamedTuple, Self

from bpy.types import Constraint, Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..common.animation import (
    CONSTANT,
    LINEAR,
    checksum,
    curves_on,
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
from .slots import Sharing, slot_of
from .target import Target

DRIVEN = {"location", "rotation_euler", "delta_rotation_euler"}
"""The channels of a result that follows by itself."""


class Status(NamedTuple):
    label: str
    icon: Literal["DRIVER", "PINNED", "KEYFRAME_HLT"]


@dataclass(frozen=True)
class Motion:
    """As it is, it does not move. Each other motion overrides what it needs."""

    KIND: ClassVar[str] = "STILL"
    """Its name in stored recipes."""

    def start(self, result: Object, recipe: "ResultSettings") -> Self:
        """Set a still result going. Returns the motion as it is to be stored."""
        return self

    def stop(self, result: Object, recipe: "ResultSettings") -> None:
        """Take away all that `start` added."""
        remove_drivers(result, self.channels(result, recipe))
        remove_constraints(result, self.constraints(result, recipe))
        if slot_of(result):
            result.parent = None
        hold_helpers(result, [])

    def channels(self, result: Object, recipe: "ResultSettings") -> set[str]:
        """The data paths that it drives or keys."""
        return set()

    def status(self) -> Status | None:
        """For the panel; None if the result does not move."""

    def constraints(self, result: Object, recipe: "ResultSettings") -> list[Constraint]:
        """Those of the result's that it added."""
        return []

    def require_possible(self, name: str, recipe: "ResultSettings", depsgraph: Depsgraph) -> None:
        """Refuses what `start` could not do for the result called `name`."""

    def warnings(self, recipe: "ResultSettings") -> list[str]:
        """Where it falls short of a bake."""
        return []

    def shared_helper(self, result: Object, recipe: "ResultSettings") -> Sharing | None:
        """The kind of helper that it shares with others, and its own part in that."""

    def require_untouched(self, result: Object, recipe: "ResultSettings") -> None:
        """Refuses if stopping would lose work of the artist's."""

    @property
    def pin(self) -> Pin | None:
        """The spot that the result keeps to, in place of its ray."""

    @property
    def unbaked(self) -> "Motion":
        return self


@dataclass(frozen=True)
class ResultSettings:
    """How a result was made: enough to solve it again."""

    source: Source
    target: Target
    motion: Motion
    bend: float = 0.0
    """Width over radius for which a curved shield's mesh was made."""
    borrowed: bool = False
    """It was put on another character's volume on purpose."""
    reach: float = 0.0
    """For a beam, how long it is when it misses; else 0."""

    @property
    def is_baked(self) -> bool:
        return self.motion.unbaked is not self.motion

    @property
    def volume(self) -> Object | None:
        return next(filter(is_volume, self.target.members()), None)

    def members(self) -> list[Object]:
        """The objects whose animation moves the result."""
        if pin := self.motion.pin:
            return [pin.object] if pin.object else []
        return [*filter(None, [self.source.object]), *self.target.members()]


def _interpolation_of(path: str, recipe: ResultSettings) -> int:
    """The delta scale hides and flattens, from one frame to the next. A beam's is its length."""
    return CONSTANT if path == "delta_scale" and not recipe.reach else LINEAR


@dataclass(frozen=True)
class Keyed(Motion):
    KIND = "BAKED"

    resumes: Motion
    """What moves the result again once the keys are cleared."""
    checksums: dict[str, str] = field(default_factory=dict)
    """For each keyed path. They tell the bake's keys from the artist's."""
    made_for: str = ""
    """A checksum of the animation that it follows."""
    smoothing: float = 0.0
    on_miss: str = OnMiss.HOLD
    """With which an export solves it again for another clip."""
    frames: range = field(default=range(0), metadata={"transient": True})
    to_write: dict[str, Array] = field(default_factory=dict, metadata={"transient": True})

    def start(self, result: Object, recipe: ResultSettings) -> Self:
        result.rotation_mode = "QUATERNION"
        for path, values in self.to_write.items():
            write_keys(result, path, self.frames, values, _interpolation_of(path, recipe))
        return replace(self, checksums={path: checksum(result, path) for path in self.to_write})

    def stop(self, result: Object, recipe: ResultSettings) -> None:
        remove_keys(result, set(self.checksums))
        if "delta_scale" in self.checksums:
            result.delta_scale = (1, 1, 1)

    def channels(self, result: Object, recipe: ResultSettings) -> set[str]:
        return set(self.checksums)

    def status(self) -> Status:
        return Status(n_("Baked"), "KEYFRAME_HLT")

    def require_untouched(self, result: Object, recipe: ResultSettings) -> None:
        for path, expected in sorted(self.checksums.items()):
            curves = curves_on(result, path)
            plain = all(is_as_written(curve, _interpolation_of(path, recipe)) for curve in curves)
            if curves and not (plain and checksum(result, path) == expected):
                raise ShieldCastError(
                    n_('"{}" has your own keys on {}: use Clear Bake to discard them'),
                    result.name,
                    path,
                )

    @property
    def pin(self) -> Pin | None:
        return self.resumes.pin

    @property
    def unbaked(self) -> Motion:
        return self.resumes
