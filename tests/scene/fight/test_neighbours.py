"""A note moves no other hit, even if it breaks a shield or its guard is from before format 6."""

import numpy as np
import pytest
from polishing import guarded, watch
from shield_cast import api
from shield_cast.scene.common.jobs import run_job
from shield_cast.scene.fight.commands.guards import guard_job
from shield_cast.scene.fight.guard.settings import GuardSettings

pytestmark = pytest.mark.slow


def list_hits():
    return {hit.name: hit for hit in reversed(api.impacts())}


def find_first_with_followers(volley):
    """The second shot of the hand that takes most, and the later shots of that hand."""
    shots = api.shots_of(volley)
    hands = [[each for each in shots if each.hand == hand] for hand in ("LEFT", "RIGHT")]
    _, shot, *later = max(hands, key=len)
    assert len(later) >= 2
    return shot, later


def test_a_breaking_note_is_blocked_and_its_neighbours_keep_their_hands():
    _, volley = guarded("post", count=8, last=110, seed=1)
    (shot, later), before = find_first_with_followers(volley), list_hits()
    warnings = api.edit_shot(volley, shot.name, damage=2).warnings
    (warning,) = (each for each in warnings if "is broken by then" in each)
    assert all(f'"{each.name}"' in warning for each in later)
    for _ in range(2):
        after = list_hits()
        assert after[shot.name].broke and after[shot.name].target == before[shot.name].target
        assert all(after[each.name].kind == "BODY" for each in later)
        for name in before.keys() - {each.name for each in (shot, *later)}:
            assert after[name].target == before[name].target
            assert np.linalg.norm(after[name].location - before[name].location) < 0.01
        assert warning in api.update_fight().warnings

    other = "LEFT" if shot.hand == "RIGHT" else "RIGHT"
    api.edit_shot(volley, later[0].name, defence=other)
    assert list_hits()[later[0].name].kind == "SHIELD"
    api.edit_shot(volley, shot.name, damage=None)
    hands = {each.name: each.hand for each in api.shots_of(volley)}
    assert [hands[each.name] for each in later] == [other] + [shot.hand] * (len(later) - 1)


def test_no_shot_is_let_through_to_spare_a_shield_at_an_update():
    _, volley = guarded("post", count=8, last=110, seed=1)
    shot, later = find_first_with_followers(volley)
    volley["recharge"] = 0.0
    api.edit_shot(volley, shot.name, damage=0.95)
    assert not any(hit.broke for hit in api.impacts())
    volley["damage"] = 0.1
    assert not api.update_fight().warnings
    hits = list_hits()
    assert hits[shot.name].broke and {hit.kind for hit in hits.values()} == {"SHIELD"}
    assert all(hits[each.name].target != hits[shot.name].target for each in later)


def test_a_note_on_an_older_guard_moves_no_hit_in_a_burst():
    rig, volley = guarded("post", count=9, last=55)
    run_job(guard_job(GuardSettings(rig, volley, is_lively=False)))
    frames = range(1, 56)

    def measure_top_speed(seen):
        return np.linalg.norm(np.diff(seen.shields[:, :, 0], axis=0), axis=-1).max()

    top_speed = measure_top_speed(watch(rig, frames))
    for shot in api.shots_of(volley)[1:7:2]:
        before = list_hits()
        api.edit_shot(volley, shot.name, frame=shot.frame + 1, size=0.06)
        after = list_hits()
        assert after[shot.name].kind == "SHIELD"
        for name in before.keys() - {shot.name}:
            assert after[name].target == before[name].target
            assert np.linalg.norm(after[name].location - before[name].location) < 0.002
    noted = watch(rig, frames)
    assert measure_top_speed(noted) < max(top_speed, 12 / 24)
    api.update_fight()
    assert watch(rig, frames).gap(noted) < 1e-4
