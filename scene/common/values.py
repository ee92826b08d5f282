"""The values that commands take and return: sources, looks, pins, poses and outcomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, as_point, require_choice, require_whole
from ...solvers.orientation import UP, facing, rolled
from .arrays import Triple, triple
from .choices import DEFAULT_REACH, NO_OBJECT, Aim, Pattern, Shape, Spawn, require_size
from .lookup import as_list, format_count, format_length, original_of, rpt_
from .metadata import is_artists
from .options import Rules, check_options, distance, option, reference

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


def _for(*kinds: Spawn) -> Rules:
    return Rules(shown=lambda spawn: spawn in kinds)


_SHIELDS = _for(Spawn.SHIELD)
_GLOWING = _for(Spawn.SHIELD, Spawn.BEAM, Spawn.FLASH)
_OBJECTS = _for(*set(Spawn) - NO_OBJECT)
_COPIES = ("spawn", Spawn.OBJECT)


@dataclass(frozen=True)
class Look:
    """What appears at a hit."""

    spawn: str = option(Spawn.SHIELD, "Type", "What appears at each hit")
    shape: str = option(Shape.DISC, "Shape", "The outline of the shield", _SHIELDS)
    curved: bool = option(False, "Curved", "Bend the shield to the surface of the volume", _SHIELDS)
    template: Object | None = reference(
        Object,
        "Object",
        "The object to make linked copies of",
        is_artists,
        Rules(_COPIES, _COPIES, _for(Spawn.OBJECT).shown),
    )
    size: float = distance(
        "Size", "The width of the result. Zero picks one to suit the character", min=0
    )
    offset: float = distance("Offset", "Lift the result off the surface", rules=_OBJECTS)
    roll: float = option(
        0.0, "Roll", "Turn the result about the normal", _OBJECTS, step=100, subtype="ANGLE"
    )
    colour: Triple = option(
        COLOUR, "Colour", "The colour of the shield", _GLOWING, subtype="COLOR", min=0, soft_max=1
    )
    pattern: str = option(Pattern.HEXAGONS, "Pattern", "What is drawn on the shield", _SHIELDS)
    glow: float = option(1.0, "Glow", "How bright the shield is", _GLOWING, min=0, soft_max=5)
    reach: float = distance(
        "Reach",
        "How long a beam is when it misses",
        DEFAULT_REACH,
        rules=_for(Spawn.BEAM),
        min=1e-3,
    )

    def __post_init__(self) -> None:
        check_options(self, Look)
        if self.spawn == Spawn.OBJECT and self.template is None:
            raise ShieldCastError(n_("No object to copy: choose one under New Shields (template)"))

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
    """The mesh's count of vertices, the object's count of meshes, and a checksum of the faces."""

    @property
    def vertex_count(self) -> int:
        return int(self.topology.split()[0])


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


@dataclass(frozen=True)
class Outcome:
    """What a command did."""

    results: tuple[Object, ...]
    summary: str
    warnings: tuple[str, ...] = ()
    iterations: int = 0
    error: float = 0.0
    """The most iterations and the largest error of any bisection in the command."""

    @classmethod
    def of(cls, summary: str, results: Iterable[Object], noun: str = "result") -> Self:
        """`summary` has a place for their number."""
        results = tuple(results)
        return cls(results, summary.format(format_count(len(results), noun)))

    @classmethod
    def joined(cls, outcomes: Sequence[Self]) -> Self:
        """Of one command on several things."""
        lists = {
            name: sum((vars(outcome).get(name, ()) for outcome in outcomes), ())
            for name, value in vars(outcomes[0]).items()
            if isinstance(value, tuple)
        }
        lists["warnings"] = tuple(dict.fromkeys(lists["warnings"]))
        return replace(outcomes[0], summary="; ".join(own.summary for own in outcomes), **lists)

    def noted(self, remark: str) -> Self:
        """For what needs nothing of the artist."""
        return replace(self, summary=f"{self.summary}. {remark}") if remark else self

    def warned(self, *warnings: str) -> Self:
        return replace(self, warnings=(*self.warnings, *warnings))


@dataclass(frozen=True, kw_only=True)
class Placed(Outcome):
    """What was placed, ray by ray."""

    rays: tuple[tuple[Source, Object | None], ...]
    """Each source, with its result or None for a miss."""


FLATTENED = 1e-3
"""The depth of a curved shield on a cap. Zero would leave it with no normal."""

_ON_A_MESH = {
    "hit": True,
    "up": UP,
    "radius": np.inf,
    "on_cap": False,
    "outside": False,
    "iterations": 0,
    "error": 0.0,
    "converged": True,
    "start": np.zeros(3),
    "direction": np.zeros(3),
    "length": 0.0,
}


@dataclass(frozen=True)
class Poses:
    """Where results stand, and how that was found: a row for each result, or for each frame."""

    location: Array
    rotation: Array
    hit: Array
    up: Array
    radius: Array
    """Of the volume."""
    on_cap: Array
    outside: Array
    iterations: Array
    error: Array
    converged: Array
    start: Array
    direction: Array
    """The ray as it was cast."""
    length: Array
    """Of a beam; else 0."""

    @classmethod
    def of(cls, location: Array, rotation: Array, **known: Array) -> "Poses":
        rest = {
            name: np.broadcast_to(value, (len(location), *np.shape(value)))
            for name, value in _ON_A_MESH.items()
            if name not in known
        }
        return cls(location, rotation, **known, **rest)

    @classmethod
    def joined(cls, parts: Iterable["Poses"]) -> "Poses":
        parts = list(parts) or [cls.of(np.empty((0, 3)), np.empty((0, 3, 3)))]
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def __getitem__(self, rows: Any) -> "Poses":
        return Poses(*(column[rows] for column in vars(self).values()))

    def as_beams(self, reach: Array | float) -> "Poses":
        """Rows with a `reach` end there if they miss, and have +Z pointing back along the ray."""
        beams = (np.asarray(reach) > 0) & self.direction.any(axis=1)
        if not beams.any():
            return self
        far = self.start + (self.direction.T * reach).T
        location = np.where((beams & ~self.hit)[:, None], far, self.location)
        return replace(
            self,
            location=location,
            rotation=np.where(beams[:, None, None], facing(-self.direction), self.rotation),
            hit=self.hit | beams,
            length=np.where(beams, np.linalg.norm(location - self.start, axis=1), 0),
        )

    def adjusted(self, offset: Array | float, roll: Array | float) -> "Poses":
        """Lifted along the normal and turned about it."""
        lift = (self.rotation[..., 2].T * offset).T
        return replace(self, location=self.location + lift, rotation=rolled(self.rotation, roll))

    def depth(self, bend: float, width: Array | float) -> Array:
        """The Z scale that keeps a curved shield on its wall, and lays it flat on a cap."""
        return np.where(self.on_cap, FLATTENED, np.abs(width) / self.radius / bend)

    def convergence_warnings(self) -> list[str]:
        if self.converged.all():
            return []
        error = format_length(self.error.max())
        return [
            rpt_(
                "The iteration cap stopped the solver with an error of up to {}: "
                "raise the cap, or the tolerance"
            ).format(error)
        ]
