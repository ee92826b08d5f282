"""The values that commands take and return: sources, looks, pins, poses and outcomes."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from bpy.types import Object

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array, as_point, require_choice, require_whole
from ...solvers.orientation import UP
from ...solvers.result_poses import lift_and_roll, place_beams
from .arrays import Triple, as_triple
from .choices import DEFAULT_REACH, NO_OBJECT, Aim, Pattern, Shape, Spawn, require_size
from .lookup import as_list, deduplicate, format_count, format_length, get_original, rpt_
from .metadata import METADATA_KEY, is_artists, is_beam
from .options import Rules, check_options, distance_option, option, pointer_option

DEFAULT_COLOUR = (0.05, 0.42, 1.0)
"""The default colour of a shield, in linear RGB."""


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
            convert_fields(self, object=get_original)
        if not isinstance(self.bone, str):
            raise ShieldCastError(n_("bone must be a name, not {!r}: pass bone.name"), self.bone)
        convert_fields(self, turn=float, vertex=int, steady=bool)
        for name in ("origin", "direction"):
            vars(self)[name] = as_triple(as_point(name, getattr(self, name)))

    @property
    def label(self) -> str:
        """Return a short name for the source, to name its result after."""
        if self.object:
            return self.bone or self.object.name
        return self.bone or "Point"


def _show_for(*kinds: Spawn) -> Rules:
    """Return rules that draw an option only for these kinds of result."""
    return Rules(shown=lambda spawn: spawn in kinds)


_FOR_SHIELDS = _show_for(Spawn.SHIELD)
_FOR_GLOWING = _show_for(Spawn.SHIELD, Spawn.BEAM, Spawn.FLASH)
_FOR_OBJECTS = _show_for(*set(Spawn) - NO_OBJECT)
_SPAWNS_COPIES = ("spawn", Spawn.OBJECT)


@dataclass(frozen=True)
class Look:
    """What appears at a hit."""

    spawn: str = option(Spawn.SHIELD, "Type", "What appears at each hit")
    shape: str = option(Shape.DISC, "Shape", "The outline of the shield", _FOR_SHIELDS)
    curved: bool = option(
        False, "Curved", "Bend the shield to the surface of the volume", _FOR_SHIELDS
    )
    template: Object | None = pointer_option(
        Object,
        "Object",
        "The object to make linked copies of",
        is_artists,
        _show_for(Spawn.OBJECT)._replace(implies=_SPAWNS_COPIES, needs=_SPAWNS_COPIES),
    )
    size: float = distance_option("Size", "Its width. Zero picks one to suit the character", min=0)
    offset: float = distance_option("Offset", "Lift it off the surface", rules=_FOR_OBJECTS)
    roll: float = option(
        0.0, "Roll", "Turn it about the normal", _FOR_OBJECTS, step=100, subtype="ANGLE"
    )
    colour: Triple = option(
        DEFAULT_COLOUR,
        "Colour",
        "The colour of the shield",
        _FOR_GLOWING,
        subtype="COLOR",
        min=0,
        soft_max=1,
    )
    pattern: str = option(Pattern.HEXAGONS, "Pattern", "What is drawn on the shield", _FOR_SHIELDS)
    glow: float = option(1.0, "Glow", "How bright the shield is", _FOR_GLOWING, min=0, soft_max=5)
    reach: float = distance_option(
        "Reach",
        "How long a beam is when it misses",
        DEFAULT_REACH,
        rules=_show_for(Spawn.BEAM),
        min=1e-3,
    )

    def __post_init__(self) -> None:
        check_options(self, Look)
        if self.spawn == Spawn.OBJECT and self.template is None:
            raise ShieldCastError(n_("No object to copy: choose one beside Type (template)"))

    @property
    def beam_reach(self) -> float:
        """Return how long a beam is when it misses, or zero for all that is not a beam."""
        return float(self.reach) if self.spawn == Spawn.BEAM else 0.0


DEFAULT_LOOK = Look()


@dataclass(frozen=True)
class Pin:
    """Names a spot on one triangle of an evaluated mesh."""

    object: Object
    instance: int
    """Which of the object's meshes, for one that has instances."""
    vertices: tuple[int, int, int]
    weights: Triple
    """The barycentric weight of each of `vertices`."""
    rotation: Triple
    """The result's XYZ Euler angles in the triangle's frame, in radians."""
    topology: str
    """The mesh's count of vertices, the object's count of meshes, and a checksum of the faces."""

    @property
    def vertex_count(self) -> int:
        """Return how many vertices the mesh had when the pin was made."""
        return int(self.topology.split()[0])


def as_sources(sources: Source | Iterable[Source]) -> list[Source]:
    """Return one source or several as a list, and refuse anything else."""
    sources = as_list(sources)
    for source in sources:
        if not isinstance(source, Source):
            raise ShieldCastError(n_("Expected a Source, not {!r}: pass Source(obj, bone)"), source)
    return sources


def convert_fields(value: object, **kinds: Callable[[Any], Any]) -> None:
    """Pass each named field of a frozen dataclass through its function in `kinds`, in place.

    This gives them types that Blender can store, which NumPy's numbers are not.
    """
    for name, kind in kinds.items():
        vars(value)[name] = kind(getattr(value, name))


def format_result_count(results: Sequence[Object]) -> str:
    """Return a phrase such as "2 shields" or "1 empty". A mixture is counted as objects."""
    nouns = set()
    for result in results:
        if is_beam(result):
            nouns.add("beam")
        elif is_artists(result) or result[METADATA_KEY].get("copied"):
            nouns.add("object")
        else:
            nouns.add("empty" if result.type == "EMPTY" else "shield")
    return format_count(len(results), nouns.pop() if len(nouns) == 1 else "object")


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
    def of(cls, summary: str, results: Iterable[Object], noun: str = "") -> Self:
        """Build an outcome whose `summary` has the count of `results` in its braces.

        They are counted as `noun`, or else as what they are.
        """
        results = tuple(results)
        count = format_count(len(results), noun) if noun else format_result_count(results)
        return cls(results, summary.format(count))

    @classmethod
    def joined(cls, outcomes: Sequence[Self]) -> Self:
        """Merge the outcomes of one command on several things, with each warning once."""
        first = outcomes[0]
        merged: dict[str, Any] = {}
        for name, value in vars(first).items():
            if isinstance(value, tuple):
                merged[name] = ()
                for outcome in outcomes:
                    merged[name] += vars(outcome).get(name, ())
        merged["warnings"] = tuple(deduplicate(merged["warnings"]))
        summary = "; ".join(outcome.summary for outcome in outcomes)
        return replace(first, summary=summary, **merged)

    def with_remark(self, remark: str) -> Self:
        """Return a copy with a remark after its summary, for what needs nothing of the artist."""
        return replace(self, summary=f"{self.summary}. {remark}") if remark else self

    def with_figures(self, poses: "Poses") -> Self:
        """Return a copy with the worst figures of the poses' bisections, and any warning."""
        iterations = int(poses.iterations.max(initial=0))
        outcome = replace(self, iterations=iterations, error=float(poses.error.max(initial=0)))
        return outcome.with_warnings(*poses.warn_if_not_converged())

    def with_warnings(self, *warnings: str) -> Self:
        """Return a copy with more warnings."""
        return replace(self, warnings=(*self.warnings, *warnings))


@dataclass(frozen=True, kw_only=True)
class Placed(Outcome):
    """What was placed, ray by ray."""

    rays: tuple[tuple[Source, Object | None], ...]
    """Each source, with its result or None for a miss."""


FLATTENED = 1e-3
"""The depth of a curved shield on a cap. Zero would leave it with no normal."""

_POSE_DEFAULTS = {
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
"""One row of each optional field of `Poses`, as it is for a hit on a mesh."""


@dataclass(frozen=True)
class Poses:
    """Holds where results stand, and how that was found, in world space.

    Each field has N rows: one for each result, or for each frame.
    """

    location: Array
    """(N, 3)"""
    rotation: Array
    """(N, 3, 3) with +Z on the surface's normal."""
    hit: Array
    """(N,) whether the ray met its target."""
    up: Array
    """(N, 3) the direction that +Y is kept nearest to."""
    radius: Array
    """(N,) the radius of the volume; infinite on a mesh."""
    on_cap: Array
    """(N,) whether the hit is on the top or the bottom of a cylinder."""
    outside: Array
    """(N,) whether the ray started outside the volume."""
    iterations: Array
    """(N,) how many steps the bisection took."""
    error: Array
    """(N,) how far from the surface it may have stopped, in the scene's units."""
    converged: Array
    """(N,) whether it came within its tolerance."""
    start: Array
    """(N, 3) where the ray started."""
    direction: Array
    """(N, 3) the direction in which the ray was cast."""
    length: Array
    """(N,) the length of a beam; else 0."""

    @classmethod
    def of(cls, location: Array, rotation: Array, **known: Array) -> "Poses":
        """Build poses from the fields that are `known`. The others are as for a hit on a mesh."""
        defaults = {
            name: np.broadcast_to(row, (len(location), *np.shape(row)))
            for name, row in _POSE_DEFAULTS.items()
            if name not in known
        }
        return cls(location, rotation, **known, **defaults)

    @classmethod
    def joined(cls, parts: Iterable["Poses"]) -> "Poses":
        """Return the rows of all `parts`, one after another."""
        parts = list(parts)
        if not parts:
            parts = [cls.of(np.empty((0, 3)), np.empty((0, 3, 3)))]
        columns = {}
        for name in vars(parts[0]):
            columns[name] = np.concatenate([getattr(part, name) for part in parts])
        return cls(**columns)

    def __getitem__(self, rows: Any) -> "Poses":
        """Return these rows, which may be any NumPy index."""
        columns = [values[rows] for values in vars(self).values()]
        return Poses(*columns)

    def make_beams(self, reach: Array | float) -> "Poses":
        """Return the poses with each row whose `reach`, a number or (N,), is above 0 as a beam.

        A beam that misses ends at its reach. Its +Z points back along the ray.
        """
        is_beam = (np.asarray(reach) > 0) & self.direction.any(axis=1)
        if not is_beam.any():
            return self
        location, rotation, length = place_beams(
            self.location, self.rotation, self.hit, self.start, self.direction, is_beam, reach
        )
        hit = self.hit | is_beam
        return replace(self, location=location, rotation=rotation, hit=hit, length=length)

    def lift_and_roll(self, offset: Array | float, roll: Array | float) -> "Poses":
        """Return the poses lifted by `offset` along the normal, and turned `roll` radians about it.

        Each is a number or (N,).
        """
        location, rotation = lift_and_roll(self.location, self.rotation, offset, roll)
        return replace(self, location=location, rotation=rotation)

    def depth(self, bend: float, width: Array | float) -> Array:
        """Return the (N,) Z scale that keeps a curved shield on its wall, or flat on a cap.

        `bend` is the width over the radius that the shield's mesh was bent for.
        """
        return np.where(self.on_cap, FLATTENED, np.abs(width) / self.radius / bend)

    def warn_if_not_converged(self) -> list[str]:
        """Return a warning if any bisection stopped short of its tolerance, else none."""
        if self.converged.all():
            return []
        error = format_length(self.error.max())
        return [
            rpt_(
                "The iteration cap stopped the solver with an error of up to {}: "
                "raise the cap, or the tolerance"
            ).format(error)
        ]
