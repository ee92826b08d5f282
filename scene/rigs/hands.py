"""Find a character's hands, by their names or else by the shape of its skeleton."""

import math
from itertools import combinations
from typing import NamedTuple

import numpy as np

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import cross, unit
from ..common.choices import Hands
from .names import find_side, is_hand_name, is_helper_name
from .skeleton import Skeleton

_SHORTEST_LIMB = 0.075
"""This is a share of the skeleton's size."""
_MOST_MISMATCH = 0.25
"""Two limbs that differ by less than this mirror each other."""
_MOST_LEAN = math.radians(50)
"""At rest a biped's spine carries on the line of its legs, and a quadruped's lies across it."""

Chain = list[str]
"""Joints from the top of a limb to its tip, each the child of the one before."""


class LimbPair(NamedTuple):
    """Holds two limbs that mirror each other, in no particular order."""

    one: Chain
    other: Chain
    length: float
    """The length of `one`, in the armature's space."""


def find_hands(skeleton: Skeleton) -> dict[Hands, str]:
    """Return the wrist on each side that has one. A quadruped, or an unclear rig, is refused."""
    pairs = find_limb_pairs(skeleton)
    named_hands = _find_named_hands(skeleton)
    if named_hands:
        arms = find_pair_with_joint(skeleton, pairs, next(iter(named_hands.values())))
        legs = _find_legs(skeleton, [pair for pair in pairs if pair != arms])
    else:
        legs = _find_legs(skeleton, pairs)
        arms = _find_arms(skeleton, pairs, legs) if legs else None
    if arms and legs and _is_on_all_fours(skeleton, arms, legs):
        raise ShieldCastError(
            n_(
                '"{}" stands on four legs, so it has no hands: '
                "in Pose Mode, select the paws or the head, and choose Sphere"
            ),
            skeleton.rig.name,
        )
    if named_hands:
        return named_hands
    if not (arms and legs):
        raise ShieldCastError(
            n_(
                'Cannot tell which bones of "{}" are hands: '
                "in Pose Mode, select them and press Add Shields again"
            ),
            skeleton.rig.name,
        )
    left, right = _sort_left_and_right(skeleton, arms, legs)
    return {Hands.LEFT: _find_wrist(skeleton, left), Hands.RIGHT: _find_wrist(skeleton, right)}


def find_limb_pairs(skeleton: Skeleton) -> list[LimbPair]:
    """Return the pairs of limbs that leave one joint and mirror each other."""
    pairs = []
    for siblings in list(skeleton.children.values()):
        if len(siblings) > 1:
            pairs += _pair_siblings(skeleton, siblings)
    return pairs


def find_pair_with_joint(skeleton: Skeleton, pairs: list[LimbPair], joint: str) -> LimbPair | None:
    """Return the longest of `pairs` that carries `joint`, or None if none does."""
    path = skeleton.list_path_to(joint)
    carrying = [pair for pair in pairs if pair.one[0] in path or pair.other[0] in path]
    return max(carrying, key=lambda pair: pair.length, default=None)


def _find_named_hands(skeleton: Skeleton) -> dict[Hands, str]:
    """Return the wrists that their names show, or none at all if a side has several."""
    named = {joint for joint in skeleton.joints if is_hand_name(joint) and skeleton.parent[joint]}
    # Fingers often have "hand" in their names too.
    wrists = [joint for joint in named if named.isdisjoint(skeleton.list_ancestors(joint))]
    hands = {}
    for side in (Hands.LEFT, Hands.RIGHT):
        candidates = [joint for joint in wrists if find_side(joint) == side]
        if len(candidates) > 1:
            return {}
        if candidates:
            hands[side] = candidates[0]
    return hands


def _pair_siblings(skeleton: Skeleton, siblings: list[str]) -> list[LimbPair]:
    """Pair up the limbs that start at `siblings`, the best matches first."""
    limbs = []
    lengths = {}
    for top in siblings:
        chain = _find_main_chain(skeleton, top)
        lengths[top] = sum(skeleton.measure_links(chain))
        if lengths[top] >= _SHORTEST_LIMB * skeleton.size:
            limbs.append(chain)
    matches = []
    for one, other in combinations(limbs, 2):
        matches.append((_measure_mismatch(skeleton, one[0], other[0], lengths), one, other))
    pairs = []
    paired: list[Chain] = []
    for mismatch, one, other in sorted(matches):
        if mismatch < _MOST_MISMATCH and one not in paired and other not in paired:
            paired += [one, other]
            pairs.append(LimbPair(one, other, lengths[one[0]]))
    return pairs


def _find_main_chain(skeleton: Skeleton, top: str) -> Chain:
    """Return the longest chain from `top` to a tip. Among fingers, it takes the middle one."""
    path_lengths = {top: 0.0}
    for joint in skeleton.branch(top)[1:]:
        parent = skeleton.parent[joint] or top
        path_lengths[joint] = path_lengths[parent] + skeleton.measure_distance(parent, joint)
    longest = max(path_lengths.values())
    tips = []
    for joint, path_length in path_lengths.items():
        if path_length >= 0.95 * longest and not skeleton.children[joint]:
            tips.append(joint)

    def sum_distances_to_tips(tip: str) -> float:
        return sum(skeleton.measure_distance(tip, other) for other in tips)

    path = skeleton.list_path_to(min(tips, key=sum_distances_to_tips))
    return path[path.index(top) :]


def _measure_mismatch(skeleton: Skeleton, one: str, other: str, lengths: dict[str, float]) -> float:
    """Return how unlike the limbs from two top joints are, which is 0 for mirror images."""
    sides = {find_side(one), find_side(other)}
    if any(sides) and sides != {Hands.LEFT, Hands.RIGHT}:
        return math.inf
    shorter, longer = sorted([lengths[one], lengths[other]])
    fewer, more = sorted([skeleton.count_branch(one), skeleton.count_branch(other)])
    if not shorter:
        return math.inf
    return 1 - shorter / longer + (1 - fewer / more) / 3


def _find_legs(skeleton: Skeleton, pairs: list[LimbPair]) -> LimbPair | None:
    """Return the longest of the pairs that are nearest to the root."""
    return min(pairs, key=lambda pair: (_count_depth(skeleton, pair), -pair.length), default=None)


def _count_depth(skeleton: Skeleton, pair: LimbPair) -> int:
    return len(skeleton.list_ancestors(pair.one[0]))


def _find_arms(skeleton: Skeleton, pairs: list[LimbPair], legs: LimbPair) -> LimbPair | None:
    """Return the one long pair farther from the root than the legs; None if that is unclear."""
    legs_depth = _count_depth(skeleton, legs)
    candidates = []
    for pair in pairs:
        is_long = len(pair.one) >= 3 and pair.length > 0.4 * legs.length
        if is_long and _count_depth(skeleton, pair) > legs_depth:
            candidates.append(pair)
    if len(candidates) > 1:
        # Braids and wings are long too, but have no fingers.
        candidates = [pair for pair in candidates if _has_fingers(skeleton, pair.one)]
    return candidates[0] if len(candidates) == 1 else None


def _has_fingers(skeleton: Skeleton, chain: Chain) -> bool:
    """Return whether three or more chains leave any one joint of `chain`."""
    for joint in chain:
        fingers = [child for child in skeleton.children[joint] if skeleton.children[child]]
        if len(fingers) >= 3:
            return True
    return False


def _find_midpoint(skeleton: Skeleton, pair: LimbPair, index: int) -> Array:
    """Return the point halfway between the joints at `index` of a pair's two chains."""
    return (skeleton.head[pair.one[index]] + skeleton.head[pair.other[index]]) / 2


def _is_on_all_fours(skeleton: Skeleton, arms: LimbPair, legs: LimbPair) -> bool:
    shoulders = _find_midpoint(skeleton, arms, 0)
    hips = _find_midpoint(skeleton, legs, 0)
    feet = _find_midpoint(skeleton, legs, -1)
    return bool(unit(shoulders - hips) @ unit(hips - feet) < math.cos(_MOST_LEAN))


def _sort_left_and_right(skeleton: Skeleton, arms: LimbPair, legs: LimbPair) -> tuple[Chain, Chain]:
    """Return the left arm and the right one: by their names, or else by where the toes point."""
    named_sides = [side for side in map(find_side, arms.one) if side]
    if named_sides:
        is_one_left = named_sides[0] == Hands.LEFT
    else:
        up = unit(_find_midpoint(skeleton, arms, 0) - _find_midpoint(skeleton, legs, -1))
        left = cross(up, _find_forward(skeleton, legs, up))
        is_one_left = left @ (skeleton.head[arms.one[-1]] - skeleton.head[arms.other[-1]]) > 0
    return (arms.one, arms.other) if is_one_left else (arms.other, arms.one)


def _find_forward(skeleton: Skeleton, legs: LimbPair, up: Array) -> Array:
    """Return the direction in which the toes point; with no toes, Blender's front."""
    toes = unit(_find_midpoint(skeleton, legs, -1) - _find_midpoint(skeleton, legs, -2))
    if abs(toes @ up) < 0.9:
        return toes
    return np.array(skeleton.rig.matrix_world, float)[:3, :3].T @ (0, -1, 0)


def _find_wrist(skeleton: Skeleton, arm: Chain) -> str:
    """Return the joint at the end of an arm's last long bone."""
    arm = [joint for joint in arm if not is_helper_name(joint)] or arm
    lengths = skeleton.measure_links(arm)
    if not lengths:
        return arm[-1]
    longest = max(lengths)
    long_bones = [
        index for index, bone_length in enumerate(lengths) if bone_length >= 0.6 * longest
    ]
    end, *beyond = arm[long_bones[-1] + 1 :]
    is_only_upper_arm_long = long_bones in ([0], [1])
    if not (is_only_upper_arm_long and beyond):
        return end
    # That is the elbow, and helper bones split the forearm. It is nearly as long as the upper arm.
    forearm_length = 0.9 * longest
    return min(
        beyond, key=lambda joint: abs(skeleton.measure_distance(end, joint) - forearm_length)
    )
