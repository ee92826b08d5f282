"""Shots and targets for the tests of impacts."""

import math

import bpy
import numpy as np
from mathutils import Matrix
from scenes import AIM_X, animate, change, link, modify, plane
from shield_cast import api
from shield_cast.scene.common.nodes import GeometryTree

SPEED = 30 / 24
"""30 m/s, in metres a frame."""


def shot(point, frame, velocity, name="Shot"):
    """A projectile in the collection "Shots" that is at `point` at `frame`."""
    keys = {at: np.add(point, np.multiply(velocity, at - frame)) for at in (1, 30)}
    return into_shots(animate(link(name), "location", keys))


def into_shots(obj):
    shots = bpy.data.collections.get("Shots") or bpy.data.collections.new("Shots")
    shots.objects.link(obj)
    return obj


def find(targets=None, **options):
    return api.find_impacts(bpy.data.collections["Shots"], targets, **options)


def wall(**settings):
    """In the plane x = 0."""
    return plane(rotation_euler=AIM_X, **settings)


def emitter(count=40, speed=30, model=None, **settings):
    """Fires along -X from x = 3, between frames 1 and 20, with no gravity."""
    gun = plane(0.5, name="Gun", location=(3, 0, 0), rotation_euler=(0, -math.pi / 2, 0))
    modify(gun, "PARTICLE_SYSTEM")
    particles = gun.particle_systems[0].settings
    particles.effector_weights.gravity = 0
    defaults = {"frame_start": 1, "frame_end": 20, "lifetime": 12, "timestep": 1 / 24}
    change(particles, count=count, normal_factor=speed, **defaults | settings)
    if model:
        change(particles, render_type="OBJECT", instance_object=model, particle_size=0.05)
    bpy.context.scene.frame_end = 40
    return gun


def node_object(build, name="Nodes"):
    tree, geometry = GeometryTree.start_modifier_group(name)
    obj = plane(name=name)
    modify(obj, "NODES", node_group=tree.finish_geometry(build(tree, geometry)))
    return obj


def simulated(tree, start, step):
    """`step(geometry)` on every frame, in a Simulation Zone."""
    first, last = (
        tree.node("GeometryNodeSimulationInput"),
        tree.node("GeometryNodeSimulationOutput"),
    )
    first.node.pair_with_output(last.node)
    first.feed({"Geometry": start})
    return last.feed({"Geometry": step(first["Geometry"])})["Geometry"]


def node_volley(kind, instances=False):
    """Shot i is born at frame i, at (3, i / 20, 0), and flies along -X for 8 frames."""

    def stateless(tree):
        born = tree.index + 1
        points = tree.step(
            "Points",
            {"Count": 10, "Position": tree.vector(3 - (tree.frame - born) * SPEED, born / 20, 0)},
        )
        points = tree.store(points, "id", born, "INT")
        age = tree.frame - tree.attribute("id")
        return tree.delete(points, (age < 0) + (age > 8))

    def fire(tree, flying):
        flying = tree.place(flying, tree.position - (SPEED, 0, 0))
        new = tree.step(
            "Points", {"Count": tree.frame < 10.5, "Position": tree.vector(3, tree.frame / 20, 0)}
        )
        if kind != "no ids":
            new = tree.store(new, "id", tree.frame, "INT")
        return tree.join([new, tree.delete(flying, tree.position.xyz()[0] < -7.1)])

    def build(tree, geometry):
        nothing = tree.step("Points", {"Count": 0})
        points = (
            stateless(tree)
            if kind == "stateless"
            else simulated(tree, nothing, lambda flying: fire(tree, flying))
        )
        if not instances:
            return points
        return tree.step(
            "InstanceOnPoints", {"Points": points, "Instance": geometry, "Scale": 0.02}
        )

    bpy.context.scene.frame_end = 24
    return node_object(build)


def drawn_shots(*owners):
    """World matrices of the instances that `owners` draw, or of their points."""
    found = []
    for item in bpy.context.evaluated_depsgraph_get().object_instances:
        if item.parent and item.parent.original in owners:
            if item.object.type == "POINTCLOUD":
                points = item.object.data.attributes["position"].data
                found += [item.matrix_world @ Matrix.Translation(point.vector) for point in points]
            else:
                found.append(item.matrix_world.copy())
    return np.array(found, float).reshape(-1, 4, 4)
