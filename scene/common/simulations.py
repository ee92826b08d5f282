"""Find the simulations that are not baked, which are right only if they are played in order."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
from bpy.types import ID, Object, Scene


class Simulation(NamedTuple):
    """Names a simulation by its owner, and gives the first and last frames on which it runs."""

    owner: ID
    """An object, or the scene for its rigid body world."""
    first: int
    last: int


def find_unbaked_simulations() -> list[Simulation]:
    """Return the simulations of the scene and its objects that are switched on and not baked."""
    scene = bpy.context.scene
    simulations = []
    for obj in scene.objects:
        if obj.modifiers:
            simulations += _find_object_simulations(obj)
    world = scene.rigidbody_world
    if world and world.enabled and not world.point_cache.is_baked:
        cache = world.point_cache
        simulations.append(Simulation(scene, cache.frame_start, cache.frame_end))
    return simulations


def _find_object_simulations(obj: Object) -> Iterator[Simulation]:
    """Yield the unbaked simulations of the object's modifiers."""
    scene = bpy.context.scene
    for modifier in obj.modifiers:
        if not modifier.show_viewport:
            continue
        for cache in _list_point_caches(modifier):
            if not cache.is_baked:
                yield Simulation(obj, cache.frame_start, cache.frame_end)
        if isinstance(modifier, bpy.types.ParticleSystemModifier):
            system = modifier.particle_system
            if system.settings.type == "EMITTER" and not system.point_cache.is_baked:
                first = min(scene.frame_start, math.floor(system.settings.frame_start))
                last = math.ceil(system.settings.frame_end + system.settings.lifetime) + 1
                yield Simulation(obj, first, last)
        for zone in find_simulation_zones(modifier):
            if zone.use_custom_simulation_frame_range:
                yield Simulation(obj, zone.frame_start, zone.frame_end)
            elif scene.use_custom_simulation_range:
                yield Simulation(obj, scene.simulation_frame_start, scene.simulation_frame_end)
            else:
                yield Simulation(obj, scene.frame_start, scene.frame_end)


def find_simulation_zones(modifier: Any) -> list[Any]:
    """Return the bake settings of each simulation zone, if this is a Geometry Nodes modifier."""
    if modifier.type != "NODES":
        return []
    return [bake for bake in modifier.bakes if bake.node and bake.node.type == "SIMULATION_OUTPUT"]


def _list_point_caches(modifier: Any) -> list[bpy.types.PointCache]:
    """Return the modifier's caches of cloth, soft body, dynamic paint or hair dynamics."""
    if modifier.type in {"CLOTH", "SOFT_BODY"}:
        return [modifier.point_cache]
    if modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
        return [surface.point_cache for surface in modifier.canvas_settings.canvas_surfaces]
    if modifier.type == "PARTICLE_SYSTEM" and modifier.particle_system.use_hair_dynamics:
        return [modifier.particle_system.point_cache]
    return []


def is_force(obj: Object) -> bool:
    """Return whether the object is one of Blender's physics forces, such as a wind."""
    return bool(obj.field and obj.field.type != "NONE")


def is_collider(obj: Object) -> bool:
    """Return whether the object has a Collision modifier, which deflects particles and cloth."""
    return any(modifier.type == "COLLISION" for modifier in obj.modifiers)


def gather_effectors(shots: list[Object]) -> list[Object]:
    """Return the scene's forces and colliders, if any of these shots is simulated."""
    if not any(obj.rigid_body or obj.particle_systems for obj in shots):
        return []
    return [obj for obj in bpy.context.scene.objects if is_force(obj) or is_collider(obj)]


def empty_cache(simulation: Simulation) -> None:
    """Empty the simulation's cache.

    A jump of the playhead leaves wrong frames there, which nothing marks.
    """
    if isinstance(simulation.owner, Scene):
        cache = simulation.owner.rigidbody_world.point_cache
        # Setting a property, even to the value that it has, marks the cache as outdated.
        cache.frame_step = cache.frame_step
    else:
        simulation.owner.update_tag()
