"""Sources, looks and pins: the values that a result is made from."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import as_point, require_choice, require_number, require_whole
from ..blender.arrays import Triple, triple
from ..blender.lookup import as_list, original_of
from .choices import Aim, Pattern, Shape, Spawn
from .limits import DEFAULT_REACH, LARGEST_NUMBER, require_size

COLOUR = (0.05, 0.42, 1.0)


@dataclass(frozen=True)
class Source:
    """Where one ray starts and how it is aimed: an object, its bone or vertex, or a fixed ray."""

    object: Object | None = None
    bone: str = ""
    aim: str = Aim.AUTO
    turn: float = 0.0
    """This ray's angle within a fan, in radians."""
    vertex: int = -1
    """A vertex of the evaluated mesh, which aims along its normal."""
    origin: Triple = (0.0, 0.0, 0.0)
    direction: Triple = (0.0, 0.0, 1.0)
    """With no object, the ray in world space."""
    steady: bool = False
    """A hand's RADIAL ray goes through the middle of its forearm, seen from above. That stays
    clear of the axis when the hand crosses in front of the chest."""

    def __post_init__(self) -> None:
        require_choice("aim", self.aim, list(Aim))
        require_size("turn", self.turn)
        require_whole("vertex", self.vertex, at_least=-1)
        if self.object is not None:
            convert(self, object=original_of)
        if not isinstance(self.bone, str):
            raise ShieldCastError(n_("bone must be a name, not {!r}: pass bone.name"), self.bone)
        convert(self, turn=float, vertex=int, steady=bool)
        for name in ("origin", "direction"):
            vars(self)[name] = triple(as_point(name, getattr(self, name)))

    @property
    def label(self) -> str:
        if self.object:
            return self.bone or self.object.name
        return self.bone or "Point"


@dataclass(frozen=True)
class Look:
    """What appears at a hit."""

    spawn: str = Spawn.SHIELD
    shape: str = Shape.DISC
    curved: bool = False
    template: Object | None = None
    """The object to copy when `spawn` is OBJECT."""
    size: float = 0.0
    """The width. Zero suits the character, or keeps the template's own size."""
    offset: float = 0.0
    roll: float = 0.0
    colour: Triple = COLOUR
    pattern: str = Pattern.HEXAGONS
    glow: float = 1.0
    reach: float = DEFAULT_REACH
    """How long a beam is when it misses."""

    def __post_init__(self) -> None:
        require_choice("spawn", self.spawn, list(Spawn))
        require_choice("shape", self.shape, list(Shape))
        require_size("size", self.size, at_least=0)
        require_choice("pattern", self.pattern, list(Pattern))
        require_size("glow", self.glow, at_least=0)
        vars(self)["colour"] = triple(as_point("colour", self.colour))
        for part in self.colour:
            require_size("colour", part, at_least=0)
        require_number("reach", self.reach, above=0, at_most=LARGEST_NUMBER)
        require_size("offset", self.offset)
        require_size("roll", self.roll)
        if self.spawn == Spawn.OBJECT and self.template is None:
            raise ShieldCastError(n_("No object to copy: choose one under New Results (template)"))

    @property
    def beam_reach(self) -> float:
        """Zero for all that is not a beam."""
        return float(self.reach) if self.spawn == Spawn.BEAM else 0.0


DEFAULT_LOOK = Look()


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


def as_sources(given: Source | Iterable[Source]) -> list[Source]:
    sources = as_list(given)
    for source in sources:
        if not isinstance(source, Source):
            raise ShieldCastError(n_("Expected a Source, not {!r}: pass Source(obj, bone)"), source)
    return sources


def convert(value: object, **kinds: Callable[[Any], Any]) -> None:
    """A frozen value's fields, into what Blender can store: NumPy's numbers are not that."""
    for name, kind in kinds.items():
        vars(value)[name] = kind(getattr(value, name))
