"""The interface of a target, which is whatever a ray can hit, and the values that it returns.

The kinds are `MeshTarget` (mesh_target.py) and the volumes (volumes/). Code that uses a target
never asks which kind it has. Rays are (N, 2, 3) arrays of origins and directions in world space.
"""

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
    """Where some rays met a target, with a row for each ray."""

    poses: Poses
    start: Array
    direction: Array
    """The rays as they were cast, each (N, 3) in world space."""
    struck: Object | None = None
    """The first object that any ray hit."""


@dataclass(frozen=True)
class Pick:
    """What the mouse points at, with the source, the pose and the size of a result put there."""

    target: "Target"
    source: Source
    object: Object
    pose: Poses
    size: float


class Enclosure(Protocol):
    """A volume for which Geometry Nodes can find where a live ray leaves it."""

    @property
    def volume(self) -> Object | None:
        """The volume's object."""
        ...

    def parts(self) -> list[Object]:
        """Return the objects that its nodes read, with the volume first."""
        ...

    def build_inside_nodes(self, tree: GeometryTree) -> "Inside":
        """Add nodes that describe the volume's inside to `tree`, and return them."""
        ...


class Inside(NamedTuple):
    """The inside of a volume as nodes, in the volume's local space."""

    centre: Value | tuple[float, float, float]
    find_exit: Callable[[Value, Value], tuple[Value, Value]]
    """Takes a start and a unit direction. Returns the distance to the surface, and its normal."""
    share: float
    """A source that is outside is brought in to this share of the way from centre to surface."""


class Track(ABC):
    """Gathers what some results need on each frame of a bake, and then gives their poses."""

    @abstractmethod
    def sample(self, depsgraph: Depsgraph) -> None:
        """Read the current frame. It is called once for each frame, in order."""

    @abstractmethod
    def poses(self) -> Iterable[Poses]:
        """Return the poses of each result, with a row for each frame that was sampled."""


class FrameByFrame(Track):
    """A track for poses that have to be solved while their frame is current."""

    def __init__(self, solve: Callable[[Depsgraph], Poses]) -> None:
        self._solve = solve
        self._frames: list[Poses] = []

    def sample(self, depsgraph: Depsgraph) -> None:
        """Solve all the results on the current frame."""
        self._frames.append(self._solve(depsgraph))

    def poses(self) -> Iterable[Poses]:
        """Return what was solved frame by frame, regrouped by result."""
        all_rows = Poses.joined(self._frames)
        result_count = len(self._frames[0].hit)
        return (all_rows[index::result_count] for index in range(result_count))


@dataclass(frozen=True)
class Target(ABC):
    """Something that rays can hit. A subclass's fields are stored with each result's settings."""

    KIND: ClassVar[str]
    """The name by which stored settings refer to this class."""
    SURFACE: ClassVar[Surface]
    """The Place tool's setting that limits it to this kind."""
    DOMED: ClassVar[bool] = False
    """Whether a curved shield on it bends in every direction, and not only around an axis."""
    HOW_TO_FOLLOW: ClassVar[tuple[str, ...]]
    """The operators that make a still result on it follow the animation."""

    # Solving.

    @abstractmethod
    def solve(self, reader: RayReader, rays: Array, depsgraph: Depsgraph) -> Solution:
        """Return where `rays`, which `reader` has read, meet the target on the current frame."""

    def solve_now(self, sources: Sequence[Source], depsgraph: Depsgraph) -> Solution:
        """Read the sources' rays on the current frame, and return where they meet the target."""
        reader = RayReader(sources, depsgraph)
        return self.solve(reader, reader.read_aimed(depsgraph), depsgraph)

    @abstractmethod
    def track(self, reader: RayReader, smoothing: float) -> Track:
        """Return a new track that bakes the reader's rays, steadied over `smoothing` frames."""

    @abstractmethod
    def find_default_size(self, source: Source, solution: Solution, depsgraph: Depsgraph) -> float:
        """Return the width of a result here, for when the artist leaves Size at 0."""

    @abstractmethod
    def list_members(self) -> list[Object]:
        """Return the objects whose animation moves the target."""

    @abstractmethod
    def is_whole(self) -> bool:
        """Return False once something that the target needs has been deleted."""

    # Live results and pins.

    def require_live(self, name: str, is_beam: bool, depsgraph: Depsgraph) -> None:
        """Raise `ShieldCastError` if the result called `name` cannot be live on this target."""

    def as_mesh_target(self) -> Any:
        """Return the `MeshTarget` that nodes cast a live ray at, or None for a volume."""

    def get_enclosure(self) -> Enclosure | None:
        """Return the volume that nodes find a live ray's way out of, if they can."""

    def find_formula_drivers(self) -> Callable[[LiveDrivers, float], None] | None:
        """Return a function that adds drivers for the hit, if a formula for it fits into drivers.

        The function takes the builder of the drivers, and the shield's bend.
        """

    def skin(self, name: str) -> list[Object] | None:
        """Return the meshes that the result called `name` can be pinned to, or None for any."""
        raise ShieldCastError(n_('"{}" is on a volume: use Make Live'), name)

    # Editing and drawing.

    def changed(self, *, volume: "Target | None" = None, **fields: object) -> "Target | None":
        """Return a copy on another volume, or with those `fields` that are not None changed.

        A target that is no volume has none of them, and returns None.
        """

    def encloses(self, point: Array, depsgraph: Depsgraph) -> bool:
        """Return whether it is drawn as wire around a world point, which is then in plain sight."""
        return False

    def build_guide_lines(self, depsgraph: Depsgraph) -> Array:
        """Return (N, 2, 3) lines in world space, for the overlay to draw."""
        return np.empty((0, 2, 3))

    def steps(self, source: Source, depsgraph: Depsgraph) -> Array:
        """Return the (N, 3) world points that the solver tries in turn for one source's ray."""
        return np.empty((0, 3))

    # Finding a target.

    @classmethod
    def restored(cls, entries: Entries, **ready: object) -> Self:
        """Return the target that `entries` store. `ready` gives fields that are already read."""
        return unpack(cls, entries, **ready)

    @classmethod
    @abstractmethod
    def claims(cls, obj: Object) -> bool:
        """Return whether `obj` is a target of this kind."""

    @classmethod
    @abstractmethod
    def picks(
        cls, sight: Source, objects: list[Object], smooth: bool, depsgraph: Depsgraph
    ) -> Iterator[Pick]:
        """Yield the places where the line of `sight` meets `objects`, which this kind claims."""
