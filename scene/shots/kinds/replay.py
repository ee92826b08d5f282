"""An object whose nodes replay a particle system from stored paths, with no cache."""

from collections import defaultdict
from contextlib import ExitStack
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Modifier, NodeTree, Object
from mathutils import Matrix, Quaternion

from ....solvers.checks import Array
from ...blender.arrays import triple
from ...blender.drivers import drive, value_of
from ...blender.geometry_nodes import GeometryTree, add_modifier
from ...blender.lookup import original_of
from ...blender.moving import lock_in_place
from ...blender.nodes import Value
from ...blender.temporary import set_until
from ...model.stamps import Role, stamp, stamp_of
from ...reading.visibility import HIDING, keyed_hiding
from ..path_nodes import living_shots, most_keys, path_table
from ..paths import Paths
from .base import Block
from .objects import half_sides

Model = tuple[Object, Matrix]
"""An object that a particle shows, and where it sits on the particle."""


class ParticleLooks:
    """What each particle is drawn as. Blender says so only through the instances that it makes."""

    def __init__(self, emitter: Object, place: int) -> None:
        self._emitter, self._place = emitter, place
        settings = emitter.particle_systems[place].settings
        models = [settings.instance_object] if settings.render_type == "OBJECT" else []
        if settings.render_type == "COLLECTION" and settings.instance_collection:
            models = settings.instance_collection.all_objects[:]
        models = list(filter(None, models))
        self.has_models = bool(models)
        scales = [np.abs(triple(o.scale)) if settings.use_scale_instance else 1 for o in models]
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
                number, model = _particle_of(item), item.instance_object
                if number in rows and model:
                    shown[number].append((original_of(model), item.matrix_world.copy()))
        for number, models in shown.items():
            variant = self.variant_of[number] = tuple(dict.fromkeys(obj for obj, _ in models))
            if variant not in self.variants:
                row, size = rows[number], [float(sizes[number])] * 3
                turn = Quaternion(turns[row]).normalized()
                to_own = Matrix.LocRotScale(triple(points[row]), turn, size).inverted_safe()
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
    shots, modifier = np.unique(flights["shot"]), modifier_of(emitter, place)
    birth, death = lives[shots].T
    heads = {"birth": birth, "death": death, "size": sizes[shots], "variant": looks.numbers(shots)}
    name = f"{emitter.name} Shots"
    replay = bpy.data.objects.new(name, path_table(name, flights, heads))
    stamp(
        replay,
        Role.REPLAY,
        emitter=emitter,
        modifier=modifier.persistent_uid,
        rendered=modifier.show_render,
    )
    lock_in_place(replay)
    group = _replay_group(name, flights, len(shots), looks)
    add_modifier(replay, "Replay", group).show_render = modifier.show_render
    for path in HIDING:
        setattr(replay, path, getattr(emitter, path))
    for path in keyed_hiding(emitter):
        drive(replay, path, -1, "hidden", {"hidden": value_of(emitter, path)})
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
    stamp(tree.tree, Role.NODES)
    points, head, rotation = living_shots(tree, table, count, most_keys(flights))
    size = tree.look_up(table, "size", head)
    if not looks.variants:
        points = tree.step("SetPointRadius", {"Points": points, "Radius": size})
        # Cycles and EEVEE do not render halos either.
        return tree.give(tree.switch(tree.step("IsViewport"), None, points))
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
    return tree.give(tree.join(instances))


def _instance_of(tree: GeometryTree, obj: Object) -> Value:
    return tree.object_info(obj).feed({"As Instance": True})["Geometry"]


class Replay(Block):
    def __init__(self, replay: Object) -> None:
        self._notes = stamp_of(replay)
        super().__init__(self._notes.get("emitter") or replay, replay)
        own = self._notes["modifier"]
        self._systems = [m for m in self.owner.modifiers if m.persistent_uid == own]

    def suspend(self, undo: ExitStack) -> None:
        for modifier in self._systems:
            set_until(undo, modifier, "show_viewport", True)
        for modifier in self.helper.modifiers:
            set_until(undo, modifier, "show_viewport", False)

    def release(self) -> None:
        for modifier in self._systems:
            modifier.show_viewport, modifier.show_render = True, bool(self._notes["rendered"])
