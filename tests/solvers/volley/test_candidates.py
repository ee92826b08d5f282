"""Drawing the candidates for a volley's shots, and keeping one of each."""

from collections import Counter

import numpy as np
import pytest
from oracles import close
from shield_cast.errors import ShieldCastError
from shield_cast.solvers.volley.candidates import CANDIDATE, VolleyRequest, generate_candidates
from shield_cast.solvers.volley.goals import A_MISS, AT_A_SHIELD, AT_THE_BODY
from shield_cast.solvers.volley.selection import is_on_front, select_candidates

from .firing_range import AHEAD, ZONE_POINTS, hold, make_samples


def generate(samples=None, guns=(AHEAD,), **changes):
    """Return the best candidate of each shot."""
    request = VolleyRequest(shot_count=10, seed=0, speed=1.0)._replace(**changes)
    candidates, _ = generate_candidates(samples or make_samples(), hold(guns), request)
    _, firsts = np.unique(candidates["shot"], return_index=True)
    return candidates[firsts]


def select(*candidates):
    """Return the indices that are kept of some (shot, goal, row, is_good)."""
    table = np.zeros(len(candidates), CANDIDATE)
    table["shot"], table["goal"], table["row"], are_good = np.transpose(candidates)
    return select_candidates(table, are_good.astype(bool))


def test_the_seed_decides():
    assert np.array_equal(generate(seed=3), generate(seed=3))
    assert not np.array_equal(generate(seed=3), generate(seed=4))


def test_shots_have_time_to_fly_and_land_on_frames_of_their_own():
    rows = generate(speed=0.3)["row"]
    assert len(set(rows)) == 10 and rows.min() >= 20


def test_guns_and_shields_take_turns():
    samples = make_samples([(0.2, -1, 0), (-0.2, -1, 0)])
    shots = generate(samples, guns=[(1, -6, 1.3), (-1, -6, 1.3)], shot_count=20)
    assert np.bincount(shots["mark"], minlength=2).min() >= 8
    assert np.bincount(shots["gun"], minlength=2).min() >= 8


def test_each_goal_gets_its_share_and_its_points():
    shots = generate(miss_share=0.3, body_share=0.2)
    assert Counter(shots["goal"].tolist()) == {AT_A_SHIELD: 5, AT_THE_BODY: 2, A_MISS: 3}
    offsets = shots["point"][shots["goal"] == AT_A_SHIELD] - (0, -0.5, 1.3)
    close(offsets[:, 1], 0)
    close(np.linalg.norm(offsets, axis=1), 0.085, 0.026)
    at_body = shots[shots["goal"] == AT_THE_BODY]
    close(at_body["point"], ZONE_POINTS[at_body["zone"], at_body["mark"]], 0.2)
    gaps = np.linalg.norm(shots["point"][shots["goal"] == A_MISS] - (0, 0, 1.4), axis=1)
    assert gaps.min() >= 0.45 and gaps.max() < 0.7


def test_a_shot_lands_on_a_fields_near_side_and_a_miss_clears_it():
    shots = generate(make_samples(field_radius=2), miss_share=0.5)
    offsets = shots["point"] - (0, 0, 1.3)
    are_hits = shots["goal"] == AT_A_SHIELD
    close(np.linalg.norm(offsets[are_hits], axis=1), 2)
    assert offsets[are_hits, 1].max() < -1.5
    assert np.linalg.norm(offsets[~are_hits], axis=1).min() > 2.5


def test_shots_land_on_the_markers_that_are_in_range():
    assert generate(markers=[20, 33, 99])["row"].tolist() == [19, 32]
    with pytest.raises(ShieldCastError, match="no timeline marker on frames 1-60"):
        generate(markers=[99])


def test_a_shot_keeps_its_best_good_candidate_alone_on_its_frame():
    assert select((0, 0, 5, False), (0, 0, 9, True), (1, 0, 7, True), (1, 0, 8, True)) == [2, 1]
    assert select((0, 0, 5, True), (1, 0, 5, True), (1, 0, 8, True)) == [0, 2]
    assert select((0, 0, 5, True), (1, 0, 5, True)) == [0, 1]


def test_a_spare_of_the_same_goal_stands_in_once():
    with_spare = [(0, AT_A_SHIELD, 5, True), (0, AT_A_SHIELD, 9, True)]
    assert select(*with_spare, (1, AT_A_SHIELD, 20, False), (2, AT_A_SHIELD, 30, False)) == [0, 1]
    assert select(*with_spare, (1, A_MISS, 20, False)) == [0]


@pytest.mark.parametrize("barrier", [0, 1])
def test_only_a_hit_from_the_front_counts(barrier):
    barriers = make_samples(field_radius=2).barriers
    spot = np.array([0.0, -1, 0])
    normals = np.array([(0.0, -1, 0), (1, 0, 0), (0, 1, 0)])
    verdicts = [is_on_front(barriers, barrier, 0, spot, normal) for normal in normals]
    assert verdicts == [True, False, False]
