"""What becomes of a shot that strikes: it passes, vanishes, sticks, bounces or is deflected."""

import math

import numpy as np

from ..checks import Array
from ..orientation import UP
from ..quaternions import from_axis_angle, multiply, rotate_vectors, rotation_between
from ..vectors import cross, dot, length, unit
from .rules import MOST_BOUNCES, MOST_BOUNCES_IN_A_STEP, VANISHING, Outcome, Rules, ShotTable

_LEAST_GLANCE, _WIDE_GLANCE = math.radians(30), math.radians(45)
"""A ricochet that would pass its gun within the second angle is turned to between the two."""
_SQUARE_ON = 0.02
"""In radians: this near its gun, a ricochet goes to one side, so that rounding never decides."""


def find_covering_groups(impacts: Array, progress: Array, rules: Rules) -> Array:
    """Return (impacts, groups) flags for the groups that each would be an impact of.

    `progress` has a row for each impact: that of its shot.
    """
    targets = impacts["target"]
    is_own_gun = rules.is_gun.T[targets] & ~progress["is_returning"][:, None]
    times = impacts["time"][:, None]
    in_time = (rules.frames[:, 0] <= times) & (times <= rules.frames[:, 1])
    return progress["followed_by"] & rules.has_target.T[targets] & ~is_own_gun & in_time


def mark_spendable(impacts: Array, rules: Rules) -> Array:
    """Flag the impacts whose shots would be spent if they shattered their targets.

    One that is to pass goes on, and so does one that the artist has sent somewhere.
    """
    groups = impacts["group"]
    is_stopped = rules.outcomes[groups, impacts["target"]] != Outcome.PASS
    return rules.is_lively[groups] & is_stopped & ~impacts["progress"]["will_deflect"]


def respond(
    impacts: Array, is_broken: Array, is_spent: Array, shots: ShotTable, rules: Rules
) -> Array:
    """Fill in the outcome of each impact, and return its shot's progress after it.

    A shot whose target `is_broken` flies on as it was, and one that `is_spent` has broken it.
    """
    before = impacts["progress"]
    impacts["group"] = impacts["covers"].argmax(axis=1)
    steps = np.floor(impacts["time"] * rules.substeps)
    bounces_in_step = np.where(steps == before["bounce_step"], before["bounces_in_step"], 0) + 1
    rebounds = _reflect(impacts, rules)
    _glance_away(impacts, rebounds, shots, rules)
    _choose_outcomes(impacts, rebounds, bounces_in_step, shots, rules)
    impacts["outcome"][is_broken] = Outcome.THROUGH
    impacts["outcome"][is_spent] = Outcome.SPENT
    impacts["is_wedged"] &= ~(is_broken | is_spent)
    is_tried, is_deflected = _deflect(impacts, rebounds, shots, rules)

    outcomes = impacts["outcome"]
    passes = outcomes == Outcome.PASS
    bounces = outcomes == Outcome.BOUNCE
    vanishes = np.isin(outcomes, VANISHING)
    after = before.copy()
    after["time"] = impacts["time"]
    after["will_deflect"] &= ~is_tried
    after["is_diverted"] |= ~(passes | is_broken)
    after["followed_by"] &= ~impacts["covers"] | rules.blocks | is_broken[:, None]
    after["is_flying"] = bounces | is_broken | (passes & after["followed_by"].any(axis=1))
    after["gone"][vanishes] = impacts["time"][vanishes]
    if not bounces.any():
        return after

    ricochets = impacts["ricochet"]
    ricochets["start"] = impacts["time"]
    ricochets["point"] = impacts["centre"]
    ricochets["velocity"] = impacts["target_velocity"] + rebounds
    ricochets["pull"] = shots.gravity[impacts["shot"]]
    swings = rotation_between(impacts["velocity"], ricochets["velocity"])
    ricochets["turn"] = multiply(swings, impacts["shot_turn"])
    after["flight"][bounces] = ricochets[bounces]
    after["bounces"] += bounces
    after["bounces_in_step"][bounces] = bounces_in_step[bounces]
    after["bounce_step"][bounces] = steps[bounces]
    has_guns = shots.members[impacts["shot"]] & rules.is_gun.any(axis=1)
    after["is_returning"] |= bounces & has_guns.any(axis=1)
    # A deflected shot must live until it gets there.
    after["was_deflected"] |= is_deflected
    ends = np.minimum(after["gone"], impacts["time"] + rules.lifetime[impacts["group"]])
    after["gone"] = np.where(bounces & ~after["was_deflected"], ends, after["gone"])
    return after


def _reflect(impacts: Array, rules: Rules) -> Array:
    """Return the velocities that bounces would give, against the surface."""
    relative = impacts["velocity"] - impacts["target_velocity"]
    normals = impacts["normal"]
    inward = np.minimum(dot(relative.T, normals.T), 0)[:, None]
    return rules.bounciness[impacts["group"], None] * (relative - 2 * inward * normals)


def _glance_away(impacts: Array, rebounds: Array, shots: ShotTable, rules: Rules) -> None:
    """Turn aside each of the (N, 3) `rebounds` from a shield that would go back to its gun.

    It turns about the vertical, as a shooter is tall and narrow.
    """
    muzzles = shots.flights["point"][impacts["shot"]]
    has_gun = np.isfinite(shots.flights["start"][impacts["shot"]])
    may_turn = rules.is_lively[impacts["group"]] & rules.is_shield[impacts["target"]] & has_gun
    for row in np.flatnonzero(may_turn):
        hit = impacts[row]
        velocity = rebounds[row] + hit["target_velocity"]
        back = unit(muzzles[row] - hit["centre"])
        # From straight above, any side will do.
        side = unit(cross(UP, back) + np.array([1e-9, 0, 0]))
        above = cross(back, side)
        heading = math.atan2(velocity @ side, velocity @ back)
        is_overhead = unit(velocity) @ above > math.sin(_WIDE_GLANCE)
        if abs(heading) >= _WIDE_GLANCE or is_overhead:
            continue
        wanted = np.interp(abs(heading), (0, _WIDE_GLANCE), (_LEAST_GLANCE, _WIDE_GLANCE))
        wanted = math.copysign(wanted, heading + _SQUARE_ON)
        # A glancing hit may leave room on only one side.
        for angle in (wanted - heading, -wanted - heading):
            turn = from_axis_angle(above[None], np.array([angle]))
            rebound = rotate_vectors(turn, velocity[None])[0] - hit["target_velocity"]
            if unit(rebound) @ hit["normal"] > 0.1:
                rebounds[row] = rebound
                break


def _choose_outcomes(
    impacts: Array, rebounds: Array, bounces_in_step: Array, shots: ShotTable, rules: Rules
) -> None:
    """Go by what each shot met, and by how it has fared so far."""
    normals = impacts["normal"].T
    outcomes = rules.outcomes[impacts["group"], impacts["target"]]
    bounces = outcomes == Outcome.BOUNCE
    so_far = impacts["progress"]["bounces"]
    is_spent = bounces & (so_far >= rules.max_bounces[impacts["group"]])
    # One that cannot get clear of the surface within a substep has come to rest on it.
    pressed = np.maximum(-dot(normals, shots.gravity[impacts["shot"]].T), 0)
    is_at_rest = bounces & (dot(rebounds.T, normals) <= pressed / rules.substeps)
    is_at_limit = (so_far >= MOST_BOUNCES) | (bounces_in_step >= MOST_BOUNCES_IN_A_STEP)
    impacts["is_wedged"] = bounces & ~is_spent & ~is_at_rest & is_at_limit
    outcomes[impacts["is_wedged"] | is_at_rest] = Outcome.STOP
    outcomes[is_spent] = Outcome.VANISH
    impacts["outcome"] = outcomes


def _deflect(
    impacts: Array, rebounds: Array, shots: ShotTable, rules: Rules
) -> tuple[Array, Array]:
    """At its first shield, send a shot at its deflect target with the speed that it came at.

    Returns flags for the impacts at which that was tried, and for those at which it worked.
    """
    # A guard's trial lets every shot pass, to see where it would go.
    is_stopped = ~np.isin(impacts["outcome"], [Outcome.PASS, Outcome.THROUGH])
    is_tried = impacts["progress"]["will_deflect"] & rules.is_shield[impacts["target"]] & is_stopped
    impacts["is_turned_away"] = False
    for row in np.flatnonzero(is_tried):
        hit = impacts[row]
        target = shots.deflect_targets[int(hit["shot"])]
        arrival = target.find_arrival_time(hit["point"], hit["time"], length(hit["velocity"]))
        duration = max(arrival - hit["time"], 1e-9)
        # One that falls, as an arrow does, must be sent higher.
        drop = shots.gravity[hit["shot"]] * duration**2 / 2
        velocity = (target.locate(arrival) - drop - hit["point"]) / duration
        rebound = velocity - hit["target_velocity"]
        if rebound @ hit["normal"] <= 0:
            hit["is_turned_away"] = True
        else:
            rebounds[row] = rebound
            hit["outcome"] = Outcome.BOUNCE
    return is_tried, is_tried & ~impacts["is_turned_away"]
