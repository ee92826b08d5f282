"""Gather all the shots that one guard has to deal with, and hand them to the solver."""

from collections.abc import Iterable, Mapping

import numpy as np
from bpy.types import Object

from ....solvers.guard.defences import AUTO
from ....solvers.guard.defenders import ShieldSamples
from ....solvers.guard.parries import Incoming
from ....solvers.guard.threats import Threat, build_incoming
from ...common.lookup import get_frame_rate
from ..impacts.found import Found
from ..impacts.groups import Group
from .character import GuardedCharacter
from .settings import MetBy
from .threats import BodyThreat, ListedThreat, ShotKey, gather_body_threats


class Threats:
    """Holds the shots that come at one character's body, and those aimed at its shields."""

    def __init__(
        self,
        guarded: GuardedCharacter,
        trial: Found,
        probe: Group | None,
        listed: Iterable[ListedThreat],
        frames: range,
    ) -> None:
        """Take what the `trial` sweep found for the guard's `probe`, and all volleys' shots."""
        self._first = frames[0]
        self._listed: dict[ShotKey, Threat] = {}
        self.at_shields: dict[ShotKey, Threat] = {}
        self.at_body: dict[ShotKey, BodyThreat] = {}
        if not probe:
            return
        shields = list(guarded.volumes)
        second = get_frame_rate()
        meant_for_body = {}
        for key, target, threat, is_at_body in listed:
            self._listed[key] = threat
            frame = threat.hit.frame
            frames_outside = max(probe.frames[0] - frame, frame - probe.frames[-1])
            if target in shields and frames_outside < second:
                self.at_shields[key] = threat._replace(shield=shields.index(target))
            character = guarded.settings.character
            is_meant = (is_at_body and target == character) or target in guarded.body
            is_guarded = key[0] in probe.shots and frames_outside <= 0
            is_due_a_block = guarded.is_lively or threat.defence != AUTO
            if is_meant and is_guarded and is_due_a_block:
                meant_for_body[key] = threat
        self.at_body = gather_body_threats(
            trial, probe, guarded.volumes, frames[-1], meant_for_body
        )

    def build_incoming(
        self, met: MetBy, shields: Mapping[Object, ShieldSamples]
    ) -> dict[ShotKey, Incoming]:
        """Return the shots for the planner, in order of time. `met` is from the last solve."""
        indices = {shield: index for index, shield in enumerate(shields)}
        shield_samples = list(shields.values())
        second = get_frame_rate()
        incoming = {}
        for key in {**self.at_body, **self.at_shields}:
            at_body = self.at_body[key].threat if key in self.at_body else None
            shot = build_incoming(
                at_body, self.at_shields.get(key), shield_samples, self._first, second
            )
            listed = self._listed.get(key)
            if listed:
                shot = shot._replace(defence=listed.defence, side=listed.side, number=key[1])
            else:
                # The artist's own shots have no numbers, and names can change.
                shot = shot._replace(number=key[1] + round(shot.time) + self._first)
            if key in met:
                shield, shift, is_noted, is_bound, lets_go = met[key]
                kept = indices.get(shield) if shot.kept is None else shot.kept
                shift = np.array(shift) if shift else None
                is_bound = is_bound and kept is not None
                shot = shot._replace(
                    kept=kept, shift=shift, is_noted=is_noted, is_bound=is_bound, had_let_go=lets_go
                )
            incoming[key] = shot
        return dict(sorted(incoming.items(), key=lambda item: item[1].time))
