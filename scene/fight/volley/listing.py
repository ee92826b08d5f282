"""A volley's list as the artist and scripts read it: each shot, and what became of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ....errors import n_
from ...common.arrays import Triple, as_triple
from ...common.choices import Choice, Hands
from ...common.metadata import METADATA_KEY, update_metadata
from ...common.values import Source
from ..guard.plan import GuardPlan
from ..impacts.found import Impact
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import format_shot_name
from .defences import DEFENCES_BY_NUMBER, Defence, is_hand_shield
from .settings import is_whole_object
from .shots import OVERRIDES, StoredShot


class Fate(Choice):
    """Says what became of a shot."""

    BLOCKED = "BLOCKED", 0, "Blocked", n_("A shield or a force field stopped it")
    BROKE = "BROKE", 1, "Broke", n_("It broke the shield that stopped it")
    BODY = "BODY", 2, "Body", n_("It reached the body")
    MISSED = "MISSED", 3, "Missed", n_("It struck scenery, or nothing")
    IMPOSSIBLE = "IMPOSSIBLE", 4, "Impossible", n_("It is not fired")


@dataclass(frozen=True)
class ListedShot:
    """Describes one shot of a volley, with the volley's settings where it has none of its own."""

    name: str
    index: int
    frame: int
    """The frame on which it lands."""
    gun: Object | Source | None
    """It is a Source if it is more than an object, as a bone is."""
    target: Object | None
    size: float
    colour: Triple
    damage: float
    arc: float
    swerve: float
    deflect_to: Object | None
    fate: Fate
    """What became of it at the last Update."""
    reason: str
    """Why it is impossible."""
    defence: Defence
    hand: str
    """LEFT, RIGHT or BOTH if a guard's hand took it at the last Update, and else empty."""
    block: str
    """POLISHED or BAKED if the animator had taken its block over by then, and else empty."""


def describe_shots(volley: Object, shots: Iterable[StoredShot]) -> tuple[ListedShot, ...]:
    """Return these shots of the volley as they are shown, with their names and their fates."""
    reasons = volley[METADATA_KEY].get("impossible", {})
    fates = volley[METADATA_KEY].get("fates", {})
    hands = volley[METADATA_KEY].get("hands", {})
    held = volley[METADATA_KEY].get("held", {})
    shields = volley[METADATA_KEY].get("handed_to", {})
    defaults = {name: volley.get(name, 0.0) for name in OVERRIDES}
    defaults["colour"] = as_triple(np.array(volley.color)[:3])
    listed_shots = []
    for shot in shots:
        values = {}
        for name, default in defaults.items():
            override = getattr(shot, name)
            values[name] = default if override is None else override
        target = shot.target
        if str(shot.number) in shields and is_hand_shield(target):
            target = shields[str(shot.number)]
        listed_shot = ListedShot(
            name=format_shot_name(volley.name, shot.number),
            index=shot.number,
            frame=shot.frame,
            gun=shot.gun.object if shot.gun and is_whole_object(shot.gun) else shot.gun,
            target=target,
            deflect_to=shot.deflect_to,
            defence=DEFENCES_BY_NUMBER[shot.defence],
            hand=hands.get(str(shot.number), ""),
            block=held.get(str(shot.number), ""),
            fate=Fate.named(fates.get(str(shot.number), "MISSED"), "fate"),
            reason=reasons.get(str(shot.number), ""),
            **values,
        )
        listed_shots.append(listed_shot)
    return tuple(listed_shots)


def store_fates(volley: Object, hits: Sequence[Impact], impossible: Mapping[int, str]) -> None:
    """Store what became of each shot of the volley.

    `hits` are in order of time. `impossible` says why a shot is not fired, by its number.
    """
    fates = {}
    # Backwards, so that each shot's first impact decides.
    for hit in reversed(hits):
        if hit.projectile == volley:
            fates[hit.index] = _find_fate(hit)
    for number in impossible:
        fates[number] = Fate.IMPOSSIBLE
    update_metadata(
        volley,
        fates={str(number): fate.value for number, fate in fates.items()},
        impossible={str(number): reason for number, reason in impossible.items()},
    )


def store_hands(volley: Object, plans: Iterable[GuardPlan]) -> None:
    """Store which hand took each shot of the volley, and the shield of each that was told to."""
    hands = {}
    shields = {}
    for plan in plans:
        for key, hand in plan.hands.items():
            if key[0] != volley:
                continue
            hands[str(key[1])] = hand.value
            if key in plan.directed and hand != Hands.BOTH:
                shields[str(key[1])] = plan.met[key].shield
    update_metadata(volley, hands=hands, handed_to=shields)


def _find_fate(first_hit: Impact) -> Fate:
    if first_hit.kind == SCENERY:
        return Fate.MISSED
    if first_hit.kind == BODY:
        return Fate.BODY
    return Fate.BROKE if first_hit.broke else Fate.BLOCKED
