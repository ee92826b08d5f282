"""The settings that the artist gives a volley, and their checks."""

from dataclasses import dataclass, field
from typing import Any

from bpy.types import Collection, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import require_number
from ...common.choices import MOST_IN_A_VOLLEY, At, Hands, Response, Rhythm, require_within
from ...common.lookup import (
    Objects,
    as_list,
    as_objects,
    deduplicate,
    get_frame_rate,
    get_original,
)
from ...common.metadata import is_artists
from ...common.options import (
    IN_FRAMES,
    FrameOptions,
    Rules,
    check_options,
    distance_option,
    option,
    optional,
    pointer_option,
)
from ...common.values import Source, convert_fields
from ...common.visibility import find_character, gather_family_meshes, is_a_body
from ...rigs.anatomy import find_anatomy
from ...rigs.carriers import find_wielder
from ...rigs.hands import find_hands
from ...rigs.skeleton import PERSON_HEIGHT, Build, Skeleton
from ...shields.characters import find_owning_character, gather_character_barriers
from ..impacts.settings import FilmOptions, WearOptions
from .ammunition import PRESETS, Ammunition, Preset

_COUNT = 20
"""The most shots that a volley has by default."""
_SHOTS_A_SECOND = 4
"""With more than this, one block runs into the next."""
_SIZE = 0.02
"""The default radius of a shot at a person, in metres."""
_LIFETIME = 0.375
"""How long a ricochet lasts by default, in seconds."""


def _share_option(name: str, description: str) -> float:
    """Declare an option for a share of the shots that would otherwise go to the shields."""
    rules = Rules(shown=lambda at: at != At.BODY)
    return option(0.0, name, description, rules, min=0, max=1, subtype="FACTOR")


@dataclass(frozen=True, kw_only=True)
class VolleyOptions(WearOptions, FilmOptions):
    """Declares the options that a volley's object keeps as custom properties.

    It has `guard` only until a solve has followed that: see scene/fight/guard/requests.py.
    """

    count: int | None = optional(
        _COUNT,
        "Count",
        "How many shots to generate. If left out, four for each second, and at most 20",
        "use_count",
        min=0,
        soft_max=200,
    )
    ammunition: str = option(Ammunition.BOLT, "Ammunition", "What the guns fire")
    at: str = option(At.AUTO, "Aim At", "What the shots are aimed at")
    seed: int = option(0, "Seed", "The same seed gives the same volley", min=0)
    rhythm: str = option(Rhythm.EVEN, "Rhythm", "When the shots land")
    speed: float | None = optional(
        PRESETS[Ammunition.BOLT].speed,
        "Speed",
        "Of the shots, in units a second. If left out, it suits the character",
        "use_speed",
        rules=Rules(unit="{}/s"),
        min=0,
        step=100,
    )
    arc: float = distance_option("Arc", "Lob the shots this high above the straight line", step=10)
    swerve: float = distance_option("Swerve", "Bend the shots this far to their right", step=10)
    miss_share: float = _share_option("Near Misses", "The share of the shots that narrowly miss")
    body_share: float = _share_option(
        "Body Shots", "The share of the shots that go for the body instead"
    )
    guard: bool = option(
        False,
        "Block These Shots",
        "Put this volley on the guard, which meets what goes for the body",
    )
    turn_guns: bool = option(False, "Turn Guns", "Point each gun along its shots")
    scorch: bool = option(True, "Scorch Marks", "A miss or a ricochet leaves a mark on the set")
    markers: bool = option(False, "Timeline Markers", "Add a marker at each impact")
    model: Object | None = pointer_option(
        Object, "Model", "Your own object for each shot, flying along its +Z", is_artists
    )
    response: str = option(Response.BOUNCE, "On a Shield", "What a shot does on a shield")
    max_bounces: int = option(
        2, "Bounces", "A shot vanishes at the impact after this many bounces", min=0
    )
    lifetime: float | None = optional(
        9.0,
        "Lifetime",
        "A shot vanishes this many frames after its first bounce. If left out, after 3/8 second",
        "use_lifetime",
        rules=IN_FRAMES,
        min=0,
        step=100,
        precision=0,
    )


@dataclass(frozen=True)
class VolleySettings(VolleyOptions, FrameOptions):
    """Fire shots that land on the shields and force fields of one character or of several.

    `guns` are objects or Sources. With none, guns are put where the shields face most often.
    `at` is SHIELDS, BODY or AUTO, and `rhythm` is EVEN, BURSTS or MARKERS. Of the shots at the
    shields, `miss_share` narrowly miss instead, and `body_share` go for the body. With `guard`,
    the shields move to meet those, and AUTO sends all but the near misses at the body.
    """

    character: Objects
    guns: Any = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.count is not None:
            require_number("count", self.count)
            way_out = n_("lower the count, or add a second volley")
            require_within(self.count, MOST_IN_A_VOLLEY, n_("shots"), way_out)
        if self.speed is not None:
            require_number("speed", self.speed, above=0)
        check_options(self, VolleyOptions)
        if self.miss_share + self.body_share > 1 + 1e-6:
            raise ShieldCastError(n_("miss_share and body_share add up to more than 1: lower one"))
        convert_fields(self, character=_as_characters, guns=_as_guns)
        if self.lifetime is None:
            convert_fields(self, lifetime=lambda _: _LIFETIME * get_frame_rate())
        if not self.characters:
            raise ShieldCastError(n_("There is no target: name a character"))
        for gun in self.guns:
            if gun.object in self.characters:
                raise ShieldCastError(
                    n_('"{}" cannot be a gun and its own target: choose another gun'), gun.label
                )
        if self.model and not gather_family_meshes([self.model]):
            raise ShieldCastError(
                n_('"{}" has no mesh to show as a shot: choose another model'), self.model.name
            )

    @property
    def characters(self) -> list[Object]:
        """The characters that are shot at."""
        return as_objects(self.character)

    @property
    def side(self) -> Object:
        """The character whose colours the bolts have: a shooter with shields, or else a target."""
        for gun in self.guns:
            if not gun.object:
                continue
            shooter = find_owning_character(find_wielder(gun.object))
            if gather_character_barriers(shooter):
                return shooter
        return self.characters[0]

    def choose_count(self, frames: range) -> int:
        """Return the count that was set, or else one that suits so many frames."""
        if self.count is not None:
            return self.count
        if self.rhythm == Rhythm.MARKERS:
            return _COUNT
        return min(max(int(_SHOTS_A_SECOND * len(frames) / get_frame_rate()), 1), _COUNT)

    def is_at_body(self, is_guarded: bool) -> bool:
        """Return whether all shots but the near misses are to go for the body."""
        if self.at != At.AUTO:
            return self.at == At.BODY
        # Only a shot at a shield lands exactly on a marker, and a share that was set holds.
        return is_guarded and not self.body_share and self.rhythm != Rhythm.MARKERS

    @property
    def preset(self) -> Preset:
        """The settings that go with its ammunition."""
        return PRESETS[self.ammunition]

    @property
    def has_arrows(self) -> bool:
        """Whether it fires arrows."""
        return self.ammunition == Ammunition.ARROW

    def choose_speed(self, build: Build) -> float:
        """Return the speed that was set, or else one that suits the build, in units a second."""
        return self.speed or self.preset.speed * build.stature / PERSON_HEIGHT


def choose_shot_size(build: Build) -> float:
    """Return a radius for the shots that suits a character of this build, in scene units."""
    return _SIZE * build.stature / PERSON_HEIGHT


def as_gun(shooter: Object | Source) -> Source:
    """Return the source that an object fires from. For a character, that is its right hand."""
    gun = shooter if isinstance(shooter, Source) else Source(get_original(shooter))
    if not gun.object or not is_whole_object(gun) or not is_a_body(gun.object):
        return gun
    rig = find_character(gun.object)
    if not find_anatomy(rig):
        return gun
    hands = find_hands(Skeleton(rig))
    return Source(rig, hands.get(Hands.RIGHT) or hands[Hands.LEFT])


def is_whole_object(gun: Source) -> bool:
    """Return whether the gun is an object, and not a bone, a vertex or a fixed point."""
    return bool(gun.object) and not gun.bone and gun.vertex < 0


def _as_guns(shooters: Any) -> tuple[Source, ...]:
    """Return one gun, several, a collection's or None as sources with no repeats."""
    if shooters is None:
        return ()
    shooters = as_objects(shooters) if type(shooters) is Collection else as_list(shooters)
    return tuple(deduplicate(as_gun(shooter) for shooter in shooters))


def _as_characters(objects: Objects) -> list[Object]:
    """Return the characters that the objects belong to, each once."""
    return deduplicate(find_owning_character(obj) for obj in as_objects(objects))
