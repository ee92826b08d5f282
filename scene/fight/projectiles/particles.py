"""Shots that are particles, and the replay that stands in for those that are blocked.

Blender's own subframes are wrong in the frames of birth and death, so paths are worked out from
the whole frames. No single particle can be changed, so a replay stands in for the whole system.
"""

import math
from collections import defaultdict
from contextlib import ExitStack
from typing import Any, NamedTuple

import bpy
import numpy as np
from bpy.types import Depsgraph, Modifier, NodeTree, Object
from mathutils import Matrix, Quaternion

from ....errors import ShieldCastError, n_
from ....solvers.checks import Array
from ....solvers.sweep.paths import KEY, Paths, in_order, keys, on_arcs, thinned
from ....solvers.sweep.rules import ShotStates
from ...common.animation import drive, make_property_input
from ...common.arrays import as_triple, read_property
from ...common.choices import MOST_SHOTS, require_within
from ...common.data import lock_in_place, set_temporarily
from ...common.lookup import get_original
from ...common.metadata import Role, write_metadata
from ...common.modifiers import add_modifier
from ...common.nodes import GeometryTree, Value
from ...common.visibility import HIDING, Visibility, list_keyed_hiding
from .base import PathOverride, Shot, Shots, gravity, numbered
from .objects import half_sides
from .flight_nodes import living_shots, most_keys, path_table

REPLAYED = "shield_cast_replayed"
"""On an emitter: the systems that a replay stands in for, and whether each was rendered."""
Model = tuple[Object, Matrix]
"""An object that a particle shows, and where it sits on the particle."""


class ParticleLooks:
    """What each particle is drawn as. Blender says so only through the instances that it makes."""

    def __init__(self, emitter: Object, place: int) -> None:
        self._emitter = emitter
        self._place = place
        settings = emitter.particle_systems[place].settings
        models = [settings.instance_object] if settings.render_type == "OBJECT" else []
        if settings.render_type == "COLLECTION" and settings.instance_collection:
            models = settings.instance_collection.all_objects[:]
        models = list(filter(None, models))
        self.has_models = bool(models)
        scales = [np.abs(as_triple(o.scale)) if settings.use_scale_instance else 1 for o in models]
        scaled = [half_sides(obj) * scale for obj, scale in zip(models, scales, strict=True)]
        self.radius = float(max((np.median(sides) for sides in scaled), default=1))
        """Of a particle of size 1."""
        self.variants: dict[tuple[Object, ...], list[Model]] = {}
        self.variant_of: dict[int, tuple[Object, ...]] = {}
        self._always_the_same = len(models) == 1

    def observe(
        self, depsgraph: Depsgraph, numbers: Array, points: Array, turns: Array, sizes: Array
    ) -> None:
        """Learn the looks of those living particles that have not been seen yet."""
        if not self.has_models or (self._always_the_same and self.variants):
            return
        living = enumerate(numbers.tolist())
        rows = {n: row for row, n in living if n not in self.variant_of and sizes[n]}
        if not rows:
            return
        system = self._emitter.evaluated_get(depsgraph).particle_systems[self._place]
        shown: dict[int, list[Model]] = defaultdict(list)
        for item in depsgraph.object_instances:
            if item.is_instance and item.particle_system == system:
                number = _particle_of(item)
                model = item.instance_object
                if number in rows and model:
                    shown[number].append((get_original(model), item.matrix_world.copy()))
        for number, models in shown.items():
            variant = self.variant_of[number] = tuple(dict.fromkeys(obj for obj, _ in models))
            if variant not in self.variants:
                row = rows[number]
                size = [float(sizes[number])] * 3
                turn = Quaternion(turns[row]).normalized()
                to_own = Matrix.LocRotScale(as_triple(points[row]), turn, size).inverted_safe()
                self.variants[variant] = [(obj, to_own @ at) for obj, at in dict(models).items()]

    def numbers(self, shots: Array) -> Array:
        """Each shot's place in `variants`. One that no frame showed gets the first."""
        places = {variant: place for place, variant in enumerate(self.variants)}
        return np.array([places.get(self.variant_of.get(shot, ()), 0) for shot in shots.tolist()])


def _particle_of(item: Any) -> int:
    return item.persistent_id[0]


def modifier_of(emitter: Object, place: int) -> Modifier:
    system = emitter.particle_systems[place]
    return next(m for m in emitter.modifiers if getattr(m, "particle_system", None) == system)


def add_replay(
    emitter: Object, place: int, flights: Paths, lives: Array, sizes: Array, looks: ParticleLooks
) -> Object:
    """Shows the particles on their `flights`, and switches the system itself off."""
    shots = np.unique(flights["shot"])
    modifier = modifier_of(emitter, place)
    birth, death = lives[shots].T
    heads = {"birth": birth, "death": death, "size": sizes[shots], "variant": looks.numbers(shots)}
    name = f"{emitter.name} Shots"
    replay = bpy.data.objects.new(name, path_table(name, flights, heads))
    write_metadata(replay, Role.REPLAY)
    emitter[REPLAYED] = {
        **emitter.get(REPLAYED, {}),
        str(modifier.persistent_uid): modifier.show_render,
    }
    lock_in_place(replay)
    group = _replay_group(name, flights, len(shots), looks)
    add_modifier(replay, "Replay", group).show_render = modifier.show_render
    for path in HIDING:
        setattr(replay, path, getattr(emitter, path))
    for path in list_keyed_hiding(emitter):
        drive(replay, path, -1, "hidden", {"hidden": make_property_input(emitter, path)})
    # Beside the emitter, so that it is in the same view layers.
    homes = [
        home for home in emitter.users_collection if home.is_editable and not home.override_library
    ]
    for home in homes or [bpy.context.scene.collection]:
        home.objects.link(replay)
    modifier.show_viewport = modifier.show_render = False
    return replay


def _replay_group(name: str, flights: Paths, count: int, looks: ParticleLooks) -> NodeTree:
    tree, table = GeometryTree.modifier_group(name)
    write_metadata(tree.tree, Role.NODES)
    points, head, rotation = living_shots(tree, table, count, most_keys(flights))
    size = tree.look_up(table, "size", head)
    if not looks.variants:
        points = tree.step("SetPointRadius", {"Points": points, "Radius": size})
        # Cycles and EEVEE do not render halos either.
        return tree.finish_geometry(tree.switch(tree.step("IsViewport"), None, points))
    variants = []
    for models in looks.variants.values():
        parts = [
            tree.transform(_instance_of(tree, obj), tree.constant_matrix(matrix))
            for obj, matrix in models
        ]
        variants.append(tree.join(parts))
    instances = []
    for place, variant in enumerate(variants):
        inputs = {"Points": points, "Instance": variant, "Rotation": rotation, "Scale": size}
        if len(variants) > 1:
            inputs["Selection"] = abs(tree.look_up(table, "variant", head) - place) < 0.5
        instances.append(tree.step("InstanceOnPoints", inputs))
    return tree.finish_geometry(tree.join(instances))


def _instance_of(tree: GeometryTree, obj: Object) -> Value:
    return tree.object_info(obj).feed({"As Instance": True})["Geometry"]


class Replayed(PathOverride):
    """The emitter itself notes what was switched off, as the artist may delete the replay."""

    def _systems(self) -> list[tuple[Modifier, bool]]:
        rendered = self.owner[REPLAYED]
        systems = [m for m in self.owner.modifiers if str(m.persistent_uid) in rendered]
        return [(m, bool(rendered[str(m.persistent_uid)])) for m in systems]

    def suspend(self, undo: ExitStack) -> None:
        for modifier, _ in self._systems():
            set_temporarily(undo, modifier, "show_viewport", True)

    def release(self) -> None:
        for modifier, rendered in self._systems():
            modifier.show_viewport = True
            modifier.show_render = rendered
        del self.owner[REPLAYED]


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
    NEEDS_POSES = False

    def __init__(self, emitter: Object, place: int, will_replay: bool) -> None:
        self._emitter = emitter
        self._place = place
        self._will_replay = will_replay
        system = emitter.particle_systems[place]
        self._settings = system.settings
        self.count = system.settings.count
        several = len(emitter.particle_systems) > 1
        self._name = f"{emitter.name} {system.name}" if several else emitter.name
        self._seconds = system.settings.timestep
        weights = system.settings.effector_weights
        self._pull = gravity(self._seconds) * weights.gravity * weights.all
        self._frames: dict[int, _Frame] = {}
        self._visibility = Visibility([emitter])
        self._hidden_frames: set[int] = set()
        self._lives = np.zeros((self.count, 2))
        self._sizes = np.zeros(self.count)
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
        if not self._visibility.flags()[0]:
            self._hidden_frames.add(frame)
        if len(particles) != self.count:
            self.count = len(particles)
            self._frames.clear()
        birth, death = (
            read_property(particles, name).astype(float) for name in ("birth_time", "die_time")
        )
        self._lives = np.column_stack([birth, death])
        self._sizes = read_property(particles, "size")
        exists = read_property(particles, "is_exist", 0, bool) & (
            read_property(particles, "alive_state", 0, np.int32) != _UNBORN
        )
        numbers = np.flatnonzero(exists & (birth <= frame) & (death > frame - 1))
        seen = self._frames[frame] = _Frame(
            numbers,
            np.minimum(death[numbers], frame),
            read_property(particles, "location", 3)[numbers],
            read_property(particles, "velocity", 3)[numbers] * self._seconds,
            read_property(particles, "rotation", 4)[numbers],
        )
        if self._will_replay:
            # At the very moment of its birth, Blender may draw a particle a frame ahead.
            alive = (seen.times == frame) & (birth[numbers] < frame)
            self._looks.observe(
                depsgraph, numbers[alive], seen.points[alive], seen.turns[alive], self._sizes
            )

    def read(self, time: float, depsgraph: Depsgraph) -> ShotStates:
        before, after = self._arcs_into(math.ceil(time))
        points = np.full((self.count, 3), np.nan)
        # A shot must be there at both ends of a frame to be followed through it.
        if not self._hidden_frames.issuperset({math.ceil(time) - 1, math.floor(time)}):
            points[after["shot"]], _ = on_arcs(before, after, time, with_turns=False)

        def turns(numbers: Array) -> Array:
            rows = np.minimum(after["shot"].searchsorted(numbers), len(after) - 1)
            return on_arcs(before[rows], after[rows], time)[1]

        return ShotStates(points, self._sizes * self._looks.radius, turns)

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
    def blocks_on(obj: Object) -> list[PathOverride]:
        return [Replayed(obj)] if REPLAYED in obj else []

    def _arcs_into(self, frame: int) -> tuple[Array, Array]:
        """For `frame`, with those of the next frame that are about to be born."""
        if not self._arcs or self._arcs[0] != frame:
            now = self._arcs_of(frame)
            coming = self._arcs_of(frame + 1)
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
            before["time"][rows] = frame - 1
            before["point"][rows] = earlier.points[old]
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
    settings = emitter.particle_systems[place].settings
    modifier = modifier_of(emitter, place)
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
