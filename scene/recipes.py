"""The model as values: a source's ray meets a target, and a result with some look appears."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from bpy.types import Collection, Object

from ..solvers.checks import (
    ShieldCastError,
    as_point,
    require_choice,
    require_number,
    require_whole,
)
from ..solvers.cylinder import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, check_limits
from .lookup import as_list, original_of

Triple = tuple[float, float, float]

AXES = ("X", "Y", "Z", "NEG_X", "NEG_Y", "NEG_Z")
AIMS = ("AUTO", *AXES, "LIMB", "RADIAL")
MOST_RESULTS = 10_000


@dataclass(frozen=True)
class Source:
    """Where one ray starts and how it is aimed: an object, its bone or vertex, or a fixed ray."""

    object: Object | None = None
    bone: str = ""
    aim: str = "AUTO"
    turn: float = 0.0
    """This ray's angle within a fan, in radians."""
    vertex: int = -1
    """A vertex of the evaluated mesh, which aims along its normal."""
    origin: Triple = (0.0, 0.0, 0.0)
    direction: Triple = (0.0, 0.0, 1.0)
    """With no object, the ray in world space."""

    def __post_init__(self) -> None:
        require_choice("aim", self.aim, AIMS)
        require_number("turn", self.turn)
        require_whole("vertex", self.vertex, at_least=-1)
        if self.object is not None:
            _convert(self, object=original_of)
        if not isinstance(self.bone, str):
            raise ShieldCastError(f"bone must be a name, not {self.bone!r}: pass bone.name")
        _convert(self, turn=float, vertex=int)
        for name in ("origin", "direction"):
            vars(self)[name] = tuple(as_point(name, getattr(self, name)).tolist())

    @property
    def label(self) -> str:
        return self.bone or (self.object.name if self.object else "Point")


@dataclass(frozen=True)
class CylinderTarget:
    cylinder: Object
    caps: str = "FLAT"
    tolerance: float = DEFAULT_TOLERANCE
    max_iterations: int = DEFAULT_MAX_ITERATIONS

    def __post_init__(self) -> None:
        require_choice("caps", self.caps, ("FLAT", "WALL"))
        check_limits(self.tolerance, self.max_iterations)
        _convert(self, tolerance=float, max_iterations=int)

    @property
    def rules(self) -> dict[str, Any]:
        """As the solver takes them."""
        return {
            "keep_on_wall": self.caps == "WALL",
            "tolerance": self.tolerance,
            "max_iterations": self.max_iterations,
        }


@dataclass(frozen=True)
class MeshTarget:
    objects: tuple[Object, ...] | Collection | None = None
    """None stands for all that is visible."""
    backfaces: bool = False
    smooth: bool = False
    skip_limb: bool = True
    cylinder: Object | None = None
    """Gives RADIAL its axis. It is not hit."""

    def __post_init__(self) -> None:
        _convert(self, backfaces=bool, smooth=bool, skip_limb=bool)


Target = CylinderTarget | MeshTarget


@dataclass(frozen=True)
class Look:
    """What appears at a hit."""

    spawn: str = "SHIELD"
    shape: str = "DISC"
    curved: bool = False
    template: Object | None = None
    """The object to copy when `spawn` is OBJECT."""
    size: float = 0.0
    """The width. Zero suits the character, or keeps the template's own size."""
    offset: float = 0.0
    roll: float = 0.0

    def __post_init__(self) -> None:
        require_choice("spawn", self.spawn, ("SHIELD", "EMPTY", "OBJECT"))
        require_choice("shape", self.shape, ("RECTANGLE", "DISC", "HEXAGON"))
        require_number("size", self.size, at_least=0)
        require_number("offset", self.offset)
        require_number("roll", self.roll)
        if self.spawn == "OBJECT" and self.template is None:
            raise ShieldCastError("No object to copy: choose one in the Result panel (template)")


@dataclass(frozen=True)
class Pin:
    """A spot on one triangle of an evaluated mesh."""

    object: Object
    instance: int
    """Which of the object's meshes, for one that has instances."""
    vertices: tuple[int, int, int]
    weights: Triple
    rotation: Triple
    """The result's XYZ Euler angles in the triangle's frame."""
    topology: str


@dataclass(frozen=True)
class Recipe:
    """How a result was made: enough to solve it again."""

    source: Source
    target: Target
    live: bool = False
    """It follows by constraints and drivers, or will again once its bake is cleared."""
    pin: Pin | None = None
    bend: float = 0.0
    """Width over radius for which a curved shield's mesh was made."""


@dataclass(frozen=True)
class Outcome:
    """What a command did."""

    results: tuple[Object, ...]
    summary: str
    warnings: tuple[str, ...] = ()
    iterations: int = 0
    error: float = 0.0
    """The most iterations and the largest error of any bisection in the command."""


@dataclass(frozen=True, kw_only=True)
class Placed(Outcome):
    rays: tuple[tuple[Source, Object | None], ...]
    """Each source, with its result or None for a miss."""


def as_sources(given: Source | Iterable[Source]) -> list[Source]:
    sources: list[Any] = as_list(given)
    for source in sources:
        if not isinstance(source, Source):
            raise ShieldCastError(f"Expected a Source, not {source!r}: pass Source(obj, bone)")
    return sources


def require_few_enough(count: int) -> None:
    if count > MOST_RESULTS:
        raise ShieldCastError(
            f"That would make {count:,} results and the limit is {MOST_RESULTS:,}: "
            "lower the count, or use fewer sources"
        )


def _convert(value: Any, **kinds: Callable[[Any], Any]) -> None:
    """Into what Blender can store, which NumPy's numbers and evaluated objects are not."""
    vars(value).update({name: kind(getattr(value, name)) for name, kind in kinds.items()})
