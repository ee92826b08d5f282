"""Finding the simulations that are not baked, which are right only if they are played in order."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import bpy
from bpy.types import ID, Object, Scene


class Simulation(NamedTuple):
    owner: ID
    first: int
    last: int


def find_unbaked_simulations() -> list[Simulation]:
    scene = bpy.context.scene
    found = [simulation for obj in scene.objects for simulation in _find_object_simulations(obj)]
    world = scene.rigidbody_world
    if world and world.enabled and not world.point_cache.is_baked:
        found.append(Simulation(scene, world.point_cache.frame_start, world.point_cache.frame_end))
    return found


def _find_object_simulations(obj: Object) -> Iterator[Simulation]:
    """Those of its modifiers that are not baked."""
    scene = bpy.context.scene
    for modifier in (modifier for modifier in obj.modifiers if modifier.show_viewport):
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
    bakes = modifier.bakes if modifier.type == "NODES" else ()
    return [bake for bake in bakes if bake.node and bake.node.type == "SIMULATION_OUTPUT"]


def _list_point_caches(modifier: Any) -> list[bpy.types.PointCache]:
    if modifier.type in {"CLOTH", "SOFT_BODY"}:
        return [modifier.point_cache]
    if modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
        return [surface.point_cache for surface in modifier.canvas_settings.canvas_surfaces]
    if modifier.type == "PARTICLE_SYSTEM" and modifier.particle_system.use_hair_dynamics:
        return [modifier.particle_system.point_cache]
    return []


def empty_cache(simulation: Simulation) -> None:
    """Empty its cache. A jump of the playhead leaves wrong frames there, which nothing marks."""
    if isinstance(simulation.owner, Scene):
        cache = simulation.owner.rigidbody_world.point_cache
        cache.frame_step = cache.frame_step
    else:
        simulation.owner.update_tag()
