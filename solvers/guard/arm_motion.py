"""Animate an arm: its hand follows its path, makes way for the other hand, and recoils.

This decides where the wrist is and where the palm faces on each of F frames. `arms.solve_arm` then
finds the bones' rotations.
"""

from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, from_matrices, multiply, rotate_vectors
from .arms import BodyPart, solve_arm
from .figures import Arm, Figure, Rigid
from .hand_paths import HandPath
from .legs import THIGH_RADIUS
from .limbs import Capsule
from .parries import HAND_SPEED, Defender
from .recoil import throw_arm
from .shield_motion import Pivot
from .spaces import FigureSpace
from .timelines import Timeline
from .timing import limit_speed
from .trunk_motion import TrunkMotion


class ArmMotion(NamedTuple):
    """What a guard does to one arm."""

    moves: list[Rigid]
    """The moves of the collar bone, the upper arm, the forearm and the hand, in figure space."""
    wrists: Array
    """(F, 3) the path of the wrist in the world."""
    pivot: Pivot
    """What carries its shield: the wrist's location, with the rotation of the chest."""


def animate_arm(
    defender: Defender,
    figure: Figure,
    space: FigureSpace,
    trunk: TrunkMotion,
    arm: Arm,
    timeline: Timeline,
    path: HandPath,
    outward_angles: Array,
    recoil: float,
    free: Array,
) -> ArmMotion:
    """Return the motion of an arm that follows its `path`, and hangs from the moved `trunk`.

    `space` has every frame. `outward_angles` is (F,), this arm's row of `find_outward_angles`.
    `free` is (F,), and 0 where the hand bears weight.
    """
    chest = trunk.chest
    swing_outward = from_axis_angle(UP[None], outward_angles * arm.side)

    # The path of the wrist, in chest space.
    wrists = rotate_vectors(swing_outward, path.wrists)
    wrists += throw_arm(defender, arm.side, timeline.break_frames, recoil)

    # In figure space it gets its recoil. Only the speed that the guard adds is limited.
    wrists = chest.transform(wrists) + space.vectors_from_world(timeline.recoil_offsets)
    longest_steps = np.full(defender.frame_count, HAND_SPEED / defender.second)
    # A trunk that comes up out of a dodge carries the arm along, at no cost to the arm.
    ride = (chest.transform(path.arm.shoulder) - arm.shoulder) * defender.is_lively
    reaches = ride + limit_speed(wrists - arm.wrist - ride, longest_steps, timeline.is_at_stop)
    wrists = arm.wrist + reaches * free[:, None]

    local_moves = solve_arm(
        path.arm,
        chest.points_to_local(wrists),
        rotate_vectors(swing_outward, path.palms),
        timeline.schedule.engagement * free,
        _build_body(figure, trunk, with_legs=defender.is_lively),
        timeline if defender.is_lively else None,
    )
    # Each move goes into the space of the animated chest, and comes out of that of the moved one.
    into_animated_chest = figure.chest.invert()
    moves = [chest @ move @ into_animated_chest for move in local_moves]

    wrists = moves[-1].transform(arm.wrist)
    # Where the hand has to stay, its shield still goes the way that the hand would have gone.
    carrier = wrists + reaches * (1 - free)[:, None]
    rig_rotations = from_matrices(space.matrices[:, :3, :3])
    pivot = Pivot(
        animated=Rigid(
            multiply(rig_rotations, figure.chest.turn), space.points_to_world(arm.wrist)
        ),
        guarded=Rigid(
            multiply(rig_rotations, multiply(chest.turn, multiply(swing_outward, path.turns))),
            space.points_to_world(carrier),
        ),
    )
    return ArmMotion(moves, space.points_to_world(wrists), pivot)


def _build_body(figure: Figure, trunk: TrunkMotion, with_legs: bool) -> list[BodyPart]:
    """Return the torso, the head and perhaps the thighs as capsules in chest space."""
    torso_top = -0.06 * UP
    hips = trunk.hips_move.transform(figure.hips.origin)
    torso = BodyPart(
        animated=Capsule(figure.chest.points_to_local(figure.hips.origin), torso_top, figure.girth),
        guarded=Capsule(trunk.chest.points_to_local(hips), torso_top, figure.girth),
    )
    animated_skull = figure.chest.points_to_local(figure.head.origin)
    guarded_skull = trunk.chest.points_to_local(trunk.skull_centres)
    head = BodyPart(
        animated=Capsule(animated_skull, animated_skull, figure.skull),
        guarded=Capsule(guarded_skull, guarded_skull, figure.skull),
    )
    parts = [torso, head]
    if not with_legs:
        return parts
    for leg, (thigh_move, *_) in zip(figure.legs, trunk.leg_moves, strict=True):
        ends = (leg.hip, leg.knee)
        hip, knee = (figure.chest.points_to_local(end) for end in ends)
        moved_hip, moved_knee = (
            trunk.chest.points_to_local(thigh_move.transform(end)) for end in ends
        )
        parts.append(
            BodyPart(Capsule(hip, knee, THIGH_RADIUS), Capsule(moved_hip, moved_knee, THIGH_RADIUS))
        )
    return parts
