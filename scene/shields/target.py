"""What every kind of target can do. Code that uses a target never asks which kind it has."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, Self

import numpy as np
from bpy.types import Depsgraph, Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ..common.choices import Surface
from ..common.formats import Entries
from ..common.metadata import unpack
from ..common.nodes import GeometryTree, Value
from ..common.values import Poses, Source
from ..rigs.sources import RayReader
from .drivers import LiveDrivers


@dataclass(frozen=True)
class Solution:
    poses: Poses
    start: Array
    direction: Array
    """The rays as they were cast."""
    struck: Object | None = None
    """The first object that any ray hit."""


@dataclass(frozen=True)
class Pick:
    """What a line of sight points at, and a source that puts a result there."""

    target: "Target"
    source: Source
    object: Object
    pose: Poses
    size: float


class Enclosure(Protocol):
    """A volume that live rays leave."""

    @property
    def volume(self) -> Object | None: ...

    def parts(self) -> list[Object]:
        """The objects that its nodes read."""
        ...

    def inside_nodes(self, tree: GeometryTree) -> "Inside": ...


class Inside(NamedTuple):
    """The inside of a volume as nodes, in its own space."""

    centre: Value | tuple[float, float, float]
    leaving: Callable[[Value, Value], tuple[Value, Value]]
    """For a start and a unit direction: the distance to the surface, and the normal there."""
    share: float
    """A source outside is brought this far in."""


class Track(ABC):
    """Gathers what some results need on each frame, and then gives their poses."""

    @abstractmethod
    def sample(self, depsgraph: Depsgraph) -> None: ...

    @abstractmethod
    def poses(self) -> Iterable[Poses]:
        """For each result, a row for each frame."""


class FrameByFrame(Track):
    """For poses that have to be solved while their frame is current."""

    def __init__(self, solve: Callable[[Depsgraph], Poses]) -> None:
        self._solve = solve
        self._frames: list[Poses] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        self._frames.append(self._solve(depsgraph))

    def poses(self) -> Iterable[Poses]:
        joined = Poses.joined(self._frames)
        count = len(self._frames[0].hit)
        return (joined[index::count] for index in range(count))


@dataclass(frozen=True)
class Target(ABC):
    KIND: ClassVar[str]
    """Its name in stored recipes."""
    SURFACE: ClassVar[Surface]
    """The Place tool's setting that limits it to this kind."""
    DOMED: ClassVar[bool] = False
    """A curved shield on it bends in every direction."""
    HOW_TO_FOLLOW: ClassVar[tuple[str, ...]]
    """The operators that make a still result on it follow the animation."""

    @abstractmethod
    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        """Where `rays`, which `reader` gave, meet the target now."""

    def solve_now(self, sources: Sequence[Source], depsgraph: Depsgraph) -> Solution:
        reader = RayReader(sources, depsgraph)
        return self.solve(reader, reader.read_aimed(depsgraph), depsgraph)

    @abstractmethod
    def track(self, reader: RayReader, smoothing: float) -> Track: ...

    @abstractmethod
    def default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float: ...

    @abstractmethod
    def members(self) -> list[Object]:
        """The objects whose animation moves it."""

    @abstractmethod
    def is_whole(self) -> bool:
        """False once something that it needs was deleted."""

    def require_live(self, name: str, is_beam: bool, depsgraph: Depsgraph) -> None:
        """Refuses what a live motion cannot do for the result called `name`."""

    def node_scope(self) -> Any:
        """The `MeshTarget` that nodes cast a live ray at, if it is one."""

    def enclosure(self) -> Enclosure | None:
        """What nodes find a live ray's way out of."""

    def closed_form(self) -> Callable[[LiveDrivers, float], None] | None:
        """Where it has one that fits into drivers, which need no helper: what adds those."""

    def skin(self, name: str) -> list[Object] | None:
        """The meshes that the result called `name` can be pinned to; None for all in sight."""
        raise ShieldCastError(n_('"{}" is on a volume: use Make Live'), name)

    def changed(
        self, *, caps: str | None = None, volume: "Target | None" = None
    ) -> "Target | None":
        """With other caps, or on another volume. None if it has no such settings."""

    def encloses(self, point: Array, depsgraph: Depsgraph) -> bool:
        """Whether it is drawn as wire around `point`, which is then in plain sight."""
        return False

    def guides(self, depsgraph: Depsgraph) -> Array:
        """(N, 2, 3) lines for the overlay to draw."""
        return np.empty((0, 2, 3))

    def steps(self, source: Source, depsgraph: Depsgraph) -> Array:
        """(N, 3) the guesses that the solver makes for one ray."""
        return np.empty((0, 3))

    @classmethod
    def restored(cls, entries: Entries, **ready: object) -> Self:
        return unpack(cls, entries, **ready)

    @classmethod
    @abstractmethod
    def claims(cls, obj: Object) -> bool:
        """Whether `obj` is a target of this kind."""

    @classmethod
    @abstractmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        """Where a line of sight meets `objects`, which this kind claims."""

    @classmethod
    @abstractmethod
    def flare_fit(cls, obj: Object, depsgraph: Depsgraph) -> tuple[float, Array]:
        """A flare's default size on `obj`, and the way that is up."""
