"""Which landings are worth making, and where guns are placed to make them."""

import numpy as np
from oracles import close
from shield_cast.solvers.volley.camera import Camera, score_visibility
from shield_cast.solvers.volley.guns import place_guns
from shield_cast.solvers.volley.scores import score_barriers, score_bodies

from .firing_range import AHEAD, BEHIND, hold, make_samples


def test_a_shield_is_best_met_face_on_and_never_from_the_side_or_behind():
    muzzles = hold([AHEAD, (5, -5.5, 1.3), (6, -1, 1.3), BEHIND])
    close(score_barriers(make_samples(), muzzles, False)[..., 0], [1, 0.5**0.5, 0, 0])


def test_a_shield_that_is_down_is_no_mark():
    samples = make_samples()
    samples.barriers.are_up[10:20] = False
    scores = score_barriers(samples, hold([AHEAD]), False)
    assert np.flatnonzero(scores == 0).tolist() == list(range(10, 20))


def test_a_field_covers_its_shields_while_it_is_up_and_is_not_shot_from_inside():
    samples = make_samples(field_radius=2)
    samples.barriers.are_up[30:, 1] = False
    scores = score_barriers(samples, hold([AHEAD, BEHIND, (0, -1.5, 1.3)]), False)
    close(scores[:30], [[0, 1], [0, 1], [0, 0]])
    close(scores[30:], [[1, 0], [0, 0], [1, 0]])


def test_each_arm_likes_its_own_side():
    from_left, from_right = score_bodies(make_samples(), hold([(4, -4, 1), (-4, -4, 1)]), False)[0]
    assert from_left[0] > 10 * from_left[1] and from_right[1] > 10 * from_right[0]


def test_only_a_curved_shot_is_sent_past_a_friend():
    samples = make_samples(others=[(0, -3)])
    straight = score_bodies(samples, hold([AHEAD]), False)
    assert not straight[..., :2].any() and straight[..., 2:].all()
    assert score_bodies(samples, hold([AHEAD]), True).all()


def test_the_camera_likes_a_hit_in_frame_that_faces_it_and_whose_bolt_crosses_the_view():
    # It is at the origin, and looks along +Y.
    projection = [(1, 0, 0, 0), (0, 0, 1, 0), (0, 0, 0, 0), (0, 1, 0, 0)]
    camera = Camera(np.array([projection], float), np.zeros((1, 3)))

    def score(point=(0, 5, 0), normal=(0, -1, 0), to_gun=(1, 0, 0)):
        vectors = np.array([point, normal, to_gun], float).reshape(3, 1, 1, 1, 3)
        return score_visibility(camera, *vectors).item()

    close([score(), score(to_gun=(0, -1, 0))], [1, 0.3])
    assert score(point=(6, 5, 0)) == score(normal=(0, 1, 0)) == 0
    assert score(point=(0, -5, 0), normal=(0, 1, 0)) == 0


def test_each_shield_gets_a_gun_in_front_of_it():
    guns = place_guns(make_samples([(1, 0, 0), (-1, 0, 0)]), 1.0, True, False)
    close(np.sort(guns[:, 0]), [-5.4, 5.4], 0.01)


def test_there_is_no_gun_for_shields_that_are_never_up():
    samples = make_samples()
    samples.barriers.are_up[:] = False
    assert len(place_guns(samples, 1.0, True, False)) == 0
    assert len(place_guns(samples, 1.0, False, False)) > 0
