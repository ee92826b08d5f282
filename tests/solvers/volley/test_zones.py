"""Shots at a body go for all of its parts, and both arms get their share."""

import numpy as np
import pytest
from oracles import close
from shield_cast.solvers.volley.samples import CHEST, HEAD, THIGH, ZONES

from .firing_range import AHEAD, ZONE_POINTS
from .test_candidates import generate


@pytest.mark.parametrize("guns", [[AHEAD], [(5, -3, 1.3)], [(4, -4, 1.3), (0, 6, 1.3)]])
def test_on_any_seed_every_part_and_each_arm_has_its_turn(guns):
    for seed in range(20):
        shots = generate(guns=guns, seed=seed, shot_count=12, is_at_body=True, burst_gap=1.0)
        assert np.bincount(shots["zone"], minlength=ZONES).tolist() == [3] * ZONES
        assert np.bincount(shots["mark"], minlength=2).min() >= 4
        assert np.diff(np.sort(shots["row"])).min() >= 3
        others = shots[shots["zone"] != CHEST]
        close(others["point"], ZONE_POINTS[others["zone"], others["mark"]], 0.03)


@pytest.mark.parametrize("gun", [(6, 0, 1.3), (-5, 3, 1.3), (0, 6, 1.3)])
def test_each_arm_gets_a_quarter_from_a_gun_at_the_side_or_behind(gun):
    for seed in range(10):
        marks = generate(guns=[gun], seed=seed, shot_count=12, is_at_body=True)["mark"]
        assert np.bincount(marks, minlength=2).min() >= 3
        # From behind each arm turns its own way round, so the two do not alternate.
        assert gun[1] < 6 or np.count_nonzero(np.diff(marks)) <= 2


def test_a_burst_stays_on_one_part_and_the_next_moves_on():
    for seed in range(20):
        shots = generate(seed=seed, shot_count=12, is_at_body=True, burst_gap=2, is_in_bursts=True)
        shots = np.sort(shots, order="row")
        assert {HEAD, THIGH} <= set(shots["zone"])
        assert np.count_nonzero(np.diff(shots["zone"])) <= 3
        assert np.count_nonzero(np.diff(shots["mark"])) <= 3
        assert np.bincount(shots["mark"], minlength=2).min() >= 3
