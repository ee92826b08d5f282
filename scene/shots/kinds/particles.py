"""Shots that are particles.

Blender's own subframes are wrong in the frames of birth and death, so paths are worked out from
the whole frames. No single particle can be changed, so a replay stands in for the whole system.
"""

import math
from typing import NamedTuple

import numpy as np
from bpy.types import Depsgraph, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ...blender.arrays import read
from ...model.limits import MOST_SHOTS, require_within
from ...model.stamps import Role, role_of
from ...reading.visibility import Visibility
from ..paths import KEY, Paths, gravity, in_order, keys, on_arcs, thinned
from .base import Block, Shot, Shots, State, numbered
from .replay import ParticleLooks, Replay, add_replay, modifier_of

_UNBORN = 2


class _Frame(NamedTuple):
    """The particles that were alive at some time since the frame before."""

    numbers: Array
    times: Array
    """The frame, or the moment of death."""
    points: Array
    velocities: Array
    """In units per frame."""
    turns: Array


class ParticleShots(Shots):
    CAN_JUMP = False

    def __init__(self, emitter: Object, place: int, will_replay: bool) -> None:
        self._emitter, self._place, self._will_replay = emitter, place, will_replay
        system = emitter.particle_systems[place]
        self._settings, self.count = system.settings, system.settings.count
        several = len(emitter.particle_systems) > 1
        self._name = f"{emitter.name} {system.name}" if several else emitter.name
        self._seconds = system.settings.timestep
        weights = system.settings.effector_weights
        self._pull = gravity(self._seconds) * weights.gravity * weights.all
        self._frames: dict[int, _Frame] = {}
        self._visibility = Visibility([emitter])
        self._lives, self._sizes = np.zeros((self.count, 2)), np.zeros(self.count)
        self._looks = ParticleLooks(emitter, place)
        self._arcs: tuple[int, Array, Array] | None = None
        _require_followable(emitter, place, self._name, will_replay)

    def shot(self, number: int) -> Shot:
        return Shot(self._emitter, number, numbered(self._name, number))

    def lives(self) -> Array:
        return self._lives

    def rehearses(self) -> bool:
        return True

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        particles = self._emitter.evaluated_get(depsgraph).particle_systems[self._place].particles
        if len(particles) != self.count:
            self.count = len(particles)
            self._frames.clear()
        birth, death = (read(particles, name).astype(float) for name in ("birth_time", "die_time"))
        self._lives, self._sizes = np.column_stack([birth, death]), read(particles, "size")
        exists = read(particles, "is_exist", 0, bool) & (
            read(particles, "alive_state", 0, np.int32) != _UNBORN
        )
        numbers = np.flatnonzero(exists & (birth <= frame) & (death > frame - 1))
        seen = self._frames[frame] = _Frame(
            numbers,
            np.minimum(death[numbers], frame),
            read(particles, "location", 3)[numbers],
            read(particles, "velocity", 3)[numbers] * self._seconds,
            read(particles, "rotation", 4)[numbers],
        )
        if self._will_replay:
            # At the very moment of its birth, Blender may draw a particle a frame ahead.
            alive = (seen.times == frame) & (birth[numbers] < frame)
            self._looks.observe(
                depsgraph, numbers[alive], seen.points[alive], seen.turns[alive], self._sizes
            )

    def read(self, time: float, depsgraph: Depsgraph) -> State:
        before, after = self._arcs_into(math.ceil(time))
        points = np.full((self.count, 3), np.nan)
        if self._visibility.flags()[0]:
            points[after["shot"]], _ = on_arcs(before, after, time, with_turns=False)

        def turns(numbers: Array) -> Array:
            rows = np.minimum(after["shot"].searchsorted(numbers), len(after) - 1)
            return on_arcs(before[rows], after[rows], time)[1]

        return State(points, self._sizes * self._looks.radius, turns)

    def block(self, paths: Paths, gone: Array) -> list[Object]:
        """Each flies as it did until its impact, and lives as long as it did."""
        impacts = np.full(self.count, np.inf)
        np.minimum.at(impacts, paths["shot"], paths["time"])
        flights = [paths]
        for frame in self._frames:
            before, after = self._arcs_of(frame)
            dying = after["time"] >= self._lives[after["shot"], 1]
            is_last = frame + 1 not in self._frames
            for rows in (before, after if is_last else after[dying]):
                flights.append(rows[rows["time"] < impacts[rows["shot"]]])
        lives = self._lives.copy()
        if self._settings.use_dead:
            lives[:, 1] = np.inf
        lives[:, 1] = np.minimum(lives[:, 1], gone)
        flights = thinned(in_order(flights))
        return [add_replay(self._emitter, self._place, flights, lives, self._sizes, self._looks)]

    @staticmethod
    def blocks_on(obj: Object) -> list[Block]:
        return [Replay(obj)] if role_of(obj) == Role.REPLAY else []

    def _arcs_into(self, frame: int) -> tuple[Array, Array]:
        """For `frame`, with those of the next frame that are about to be born."""
        if not self._arcs or self._arcs[0] != frame:
            now, coming = self._arcs_of(frame), self._arcs_of(frame + 1)
            unborn = ~np.isin(coming[0]["shot"], now[0]["shot"])
            before = np.concatenate([now[0], coming[0][unborn]])
            after = np.concatenate([now[1], coming[1][unborn]])
            order = before["shot"].argsort(kind="stable")
            self._arcs = frame, before[order], after[order]
        return self._arcs[1:]

    def _arcs_of(self, frame: int) -> tuple[Array, Array]:
        """The keys at both ends of each particle's flight since the frame before."""
        if not (now := self._frames.get(frame)):
            return np.empty(0, KEY), np.empty(0, KEY)
        after = keys(now.numbers, now.times, now.points, now.turns)
        # One that was born since is traced back from where it is now.
        start = np.minimum(np.maximum(self._lives[now.numbers, 0], frame - 1), now.times - 1e-3)
        back = (start - now.times)[:, None]
        points = now.points + now.velocities * back + self._pull * back**2 / 2
        before = keys(now.numbers, start, points, now.turns, self._pull)
        if earlier := self._frames.get(frame - 1):
            _, rows, old = np.intersect1d(now.numbers, earlier.numbers, True, True)
            before["time"][rows], before["point"][rows] = frame - 1, earlier.points[old]
            before["turn"][rows] = earlier.turns[old]
            span = np.maximum(now.times[rows] - (frame - 1), 1e-3)[:, None]
            before["pull"][rows] = (now.velocities[rows] - earlier.velocities[old]) / span
        return before, after


def emitting_systems(obj: Object) -> list[int]:
    """The places of those that make shots. Hair does not fly."""
    return [
        place
        for place, system in enumerate(obj.particle_systems)
        if system.settings.type == "EMITTER"
    ]


def _require_followable(emitter: Object, place: int, name: str, will_replay: bool) -> None:
    settings, modifier = emitter.particle_systems[place].settings, modifier_of(emitter, place)
    require_within(settings.count, MOST_SHOTS, n_("shots"), n_("emit fewer particles"))
    refusals = {
        n_(
            'The particles of "{}" are off in viewports, so they have no paths: turn them on'
        ): not modifier.show_viewport,
        n_(
            'Only some particles of "{}" are shown, and the rest have no paths: '
            "set Viewport Display > Amount to 100%"
        ): settings.display_percentage < 100,
        n_(
            'The child particles of "{}" cannot be followed: set Children to None, and emit more'
        ): settings.child_type != "NONE",
        n_(
            'The particles of "{}" are not simulated, so their paths cannot be read: '
            "set Physics to Newtonian"
        ): settings.physics_type in {"NO", "KEYED"},
        n_(
            'The unborn particles of "{}" cannot be replayed: turn off Render > Extra > Unborn'
        ): will_replay and settings.show_unborn,
    }
    for message, applies in refusals.items():
        if applies:
            raise ShieldCastError(n_(message), name)
