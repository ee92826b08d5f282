"""Animate an arm: its wrist goes to each parry, makes way for the other hand, and recoils.

This decides where the wrist is and where the palm faces on each of F frames. `arms.solve_arm` then
finds the bones' rotations. Paths are blended in chest space, so an arm goes along with the chest.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, from_matrices, multiply, rotate_vectors
from .arms import BodyPart, reaches_to_swings, solve_arm, swings_to_reaches
from .figures import BACK, Arm, Figure, Rigid
from .firing import FIRING_REACH
from .legs import THIGH_RADIUS
from .limbs import Capsule
from .parries import HAND_SPEED, Defender
from .recoil import throw_arm
from .rows import normalize_rows
from .shield_motion import Pivot
from .spaces import FigureSpace
from .stances import LONGEST_REACH, clamp_to_reach
from .timelines import Timeline
from .timing import blend_toward_events, limit_speed, sample_at
from .trunk_motion import TrunkMotion

_SHIELD_SEPARATION = math.radians(55)
"""A hand makes way until its shield is this far around the body from the one that parries."""
# The seconds before and after a parry in which the other hand makes way, and in which the hand
# that parries makes way for nothing.
_MAKE_WAY_WINDOW = (0.45, 0.5)
_STAND_FIRM_WINDOW = (0.22, 0.25)
_READY_REACH = np.array([0.3, -0.45, -0.4])
"""From the left shoulder to a wrist that waits for its next shot, in arm's lengths."""


class ArmMotion(NamedTuple):
    """What a guard does to one arm."""

    moves: list[Rigid]
    """The moves of the collar bone, the upper arm, the forearm and the hand, in figure space."""
    pivot: Pivot
    """What carries its shield: the wrist's location, with the rotation of the chest."""


def find_outward_angles(
    defender: Defender, figure: Figure, space: FigureSpace, timelines: list[Timeline]
) -> Array:
    """Return how far each arm swings outward, to keep its shield clear of the other's parry.

    `timelines` has one for each shield. The angles are (2, F), in radians.
    """
    frame_count = defender.frame_count
    fps = defender.second
    held = []
    for shield, timeline in zip(defender.shields, timelines, strict=True):
        if shield.arm is not None and not shield.is_bare_hand:
            held.append((shield.arm, shield, timeline))
    if len(held) < 2:
        return np.zeros((2, frame_count))

    separation = np.zeros(frame_count)
    needs_room = np.zeros((2, frame_count))
    stands_firm = np.zeros((2, frame_count))
    for arm_index, shield, timeline in held:
        times = timeline.times
        at_rest = figure.chest.points_to_local(space.points_from_world(shield.pose.origin))
        at_stops = defender.sample_space(times).points_from_world(timeline.centres)
        at_stops = figure.chest.sample(times).points_to_local(at_stops)
        x, y, _ = timeline.schedule.blend_vectors(at_rest, at_stops).T
        # The angles from straight ahead, each toward its own side, add up to that between the two.
        # A shield behind the back counts as well out to its side.
        outward = figure.arms[arm_index].side * x + np.maximum(y, 0)
        separation += np.arctan2(outward, np.abs(y))
        # In a brace the two shields belong together.
        is_apart = np.array([not parry.is_braced for parry in timeline.parries], bool)
        _, needs_room[arm_index] = blend_toward_events(
            frame_count, times[is_apart], at_stops[is_apart], _MAKE_WAY_WINDOW, fps
        )
        _, stands_firm[arm_index] = blend_toward_events(
            frame_count, times, at_stops, _STAND_FIRM_WINDOW, fps
        )
    shortfall = (_SHIELD_SEPARATION - separation).clip(0, _SHIELD_SEPARATION)
    other_needs_room = needs_room[::-1]
    return shortfall * other_needs_room * (1 - stands_firm)


def animate_arm(
    defender: Defender,
    figure: Figure,
    space: FigureSpace,
    trunk: TrunkMotion,
    arm: Arm,
    timeline: Timeline,
    outward_angles: Array,
    recoil: float,
    free: Array,
) -> ArmMotion:
    """Return the motion of an arm that follows `timeline`, and hangs from the moved `trunk`.

    `space` has every frame. `outward_angles` is (F,), this arm's row of `find_outward_angles`.
    `free` is (F,), and 0 where the hand bears weight.
    """
    chest = trunk.chest
    local_arm = arm.convert_to_local(figure.chest)
    stop_space = defender.sample_space(timeline.times)
    stop_chest = chest.sample(timeline.times)
    swing_outward = from_axis_angle(UP[None], outward_angles * arm.side)

    # The path of the wrist, in chest space.
    stop_wrists = stop_chest.points_to_local(stop_space.points_from_world(timeline.wrists))
    wrists = rotate_vectors(swing_outward, _blend_wrists(local_arm, timeline, stop_wrists))
    wrists += throw_arm(defender, arm.side, timeline.break_frames, recoil)

    # In figure space it gets its recoil. Only the speed that the guard adds is limited.
    wrists = chest.transform(wrists) + space.vectors_from_world(timeline.recoil_offsets)
    longest_steps = np.full(defender.frame_count, HAND_SPEED / defender.second)
    wrists = (
        arm.wrist
        + limit_speed(wrists - arm.wrist, longest_steps, timeline.is_at_stop) * free[:, None]
    )

    # On its way to or from a parry, the palm faces away from the body.
    resting_normals = normalize_rows(local_arm.wrist - 0.3 * BACK)
    stop_normals = stop_chest.vectors_to_local(stop_space.directions_from_world(timeline.palms))
    palm_normals = timeline.schedule.blend_vectors(resting_normals, stop_normals)

    local_moves = solve_arm(
        local_arm,
        chest.points_to_local(wrists),
        rotate_vectors(swing_outward, palm_normals),
        timeline.schedule.engagement * free,
        _build_body(figure, trunk, with_legs=defender.is_lively),
        timeline if defender.is_lively else None,
    )
    # Each move goes into the space of the animated chest, and comes out of that of the moved one.
    into_animated_chest = figure.chest.invert()
    moves = [chest @ move @ into_animated_chest for move in local_moves]

    rig_rotations = from_matrices(space.matrices[:, :3, :3])
    pivot = Pivot(
        animated=Rigid(
            multiply(rig_rotations, figure.chest.turn), space.points_to_world(arm.wrist)
        ),
        guarded=Rigid(
            multiply(rig_rotations, multiply(chest.turn, swing_outward)),
            space.points_to_world(moves[-1].transform(arm.wrist)),
        ),
    )
    return ArmMotion(moves, pivot)


def _blend_wrists(arm: Arm, timeline: Timeline, stop_wrists: Array) -> Array:
    """Return the (F, 3) path of a wrist that swings from its animation to each stop and back."""
    shoulders = sample_at(arm.shoulder, timeline.times)
    arm_lengths = arm.sample_length(timeline.times)
    # The chest is blended between stances and rocked, so it may not be where the plan had it.
    longest = np.where(timeline.is_firing, FIRING_REACH, LONGEST_REACH)
    stop_wrists = clamp_to_reach(arm.side, shoulders, stop_wrists, arm_lengths, longest)
    swings = timeline.schedule.blend_vectors(
        reaches_to_swings(arm.side, arm.wrist - arm.shoulder),
        reaches_to_swings(arm.side, stop_wrists - shoulders),
    )
    # Left where it blocked, a hand would hang over the head or the knee until its next shot.
    ready = _READY_REACH * (arm.side, 1, 1) * np.add(*arm.bone_lengths)[:, None]
    factors = timeline.relaxations * timeline.schedule.engagement
    swings += (reaches_to_swings(arm.side, ready) - swings) * factors[:, None]
    return arm.shoulder + swings_to_reaches(arm.side, swings)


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
