"""Lets Add Shields take over a shield that Place Shield gave to a hand, so that it keeps one."""

from collections.abc import Sequence
from dataclasses import replace

from bpy.types import Object

from ...errors import ShieldCastError
from ..common.choices import Caps
from ..common.lookup import require_local
from ..common.metadata import Role, find_objects
from ..common.values import Source
from ..rigs.anatomy import find_anatomy
from ..rigs.hands import find_hands
from .characters import gather_character_barriers
from .edit import rebuild_result, require_unbaked
from .live import Live
from .repairs import repair_results
from .settings import read_editable_settings, read_settings, solve_current_poses
from .switching import require_free_to_move
from .volumes.kinds import build_volume_target


def find_placed_shields(rig: Object, bones: Sequence[str], taken: set[Object]) -> dict[str, Object]:
    """Return the shield that each of these bones has on any volume, unless it is `taken`.

    A shield of a hand's control or forearm counts as the hand's, as that arm blocks with it. The
    shields of a fan belong together, and none of them counts.
    """
    sources = {}
    for shield in find_objects(Role.RESULT, gather_character_barriers(rig)):
        settings = read_settings(shield, partial=True)
        if settings.volume and settings.source.object == rig and shield not in taken:
            sources[shield] = settings.source
    fanned = {source.bone for source in sources.values() if source.turn}

    shield_by_bone = {}
    # A shield of the very bone comes before one from elsewhere on its arm.
    for shield, source in sorted(sources.items(), key=lambda pair: pair[1].bone not in bones):
        bone = source.bone if source.bone in bones else _find_hand_of(rig, source.bone)
        if bone in bones and source.bone not in fanned:
            shield_by_bone.setdefault(bone, shield)
    return shield_by_bone


def _find_hand_of(rig: Object, bone: str) -> str | None:
    """Return the hand bone of the arm whose forearm or hand this bone is, or controls."""
    anatomy = find_anatomy(rig)
    arm = anatomy.find_arm_index(bone) if anatomy else None
    if not anatomy or arm is None:
        return None
    hands = find_hands(anatomy.skeleton).values()
    return next((hand for hand in hands if anatomy.find_arm_index(hand) == arm), None)


def can_adopt(shield: Object) -> bool:
    """Return whether a shield can be made live and moved, with no loss of the artist's keys."""
    try:
        require_local(shield)
        settings = read_editable_settings(shield)[shield]
        require_unbaked(shield, settings)
        require_free_to_move(shield, settings)
    except ShieldCastError:
        return False
    return True


def adopt_shield(shield: Object, source: Source, volume: Object) -> None:
    """Have a shield follow `source` live on the hands' volume. Its look and its size stay."""
    old = read_settings(shield)
    target = old.target.changed(volume=build_volume_target(volume), caps=Caps.WALL)
    new = replace(old, source=source, target=target, motion=Live(), borrowed=False)
    rebuild_result(shield, old, new, solve_current_poses({shield: new})[shield])
    repair_results()
