"""Read a bone's side and its purpose from its name, in the styles that common rigs use."""

import re
from functools import lru_cache

from ..common.choices import Hands

_SIDES = {"l": Hands.LEFT, "left": Hands.LEFT, "r": Hands.RIGHT, "right": Hands.RIGHT}
_HAND_WORDS = {"hand", "wrist"}
_TWIST_WORDS = {"twist", "roll"}
_HELPER_WORDS = _TWIST_WORDS | {"ik", "end", "nub", "tip", "target", "pole", "socket", "weapon"}
_MMD_WORDS = {
    "左": "Left",
    "右": "Right",
    "手首": "Wrist",
    "捩": "Twist",
    "先": "Tip",
}
"""MikuMikuDance's rigs are named in Japanese."""


def find_side(name: str) -> Hands | None:
    """Return the side that a bone's name states, or None if it states none."""
    for word in _split_words(name):
        if word in _SIDES:
            return _SIDES[word]
    return None


def is_hand_name(name: str) -> bool:
    """Return whether a bone is named as a hand or a wrist, and not as a helper of one."""
    return not _HAND_WORDS.isdisjoint(_split_words(name)) and not is_helper_name(name)


def is_helper_name(name: str) -> bool:
    """Return whether a bone is named as an IK target, a twist bone, a tip or a socket."""
    return not _HELPER_WORDS.isdisjoint(_split_words(name))


def is_twist_name(name: str) -> bool:
    """Return whether a bone is named as one that spreads a twist along a limb."""
    return not _TWIST_WORDS.isdisjoint(_split_words(name))


@lru_cache(maxsize=4096)
def _split_words(name: str) -> tuple[str, ...]:
    """Return a name's words in lower case: "rig:LeftHand_01" gives rig, left and hand."""
    for japanese, english in _MMD_WORDS.items():
        name = name.replace(japanese, english)
    words = [word.lower() for word in re.findall("[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    for word in words.copy():
        # A side's letter may be joined on, as in "lhand".
        if word[1:] in _HAND_WORDS:
            words += [word[0], word[1:]]
    return tuple(words)
