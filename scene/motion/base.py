"""What every kind of motion can do, and the recipe that holds one."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Literal, NamedTuple, Self

from bpy.types import Constraint, Depsgraph, Object

from ..model.migrations import Entries
from ..model.packing import unpacked
from ..model.stamps import is_volume
from ..model.values import Pin, Source
from ..targets.base import Target
from .slots import Rig, Slot


class Status(NamedTuple):
    label: str
    icon: Literal["DRIVER", "PINNED", "KEYFRAME_HLT"]


@dataclass(frozen=True)
class Motion(ABC):
    KIND: ClassVar[str]
    """Its name in stored recipes."""

    @abstractmethod
    def start(self, result: Object, recipe: "Recipe") -> Self:
        """Set a still result going. Returns the motion as it is to be stored."""

    @abstractmethod
    def stop(self, result: Object, recipe: "Recipe") -> None:
        """Take away all that `start` added."""

    @abstractmethod
    def channels(self, result: Object, recipe: "Recipe") -> set[str]:
        """The data paths that it drives or keys."""

    @abstractmethod
    def status(self) -> Status | None:
        """For the panel; None if the result does not move."""

    def constraints(self, result: Object, recipe: "Recipe") -> list[Constraint]:
        """Those of the result's that it added."""
        return []

    def require_possible(self, name: str, recipe: "Recipe", depsgraph: Depsgraph) -> None:
        """Refuses what `start` could not do for the result called `name`."""

    def warnings(self, recipe: "Recipe") -> list[str]:
        """Where it falls short of a bake."""
        return []

    def shared_helper(self, result: Object, recipe: "Recipe") -> tuple[Rig, Slot] | None:
        """The kind of helper that it shares with others, and its own part in that."""
        return None

    def require_untouched(self, result: Object, recipe: "Recipe") -> None:
        """Refuses if stopping would lose work of the artist's."""

    @property
    def pin(self) -> Pin | None:
        """The spot that the result keeps to, in place of its ray."""
        return None

    @property
    def unbaked(self) -> "Motion":
        return self

    @classmethod
    def restored(cls, entries: Entries, restore: Callable[[Entries], "Motion"]) -> Self:
        """`restore` is for a motion that holds another."""
        return unpacked(cls, entries)


@dataclass(frozen=True)
class Recipe:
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
