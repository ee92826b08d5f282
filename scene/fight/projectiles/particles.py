"""Shots that are particles. They are read on whole frames, and blocked by a replay."""

import math
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Modifier, Object

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.sweep.particles import ParticleTracks
from ....solvers.sweep.paths import Paths
from ....solvers.sweep.rules import ShotStates
from ...common.arrays import read_property
from ...common.choices import MOST_SHOTS, require_within
from ...common.data import set_temporarily
from ...common.visibility import Visibility
from .base import PathOverride, Shot, Shots, format_shot_name, get_gravity
from .particle_info import restore_info_nodes
from .replay import ParticleLooks, add_replay

REPLAYED = "shield_cast_replayed"
"""On an emitter: the systems that a replay stands in for, and whether each was rendered."""

_UNBORN = 2
"""A value of a particle's `alive_state`."""


class ParticleShots(Shots):
    """Reads the particles of one system as shots."""

    CAN_JUMP = False
    NEEDS_POSES = False

    def __init__(self, emitter: Object, system_index: int, will_replay: bool) -> None:
        """Raise if the particles cannot be followed, or not replayed when they `will_replay`."""
        self._emitter = emitter
        self._system_index = system_index
        self._will_replay = will_replay
        system = emitter.particle_systems[system_index]
        self._settings = system.settings
        self.count = system.settings.count
        has_several = len(emitter.particle_systems) > 1
        self._name = f"{emitter.name} {system.name}" if has_several else emitter.name
        self._timestep = system.settings.timestep
        weights = system.settings.effector_weights
        acceleration = get_gravity(self._timestep) * weights.gravity * weights.all
        self._tracks = ParticleTracks(self.count, acceleration)
        self._visibility = Visibility([emitter])
        self._hidden_frames: set[int] = set()
        self._sizes = np.zeros(self.count)
        self._looks = ParticleLooks(emitter, system_index)
        _require_followable(self._find_modifier(), system.settings, self._name, will_replay)

    def get_shot(self, number: int) -> Shot:
        """Return the particle that has this index."""
        return Shot(self._emitter, number, format_shot_name(self._name, number))

    def get_lives(self) -> Array:
        """Return the (S, 2) times of birth and death."""
        return self._tracks.lives

    def needs_rehearsal(self) -> bool:
        """Return True, as particles are only ever read in the rehearsal."""
        return True

    def rehearse(self, frame: int, depsgraph: Depsgraph) -> None:
        """Note where the particles are, and what they look like."""
        emitter = self._emitter.evaluated_get(depsgraph)
        particles = emitter.particle_systems[self._system_index].particles
        if not self._visibility.read_flags()[0]:
            self._hidden_frames.add(frame)
        self.count = len(particles)
        self._sizes = read_property(particles, "size")
        births = read_property(particles, "birth_time").astype(float)
        deaths = read_property(particles, "die_time").astype(float)
        is_born = read_property(particles, "alive_state", 0, np.int32) != _UNBORN
        living = self._tracks.add_frame(
            frame,
            lives=np.column_stack([births, deaths]),
            exists=read_property(particles, "is_exist", 0, bool) & is_born,
            points=read_property(particles, "location", 3),
            velocities=read_property(particles, "velocity", 3) * self._timestep,
            rotations=read_property(particles, "rotation", 4),
        )
        if self._will_replay:
            # At the very moment of its birth, Blender may draw a particle a frame ahead.
            is_drawn = (living.times == frame) & (births[living.numbers] < frame)
            self._looks.observe(
                depsgraph,
                living.numbers[is_drawn],
                living.points[is_drawn],
                living.rotations[is_drawn],
                self._sizes,
            )

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        """Return where the particles are at any time, from the frames that were rehearsed."""
        # A shot must be there at both ends of a frame to be followed through it.
        is_hidden = self._hidden_frames.issuperset({math.ceil(time) - 1, math.floor(time)})
        return self._tracks.find_states(time, self._sizes * self._looks.radius, is_hidden)

    def override_paths(self, paths: Paths, gone: Array) -> list[Object]:
        """Switch the system off, and return a replay of it.

        Each particle flies as it did until its impact, and lives as long as it did.
        """
        lives = self._tracks.lives.copy()
        lifetimes = lives[:, 1] - lives[:, 0]
        lives[:, 1] = gone if self._settings.use_dead else np.minimum(lives[:, 1], gone)
        modifier = self._find_modifier()
        all_paths = self._tracks.build_paths(paths)
        replay = add_replay(
            self._emitter, modifier, all_paths, lives, lifetimes, self._sizes, self._looks
        )
        self._emitter[REPLAYED] = {
            **self._emitter.get(REPLAYED, {}),
            str(modifier.persistent_uid): modifier.show_render,
        }
        modifier.show_viewport = False
        modifier.show_render = False
        return [replay]

    @staticmethod
    def find_overrides(obj: Object) -> list[PathOverride]:
        """Return an override if replays stand in for any of the object's systems."""
        return [_ReplayOverride(obj)] if REPLAYED in obj else []

    def _find_modifier(self) -> Modifier:
        system = self._emitter.particle_systems[self._system_index]
        modifiers = self._emitter.modifiers
        return next(m for m in modifiers if getattr(m, "particle_system", None) == system)


class _ReplayOverride(PathOverride):
    """Keeps systems switched off. The emitter notes which, as the artist may delete the replay."""

    def suspend(self, undo: ExitStack) -> None:
        for modifier, _ in self._list_systems():
            set_temporarily(undo, modifier, "show_viewport", True)

    def release(self) -> None:
        for modifier, was_rendered in self._list_systems():
            modifier.show_viewport = True
            modifier.show_render = was_rendered
        del self.owner[REPLAYED]
        # Emitters may share a material.
        if not any(REPLAYED in obj for obj in bpy.data.objects):
            restore_info_nodes()

    def _list_systems(self) -> list[tuple[Modifier, bool]]:
        """Return the modifier of each system that is replayed, and whether it was rendered."""
        was_rendered = self.owner[REPLAYED]
        systems = []
        for modifier in self.owner.modifiers:
            uid = str(modifier.persistent_uid)
            if uid in was_rendered:
                systems.append((modifier, bool(was_rendered[uid])))
        return systems


def find_emitting_systems(obj: Object) -> list[int]:
    """Return the indices of the object's particle systems that make shots. Hair does not fly."""
    systems = enumerate(obj.particle_systems)
    return [index for index, system in systems if system.settings.type == "EMITTER"]


def _require_followable(modifier: Modifier, settings: Any, name: str, will_replay: bool) -> None:
    """Raise if the particle system called `name` cannot be followed, or not replayed."""
    require_within(settings.count, MOST_SHOTS, n_("shots"), n_("emit fewer particles"))
    if not modifier.show_viewport:
        raise ShieldCastError(
            n_('The particles of "{}" are off in viewports, so they have no paths: turn them on'),
            name,
        )
    if settings.child_type != "NONE":
        raise ShieldCastError(
            n_(
                'The child particles of "{}" cannot be followed: '
                "set Children to None, and emit more"
            ),
            name,
        )
    if settings.physics_type in {"NO", "KEYED"}:
        raise ShieldCastError(
            n_(
                'The particles of "{}" are not simulated, so their paths cannot be read: '
                "set Physics to Newtonian"
            ),
            name,
        )
    if will_replay and settings.show_unborn:
        raise ShieldCastError(
            n_('The unborn particles of "{}" cannot be replayed: turn off Render > Extra > Unborn'),
            name,
        )
