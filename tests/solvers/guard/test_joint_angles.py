"""An arm's angles describe its pose, and their axes are those that it turns about."""

import numpy as np
import pytest
from shield_cast.solvers.guard.figures import Arm
from shield_cast.solvers.guard.joint_angles import build_chain
from shield_cast.solvers.quaternions import from_matrices, multiply
from shield_cast.solvers.vectors import transform_each

COUNT = 50


def build_arm(side):
    """A bent arm with its palm down, COUNT times."""
    rows = [(0, 0, 0), (0.2, 0, 0), (0.45, 0.05, 0), (0.65, -0.1, 0), (0, 1, 0)]
    joints = [np.tile(np.multiply(row, (side, 1, 1)), (COUNT, 1)) for row in rows]
    fingers = np.array([0.8 * side, -0.6, 0])
    palm = np.column_stack([np.cross(fingers, (0, 0, -1)), fingers, (0, 0, -1)])
    return Arm(side, *joints, from_matrices(np.tile(palm, (COUNT, 1, 1))))


def draw_angles():
    return np.random.default_rng(4).uniform(-1, 1, (COUNT, 7)) + np.eye(7)[3] * 1.4


@pytest.mark.parametrize("side", [1, -1])
def test_a_posed_arm_gives_its_angles_back(side):
    arm, angles = build_arm(side), draw_angles()
    chain = build_chain(arm, 0.5)
    np.testing.assert_allclose(chain.angles[:, 4:], 0, atol=1e-9)
    np.testing.assert_allclose(chain.pose(chain.angles).moves - np.eye(4), 0, atol=1e-9)
    upper_arm, forearm, hand = chain.pose(angles).moves.swapaxes(0, 1)
    posed = arm._replace(
        elbow=transform_each(upper_arm, arm.elbow),
        wrist=transform_each(forearm, arm.wrist),
        hand=multiply(from_matrices(hand[:, :3, :3]), arm.hand),
    )
    np.testing.assert_allclose(build_chain(posed, 0.5).angles, angles, atol=1e-7)
    np.testing.assert_allclose(transform_each(hand, arm.wrist), posed.wrist, atol=1e-9)


def test_both_sides_mirror_each_other():
    left, right = [build_chain(build_arm(side), 1).pose(draw_angles()).moves for side in (1, -1)]
    mirror = np.diag([-1, 1, 1, 1])
    np.testing.assert_allclose(mirror @ left @ mirror, right, atol=1e-9)


@pytest.mark.parametrize("side", [1, -1])
def test_the_axes_match_small_steps(side):
    chain, angles = build_chain(build_arm(side), 0.5), draw_angles()
    pose = chain.pose(angles)
    point = chain.joints[:, 2] + (0.1, 0.2, 0.3)
    for link, shares in enumerate(chain.list_shares()):
        before = transform_each(pose.moves[:, link], point)
        for index, share in enumerate(shares):
            after = transform_each(
                chain.pose(angles + np.eye(7)[index] * 1e-6).moves[:, link], point
            )
            speed = share * np.cross(pose.axes[:, index], before - pose.pivots[:, index])
            np.testing.assert_allclose((after - before) / 1e-6, speed, atol=1e-5)
