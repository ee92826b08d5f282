"""Which frames are held, and how few keys follow a motion."""

from itertools import pairwise

import numpy as np
import pytest
from shield_cast.solvers.polish.holds import assign_polish, weigh_blocks, weigh_replay
from shield_cast.solvers.polish.performance import LANDMARK_COUNT, build_performance, sort_changes
from shield_cast.solvers.polish.thinning import fit_segments, subdivide

FRAMES = np.arange(200)
ALL = np.ones(200, bool)


def between(first, last):
    return (first <= FRAMES) & (last >= FRAMES)


@pytest.mark.parametrize("seed", range(3))
def test_thinned_keys_stay_within_the_tolerance_and_are_few(seed):
    rates = np.random.default_rng(seed).uniform(0.05, 0.3, 3)
    values = np.sin(np.outer(FRAMES, rates)) * between(50, 150)[:, None]
    segments = fit_segments(subdivide(values), np.full(200, 2e-3), ~ALL)
    assert [each.start for each in segments] == [0, *(each.stop for each in segments[:-1])]
    assert segments[-1].stop == 199 and len(segments) < 50
    for start, stop, handles in segments:
        points = [values[start], *handles, values[stop]]
        shares = np.linspace(0, 1, stop - start + 1)[:, None]
        while len(points) > 1:
            points = [a + (b - a) * shares for a, b in pairwise(points)]
        assert np.linalg.norm(points[0] - values[start : stop + 1], axis=1).max() <= 2e-3


def test_the_shares_of_blocks_add_up_and_each_has_its_own_hit():
    is_away, times = between(5, 70) | between(120, 160), np.array([20.4, 26.5, 50, 140.2])
    shares = [weigh_blocks(is_away, times, np.arange(4) == block, 24) for block in range(4)]
    np.testing.assert_allclose(sum(shares), is_away, atol=1e-9)
    for share, time in zip(shares, times, strict=True):
        assert share[int(time)] == share[int(np.ceil(time))] == 1
    assert np.abs(np.diff(shares[2][6:70])).max() < 0.25


def test_a_changed_block_gets_its_frames_but_no_held_one():
    is_held = between(50, 60)
    assert weigh_replay(is_held, np.array([]), ~ALL, 24)[between(10, 100)].all()
    weights = weigh_replay(is_held, np.array([55, 65.5]), ~ALL, 24)
    assert (weights[20:40] == 1).all() and (weights[is_held] == 1).all()
    assert not weights[65:80].any() and (np.diff(weights[60:66]) < 0).all()


def test_polish_belongs_to_the_blocks_in_it_or_else_to_a_near_one():
    is_polished = between(10, 30) | between(50, 53) | between(150, 160)
    owners = assign_polish(is_polished, np.array([12, 27, 45.0]), 24)
    assert owners[[10, 19, 20, 30, 50, 53, 155, 40]].tolist() == [0, 0, 1, 1, 2, 2, -1, -1]


@pytest.mark.parametrize(
    ("frames", "landmarks", "distance", "is_clip_gone", "is_new"),
    [
        (between(50, 60), slice(5, 6), 0.06, False, False),
        (between(50, 60), slice(5, 6), 0.4, False, False),
        (between(50, 60), slice(0, 6), 0.06, True, False),
        (ALL, slice(5, 6), 0.06, False, False),
        (ALL, slice(5, 6), 0.06, True, True),
        (ALL, slice(5, 6), 0.4, False, True),
        (ALL, slice(0, 6), 0.01, False, True),
        (between(100, 199), slice(0, 6), 1, False, True),
    ],
)
def test_polish_is_told_from_a_new_performance(frames, landmarks, distance, is_clip_gone, is_new):
    places, joints = np.zeros((200, LANDMARK_COUNT, 3)), np.zeros((200, 2, 4, 4))
    before = build_performance(places, joints)
    places[frames, landmarks, 2] += distance
    changes = sort_changes(before, build_performance(places, joints), ALL, is_clip_gone)
    assert (changes.renewed == frames & is_new).all()
    assert (changes.polished == frames & (not is_new)).all()
