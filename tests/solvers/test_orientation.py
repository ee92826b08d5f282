import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.orientation import orient_to_normals, to_quaternions


@pytest.mark.parametrize("normal", [(0, 0, 1), (0, 0, -1), (1e-8, 0, 1), (0.6, 0, 0.8)])
def test_frames_are_right_handed_even_along_up(normal):
    (frame,) = orient_to_normals(np.array([normal], float))
    close(frame.T @ frame, np.eye(3), 1e-7)
    close(np.linalg.det(frame), 1, 1e-7)
    close(frame[:, 2], normal, 1e-12)
    assert frame[2, 1] >= -1e-7


def test_quaternions_give_back_their_rotations():
    rotations = orient_to_normals(np.random.default_rng(1).normal(size=(200, 3)))
    found = to_quaternions(rotations)
    for (w, *v), rotation in zip(found, rotations, strict=True):
        turned = np.eye(3) + 2 * np.cross(v, np.cross(v, np.eye(3)) + w * np.eye(3))
        close(turned.T, rotation, 1e-6)
    assert (found[1:] * found[:-1]).sum(axis=1).min() >= 0
