"""Turn a character's planned parries into the motion of its body and its shields.

A parry is one shield meeting one shot, and `plan_parries` has already decided where and when each
happens. This module works out every frame around them. The result goes on top of the artist's own
animation, and equals that animation wherever no shot is near.

It only runs the steps in order. Each needs those before it, and has a module of its own:

1. `recoil`: list the hits on the shields and on the body, which push whatever they strike.
2. `timelines`: decide when each shield leaves, stands at a parry, and comes back.
3. `trunk_motion`: turn and sink toward the shots over planted feet, and have the head look at them.
4. `hand_paths`: bring each wrist to its parries, from the shoulders as the spine has moved them.
5. `giving_way`: swing the hands outward where their shields would crowd each other.
6. `arm_motion`: add the recoil, and turn the bones of each arm.
7. `shield_motion`: swing each shield about its wrist, or about its volume (the solid around the
   character that shields slide over) if no arm holds it.
8. `carrying`: bring each prop to its parries, and keep props and weapons out of the body.
9. `grips`: put a hand that has no task back on its handrail, or on the other hand's weapon.

Times count frames, and F is the number of frames. A `Rigid` is a rotation and a location for each
frame. Figure space is the rig's own space, scaled so that the character is a person of 1.8 m.
"""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from ..checks import Array
from .arm_motion import animate_arm
from .carrying import Carried, carry_loads
from .figures import Rigid
from .giving_way import find_outward_angles, leave_lines_of_fire
from .grips import keep_grips, release_grips
from .hand_paths import plan_hand_paths
from .parries import Defender, Incoming, Parries, Parry
from .recoil import gather_hits
from .rows import row_lengths
from .shield_motion import animate_shield, make_volume_pivot
from .spaces import FigureSpace
from .stances import HOLD_DISTANCE
from .timelines import Timeline, build_timeline
from .timing import sample_at
from .trunk_motion import animate_trunk

_HOLD_TOLERANCE = 1.05
"""A shield may be this many times `HOLD_DISTANCE` from its wrist before it counts as not held."""


class Acting(NamedTuple):
    """The motion of a guarding character, on each of F frames."""

    shields: list[Rigid]
    """The pose of each shield, in the world. Bare hands have none."""
    moves: list[Rigid]
    """The transforms, in figure space, that take each body part from where the artist has it to
    where the guard wants it. First come the joints of the spine and of the neck, from the lowest
    up. Then, for each arm, come its collar bone, upper arm, forearm and hand. If the figure
    has legs, the hips come next, and then each leg's thigh, shin and foot."""
    openings: list[Array]
    """For each arm, (F,) how far its hand opens: 0 as animated, and 1 at a parry."""
    engagements: list[Array]
    """For each arm, (F,) how far it has left the artist's animation for a task of its own."""
    alone: list[Parry]
    """The parries for which a shield leaves its hand behind, as the arm cannot get there."""
    missed: Container[int] = ()
    """The shots that a prop was to meet, but that the arm does not bring it across."""


def animate_guard(
    defender: Defender, shots: list[Incoming], parries: Parries, recoil: float
) -> Acting:
    """Return how the `defender` moves to make its `parries` against `shots`.

    `recoil` scales how hard the hits push: 0 is not at all, and 1 is the default. A defender with
    no figure (no body that can be posed) moves only its shields, so it gets no moves or openings.
    """
    hits = gather_hits(defender, shots, parries, recoil)

    # Both lists have an item for each shield. A pivot is what a shield swings about.
    timelines = []
    pivots = []
    for shield_index, shield in enumerate(defender.shields):
        timeline = build_timeline(defender, shield_index, parries.stops[shield_index], hits)
        timelines.append(timeline)
        pivots.append(make_volume_pivot(shield, timeline))

    defender = release_grips(defender, parries, timelines)

    moves = []
    openings = []
    engagements = []
    wrists = {}
    figure = defender.figure
    trunk = animate_trunk(defender, figure, shots, parries, hits) if figure else None
    if figure and trunk:
        moves += trunk.joint_moves
        space = FigureSpace(defender.space)
        held = [timelines[defender.find_held_shield(index)] for index in range(len(figure.arms))]
        paths = plan_hand_paths(defender, figure, trunk.chest, held)
        outward_angles = find_outward_angles(defender, figure, space, held, paths)
        supports = defender.sample_balance(np.arange(defender.frame_count)).supports
        for arm_index, arm in enumerate(figure.arms):
            shield_index = defender.find_held_shield(arm_index)
            timeline = timelines[shield_index]
            free = 1 - supports[:, arm_index]
            arm_motion = animate_arm(
                defender,
                figure,
                space,
                trunk,
                arm,
                timeline,
                paths[arm_index],
                outward_angles[arm_index],
                recoil,
                free,
            )
            moves += arm_motion.moves
            keeps_grip = defender.loads and defender.loads.is_loaded(arm_index)
            openings.append(timeline.openings * (0 if keeps_grip else free))
            engagements.append(timeline.schedule.engagement * free)
            wrists[shield_index] = arm_motion.wrists
            # The wrist takes over from the volume.
            pivots[shield_index] = arm_motion.pivot
        if figure.legs:
            moves.append(trunk.hips_move)
            for leg_moves in trunk.leg_moves:
                moves += leg_moves

    shield_poses = []
    alone = []
    for shield_index, shield in enumerate(defender.shields):
        timeline, pivot = timelines[shield_index], pivots[shield_index]
        if shield.is_bare_hand:
            continue
        pose = animate_shield(defender, shield, timeline, pivot)
        if defender.is_lively:
            pose = leave_lines_of_fire(defender, shots, parries, shield_index, timeline, pose)
        shield_poses.append(pose)
        if shield_index in wrists and not shield.is_prop:
            path = wrists[shield_index]
            alone += _find_unheld_parries(timeline, pose.origin, path, defender.metre)
    carried = Carried(moves, shield_poses)
    if trunk and defender.loads:
        carried = carry_loads(defender, shots, parries, timelines, trunk.chest, carried)
    moves, shield_poses = keep_grips(defender, carried.moves, carried.shields)
    return Acting(shield_poses, moves, openings, engagements, alone, carried.missed)


def _find_unheld_parries(
    timeline: Timeline, centres: Array, wrists: Array, metre: float
) -> list[Parry]:
    """Return the parries of `timeline` at which the shield is too far from its wrist to be held.

    `centres` and `wrists` are their (F, 3) paths in the world. `metre` is the length in the world
    of a metre in figure space.
    """
    gaps = row_lengths(sample_at(centres - wrists, timeline.times))
    widest_gap = _HOLD_TOLERANCE * HOLD_DISTANCE * metre
    parries_with_gaps = zip(timeline.parries, gaps, strict=True)
    return [parry for parry, gap in parries_with_gaps if gap > widest_gap or not parry.is_held]
