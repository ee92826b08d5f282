"""A volley's list as the artist and scripts read it: each shot, and what became of it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from bpy.types import Object

from ...common.arrays import Triple, as_triple
from ...common.choices import Choice
from ...common.metadata import METADATA_KEY, update_metadata
from ...common.values import Source
from ..impacts.found import Impact
from ..impacts.settings import BODY, SCENERY
from ..projectiles.base import numbered
from .shots import StoredShot


class Fate(Choice):
    BLOCKED = "BLOCKED", 0, "Blocked", "A shield or a force field stopped it"
    BROKE = "BROKE", 1, "Broke", "It broke the shield that stopped it"
    BODY = "BODY", 2, "Body", "It reached the body"
    MISSED = "MISSED", 3, "Missed", "It struck scenery, or nothing"
    IMPOSSIBLE = "IMPOSSIBLE", 4, "Impossible", "It is not fired"


@dataclass(frozen=True)
class ListedShot:
    """One shot of a volley, with the volley's settings where it has none of its own."""

    name: str
    index: int
    frame: int
    gun: Object | Source | None
    """A Source if it is more than an object, as a bone is."""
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


def listing(volley: Object, shots: Iterable[StoredShot]) -> tuple[ListedShot, ...]:
    reasons = volley[METADATA_KEY].get("impossible", {})
    fates = volley[METADATA_KEY].get("fates", {})
    usual = {name: volley.get(name, 0.0) for name in ("size", "damage", "arc", "swerve")}
    usual["colour"] = as_triple(np.array(volley.color)[:3])
    return tuple(
        ListedShot(
            name=numbered(volley.name, shot.number),
            index=shot.number,
            frame=shot.frame,
            gun=_plain(shot.gun),
            target=shot.target,
            deflect_to=shot.deflect_to,
            fate=Fate.named(fates.get(str(shot.number), "MISSED"), "fate"),
            reason=reasons.get(str(shot.number), ""),
            **usual | {name: own for name in usual if (own := getattr(shot, name)) is not None},
        )
        for shot in shots
    )


def note_fates(volley: Object, hits: Sequence[Impact], impossible: Mapping[int, str]) -> None:
    fates = {hit.index: _fate(hit) for hit in reversed(hits) if hit.projectile == volley}
    fates |= dict.fromkeys(impossible, Fate.IMPOSSIBLE)
    update_metadata(
        volley,
        fates={str(number): fate.value for number, fate in fates.items()},
        impossible={str(number): reason for number, reason in impossible.items()},
    )


def _plain(gun: Source | None) -> Object | Source | None:
    return gun.object if gun and gun.object and not gun.bone and gun.vertex < 0 else gun


def _fate(first: Impact) -> Fate:
    if first.kind == SCENERY:
        return Fate.MISSED
    if first.kind == BODY:
        return Fate.BODY
    return Fate.BROKE if first.broke else Fate.BLOCKED
