"""Finding a character's hands, by their names and by the shape of its skeleton."""

import itertools
import math
import re
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...errors import ShieldCastError, n_
from ...solvers.checks import Array
from ...solvers.vectors import unit
from ..common.choices import Hands
from .skeleton import Skeleton

_SIDES = {"l": Hands.LEFT, "left": Hands.LEFT, "r": Hands.RIGHT, "right": Hands.RIGHT}
_HAND_WORDS = ("hand", "wrist")
_NOT_A_HAND = {"ik", "twist", "roll", "end", "nub", "tip", "target", "pole", "socket", "weapon"}
_MMD_WORDS = {
    "左": "Left",
    "右": "Right",
    "手首": "Wrist",
    "捩": "Twist",
    "先": "Tip",
}
_SHORTEST_LIMB = 0.15
"""As a share of the skeleton's size."""
_MOST_LEAN = math.radians(50)
"""At rest a biped's spine carries on the line of its legs, and a quadruped's lies across it."""

Chain = list[str]


class Pair(NamedTuple):
    """Two limbs that mirror each other, each from its top to its tip."""

    one: Chain
    other: Chain
    length: float


def find_hands(skeleton: Skeleton) -> dict[Hands, str]:
    """The wrist on each side that has one. A quadruped, or a rig that is unclear, is refused."""
    pairs = limb_pairs(skeleton)
    name = skeleton.rig.name
    hands = _named_hands(skeleton)
    if hands:
        arms = pair_with(skeleton, pairs, next(iter(hands.values())))
        legs = _legs(skeleton, [pair for pair in pairs if pair != arms])
    else:
        legs = _legs(skeleton, pairs)
        arms = legs and _arms(skeleton, pairs, legs)
    if arms and legs and _is_on_all_fours(skeleton, arms, legs):
        raise ShieldCastError(
            n_(
                '"{}" stands on four legs, so it has no hands: '
                "in Pose Mode, select the paws or the head, and choose Sphere"
            ),
            name,
        )
    if hands:
        return hands
    if not (arms and legs):
        raise ShieldCastError(
            n_(
                'Cannot tell which bones of "{}" are hands: '
                "in Pose Mode, select them and press Add Shields again"
            ),
            name,
        )
    left, right = _left_and_right(skeleton, arms, legs)
    return {Hands.LEFT: _wrist(skeleton, left), Hands.RIGHT: _wrist(skeleton, right)}


def limb_pairs(skeleton: Skeleton) -> list[Pair]:
    pairs = []
    for tops in list(skeleton.children.values()):
        if len(tops) < 2:
            continue
        chains = [_main_chain(skeleton, top) for top in tops]
        limbs = [c for c in chains if _length(skeleton, c) >= _SHORTEST_LIMB * skeleton.size / 2]
        matches = [(_mismatch(skeleton, a, b), a, b) for a, b in itertools.combinations(limbs, 2)]
        taken: list[Chain] = []
        for mismatch, one, other in sorted(matches):
            if mismatch < 0.25 and one not in taken and other not in taken:
                taken += [one, other]
                pairs.append(Pair(one, other, _length(skeleton, one)))
    return pairs


def pair_with(skeleton: Skeleton, pairs: list[Pair], joint: str) -> Pair | None:
    """The longest pair that `joint` is part of."""
    line = {joint, *skeleton.ancestors(joint)}
    holding = [pair for pair in pairs if pair.one[0] in line or pair.other[0] in line]
    return max(holding, key=lambda pair: pair.length, default=None)


def _words(name: str) -> list[str]:
    for japanese, english in _MMD_WORDS.items():
        name = name.replace(japanese, english)
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    # As in "lhand".
    joined = [word for word in words if word[1:] in _HAND_WORDS]
    return words + [part for word in joined for part in (word[0], word[1:])]


def _side_of(name: str) -> Hands | None:
    return next((_SIDES[word] for word in _words(name) if word in _SIDES), None)


def _named_hands(skeleton: Skeleton) -> dict[Hands, str]:
    named = {
        joint
        for joint in skeleton.joints
        if any(word in _HAND_WORDS for word in _words(joint))
        and _NOT_A_HAND.isdisjoint(_words(joint))
        and skeleton.parent[joint]
    }
    # Fingers often have "hand" in their names too.
    wrists = [joint for joint in named if named.isdisjoint(skeleton.ancestors(joint))]
    hands = {}
    for side in (Hands.LEFT, Hands.RIGHT):
        found = [joint for joint in wrists if _side_of(joint) == side]
        if len(found) > 1:
            return {}
        if found:
            hands[side] = found[0]
    return hands


def _main_chain(skeleton: Skeleton, top: str) -> Chain:
    """The longest way from `top` to a tip; among fingers, the middle one."""
    reach = {top: 0.0}
    for joint in skeleton.branch(top)[1:]:
        parent = skeleton.parent[joint] or top
        reach[joint] = reach[parent] + skeleton.gap(parent, joint)
    longest = max(reach.values())
    tips = [j for j in reach if not skeleton.children[j] and reach[j] >= 0.95 * longest]
    tip = min(tips, key=lambda tip: sum(skeleton.gap(tip, other) for other in tips))
    line = [*reversed(skeleton.ancestors(tip)), tip]
    return line[line.index(top) :]


def _length(skeleton: Skeleton, chain: Chain) -> float:
    return sum(skeleton.gap(*link) for link in pairwise(chain))


def _mismatch(skeleton: Skeleton, one: Chain, other: Chain) -> float:
    """Zero for limbs that are mirror images."""
    sides = [_side_of(chain[0]) for chain in (one, other)]
    if any(sides) and set(sides) != {Hands.LEFT, Hands.RIGHT}:
        return math.inf
    lengths = [_length(skeleton, chain) for chain in (one, other)]
    counts = [len(skeleton.branch(chain[0])) for chain in (one, other)]
    if not min(lengths):
        return math.inf
    return 1 - min(lengths) / max(lengths) + (1 - min(counts) / max(counts)) / 3


def _legs(skeleton: Skeleton, pairs: list[Pair]) -> Pair | None:
    """The longest of the pairs that are nearest to the root."""
    return min(pairs, key=lambda pair: (_depth(skeleton, pair), -pair.length), default=None)


def _depth(skeleton: Skeleton, pair: Pair) -> int:
    return len(skeleton.ancestors(pair.one[0]))


def _arms(skeleton: Skeleton, pairs: list[Pair], legs: Pair) -> Pair | None:
    likely = [
        pair
        for pair in pairs
        if _depth(skeleton, pair) > _depth(skeleton, legs)
        and len(pair.one) >= 3
        and pair.length > 0.4 * legs.length
    ]
    if len(likely) > 1:
        # Braids and wings are long too, but have no fingers.
        likely = [pair for pair in likely if any(_has_digits(skeleton, j) for j in pair.one)]
    return likely[0] if len(likely) == 1 else None


def _has_digits(skeleton: Skeleton, joint: str) -> bool:
    return sum(bool(skeleton.children[child]) for child in skeleton.children[joint]) >= 3


def _middle(skeleton: Skeleton, pair: Pair, place: int) -> Array:
    return (skeleton.head[pair.one[place]] + skeleton.head[pair.other[place]]) / 2


def _is_on_all_fours(skeleton: Skeleton, arms: Pair, legs: Pair) -> bool:
    spine = unit(_middle(skeleton, arms, 0) - _middle(skeleton, legs, 0))
    up = unit(_middle(skeleton, legs, 0) - _middle(skeleton, legs, -1))
    return bool(spine @ up < math.cos(_MOST_LEAN))


def _left_and_right(skeleton: Skeleton, arms: Pair, legs: Pair) -> tuple[Chain, Chain]:
    side = next(filter(None, map(_side_of, arms.one)), None)
    if not side:
        up = unit(_middle(skeleton, arms, 0) - _middle(skeleton, legs, -1))
        across = skeleton.head[arms.one[-1]] - skeleton.head[arms.other[-1]]
        side = (
            Hands.LEFT if np.cross(up, _forward(skeleton, legs, up)) @ across > 0 else Hands.RIGHT
        )
    return (arms.one, arms.other) if side == Hands.LEFT else (arms.other, arms.one)


def _forward(skeleton: Skeleton, legs: Pair, up: Array) -> Array:
    """The way that the toes point; with no toes, Blender's front."""
    toes = unit(_middle(skeleton, legs, -1) - _middle(skeleton, legs, -2))
    if abs(toes @ up) < 0.9:
        return toes
    return np.array(skeleton.rig.matrix_world, float)[:3, :3].T @ (0, -1, 0)


def _wrist(skeleton: Skeleton, arm: Chain) -> str:
    """The joint at the end of the last long bone."""
    arm = [joint for joint in arm if _NOT_A_HAND.isdisjoint(_words(joint))] or arm
    lengths = [skeleton.gap(*link) for link in pairwise(arm)]
    long = [place for place, size in enumerate(lengths) if size >= 0.6 * max(lengths)]
    if long not in ([0], [1]) or long[0] + 2 >= len(arm):
        return arm[long[-1] + 1] if long else arm[-1]
    # That is the elbow, and helper bones split the forearm. It is nearly as long as the upper arm.
    elbow, *beyond = arm[long[0] + 1 :]
    return min(beyond, key=lambda joint: abs(skeleton.gap(elbow, joint) - 0.9 * max(lengths)))


def is_twist(name: str) -> bool:
    return not {"twist", "roll"}.isdisjoint(_words(name))
