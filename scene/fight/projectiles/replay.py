"""The replay: an object whose nodes stand in for a particle system that has blocked shots.

No single particle can be changed, so it stands in for the whole system.
"""

from collections import defaultdict
from typing import Any

import bpy
import numpy as np
from bpy.types import Depsgraph, Modifier, NodeTree, Object
from mathutils import Matrix, Quaternion

from ....solvers.checks import Array
from ....solvers.look.particle_random import hash_particles
from ....solvers.sweep.paths import Paths
from ...common.animation import drive, make_property_input
from ...common.arrays import as_triple
from ...common.data import lock_in_place
from ...common.lookup import get_original
from ...common.metadata import Role, write_metadata
from ...common.modifiers import add_modifier
from ...common.nodes import GeometryTree, Value
from ...common.visibility import HIDING_PATHS, list_keyed_hiding
from ...shields.look.node_savings import scale_vector
from .flight_nodes import build_path_table, find_flights, follow_paths, is_outside, measure_age
from .objects import measure_half_extents
from .particle_info import find_info_nodes, read_stored_info, store_info

Model = tuple[Object, Matrix]
"""An object that a particle shows, and its matrix."""
Variant = tuple[Object, ...]
"""All the objects that one particle shows."""


class ParticleLooks:
    """Learns what each particle is drawn as, which Blender shows only by its instances."""

    def __init__(self, emitter: Object, system_index: int) -> None:
        self._emitter = emitter
        self._system_index = system_index
        settings = emitter.particle_systems[system_index].settings
        objects = _list_instanced_objects(settings)
        self._object_count = len(objects)
        radii = []
        for obj in objects:
            scale = np.abs(as_triple(obj.scale)) if settings.use_scale_instance else 1
            radii.append(np.median(measure_half_extents(obj) * scale))
        self.radius = float(max(radii, default=1))
        """The radius of a particle of size 1."""
        self.timestep = settings.timestep or 1.0
        """The seconds in a frame, by which a shader is given speeds."""
        self.variants: dict[Variant, list[Model]] = {}
        """Each variant's models, in the particle's own space."""
        self._particle_variants: dict[int, Variant] = {}

    def observe(
        self, depsgraph: Depsgraph, numbers: Array, points: Array, rotations: Array, sizes: Array
    ) -> None:
        """Learn the looks of those of N living particles that have not been seen yet.

        `points` is (N, 3) and `rotations` is (N, 4). `sizes` has one for every particle.
        """
        if not self._object_count or (self._object_count == 1 and self.variants):
            return
        unseen_rows = {}
        for row, number in enumerate(numbers.tolist()):
            if number not in self._particle_variants and sizes[number]:
                unseen_rows[number] = row
        if not unseen_rows:
            return
        for number, models in self._read_models(depsgraph, unseen_rows).items():
            matrices = dict(models)
            variant = tuple(matrices)
            self._particle_variants[number] = variant
            if variant in self.variants:
                continue
            row = unseen_rows[number]
            rotation = Quaternion(rotations[row].tolist()).normalized()
            scale = [float(sizes[number])] * 3
            to_local = Matrix.LocRotScale(as_triple(points[row]), rotation, scale).inverted_safe()
            self.variants[variant] = [(obj, to_local @ matrix) for obj, matrix in matrices.items()]

    def _read_models(self, depsgraph: Depsgraph, rows: dict[int, int]) -> dict[int, list[Model]]:
        """Return what the particles whose numbers are in `rows` show now, in the world."""
        system = self._emitter.evaluated_get(depsgraph).particle_systems[self._system_index]
        models = defaultdict(list)
        instance: Any
        for instance in depsgraph.object_instances:
            if not instance.is_instance or instance.particle_system != system:
                continue
            number = instance.persistent_id[0]
            obj = instance.instance_object
            if number in rows and obj:
                models[number].append((get_original(obj), instance.matrix_world.copy()))
        return models

    def find_variant_indices(self, numbers: Array) -> Array:
        """Return (N,) indices into `variants`. A particle that no frame showed gets the first."""
        indices = {variant: index for index, variant in enumerate(self.variants)}
        variants = [self._particle_variants.get(number, ()) for number in numbers.tolist()]
        return np.array([indices.get(variant, 0) for variant in variants])


def _list_instanced_objects(settings: Any) -> list[Object]:
    if settings.render_type == "OBJECT" and settings.instance_object:
        return [settings.instance_object]
    if settings.render_type == "COLLECTION" and settings.instance_collection:
        return list(filter(None, settings.instance_collection.all_objects[:]))
    return []


def add_replay(
    emitter: Object,
    modifier: Modifier,
    paths: Paths,
    lives: Array,
    lifetimes: Array,
    sizes: Array,
    looks: ParticleLooks,
) -> Object:
    """Add an object that shows the particles of the emitter's `modifier` on their `paths`.

    `lives`, (P, 2) in frames, has a row for every particle. So have `sizes`, and the `lifetimes`
    that they would have had unblocked, which are both (P,).
    """
    numbers = np.unique(paths["shot"])
    shot_columns = {
        "birth": lives[numbers, 0],
        "death": lives[numbers, 1],
        "size": sizes[numbers],
        "variant": looks.find_variant_indices(numbers),
    }
    info_nodes = find_info_nodes(obj for variant in looks.variants for obj in variant)
    if info_nodes:
        shot_columns["number"] = numbers
        shot_columns["lifetime"] = lifetimes[numbers]
        shot_columns["random"] = hash_particles(numbers)
    for node in info_nodes:
        read_stored_info(node)
    name = f"{emitter.name} Shots"
    replay = bpy.data.objects.new(name, build_path_table(name, paths, shot_columns))
    write_metadata(replay, Role.REPLAY)
    lock_in_place(replay)
    group = _build_replay_group(name, paths, len(numbers), looks, bool(info_nodes))
    add_modifier(replay, "Replay", group).show_render = modifier.show_render
    for path in HIDING_PATHS:
        setattr(replay, path, getattr(emitter, path))
    for path in list_keyed_hiding(emitter):
        drive(replay, path, -1, "hidden", {"hidden": make_property_input(emitter, path)})
    # Beside the emitter, so that it is in the same view layers.
    for collection in emitter.users_collection:
        if collection.is_editable and not collection.override_library:
            collection.objects.link(replay)
    if not replay.users:
        bpy.context.scene.collection.objects.link(replay)
    return replay


def _build_replay_group(
    name: str, paths: Paths, count: int, looks: ParticleLooks, has_info: bool
) -> NodeTree:
    tree, table = GeometryTree.start_modifier_group(name)
    write_metadata(tree.tree, Role.NODES)
    points, shot = _add_living_points(tree, table, count)
    location, rotation = follow_paths(tree, table, paths, shot)
    points = tree.place(points, location)
    size = tree.look_up(table, "size", shot)
    if not looks.variants:
        points = tree.step("SetPointRadius", {"Points": points, "Radius": size})
        # Cycles and EEVEE do not render halos either.
        return tree.finish_geometry(tree.switch(tree.step("IsViewport"), None, points))

    if has_info:
        flights, _ = find_flights(tree, table, paths, shot)
        velocity = flights["velocity"] + scale_vector(flights["pull"], measure_age(tree, flights))
        info = {
            "Index": tree.look_up(table, "number", shot),
            "Random": tree.look_up(table, "random", shot),
            "Age": tree.frame - tree.look_up(table, "birth", shot),
            "Lifetime": tree.look_up(table, "lifetime", shot),
            "Location": tree.position,
            "Size": size,
            "Velocity": scale_vector(velocity, 1 / looks.timestep),
            "Angular Velocity": scale_vector(flights["spin"], 1 / looks.timestep),
        }
        points = store_info(tree, points, info)
    instances = []
    for index, models in enumerate(looks.variants.values()):
        variant = _join_models(tree, models)
        inputs = {"Points": points, "Instance": variant, "Rotation": rotation, "Scale": size}
        if len(looks.variants) > 1:
            inputs["Selection"] = abs(tree.look_up(table, "variant", shot) - index) < 0.5
        instances.append(tree.step("InstanceOnPoints", inputs))
    return tree.finish_geometry(tree.join(instances))


def _add_living_points(tree: GeometryTree, table: Value, count: int) -> tuple[Value, Value]:
    """Add a point for each living particle. Return them, and each one's row in the table."""
    # Motion blur pairs instances by their ids.
    points = tree.store(tree.step("Points", {"Count": count}), "id", tree.index, "INT")
    shot = tree.attribute("id", "INT")
    birth = tree.look_up(table, "birth", shot)
    death = tree.look_up(table, "death", shot)
    return tree.delete(points, is_outside(tree, birth, death)), shot


def _join_models(tree: GeometryTree, models: list[Model]) -> Value:
    parts = []
    for obj, matrix in models:
        instance = tree.object_info(obj).feed({"As Instance": True})["Geometry"]
        parts.append(tree.transform(instance, tree.constant_matrix(matrix)))
    return tree.join(parts)
