"""A still person made of arrays, who faces -Y with a shield at each hand, and shots at it."""

import math
from typing import NamedTuple

import numpy as np
from shield_cast.solvers.guard.acting import Acting, animate_guard
from shield_cast.solvers.guard.defenders import add_bare_hands
from shield_cast.solvers.guard.figures import BACK, Arm, Figure, Rigid
from shield_cast.solvers.guard.parries import (
    Defender,
    Incoming,
    Meeting,
    Parries,
    Shield,
)
from shield_cast.solvers.guard.planning import plan_parries
from shield_cast.solvers.orientation import UP, orient_to_normals, to_quaternions
from shield_cast.solvers.quaternions import IDENTITY, rotate_vectors
from shield_cast.solvers.wear import Charge, DamageEvent

FPS = 24
FRAME_COUNT = 130
LEFT, RIGHT = 0, 1
VOLUME_RADIUS = 0.7
SHIELD_WIDTH = 0.55
SHOT_SPEED = 0.8
SPINE_HEIGHTS = (1.1, 1.25)
NECK_HEIGHTS = (1.5, 1.58)


def hold_still(values):
    return np.tile(np.array(values, float), (FRAME_COUNT, 1))


def make_pose(origin, rotation=IDENTITY):
    return Rigid(hold_still(rotation), hold_still(origin))


def orient(z_axis, y_axis):
    return to_quaternions(orient_to_normals(np.array([z_axis], float), np.array(y_axis, float)))[0]


def make_arm(side):
    """It hangs, with the palm toward the thigh."""
    joints = [(0.03, 0, 1.44), (0.19, 0, 1.44), (0.25, 0.03, 1.16), (0.29, -0.04, 0.9)]
    paths = [hold_still((side * x, y, z)) for x, y, z in joints]
    return Arm(side, *paths, hold_still(BACK), hold_still(orient((-side, 0, 0), -UP)))


def make_shield(side, arm_index):
    return Shield(
        pose=make_pose((side * 0.55, -0.04, 0.95), orient((side, 0, 0), UP)),
        volume=make_pose((0, 0, 0.9)),
        lowest=np.full(FRAME_COUNT, SHIELD_WIDTH / 2),
        width=SHIELD_WIDTH,
        roll=0.0,
        charge=Charge(),
        arm=arm_index,
    )


def make_defender(*, has_body=True, top_speed=12.0):
    figure = Figure(
        hips=make_pose((0, 0, 0.95)),
        chest=make_pose((0, 0, 1.44)),
        head=make_pose((0, 0, 1.68)),
        spine=[hold_still((0, 0, height)) for height in SPINE_HEIGHTS],
        neck=[hold_still((0, 0, height)) for height in NECK_HEIGHTS],
        arms=[make_arm(1), make_arm(-1)],
        girth=0.14,
        skull=0.11,
    )
    shields = [make_shield(1, LEFT), make_shield(-1, RIGHT)]
    if not has_body:
        figure = None
        shields = [shield._replace(arm=None) for shield in shields]
    space = np.tile(np.eye(4), (FRAME_COUNT, 1, 1))
    return Defender(shields, figure, space, 1.0, top_speed / FPS, FPS)


def make_shot(frame, degrees, height=1.3, *, shields=(LEFT, RIGHT), damage=0.0, size=0.02):
    """It flies level, from `degrees` to the left of ahead, and enters the volume on `frame`."""
    outward = np.array([math.sin(math.radians(degrees)), -math.cos(math.radians(degrees)), 0])
    velocity = -SHOT_SPEED * outward
    entry = Meeting(frame, outward * VOLUME_RADIUS + UP * height, velocity, stays=False)
    end_frame = frame + (VOLUME_RADIUS - 0.14) / SHOT_SPEED
    end = Meeting(end_frame, outward * 0.14 + UP * height, velocity, stays=False)
    return Incoming(dict.fromkeys(shields, entry), end, DamageEvent(frame, damage, 0, 0), size)


class Performance(NamedTuple):
    """A guard's result, with the paths of the body's parts on each frame."""

    defender: Defender
    parries: Parries
    acting: Acting

    @property
    def chest(self):
        return self.acting.moves[len(SPINE_HEIGHTS) - 1] @ self.defender.figure.chest

    @property
    def head(self):
        return self.acting.moves[len(SPINE_HEIGHTS + NECK_HEIGHTS) - 1] @ self.defender.figure.head

    def get_arm_moves(self, arm_index):
        first = len(SPINE_HEIGHTS + NECK_HEIGHTS) + 4 * arm_index
        return self.acting.moves[first : first + 4]

    def trace_elbow(self, arm_index):
        arm = self.defender.figure.arms[arm_index]
        return self.get_arm_moves(arm_index)[2].transform(arm.elbow)

    def trace_wrist(self, arm_index):
        arm = self.defender.figure.arms[arm_index]
        return self.get_arm_moves(arm_index)[3].transform(arm.wrist)

    def trace_palm_normal(self, arm_index):
        animated = rotate_vectors(self.defender.figure.arms[arm_index].hand, UP)
        return rotate_vectors(self.get_arm_moves(arm_index)[3].turn, animated)


def perform(shots, defender=None, recoil=0.0):
    defender = add_bare_hands(defender or make_defender())
    parries = plan_parries(defender, shots)
    return Performance(defender, parries, animate_guard(defender, shots, parries, recoil))


def measure_degrees_left(pose):
    """How far to the left of ahead a part faces."""
    x, y, _ = rotate_vectors(pose.turn, -BACK).T
    return np.degrees(np.arctan2(x, -y))


def measure_distances(points, others):
    return np.linalg.norm(points - others, axis=-1)
