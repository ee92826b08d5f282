"""A search's settings: all that it takes to find the same impacts again."""

from dataclasses import dataclass, field

import bpy
from bpy.types import Object

from ....errors import ShieldCastError, n_
from ....solvers.sweep.rules import DEFAULT_SUBSTEPS
from ...common.choices import (
    DEFAULT_DURATION,
    MOST_BOUNCINESS,
    MOST_SPARKS,
    NO_OBJECT,
    OtherResponse,
    Response,
    Spawn,
)
from ...common.formats import Entries
from ...common.lookup import Objects
from ...common.metadata import (
    METADATA_KEY,
    Role,
    find_local_objects,
    get_if_in_scene,
    pack_list,
    read_metadata,
    unpack,
    unpack_objects,
)
from ...common.options import (
    IN_FRAMES,
    FrameOptions,
    Rules,
    check_options,
    distance_option,
    option,
    optional,
)
from ...common.rendered import go_by_render
from ...common.values import DEFAULT_LOOK, Look, convert_fields
from ...common.visibility import make_storable
from ...shields.look.wear import BREAK_FRAME
from ...shields.objects import check_look

BODY, SCENERY, SHIELD = "BODY", "SCENERY", "SHIELD"
"""The kinds of target. A volume's kind is its role."""

_OBJECT_FIELDS = ("projectiles", "targets", "body", "ignore")
"""The fields of a search that hold objects or a collection."""


def _can_break(damage: float) -> bool:
    """Return whether any shield can break: from damage, or on a frame that Break Here set."""
    return bool(damage) or any(BREAK_FRAME in obj for obj in bpy.context.scene.objects)


def _can_bounce(response: str, body_response: str, scenery_response: str) -> bool:
    return Response.BOUNCE in {response, body_response, scenery_response}


_ON_WEAR = Rules(shown=lambda damage: damage)
_ON_BOUNCE = Rules(shown=_can_bounce)


@dataclass(frozen=True, kw_only=True)
class FilmOptions:
    """Declares the effects that both volleys and searches can add to their hits."""

    sparks: int = option(
        45,
        "Sparks",
        "How many sparks an ordinary hit throws. A harder one throws more",
        min=0,
        max=MOST_SPARKS,
        soft_max=200,
    )
    lights: bool = option(True, "Lights", "Hits, shields, bolts and guns light the scene")


@dataclass(frozen=True, kw_only=True)
class WearOptions:
    """Declares how hits wear a shield down, and how it recovers."""

    damage: float = option(
        0.0, "Damage", "The share of a shield's charge that each hit takes", min=0, soft_max=1
    )
    recharge: float = option(
        0.0,
        "Recharge",
        "The share of its charge that comes back in a second",
        _ON_WEAR._replace(unit="/s"),
        min=0,
        soft_max=4,
    )
    recharge_delay: float = option(
        0.25,
        "Delay",
        "Seconds from a hit until the charge starts to come back",
        _ON_WEAR._replace(unit="s"),
        min=0,
    )
    shard_speed: float = option(
        1.0,
        "Shard Speed",
        "How fast the pieces of a broken shield fly and fade. At 0.5 they take twice as long",
        Rules(shown=_can_break),
        min=0.01,
        soft_max=4,
    )


@dataclass(frozen=True, kw_only=True)
class SearchOptions(WearOptions, FilmOptions, FrameOptions):
    """Declares the options of a search that are plain values."""

    name: str = option("", "Name", "A search replaces the one of the same name, and others stay")
    shields: bool = option(True, "Shields Block", "Add visible shields and force fields as targets")
    radius: float = distance_option(
        "Radius",
        "The radius of each shot, for striking and for grazing",
        rules=Rules(shown=lambda own_size: not own_size),
        min=0,
    )
    own_size: bool = option(
        False, "Own Size", "Give each shot its own radius: half its width, or a point's radius"
    )
    response: str = option(Response.PASS, "On Impact", "What a shot does when it strikes")
    body_response: str = option(
        OtherResponse.SAME, "On the Body", "What a shot does when it reaches the body"
    )
    scenery_response: str = option(
        OtherResponse.SAME, "On Scenery", "What a shot does when it strikes scenery"
    )
    bounciness: float = option(
        1.0,
        "Bounciness",
        "The share of its speed that a shot keeps in a bounce",
        _ON_BOUNCE,
        min=0,
        max=MOST_BOUNCINESS,
        soft_max=1,
        subtype="FACTOR",
    )
    fall: bool = option(
        False, "Fall", "After a bounce, a shot falls under the scene's gravity", _ON_BOUNCE
    )
    max_bounces: int | None = optional(
        2,
        "Bounces",
        "A shot vanishes at the impact after this many bounces",
        "end_ricochets",
        min=0,
    )
    lifetime: float | None = optional(
        12.0,
        "Lifetime",
        "A shot vanishes this many frames after its first bounce",
        "end_ricochets",
        rules=IN_FRAMES,
        min=0,
        step=100,
        precision=0,
    )
    substeps: int = option(
        DEFAULT_SUBSTEPS,
        "Substeps",
        "Samples in each frame. More follow tight curves better",
        min=1,
        max=1000,
        soft_max=16,
    )
    duration: float = option(
        DEFAULT_DURATION,
        "Duration",
        "How long a hit shows",
        IN_FRAMES,
        min=0.1,
        step=100,
        precision=0,
    )
    ride: bool = option(True, "Ride on Target", "Move with the spot that was hit")
    scorch: bool = option(False, "Scorch Marks", "A hit on the set leaves a mark")
    markers: bool = option(False, "Timeline Markers", "Add a marker at each impact")

    def get_response(self, kind: str) -> str:
        """Return what a shot does when it strikes this kind of target."""
        response = {BODY: self.body_response, SCENERY: self.scenery_response}.get(kind)
        return self.response if response in {None, OtherResponse.SAME} else str(response)

    @property
    def responses(self) -> set[str]:
        """All that a shot may do, on any kind of target."""
        return {self.get_response(kind) for kind in (SHIELD, BODY, SCENERY)}

    @property
    def is_thorough(self) -> bool:
        """Whether it asks for more substeps than usual, and so wants every frame looked into."""
        return self.substeps > DEFAULT_SUBSTEPS

    @property
    def blocks(self) -> bool:
        """Whether any impact changes the path of its shot."""
        return self.responses != {Response.PASS}


@dataclass(frozen=True)
class Search(SearchOptions):
    """Find when and where each shot meets `targets`, or anything visible, and block it.

    `projectiles` holds objects, particle emitters and node objects. A shot is a sphere of `radius`,
    or of its `own_size`. With `shields`, visible shields and force fields are targets too.
    Shots pass through what is in `ignore`. The `body` is by default the rigged targets.

    `response` is PASS, VANISH, STOP or BOUNCE, and the body and scenery can have their own. A
    bounce keeps `bounciness` of the speed, and with `fall` the shot then drops under gravity. It
    vanishes at the impact after `max_bounces`, or `lifetime` frames after its first.

    Each hit takes `damage` of a shield's charge, or the shot's own property of that name. An empty
    shield breaks. `recharge` comes back each second, from `recharge_delay` seconds after a hit.
    Its pieces fly and fade at `shard_speed` times the usual.

    Each impact gets a ripple and a flare of the given `look`, for `duration` frames, and
    `sparks` if it is an ordinary one. With `lights`, hits and shields light the scene. All that an
    earlier search of this `name` left is replaced.
    """

    projectiles: Objects
    targets: Objects | None = None
    look: Look = field(default=DEFAULT_LOOK, kw_only=True)
    body: Objects | None = field(default=None, kw_only=True)
    ignore: Objects = field(default=(), kw_only=True)
    is_lively: bool = field(default=True, kw_only=True)
    """Whether a shot is spent in a shield that it breaks, a flash rides on its shield, and a
    volley's ricochets glance away from their guns. It is off in what was stored before format 6."""

    @go_by_render()
    def __post_init__(self) -> None:
        check_options(self, SearchOptions)
        check_look(self.look)
        if self.look.spawn == Spawn.BEAM:
            raise ShieldCastError(
                n_("An impact has no ray for a beam: choose another Type under At Each Hit")
            )
        convert_fields(self, projectiles=make_storable, ignore=make_storable)
        if self.targets is not None:
            convert_fields(self, targets=make_storable)
        if self.body is not None:
            convert_fields(self, body=make_storable)

    @property
    def hits_all_in_sight(self) -> bool:
        """Whether it names no targets, so that all visible scenery counts."""
        return self.targets is None

    @property
    def has_flares(self) -> bool:
        """Whether each impact gets an object that marks it."""
        return self.look.spawn not in NO_OBJECT

    @property
    def trail(self) -> float:
        """For how many frames a flare needs each struck spot followed."""
        return self.duration + 1 if self.ride and self.has_flares else 0


def find_searches() -> dict[str, Object]:
    """Return the objects that keep the scene's searches, by the name of each search."""
    holders = find_local_objects(Role.SEARCH)
    return {holder[METADATA_KEY]["options"]["name"]: holder for holder in holders}


def read_search(holder: Object) -> Search:
    """Return the search that an object keeps, less the objects that have left the scene."""
    entries = read_metadata(holder)["options"]
    for name in _OBJECT_FIELDS:
        if isinstance(entries.get(name), dict):
            entries[name] = pack_list(obj for obj in entries[name].values() if get_if_in_scene(obj))
    return unpack_search(entries)


def unpack_search(entries: Entries) -> Search:
    """Build a search from the entries that `pack` made of it."""
    objects = {name: unpack_objects(entries[name]) for name in _OBJECT_FIELDS if name in entries}
    entries = {"is_lively": False, **entries}
    return unpack(Search, entries, look=unpack(Look, entries["look"]), **objects)
