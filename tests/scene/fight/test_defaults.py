"""A volley with the defaults is right in a scene that is not the usual one."""

import bpy
import numpy as np
import pytest
from fights import crop, drawn, fighter, firsts, short_fighter
from flying import emitter, wall
from scenes import animate, change, cube, go_to, refused, where
from shield_cast import api


def test_shots_land_within_the_scene_when_the_clip_is_longer():
    rig = short_fighter()
    crop(rig, 1, 506)
    bpy.context.scene.frame_end = 40
    hits = firsts(api.add_volley(rig, count=6))
    assert len(hits) == 6 and all(1 <= hit.frame <= 40 for hit in hits)


def test_the_playhead_makes_no_difference():
    rig = short_fighter()
    box = cube(name="Wall", scale=(1.5, 1.5, 1.5))
    animate(box, "location", {1: (0, 0, 1), 5: (0, 0, 9)})
    landings = []
    for frame in (1, 30):
        go_to(frame)
        volley = api.add_volley(rig, count=4)
        landings.append([(hit.frame, *hit.location) for hit in firsts(volley)])
        api.remove(volley.shots)
    assert len(landings[0]) == 4 and landings[0] == landings[1]


def test_a_flash_and_a_ricochet_last_as_long_at_any_frame_rate():
    def measure_seconds_shown(fps):
        scene = change(bpy.context.scene, frame_end=2 * fps)
        scene.render.fps = fps
        volley = api.add_volley(rig, count=1, frame_end=fps)
        flashes = bpy.data.objects["Flashes"]
        shown = []
        for age in np.arange(0.01, 1, 0.02):
            go_to(volley.impacts[0].frame + age * fps)
            depsgraph = bpy.context.evaluated_depsgraph_get()
            has_flash = len(flashes.evaluated_get(depsgraph).data.polygons) or len(drawn(flashes))
            shown.append((bool(has_flash), bool(drawn(volley.shots))))
        api.remove(volley.shots)
        return np.sum(shown, axis=0) * 0.02

    rig = fighter()
    usual = measure_seconds_shown(24)
    assert usual.all() and measure_seconds_shown(50) == pytest.approx(usual, abs=0.03)


def test_a_models_children_fly_with_it():
    model = cube(name="Rocket", location=(9, 9, 0))
    cube(name="Fin", parent=model, location=(3, 0, 0))
    volley = api.add_volley(short_fighter(), count=1, model=model)
    go_to(volley.impacts[0].frame - 1)
    vertex_count = 0
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        if instance.parent and instance.parent.original == volley.shots:
            vertex_count += len(instance.object.data.vertices)
    assert vertex_count == 16


def test_a_broken_shield_cannot_be_shot_at():
    volley = api.add_volley(short_fighter(), count=2)
    hit = volley.impacts[0]
    api.break_here(hit.target, hit.frame)
    go_to(round(hit.frame) + 2)
    with refused("is broken"):
        api.shoot_here(volley.shots, hit.target, where(hit.target))


def test_particles_come_back_though_their_stand_in_was_deleted():
    source = emitter(count=5)
    target = wall()
    before = set(bpy.data.objects)
    api.find_impacts(source, target, body_response="STOP")
    assert not source.modifiers[0].show_render
    for obj in [obj for obj in bpy.data.objects if obj not in before and "Flare" not in obj.name]:
        bpy.data.objects.remove(obj)
    api.clear_impacts()
    assert source.modifiers[0].show_render and source.modifiers[0].show_viewport
