"""A shot's Defence: how the director wants the character to meet it, and where that sends it."""

from collections.abc import Container
from dataclasses import replace

from bpy.types import Object

from ....solvers.guard import defences
from ....solvers.volley.goals import A_MISS, AT_THE_BODY
from ...common.arrays import as_triple
from ...common.choices import Choice
from ...common.metadata import find_whole, is_volume
from ...common.visibility import is_barrier
from ...rigs.anatomy import find_anatomy
from ...shields.characters import find_owning_character
from ..guard.holding import find_holding_arm
from .shots import StoredShot

# How far up the chest a shot is sent, from its bottom to the shoulders.
_TO_BLOCK = 0.6
_TO_DODGE = 1.1


class Defence(Choice):
    """Says how a guard meets a shot."""

    AUTO = "AUTO", defences.AUTO, "Auto", "The guard chooses a hand"
    LEFT = "LEFT", defences.LEFT_HAND, "Left", "Block with the left hand, turning as far as it must"
    RIGHT = (
        "RIGHT",
        defences.RIGHT_HAND,
        "Right",
        "Block with the right hand, turning as far as it must",
    )
    BOTH = "BOTH", defences.BOTH_HANDS, "Both", "Brace with both hands"
    DODGE = "DODGE", defences.DODGE, "Dodge", "Lean, duck or twist, so that the shot flies on"
    TAKE = "TAKE", defences.TAKE, "Take It", "Do not block, and react as the shot hits the body"


DEFENCES_BY_NUMBER = {defence.number: defence for defence in Defence}


def is_hand_shield(obj: Object | None) -> bool:
    """Return whether an object is a shield or a part of one, and not a force field."""
    return bool(obj) and is_barrier(obj) and not is_volume(find_whole(obj))


def find_hand_defence(shield: Object) -> Defence | None:
    """Return the defence that names the hand which holds a shield, or None if no hand does."""
    anatomy = find_anatomy(find_owning_character(shield))
    arm = find_holding_arm(find_whole(shield), anatomy) if anatomy else None
    if not anatomy or arm is None:
        return None
    return Defence.LEFT if anatomy.limbs[arm].side > 0 else Defence.RIGHT


def aim_for_defence(shot: StoredShot, characters: Container[Object]) -> StoredShot:
    """Return a shot as it is fired. The list keeps its own aim, so that Auto gives that back.

    A shot at a shield, or past the body, would leave nothing to dodge or to take with the other
    hand. So with a defence it goes for the chest, if that is of one of the `characters`.
    """
    if shot.defence == defences.AUTO or not shot.target:
        return shot
    if is_hand_shield(shot.target):
        if find_hand_defence(shot.target) == DEFENCES_BY_NUMBER[shot.defence]:
            return shot
    elif shot.goal != A_MISS:
        return shot
    character = find_owning_character(shot.target)
    if character not in characters:
        return shot
    anatomy = find_anatomy(character)
    height = _TO_DODGE if shot.defence == defences.DODGE else _TO_BLOCK
    spot = as_triple(anatomy.find_chest_spot(height)) if anatomy else (0.0, 0.0, 0.0)
    return replace(shot, target=character, spot=spot, goal=AT_THE_BODY)
