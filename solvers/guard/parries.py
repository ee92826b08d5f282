"""The values that a guard is planned with: the character, the shots, and the parries.

Times count frames from the first sampled one, and F is the number of frames. Points and lengths
are in the world, and shields and shots are known by their indices.
"""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..wear import Charge, DamageEvent
from .balance import Balance, Grips
from .defences import AUTO
from .figures import Arm, Figure, Rigid
from .pieces import Loads
from .spaces import FigureSpace
from .timing import sample_at

HAND_SPEED = 5.0
"""The most speed that a guard adds to a hand, in metres a second for a person."""

BRACE_SECONDS = 0.25
"""A brace is set this long before its shot lands."""

NO_SHOT = -1

_ORDINARY_RADIUS = 0.02
"""The radius of the shot that makes an ordinary hit, in metres."""


class Meeting(NamedTuple):
    """Where and when a shot comes within one shield's reach, or strikes the body."""

    frame: float
    point: Array
    velocity: Array
    """In units a frame."""
    stays: bool
    """Whether the shield is in the shot's way already, at this point."""
    is_aimed: bool = False
    """Whether the shot lands on the shield on this frame, wherever the shield is then."""


class Incoming(NamedTuple):
    """A shot that comes at the character."""

    meetings: Mapping[int, Meeting]
    """Its meeting with each shield that is up and could get in its way."""
    end: Meeting | None
    """Where it would strike the body, if it would."""
    blow: DamageEvent
    """The damage that it does to a shield."""
    size: float
    """Its radius."""
    kept: int | None = None
    """The shield that it is aimed at, or that met it in the last solve."""
    facing: Array | None = None
    """The normal that the shield should have, if it is not to meet the shot face on."""
    defence: int = AUTO
    side: int = 0
    """The side of the arm that it was meant for: 1 is the left, -1 the right, and 0 neither."""
    number: int = 0
    """What tells it from the shots around it. It picks where on the shield it lands."""
    shift: Array | None = None
    """If it has had to share another shot's parry: the (6,) change to its centre and normal."""
    is_noted: bool = False
    """Whether the director has just changed it, so that it gives way to the others."""
    is_bound: bool = False
    """Whether it may go to no shield but the one that it has `kept`, even if that is broken."""
    had_let_go: bool = False
    """Whether the hand that met it in the last solve had to let go of something for that."""

    @property
    def is_settled(self) -> bool:
        """Return whether it keeps its shield even if a newer shot then gets through."""
        return self.kept is not None and not self.is_noted

    def measure_force(self, metre: float) -> float:
        """Return how hard it hits, which is 1 for an ordinary shot. Size and damage add to that."""
        weight = (1 + self.size / metre / _ORDINARY_RADIUS) / 2
        return math.sqrt(weight) * (1 + 1.5 * min(self.blow.damage, 1))

    @property
    def time(self) -> float:
        """Return the first time at which it could meet a shield or the body."""
        return min(meeting.frame for meeting in (*self.meetings.values(), self.end) if meeting)


class Firing(NamedTuple):
    """A shot that the character fires from a hand."""

    time: float
    arm: int
    """The index of the figure's arm."""
    point: Array
    """(3,) where the arm points."""
    landing: float
    """The time at which the shot gets there."""


class Shield(NamedTuple):
    """A shield as the artist animated it, on each frame, in the world."""

    pose: Rigid
    """Its Z axis is the normal of its face."""
    volume: Rigid
    """The pose of the solid around the character that it slides over."""
    lowest: Array
    """(F,) the least height of its middle, which keeps it off the floor."""
    width: float
    roll: float
    """Its angle about its normal, in radians."""
    charge: Charge
    arm: int | None
    """The index of the figure's arm that holds it."""
    is_bare_hand: bool = False
    """Whether it only stands for a hand that has no shield, so that the hand can be moved."""
    is_prop: bool = False
    """Whether it is fixed to its arm. Its `volume` is then only a point in the chest."""


class Defender(NamedTuple):
    """A character that guards."""

    shields: list[Shield]
    """Each arm holds one. Those that stand for bare hands come last."""
    figure: Figure | None
    """None if only the shields move."""
    space: Array
    """(F, 4, 4) from figure space to the world. It may stretch and mirror."""
    metre: float
    """The length in the world of what would be a metre, if the character were a person."""
    top_speed: float
    """How far a shield may move in a frame."""
    second: float
    """The number of frames in a second."""
    is_lively: bool = False
    """False plays the motion of a guard from before format 6, which may have been approved."""
    uses_legs: bool = False
    balance: Balance | None = None
    """What bears the figure's weight. None if the hips stay, and the hands are always free."""
    loads: Loads | None = None
    """Its props and what its hands hold, if it has any."""
    grips: Grips | None = None
    """What its hands hold on to, if they ever do."""

    @property
    def frame_count(self) -> int:
        """Return F, the number of frames that were sampled."""
        return len(self.space)

    def find_rows(self, times: Array) -> Array:
        """Return the row of the sampled frame that is nearest to each of the (N,) `times`."""
        return np.rint(times).astype(int).clip(0, self.frame_count - 1)

    def sample_space(self, times: Array) -> FigureSpace:
        """Return where figure space lies in the world at the (N,) `times`."""
        return FigureSpace(sample_at(self.space, times))

    def sample_balance(self, times: Array) -> Balance:
        """Return the balance at the (N,) `times`."""
        if self.balance:
            return self.balance.sample(times)
        return Balance(np.zeros((len(times), 3)), np.zeros(len(times)), np.zeros((len(times), 2)))

    def find_held_shield(self, arm_index: int) -> int:
        """Return the index of the one shield that an arm holds, which may be its bare hand."""
        return [shield.arm for shield in self.shields].index(arm_index)

    def get_side(self, shield_index: int) -> int:
        """Return 1 if the left arm holds a shield, -1 if the right does, and else 0."""
        arm = self.get_arm(self.shields[shield_index])
        return arm.side if arm else 0

    def get_arm(self, shield: Shield) -> Arm | None:
        """Return the arm that holds `shield`, if one does."""
        if self.figure and shield.arm is not None:
            return self.figure.arms[shield.arm]
        return None


class Parry(NamedTuple):
    """One shield meeting one shot, or a gesture of the hand that holds it. Vectors are (3,).

    A gesture stops nothing: the hand fires, backs up the other, or makes way for a shot.
    """

    shield: int
    shot: int
    """Its index, which is NO_SHOT for a hand that fires."""
    time: float
    centre: Array
    """Where the middle of the shield is."""
    direction: Array
    """The unit direction in which the shot flies. For a hand that fires, that of its kick."""
    normal: Array
    """The direction in which the shield faces."""
    wrist: Array
    posture: Array
    """(9,) what it asks of the trunk."""
    strain: float
    is_held: bool
    """Whether the wrist is near enough to hold the shield."""
    point: Array
    """Where the shot's line meets the shield."""
    palm: Array
    """The direction in which the palm faces."""
    is_block: bool = True
    """False for a gesture."""
    is_braced: bool = False
    """Whether both hands make it together."""
    is_firm: bool = False
    """Whether the trunk has to be in this very posture. Otherwise it blends with those nearby."""
    lets_go: bool = False
    """Whether the hand leaves a hold for it, while the other hand has none."""


class Parries(NamedTuple):
    """All that a character does about the shots."""

    stops: list[list[list[Parry]]]
    """For each shield, for each position that it goes to, the parries that it makes there."""
    met: dict[int, Parry]
    """The parry of each shot that has one, in order. Some need no move, and are in no stop."""
    breaking: set[int]
    """The shots that break their shields."""
    whole: list[list[int]]
    """For each shot, the shields that are up and unbroken as it comes."""
    shifts: dict[int, Array]
    """The `Incoming.shift` of each shot that has one, for the next plan."""
    gestures: list[Parry]
    """Those that are made."""
    evasions: list[Parry]
    """One gesture of each shot that is dodged or taken, even if no hand is free for it."""
