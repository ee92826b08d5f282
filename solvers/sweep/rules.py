"""What a sweep is given: the shots, and the settings of the groups that they are in.

A group is a volley or a search. A shot has one flight, however many groups it is in, and meets
the targets of them all. At an impact, the settings that hold are those of its first group that
has that target.
"""

from collections.abc import Callable, Mapping
from enum import IntEnum
from typing import NamedTuple, Protocol

from ..checks import Array
from ..volley.launches import DeflectTarget
from ..wear import Charge
from .boxes import Moves

MOST_BOUNCES = 1000
MOST_BOUNCES_IN_A_STEP = 32
"""A shot that reaches either limit on bounces is wedged, and sticks."""
MOST_FLARES = 1000
"""With more impacts than this, none gets an object or a marker of its own."""
DEFAULT_SUBSTEPS = 4


class Outcome(IntEnum):
    """What becomes of a shot that touches a target."""

    SPENT = -1
    """It vanishes in the shield that it shatters."""
    PASS = 0
    VANISH = 1
    STOP = 2
    BOUNCE = 3
    THROUGH = 4
    """The shield is broken then, so this is no impact."""
    INSIDE = 5
    """The shot starts inside this turret, which lets it out. This is no impact either."""


VANISHING = (Outcome.VANISH, Outcome.SPENT)


class Rules(NamedTuple):
    """The settings of G groups, for T targets."""

    frames: Array
    """(G, 2) the first and the last on which it follows its shots."""
    has_target: Array
    """(G, T)"""
    is_gun: Array
    """(G, T) the targets that its shots pass through until they have bounced."""
    outcomes: Array
    """(G, T) an `Outcome` for each."""
    blocks: Array
    """(G,) whether it ever stops or turns a shot. If not, it wants only the first impact."""
    bounciness: Array
    max_bounces: Array
    lifetime: Array
    """(G,) the last two are inf for no limit."""
    trail: Array
    """(G,) for how many frames it wants a struck spot followed."""
    is_lively: Array
    """(G,) whether a shot is spent in a shield that it shatters, and glances away from its gun."""
    is_shield: Array
    """(T,) whether a shot can be deflected from it."""
    charges: Mapping[int, Charge]
    """By target, those of the shields that can break."""
    substeps: int
    is_rough: bool = False
    """All moves straight from frame to frame, which is enough for a plan."""


class ShotTable(NamedTuple):
    """S shots. Those that are read from the scene come first."""

    members: Array
    """(S, G) the groups that each is in."""
    lives: Array
    """(S, 2) the times of its birth and its death."""
    radii: Array
    """(S,) NaN for each that strikes with its own size."""
    sizes: Array
    """(S,) the own radius of each that has a flight."""
    flights: Array
    """(S,) FLIGHT rows. One that starts at NaN is read from the scene instead."""
    gravity: Array
    """(S, 3) the acceleration of its ricochets, in units per frame squared."""
    can_jump: Array
    may_start_in_turret: Array
    damage: Array
    """(S, 4) what each does to a shield, as a `DamageEvent`."""
    deflect_targets: Mapping[int, DeflectTarget]


class ShotStates(NamedTuple):
    """The shots that are read from the scene, at one moment."""

    points: Array
    """(N, 3), NaN for those that are not there."""
    sizes: Array
    """(N,) each one's own radius."""
    turns: Callable[[Array], Array]
    """Gives the quaternions of some of them."""


class SceneShots(Protocol):
    """The artist's own shots, whose places only the scene knows."""

    def shots_at(self, time: float) -> ShotStates:
        """Return them all at any time."""
        ...

    def find_intended_moves(self, frame: int) -> tuple[Array, Moves] | None:
        """Return shots that a simulation turns aside after `frame`, and their intended moves."""
        ...
