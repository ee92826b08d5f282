"""Inverse kinematics for an arm: bring its palm to a point, and keep it out of the body.

Bones only rotate, so nothing stretches. Everything is in chest space, in metres for a person, with
a row for each frame. An arm moves by its swing away from the direction in which it points most
easily, so a hand goes around the body in an arc, and the elbow never spins.
"""

import math
from typing import NamedTuple

import numpy as np

from ..checks import Array
from ..orientation import UP, orient_to_normals, to_quaternions
from ..quaternions import (
    blend,
    from_axis_angle,
    from_rotation_vectors,
    invert,
    multiply,
    rotate_vectors,
    rotation_between,
    to_rotation_vectors,
)
from .figures import LEFT, Arm, Rigid
from .limbs import Capsule, Limb, measure_bend, solve_two_bones
from .rows import normalize_rows, row_cross, row_dots, row_lengths, soft_clamp
from .timelines import Timeline

_ELBOW_OUT = math.radians(20)
_LIVELY_ELBOW_OUT = math.radians(6)
"""How far from straight down the elbow points in a parry. Tucked in, it spares the wrist."""
_MAX_WRIST_BEND = math.radians(68)
"""How far the hand bends back. It bends forward a third as far."""
_MAX_WRIST_TWIST = math.radians(115)
_EASY_TWIST = math.radians(72)
"""With this twist from thumb up, the fingers of a left hand that blocks point up."""
_TWISTS = _EASY_TWIST + np.radians(np.arange(-40, 56, 5))
"""Those that a lively left forearm chooses from. It can go from any to any other in a burst."""
_TWIST_COST = 0.1
_WRIST_PLAY = math.radians(18)
_LIVELY_WRIST_PLAY = math.radians(26)
"""How far the hand goes beyond those limits, in any direction."""
_SHRUG = 0.16
"""The share of the wrist's move that the shoulder makes."""
ARM_RADIUS = 0.05
_PROBES = np.array([0, 0.35, 0.7, 1, 1.3])
"""The points that are kept out of the body: 0 is the elbow, 1 the wrist and 1.3 the knuckles."""
_PUSH_STEPS = 8


class BodyPart(NamedTuple):
    """A part that an arm keeps out of: as the artist has it, and as the guard has moved it."""

    animated: Capsule
    guarded: Capsule


def get_easiest_direction(side: int) -> Array:
    """Return the (1, 3) direction in which an arm points with the least strain."""
    return np.array([[0.6 * side, -0.8, 0]])


def reaches_to_swings(side: int, reaches: Array) -> Array:
    """Convert (N, 3) vectors from the shoulder to the wrist into (N, 4) swings.

    A swing is a rotation vector away from the easiest direction, and then a length. Blending
    swings moves the wrist in an arc.
    """
    rotations = to_rotation_vectors(rotation_between(get_easiest_direction(side), reaches))
    return np.column_stack([rotations, row_lengths(reaches)])


def swings_to_reaches(side: int, swings: Array) -> Array:
    """Convert (N, 4) swings back into (N, 3) vectors from the shoulder to the wrist."""
    return (
        rotate_vectors(from_rotation_vectors(swings[:, :3]), get_easiest_direction(side))
        * swings[:, 3:]
    )


def solve_arm(
    arm: Arm,
    wrists: Array,
    palm_normals: Array,
    engagement: Array,
    body: list[BodyPart],
    timeline: Timeline | None,
) -> list[Rigid]:
    """Return the moves of the collar bone, the upper arm, the forearm and the hand.

    The wrist goes to the (F, 3) `wrists`, or as near as its reach and the `body` allow. As the
    (F,) `engagement` goes from 0 to 1, the elbow drops and the palm comes to face along the (F, 3)
    `palm_normals`. With a `timeline`, the forearm twists evenly from one of its stops to the next.
    """
    collar_move = _shrug(arm, wrists)
    shoulder = collar_move.transform(arm.shoulder)

    animated_pole = _find_animated_pole(arm)
    animated = solve_two_bones(arm.bone_lengths, arm.shoulder, arm.wrist, animated_pole)
    elbow_out = _LIVELY_ELBOW_OUT if timeline else _ELBOW_OUT
    pole = _lower_pole(arm, animated_pole, normalize_rows(wrists - shoulder), engagement, elbow_out)
    guarded = _solve_outside_body(arm, animated, shoulder, wrists, pole, engagement, body)

    animated_upper_arm, animated_forearm = animated.orient_bones()
    upper_arm, forearm = guarded.orient_bones()
    upper_arm_change = multiply(upper_arm, invert(animated_upper_arm))
    forearm_change = multiply(forearm, invert(animated_forearm))

    carried_hand = multiply(forearm_change, arm.hand)
    twist, hand = _aim_palm(arm.side, forearm, carried_hand, palm_normals, timeline)
    bending = engagement**2
    if timeline:
        # The timeline has eased the twist already, and easing it twice would make it snap.
        twist *= engagement / np.maximum(timeline.schedule.engagement, 1e-9)
        bending = engagement
    else:
        twist *= engagement
    twist_axis = rotate_vectors(forearm_change, normalize_rows(arm.wrist - arm.elbow))
    # The forearm takes half of the twist, which spares the skin of the wrist.
    half_twisted = multiply(from_axis_angle(twist_axis, twist / 2), forearm_change)
    twisted = multiply(from_axis_angle(twist_axis, twist), forearm_change)
    hand_change = blend(twisted, multiply(hand, invert(arm.hand)), bending)

    upper_arm_move = collar_move.move_child(arm.shoulder, upper_arm_change)
    forearm_move = upper_arm_move.move_child(arm.elbow, half_twisted)
    hand_move = forearm_move.move_child(arm.wrist, hand_change)
    return [collar_move, upper_arm_move, forearm_move, hand_move]


def _shrug(arm: Arm, wrists: Array) -> Rigid:
    """Return the move of the collar bone that has the shoulder follow the wrist a little."""
    collar_bone = arm.shoulder - arm.collar
    shift = soft_clamp((wrists - arm.wrist) * _SHRUG, 0.05)
    # A short collar bone would have to rotate far for that shift, so it gets less of it.
    shift *= row_dots(collar_bone, collar_bone)[:, None] / 0.03
    rotation = rotation_between(collar_bone, collar_bone + shift)
    return Rigid(rotation, arm.collar - rotate_vectors(rotation, arm.collar))


def _find_animated_pole(arm: Arm) -> Array:
    """Return the direction in which the artist has the elbow point."""
    sideways = measure_bend(arm.shoulder, arm.elbow, arm.wrist)
    # A straight arm does not show where its elbow points.
    straightness = np.maximum(0.06 - row_lengths(sideways) / 2, 0)
    return sideways + arm.elbow_tip * straightness[:, None]


def _lower_pole(
    arm: Arm, animated_pole: Array, directions: Array, engagement: Array, elbow_out: float
) -> Array:
    """Return where the elbow points when the arm points along the unit `directions`.

    Its angle around the arm goes from the artist's to `elbow_out` from down, with `engagement`.
    """
    animated_directions = normalize_rows(arm.wrist - arm.shoulder)
    animated_down = _swing_down_vector(arm.side, animated_directions)
    angles = _measure_angles(animated_down, animated_pole, animated_directions)
    angles += (arm.side * elbow_out - angles) * engagement
    down = _swing_down_vector(arm.side, directions)
    return rotate_vectors(from_axis_angle(directions, angles), down)


def _swing_down_vector(side: int, directions: Array) -> Array:
    """Return what becomes of straight down, as an arm swings from its easiest to `directions`."""
    return rotate_vectors(rotation_between(get_easiest_direction(side), directions), -UP)


def _solve_outside_body(
    arm: Arm,
    animated: Limb,
    shoulder: Array,
    wrist: Array,
    pole: Array,
    engagement: Array,
    body: list[BodyPart],
) -> Limb:
    """Solve the two bones, and push the wrist and the elbow out of the body step by step."""
    bone_lengths = arm.bone_lengths
    # A push moves the arm aside, and never locks its elbow.
    longest_reach = np.maximum(row_lengths(wrist - shoulder), 0.96 * np.add(*bone_lengths))
    animated_probes = _place_probes(animated)
    clearances = [_find_clearance(part, animated_probes, engagement) for part in body]
    # A probe pushes the wrist and the elbow by how near to each it lies.
    wrist_weights = _PROBES / 2.5
    elbow_weights = np.maximum(1 - _PROBES, 0) * 3

    limb = solve_two_bones(bone_lengths, shoulder, wrist, pole)
    for _ in range(_PUSH_STEPS):
        probes = _place_probes(limb)
        pushes = np.zeros_like(probes)
        for part, clearance in zip(body, clearances, strict=True):
            offsets = part.guarded.measure_offsets(probes)
            distances = np.maximum(row_lengths(offsets), 1e-150)
            pushes += offsets * (np.maximum(clearance - distances, 0) / distances)[..., None]
        if not pushes.any():
            break
        reach = limb.tip - shoulder + np.einsum("p,pfi->fi", wrist_weights, pushes)
        wrist = shoulder + reach / np.maximum(row_lengths(reach) / longest_reach, 1)[:, None]
        pole = pole + np.einsum("p,pfi->fi", elbow_weights, pushes)
        limb = solve_two_bones(bone_lengths, shoulder, wrist, pole)
    return limb


def _place_probes(limb: Limb) -> Array:
    """Return the (probes, F, 3) points along the forearm and the hand."""
    return limb.middle + (limb.tip - limb.middle) * _PROBES[:, None, None]


def _find_clearance(part: BodyPart, animated_probes: Array, engagement: Array) -> Array:
    """Return how far each probe has to stay from the axis of `part`, (probes, F).

    A resting arm may be as deep in the part as the artist has it.
    """
    touching = part.guarded.radius + ARM_RADIUS
    animated_distances = row_lengths(part.animated.measure_offsets(animated_probes))
    animated_depths = np.maximum(touching - animated_distances, 0)
    return touching - animated_depths * (1 - engagement)


def _aim_palm(
    side: int, forearm: Array, hand: Array, normals: Array, timeline: Timeline | None
) -> tuple[Array, Array]:
    """Have the palm face along `normals`, as far as a wrist can twist and bend.

    `forearm` and `hand` are their (F, 4) rotations before that. Return the (F,) angles by which
    the hand twists about the forearm, and its (F, 4) rotations after the twist and the bend.
    """
    along = rotate_vectors(forearm, UP)
    # `across` is the hand's X axis, through its knuckles.
    # At ease, the thumb is on the inside of the elbow.
    easy_across = rotate_vectors(forearm, LEFT) * -side
    # With the forearm straight at the shot, the fingers go up and a little inward.
    wanted_across = row_cross(along + (0.7 * UP - 0.15 * side * LEFT), normals)
    twist = _measure_angles(easy_across, wanted_across, along)
    twist = twist.clip(-_MAX_WRIST_TWIST, _MAX_WRIST_TWIST)
    twist_before = _measure_angles(easy_across, rotate_vectors(hand, LEFT), along)
    if timeline:
        # Between stops the best twist can spin round in a frame, so only the stops' own count.
        stops = timeline.times.astype(int)
        at_stops = _choose_twists(side, easy_across[stops], along[stops], normals[stops])
        twist = timeline.blend_evenly(twist_before, at_stops)

    unbent_normals, bend = _bend_wrist(easy_across, along, twist, normals)
    remainder = rotation_between(rotate_vectors(bend, unbent_normals), normals)
    most_play = _LIVELY_WRIST_PLAY if timeline else _WRIST_PLAY
    play = from_rotation_vectors(soft_clamp(to_rotation_vectors(remainder), most_play))
    bend = multiply(play, bend)

    aimed = to_quaternions(
        orient_to_normals(rotate_vectors(bend, unbent_normals), rotate_vectors(bend, along))
    )
    return twist - twist_before, aimed


def _bend_wrist(
    easy_across: Array, along: Array, twists: Array, normals: Array
) -> tuple[Array, Array]:
    """Return the normals of palms that are twisted but straight, and the bends toward `normals`."""
    across = rotate_vectors(from_axis_angle(along, twists), easy_across)
    unbent_normals = row_cross(across, along)
    angles = _measure_angles(unbent_normals, normals, across)
    return unbent_normals, from_axis_angle(
        across, angles.clip(-_MAX_WRIST_BEND, _MAX_WRIST_BEND / 3)
    )


def _choose_twists(side: int, easy_across: Array, along: Array, normals: Array) -> Array:
    """Return (S,) twists that bring each palm near to its normal, and stay near the easiest."""
    rows = np.arange(len(along)).repeat(len(_TWISTS))
    twists = np.tile(_TWISTS * side, len(along))
    unbent_normals, bends = _bend_wrist(easy_across[rows], along[rows], twists, normals[rows])
    cosines = row_dots(rotate_vectors(bends, unbent_normals), normals[rows])
    costs = np.maximum(np.arccos(cosines.clip(-1, 1)) - _LIVELY_WRIST_PLAY / 2, 0)
    # A palm that faces along its forearm gains only a few degrees from a very large twist.
    costs += _TWIST_COST * (twists - _EASY_TWIST * side) ** 2
    return _TWISTS[costs.reshape(-1, len(_TWISTS)).argmin(axis=1)] * side


def _measure_angles(starts: Array, ends: Array, axes: Array) -> Array:
    """Return the signed angles from `starts` to `ends` about unit `axes`, square to `starts`."""
    return np.arctan2(row_dots(row_cross(starts, ends), axes), row_dots(starts, ends))
